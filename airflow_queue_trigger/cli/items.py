"""Adding items, and looking at them."""

from itertools import islice
from typing import Any

from ..model.items import Item, Priority
from .call import Call
from .options import JSON_HELP, TIME_HELP, add_filters, describe_time, read_filter, read_json_argument, read_times
from .output import fields_of, in_zone, is_structured, print_record, print_rows, remark, say
from .parser import Commands, Parser, count

TIMES = ("deadline", "risk_deadline", "postpone_until")
_TABLE_ROWS = 100
_LISTED = ("id", "status", "reference", "priority", "created_at", "deadline", "reason", "data")


def register(commands: Commands) -> None:
    parser = commands.add(
        "add",
        add,
        "Add one item",
        """add invoices '{"amount": 120}' --reference INV-7 --priority high""",
        "add invoices @invoice.json --deadline '2027-03-04 17:00' --postpone-until +2h",
        queue=True,
        output=True,
        details=TIME_HELP,
    )
    parser.add_argument("data", metavar="JSON", help=f"a JSON object: {JSON_HELP}")
    add_item_options(parser)
    parser.add_argument("--key", metavar="TEXT", help="a second add with the same key adds nothing")
    parser = commands.add(
        "items",
        list_items,
        "List a queue's items, oldest first",
        "items invoices --status failed,abandoned --added-from -7d",
        "items invoices --data customer.id=7 --output json",
        queue=True,
        output=True,
    )
    parser.add_argument(
        "--limit", metavar="N", type=count, help=f"at most N (default: {_TABLE_ROWS} in a table, else all)"
    )
    add_filters(parser)
    parser = commands.add("show", show, "Show an item, with its history and comments", "show 42", output=True)
    parser.add_argument("id", metavar="ID", type=count, help="the item")


def add_item_options(parser: Parser) -> None:
    parser.add_argument("--reference", metavar="TEXT", help="up to 128 characters, such as an invoice number")
    parser.add_argument("--priority", type=str.lower, choices=[*map(str, Priority)])
    parser.add_argument("--deadline", metavar="TIME", help="when it should be done; such items come first")
    parser.add_argument("--risk-deadline", metavar="TIME", help="when it becomes at risk")
    parser.add_argument("--postpone-until", "--postpone", metavar="TIME", help="hand it out no earlier than this")


def item_record(item: Item, timezone: str) -> dict[str, Any]:
    record = fields_of(item)
    failure = record.pop("failure")
    record |= {
        "failure_kind": failure and failure.kind,
        "reason": failure and failure.reason,
        "details": failure and failure.details,
    }
    return in_zone(record, timezone)


def add(call: Call) -> None:
    args = call.args
    data = read_json_argument(args.data, "data")
    queue = call.queue
    zone = queue.settings.timezone
    times: dict[str, Any] = read_times(args, TIMES, zone)
    priority = args.priority or Priority.NORMAL
    item = queue.item(queue.add(data, reference=args.reference, priority=priority, key=args.key, **times))
    if args.output != "table":
        print_record(item_record(item, zone), args.output)
        return
    say(f"Added item {item.id} to {queue.name!r}.")
    for name in TIMES:
        if moment := getattr(item, name):
            say(describe_time(name, moment, zone))


def list_items(call: Call) -> None:
    queue, output = call.queue, call.args.output
    zone = queue.settings.timezone
    where = read_filter(call.args, zone)
    limit = call.args.limit or (_TABLE_ROWS if output == "table" else None)
    matches = queue.items(where)
    rows = (item_record(item, zone) for item in islice(matches, limit))
    print_rows(rows, output, _LISTED, "No item matches." if where else f"{queue.name!r} has no items.")
    if output == "table" and next(matches, None):
        remark(f"These are the first {limit:,} of {queue.search.count(where)}. Use --limit or a filter for others.")


def show(call: Call) -> None:
    queue, item = call.find_item(call.args.id)
    zone, output = queue.settings.timezone, call.args.output
    record = item_record(item, zone)
    history = [in_zone(fields_of(entry), zone) | {"summary": entry.summary} for entry in queue.history(item.id)]
    comments = [in_zone(fields_of(comment), zone) for comment in queue.comments.list(item.id)]
    if is_structured(output):
        print_record(record | {"history": history, "comments": comments}, output)
        return
    details = record.pop("details")
    print_record(record, output)
    if details:
        _heading("Failure details")
        for line in details.splitlines():
            say(f"  {line}")
    _heading("History")
    print_rows(history, output, ("at", "item_id", "actor", "summary"), "")
    if comments:
        _heading("Comments")
        for comment in comments:
            say(f"#{comment['id']} {comment['author']}, {comment['created_at']:%Y-%m-%d %H:%M}")
            for line in comment["text"].splitlines():
                say(f"  {line}")


def _heading(text: str) -> None:
    say()
    say(text)
