"""Operators that add items, once however often their task is tried."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import ObjectStoragePath, XComArg

from ...model.errors import InvalidFile, InvalidItem, InvalidSetting
from ...model.items import ItemsRefused, NewItem
from .base import QueueOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ...files import ImportReport
    from ...queues.queue import Queue


class _AddOperator(QueueOperator):
    """Returns how many were added, refused and skipped as duplicates.

    With `on_error="rollback"` one refused item fails the task and adds nothing, and "skip" adds the others. `key` names
    the add, which happens once for a key. It defaults to this task of this DAG run.
    """

    template_fields: Sequence[str] = (*QueueOperator.template_fields, "key")

    def __init__(
        self,
        *,
        columns: Mapping[str, str] | None = None,
        on_error: Literal["rollback", "skip"] = "rollback",
        skip_duplicates: bool = False,
        key: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if on_error not in ("rollback", "skip"):
            raise InvalidSetting(f'on_error must be "rollback" or "skip", not {on_error!r}.', "on_error")
        self.columns = dict(columns or {})
        self.on_error = on_error
        self.skip_duplicates = skip_duplicates
        self.key = key

    def execute(self, context: "Context") -> dict[str, Any]:
        with self.open_queue() as queue:
            report = self.add(queue, self._key(context), context)
        if report.rejected and self.on_error == "rollback":
            raise ItemsRefused(f'{report.summary()}\nCorrect them, or pass on_error="skip".', report.rejected)
        (self.log.warning if report.rejected else self.log.info)("%s", report.summary(1000))
        counts = {name: getattr(report, name) for name in ("added", "skipped_duplicates", "repeated")}
        return counts | {"refused": len(report.rejected)}

    def add(self, queue: "Queue", key: str, context: "Context") -> "ImportReport":
        raise NotImplementedError

    def _key(self, context: "Context") -> str:
        if self.key is None:
            ti = context["ti"]
            # Clearing keeps run_after. A run that is deleted and triggered again under its old id gets a new one.
            return repr((ti.dag_id, ti.run_id, context["dag_run"].run_after.timestamp(), ti.task_id, ti.map_index))
        if not str(self.key).strip():
            raise InvalidSetting("The key is empty. Give it a value, or leave it out.", "key")
        return str(self.key)

    def _add_records(self, queue: "Queue", key: str, content: str, records: Iterable[Any]) -> "ImportReport":
        from ...files import ImportReport
        from ...files.records import check_columns, items_from
        from ...model.dates import time_zone
        from ...queues.once import add_once

        check_columns(self.columns)
        items = items_from(records, self.columns, time_zone(queue.settings.timezone))
        result = add_once(
            queue,
            key,
            content,
            lambda conn: queue.add_many(items, self.on_error, skip_duplicates=self.skip_duplicates, conn=conn),
        )
        return ImportReport(result.added, result.rejected, result.skipped_duplicates, repeated=result.repeated)


class AddItemsOperator(_AddOperator):
    """Adds a list of dicts or NewItems, or the list that another task returned.

    `items` is not a template field: it is data, so it is never rendered, and is not shown with the rendered fields.
    """

    def __init__(self, *, items: Sequence[Any] | XComArg, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(items, XComArg):
            _check_list(items)
        self.items = items
        # A mapped task's copy, which is made as it runs, is not the DAG's own.
        if (dag := self.get_dag()) and dag.task_dict.get(self.task_id) is self:
            XComArg.apply_upstream_relationship(self, items)

    def add(self, queue: "Queue", key: str, context: "Context") -> "ImportReport":
        items = _resolved(self.items, context)
        _check_list(items)
        # The results of a mapped task are fetched on every pass.
        items = list(items)
        return self._add_records(queue, key, _fingerprint(items), items)


def _check_list(items: object) -> None:
    if isinstance(items, str | bytes) or not isinstance(items, Sequence):
        raise InvalidItem(
            f"items must be a list of dicts or NewItems, or a task's output that is one, not {type(items).__name__}. "
            "It is never rendered as a template.",
            "items",
        )


def _resolved(value: Any, context: "Context") -> Any:
    if isinstance(value, XComArg):
        return value.resolve(context)
    if isinstance(value, list | tuple):
        return [_resolved(entry, context) for entry in value]
    if isinstance(value, dict):
        return {name: _resolved(entry, context) for name, entry in value.items()}
    return value


def _fingerprint(items: list[Any]) -> str:
    """It leaves out a NewItem's times, which a DAG file may work out afresh at each parse."""
    digest = hashlib.sha256()
    for item in items:
        digest.update(ascii((item.data, item.reference) if isinstance(item, NewItem) else item).encode())
    return digest.hexdigest()


class AddItemsFromSqlOperator(_AddOperator):
    """Adds an item for each row of a query on the connection `sql_conn_id`."""

    template_fields: Sequence[str] = (*_AddOperator.template_fields, "sql", "sql_conn_id", "parameters")
    template_ext: Sequence[str] = (".sql",)
    template_fields_renderers = {"sql": "sql"}  # noqa: RUF012

    def __init__(self, *, sql: str, sql_conn_id: str, parameters: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sql = sql
        self.sql_conn_id = sql_conn_id
        self.parameters = parameters

    def add(self, queue: "Queue", key: str, context: "Context") -> "ImportReport":
        from ..sql_source import query_rows

        with closing(query_rows(self.sql_conn_id, self.sql, self.parameters)) as rows:
            # A repeat does not run the query, so there is no content to compare.
            return self._add_records(queue, key, "query", rows)


class AddItemsFromFileOperator(_AddOperator):
    """Adds the items in a CSV, xlsx or JSON Lines file. The options are those of `files.import_file`."""

    template_fields: Sequence[str] = (*_AddOperator.template_fields, "path", "sheet")

    def __init__(
        self,
        *,
        path: str | os.PathLike[str] | ObjectStoragePath,
        again: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
        date_order: str | None = None,
        decimal: str | None = None,
        header_line: int | None = None,
        all_rows: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.path = path
        self.again = again
        self.sheet = sheet
        self.encoding = encoding
        self.date_order = date_order
        self.decimal = decimal
        self.header_line = header_line
        self.all_rows = all_rows

    def add(self, queue: "Queue", key: str, context: "Context") -> "ImportReport":
        import shutil
        import tempfile

        from ...files import import_file
        from .. import config

        names = ("on_error", "skip_duplicates", "columns", "again", "sheet", "date_order", "decimal", "header_line")
        options = {name: getattr(self, name) for name in (*names, "all_rows")}
        options |= {"key": key, "encoding": self.encoding or config.setting("file_encoding")}
        if not isinstance(self.path, ObjectStoragePath):
            return import_file(queue, self.path, **options)
        # An import reads its file more than once.
        with tempfile.TemporaryFile() as copy:
            try:
                with self.path.open("rb") as stored:
                    shutil.copyfileobj(stored, copy)
            except OSError as error:
                raise InvalidFile(f"Cannot read {self.path}: {error}. Check the path.", "path") from None
            copy.seek(0)
            return import_file(queue, copy, filename=self.path.name, **options)
