import random

import pytest
from hypothesis import given, settings, strategies as st

from airflow_queue_trigger.model.prediction import ALWAYS, NEVER, SlaState, Taken, Waiting, predict


def simulate(waiting, taken, handling, workers, periods):
    """(end, deadline, risk deadline) of each covered item, found by ticking a clock and moving single items."""
    line = sorted(group._replace(size=1) for group in waiting for _ in range(group.size))
    ends = [(max(0, item.started_at + handling), item.deadline, item.risk_deadline) for item in sorted(taken)]
    busy_until = ([0] * (workers - len(ends)) + [end for end, _, _ in ends])[:workers]
    for tick in range(260):
        if not line:
            break
        if any(opens <= tick < closes for opens, closes in periods):
            for worker in range(workers):
                item = next((item for item in line if item.ready_at <= tick), None)
                if item and busy_until[worker] <= tick:
                    line.remove(item)
                    busy_until[worker] = tick + handling
                    ends.append((tick + handling, item.deadline, item.risk_deadline))
    ends += [(NEVER, item.deadline, item.risk_deadline) for item in line]
    return [entry for entry in ends if entry[1] < NEVER]


def random_queue(seed):
    chance = random.Random(seed)
    handling = chance.randint(1, 12)
    waiting = []
    for _ in range(chance.randint(1, 10)):
        ready_at = chance.choice([0, 0, chance.randint(1, 120)])
        deadline = ready_at + chance.randint(12, 130)
        risk_deadline = chance.choice([NEVER, deadline - chance.randint(1, 20)])
        size = chance.choice([1, 1, chance.randint(2, 12)])
        if chance.random() < 0.2:
            waiting.append(Waiting(chance.randint(0, 5), NEVER, NEVER, ready_at, size))
        else:
            waiting.append(Waiting(chance.randint(0, 2), deadline, risk_deadline, ready_at, size))
    taken = [
        Taken(-chance.randint(0, 15), chance.choice([NEVER, chance.randint(5, 60)]), chance.randint(0, 50))
        for _ in range(chance.choice([0, 0, 1, 4]))
    ]
    edges = [*sorted(chance.sample(range(80), 5)), 250]
    periods = chance.choice([ALWAYS, list(zip(edges[::2], edges[1::2], strict=True))])
    return waiting, taken, handling, periods


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(0, 6))
def test_counts_agree_with_an_item_by_item_simulation(seed, workers):
    waiting, taken, handling, periods = random_queue(seed)
    forecast = predict(waiting, taken, handling_time=handling, workers=workers, periods=periods)
    ends = simulate(waiting, taken, handling, workers, periods)
    late = sum(end > deadline for end, deadline, _ in ends)
    at_risk = sum(risk < end <= deadline for end, deadline, risk in ends)
    assert (forecast.in_sla, forecast.at_risk, forecast.late) == (len(ends) - late - at_risk, at_risk, late)


def test_the_stated_workers_meet_every_deadline_and_one_fewer_does_not():
    stated = set()
    for seed in range(300):
        waiting, taken, handling, periods = random_queue(seed)
        forecast = predict(waiting, taken, handling_time=handling, workers=1, periods=periods)
        if not forecast.due:
            continue
        for needed, limit in [(forecast.workers_needed, lambda d, _: d), (forecast.workers_needed_for_risk, min)]:

            def meets(workers, limit=limit, queue=(waiting, taken, handling), periods=periods):
                return all(end <= limit(*limits) for end, *limits in simulate(*queue, workers, periods))

            stated.add(needed)
            if needed is None:
                assert not meets(sum(group.size for group in waiting) + len(taken)), seed
            else:
                assert meets(needed), seed
                assert needed == 1 or not meets(needed - 1), seed
    assert stated >= {None, 1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    ("workers", "state", "counts"),
    [(1, SlaState.LATE, (3, 3, 4)), (2, SlaState.AT_RISK, (6, 4, 0)), (4, SlaState.IN_SLA, (10, 0, 0))],
)
def test_ten_items_of_ten_minutes_due_in_an_hour(workers, state, counts):
    forecast = predict([Waiting(0, 60, 30, size=10)], handling_time=10, workers=workers)
    assert (forecast.state, (forecast.in_sla, forecast.at_risk, forecast.late)) == (state, counts)
    assert (forecast.workers_needed, forecast.workers_needed_for_risk) == (2, 4)


def test_higher_priority_goes_first_even_when_it_is_not_due():
    assert predict([Waiting(0, NEVER, size=5), Waiting(1, 20)], handling_time=10, workers=1).workers_needed == 3


@pytest.mark.parametrize("handling_time", [10, None])
@pytest.mark.parametrize(("waiting", "taken"), [([Waiting(0, -1)], []), ([], [Taken(-5, -1)])])
def test_an_overdue_item_reads_over_capacity_with_no_figure(waiting, taken, handling_time):
    forecast = predict([*waiting, Waiting(0, 500)], taken, handling_time=handling_time, workers=9)
    assert forecast.state.label == "Over capacity"
    assert forecast.workers_needed is forecast.workers_needed_for_risk is None


def test_no_history_says_so():
    forecast = predict([Waiting(0, 60, size=3)], handling_time=None, workers=1)
    assert (forecast.state, forecast.due, forecast.late, forecast.workers_needed) == ("no_history", 3, None, None)


def test_nothing_due_needs_no_worker():
    forecast = predict([Waiting(4, NEVER, size=3)], handling_time=None, workers=0)
    assert (forecast.state, forecast.due, forecast.workers_needed) == (SlaState.IN_SLA, 0, 0)
