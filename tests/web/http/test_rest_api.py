import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import quote

import jsonschema
import pytest

from airflow_queue_trigger import NewItem
from airflow_queue_trigger.model.filters import FILTER_NAMES
from tests.support.airflow import unique
from tests.support.web import at, ok

JSON = {"Content-Type": "application/json"}


def failed_item(queue, reason="No such account"):
    item = queue.add_and_claim({"amount": 1}, renew=False)
    item.fail(reason)
    return item.id


@pytest.mark.parametrize("name", ["a/b", "/items/", "100%", "a%2Fb", "請求書 #1?", "x/trigger", "<b>&\"'"])
def test_any_text_names_a_queue(admin, name):
    assert ok(admin.post("api/v1/queues", json={"name": name}), 201)["name"] == name
    path = f"api/v1/queues/{quote(name, safe='')}"
    assert ok(admin.post(f"{path}/items", json={"data": {}}), 201)["queue"] == name
    assert ok(admin.delete(path), 409)["error"] == "Conflict"
    ok(admin.delete(path, params={"force": True}), 204)
    assert ok(admin.get(path), 404)["error"] == "QueueNotFound"


def test_settings(site, admin):
    name = unique("set")
    made = ok(admin.post("api/v1/queues", json={"name": name, "sla": "2h", "lease": 90, "max_retries": 2}), 201)
    assert (made["sla"], made["lease"], made["retry_delay"]) == (7200, 90, 0)
    assert site.db.queue(name).settings.sla == timedelta(hours=2)
    changed = ok(admin.patch(f"api/v1/queues/{name}", json={"sla": None, "paused": True}))
    assert (changed["sla"], changed["paused"], changed["max_retries"]) == (None, True, 2)
    for wrong in ({"max_retries": 51}, {"max_retries": True}, {"retries": 1}, {"lease": "soon"}, {"lease": 1e300}):
        assert ok(admin.patch(f"api/v1/queues/{name}", json=wrong), 422)["field"] == next(iter(wrong))


def test_data_comes_out_as_it_went_in(admin, queue):
    deep = {}
    for _ in range(62):
        deep = {"in": deep}
    data = {"id": 2**63 - 1, "price": 0.1, "tiny": 5e-324, "text": "007 請求書 😀", "none": None, "deep": deep}
    added = ok(admin.post(f"{at(queue)}/items", json={"data": data, "deadline": "2031-03-04T09:00:00+09:00"}), 201)
    assert (added["created_by"], added["deadline"]) == ("admin", "2031-03-04T00:00:00Z")
    assert ok(admin.get(f"api/v1/items/{added['id']}"))["data"] == queue.item(added["id"]).data == data


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"data": {"a": NaN}}', "NaN"),
        ('{"data": {"a": 1e999}}', "1e999"),
        ('{"data": {"a": 0.12345678901234567890123}}', "digits"),
        ('{"data": {"a": 123456789012345678901234567890}}', "data['a'] is a number that would lose digits"),
        ('{"data": {"a": 1, "a": 2}}', "twice"),
        ('{"data": {"a": "\\u0000"}}', "NUL"),
        ('{"data": {"a": "\\ud800"}}', "surrogate"),
        ('{"data": {}, "\\ud800": 1}', "unicode"),
        ('{"data": {"a": %s}}' % ("[" * 70 + "]" * 70), "64 levels"),
        ('{"data": {"a": %s}}' % ("[" * 400 + "]" * 400), "64 levels"),
        ("[" * 100_000, "nested"),
        ('{"data": ', "not valid JSON"),
        (b'{"data": {"a": "\xe9"}}', "UTF-8"),
        ('{"data": []}', "data"),
        ('{"amount": 5}', "data: Field required"),
        ('{"data": {}, "deadline": "2031-01-01T00:00:00"}', "timezone"),
        ('{"data": {}, "deadline": 5}', "deadline"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_what_would_be_changed_by_storing_is_refused_by_name(admin, queue, body, words):
    assert words in ok(admin.post(f"{at(queue)}/items", content=body, headers=JSON), 422)["detail"]
    assert queue.counts()["new"] == 0


def test_oversized_data_and_wrong_content_types(admin, queue):
    assert "link" in ok(admin.post(f"{at(queue)}/items", json={"data": {"a": "x" * 2**20}}), 413)["detail"]
    assert "application/json" in ok(admin.post(f"{at(queue)}/items", data={"data": "{}"}), 415)["detail"]


def test_a_duplicate_names_its_holder_and_a_key_makes_adding_safe_to_repeat(site, admin, queue):
    queue.update(unique_references=True)
    item = {"data": {}, "reference": "A", "key": "first"}
    [item_id] = {ok(admin.post(f"{at(queue)}/items", json=item), 201)["id"] for _ in range(2)}
    refusal = ok(site.client("op").post(f"{at(queue)}/items", json=item), 409)
    assert (refusal["error"], refusal["item_id"]) == ("DuplicateReference", item_id)
    bulk = {"items": [{"data": {}, "reference": "B"}], "key": "second"}
    assert [ok(admin.post(f"{at(queue)}/items/bulk", json=bulk))["repeated"] for _ in range(2)] == [False, True]
    assert queue.counts()["new"] == 2


@pytest.mark.parametrize(("on_error", "status", "added"), [("rollback", 422, 0), ("stop", 200, 1), ("skip", 200, 2)])
def test_bulk_modes(admin, queue, on_error, status, added):
    items = [{"data": {}}, {"data": {}, "priority": "urgent"}, {"data": {}}]
    result = ok(admin.post(f"{at(queue)}/items/bulk", json={"items": items, "on_error": on_error}), status)
    assert result["added"] == queue.counts()["new"] == added
    assert [(refused["index"], refused["field"]) for refused in result["rejected"]] == [(1, "priority")]


def test_searching_and_paging(admin, queue):
    queue.add_many(NewItem({"n": n, "odd": n % 2}, reference=f"R{n}") for n in range(7))
    query = {"data": "odd=0", "limit": 3, "full": True}
    first = ok(admin.get(f"{at(queue)}/items", params=query))
    second = ok(admin.get(f"{at(queue)}/items", params=query | {"after": first["next"]}))
    assert [item["data"]["n"] for item in first["items"] + second["items"]] == [0, 2, 4, 6]
    assert (first["total_entries"], second["next"]) == (4, None)
    [found] = ok(admin.get(f"{at(queue)}/items", params={"reference": "R3"}))["items"]
    assert "data" not in found
    assert ok(admin.get(f"{at(queue)}/items", params={"statsu": "new"}), 422)["field"] == "statsu"
    ok(admin.get(f"api/v1/items/{2**70}"), 422)


def test_of_several_edits_to_one_revision_one_wins(admin, queue):
    item_id = queue.add({"by": None}, reference="kept")

    def edit(number):
        return admin.patch(f"api/v1/items/{item_id}", json={"revision": 0, "data": {"by": number}}).status_code

    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(edit, range(6)))
    assert sorted(statuses) == [200, 409, 409, 409, 409, 409]
    assert (queue.item(item_id).data, queue.item(item_id).reference) == ({"by": statuses.index(200)}, "kept")
    assert ok(admin.patch(f"api/v1/items/{item_id}", json={"data": {}}), 422)["field"] == "revision"


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"filter": {}},
        {"filter": {"prefix": ""}},
        {"filter": {"statsu": "new"}},
        {"filter": {"status": "new", "reference": None}},
    ],
)
def test_an_unclear_choice_deletes_nothing(admin, queue, body):
    queue.add({})
    ok(admin.post(f"{at(queue)}/items/delete", json=body), 422)
    assert ok(admin.post(f"{at(queue)}/items/delete", json={"filter": {"ids": []}}))["done"] == 0
    assert queue.counts()["new"] == 1


