"""edit, clone, delete and retry."""

from typing import TYPE_CHECKING, Any

from ..model.errors import InvalidInput
from ..model.filters import ItemFilter
from ..model.pages import ActionResult
from .call import Call
from .choosing import act, add_choice
from .items import TIMES, add_item_options
from .options import JSON_HELP, TIME_HELP, describe_time, read_json_argument, read_times, require_changes
from .output import say
from .parser import Commands

if TYPE_CHECKING:
    from ..queues.queue import Queue


def register(commands: Commands) -> None:
    parser = commands.add(
        "edit",
        edit,
        "Change new, failed or abandoned items",
        """edit 42 --data '{"amount": 125}' --deadline none""",
        "edit invoices --where-status new --where-prefix ACME- --priority high",
        details=f"{TIME_HELP}\n`none` removes a time, and '' the reference.",
    )
    parser.add_argument("--data", metavar="JSON", help=f"all of the new data: {JSON_HELP}")
    add_item_options(parser)
    add_choice(parser, "where_")
    parser = commands.add(
        "clone", clone, "Add copies of items", "clone 42 --reference INV-7b", "clone invoices --where-status deleted"
    )
    parser.add_argument("--data", metavar="JSON", help=f"the copy's data: {JSON_HELP}")
    parser.add_argument("--reference", metavar="TEXT", help="the copy's reference")
    add_choice(parser, "where_")
    parser = commands.add(
        "delete",
        delete,
        "Mark items as deleted; their history stays",
        "delete 42 43",
        "delete invoices --status new --prefix TEST- --dry-run",
    )
    parser.add_argument("--successful", action="store_true", help="successful ones too, which frees their references")
    add_choice(parser)
    parser = commands.add(
        "retry",
        retry,
        "Try failed or abandoned items again",
        "retry 42",
        "retry invoices --status failed --reason-contains timeout",
    )
    add_choice(parser)


def _content(call: Call) -> dict[str, Any]:
    """The data and reference, which only single items can be given."""
    args = call.args
    content = {} if args.data is None else {"data": read_json_argument(args.data, "data")}
    return content if args.reference is None else content | {"reference": args.reference or None}


def _refuse_for_many(content: dict[str, Any]) -> None:
    if content:
        name = next(iter(content))
        raise InvalidInput(f"--{name} is for items given by id. To choose items by it, use --where-{name}.", name)


def edit(call: Call) -> int:
    content = _content(call)

    def changes(queue: "Queue") -> dict[str, Any]:
        zone = queue.settings.timezone
        times = read_times(call.args, TIMES, zone)
        wanted = content | times | ({"priority": call.args.priority} if call.args.priority else {})
        require_changes(wanted, "--priority high")
        for name, moment in times.items():
            if moment:
                say(describe_time(name, moment, zone))
        return wanted

    def edit_many(queue: "Queue", where: ItemFilter) -> ActionResult:
        _refuse_for_many(content)
        return queue.actions.edit_many(where, **changes(queue))

    def edit_one(queue: "Queue", item_id: int) -> str:
        queue.actions.edit(item_id, **changes(queue))
        return f"Edited item {item_id}."

    return act(call, "Edited", edit_one, edit_many)


def clone(call: Call) -> int:
    content = _content(call)

    def clone_many(queue: "Queue", where: ItemFilter) -> ActionResult:
        _refuse_for_many(content)
        return queue.actions.clone_many(where)

    def clone_one(queue: "Queue", item_id: int) -> str:
        return f"Cloned item {item_id} as item {queue.actions.clone(item_id, **content)}."

    return act(call, "Cloned", clone_one, clone_many)


def delete(call: Call) -> int:
    successful = call.args.successful

    def delete_one(queue: "Queue", item_id: int) -> str:
        queue.actions.delete(item_id, successful=successful)
        return f"Deleted item {item_id}."

    return act(
        call, "Deleted", delete_one, lambda queue, where: queue.actions.delete_many(where, successful=successful)
    )


def retry(call: Call) -> int:
    return act(
        call,
        "Retried",
        lambda queue, item_id: f"Retried item {item_id} as item {queue.actions.retry(item_id)}.",
        lambda queue, where: queue.actions.retry_many(where),
    )
