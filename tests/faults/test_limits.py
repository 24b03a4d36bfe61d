import json
import subprocess
import sys
from pathlib import Path

from hypothesis import given, settings, strategies as st

from airflow_queue_trigger.model.errors import InvalidInput
from airflow_queue_trigger.model.filters import FILTER_NAMES, ItemFilter


def test_input_past_each_limit_is_refused_quickly_under_a_memory_cap(dsn, tmp_path):
    command = [sys.executable, "-m", "tests.faults.past_limits", dsn, tmp_path]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stdout + result.stderr
    outcomes = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(outcomes) > 30
    assert [
        (name, outcome, seconds) for name, outcome, seconds in outcomes if outcome != "refused" or seconds > 5
    ] == []


PIECES = [*"\0\ud800%_\\'\",=.-+ 0９²{}", "a", "new", "high", "true", "2027/3/4", "9" * 30, "-7d", "0001-01-01"]


@settings(max_examples=300)
@given(
    st.dictionaries(
        st.sampled_from(FILTER_NAMES), st.lists(st.sampled_from(PIECES), max_size=4).map("".join), max_size=2
    )
)
def test_any_typed_filter_is_searched_by_or_refused_with_its_field(queue, typed):
    try:
        where = ItemFilter.from_strings(typed, "Asia/Tokyo")
    except InvalidInput as refusal:
        assert refusal.field in typed
    else:
        assert list(queue.items(where)) == []
