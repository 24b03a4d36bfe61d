"""The entry point. It turns whatever ends a command into a message and an exit status."""

import io
import os
import sys
from collections.abc import Sequence

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None, *, in_airflow: bool = False) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            return _run(argv, in_airflow)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        _discard_output()
        return 1


def _run(argv: Sequence[str] | None, in_airflow: bool) -> int:
    # Imported here, so that Ctrl-C during start-up is handled too.
    from ..model.errors import QueueError
    from .call import Call
    from .commands import build_parser
    from .output import complain

    try:
        args = build_parser("airflow queues" if in_airflow else "airflow-queues").parse_args(argv)
    except SystemExit as ending:
        return int(ending.code or 0)
    call = Call(args, in_airflow)
    try:
        return args.run(call) or 0
    except QueueError as error:
        complain(error)
        return 1
    finally:
        call.close()


def _discard_output() -> None:
    """Python would try to flush it again on exit, and report that."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
