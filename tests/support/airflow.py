"""A real Airflow for tests. REST calls are on `.api`; see `tests.support.rest`."""

import json
import secrets
import textwrap
import time
from functools import cached_property
from pathlib import Path

import psycopg

import airflow_queue_trigger
from airflow_queue_trigger.demo.launcher import LocalAirflow
from tests.support.rest import AirflowApi
from tests.support.waiting import wait_until

EXAMPLES = Path(__file__).parents[2] / "dags"
QUICK = {
    "scheduler.scheduler_idle_sleep_time": 0.3,
    "scheduler.parsing_cleanup_interval": 2,
    "dag_processor.stale_dag_threshold": 1,
    # A changed file is parsed at once anyway.
    "dag_processor.min_file_process_interval": 120,
}


def unique(prefix):
    """A name for a DAG or queue that no other test on the shared Airflow has."""
    return f"{prefix}_{secrets.token_hex(3)}"


class AirflowUnderTest(LocalAirflow):
    def __init__(self, home, postgres, *, config=None, **options):
        super().__init__(home, postgres, config=QUICK | (config or {}), **options)

    @cached_property
    def db(self):
        return airflow_queue_trigger.connect(self.dsn)

    def login(self, user):
        return AirflowApi(self.url, user, self.passwords[user])

    def start(self):
        self.db.migrate()
        return super().start()

    def __exit__(self, *_):
        self.stop()
        self.db.close()

    def metadata(self, query, *parameters):
        """The rows of a query on Airflow's own database."""
        with psycopg.connect(self.metadata_dsn) as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description else []

    def deploy(self, source, name=None):
        """Write or replace a DAG file, wait until it is parsed, and return its name. Its DAGs start unpaused."""
        name = name or f"{unique('dags')}.py"
        error = self.import_error(source, name)
        assert error is None, error
        return name

    def deploy_example(self, name):
        """Deploy a file of dags/, unless it is there already."""
        source, target = (EXAMPLES / name).read_text(), self.dags_folder / name
        return name if target.exists() and target.read_text() == source else self.deploy(source, name)

    def import_error(self, source, name):
        """Like `deploy`, but returns the file's import error, or None."""
        draft = self.home / f"{name}.draft"
        # Airflow skips files that lack these two words.
        draft.write_text(
            textwrap.dedent(source) + ("" if "airflow" in source and "dag" in source else "# airflow dag\n")
        )
        draft.replace(self.dags_folder / name)
        return self.reparse(name)

    def reparse(self, name):
        """Have a file parsed again, wait for that, and return its import error or None."""
        since = time.time()
        path = self.dags_folder / name
        query = """
            SELECT stacktrace FROM import_error WHERE filename = %s AND timestamp > to_timestamp(%s)
            UNION ALL
            SELECT NULL FROM dag WHERE relative_fileloc = %s AND last_parsed_time > to_timestamp(%s) AND NOT is_stale
            ORDER BY 1
        """

        def outcome():
            rows = self.metadata(query, name, since, name, since)
            if not rows:
                path.touch()
            return rows

        path.touch()
        return wait_until(outcome, 90, 0.2, f"{name} gave neither a DAG nor an import error")[0][0]

    def remove(self, name):
        """Delete a DAG file, and wait until Airflow has noticed."""
        (self.dags_folder / name).unlink()
        query = "SELECT FROM dag WHERE relative_fileloc = %s AND NOT is_stale"
        wait_until(lambda: not self.metadata(query, name), 60, 0.2)

    def pause(self, dag_id, paused=True):
        """Also parses the file again, which is when Airflow starts and stops a DAG's asset watchers."""
        self.api.set_paused(dag_id, paused)
        self.reparse(self.metadata("SELECT relative_fileloc FROM dag WHERE dag_id = %s", dag_id)[0][0])

    def unpause(self, dag_id):
        self.pause(dag_id, False)

    def run_states(self, dag_id):
        """Run id to state, oldest first. Cheaper to poll than the REST API."""
        return dict(self.metadata("SELECT run_id, state FROM dag_run WHERE dag_id = %s ORDER BY id", dag_id))

    def wait_for_runs(self, dag_id, count=1, timeout=90):
        """Wait until the DAG has at least `count` runs and all have ended. Returns run id to state."""

        def ended():
            states = self.run_states(dag_id)
            return len(states) >= count and set(states.values()) <= {"success", "failed"} and states

        return wait_until(ended, timeout, 0.2, lambda: f"{self.run_states(dag_id)}\n{self.logs(dag_id)[-4000:]}")

    def run(self, dag_id, conf=None, *, expect="success", timeout=90):
        """Trigger a run, wait until it ends in the state `expect`, and return its id."""
        run_id = self.api.trigger(dag_id, conf)

        def report():
            return self.logs(dag_id, run_id)[-4000:]

        wait_until(lambda: self.run_states(dag_id)[run_id] in ("success", "failed"), timeout, 0.2, report)
        assert self.run_states(dag_id)[run_id] == expect, report()
        return run_id

    def logs(self, dag_id, run_id="*", task_id="*"):
        """The matching task and trigger logs, one line for each event."""
        files = self.airflow_home.glob(f"logs/dag_id={dag_id}/run_id={run_id}/task_id={task_id}/**/*.log")
        lines = [line for file in sorted(files) for line in file.read_text().splitlines(keepends=True)]
        return "\n".join(_readable(json.loads(line)) for line in lines if line.endswith("}\n"))


def _readable(record):
    errors = [
        f"\n{error['exc_type']}: {error['exc_value']}"
        + "".join(f"\n  {frame['filename']}:{frame['lineno']}" for frame in error["frames"][-4:])
        for error in record.get("error_detail") or []
    ]
    return f"{record.get('timestamp')} {record.get('level')} {record.get('event')}{''.join(errors)}"
