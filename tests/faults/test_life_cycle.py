"""Any order of steps leaves the queue as a simple model says."""

import itertools
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from airflow_queue_trigger import DuplicateReference, LeaseLost, NewItem, Priority, Status
from airflow_queue_trigger.model.errors import AlreadySettled, Conflict
from tests.support.items import sql

PRIORITIES = list(Priority)
REFERENCES = st.sampled_from("abcdefgh")
DEADLINES = st.sampled_from([None, None, datetime(2020, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC)])
NEVER = datetime(8000, 1, 1, tzinfo=UTC)
CHOICE = st.integers(0, 1000)


@dataclass
class Entry:
    reference: str
    priority: Priority
    deadline: datetime | None
    postponed: bool
    status: str = "new"
    retry_number: int = 0


class LifeCycle(RuleBasedStateMachine):
    """Entries are in the order of their items' ids."""

    def __init__(self, db, name):
        super().__init__()
        self.db, self.name = db, name
        self.entries, self.held, self.spent = [], [], []

    @initialize(unique=st.booleans(), max_retries=st.integers(0, 2), retry_abandoned=st.booleans())
    def create(self, unique, max_retries, retry_abandoned):
        self.unique, self.max_retries, self.retry_abandoned = unique, max_retries, retry_abandoned
        self.queue = self.db.create_queue(
            self.name, unique_references=unique, max_retries=max_retries, retry_abandoned=retry_abandoned
        )
        for reference in "abc":
            self.add(reference, Priority.NORMAL, None, postponed=False, bulk=False)

    @rule(
        reference=REFERENCES,
        priority=st.sampled_from(Priority),
        deadline=DEADLINES,
        postponed=st.booleans(),
        bulk=st.booleans(),
    )
    def add(self, reference, priority, deadline, postponed, bulk):
        taken = self.unique and any(
            e.reference == reference and e.status not in ("deleted", "retried") for e in self.entries
        )
        fields = {
            "reference": reference,
            "priority": priority,
            "deadline": deadline,
            "postpone_until": NEVER if postponed else None,
        }
        if bulk:
            assert self.queue.add_many([NewItem({}, **fields)], "skip").added == (not taken)
        elif taken:
            with pytest.raises(DuplicateReference):
                self.queue.add({}, **fields)
        else:
            self.queue.add({}, **fields)
        if not taken:
            self.entries.append(Entry(reference, priority, deadline, postponed))

    @rule(reference=st.none() | REFERENCES)
    def claim(self, reference):
        ready = [
            ((e.deadline is None, PRIORITIES.index(e.priority), e.deadline or NEVER, position), e)
            for position, e in enumerate(self.entries)
            if e.status == "new" and not e.postponed and reference in (None, e.reference)
        ]
        item = self.queue.claim(reference=reference, renew=False)
        if not ready:
            assert item is None
            return
        place, entry = min(ready)
        assert item.id == self.ids[place[-1]]
        entry.status = "in_progress"
        self.held.append((item, entry))

    @precondition(lambda self: self.held)
    @rule(choice=CHOICE, how=st.sampled_from(["succeed", "business", "application", "postpone", "release", "lapse"]))
    def settle(self, choice, how):
        item, entry = self.held.pop(choice % len(self.held))
        self.spent.append((item, LeaseLost if how == "lapse" else AlreadySettled))
        match how:
            case "succeed":
                item.succeed()
                entry.status = "successful"
            case "business" | "application":
                item.fail("No", kind=how)
                self._end(entry, "failed", self.max_retries if how == "application" else 0)
            case "postpone":
                item.postpone(NEVER)
                entry.status, entry.postponed = "new", True
            case "release":
                item.release()
                entry.status = "new"
            case "lapse":
                lapse = (
                    "UPDATE queues.lease SET expires_at = '2000-01-01', suspected_at = '2000-01-01' WHERE token = %(t)s"
                )
                sql(self.db, lapse, t=item.token)
                sql(self.db, "SELECT queues.sweep_leases()")
                self._end(entry, "abandoned", max(self.max_retries, 1) if self.retry_abandoned else 0)

    def _end(self, entry, status, retries):
        entry.status = status
        if entry.retry_number < retries:
            self._retry(entry)

    def _retry(self, entry):
        entry.status = "retried"
        self.entries.append(replace(entry, status="new", postponed=False, retry_number=entry.retry_number + 1))

    @precondition(lambda self: self.spent)
    @rule(choice=CHOICE)
    def settle_again(self, choice):
        item, refusal = self.spent[choice % len(self.spent)]
        with pytest.raises(refusal):
            item.succeed()

    @rule(choice=CHOICE, action=st.sampled_from(["retry", "delete", "edit"]), priority=st.sampled_from(Priority))
    def act(self, choice, action, priority):
        position = choice % len(self.entries)
        entry, changes = (
            self.entries[position],
            {"priority": priority, "postpone_until": None} if action == "edit" else {},
        )
        allowed = {"failed", "abandoned"} | {"retry": set(), "edit": {"new"}, "delete": {"new", "retried"}}[action]
        if entry.status not in allowed:
            with pytest.raises(Conflict):
                getattr(self.queue.actions, action)(self.ids[position], **changes)
            return
        getattr(self.queue.actions, action)(self.ids[position], **changes)
        if action == "retry":
            self._retry(entry)
        elif action == "delete":
            entry.status = "deleted"
        else:
            entry.priority, entry.postponed = priority, False

    @invariant()
    def agrees(self):
        items = list(self.queue.items())
        self.ids = [item.id for item in items]
        assert [(i.status, i.reference, i.priority, i.deadline, i.retry_number) for i in items] == [
            (e.status, e.reference, e.priority, e.deadline, e.retry_number) for e in self.entries
        ]
        statuses = Counter(entry.status for entry in self.entries)
        assert self.queue.counts() == {status: statuses[status] for status in Status}
        assert self.queue.count_ready(1000) == sum(e.status == "new" and not e.postponed for e in self.entries)


def test_the_life_cycle_of_items(db):
    names = (f"queue {n}" for n in itertools.count())
    run_state_machine_as_test(
        lambda: LifeCycle(db, next(names)), settings=settings(max_examples=40, stateful_step_count=40)
    )
