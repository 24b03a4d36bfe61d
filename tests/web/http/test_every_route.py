"""Walks the routes that the app really has, so that a new one cannot be left open."""

import re
from dataclasses import dataclass

import pytest

from airflow_queue_trigger import Calendar
from tests.support.airflow import unique
from tests.support.web import ok

SECRET = "salary-4711"
QUEUE, ITEM = "/api/v1/queues/{queue_name:segment}", "/api/v1/items/{item_id}"
CALENDAR = "/api/v1/calendars/{calendar_name:segment}"
CHOSEN = {"all": True}
FILE = {"file": ("days.csv", b"Date,Name\n2030-01-02,Rest\n")}

# For each call that changes something: what it changes, and a request that an admin's would succeed with.
CHANGES = {
    ("POST", "/api/v1/queues"): ("queues", lambda s: {"name": unique("new")}),
    ("PATCH", QUEUE): ("queues", {"paused": True}),
    ("DELETE", QUEUE): ("queues", None),
    ("POST", QUEUE + "/items"): ("items", {"data": {}}),
    ("POST", QUEUE + "/items/bulk"): ("items", {"items": [{"data": {}}]}),
    ("POST", QUEUE + "/items/edit"): ("items", CHOSEN | {"changes": {"priority": "low"}}),
    ("POST", QUEUE + "/items/clone"): ("items", CHOSEN),
    ("POST", QUEUE + "/items/retry"): ("items", CHOSEN),
    ("POST", QUEUE + "/items/delete"): ("items", CHOSEN),
    ("POST", QUEUE + "/items/review"): ("items", CHOSEN | {"action": "verify"}),
    ("POST", QUEUE + "/upload"): ("items", FILE),
    ("POST", QUEUE + "/take"): ("items", {}),
    ("PATCH", ITEM): ("items", {"revision": 0, "priority": "low"}),
    ("DELETE", ITEM): ("items", None),
    ("POST", ITEM + "/clone"): ("items", {}),
    ("POST", ITEM + "/retry"): ("items", None),
    ("POST", ITEM + "/review"): ("items", {"action": "start"}),
    ("POST", ITEM + "/comments"): ("items", {"text": "Seen"}),
    ("PATCH", ITEM + "/comments/{comment_id}"): ("items", {"text": "Seen again"}),
    ("DELETE", ITEM + "/comments/{comment_id}"): ("items", None),
    ("POST", ITEM + "/heartbeat"): ("held", lambda s: {"token": s.hold()}),
    ("POST", ITEM + "/progress"): ("held", lambda s: {"token": s.hold(), "progress": "half"}),
    ("POST", ITEM + "/result"): ("held", lambda s: {"token": s.hold(), "outcome": "successful"}),
    ("POST", QUEUE + "/trigger"): (
        "triggers",
        lambda s: s.queue.db.triggers.delete(s.queue.name) or {"dag_id": "payroll"},
    ),
    ("PATCH", QUEUE + "/trigger"): ("triggers", {"min_items": 2}),
    ("DELETE", QUEUE + "/trigger"): ("triggers", None),
    ("POST", QUEUE + "/trigger/switch"): ("triggers", {"enabled": False}),
    ("POST", "/api/v1/calendars"): ("calendars", lambda s: {"name": unique("new")}),
    ("PATCH", CALENDAR): ("calendars", {"weekly_days_off": ["sun"]}),
    ("DELETE", CALENDAR): ("calendars", None),
    ("POST", CALENDAR + "/import"): ("calendars", FILE),
    ("POST", "/api/v1/alerts/acknowledge"): ("alerts", CHOSEN),
}


