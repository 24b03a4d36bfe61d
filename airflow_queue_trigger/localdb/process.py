"""Background processes that never outlive the program that started them."""

import contextlib
import json
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import psutil

from airflow_queue_trigger.model.errors import QueueError

LOOPBACK = "127.0.0.1"


class Process:
    """Starts `command`, appending its output to `log`. `options` are those of `subprocess.Popen`.

    Stopping sends `stop_signal`, and `grace` seconds later kills whatever is left, descendants included.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        *,
        stop_signal: int = signal.SIGTERM,
        grace: float = 5,
        **options: Any,
    ) -> None:
        self.log = log
        self.started_at = datetime.now(UTC)
        with log.open("ab") as output:
            self._log_start = output.tell()
            self._tether = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("tether.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                pass_fds=options.get("pass_fds", ()),
                start_new_session=True,
            )
        assert self._tether.stdin and self._tether.stdout
        order = {"command": command, "options": options, "stop_signal": stop_signal, "grace": grace}
        self._tether.stdin.write(json.dumps(order, default=str).encode() + b"\n")
        self._tether.stdin.flush()
        reply = self._tether.stdout.readline()
        if not reply:
            self.stop()
            raise QueueError(f"Could not run {command[0]}. {self.last_words()}")
        self.pid = int(reply)

    @property
    def running(self) -> bool:
        return any(process.pid == self.pid for process in self.family())

    def family(self) -> list[psutil.Process]:
        """The process and its descendants, orphans included."""
        if self._tether.poll() is not None:
            return []
        return psutil.Process(self._tether.pid).children(recursive=True)

    def last_words(self) -> str:
        with self.log.open(errors="replace") as log:
            log.seek(self._log_start)
            return f"The end of {self.log}:\n" + "".join(log.readlines()[-15:])

    def kill(self, *, descendants: bool = True) -> None:
        """SIGKILL, with no chance to clean up. Descendants that are spared still end on `stop()`."""
        for process in self.family():
            if descendants or process.pid == self.pid:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        if descendants:
            self.stop()

    def ask_to_stop(self) -> None:
        self._tether.terminate()

    def stop(self) -> None:
        self.ask_to_stop()
        self._tether.wait()
        for pipe in (self._tether.stdin, self._tether.stdout):
            assert pipe
            pipe.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def port_is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    """A port below those that the kernel gives to outgoing connections, so it stays free during a restart."""
    while not port_is_free(port := 15000 + secrets.randbelow(17000)):
        pass
    return port
