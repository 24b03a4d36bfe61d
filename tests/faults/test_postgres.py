"""Postgres crashed, out of reach, pooled, migrated twice at once, and restored from a dump."""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from airflow_queue_trigger import NewItem, SchemaOutdated, Status, connect
from airflow_queue_trigger.localdb import LocalPostgres, Process, free_port
from airflow_queue_trigger.localdb.process import port_is_free
from airflow_queue_trigger.model.errors import DatabaseUnavailable
from airflow_queue_trigger.queues import health, housekeeping
from airflow_queue_trigger.store import migrate
from tests.faults.proxy import Proxy
from tests.faults.worker import side_by_side
from tests.support.clock import from_now
from tests.support.items import assert_counts_exact, item_that_is, sql
from tests.support.scheduler import Rig
from tests.support.waiting import wait_until

WAITERS = """
    SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
    WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND classid = queues.lock_key('waiting')::oid
"""


def test_crashes_and_outages_longer_than_the_lease_cost_live_workers_nothing(workers_on, dsn, tmp_path):
    def holds_through(workers, outage, sweeper_dsn):
        workers.add("wait", "return")
        workers.start()
        workers.until_handling()
        outage()
        # A client that is new knows nothing of the outage.
        with connect(sweeper_dsn) as newcomer:
            for _ in range(25):
                assert newcomer.queue(workers.queue.name).counts()["in_progress"] == 1
                time.sleep(0.2)
        workers.release()
        workers.until("successful", "successful")

    def crashed_mid_drain_and_then_down_for_long():
        with LocalPostgres(tmp_path / "server") as server, connect(server.dsn()) as db:
            db.migrate()
            workers = workers_on("drain", db, server.dsn())
            workers.add("wait", "wait", *["return"] * 1499)
            processes = [workers.start() for _ in range(2)]
            workers.until_handling(2)
            workers.release()
            for handled in (50, 500):
                workers.until_handling(handled)
                server.crash()
                server.start()
            assert [process.wait(90) for process in processes] == [0, 0]
            assert sorted(workers.handled) == list(range(1501))
            assert set(workers.statuses) == {"successful"}
            assert_counts_exact(workers.queue)

            def outage():
                server.crash()
                time.sleep(4)
                server.start()

            holds_through(workers_on("held", db, server.dsn()), outage, server.dsn())

    def network_down_for_long(proxy):
        def outage():
            with proxy.outage():
                time.sleep(6)

        holds_through(workers_on("cut off", dsn=proxy.dsn), outage, dsn)

    with Proxy(dsn) as proxy:
        side_by_side(crashed_mid_drain_and_then_down_for_long, lambda: network_down_for_long(proxy))


@pytest.fixture
def pgbouncer(postgres, dsn):
    """A DSN through PgBouncer in transaction mode, which hands out its few server connections in turn."""
    port, direct = free_port(), urlsplit(dsn)
    # It refuses to run as root, and reads its files before it becomes another user.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "users").write_text(f'"{postgres.user}" "{postgres.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={direct.hostname} port={direct.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {folder / 'users'}\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nmin_pool_size = 4\nserver_round_robin = 1\n"
        )
        program = shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
        assert program, "Install pgbouncer: `make programs` does."
        user = ["--user", "nobody"] if os.geteuid() == 0 else []
        with Process([program, *user, folder / "pgbouncer.ini"], folder / "log") as process:
            wait_until(lambda: not port_is_free(port), message=process.last_words)
            yield dsn.replace(f":{direct.port}/", f":{port}/")