@dataclass
class Scene:
    """A queue that starts `payroll`, with a failed item under review and a comment on it."""

    queue: object
    item_id: int
    comment_id: int

    @classmethod
    def on(cls, site, actor="admin"):
        db = site.db.acting_as(actor)
        queue = db.create_queue(unique("walked"))
        db.triggers.create(queue.name, "payroll")
        item_id = queue.add({"what": SECRET}, reference=SECRET)
        queue.claim(renew=False).fail(SECRET)
        queue.review.assign(item_id, "admin")
        return cls(queue, item_id, queue.comments.add(item_id, SECRET).id)

    def hold(self):
        taken = self.queue.add_and_claim({}, renew=False)
        self.item_id = taken.id
        return taken.token

    def url(self, path):
        def value(parameter):
            if "comment" in parameter[1]:
                return str(self.comment_id)
            if ":segment" not in parameter[1]:
                return str(self.item_id)
            return self.calendar() if "calendar" in path else self.queue.name

        url = re.sub(r"\{([^}]*)\}", value, path).lstrip("/")
        if path.startswith(("/api", "/uipath")):
            return url
        name = self.calendar() if "calendar" in path else ""
        return f"{url}?queue={self.queue.name}&name={name}&action=retry&step=start&field=deadline&zone=UTC"

    def calendar(self):
        if not any(stored.calendar.name == "walked" for stored in self.queue.db.calendars.list()):
            self.queue.db.calendars.create(Calendar("walked"))
        return "walked"

    def change(self, client, method, path):
        body = CHANGES[method, path][1]
        body = body(self) if callable(body) else body
        return client.request(method, self.url(path), **{"files" if body is FILE else "json": body})

    def state(self):
        db, name = self.queue.db, self.queue.name
        return (
            db.queue(name).settings,
            db.triggers.get(name),
            list(self.queue.items()),
            self.queue.history(self.item_id),
            self.queue.comments.list(self.item_id),
        )


@pytest.fixture
def routes(site):
    assert {"/", "/api/v1/queues", "/uipath/orchestrator_/odata/QueueItems"} <= {path for _, path in site.routes}
    return site.routes


def statuses(client, scene, routes, **request):
    return {route: client.request(route[0], scene.url(route[1]), **request).status_code for route in routes}


def others(found, *allowed):
    return {route: status for route, status in found.items() if status not in allowed}


def changing(routes):
    return [route for route in routes if route[0] not in ("GET", "HEAD")]


def reading(routes):
    return [route for route in routes if route[0] in ("GET", "HEAD")]


def test_nobody_gets_401_everywhere(either_site, routes):
    scene = Scene.on(either_site)
    everywhere = [*routes, ("GET", "/api/v1/nothing"), ("GET", "/nothing")]
    assert others(statuses(either_site.client(), scene, everywhere), 401) == {}
    assert others(statuses(either_site.client(Authorization="Bearer junk"), scene, routes[:3]), 401) == {}


def test_a_viewer_sees_everything_and_changes_nothing(either_site, routes):
    scene, viewer = Scene.on(either_site), either_site.client("viewer")
    before = scene.state()
    assert others(statuses(viewer, scene, changing(routes)), 403) == {}
    seen = statuses(viewer, scene, reading(routes))
    assert others({route: seen[route] for route in seen if route[1].startswith(("/api", "/uipath"))}, 200) == {}
    # A page with nothing but a form may be refused, and there is no static file by the name that the walk gives.
    assert others(seen, 200, 303, 403, 404) == {}
    assert seen["GET", "/"] == 200
    assert scene.state() == before


def test_an_admin_is_refused_nowhere_and_empty_requests_break_nothing(either_site, routes):
    admin = either_site.client("admin")
    found = statuses(admin, Scene.on(either_site), reading(routes))
    for route in changing(routes):
        found |= statuses(admin, Scene.on(either_site), [route])
    assert {route: status for route, status in found.items() if status in (401, 403) or status >= 500} == {}


def test_the_table_of_changes_is_complete(routes):
    assert {route for route in changing(routes) if route[1].startswith("/api")} == set(CHANGES)


@pytest.mark.parametrize(("role", "refused"), [("op", ()), ("user", ("queues", "calendars"))])
def test_airflows_roles_need_no_setting_up(either_site, role, refused):
    client = either_site.client(role)
    for (method, path), (what, _) in CHANGES.items():
        reply = Scene.on(either_site, role).change(client, method, path)
        assert reply.status_code == 403 if what in refused else reply.is_success, (method, path, reply.text)


def test_a_cookie_request_from_another_site_changes_nothing(site, routes):
    scene, browser = Scene.on(site), site.browser("admin")
    before = scene.state()
    for headers in ({"Sec-Fetch-Site": "cross-site"}, {"Origin": "http://elsewhere.example"}):
        assert others(statuses(browser, scene, changing(routes), headers=headers), 403) == {}
    assert scene.state() == before


