"""An Airflow whose parts may be killed, with its queues on a Postgres that may be crashed."""

from contextlib import ExitStack, contextmanager, suppress

import psutil

from airflow_queue_trigger.demo.launcher import COMPONENTS
from airflow_queue_trigger.localdb import LocalPostgres
from tests.faults.proxy import Proxy
from tests.support.airflow import AirflowUnderTest

# With its defaults, Airflow takes five minutes to give up on a task whose machine is lost, and one to kill a task.
IMPATIENT = {
    "queues.dispatcher_linger": 0,
    "core.killed_task_cleanup_time": 3,
    "workers.min_heartbeat_interval": 2,
    "workers.execution_api_retry_wait_max": 3,
    "scheduler.task_instance_heartbeat_timeout": 25,
    "scheduler.task_instance_heartbeat_timeout_detection_interval": 2,
    "scheduler.scheduler_heartbeat_sec": 2,
    "scheduler.scheduler_health_check_threshold": 10,
    "scheduler.orphaned_tasks_check_interval": 3,
    "triggerer.job_heartbeat_sec": 2,
    "triggerer.triggerer_health_check_threshold": 10,
}

# Airflow's own record of each run as it is created, which outlasts the run's deletion. A run that a person has cleared
# is not the trigger's doing, so it does not count towards the cap.
_RECORD_RUNS = """
    CREATE TABLE created_run (dag_id text, run_id text, live bigint);
    CREATE FUNCTION record_run() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO created_run SELECT NEW.dag_id, NEW.run_id, count(*) FROM dag_run
        WHERE dag_id = NEW.dag_id AND state IN ('queued', 'running') AND clear_number = 0;
        RETURN NULL;
    END $$;
    CREATE TRIGGER record_run AFTER INSERT ON dag_run FOR EACH ROW EXECUTE FUNCTION record_run()
"""


class Cluster(AirflowUnderTest):
    """Everything reaches `queue_server`, whose commits are durable, through `proxy`."""

    def __init__(self, home, metadata_server, queue_server, proxy, config):
        super().__init__(home, metadata_server, config=IMPATIENT | config)
        self.queue_server, self.proxy, self.dsn = queue_server, proxy, proxy.dsn

    def created_runs(self, dag_id):
        """Each run's id, and how many were live once it existed."""
        return self.metadata("SELECT run_id, live FROM created_run WHERE dag_id = %s", dag_id)

    def launch_second(self, component):
        self.launch(f"second-{component}", *COMPONENTS[component])

    def running_tasks(self, dag_id):
        """Run id to the task's process."""
        query = "SELECT run_id, pid FROM task_instance WHERE dag_id = %s AND state = 'running' ORDER BY start_date"
        ours = {}
        for component in list(self.processes.values()):
            with suppress(psutil.Error):
                ours |= {process.pid: process for process in component.family()}
        return {run_id: ours[pid] for run_id, pid in self.metadata(query, dag_id) if pid in ours}

    def dispatcher(self):
        return next(iter(self.running_tasks("queues_dispatcher").values()), None)

    def dispatcher_is_deferred(self):
        return self.metadata("SELECT DISTINCT state FROM task_instance WHERE dag_id = 'queues_dispatcher'") == [
            ("deferred",)
        ]


@contextmanager
def running_cluster(folder, metadata_server, config):
    with ExitStack() as stack:
        queue_server = stack.enter_context(LocalPostgres(folder / "queue-server"))
        proxy = stack.enter_context(Proxy(queue_server.dsn()))
        cluster = stack.enter_context(Cluster(folder / "airflow", metadata_server, queue_server, proxy, config))
        cluster.metadata(_RECORD_RUNS)
        cluster.deploy_example("queue_system.py")
        yield cluster
