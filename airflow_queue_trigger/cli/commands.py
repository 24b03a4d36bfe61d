"""All the commands."""

from . import actions, alerts, calendars, files, installation, items, queues, review, sla, triggers
from .parser import Commands, Parser, add_connection_options, examples_text

_DESCRIPTION = """Work queues in Postgres, and the triggers that start Airflow DAG runs from their backlog.

The database is that of --dsn, or else of the Airflow connection. airflow-queues also reads
AIRFLOW_QUEUES_DSN, which keeps the password out of the process list. Every command has --help."""


def build_parser(program: str) -> Parser:
    examples = ["migrate", "create invoices", "import invoices march.csv", "items invoices --status failed"]
    parser = Parser(prog=program, description=_DESCRIPTION, epilog=examples_text(program, examples))
    add_connection_options(parser)
    parser.set_defaults(dsn=None, conn_id=None)
    commands = Commands(parser, program)
    for topic in (installation, queues, items, actions, review, files, triggers, sla, calendars, alerts):
        topic.register(commands)
    return parser
