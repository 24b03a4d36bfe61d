"""migrate, doctor and demo."""

from ..model.durations import parse_duration
from ..model.wording import counted
from .call import Call
from .output import fields_of, print_rows, say
from .parser import Commands, count


def register(commands: Commands) -> None:
    commands.add(
        "migrate",
        migrate,
        "Create or upgrade the tables, in the schema `queues`",
        "migrate",
        "migrate --dsn postgresql://localhost/app",
    )
    parser = commands.add(
        "doctor",
        doctor,
        "Check the database, the system DAGs and each trigger",
        "doctor",
        "doctor --output json",
        output=True,
        details="It changes nothing, says how to mend what it finds, and exits with 1 if there is a problem.",
    )
    parser.add_argument(
        "--wait", metavar="DURATION", default="15s", help="how long a job that is due may take to start (default: 15s)"
    )
    parser = commands.add("demo", demo, "Run a private Postgres and Airflow with sample queues", "demo", "demo --once")
    parser.add_argument("--once", action="store_true", help="exit when the sample items are done")
    parser.add_argument("--home", metavar="DIR", help="where to keep its data (default: ~/airflow-queues-demo)")
    parser.add_argument("--port", metavar="N", type=count, help="Airflow's port (default: 8080, or a free one)")


def migrate(call: Call) -> None:
    say(
        "The `queues` schema has been brought up to date."
        if call.db.migrate()
        else "The `queues` schema is up to date."
    )


def doctor(call: Call) -> int:
    from ..queues.health import Level
    from .doctor import examine

    findings = list(examine(call, parse_duration(call.args.wait, field="wait")))
    problems = sum(finding.level is Level.PROBLEM for finding in findings)
    if call.args.output == "table":
        for finding in findings:
            say(f"{finding.level:12} {finding.subject}: {finding.message}")
            if finding.remedy:
                say(f"{'':12} -> {finding.remedy}")
        warnings = sum(finding.level is Level.WARNING for finding in findings)
        say()
        say(f"{counted(problems, 'problem')}, {counted(warnings, 'warning')}.")
    else:
        print_rows(map(fields_of, findings), call.args.output, ("level", "subject", "message", "remedy"), "")
    return 1 if problems else 0


def demo(call: Call) -> int:
    from ..demo import run

    return run(home=call.args.home, port=call.args.port, once=call.args.once)
