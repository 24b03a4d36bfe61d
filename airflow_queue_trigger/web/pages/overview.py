"""All queues at a glance."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import APIRouter, Query, Response

from ...model.checks import name_key
from ...model.items import Status
from ...model.prediction import SlaState
from ...model.stats import QueueStats
from ...queues.sla import Prediction
from .view import ViewDep

ROWS_PER_PAGE = 50
_TROUBLE = (SlaState.AT_RISK, SlaState.LATE, SlaState.OVER_CAPACITY)

T = TypeVar("T")
PageNumber = Annotated[int, Query(ge=1)]

router = APIRouter()


class Row(NamedTuple):
    stats: QueueStats
    prediction: Prediction | None

    @property
    def trouble(self) -> int:
        state = self.prediction.state if self.prediction else None
        return _TROUBLE.index(state) + 1 if state in _TROUBLE else 0


def _most(status: Status) -> Callable[[Row], int]:
    return lambda row: -row.stats.counts[status]


_ORDERS: dict[str, Callable[[Row], Any]] = {
    "sla": lambda row: -row.trouble,
    "name": lambda row: name_key(row.stats.queue),
    "oldest": lambda row: -(row.stats.oldest_waiting or timedelta()),
    "handling": lambda row: -(row.stats.handling_time or timedelta()),
    "jobs": lambda row: -row.stats.running_jobs - row.stats.pending_jobs,
    **{status: _most(status) for status in Status},
}


def paged(rows: Sequence[T], page: int) -> dict[str, Any]:
    pages = max(1, -(-len(rows) // ROWS_PER_PAGE))
    page = min(page, pages)
    return {"rows": rows[(page - 1) * ROWS_PER_PAGE : page * ROWS_PER_PAGE], "page": page, "pages": pages}


@router.get("/")
def overview(view: ViewDep, search: str = "", sort: str = "sla", page: PageNumber = 1) -> Response:
    db = view.access.db
    visible = [queue.name for queue in view.access.queues()]
    predictions = db.sla.latest()
    names = [name for name in visible if name_key(search) in name_key(name)]
    rows = [Row(stats, predictions.get(stats.queue)) for stats in db.stats.overview(names)]
    rows.sort(key=_ORDERS.get(sort, _ORDERS["sla"]))
    return view.render(
        "overview.html",
        search=search,
        sort=sort,
        any_queue=bool(visible),
        everything=rows,
        totals={status: sum(row.stats.counts[status] for row in rows) for status in Status},
        **paged(rows, page),
    )
