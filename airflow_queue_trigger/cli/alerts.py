"""Listing and acknowledging alerts."""

from typing import Any

from ..model.errors import InvalidInput
from ..model.wording import counted
from .call import Call
from .output import fields_of, print_rows, remark, say
from .parser import Commands, count


def register(commands: Commands) -> None:
    parser = commands.add(
        "alerts",
        alerts,
        "List the open alerts, newest first, or acknowledge them",
        "alerts",
        "alerts invoices --severity error --all",
        "alerts --acknowledge 12 13",
        "alerts invoices --acknowledge-all",
        output=True,
    )
    parser.add_argument("queue", metavar="NAME", nargs="?", help="only this queue's")
    parser.add_argument("--kind", help="such as overdue, at_risk, abandoned or dag_missing")
    parser.add_argument("--severity", choices=("info", "warning", "error"))
    parser.add_argument("--limit", metavar="N", type=count, default=50, help="at most N (default: 50)")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--all", action="store_true", help="list acknowledged ones too")
    what.add_argument("--acknowledge", metavar="ID", type=count, nargs="+", help="acknowledge these")
    what.add_argument("--acknowledge-all", action="store_true", help="acknowledge all that match")


def alerts(call: Call) -> None:
    args, stored = call.args, call.db.alerts
    where: dict[str, Any] = {"queue": args.queue, "kind": args.kind, "severity": args.severity}
    if "" in where.values():
        raise InvalidInput("The queue or kind is empty. Give it a value, or leave it out.")
    if args.acknowledge:
        done = stored.acknowledge([stored.get(alert_id).id for alert_id in args.acknowledge], **where)
        say(f"Acknowledged {counted(done, 'alert')}.")
    elif args.acknowledge_all:
        say(f"Acknowledged {counted(stored.acknowledge_all(**where), 'alert')}.")
    else:
        where["acknowledged"] = None if args.all else False
        found = stored.list(limit=args.limit, **where)
        columns = (
            "id",
            "created_at",
            "queue",
            "severity",
            "kind",
            *(["acknowledged_by"] if args.all else []),
            "message",
        )
        print_rows(
            map(fields_of, found), args.output, columns, "No alert matches." if args.all else "No alert is open."
        )
        if len(found) == args.limit and (total := stored.count(**where)) > args.limit:
            remark(f"These are the newest {args.limit:,} of {total:,}. Raise --limit for more.")
