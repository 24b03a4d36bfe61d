"""A script that runs one command, and ends it with all its descendants on SIGTERM or when stdin closes.

The caller holds the other end of stdin, so this works even when the caller is killed outright.
"""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading

import psutil

PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    order = json.loads(sys.stdin.readline())
    if sys.platform == "linux":
        # Orphans become our children instead of init's, so that they can still be found.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = subprocess.Popen(order["command"], stdin=subprocess.DEVNULL, stdout=sys.stderr, **order["options"])
    child_ended = threading.Event()

    def end_all() -> None:
        if not child_ended.is_set():
            with contextlib.suppress(ProcessLookupError):
                os.kill(child.pid, order["stop_signal"])
            child_ended.wait(order["grace"])
        while True:
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()
            threading.Event().wait(0.05)

    def end_with_caller() -> None:
        os.read(sys.stdin.fileno(), 1)
        end_all()

    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=end_all, daemon=True).start())
    threading.Thread(target=end_with_caller, daemon=True).start()
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), b"%d\n" % child.pid)
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.wait()[0] == child.pid:
                child_ended.set()


if __name__ == "__main__":
    main()
