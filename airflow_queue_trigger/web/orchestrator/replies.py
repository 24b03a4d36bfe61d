"""Items and errors, in Orchestrator's words."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import orjson

from ...model.errors import DuplicateReference
from ...model.items import FailureKind, Item, JsonObject
from ..errors import Problem

EXCEPTION_TYPES = {FailureKind.BUSINESS: "BusinessException", FailureKind.APPLICATION: "ApplicationException"}


def error_code(problem: Problem) -> int:
    if isinstance(problem.error, DuplicateReference):
        return 1016
    if problem.status == 404:
        return 1002
    return 0 if problem.status in (401, 403) or problem.status >= 500 else 1000


def pascal_case(name: str) -> str:
    return name.title().replace("_", "")


def _time(moment: datetime | None) -> str | None:
    return None if moment is None else moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _wrapped(value: Any) -> str | None:
    return None if value is None else orjson.dumps({"DynamicProperties": value}).decode()


def item_reply(item: Item, queue_id: int, queue_name: str) -> JsonObject:
    failure = item.failure
    exception_type = EXCEPTION_TYPES[failure.kind] if failure and failure.kind else None
    return {
        "Id": item.id,
        # The id in another form, so that either finds the item.
        "Key": str(UUID(int=item.id)),
        "QueueDefinitionId": queue_id,
        "QueueDefinitionName": queue_name,
        "Status": pascal_case(item.status),
        "ReviewStatus": pascal_case(item.review_status),
        "Reference": item.reference,
        "Priority": pascal_case(item.priority),
        "SpecificContent": item.data,
        "SpecificData": _wrapped(item.data),
        "Output": item.output,
        "OutputData": _wrapped(item.output),
        "Analytics": item.analytics,
        "AnalyticsData": _wrapped(item.analytics),
        "Progress": item.progress,
        "ProcessingExceptionType": exception_type,
        "ProcessingException": failure
        and {"Reason": failure.reason, "Details": failure.details, "Type": exception_type},
        "RetryNumber": item.retry_number,
        "CreationTime": _time(item.created_at),
        "DeferDate": _time(item.postpone_until),
        "DueDate": _time(item.deadline),
        "RiskSlaDate": _time(item.risk_deadline),
        "StartProcessing": _time(item.started_at),
        "EndProcessing": _time(item.ended_at),
    }
