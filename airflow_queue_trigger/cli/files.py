"""import and export."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..model.errors import InvalidInput
from ..model.wording import counted
from . import local_airflow
from .call import Call
from .options import add_filters, read_filter
from .output import is_structured, print_record, print_rows, say
from .parser import Commands, Parser, count

_REFUSALS_ON_A_TERMINAL = 50
_READING_OPTIONS = ("sheet", "date_order", "decimal", "header_line", "all_rows")


def register(commands: Commands) -> None:
    parser = commands.add(
        "import",
        import_items,
        "Add the items in a CSV, xlsx or JSON Lines file",
        "import invoices march.csv --dry-run",
        "import invoices march.csv --encoding shift_jis --column 'Invoice No=reference'",
        "import invoices growing.xlsx --sheet Open --skip-duplicates --on-error skip",
        queue=True,
        output=True,
        details="The columns Reference, Priority, Deadline and Postpone set those fields, and the others become the data.\n"
        "It exits with 1 if it refused anything.",
    )
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "--on-error",
        choices=("rollback", "stop", "skip"),
        default="rollback",
        help="at a bad row, add nothing (the default), the rows before it, or all the others",
    )
    parser.add_argument("--skip-duplicates", action="store_true", help="leave out references that the queue has")
    parser.add_argument("--dry-run", action="store_true", help="check every row and show the first, adding nothing")
    parser.add_argument("--again", action="store_true", help="import a file that was imported before")
    parser.add_argument(
        "--column",
        metavar="HEADER=USE",
        action="append",
        default=[],
        help="use a column as reference, priority, deadline, postpone or data, or ignore it; may be repeated",
    )
    add_reading_options(parser)
    parser.add_argument("--sheet", metavar="NAME", help="the workbook's sheet")
    parser.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    parser.add_argument("--header-line", metavar="N", type=count, help="the line that has the columns' names")
    parser.add_argument("--all-rows", action="store_true", help="also add rows that look like totals or units")
    parser = commands.add(
        "export",
        export_items,
        "Write items to a CSV file",
        "export invoices failed.csv --status failed --ended-from -7d",
        "export invoices - | gzip > invoices.csv.gz",
        queue=True,
    )
    parser.add_argument("file", metavar="FILE", help="replaced if it exists; - for standard output")
    add_filters(parser)


def add_reading_options(parser: Parser) -> None:
    parser.add_argument("--encoding", metavar="E", help="such as shift_jis or windows-1252, if it is not UTF-8")
    parser.add_argument("--date-order", choices=("dmy", "mdy"), help="whether 3/4/2027 has the day or the month first")


def file_encoding(call: Call) -> str | None:
    """Without Airflow at hand, the readers find the site's setting in the environment."""
    given: str | None = call.args.encoding
    return local_airflow.setting("file_encoding") if given is None and call.airflow_at_hand else given


def import_items(call: Call) -> int:
    from ..files import import_file
    from ..files.columns import read_mappings

    args, queue = call.args, call.queue
    with _progress_bar() as progress:
        report = import_file(
            queue,
            args.file,
            on_error=args.on_error,
            skip_duplicates=args.skip_duplicates,
            dry_run=args.dry_run,
            again=args.again,
            columns=read_mappings(args.column),
            encoding=file_encoding(call),
            progress=progress,
            **{option: getattr(args, option) for option in _READING_OPTIONS},
        )
    if is_structured(args.output):
        print_record(report.to_json(), args.output)
    else:
        for line in report.summary(_REFUSALS_ON_A_TERMINAL if sys.stdout.isatty() else len(report.rejected)).split(
            "\n"
        ):
            say(line)
        if args.dry_run and report.preview:
            say("The first items:")
            columns = ("line", "reference", "priority", "deadline", "postpone_until", "data")
            print_rows(report.to_json()["preview"], args.output, columns, "")
    return 1 if report.rejected else 0


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Importing", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def export_items(call: Call) -> None:
    from ..files import export_csv, export_file

    queue, file = call.queue, call.args.file
    where = read_filter(call.args, queue.settings.timezone)
    if file != "-":
        say(f"Exported {counted(export_file(queue, file, where), 'item')} to {file}.")
    elif sys.stdout.isatty():
        raise InvalidInput("An export is not for the terminal. Give a file or a pipe, or look with `items`.")
    else:
        sys.stdout.buffer.writelines(export_csv(queue, where))
