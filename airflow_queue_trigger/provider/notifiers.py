"""Sending stored alerts through Airflow's notifiers."""

import copy
import html
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from airflow.sdk import BaseNotifier

from ..model.errors import InvalidSetting, QueueError

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..queues.alerts import Alert
    from ..queues.database import Database

Notifier = BaseNotifier | Callable[["Context"], object]

# Left blank, the mail notifier would describe the task that sends the alert.
_BLANK_FIELDS = {
    "subject": "{{ alert.title }}",
    "html_content": "<p><b>{{ alert.title }}</b></p><p>{{ alert.message }}</p>",
}


def check_notifiers(notifiers: Notifier | Sequence[Notifier]) -> list[Notifier]:
    given = list(notifiers) if isinstance(notifiers, list | tuple) else [notifiers]
    for notifier in given:
        if not callable(notifier) or isinstance(notifier, type):
            raise InvalidSetting(
                f"{notifier!r:.80} is not a notifier. Give one such as SmtpNotifier(to=...), or a function.",
                "notifiers",
            )
    return cast("list[Notifier]", given)


def send_alerts(notifiers: Sequence[Notifier], db: "Database", context: "Context") -> None:
    """Raises if any could not be sent, so that the failure shows in Airflow."""
    seen = Counter[str]()
    senders = {}
    for notifier in notifiers:
        name = getattr(notifier, "__name__", type(notifier).__name__)
        seen[name] += 1
        senders[name if seen[name] == 1 else f"{name} {seen[name]}"] = partial(_send, notifier, context)
    if db.alerts.deliver(senders).failed:
        raise QueueError(
            "Some alerts could not be sent, and the next run will try them again. "
            "Check the notifier's connection; the log above has its error."
        )


def _send(notifier: Notifier, context: "Context", alert: "Alert") -> None:
    try:
        if isinstance(notifier, BaseNotifier):
            _rendered(notifier, context, alert).notify(_with_alert(context, alert))
        else:
            notifier(_with_alert(context, alert))
    except Exception as error:
        # The error may quote a webhook's address. Airflow masks secrets in its logs, but what is stored is shown as is.
        logging.getLogger(__name__).exception("Alert %s could not be sent", alert.id)
        raise QueueError(f"{type(error).__name__}. The log of the task that sends alerts has the details.") from None


def _rendered(notifier: BaseNotifier, context: "Context", alert: "Alert") -> BaseNotifier:
    """A copy, because rendering overwrites the templates. Each is rendered once, so users' text is never run as one."""
    own = copy.copy(notifier)
    fields = {name: getattr(notifier, name) for name in own.template_fields}
    for name, template in fields.items():
        escape: Callable[[str], str] = str
        if "html" in name:
            escape = html.escape
        elif "Slack" in type(notifier).__name__:
            escape = partial(html.escape, quote=False)
        values = cast("Context", {**fields, **_with_alert(context, alert, escape)})
        setattr(own, name, own.render_template(_BLANK_FIELDS.get(name) if template is None else template, values))
    return own


def _with_alert(context: "Context", alert: "Alert", escape: Callable[[str], str] = str) -> "Context":
    """Text is put on one line, which keeps it from adding mail headers."""
    values: dict[str, Any] = {
        name: escape(" ".join(value.splitlines())) if isinstance(value, str) else value
        for name, value in (asdict(alert) | {"title": alert.title}).items()
    }
    return cast("Context", {**context, "alert": SimpleNamespace(**values)})
