"""What Orchestrator's clients send."""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SkipValidation, StrictBool, model_validator

from ...model.items import JsonObject, NewItem, Priority
from ..json_route import MOST_ITEMS_IN_A_BODY
from .replies import pascal_case

Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


class Message(BaseModel):
    """Names match in any letter case, as in Orchestrator. An unknown one is refused, for it may be misplaced data."""

    model_config = ConfigDict(extra="forbid", alias_generator=pascal_case)
    # These mean something only to Orchestrator.
    passed_over: ClassVar = {"source", "operationid", "parentoperationid", "associatedimagefilepath", "creationtime"}

    @model_validator(mode="before")
    @classmethod
    def _match_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = {_plain(name): pascal_case(name) for name in cls.model_fields}
        return {
            known.get(_plain(name), name): value
            for name, value in given.items()
            if value is not None and "@odata." not in name and _plain(name) not in cls.passed_over
        }


class ItemData(Message):
    name: str | None = None
    priority: Literal["Low", "Normal", "High"] = "Normal"
    specific_content: JsonObject | None = None
    reference: str | None = None
    defer_date: Time | None = None
    due_date: Time | None = None
    risk_sla_date: Time | None = None
    progress: str | None = None

    def new_item(self) -> NewItem:
        return NewItem(
            self.specific_content or {},
            reference=self.reference,
            priority=Priority(self.priority.lower()),
            deadline=self.due_date,
            postpone_until=self.defer_date,
            risk_deadline=self.risk_sla_date,
            progress=self.progress,
        )


class NamedItemData(ItemData):
    name: str


class AddQueueItem(Message):
    item_data: NamedItemData


class BulkAddQueueItems(Message):
    queue_name: str
    # Each is checked by itself, so that the commit type decides what a bad one does.
    queue_items: Annotated[list[SkipValidation[ItemData]], Field(max_length=MOST_ITEMS_IN_A_BODY)]
    commit_type: Literal["AllOrNothing", "StopOnFirstFailure", "ProcessAllIndependently"] = "AllOrNothing"


class TransactionData(NamedItemData):
    robot_identifier: Annotated[str | None, Field(max_length=100)] = None
    reference_filter_option: Literal["Equals", "StartsWith"] = "Equals"


class StartTransaction(Message):
    transaction_data: TransactionData


class ProcessingException(Message):
    reason: str = "No reason was given."
    details: str | None = None
    # Only an application failure can run the item again, so that must be asked for.
    type: Literal["ApplicationException", "BusinessException"] = "BusinessException"


class TransactionResult(Message):
    is_successful: StrictBool | None = None
    processing_exception: ProcessingException | None = None
    output: Any = None
    analytics: Any = None
    defer_date: Time | None = None
    due_date: Time | None = None
    progress: str | None = None


class SetTransactionResult(Message):
    transaction_result: TransactionResult


class SetTransactionProgress(Message):
    progress: str
