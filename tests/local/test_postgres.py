import subprocess
import sys

import psutil
import psycopg
import pytest

from airflow_queue_trigger.localdb import LocalPostgres
from airflow_queue_trigger.model.errors import QueueError
from tests.support.waiting import wait_until


def test_a_commit_survives_a_crash_under_a_closed_folder(tmp_path):
    tmp_path.chmod(0o700)
    with LocalPostgres(tmp_path / "a folder", settings={"work_mem": "7MB"}) as server:
        dsn = server.create_database("app")
        with psycopg.connect(dsn) as connection:
            connection.execute("CREATE TABLE notes AS SELECT '請求書' AS note")
        server.crash()
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(dsn)
        server.start()
        with psycopg.connect(dsn) as connection:
            query = "SELECT note, length(note), current_setting('fsync'), current_setting('work_mem') FROM notes"
            assert connection.execute(query).fetchall() == [("請求書", 3, "on", "7MB")]
    assert tmp_path.stat().st_mode & 0o777 == 0o700


def test_a_wrong_password_is_refused(postgres, empty_dsn):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(empty_dsn, password="wrong")


def test_a_wrong_folder_of_binaries_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_QUEUES_POSTGRES_BIN", str(tmp_path))
    with pytest.raises(QueueError, match="AIRFLOW_QUEUES_POSTGRES_BIN"):
        LocalPostgres(tmp_path)


def test_the_server_ends_when_its_owner_is_killed(tmp_path):
    script = (
        "import sys; from airflow_queue_trigger.localdb import LocalPostgres\n"
        "server = LocalPostgres(sys.argv[1], settings={'fsync': 'off'}).start(); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as owner:
        owner.stdout.readline()
        started = psutil.Process(owner.pid).children(recursive=True)
        owner.kill()
    assert len(started) > 2
    wait_until(lambda: not [p for p in started if p.is_running() and p.status() != psutil.STATUS_ZOMBIE])
