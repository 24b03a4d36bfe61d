from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from airflow_queue_trigger import NewItem
from tests.support.waiting import wait_until
from tests.support.web import at, ok


@pytest.fixture
def take(admin, queue):
    return lambda status=200, **body: ok(admin.post(f"{at(queue)}/take", json=body or None), status)


@pytest.fixture
def send(admin):
    def send(taken, call, status=200, **body):
        return ok(
            admin.post(f"api/v1/items/{taken['item']['id']}/{call}", json={"token": taken["token"]} | body), status
        )

    return send


def lease_of(taken):
    return datetime.fromisoformat(taken["lease_expires_at"]) - datetime.fromisoformat(taken["item"]["started_at"])


def test_take_heartbeat_progress_and_result(queue, take, send):
    queue.add({"amount": 5})
    taken = take(worker="till 3")
    assert (taken["item"]["data"], taken["item"]["worker"]) == ({"amount": 5}, "till 3 (admin)")
    assert timedelta(hours=24) <= lease_of(taken) < timedelta(hours=24, minutes=1)
    assert send(taken, "heartbeat")["lease_expires_at"] > taken["lease_expires_at"]
    send(taken, "progress", 204, progress="half")
    done = send(taken, "result", outcome="successful", output={"receipt": 7})
    assert (done["status"], done["output"], done["progress"]) == ("successful", {"receipt": 7}, "half")
    assert send(taken, "heartbeat", 409)["error"] == "LeaseLost"
    assert take()["item"] is None
    assert take(422, lease="25h")["field"] == "lease"


def test_a_repeated_take_gets_the_same_item(site, admin, queue, take):
    queue.add_many([{}, {}, {}])
    first = take(key="k")
    assert take(key="k")["item"] == first["item"]
    others = [take(key="k", worker="other"), ok(site.client("op").post(f"{at(queue)}/take", json={"key": "k"}))]
    assert len({taken["item"]["id"] for taken in (first, *others)}) == 3


def test_repeats_that_overlap_take_one_item(queue, take):
    queue.add_many({} for _ in range(40))
    with ThreadPoolExecutor(6) as pool:
        for number, more in enumerate([{}, {"add": {"data": {}}}] * 3):
            takes = [pool.submit(take, key=str(number), **more) for _ in range(6)]
            assert len({taken.result()["item"]["id"] for taken in takes}) == 1
    assert queue.counts()["in_progress"] == 6


def test_a_repeated_add_and_take_adds_once(queue, take, send):
    queue.add({"waiting": True})
    first, again = (take(add={"data": {"n": 1}}, key="k") for _ in range(2))
    assert (first["item"], first["item"]["data"]) == (again["item"], {"n": 1})
    send(again, "result", outcome="successful")
    assert "earlier call" in take(409, add={"data": {"n": 1}}, key="k")["detail"]
    assert sum(queue.counts().values()) == 2


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ({"outcome": "successful", "output": {"n": 1}}, "successful"),
        ({"outcome": "successful", "output": {"n": "unfit"}}, "failed"),
        ({"outcome": "failed", "reason": "No account"}, "failed"),
        ({"outcome": "failed", "reason": "Timeout", "kind": "application"}, "retried"),
        ({"outcome": "postponed", "until": "2040-01-01T00:00:00Z"}, "new"),
        ({"outcome": "released"}, "new"),
    ],
)
def test_a_result_may_be_repeated_but_not_changed(queue, take, send, result, status):
    queue.update(max_retries=1, output_schema={"properties": {"n": {"type": "integer"}}})
    taken = take(add={"data": {}})
    assert send(taken, "result", **result)["status"] == status
    counts = queue.counts()
    assert send(taken, "result", **result)["status"] == status
    assert send(taken, "result", 409, outcome="successful", output={"n": 2})["error"] == "AlreadySettled"
    assert queue.counts() == counts


def test_a_result_that_is_refused_leaves_the_item_held(queue, take, send):
    taken = take(add={"data": {}})
    send(taken, "result", 422, outcome="failed")
    send(taken, "result", 422, outcome="successful", reason="Meant to fail")
    send(taken, "result", 413, outcome="successful", output="x" * 2**20)
    send(taken, "result", 409, outcome="successful", token="0" * 32)
    assert queue.counts()["in_progress"] == 1


def test_a_late_result_is_refused_and_kept(queue, take, send):
    taken = take(add={"data": {}}, lease=0.1)
    wait_until(lambda: not queue.db.store.value("sweep/leases") and queue.counts()["abandoned"])
    assert send(taken, "result", 409, outcome="successful")["error"] == "LeaseLost"
    assert queue.history(taken["item"]["id"])[-1].kind == "late_result"


def test_taking_by_reference_and_when_nothing_is_ready(queue, take):
    queue.add_many(
        [
            NewItem({}, "A-1"),
            NewItem({}, "B-1"),
            NewItem({}, "C", postpone_until=datetime.fromisoformat("2040-01-01T00:00Z")),
        ]
    )
    assert take(prefix="B")["item"]["reference"] == "B-1"
    assert take(reference="A-1")["item"]["reference"] == "A-1"
    assert take()["next_due"] == "2040-01-01T00:00:00Z"


def test_a_take_can_name_its_job(site, admin, queue, take):
    queue.add({})
    run_id = site.api.trigger("sales")
    job = {"dag_id": "sales", "run_id": run_id}
    assert take(422, job=job)["field"] == "job"
    site.metadata("UPDATE dag_run SET state = 'running' WHERE run_id = %s", run_id)
    assert take(job=job)["item"]["run_id"] == run_id
    assert [job["run_id"] for job in ok(admin.get(f"{at(queue)}/jobs"))["jobs"]] == [run_id]


def test_workers_at_once_get_each_item_once(queue, take, send):
    queue.add_many({"n": n} for n in range(40))

    def work(_):
        done = []
        while (taken := take())["item"]:
            done.append(send(taken, "result", outcome="successful")["data"]["n"])
        return done

    with ThreadPoolExecutor(4) as pool:
        assert sorted(n for done in pool.map(work, range(4)) for n in done) == list(range(40))