def test_review_comments_and_history(site, admin, queue):
    first, second, other = failed_item(queue), failed_item(queue), failed_item(queue, "Other")
    reviewer = unique("ann")
    assign = {"action": "assign", "reviewer": reviewer, "filter": {"reason": "No such account"}}
    assert ok(admin.post(f"{at(queue)}/items/review", json=assign)) == {"done": 2, "skipped": 0}
    assert {item["id"] for item in ok(admin.get("api/v1/reviews", params={"reviewer": reviewer}))["items"]} == {
        first,
        second,
    }
    [group] = ok(admin.get("api/v1/reviews/groups", params={"reviewer": reviewer}))["groups"]
    assert ok(admin.post(f"api/v1/items/{first}/review", json={"action": "verify"}))["review_status"] == "verified"
    assert ok(admin.post(f"{at(queue)}/items/retry", json={"filter": group["filter"]}))["done"] == 1
    assert [item["status"] for item in ok(admin.get(f"api/v1/items/{second}/attempts"))["items"]] == ["retried", "new"]
    steps = ok(admin.get(f"api/v1/items/{first}/history"))["history"]
    assert (steps[-1]["kind"], steps[-1]["actor"], bool(steps[-1]["summary"])) == ("verified", "admin", True)

    comment = ok(admin.post(f"api/v1/items/{first}/comments", json={"text": "Paid by hand"}), 201)
    ok(site.client("op").delete(f"api/v1/items/{first}/comments/{comment['id']}"), 403)
    ok(admin.delete(f"api/v1/items/{other}/comments/{comment['id']}"), 404)
    assert ok(admin.get(f"api/v1/items/{first}/comments"))["comments"] == [comment]


def test_upload_and_export(admin, queue):
    file = {"file": ("in.csv", "No;Name\n007;請求書\n008;=1+1\n".encode("cp932"))}
    options = {"encoding": "cp932", "column": "No=reference"}
    assert ok(admin.post(f"{at(queue)}/upload", files=file), 422)["field"] == "encoding"
    ok(admin.post(f"{at(queue)}/upload", files=file, data=options, params={"dry_run": True}), 422)
    ok(admin.post(f"{at(queue)}/upload", files=file, data=options | {"dryrun": "true"}), 422)
    preview = ok(admin.post(f"{at(queue)}/upload", files=file, data=options | {"dry_run": "true"}))
    assert (preview["preview"][0]["data"], queue.counts()["new"]) == ({"Name": "請求書"}, 0)
    assert ok(admin.post(f"{at(queue)}/upload", files=file, data=options))["added"] == 2
    assert ok(admin.post(f"{at(queue)}/upload", files=file, data=options), 409)["error"] == "AlreadyImported"
    export = admin.get(f"{at(queue)}/export", params={"reference": "007"})
    [row] = csv.DictReader(io.StringIO(export.content.decode("utf-8-sig")))
    assert "007" in row["Reference"]


