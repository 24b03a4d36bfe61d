"""One run of the demo, from its folder and servers to the last process stopped."""

import fcntl
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rich.console import Console

import airflow_queue_trigger
from airflow_queue_trigger.demo import invoices
from airflow_queue_trigger.demo.launcher import LocalAirflow, write_private_json
from airflow_queue_trigger.localdb import LocalPostgres, free_port
from airflow_queue_trigger.localdb.process import port_is_free
from airflow_queue_trigger.model.errors import InvalidSetting, QueueError

_USUAL_PORT = 8080
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_demo(home: Path, port: int | None, once: bool) -> int:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    try:
        with _stoppable(), _own_folder(home), ExitStack() as servers:
            port = _choose_port(port)
            _copy_examples(home / "dags")
            console.print(f"Starting a private Postgres and Airflow in {home}")
            with console.status("This takes about half a minute"):
                postgres = servers.enter_context(LocalPostgres(home / "postgres", settings={"max_connections": 300}))
                airflow = LocalAirflow(home, postgres, port=port)
                database = servers.enter_context(airflow_queue_trigger.connect(airflow.dsn))
                database.migrate()
                servers.enter_context(airflow)
                queue = invoices.wait_for_queue(database, airflow)
            passwords = {user: airflow.passwords[user] for user in ("admin", "viewer")}
            write_private_json(home / "demo.json", {"url": airflow.url, "dsn": airflow.dsn, "passwords": passwords})
            _show_addresses(console, airflow)
            invoices.pay_samples(console, queue, airflow)
            if not once:
                _stay_up(console, airflow)
    except KeyboardInterrupt:
        console.print(f"\nStopped. The data stays in {home}")
        return 130 if once else 0
    except QueueError as error:
        # Printed here, since it may quote the lines of a log.
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


@contextmanager
def _stoppable() -> Iterator[None]:
    """The first stop signal interrupts. Later ones are ignored, so that they cannot cut the clean-up short."""

    def interrupt(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    earlier = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    for number, handler in earlier.items():
        # Under nohup, a closed terminal is no reason to stop.
        if (number, handler) != (signal.SIGHUP, signal.SIG_IGN):
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def _own_folder(home: Path) -> Iterator[None]:
    try:
        (home / "dags").mkdir(parents=True, exist_ok=True)
        lock = (home / "demo.lock").open("w")
    except OSError as error:
        raise InvalidSetting(
            f"Cannot write in {home}: {error.strerror}. Choose a folder with --home.", "home"
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise QueueError(f"A demo is running in {home}. Stop it, or choose another folder with --home.") from None
        # Its presence says that the demo is ready.
        (home / "demo.json").unlink(missing_ok=True)
        yield


def _choose_port(port: int | None) -> int:
    if port is None:
        return _USUAL_PORT if port_is_free(_USUAL_PORT) else free_port()
    if not 0 < port < 65536:
        raise InvalidSetting(f"--port must be between 1 and 65535, not {port}.", "port")
    if not port_is_free(port):
        raise InvalidSetting(f"Port {port} is in use or reserved. Choose another with --port, or leave it out.", "port")
    return port


def _copy_examples(target: Path) -> None:
    """Files that are there already stay as they are: the user may have changed them."""
    in_wheel = Path(__file__).with_name("examples")
    in_checkout = Path(__file__).parents[2] / "dags"
    for example in (in_wheel if in_wheel.is_dir() else in_checkout).iterdir():
        if example.is_file() and not (target / example.name).exists():
            shutil.copyfile(example, target / example.name)


def _show_addresses(console: Console, airflow: LocalAirflow) -> None:
    console.print(f"\n  Airflow  {airflow.url}/\n  Queues   {airflow.url}/queues/", style="bold")
    console.print(f"  Log in   admin / {airflow.passwords['admin']}\n", style="bold")


def _stay_up(console: Console, airflow: LocalAirflow) -> None:
    _show_addresses(console, airflow)
    console.print(f"DAG files that you put in {airflow.dags_folder} are loaded within seconds.")
    console.print(f"The database's DSN and a viewer's password are in {airflow.home / 'demo.json'}")
    console.print("Press Ctrl-C to stop.")
    while True:
        airflow.check_running()
        time.sleep(1)
