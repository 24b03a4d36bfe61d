"""What a form holds, and what was wrong with it."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import UploadFile

from ...model.dates import parse_datetime
from ...model.errors import DuplicateReference, InvalidInput, QueueError
from ..errors import Problem, problem_of

# The guard has limited the whole body already.
_LONGEST_FIELD = 16 * 1024**2
_WAS = "was:"


class Form:
    def __init__(self, values: Mapping[str, str] | None = None, file: UploadFile | None = None) -> None:
        self.values = dict(values or {})
        self.problem: Problem | None = None
        self.invalid: str | None = None
        self._file = file

    @classmethod
    def editing(cls, stored: Mapping[str, str], **others: str) -> "Form":
        """It carries what was stored along, so that saving it changes only what the person changed."""
        return cls({**stored, **{_WAS + name: text for name, text in stored.items()}, **others})

    def __getitem__(self, name: str) -> str:
        return self.values.get(name, "")

    @property
    def originals(self) -> dict[str, str]:
        return {name: text for name, text in self.values.items() if name.startswith(_WAS)}

    def prefixed(self, prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): text for name, text in self.values.items() if name.startswith(prefix)}

    def changes(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self[name] for name in names if name in self.values and self[name] != self[_WAS + name]}

    def text(self, name: str) -> str | None:
        return self[name].strip() or None

    def ticked(self, name: str) -> bool:
        return self[name] == "true"

    def moment(self, name: str, timezone: str) -> datetime | None:
        return parse_datetime(self[name], timezone, field=name) if self.text(name) else None

    def upload(self) -> UploadFile:
        if self._file is None or not self._file.filename:
            raise InvalidInput("Choose a file first.", "file")
        return self._file

    @contextmanager
    def checking(self, otherwise: str | None = None) -> Iterator[None]:
        """Keeps an error for the page to show. Bad input that names none of the fields marks the field `otherwise`."""
        try:
            yield
        except QueueError as error:
            self.problem = problem_of(error)
            named = self.problem.field
            if isinstance(error, DuplicateReference):
                self.invalid = "reference"
            elif named in self.values or otherwise is None:
                self.invalid = named
            elif isinstance(error, InvalidInput):
                self.invalid = otherwise


async def _posted(request: Request) -> AsyncIterator[Form]:
    async with request.form(max_files=1, max_fields=10_000, max_part_size=_LONGEST_FIELD) as sent:
        # The last value counts: a checkbox follows a hidden "false" of the same name.
        texts = {name: value.replace("\r\n", "\n") for name, value in sent.multi_items() if isinstance(value, str)}
        file = sent.get("file")
        yield Form(texts, file if isinstance(file, UploadFile) else None)


Posted = Annotated[Form, Depends(_posted)]
