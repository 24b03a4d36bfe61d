"""A queue's SLA, and whether it will be met."""

from ..model.durations import format_duration, parse_duration
from ..model.typed_settings import read_queue_settings
from .call import Call
from .options import DURATION_HELP, add_settings, typed_settings
from .output import fields_of, in_zone, print_record, say
from .parser import Commands, count
from .queues import SLA_OPTIONS


def register(commands: Commands) -> None:
    parser = commands.add(
        "sla",
        sla,
        "Predict whether a queue will meet its deadlines, or set its SLA",
        "sla invoices",
        "sla invoices --workers 5",
        "sla invoices --sla 2h --risk-sla 90m --sla-calendar office",
        "sla invoices --sla none",
        queue=True,
        output=True,
        details=DURATION_HELP,
    )
    parser.add_argument("--horizon", metavar="DURATION", default="24h", help="how far to look ahead (default: 24h)")
    parser.add_argument("--workers", metavar="N", type=count, help="predict for this many workers")
    add_settings(parser, SLA_OPTIONS)


def sla(call: Call) -> None:
    args, queue = call.args, call.queue
    horizon = parse_duration(args.horizon, field="horizon")
    if changes := read_queue_settings(typed_settings(args, SLA_OPTIONS)):
        # A risk SLA cannot outlive its SLA.
        queue.update(**({"risk_sla": None} if changes.get("sla", True) is None else {}) | changes)
    settings = queue.settings
    prediction = queue.sla.predict(horizon=horizon, workers=args.workers)
    record = {name: getattr(settings, name) for name in SLA_OPTIONS} | fields_of(prediction)
    if args.output == "table":
        terms = f"has an SLA of {format_duration(settings.sla)}" if settings.sla else "has no SLA"
        say(f"{queue.name!r} {terms}. {prediction.summary}")
        say()
    else:
        record["summary"] = prediction.summary
    print_record(in_zone(record, settings.timezone), args.output)
