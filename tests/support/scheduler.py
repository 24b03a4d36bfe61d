"""Airflow's part in dispatching, in memory, for tests of the job ledger that need no real runs."""

from airflow_queue_trigger.model.jobs import JobState, RunTask
from airflow_queue_trigger.queues.dispatch import DagFacts, Dispatcher, RunRefused


class FakeScheduler:
    """Every DAG exists unless it is in `missing`. `runs` maps run id to "queued", "running" or an ending."""

    def __init__(self):
        self.runs, self.confs, self.dag_of = {}, {}, {}
        self.paused, self.missing, self.stale = set(), set(), set()
        self.tags = {}

    def dag(self, dag_id):
        return None if dag_id in self.missing else DagFacts(dag_id in self.paused, self.tags.get(dag_id, ()))

    def is_stale(self, dag_id, existing_run_id):
        return dag_id in self.stale

    def create_run(self, dag_id, run_id, conf):
        if dag_id in self.missing | self.stale:
            raise RunRefused("its file is gone.")
        self.runs.setdefault(run_id, "queued")
        self.confs[run_id], self.dag_of[run_id] = conf, dag_id

    def endings(self, dag_id, run_ids):
        states = {run_id: self.runs.get(run_id, "vanished") for run_id in run_ids}
        return {run_id: JobState(state) for run_id, state in states.items() if state not in ("queued", "running")}

    def started(self, dag_id, run_ids):
        return [run_id for run_id in run_ids if self.runs.get(run_id) == "running"]


class Rig(FakeScheduler):
    """A dispatcher, stepped by hand."""

    def __init__(self, db):
        super().__init__()
        self.db = db
        self.dispatcher = Dispatcher(db, self)

    def step(self):
        """Follows the runs and evaluates what is due. Returns the new run ids."""
        before = set(self.runs)
        self.dispatcher.follow_all()
        self.dispatcher.dispatch_due()
        return [run_id for run_id in self.runs if run_id not in before]

    def inside(self, run_id, queue="invoices", task="work", dag_id=None):
        """The queue, as a task of that run has it."""
        self.runs[run_id] = "running"
        return self.db.acting_as("test", RunTask(dag_id or self.dag_of[run_id], run_id, task)).queue(queue)

    def end(self, run_id, state="succeeded"):
        self.runs[run_id] = state
        return self.step()
