"""A worker in a process of its own. Each item's data says how its handler behaves."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from airflow_queue_trigger import connect
from tests.support.waiting import wait_until


class Workers:
    """Starts workers on one queue. They write each item's `n` to a ledger as its handler begins."""

    def __init__(self, dsn, queue, folder):
        self.queue, self._dsn, self._folder = queue, dsn, folder / queue.name
        self._folder.mkdir()
        (self._folder / "ledger").touch()
        self.processes = []

    def add(self, *behaviours):
        self.queue.add_many({"n": n, "do": behaviour} for n, behaviour in enumerate(behaviours))

    def start(self, dsn=None):
        command = [sys.executable, "-m", __name__, dsn or self._dsn, self.queue.name, self._folder]
        self.processes.append(subprocess.Popen(command, cwd=Path(__file__).parents[2]))
        return self.processes[-1]

    def release(self):
        (self._folder / "go").touch()

    @property
    def handled(self):
        return [int(n) for n in (self._folder / "ledger").read_text().split()]

    @property
    def statuses(self):
        self.queue.db.sweeper.sweep()
        return [item.status for item in self.queue.items()]

    def until(self, *statuses):
        wait_until(lambda: self.statuses == list(statuses), 60, 0.1, lambda: self.statuses)

    def until_handling(self, count=1):
        wait_until(lambda: len(self.handled) >= count, 60)


def side_by_side(*scenarios):
    """Most of a scenario is waiting, so they share the time. Each one's failure is reported under its name."""
    with ThreadPoolExecutor(len(scenarios)) as threads:
        futures = [threads.submit(scenario) for scenario in scenarios]
    failures = []
    for scenario, future in zip(scenarios, futures, strict=True):
        if error := future.exception():
            error.add_note(f"in the scenario {scenario.__name__}")
            failures.append(error)
    if failures:
        raise BaseExceptionGroup("scenarios failed", failures)


def _work(dsn, name, folder):
    def handle(item):
        with (folder / "ledger").open("a") as ledger:
            ledger.write(f"{item.data['n']}\n")
        match item.data["do"]:
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "wait":
                while not (folder / "go").exists():
                    time.sleep(0.02)
            case "compute":
                while not (folder / "go").exists():
                    sum(n * n for n in range(300_000))
            case "hold the GIL":
                ctypes.PyDLL(None).pause()
        return {"receipt": item.data["n"]}

    signal.signal(signal.SIGUSR2, lambda *_: None)
    with connect(dsn) as db:
        db.queue(name).work(handle)


if __name__ == "__main__":
    _work(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
