"""Items as rows of "add/copy", in COPY's binary format, which spares the server a fifth of its work."""

from datetime import UTC, datetime, timedelta
from struct import Struct

from ..model.intake import Checked
from ..model.items import PRIORITIES, Priority

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"

_length = Struct("!i").pack
_eight_bytes = Struct("!iq").pack
_NULL = _length(-1)
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_PRIORITY = [Struct("!ih").pack(2, index) for index in range(len(PRIORITIES))]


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
        self._plain_start = self.row((b"", None, PRIORITIES.index(Priority.NORMAL), None, None, None, None))[:-4]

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
