"""How a command is declared."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .call import Call
from .output import FORMATS, printable, without_passwords


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)
        # Makes -7d a value, as -7 is.
        self._negative_number_matcher = re.compile(r"-\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {printable(without_passwords(message))}\nSee `{self.prog} --help`.\n")


class Commands:
    def __init__(self, parent: Parser, program: str) -> None:
        self._program = program
        self._choices = parent.add_subparsers(title="commands", metavar="COMMAND", prog=parent.prog)
        parent.set_defaults(run=lambda call: _show_help(parent))

    def add(
        self,
        name: str,
        run: Callable[[Call], int | None],
        summary: str,
        *examples: str,
        queue: bool = False,
        output: bool = False,
        details: str = "",
    ) -> Parser:
        """`queue` gives it a queue's name as its first argument, and `output` the choice of format."""
        parser = self._parser(name, summary, examples, details)
        parser.set_defaults(run=run)
        if queue:
            parser.add_argument("queue", metavar="NAME", help="the queue")
        if output:
            parser.add_argument("-o", "--output", choices=FORMATS, default="table", help="the format (default: table)")
        return parser

    def group(self, name: str, summary: str, *examples: str) -> "Commands":
        return Commands(self._parser(name, summary, examples, ""), self._program)

    def _parser(self, name: str, summary: str, examples: Sequence[str], details: str) -> Parser:
        parser = self._choices.add_parser(
            name,
            help=summary,
            description=f"{summary}.\n\n{details}".strip(),
            epilog=examples_text(self._program, examples),
        )
        add_connection_options(parser)
        return parser


def _show_help(parser: Parser) -> int:
    parser.print_help()
    return 2


def examples_text(program: str, examples: Sequence[str]) -> str:
    return "\n".join(["examples:", *(f"  {program} {example}" for example in examples)])


def add_connection_options(parser: Parser) -> None:
    # Without a default, a command leaves alone what was given before its name.
    group = parser.add_argument_group("connection", argument_default=argparse.SUPPRESS)
    group.add_argument("--dsn", help="the queue database, as postgresql://user@host/database")
    group.add_argument("--conn-id", metavar="ID", help="another Airflow connection than the usual queues_default")


def count(text: str) -> int:
    """The type of an argument such as --limit."""
    if not re.fullmatch(r"[0-9]{1,18}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"{text[:40]!r} is not a whole number above 0")
    return int(text)