@pytest.mark.parametrize("listens_directly", [False, True])
def test_everything_through_pgbouncer(db, dsn, pgbouncer, listens_directly):
    sql(db, "DROP SCHEMA queues CASCADE")
    with connect(pgbouncer, listen_dsn=dsn if listens_directly else None) as pooled, ThreadPoolExecutor() as threads:
        assert pooled.migrate()
        queue = pooled.create_queue("pooled", unique_references=True, max_retries=1, lease=timedelta(seconds=1))
        handled = []

        def handle(item):
            handled.append(item.id)
            item.report("begun")
            if item.reference == "0" and not item.retry_number:
                time.sleep(0.7)
                raise ConnectionError

        working = threads.submit(queue.work, handle, 60, concurrency=3, max_items=102)
        time.sleep(0.3)
        wait_until(lambda: bool(sql(db, WAITERS)) == listens_directly)
        for n in range(20):
            queue.add({}, reference=str(n))
        queue.add_many(NewItem({}, str(n)) for n in range(20, 100))
        with psycopg.connect(pgbouncer, prepare_threshold=None) as conn:
            queue.add({}, reference="own transaction", conn=conn)
        assert working.result().successful == 101
        assert len(set(handled)) == len(handled) == 102

        pooled.triggers.create("pooled", "pay")
        queue.add({}, reference="for a job")
        Rig(pooled).step()
        assert [job.state for job in pooled.triggers.jobs("pooled")] == ["queued"]
        housekeeping.run(pooled)
        [wake_ups] = [finding for finding in health.examine_server(pooled) if finding.subject == "wake-ups"]
        assert wake_ups.level == ("ok" if listens_directly else "warning")
        assert_counts_exact(queue)
    # A lock or a statement left on a server connection would meet some other client.
    assert not sql(db, WAITERS)
    with psycopg.connect(pgbouncer, autocommit=True, prepare_threshold=None) as conn:
        assert not any(conn.execute("SELECT 1 FROM pg_prepared_statements").fetchall() for _ in range(8))


def test_migrations_at_once_apply_once(empty_dsn):
    together = threading.Barrier(4)

    def upgrade(_):
        with connect(empty_dsn) as db:
            together.wait()
            changed = db.migrate()
            assert db.queues() == []
            return changed

    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(upgrade, range(4))) == [False, False, False, True]


def test_items_stored_under_the_first_migration_come_through_the_later_ones(empty_dsn, monkeypatch):
    scripts = migrate._scripts
    with monkeypatch.context() as patch, connect(empty_dsn) as db:
        patch.setattr(migrate, "_scripts", lambda folder: scripts(folder)[: 1 if folder == "migrations" else None])
        db.migrate()
        queue = db.create_queue("invoices")
        held = {status: item_that_is(queue, status, status) for status in Status}["in_progress"]
        before = list(queue.items())
    with connect(empty_dsn) as db:
        with pytest.raises(SchemaOutdated):
            db.queues()
        assert db.migrate()
        assert list(db.queue("invoices").items()) == before
        db.queue("invoices").held_item(held, worker="robot").succeed()


def test_an_interrupted_migration_leaves_nothing(empty_dsn):
    with Proxy(empty_dsn) as proxy, connect(proxy.dsn) as db:
        # By then the tables are made, and the routines are not.
        proxy.lose_reply(b"CREATE FUNC")
        with pytest.raises(DatabaseUnavailable):
            db.migrate()
        with pytest.raises(SchemaOutdated, match="missing"):
            db.queues()
        assert db.migrate()
        assert db.create_queue("invoices").add({})


def test_a_dump_and_restore_keeps_everything(postgres, db, dsn, empty_dsn, tmp_path):
    queue = db.create_queue("請求書", unique_references=True, data_schema={"required": ["n"]}, sla=timedelta(hours=2))
    ids = {status: item_that_is(queue, status, status) for status in reversed(Status)}
    queue.add({"n": 2}, reference="later", postpone_until=from_now(hours=1))
    queue.comments.add(ids["failed"], "Ask the bank")
    queue.review.assign(ids["failed"], "op")
    db.triggers.create(queue.name, "pay")
    Rig(db).step()

    for program, *arguments in [
        ("pg_dump", "--schema=queues", "--format=custom", "--file", tmp_path / "dump", dsn),
        ("pg_restore", "--exit-on-error", "--dbname", empty_dsn, tmp_path / "dump"),
    ]:
        subprocess.run([postgres.binaries / program, *arguments], check=True)

    def contents(db):
        tables = sql(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'queues'")
        return {table: sql(db, f"SELECT t::text FROM queues.{table} t ORDER BY 1") for (table,) in tables}

    with connect(empty_dsn) as restored:
        assert contents(restored) == contents(db)
        assert not restored.migrate()
        copy = restored.queue(queue.name)
        assert copy.add({"n": 3}, reference="after") > max(item.id for item in queue.items())
        assert copy.add_many([NewItem({"n": 3}, "successful"), NewItem({}, "unfit")], "skip").added == 0
        copy.held_item(ids["in_progress"], worker="robot").succeed()
        assert copy.work(lambda item: None).successful == 3
        assert_counts_exact(copy)
