import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from airflow_queue_trigger import connect, demo
from tests.support.rest import AirflowApi
from tests.support.waiting import wait_until

DEMO = [Path(sys.executable).with_name("airflow-queues"), "demo"]
OWN_DAG = """
from airflow.sdk import dag, task

@dag
def my_own():
    task(lambda: None, task_id="nothing")()

my_own()
"""


def test_ctrl_c_leaves_nothing_behind_and_the_next_run_finishes(tmp_path, capsys):
    home = tmp_path / "my demo"
    (home / "dags").mkdir(parents=True)
    (home / "dags" / "mine.py").write_text(OWN_DAG)

    with subprocess.Popen([*DEMO, "--home", home]) as first:
        try:
            wait_until(lambda: (home / "demo.json").exists() or first.poll() is not None, 180)
            assert (home / "demo.json").stat().st_mode & 0o777 == 0o600
            details = json.loads((home / "demo.json").read_text())
            api = AirflowApi(details["url"], "viewer", details["passwords"]["viewer"])
            own = wait_until(lambda: [dag for dag in api.dags() if dag["dag_id"] == "my_own"], 60, 0.5)
            assert not own[0]["is_paused"]
            with connect(details["dsn"]) as db:
                wait_until(lambda: db.queue("invoices").counts()["successful"], 120)
            assert demo.run(home) == 1
            assert "A demo is running" in capsys.readouterr().err
            started = psutil.Process(first.pid).children(recursive=True)
            first.send_signal(signal.SIGINT)
            assert first.wait(60) == 0
        finally:
            first.kill()
    assert len(started) > 10
    assert [process for process in started if process.is_running()] == []
    with pytest.raises(httpx.ConnectError):
        api.dags()

    second = subprocess.run([*DEMO, "--once", "--home", home], capture_output=True, text=True, timeout=400)
    assert second.returncode == 0, second.stdout + second.stderr
    assert "37 successful, 3 failed, 4 attempts retried" in second.stdout
    assert "business failure: The amount must be positive" in second.stdout
    assert "application failure after 2 retries" in second.stdout


def test_a_port_in_use_is_named(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert demo.run(tmp_path, port, once=True) == 1
    assert f"Port {port} is in use" in capsys.readouterr().err


def test_a_home_that_is_a_file_is_named(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert demo.run(tmp_path / "file") == 1
    assert f"Cannot write in {tmp_path / 'file'}" in capsys.readouterr().err