def test_statistics_and_prediction(admin, queue):
    queue.update(sla=timedelta(hours=1))
    queue.add_and_claim({}).succeed()
    queue.add({})
    [stats] = [
        row for row in ok(admin.get("api/v1/stats", params={"limit": 1000}))["queues"] if row["queue"] == queue.name
    ]
    assert (stats["counts"]["new"], stats["counts"]["successful"]) == (1, 1)
    assert 0 <= stats["oldest_waiting"] < 600
    assert ok(admin.get(f"{at(queue)}/counts"))["counts"] == stats["counts"]
    assert sum(point["added"] for point in ok(admin.get(f"{at(queue)}/series", params={"step": 3600}))["points"]) == 2
    prediction = ok(admin.get(f"{at(queue)}/sla", params={"horizon": "2h", "workers": 1}))
    assert (prediction["state"], prediction["due"], prediction["horizon"]) == ("in_sla", 1, 7200)


def test_triggers(admin, queue):
    trigger = f"{at(queue)}/trigger"
    assert ok(admin.post(trigger, json={"dag_id": "nowhere"}), 422)["field"] == "dag_id"
    settings = {"dag_id": "sales", "min_items": 2, "max_wait": "1h", "disable_at": "2040-01-01T09:00:00+09:00"}
    made = ok(admin.post(trigger, json=settings), 201)
    assert (made["max_wait"], made["disable_at"], made["enabled"]) == (3600, "2040-01-01T00:00:00Z", True)
    ok(admin.post(trigger, json=settings), 409)
    queue.add({})
    assert ok(admin.get(f"{trigger}/explain"))["reason"] == "below_minimum"
    ok(admin.patch(trigger, json={"min_items": None}))
    explained = ok(admin.get(f"{trigger}/explain"))
    assert (explained["start"], explained["load"]["ready"]) == (1, 1)
    assert ok(admin.post(f"{trigger}/switch", json={"enabled": False}))["disabled_because"] == "by admin"
    ok(admin.delete(trigger), 204)
    ok(admin.get(trigger), 404)


def test_calendars(admin, queue):
    name = unique("JP/休日")
    path = f"api/v1/calendars/{quote(name, safe='')}"
    ok(admin.post("api/v1/calendars", json={"name": name, "timezone": "Asia/Tokyo", "weekly_days_off": ["sun"]}), 201)
    imported = ok(admin.post(f"{path}/import", files={"file": ("d.csv", b"Date,Name\n2030-01-02,Rest\n")}))
    assert (imported["non_working_dates"], imported["weekly_days_off"]) == ({"2030-01-02": "Rest"}, ["sunday"])
    assert ok(admin.patch(path, json={"working_hours": ["09:00-17:00"]}))["timezone"] == "Asia/Tokyo"
    assert ok(admin.patch(at(queue), json={"sla": "1h", "sla_calendar": name}))["sla_calendar"] == name
    assert ok(admin.get(path))["used_by"] == [queue.name]
    ok(admin.delete(path), 409)


def test_alerts(site, admin, queue):
    site.db.triggers.report_refusal(queue.name, "sales", "It is wrong.")
    query = {"queue": queue.name, "acknowledged": False}
    [alert] = ok(admin.get("api/v1/alerts", params=query))["alerts"]
    ok(admin.post("api/v1/alerts/acknowledge", json={}), 422)
    assert ok(admin.post("api/v1/alerts/acknowledge", json={"ids": [alert["id"]]})) == {"acknowledged": 1}
    assert ok(admin.get("api/v1/alerts", params=query))["total_entries"] == 0


def test_the_openapi_document_has_every_call_and_fits_the_replies(site, admin, queue):
    document = ok(admin.get("api/v1/openapi.json"))
    described = {(method.upper(), f"/api/v1{path}") for path, calls in document["paths"].items() for method in calls}
    served = {(method, path.replace(":segment", "")) for method, path in site.routes if path.startswith("/api")}
    assert described == served - {("GET", "/api/v1/openapi.json")}
    assert tuple(document["components"]["schemas"]["Filter"]["properties"]) == FILTER_NAMES
    assert "HTTPValidationError" not in json.dumps(document)
    assert '"format": "duration"' not in json.dumps(document)

    failed_item(queue)
    queue.add({})
    for end in ("", "/items", "/counts", "/series", "/sla"):
        described = document["paths"]["/queues/{queue_name}" + end]["get"]["responses"]["200"]
        schema = described["content"]["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.validate(ok(admin.get(at(queue) + end)), schema)
