"""The items that an action is for: some by id, or all in a queue that match a filter."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..model.errors import Conflict, InvalidInput, ItemNotFound
from ..model.filters import ItemFilter
from ..model.pages import ActionResult
from ..model.wording import counted
from .call import Call
from .options import add_filters, read_filter, typed_filters
from .output import complain, say
from .parser import Parser

if TYPE_CHECKING:
    from ..queues.queue import Queue


def add_choice(parser: Parser, filter_prefix: str = "") -> None:
    parser.add_argument("chosen", metavar="ID|NAME", nargs="+", help="items' ids, or a queue with filters or --all")
    parser.add_argument("--all", action="store_true", help="every item of the queue that this applies to")
    parser.add_argument("--dry-run", action="store_true", help="only count the items that are chosen")
    add_filters(parser, filter_prefix)


def act(
    call: Call,
    past: str,
    on_one: Callable[["Queue", int], str],
    on_many: Callable[["Queue", ItemFilter], ActionResult],
) -> int:
    """`on_one` returns what to tell the user, and `past` is the verb for many: "Retried"."""
    if call.args.all or typed_filters(call.args):
        _act_on_matches(call, past, on_many)
        return 0
    refused = False
    for item_id in _ids(call.args.chosen):
        try:
            queue, item = call.find_item(item_id)
            say(f"Dry run: item {item_id} is {item.status}." if call.args.dry_run else on_one(queue, item_id))
        except (ItemNotFound, Conflict) as error:
            complain(error)
            refused = True
    return int(refused)


def _ids(chosen: list[str]) -> list[int]:
    for text in chosen:
        if not (text.isdecimal() and len(text) < 19):
            raise InvalidInput(
                f"{text[:60]!r} is not an item's id. Give ids alone, or a queue's name with a filter or --all."
            )
    return list(dict.fromkeys(map(int, chosen)))


def _act_on_matches(call: Call, past: str, on_many: Callable[["Queue", ItemFilter], ActionResult]) -> None:
    name, *others = call.args.chosen
    if others:
        raise InvalidInput("With a filter or --all, give one queue's name and no ids.")
    queue = call.db.queue(name)
    where = read_filter(call.args, queue.settings.timezone)
    if call.args.dry_run:
        say(f"Dry run: {counted(queue.search.count(where, cap=None).value, 'item')} chosen. Nothing was changed.")
        return
    result = on_many(queue, where)
    say(f"{past} {counted(result.done, 'item')}.")
    if result.skipped:
        say(f"Skipped {counted(result.skipped, 'item')} that this does not apply to. Give one's id to see why.")