def test_one_grant_gives_one_right(fab_site, routes):
    planner = fab_site.add_user("planner", "Viewer", rights=[("can_create", "Queue Calendars")])
    scene = Scene.on(fab_site, "planner")
    before = scene.state()
    pages = [route for route in changing(routes) if not route[1].startswith(("/api", "/uipath"))]
    statuses(planner, scene, pages, data={"text": "Hello", "confirm": scene.queue.name, "data": "{}"})
    assert scene.state() == before
    for method, path in CHANGES:
        reply = Scene.on(fab_site, "planner").change(planner, method, path)
        if path == "/api/v1/calendars":
            ok(reply, 201)
        elif "alerts" in path:
            assert ok(reply) == {"acknowledged": 0}
        else:
            assert reply.status_code == 403, (method, path, reply.text)


def test_a_queue_is_hidden_from_those_who_may_not_see_its_dag(fab_site, routes):
    runs = [(f"can_{verb}", "DAG Runs") for verb in ("read", "create", "edit", "delete")]
    seller = fab_site.add_user("seller", rights=[("can_read", "DAG:sales"), ("can_edit", "DAG:sales"), *runs])
    scene = Scene.on(fab_site, "seller")
    scene.queue.db.triggers.report_refusal(scene.queue.name, "payroll", SECRET)
    before = scene.state()

    for method, path in routes:
        reply = seller.request(method, scene.url(path))
        assert SECRET not in reply.text, path
        if method == "GET" and "{" not in path:
            assert scene.queue.name not in seller.get(path.lstrip("/")).text, path
        if method == "GET" and path.startswith((QUEUE, ITEM, "/items/")):
            assert reply.status_code == 404, path
    assert scene.state() == before
    for method, path in CHANGES:
        if path.startswith((QUEUE, ITEM)):
            assert Scene.on(fab_site, "seller").change(seller, method, path).status_code == 404, path

    own, untied = fab_site.db.create_queue(unique("own"), dag_id="sales"), fab_site.db.create_queue(unique("untied"))
    listed = [queue["name"] for queue in ok(seller.get("api/v1/queues"))["queues"]]
    assert own.name in listed
    assert untied.name not in listed
    ok(seller.post(f"api/v1/queues/{own.name}/trigger", json={}), 201)
    ok(seller.post(f"api/v1/queues/{own.name}/items", json={"data": {}}), 201)
    assert (
        "run the DAG 'payroll'"
        in ok(seller.patch(f"api/v1/queues/{own.name}/trigger", json={"dag_id": "payroll"}), 403)["detail"]
    )


def test_feeding_a_queue_that_starts_a_dag_takes_the_right_to_run_it(fab_site):
    grants = [(f"can_{verb}", what) for verb in ("create", "edit") for what in ("Queue Transactions", "Queue Triggers")]
    clerk = fab_site.add_user("clerk", "Viewer", rights=grants)
    feeding = [
        *(QUEUE + end for end in ("/items", "/items/bulk", "/items/clone", "/items/retry", "/upload")),
        *(ITEM + end for end in ("/clone", "/retry")),
    ]
    for path in feeding:
        scene = Scene.on(fab_site)
        assert "run the DAG 'payroll'" in ok(scene.change(clerk, "POST", path), 403)["detail"]
        fab_site.db.triggers.delete(scene.queue.name)
        assert scene.change(clerk, "POST", path).is_success, path

    scene = Scene.on(fab_site)
    content = {"Name": scene.queue.name, "SpecificContent": {}}
    for path, body in {
        QUEUE + "/take": {"add": {"data": {}}},
        ITEM + "/review": {"action": "retry"},
        QUEUE + "/items/review": {"action": "retry", "all": True},
        QUEUE + "/trigger/switch": {"enabled": True},
        "/uipath/odata/Queues/UiPathODataSvc.AddQueueItem": {"itemData": content},
        "/uipath/odata/Queues/UiPathODataSvc.StartTransaction": {"transactionData": content},
        "/uipath/odata/Queues/UiPathODataSvc.BulkAddQueueItems": {"queueName": scene.queue.name, "queueItems": [{}]},
    }.items():
        assert "run the DAG 'payroll'" in str(ok(clerk.post(scene.url(path), json=body), 403)), path
    ok(scene.change(clerk, "PATCH", QUEUE + "/trigger"), 403)
    ok(scene.change(clerk, "POST", QUEUE + "/trigger/switch"))


def test_a_login_with_no_rights_gets_403_everywhere(fab_site, routes):
    assert others(statuses(fab_site.add_user("stranger", "Public"), Scene.on(fab_site), routes), 403) == {}
