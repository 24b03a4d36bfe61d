"""How the hold on an item ends."""

import traceback
from datetime import datetime
from typing import NamedTuple

from .checks import check_choice
from .errors import BusinessError, InvalidItem, Postpone
from .intake import Intake, encode_moment
from .items import FailureKind
from .payload import storable

_MAX_REASON = 1_000
_MAX_DETAILS = 100_000


class Outcome(NamedTuple):
    """The last arguments of queues.settle(), as Postgres reads them."""

    kind: bytes
    output: bytes | None = None
    analytics: bytes | None = None
    reason: bytes | None = None
    details: bytes | None = None
    until: bytes | None = None
    deadline: bytes | None = None

    @property
    def suggests_outage(self) -> bool:
        """As queues.settle() counts them for a trigger."""
        return self.kind == b"application" or (self.kind == b"abandoned" and self.details is not None)


SUCCESSFUL = Outcome(b"successful")
RELEASED = Outcome(b"released")


def success(intake: Intake, output: object, analytics: object) -> Outcome:
    """Output or analytics that do not fit their schema turn it into a business failure, which keeps them."""
    if output is None and analytics is None:
        return SUCCESSFUL
    raw_output, raw_analytics = intake.value(output, "output"), intake.value(analytics, "analytics")
    try:
        intake.check_fit(raw_output, "output")
        intake.check_fit(raw_analytics, "analytics")
    except InvalidItem as error:
        return failure(FailureKind.BUSINESS, error)._replace(output=raw_output, analytics=raw_analytics)
    return Outcome(b"successful", raw_output, raw_analytics)


def failure(kind: FailureKind | str, reason: object, details: object = None) -> Outcome:
    return Outcome(
        check_choice(kind, FailureKind, "kind", InvalidItem).encode(),
        reason=storable(reason, _MAX_REASON).encode(),
        details=None if details is None else storable(details, _MAX_DETAILS).encode(),
    )


def abandonment(reason: str) -> Outcome:
    return Outcome(b"abandoned", reason=reason.encode())


def leftovers(error: Exception | None) -> Outcome:
    """For the rest of a batch whose handler settled some of it. The reason reaches alerts, so it quotes nothing."""
    if error is None:
        return abandonment("The handler settled some of its batch, and left this item unsettled.")
    reason = f"The handler settled some of its batch, and then raised {type(error).__name__}."
    return abandonment(reason)._replace(details=storable(_trace(error), _MAX_DETAILS).encode())


def postponement(until: datetime, deadline: datetime | None = None) -> Outcome:
    moment = encode_moment(until, "until")
    if moment is None:
        raise InvalidItem("Postponing needs a time. To put the item straight back, release it.", "until")
    return Outcome(b"postponed", until=moment, deadline=encode_moment(deadline, "deadline"))


def of_return(intake: Intake, output: object, analytics: object) -> Outcome:
    try:
        return success(intake, output, analytics)
    except InvalidItem as error:
        # The work was done, so this must not be an application failure, which could run it again.
        return failure(FailureKind.BUSINESS, f"The handler finished, but its result cannot be stored. {error}")


def of_exception(error: Exception) -> Outcome:
    if isinstance(error, BusinessError):
        return failure(FailureKind.BUSINESS, error, error.details)
    if isinstance(error, Postpone):
        try:
            return postponement(error.until)
        except InvalidItem as unusable:
            error = unusable
    reason = traceback.format_exception_only(error)[0].strip()
    return failure(FailureKind.APPLICATION, reason, _trace(error))


def _trace(error: Exception) -> str:
    return "".join(traceback.format_exception(error))[-_MAX_DETAILS:]
