import http.server
import threading
from datetime import UTC, datetime

import psycopg
import pytest

from airflow_queue_trigger import InvalidItem, InvalidSetting

AMOUNT = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}


def test_data_that_does_not_fit_is_refused_by_place_without_quoting_it(db):
    lines = {"type": "array", "items": AMOUNT}
    queue = db.create_queue(
        "q", data_schema={"properties": {"lines": lines, "at": {"type": "string", "format": "date-time"}}}
    )
    queue.add({"lines": [{"amount": 1}], "at": datetime.now(UTC)})
    with pytest.raises(InvalidItem, match=r"data\['lines'\]\[1\]\['amount'\].*number") as caught:
        queue.add({"lines": [{"amount": 1}, {"amount": "secret"}]})
    assert caught.value.field == "lines"
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("declared", "fits"),
    [(None, True), ("https://example.com/own", True), ("https://json-schema.org/draft/2020-12/schema", False)],
)
def test_a_schema_without_a_known_draft_is_draft_07(db, declared, fits):
    # dependentRequired came after draft-07.
    schema = {"dependentRequired": {"a": ["b"]}} | ({"$schema": declared} if declared else {})
    assert db.create_queue("q", data_schema=schema).add_many([{"a": 1}], on_error="skip").added == fits


@pytest.mark.parametrize("what", ["output", "analytics"])
def test_a_result_that_does_not_fit_is_a_business_failure_that_keeps_the_value(db, what):
    queue = db.create_queue("q", max_retries=2, **{f"{what}_schema": AMOUNT})
    queue.add({})
    queue.claim().succeed(**{what: {"amount": "x"}})
    (item,) = queue.items()
    assert (item.status, item.failure.kind, getattr(item, what)) == ("failed", "business", {"amount": "x"})
    assert f"The {what} does not fit" in item.failure.reason


def test_unfit_data_from_sql_fails_when_taken_and_a_new_schema_spares_what_is_stored(queue, dsn):
    def sql_add(data):
        with psycopg.connect(dsn) as conn:
            conn.execute("SELECT queues.add('invoices', %s)", [data])

    queue.add({"old": 1})
    sql_add('{"old": 2}')
    queue.db.queue("invoices").update(data_schema=AMOUNT)
    for add in (queue.add, lambda data: queue.add_many([data])):
        with pytest.raises(InvalidItem, match="amount"):
            add({"old": 3})
    sql_add('{"unfit": 1}')
    sql_add('{"amount": 1}')
    queue.update(data_schema={"required": ["newer"]})

    seen = []
    queue.work(lambda item: seen.append(item.data))
    assert seen == [{"old": 1}, {"old": 2}, {"amount": 1}]
    assert [item.failure.kind for item in queue.items(status="failed")] == ["business"]


@pytest.mark.parametrize(
    "schema", [{"type": "money"}, {"required": "a"}, {"pattern": "("}, {"$ref": "#/nowhere"}, "{}"]
)
def test_an_invalid_schema_is_refused_when_it_is_set(queue, schema):
    with pytest.raises(InvalidSetting, match="data_schema"):
        queue.update(data_schema=schema)
    assert queue.settings.data_schema is None


def test_a_ref_reaches_neither_the_network_nor_the_disk(queue, tmp_path):
    requests = []

    class Spy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    (tmp_path / "schema.json").write_text("{}")
    with http.server.HTTPServer(("127.0.0.1", 0), Spy) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for target in (f"http://127.0.0.1:{server.server_port}/schema.json", (tmp_path / "schema.json").as_uri()):
            with pytest.raises(InvalidSetting, match="only point inside"):
                queue.update(data_schema={"properties": {"a": {"$ref": target}}})
        server.shutdown()
    assert requests == []
    queue.update(data_schema={"definitions": {"amount": AMOUNT}, "$ref": "#/definitions/amount"})
    assert queue.add_many([{}, {"amount": 1}], on_error="skip").added == 1
