"""The life of a private Postgres server."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg import sql

from airflow_queue_trigger.localdb.binaries import find_binaries
from airflow_queue_trigger.localdb.process import LOOPBACK, Process, free_port
from airflow_queue_trigger.model.errors import QueueError

_LOCALE = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
_START_SECONDS = 120


class LocalPostgres:
    """Keeps its data in `folder`, and listens on loopback for the user `postgres` with a random password.

    `settings` are server settings, such as `{"fsync": "off"}`; changes to them apply at the next start.
    """

    user = "postgres"
    host = LOOPBACK

    def __init__(self, folder: Path, *, port: int | None = None, settings: Mapping[str, object] | None = None) -> None:
        self.folder = Path(folder).resolve()
        self.port = port or free_port()
        self.settings = dict(settings or {})
        self.binaries = find_binaries()
        self.process: Process | None = None
        self._data = self.folder / "data"
        self._password_file = self.folder / "password"

    @property
    def password(self) -> str:
        return self._password_file.read_text()

    def dsn(self, database: str = "postgres") -> str:
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{database}"

    def create_database(self, name: str | None = None, *, template: str = "template1") -> str:
        """Create a database unless it exists, and return its DSN."""
        name = name or f"db_{secrets.token_hex(6)}"
        with psycopg.connect(self.dsn(), autocommit=True) as connection:
            if not connection.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
                create = sql.SQL("CREATE DATABASE {} TEMPLATE {}")
                connection.execute(create.format(sql.Identifier(name), sql.Identifier(template)))
        return self.dsn(name)

    @contextmanager
    def temporary_database(self, *, template: str = "template1") -> Iterator[str]:
        """The DSN of a new database, which is dropped afterwards."""
        name = f"db_{secrets.token_hex(6)}"
        try:
            yield self.create_database(name, template=template)
        finally:
            with psycopg.connect(self.dsn(), autocommit=True) as connection:
                connection.execute(sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(sql.Identifier(name)))

    def start(self) -> Self:
        """Start the server unless it runs, and wait until it takes connections."""
        if self.process and self.process.running:
            return self
        try:
            if not self._data.exists():
                self._initialize()
            settings = {**self.settings, "listen_addresses": self.host, "port": self.port}
            flags = [f"--{name}={value}" for name, value in settings.items()]
            with _handed_over(self._data) as ([data], options):
                self.process = Process(
                    [self.binaries / "postgres", "-D", data, "--unix_socket_directories=", *flags],
                    self.folder / "postgres.log",
                    stop_signal=signal.SIGINT,
                    grace=30,
                    **options,
                )
            self._wait_until_ready(self.process)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self) -> None:
        if self.process:
            self.process.stop()
            self.process = None

    def crash(self) -> None:
        """Kill every server process at once. The next start recovers from the write-ahead log."""
        if self.process:
            self.process.kill()
            self.process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _initialize(self) -> None:
        # Built under another name, so that an interrupted first start leaves no half-made cluster in place.
        draft = self.folder / "data.new"
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        self._password_file.touch(mode=0o600)
        self._password_file.write_text(secrets.token_hex(16))
        flags = [f"--username={self.user}", "--auth=scram-sha-256", "--encoding=UTF8", f"--locale={_LOCALE}"]
        if self.settings.get("fsync") == "off":
            flags.append("--no-sync")
        with _handed_over(draft, self._password_file) as ([data, password_file], options):
            command = [str(self.binaries / "initdb"), "-D", data, f"--pwfile={password_file}", *flags]
            result = subprocess.run(command, capture_output=True, text=True, **options)
        if result.returncode:
            raise QueueError(f"Postgres could not set up {self.folder}:\n{result.stderr}")
        draft.rename(self._data)

    def _wait_until_ready(self, process: Process) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while process.running and time.monotonic() < deadline:
            try:
                psycopg.connect(self.dsn(), connect_timeout=5).close()
            except psycopg.OperationalError:
                time.sleep(0.03)
            else:
                return
        raise QueueError(f"Postgres did not start. {process.last_words()}")


@contextmanager
def _handed_over(*paths: Path) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """The names by which a Postgres program reaches `paths`, and the `Popen` options to run it with.

    Postgres refuses to run as root, so root runs it as `nobody`. That user gets the paths as open
    descriptors, which work under parent folders that it may not enter.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    options: dict[str, Any] = {"cwd": "/", "env": environment}
    if os.geteuid() != 0:
        yield [str(path) for path in paths], options
        return
    nobody = pwd.getpwnam("nobody")
    descriptors = [os.open(path, os.O_RDONLY) for path in paths]
    try:
        for descriptor in descriptors:
            os.fchown(descriptor, nobody.pw_uid, nobody.pw_gid)
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "pass_fds": descriptors}
        yield [f"/proc/self/fd/{descriptor}" for descriptor in descriptors], options
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
