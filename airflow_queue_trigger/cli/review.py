"""Review of failed and abandoned items, and comments."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..model.errors import NotFound
from ..model.pages import ActionResult
from .call import Call
from .choosing import act, add_choice
from .output import fields_of, in_zone, print_rows, remark, say
from .parser import Commands, count

if TYPE_CHECKING:
    from ..queues.queue import Queue

Step = Callable[[Call, "Queue", Any], ActionResult]

_STEPS: dict[str, tuple[str, str, Step]] = {
    "assign": (
        "Give items to a reviewer",
        "Assigned",
        lambda call, queue, which: queue.review.assign(which, call.args.to),
    ),
    "unassign": ("Clear items' reviewer", "Unassigned", lambda _, queue, which: queue.review.assign(which, None)),
    "start": (
        "Put items in review, as yours if they are nobody's",
        "Now reviewing",
        lambda _, queue, which: queue.review.start(which),
    ),
    "verify": ("Accept items' failure as final", "Verified", lambda _, queue, which: queue.review.verify(which)),
    "reopen": ("Undo verify", "Reopened", lambda _, queue, which: queue.review.reopen(which)),
    "retry": ("End items' review with a retry", "Retried", lambda _, queue, which: queue.review.retry(which)),
}


def register(commands: Commands) -> None:
    _register_review(
        commands.group("review", "Review failed and abandoned items", "review failures", "review verify 42")
    )
    _register_comments(commands.group("comment", "Comment on an item", "comment add 42 'Asked the supplier'"))


def _register_review(review: Commands) -> None:
    parser = review.add("list", list_requests, "List the items in review", "review list --reviewer aiko", output=True)
    parser.add_argument("queues", metavar="NAME", nargs="*", help="only these queues")
    parser.add_argument("--reviewer", metavar="USER", help="only this reviewer's")
    parser.add_argument("--limit", metavar="N", type=count, default=100, help="at most N (default: 100)")
    parser = review.add(
        "failures", failures, "List the failures that nobody has picked up, by reason", "review failures", output=True
    )
    parser.add_argument("queues", metavar="NAME", nargs="*", help="only these queues")
    for name, (summary, past, step) in _STEPS.items():
        to = " --to aiko" if name == "assign" else ""
        examples = f"review {name} 42{to}", f"review {name} invoices --reason-contains IBAN{to}"
        parser = review.add(name, partial(_take_step, past, step), summary, *examples)
        if to:
            parser.add_argument("--to", metavar="USER", required=True, help="the reviewer's Airflow user name")
        add_choice(parser)


def _register_comments(comment: Commands) -> None:
    listing = comment.add("list", list_comments, "List an item's comments", "comment list 42", output=True)
    adding = comment.add("add", add_comment, "Add a comment", "comment add 42 'Asked the supplier'")
    editing = comment.add("edit", edit_comment, "Change a comment of yours", "comment edit 42 3 'Supplier replied'")
    deleting = comment.add("delete", delete_comment, "Remove a comment of yours", "comment delete 42 3")
    for parser in (listing, adding, editing, deleting):
        parser.add_argument("id", metavar="ID", type=count, help="the item")
    for parser in (editing, deleting):
        parser.add_argument("comment", metavar="COMMENT_ID", type=count, help="the comment")
    for parser in (adding, editing):
        parser.add_argument("text", metavar="TEXT", help="what it says")


def _take_step(past: str, step: Step, call: Call) -> int:
    def on_one(queue: "Queue", item_id: int) -> str:
        step(call, queue, item_id)
        return f"{past} item {item_id}."

    return act(call, past, on_one, partial(step, call))


def _queue_names(call: Call) -> list[str] | None:
    return [call.db.queue(name).name for name in call.args.queues] or None


def list_requests(call: Call) -> None:
    args = call.args
    requests = call.db.reviews.requests(reviewer=args.reviewer, queues=_queue_names(call), limit=args.limit)
    rows = (fields_of(item) | {"reason": item.failure and item.failure.reason} for item in requests)
    columns = ("id", "queue", "status", "reference", "reviewer", "ended_at", "reason")
    print_rows(rows, args.output, columns, "Nothing is in review. `review failures` lists what nobody has picked up.")
    if len(requests) == args.limit:
        remark("There may be more. Raise --limit, or use `items NAME --review-status in_review`.")


def failures(call: Call) -> None:
    columns = ("queue", "count", "status", "failure_kind", "oldest_id", "last_ended_at", "reason")
    groups = call.db.reviews.groups(queues=_queue_names(call), unassigned=True)
    rows = ({column: getattr(group, column) for column in columns} for group in groups)
    print_rows(rows, call.args.output, columns, "No failure is waiting for a reviewer.")


def list_comments(call: Call) -> None:
    queue, item = call.find_item(call.args.id)
    rows = (in_zone(fields_of(comment), queue.settings.timezone) for comment in queue.comments.list(item.id))
    print_rows(rows, call.args.output, ("id", "created_at", "author", "text"), f"Item {item.id} has no comments.")


def add_comment(call: Call) -> None:
    queue, item = call.find_item(call.args.id)
    say(f"Added comment {queue.comments.add(item.id, call.args.text).id} to item {item.id}.")


def edit_comment(call: Call) -> None:
    _queue_with_comment(call).comments.edit(call.args.comment, call.args.text)
    say(f"Changed comment {call.args.comment}.")


def delete_comment(call: Call) -> None:
    _queue_with_comment(call).comments.delete(call.args.comment)
    say(f"Removed comment {call.args.comment}.")


def _queue_with_comment(call: Call) -> "Queue":
    queue, item = call.find_item(call.args.id)
    if all(comment.id != call.args.comment for comment in queue.comments.list(item.id)):
        raise NotFound(f"Item {item.id} has no comment {call.args.comment}. `comment list {item.id}` shows the ids.")
    return queue
