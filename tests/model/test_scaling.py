from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, strategies as st

from airflow_queue_trigger import InvalidSetting
from airflow_queue_trigger.model.decisions import backoff
from airflow_queue_trigger.model.scaling import Load, Rule, Strategy, jobs_to_start
from airflow_queue_trigger.model.triggers import TriggerSettings


@pytest.mark.parametrize(
    ("rule", "load", "pending", "active", "tracked"),
    [
        ((31, 3, 10), Load(ready=60), 3, 3, 3),
        ((1, 1000, 1), Load(ready=1100), 1000, 1000, 1000),
        ((1, 1000, 1), Load(ready=700, pending=600, running=200), 100, 0, 0),
        ((1, 1000, 1), Load(ready=700, pending=700, running=200, busy=200), 0, 0, 0),
        ((1, 1000, 1), Load(ready=700, pending=500, running=200, busy=200), 200, 0, 200),
        ((31, 3, 10), Load(ready=30), 0, 0, 0),
        ((1, 3, 1), Load(ready=1, running=1, finishing=1), 1, 0, 1),
    ],
)
def test_worked_examples(rule, load, pending, active, tracked):
    started = [jobs_to_start(Rule(*rule, strategy), load) for strategy in ("pending", "active", "tracked")]
    assert started == [pending, active, tracked]


def test_three_items_a_second_for_twenty_seconds():
    rule = Rule(31, 3, 10, "active")
    starts, ready, added, ready_at_start, second = [], 0, 0, 0, 0
    while second < 20 or ready:
        second += 1
        ready -= min(ready, len(starts))
        if second <= 20:
            ready, added = ready + 3, added + 3
            load = Load(ready, running=len(starts), added_since_start=added, ready_at_start=ready_at_start)
            if count := jobs_to_start(rule, load):
                starts, added, ready_at_start = starts + [second] * count, 0, ready
    assert (starts, second) == ([11, 15, 19], 35)


@pytest.mark.parametrize(
    ("change", "starts"),
    [
        ({}, 1),
        ({"added_since_start": 9}, 0),
        ({"ready_at_start": 5}, 0),
        ({"busy": 0}, 0),
        ({"pending": 1}, 0),
        ({"running": 3, "busy": 3}, 0),
    ],
)
def test_falling_behind_needs_every_condition(change, starts):
    load = {"ready": 5, "running": 1, "busy": 1, "added_since_start": 10, "ready_at_start": 4} | change
    assert jobs_to_start(Rule(1, 3, 10), Load(**load)) == starts


small = st.integers(0, 30)
rules = st.builds(Rule, st.integers(1, 20), st.integers(1, 12), st.integers(1, 9), st.sampled_from(Strategy))


@st.composite
def loads(draw):
    idle, busy, finishing = draw(st.integers(0, 4)), draw(st.integers(0, 4)), draw(st.integers(0, 4))
    return Load(
        draw(st.integers(0, 300)),
        draw(st.integers(0, 4)),
        idle + busy + finishing,
        busy,
        finishing,
        draw(small),
        draw(small),
    )


@given(rules, loads())
def test_the_cap_holds_and_deciding_again_starts_nothing(rule, load):
    start = jobs_to_start(rule, load)
    counted = load.pending + (0 if rule.strategy == "pending" else load.running)
    assert 0 <= start <= max(0, rule.max_jobs - counted)
    assert jobs_to_start(rule, Load(**vars(load) | {"pending": load.pending + start})) == 0


@given(rules, loads())
def test_counting_may_stop_at_saturation(rule, load):
    bounded = Load(**vars(load) | {"ready": min(load.ready, rule.saturation)})
    assert jobs_to_start(rule, bounded) == jobs_to_start(rule, load)


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"max_jobs": 2}, "items_per_job"),
        ({"min_items": 0}, "min_items"),
        ({"max_jobs": True}, "max_jobs"),
        ({"strategy": "eager"}, "strategy"),
        ({"max_wait": 5}, "max_wait"),
        ({"conf": {"queue": "x"}}, "conf"),
        ({"conf": {"x": float("nan")}}, "conf"),
        ({"kill_after": timedelta(1)}, "kill_after"),
        ({"disable_at": datetime(2030, 1, 1)}, "disable_at"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"max_job": 1}, "max_job"),
    ],
)
def test_impossible_settings_are_refused_by_name(settings, field):
    TriggerSettings().changed(disable_at=datetime(2030, 1, 1, tzinfo=UTC))
    with pytest.raises(InvalidSetting) as caught:
        TriggerSettings().changed(**settings)
    assert caught.value.field == field


def test_backoff_doubles_up_to_the_recheck_interval():
    waits = [backoff(earlier, timedelta(minutes=30)).total_seconds() for earlier in (0, 1, 2, 9, 10_000)]
    assert waits == [5, 10, 20, 1800, 1800]
