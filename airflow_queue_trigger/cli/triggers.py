"""Commands for triggers, each of which is known by its queue."""

from datetime import datetime
from functools import partial
from typing import Any

from ..model.triggers import Trigger
from ..model.typed_settings import read_trigger_settings
from .call import Call
from .options import DURATION_HELP, JSON_HELP, Options, add_settings, describe_time, require_changes, typed_settings
from .output import fields_of, in_zone, print_record, print_rows, say
from .parser import Commands, count

TRIGGER_OPTIONS: Options = {
    "min_items": ("N", "ready items needed for the first job (default: 1)"),
    "max_jobs": ("N", "the most jobs pending and running together (default: 1)"),
    "items_per_job": ("N", "further items for each further job; needed when --max-jobs is above 1"),
    "strategy": ("STRATEGY", "tracked, pending or active (default: tracked)"),
    "reevaluate_on_completion": ("", "look at the backlog whenever a job ends (default: on)"),
    "max_wait": ("DURATION", "start a job for items that have waited this long below the minimum"),
    "conf": ("JSON", f"added to each run's conf: {JSON_HELP}"),
    "timezone": ("ZONE", "the trigger's zone (default: its calendar's, or else its queue's)"),
    "calendar": ("NAME", "start jobs only in this calendar's working time"),
    "work_past_hours": ("", "let running workers go on after working time ends"),
    "disable_at": ("TIME", "switch the trigger off then"),
    "stop_after": ("DURATION", "ask a job's workers to finish their item and leave after this long"),
    "kill_after": ("DURATION", "interrupt them this much later"),
    "disable_after_failures": ("N", "switch the trigger off after this many failed jobs in a row"),
    "outage_after": ("N", "application failures in a row that count as an outage (default: 10)"),
}
_LISTED = ("queue", "dag_id", "enabled", "in_code", "min_items", "max_jobs", "items_per_job", "strategy", "calendar")


def register(commands: Commands) -> None:
    trigger = commands.group(
        "trigger",
        "Manage the triggers that start DAG runs",
        "trigger create invoices --dag-id pay_invoices",
        "trigger explain invoices",
    )
    trigger.add("list", list_triggers, "List the triggers", "trigger list", output=True)
    trigger.add("show", show, "Show a queue's trigger", "trigger show invoices", queue=True, output=True)
    for name, run, summary, example in (
        ("create", create, "Give a queue a trigger", "--dag-id pay_invoices --max-jobs 3 --items-per-job 10"),
        ("update", update, "Change a trigger that is not declared in code", "--min-items 20 --max-wait 15m"),
    ):
        parser = trigger.add(
            name, run, summary, f"trigger {name} invoices {example}", queue=True, details=DURATION_HELP
        )
        parser.add_argument("--dag-id", metavar="DAG_ID", help="the DAG to start (default: the queue's)")
        add_settings(parser, TRIGGER_OPTIONS)
    trigger.add(
        "on", partial(switch, True), "Switch a trigger on, and end any back-off", "trigger on invoices", queue=True
    )
    trigger.add("off", partial(switch, False), "Switch a trigger off", "trigger off invoices", queue=True)
    trigger.add("delete", delete, "Remove a trigger; the items stay", "trigger delete invoices", queue=True)
    trigger.add(
        "explain", explain, "Say why a job is or is not starting", "trigger explain invoices", queue=True, output=True
    )
    for name, run, summary in (
        ("decisions", decisions, "List a trigger's recent decisions, newest first"),
        ("jobs", jobs, "List a queue's recent DAG runs, newest first"),
    ):
        parser = trigger.add(name, run, summary, f"trigger {name} invoices", queue=True, output=True)
        parser.add_argument("--limit", metavar="N", type=count, default=20, help="at most N (default: 20)")


def _record(trigger: Trigger) -> dict[str, Any]:
    record = fields_of(trigger)
    settings, zone = record.pop("settings"), record.pop("zone")
    return in_zone(record | fields_of(settings) | {"timezone": zone}, zone)


def list_triggers(call: Call) -> None:
    print_rows(map(_record, call.db.triggers.list()), call.args.output, _LISTED, "No queue has a trigger.")


def show(call: Call) -> None:
    print_record(_record(call.db.triggers.get(call.args.queue)), call.args.output)


def create(call: Call) -> None:
    settings = read_trigger_settings(typed_settings(call.args, TRIGGER_OPTIONS))
    _confirm("Created", call.db.triggers.create(call.args.queue, call.args.dag_id, **settings))


def update(call: Call) -> None:
    changes = read_trigger_settings(typed_settings(call.args, TRIGGER_OPTIONS))
    if call.args.dag_id is None:
        require_changes(changes, "--min-items 20")
    _confirm("Changed", call.db.triggers.update(call.args.queue, call.args.dag_id, **changes))


def _confirm(past: str, trigger: Trigger) -> None:
    say(f"{past} the trigger of {trigger.queue!r}, which starts the DAG {trigger.dag_id!r}.")
    if isinstance(trigger.settings.disable_at, datetime):
        say(describe_time("disable_at", trigger.settings.disable_at, trigger.zone))


def switch(on: bool, call: Call) -> None:
    say(f"Switched {'on' if on else 'off'} the trigger of {call.db.triggers.switch(call.args.queue, on).queue!r}.")


def delete(call: Call) -> None:
    call.db.triggers.delete(call.args.queue)
    say(f"Removed the trigger of {call.queue.name!r}.")


def explain(call: Call) -> None:
    verdict = call.db.triggers.explain(call.args.queue)
    if call.args.output == "table":
        say(verdict.sentence)
        return
    record = {name: getattr(verdict, name) for name in ("sentence", "reason", "start", "changes_at")}
    record |= fields_of(verdict.situation.load) | verdict.arithmetic._asdict()
    print_record(in_zone(record, verdict.situation.trigger.zone), call.args.output)


def decisions(call: Call) -> None:
    zone = call.db.triggers.get(call.args.queue).zone
    rows = (
        in_zone({name: getattr(decision, name) for name in ("id", "at", "cause", "reason", "started")}, zone)
        | fields_of(decision.load)
        | {"runs": [job.run_id for job in decision.jobs]}
        for decision in call.db.triggers.decisions(call.args.queue, call.args.limit)
    )
    columns = ("at", "cause", "reason", "started", "ready", "pending", "running", "busy")
    print_rows(rows, call.args.output, columns, "The trigger has decided nothing yet. `doctor` checks the dispatcher.")


def jobs(call: Call) -> None:
    found = call.db.triggers.jobs(call.args.queue, limit=call.args.limit)
    rows = (in_zone(fields_of(job), call.queue.settings.timezone) for job in found)
    columns = ("dag_id", "run_id", "state", "created_at", "ended_at", "error")
    print_rows(rows, call.args.output, columns, "No DAG run has worked on this queue.")
