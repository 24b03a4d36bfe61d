"""UiPath's own client, unmodified, and the requests that it has no method for."""

import asyncio
import os
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

import pytest
from uipath.platform import UiPath
from uipath.platform.errors import EnrichedException
from uipath.platform.orchestrator import CommitType, QueueItem, QueueItemPriority, TransactionItemResult

from airflow_queue_trigger import NewItem
from tests.support.airflow import unique
from tests.support.web import ok

ODATA = "uipath/orchestrator_/odata"
LATER = datetime(2040, 1, 1, tzinfo=UTC)


@pytest.fixture
def connect(monkeypatch):
    for name in [name for name in os.environ if name.startswith("UIPATH")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UIPATH_TELEMETRY_ENABLED", "false")
    monkeypatch.setenv("UIPATH_ROBOT_KEY", "robot-1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda site, user="admin": UiPath(base_url=f"{site.url}/queues/uipath", secret=site.token(user)).queues


@pytest.fixture
def client(site, connect):
    return connect(site)


def refusal(call, *arguments, **options):
    with pytest.raises(EnrichedException) as raised:
        call(*arguments, **options)
    reply = raised.value.__cause__.response
    return reply.status_code, reply.json()["errorCode"], reply.json()["message"]


def test_an_item_from_adding_to_its_result(client, queue):
    item = QueueItem(
        specific_content={"amount": 120, "name": "請求書"},
        reference="INV-7",
        priority=QueueItemPriority.HIGH,
        progress="scanned",
        source="Manual",
    )
    added = client.create_item(item, queue.name)
    assert (added["Status"], added["Priority"], added["Reference"]) == ("New", "High", "INV-7")

    taken = client.create_transaction_item({}, queue.name)
    assert (taken["Id"], taken["Status"], taken["SpecificContent"]) == (
        added["Id"],
        "InProgress",
        item.specific_content,
    )
    client.update_progress_of_transaction_item(taken["Key"], "half")
    result = TransactionItemResult(is_successful=True, output={"receipt": 1}, analytics={"ms": 2})
    client.complete_transaction_item(str(taken["Id"]), result)
    [done] = client.list_items(queue.name)["value"]
    assert (done["Status"], done["Output"], done["Progress"]) == ("Successful", {"receipt": 1}, "half")
    assert refusal(client.complete_transaction_item, taken["Key"], result)[0] == 409
    assert queue.history(added["Id"])[-1].kind == "successful"


def test_the_async_calls(client, queue):
    async def work():
        await client.create_item_async({"SpecificContent": {"n": 1}}, queue.name)
        await client.create_items_async([{"specific_content": {"n": 2}}], queue.name, CommitType.ALL_OR_NOTHING)
        taken = await client.create_transaction_item_async({"specific_content": {"n": 3}}, queue.name, no_robot=True)
        await client.update_progress_of_transaction_item_async(taken["Id"], "half")
        await client.complete_transaction_item_async(taken["Id"], {"IsSuccessful": True})
        return await client.list_items_async(queue.name)

    found = [(item["SpecificContent"]["n"], item["Status"]) for item in asyncio.run(work())["value"]]
    assert found == [(1, "New"), (2, "New"), (3, "Successful")]


@pytest.mark.parametrize(
    ("commit_type", "added"),
    [(CommitType.ALL_OR_NOTHING, 0), (CommitType.STOP_ON_FIRST_FAILURE, 1), (CommitType.PROCESS_ALL_INDEPENDENTLY, 2)],
)
def test_commit_types(client, queue, commit_type, added):
    queue.update(unique_references=True)
    reply = client.create_items([QueueItem(reference=reference) for reference in "AAB"], queue.name, commit_type)
    assert [(failed["Ordinal"], failed["ErrorCode"]) for failed in reply["FailedItems"]] == [(2, 1016)]
    assert (reply["Success"], queue.counts()["new"]) == (False, added)


@pytest.mark.parametrize(
    ("result", "statuses"),
    [
        ({"IsSuccessful": False, "ProcessingException": {"Reason": "R", "Type": "BusinessException"}}, ["Failed"]),
        ({"is_successful": False, "processing_exception": {"type": "ApplicationException"}}, ["Retried", "New"]),
        ({"IsSuccessful": False}, ["Failed"]),
    ],
)
def test_results(client, queue, result, statuses):
    queue.update(max_retries=1)
    taken = client.create_transaction_item({"SpecificContent": {}}, queue.name)
    client.complete_transaction_item(taken["Id"], result)
    assert [item["Status"] for item in client.list_items(queue.name)["value"]] == statuses


@pytest.mark.xfail(
    version("uipath-platform").startswith("0.1."),
    raises=TypeError,
    reason="The client that installs beside Airflow 3.2.0 cannot write a datetime as JSON",
)
def test_dates_and_postponing(client, queue):
    added = client.create_item(QueueItem(due_date=LATER, risk_sla_date=datetime(2039, 12, 31)), queue.name)
    assert added["DueDate"] == "2040-01-01T00:00:00Z"
    assert queue.item(added["Id"]).risk_deadline == LATER - timedelta(days=1)
    client.create_transaction_item({}, queue.name)
    client.complete_transaction_item(added["Id"], {"DeferDate": LATER, "Progress": "later"})
    assert (queue.next_due(), queue.item(added["Id"]).progress) == (LATER, "later")


def test_taking_by_reference(client, admin, queue):
    queue.add_many([NewItem({}, reference) for reference in ("A-1", "B-1", "C-1")])
    assert client.create_transaction_item({"reference": "C-1"}, queue.name)["Reference"] == "C-1"
    asked = {"Name": queue.name, "Reference": "B"}
    start = f"{ODATA}/Queues/UiPathODataSvc.StartTransaction"
    ok(admin.post(start, json={"transactionData": asked}), 204)
    taken = ok(admin.post(start, json={"transactionData": asked | {"ReferenceFilterOption": "StartsWith"}}))
    assert ok(admin.get(f"{ODATA}/QueueItems({taken['Id']})"))["Reference"] == "B-1"


def test_errors(site, connect, client, queue):
    queue.update(unique_references=True)
    waiting = client.create_item({"Reference": "A"}, queue.name)
    status, code, message = refusal(client.create_item, {"Reference": "A"}, queue.name)
    assert (status, code, "Duplicate Reference" in message) == (409, 1016, True)
    assert refusal(client.create_item, {}, "no such queue")[:2] == (404, 1002)
    assert refusal(client.create_item, {"Reference": "B", "amount": 5}, queue.name)[:2] == (400, 1000)
    status, _, message = refusal(
        client.create_item, {"Reference": "B", "SpecificContent": {"a": "x" * 2**20}}, queue.name
    )
    assert (status, message.startswith("Payload Too Large")) == (403, True)
    assert refusal(client.complete_transaction_item, waiting["Id"], {"IsSuccessful": True})[0] == 409
    assert refusal(client.complete_transaction_item, "9" * 19, {"IsSuccessful": True})[:2] == (404, 1002)
    taken = client.create_transaction_item({}, queue.name)
    assert refusal(client.complete_transaction_item, taken["Id"], {})[0] == 400
    assert refusal(connect(site, "op").complete_transaction_item, taken["Id"], {"IsSuccessful": True})[0] == 409
    assert queue.counts()["in_progress"] == 1


def test_filters(admin, queue):
    queue.add_many([NewItem({}, reference) for reference in ("A", "it's and", "C", "D")])
    queue.claim().succeed()

    def references(more="", **options):
        query = {"$filter": f"(QueueDefinitionName eq '{queue.name}'){more}"} | {f"${k}": v for k, v in options.items()}
        return [item["Reference"] for item in ok(admin.get(f"{ODATA}/QueueItems", params=query))["value"]]

    assert references(" and Status eq 'New'", skip=1, top=1) == ["C"]
    assert references(" and Reference eq 'it''s and'") == ["it's and"]
    assert references(" and Status eq 'New' and Status eq 'Successful'") == []
    for unsupported in (
        "",
        "Status ne 'New'",
        "Id eq 1",
        "Status eq 'New' or Status eq 'Failed'",
        "Status eq 'New' and",
    ):
        assert ok(admin.get(f"{ODATA}/QueueItems", params={"$filter": unsupported}), 400)["errorCode"] == 1000
    ok(admin.get(f"{ODATA}/QueueItems", params={"$orderby": "Id desc"}), 400)


def test_a_long_list_says_where_it_goes_on(client, admin, queue):
    queue.add_many({} for _ in range(1001))
    first = client.list_items(queue.name)
    assert (len(first["value"]), len(ok(admin.get(first["@odata.nextLink"]))["value"])) == (1000, 1)


def test_folders_never_merge(site, client, admin):
    name = unique("bills")
    queues = [site.db.create_queue(prefix + name) for prefix in ("", "finance/", "keiri/")]
    added = client.create_item({}, name, folder_path="Finance")
    client.create_item({}, name, folder_key="5f1c")
    client.create_item({}, name, folder_path="経理")
    assert "orchestrator_folders" in refusal(client.create_item, {}, name, folder_path="Sales")[2]
    ok(admin.get(f"{ODATA}/QueueItems", headers={"X-UIPATH-OrganizationUnitId": "7"}), 400)
    assert [queue.counts()["new"] for queue in queues] == [0, 2, 1]
    assert [item["QueueDefinitionName"] for item in client.list_items(folder_path="Finance")["value"]] == [name, name]
    assert refusal(client.update_progress_of_transaction_item, added["Id"], "x", folder_path="経理")[0] == 404


def test_under_a_base_path(fab_site, connect, monkeypatch):
    monkeypatch.setenv("UIPATH_SERVICE_URL_ORCHESTRATOR", f"{fab_site.url}/queues/uipath")
    queue = fab_site.db.create_queue(unique("based"))
    assert connect(fab_site).create_item({}, queue.name)["Id"] == next(queue.items()).id
