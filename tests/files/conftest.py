import io

import openpyxl
import pytest

from airflow_queue_trigger.files import import_file


@pytest.fixture(autouse=True)
def no_site_encoding(monkeypatch):
    monkeypatch.delenv("AIRFLOW__QUEUES__FILE_ENCODING", raising=False)


@pytest.fixture
def upload(queue):
    """Imports text or bytes, into `queue` unless told otherwise."""

    def upload(content, into=queue, **options):
        return import_file(into, io.BytesIO(content.encode() if isinstance(content, str) else content), **options)

    return upload


@pytest.fixture
def workbook():
    """The bytes of an xlsx file with the given rows on each sheet. `change` may alter it before it is saved."""

    def workbook(change=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if change:
            change(book)
        saved = io.BytesIO()
        book.save(saved)
        return saved.getvalue()

    return workbook
