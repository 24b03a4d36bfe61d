"""Exporting items from a DAG."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import ObjectStoragePath

from ...model.filters import ItemFilter
from .base import QueueOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class ExportItemsOperator(QueueOperator):
    """Writes the matching items to a CSV file, and returns how many.

    `where` is an ItemFilter, or its conditions as the command line takes them, which may be templates.
    """

    template_fields: Sequence[str] = (*QueueOperator.template_fields, "path", "where")

    def __init__(
        self,
        *,
        path: str | os.PathLike[str] | ObjectStoragePath,
        where: ItemFilter | Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.path = path
        self.where = where

    def execute(self, context: "Context") -> int:
        from ...files import export_file

        with self.open_queue() as queue:
            where = self._filter(queue.settings.timezone)
            if isinstance(self.path, ObjectStoragePath):
                # So that a failure halfway uploads nothing.
                with tempfile.TemporaryDirectory() as folder:
                    draft = Path(folder, self.path.name)
                    exported = export_file(queue, draft, where)
                    with draft.open("rb") as complete, self.path.open("wb") as stored:
                        shutil.copyfileobj(complete, stored)
            else:
                exported = export_file(queue, self.path, where)
        self.log.info("Exported %s items to %s.", exported, self.path)
        return exported

    def _filter(self, timezone: str) -> ItemFilter | None:
        if not isinstance(self.where, Mapping):
            return self.where
        typed = {name: value for name, value in self.where.items() if isinstance(value, str)}
        others = {name: value for name, value in self.where.items() if name not in typed}
        return ItemFilter.from_strings(typed, timezone).changed(**others)
