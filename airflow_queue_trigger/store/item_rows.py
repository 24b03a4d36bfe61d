"""Items as rows of "add/copy" and "add/copy_line", in COPY's binary format, which spares the server a fifth of its work."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from struct import Struct

from ..model.intake import Checked
from ..model.items import PRIORITIES, Priority

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"

_length = Struct("!i").pack
_eight_bytes = Struct("!iq").pack
_two_bytes = Struct("!ih").pack
_id_twice = Struct("!iqiq").pack
_NULL = _length(-1)
_INFINITY = _eight_bytes(8, 2**63 - 1)
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_PRIORITY = [_two_bytes(2, index) for index in range(len(PRIORITIES))]
_LINE_ROWS_PER_BLOCK = 1000

# The priority and times of an item that names none.
UNSCHEDULED = (PRIORITIES.index(Priority.NORMAL), None, None, None)


def _moment(value: datetime | None) -> bytes:
    # datetime's own subtraction, which subclasses such as pendulum's replace with a slower one.
    return _NULL if value is None else _eight_bytes(8, datetime.__sub__(value, _EPOCH) // _MICROSECOND)


def _text(value: str | None) -> bytes:
    return _NULL if value is None else _length(len(raw := value.encode())) + raw


class ItemRows:
    """`deadline` and `risk_deadline` are what the queue's SLA gives, under the same rule as in queues.add_checked()."""

    def __init__(
        self, queue_id: int, actor: str, now: datetime, deadline: datetime | None, risk_deadline: datetime | None
    ) -> None:
        shared = Struct("!hii").pack(10, 4, queue_id) + _moment(now) + _text(actor)
        self._start = [shared + (_PRIORITY[0] if deadline else priority) for priority in _PRIORITY]
        self._deadline, self._risk = _moment(deadline), _moment(risk_deadline)
        self._plain_start = self.row((b"", None, *UNSCHEDULED, None))[:-4]
        self._line_start = Struct("!hii").pack(6, 4, queue_id)

    def row(self, item: Checked) -> bytes:
        data, reference, priority, deadline, risk, postpone, progress = item
        return b"".join(
            (
                self._start[priority],
                self._deadline if deadline is None else _moment(deadline),
                self._risk if deadline is None and risk is None else _moment(risk),
                _NULL if postpone is None else _moment(postpone),
                _text(reference),
                _NULL if progress is None else _text(progress),
                _length(len(data)),
                data,
            )
        )

    def plain_row(self, data: bytes) -> bytes:
        """For an item that is only data."""
        return self._plain_start + _length(len(data)) + data

    def line(self, rank: int, ids: range) -> Iterator[bytes]:
        """The places in line of unscheduled items."""
        due = _INFINITY if self._deadline == _NULL else self._deadline
        start = self._line_start + _two_bytes(2, rank) + due + self._risk
        yield HEADER
        for first in range(0, len(ids), _LINE_ROWS_PER_BLOCK):
            yield start + start.join([_id_twice(8, one, 8, one) for one in ids[first : first + _LINE_ROWS_PER_BLOCK]])
        yield TRAILER
