"""`airflow queues`. Every `airflow` command loads this module, so it only hands its arguments on."""

import argparse
import logging
import sys

from airflow.cli.cli_config import ActionCommand, Arg


class _AllArguments(Arg):
    def add_to_parser(self, parser: argparse.ArgumentParser) -> None:
        # No argument can start with NUL, so this parser takes none for an option of its own, not even --help.
        parser.prefix_chars = "\0"
        parser.add_argument("arguments", nargs=argparse.REMAINDER)


def _run(args: argparse.Namespace) -> None:
    from .main import main

    # Airflow logs to stdout, where its lines would end up among ours.
    for handler in logging.getLogger().handlers:
        if isinstance(handler, logging.StreamHandler) and handler.stream is sys.stdout:
            handler.setStream(sys.stderr)
    sys.exit(main(args.arguments, in_airflow=True))


def get_commands() -> list[ActionCommand]:
    arguments = _AllArguments(("arguments",))  # type: ignore[no-untyped-call]
    return [ActionCommand("queues", "Manage work queues and their triggers", _run, [arguments])]
