"""What the readers of tables and of JSON Lines share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from ..model.dates import FileDates
from ..model.errors import InvalidFile, InvalidInput, InvalidItem
from ..model.items import BadRow, NewItem
from .cells import CellReaders, Reader, read_priority, read_reference
from .source import Progress


class FileItems(ABC):
    """A file's items. `uses` and `not_new` are complete once they have been read."""

    def __init__(self, zone: ZoneInfo, date_order: str | None, decimal: str | None) -> None:
        if decimal not in (None, ".", ","):
            raise InvalidFile(f"{decimal!r} is not a decimal mark. Give . or , instead.", "decimal")
        self.uses: dict[str, str] = {}
        self.not_new = 0
        self.dates = FileDates(date_order, self._written_dates)
        self._readers = CellReaders(self.dates, zone, decimal)
        # For each use, the NewItem attribute that it fills, and how.
        self._attributes: dict[str, tuple[str, Reader]] = {
            "reference": ("reference", read_reference),
            "priority": ("priority", read_priority),
            "deadline": ("deadline", self._readers.moment),
            "postpone": ("postpone_until", self._readers.moment),
            "risk deadline": ("risk_deadline", self._readers.moment),
            "progress": ("progress", lambda text: str(text) or None),
        }

    @abstractmethod
    def read(self, progress: Progress | None) -> Iterator[NewItem | BadRow]: ...

    @abstractmethod
    def _written_dates(self) -> Iterator[tuple[int, str]]:
        """The line and text of every value that will be read as a date."""


def bad_cell(line: int, column: str, error: InvalidInput) -> BadRow:
    """Refuse one row, unless the trouble is the whole file's."""
    if isinstance(error, InvalidFile):
        raise error
    return BadRow(InvalidItem(f"Column {column!r}: {error}", column), line)
