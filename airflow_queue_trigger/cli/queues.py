"""Commands for queues themselves."""

import sys
from datetime import timedelta

from ..model.errors import InvalidInput
from ..model.items import Status
from ..model.typed_settings import read_queue_settings
from ..model.wording import counted
from .call import Call
from .options import DURATION_HELP, JSON_HELP, Options, add_settings, require_changes, typed_settings
from .output import fields_of, in_zone, is_structured, print_record, print_rows, printable, say
from .parser import Commands

SLA_OPTIONS: Options = {
    "sla": ("DURATION", "gives each new item a deadline this long after it is added, and high priority"),
    "risk_sla": ("DURATION", "an unfinished item is at risk after this long"),
    "sla_calendar": ("NAME", "count both in this calendar's working time"),
    "dag_id": ("DAG_ID", "the DAG that the queue's SLA and trigger share"),
}
QUEUE_OPTIONS: Options = {
    "description": ("TEXT", "what the queue is for"),
    "timezone": ("ZONE", "for times given without a zone, such as Asia/Tokyo (default: UTC)"),
    "paused": ("", "accept items, and hand none out"),
    "unique_references": ("", "require a reference, and refuse one that the queue already has"),
    "max_retries": ("N", "retries after an application failure, 0 to 50 (default: 0)"),
    "retry_delay": ("DURATION", "wait before the first retry (default: 0)"),
    "retry_backoff": ("FACTOR", "multiplies each further delay (default: 2)"),
    "retry_keeps_place": ("", "a retry keeps its place in line"),
    "retry_abandoned": ("", "also retry items whose worker vanished, which may then be done twice"),
    "lease": ("DURATION", "how long an item stays held without a sign of life from its worker (default: 60s)"),
    "max_item_bytes": ("N", "the limit for each of data, output and analytics (default: 1048576)"),
    "data_schema": ("JSON", f"a JSON Schema for the data: {JSON_HELP}"),
    "output_schema": ("JSON", "a JSON Schema for the output"),
    "analytics_schema": ("JSON", "a JSON Schema for the analytics"),
    **SLA_OPTIONS,
    "retention": ("DURATION", "remove finished items after this long (default: never)"),
    "retention_action": ("ACTION", "archive or delete (default: archive)"),
}
_LISTED = ("name", "new", "in_progress", "successful", "failed", "abandoned", "oldest_waiting", "dag_id", "paused")


def register(commands: Commands) -> None:
    commands.add("list", list_queues, "List the queues, with their counts", "list", "list --output json", output=True)
    parser = commands.add(
        "create",
        create,
        "Create a queue",
        "create invoices --unique-references --max-retries 2 --retry-delay 5m",
        "create orders --data-schema @order.schema.json --timezone Asia/Tokyo",
        queue=True,
        details=DURATION_HELP,
    )
    add_settings(parser, QUEUE_OPTIONS)
    commands.add("info", info, "Show a queue's settings and counts", "info invoices", queue=True, output=True)
    parser = commands.add(
        "update",
        update,
        "Change a queue's settings",
        "update invoices --max-retries 5",
        "update invoices --retention none --no-retry-abandoned",
        queue=True,
        details=DURATION_HELP,
    )
    add_settings(parser, QUEUE_OPTIONS)
    commands.add("pause", pause, "Stop handing out a queue's items", "pause invoices", queue=True)
    commands.add("resume", resume, "Hand out a paused queue's items again", "resume invoices", queue=True)
    parser = commands.add(
        "drop", drop, "Delete a queue for good, with its items, history and trigger", "drop invoices", queue=True
    )
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.add_argument("--force", action="store_true", help="even if it has unfinished items")


def list_queues(call: Call) -> None:
    rows = (
        {
            "name": stats.queue,
            **{status.value: stats.counts[status] for status in Status},
            "oldest_waiting": stats.oldest_waiting and timedelta(seconds=int(stats.oldest_waiting.total_seconds())),
            "handling_time": stats.handling_time,
            "paused": stats.paused,
            "dag_id": stats.dag_id,
            "pending_jobs": stats.pending_jobs,
            "running_jobs": stats.running_jobs,
            "description": stats.description,
        }
        for stats in call.db.stats.overview()
    )
    print_rows(rows, call.args.output, _LISTED, "There are no queues yet. Make one with `create NAME`.")


def create(call: Call) -> None:
    settings = read_queue_settings(typed_settings(call.args, QUEUE_OPTIONS))
    say(f"Created the queue {call.db.create_queue(call.args.queue, **settings).name!r}.")


def info(call: Call) -> None:
    queue = call.queue
    counts = queue.counts()
    items = counts if is_structured(call.args.output) else [f"{n:,} {status}" for status, n in counts.items()]
    record = {"name": queue.name, "items": items, "created_at": queue.created_at, **fields_of(queue.settings)}
    print_record(in_zone(record, queue.settings.timezone), call.args.output)


def update(call: Call) -> None:
    changes = read_queue_settings(typed_settings(call.args, QUEUE_OPTIONS))
    require_changes(changes, "--max-retries 2")
    call.queue.update(**changes)
    say(f"Changed {', '.join(changes)} of {call.queue.name!r}.")


def pause(call: Call) -> None:
    call.queue.pause()
    say(f"Paused {call.queue.name!r}. It accepts items, and hands none out.")


def resume(call: Call) -> None:
    call.queue.resume()
    say(f"Resumed {call.queue.name!r}.")


def drop(call: Call) -> int:
    queue = call.queue
    if not call.args.yes:
        what = f"{queue.name!r} and its {counted(sum(queue.counts().values()), 'item')}"
        if not sys.stdin.isatty():
            raise InvalidInput(f"This would delete {what} for good. Confirm with --yes.")
        print(printable(f"Delete {what} for good? [y/N] "), end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            say("Nothing was deleted.")
            return 1
    queue.drop(force=call.args.force)
    say(f"Deleted the queue {queue.name!r}.")
    return 0
