"""Review of failed and abandoned items, and comments."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from ...model.errors import InvalidInput, NotFound
from ...model.filters import ItemFilter
from ...model.history import Comment
from ...model.items import Item, ItemSummary
from ...model.pages import ActionResult, ReviewGroup
from ...queues.queue import Queue
from ..access import Access, AccessDep
from ..rights import Right
from .filters import Selection
from .routing import ITEM, QUEUE, new_router
from .shapes import Body, Limit, Offset, PathId, Reply, reply_of

router = new_router("Review")

Reviewer = Annotated[str | None, Query(description="Only the requests assigned to this person")]


class ReviewStep(Body):
    action: Literal["assign", "start", "verify", "reopen", "retry"]
    reviewer: Annotated[str | None, Field(description='For "assign". Null clears the reviewer.')] = None

    def right(self) -> Right:
        return Right.CREATE_ITEMS if self.action == "retry" else Right.EDIT_ITEMS

    def take(self, queue: Queue, which: int | ItemFilter) -> ActionResult:
        if (self.action == "assign") != ("reviewer" in self.model_fields_set):
            raise InvalidInput('Give `reviewer` with the action "assign", and with no other.', "reviewer")
        arguments = [self.reviewer] if self.action == "assign" else []
        result: ActionResult = getattr(queue.review, self.action)(which, *arguments)
        return result


class ReviewSelection(ReviewStep, Selection):
    pass


class Requests(Reply):
    items: list[ItemSummary]


class Group(reply_of(ReviewGroup, without="where")):  # type: ignore[misc]
    """Items that ended the same way. `filter` chooses them in the calls that act on many."""

    filter: dict[str, object]


class Groups(Reply):
    groups: list[Group]


class CommentText(Body):
    text: str


class Comments(Reply):
    comments: list[Comment]


def _visible(access: Access) -> list[str]:
    return [queue.name for queue in access.queues(Right.VIEW_ITEMS)]


@router.get("/reviews")
def list_review_requests(
    access: AccessDep, reviewer: Reviewer = None, limit: Limit = 100, offset: Offset = 0
) -> Requests:
    return Requests(items=access.db.reviews.requests(reviewer, queues=_visible(access), offset=offset, limit=limit))


@router.get("/reviews/groups")
def group_review_requests(
    access: AccessDep,
    reviewer: Reviewer = None,
    unassigned: Annotated[bool, Query(description="The failures that nobody has picked up")] = False,
    limit: Limit = 200,
) -> Groups:
    """By queue and failure reason, biggest first."""
    groups = access.db.reviews.groups(reviewer, queues=_visible(access), unassigned=unassigned, limit=limit)
    plain = [name for name in Group.model_fields if name != "filter"]
    return Groups(
        groups=[
            Group(filter=group.where.conditions, **{name: getattr(group, name) for name in plain}) for group in groups
        ]
    )


@router.post(ITEM + "/review")
def review_item(access: AccessDep, item_id: PathId, body: ReviewStep) -> Item:
    queue, _ = access.item(item_id, body.right())
    body.take(queue, item_id)
    return queue.item(item_id)


@router.post(QUEUE + "/items/review")
def review_items(access: AccessDep, queue_name: str, body: ReviewSelection) -> ActionResult:
    return body.take(access.queue(queue_name, body.right()), body.where())


@router.get(ITEM + "/comments")
def list_comments(access: AccessDep, item_id: PathId) -> Comments:
    """Those of the whole retry chain."""
    return Comments(comments=access.item(item_id)[0].comments.list(item_id))


@router.post(ITEM + "/comments", status_code=201)
def add_comment(access: AccessDep, item_id: PathId, body: CommentText) -> Comment:
    return access.item(item_id, Right.EDIT_ITEMS)[0].comments.add(item_id, body.text)


def _queue_with_comment(access: Access, item_id: int, comment_id: int) -> Queue:
    queue, _ = access.item(item_id, Right.EDIT_ITEMS)
    if not any(comment.id == comment_id for comment in queue.comments.list(item_id)):
        raise NotFound(f"Item {item_id} has no comment {comment_id}. List its comments to see their ids.")
    return queue


@router.patch(ITEM + "/comments/{comment_id}")
def edit_comment(access: AccessDep, item_id: PathId, comment_id: PathId, body: CommentText) -> Comment:
    """For its author only."""
    return _queue_with_comment(access, item_id, comment_id).comments.edit(comment_id, body.text)


@router.delete(ITEM + "/comments/{comment_id}", status_code=204)
def delete_comment(access: AccessDep, item_id: PathId, comment_id: PathId) -> None:
    """For its author only."""
    _queue_with_comment(access, item_id, comment_id).comments.delete(comment_id)
