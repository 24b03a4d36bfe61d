"""Tries input past each limit under a memory cap, and prints the error and the processor time of each as JSON."""

import json
import resource
import sys
import time
from collections import OrderedDict
from datetime import UTC, datetime
from pathlib import Path

import psutil

from airflow_queue_trigger import Calendar, NewItem, QueueError, connect
from airflow_queue_trigger.files import import_file, read_calendar_file
from airflow_queue_trigger.model.dates import parse_datetime
from airflow_queue_trigger.model.filters import ItemFilter

HEADROOM = 256 * 1024**2


def shared(innermost, wrap, levels=40):
    for _ in range(levels):
        innermost = wrap(innermost)
    return innermost


def sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def cases(db, folder):
    queue = db.create_queue("limits")
    long, megabyte, loop = "x" * 100_000_000, "x" * 1_000_000, []
    loop.append(loop)
    lists = shared([], lambda inner: [inner] * 10)
    taken = queue.add_and_claim({})
    payloads = {
        "long text": long,
        "shared text": [megabyte] * 100_000,
        "shared key": [{megabyte: 1}] * 100_000,
        "shared text beside a date": [datetime.now(UTC), OrderedDict(a=[megabyte] * 100_000)],
        "shared lists": lists,
        "shared tuples": shared((), lambda inner: (inner, inner)),
        "shared dicts": shared({}, lambda inner: {"a": inner, "b": inner}),
        "shared ordered dicts": shared({}, lambda inner: OrderedDict(a=inner, b=inner)),
        "deep nesting": shared([], lambda inner: [inner], 100_000),
        "a list that holds itself": loop,
    }
    return {
        **{f"data: {name}": lambda value=value: queue.add({"a": value}) for name, value in payloads.items()},
        "bulk": lambda: queue.add_many([{}, {"a": lists}]),
        "output": lambda: taken.succeed(lists),
        "analytics": lambda: taken.succeed(analytics=lists),
        "progress": lambda: taken.report(long),
        "reference": lambda: queue.add_many([NewItem({}, long)]),
        "priority": lambda: queue.add({}, priority=long),
        "comment": lambda: queue.comments.add(taken.id, long),
        "edit": lambda: queue.actions.edit(queue.add({}), data={"a": lists}),
        "name": lambda: db.create_queue(long),
        "description": lambda: queue.update(description=long),
        "schema": lambda: queue.update(data_schema={"enum": lists}),
        "conf": lambda: db.triggers.create("limits", "pay", conf={"a": lists}),
        "max_jobs": lambda: db.triggers.create("limits", "pay", max_jobs=10**9, items_per_job=1),
        "batch size": lambda: queue.work_batches(print, size=10**9),
        "concurrency": lambda: queue.work(print, concurrency=10**9),
        "page size": lambda: queue.search.page(None, limit=10**9),
        "calendar dates": lambda: Calendar("c", non_working_dates=["2027-01-01"] * 5_000_000),
        "typed date": lambda: parse_datetime(long, "UTC"),
        "filter": lambda: ItemFilter.from_strings({"reference": long}),
        "file": lambda: import_file(queue, sparse_file(folder / "items.csv", 2 * 1024**3 + 1)),
        "file of one line": lambda: import_file(queue, one_line(folder / "line.csv", long)),
        "calendar file": lambda: read_calendar_file(sparse_file(folder / "days.csv", 1024**3)),
    }


def one_line(path, text):
    with path.open("w") as file:
        file.writelines(text[:1_000_000] for _ in range(300))
    return path


def main(dsn, folder):
    with connect(dsn) as db:
        attempts = cases(db, Path(folder))
        cap = psutil.Process().memory_info().vms + HEADROOM
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for name, attempt in attempts.items():
            began, outcome = time.process_time(), "accepted"
            try:
                attempt()
            except QueueError as error:
                outcome = "refused" if len(str(error)) < 2000 else "quoted in full"
            except Exception as error:
                outcome = type(error).__name__
            print(json.dumps([name, outcome, time.process_time() - began]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
