import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.waiting import wait_until
from tests.support.web import at, ok

MB = 1024 * 1024


def test_the_navigation_entry_and_the_api_follow_the_base_path(either_site):
    base = urlsplit(either_site.url).path
    [plugin] = [plugin for plugin in either_site.api.call("GET", "plugins")["plugins"] if plugin["name"] == "queues"]
    assert [(view["name"], view["href"]) for view in plugin["external_views"]] == [("Queues", f"{base}/queues/")]
    assert ok(either_site.client("viewer").get("api/v1/openapi.json"))["servers"] == [{"url": f"{base}/queues/api/v1"}]


def test_a_task_process_imports_almost_nothing_for_the_plugin(site):
    script = """
import sys
from airflow.sdk import plugins_manager
before = set(sys.modules)
from airflow_queue_trigger.web.plugin import QueuesPlugin
print(sorted(name for name in set(sys.modules) - before if "airflow_queue_trigger" not in name))
assert "queues" in [plugin.name for plugin in plugins_manager._get_plugins()[0]]
print(sorted(name for name in sys.modules if name.startswith("airflow_queue_trigger.web")))
"""
    ran = subprocess.run([sys.executable, "-c", script], env=site.environment, capture_output=True, text=True)
    assert ran.stdout.splitlines()[-2:] == ["[]", "['airflow_queue_trigger.web', 'airflow_queue_trigger.web.plugin']"]


@pytest.mark.parametrize("path", ["api", "api/v2/queues", "api/v1/nothing", "api/v1/queues/", "api/v1/queues/a/b/c"])
def test_an_unknown_call_is_a_json_404(admin, path):
    assert "openapi.json" in ok(admin.get(path), 404)["detail"]


def test_only_requests_from_airflows_own_pages_may_use_the_cookie(site, queue):
    def add(client, **headers):
        return client.post(f"{at(queue)}/items", json={"data": {}}, headers=headers).status_code

    browser = site.browser("admin")
    for origin in ("null", "http://127.0.0.1:1", f"{site.url}.example", ""):
        assert add(browser, Origin=origin) == 403
    assert add(browser, **{"Sec-Fetch-Site": "same-site"}) == 403
    assert queue.counts()["new"] == 0
    assert add(browser, Origin=site.url) == 201
    assert add(browser, **{"Sec-Fetch-Site": "same-origin"}) == 201
    # A token is never sent without its owner's doing.
    assert add(site.client("admin"), Origin="http://elsewhere.example") == 201


def status_before_the_end(site, path, user, *headers, chunks=0):
    """Sends the start of a request that is never finished."""
    lines = [f"POST /queues/{path} HTTP/1.1", "Host: 127.0.0.1", *headers]
    if user:
        lines.append(f"Authorization: Bearer {site.token(user)}")
    with socket.create_connection(("127.0.0.1", site.port), timeout=30) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        for _ in range(chunks):
            connection.sendall(b"%x\r\n%s\r\n" % (MB, b" " * MB))
        return int(connection.recv(100).split()[1])


def test_an_oversized_body_is_refused_before_it_is_read(site, queue):
    json, upload = "Content-Type: application/json", "Content-Type: multipart/form-data; boundary=x"
    large = f"Content-Length: {17 * MB}"
    assert status_before_the_end(site, f"{at(queue)}/items", "admin", json, large) == 413
    assert status_before_the_end(site, f"{at(queue)}/items", None, json, large) == 401
    assert status_before_the_end(site, f"{at(queue)}/items", "viewer", json, large) == 403
    assert status_before_the_end(site, f"{at(queue)}/upload", "admin", upload, f"Content-Length: {102 * MB}") == 413
    endless = "Transfer-Encoding: chunked"
    assert status_before_the_end(site, f"{at(queue)}/items", "admin", json, endless, chunks=17) == 413
    assert status_before_the_end(site, f"{at(queue)}/items", "admin", upload, endless, chunks=1) == 415
    assert status_before_the_end(site, "uipath/odata/Queues/UiPathODataSvc.AddQueueItem", "admin", json, large) == 403


def test_with_the_database_down_calls_say_so_and_airflow_stays_up(site, postgres, admin, queue):
    ok(admin.get(at(queue)))
    name = conninfo_to_dict(site.dsn)["dbname"]
    with psycopg.connect(postgres.dsn(), autocommit=True) as server:
        server.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS false')
        try:
            server.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
            for path in ("api/v1/queues", at(queue), "uipath/odata/QueueItems", ""):
                reply = admin.get(path)
                assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
                assert "cannot be reached" in reply.text
                assert postgres.password not in reply.text
            assert site.api.dags()

            # The connection is read again, so a change to it needs no restart.
            site.metadata("UPDATE connection SET schema = 'postgres'")
            assert "migrate" in ok(admin.get(at(queue)), 503)["detail"]
        finally:
            site.metadata("UPDATE connection SET schema = %s", name)
            server.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS true')
    ok(admin.post(f"{at(queue)}/items", json={"data": {}}), 201)


def test_a_database_that_hangs_leaves_airflow_its_threads(site, admin, queue):
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'queues.queue'::regclass"
    with ThreadPoolExecutor(50) as pool, psycopg.connect(site.dsn) as blocker:
        blocker.execute("LOCK queues.queue")
        replies = [pool.submit(admin.get, at(queue)) for _ in range(50)]
        wait_until(lambda: blocker.execute(waiting).fetchone()[0] >= 12)
        assert site.api.dags()
        assert blocker.execute(waiting).fetchone()[0] == 12
    assert 200 in {reply.result().status_code for reply in replies} <= {200, 503}
