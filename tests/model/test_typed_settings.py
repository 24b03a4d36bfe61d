from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, strategies as st

from airflow_queue_trigger import InvalidSetting
from airflow_queue_trigger.model.settings import QueueSettings
from airflow_queue_trigger.model.triggers import TriggerSettings
from airflow_queue_trigger.model.typed_settings import (
    read_queue_settings,
    read_trigger_settings,
    write_queue_settings,
    write_trigger_settings,
)

durations = st.integers(1, 10**10).map(lambda milliseconds: timedelta(milliseconds=milliseconds))


@given(
    st.builds(
        QueueSettings,
        description=st.sampled_from(["", "none", "請求書"]),
        paused=st.booleans(),
        max_retries=st.integers(0, 50),
        retry_backoff=st.floats(1, 10),
        lease=durations,
        sla=st.none() | durations,
        data_schema=st.sampled_from([None, {}, {"maximum": 0.1, "title": "金額"}]),
    )
)
def test_queue_settings_read_back_equal(settings):
    assert QueueSettings().changed(**read_queue_settings(write_queue_settings(settings))) == settings


def test_trigger_settings_read_back_equal_in_an_hour_that_happens_twice():
    moment = datetime(2027, 11, 7, 6, 30, tzinfo=UTC)
    settings = TriggerSettings(reevaluate_on_completion=False, conf={"a": [1]}, disable_at=moment)
    read = TriggerSettings().changed(**read_trigger_settings(write_trigger_settings(settings, "America/New_York")))
    assert read.disable_time("America/New_York") == moment
    assert read.changed(disable_at=moment) == settings


def test_blank_and_none_clear_and_absent_is_left_alone():
    assert read_queue_settings({"sla": " None ", "lease": "", "paused": None}) == {"sla": None, "lease": None}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lease", "5"),
        ("max_retries", "1.5"),
        ("paused", "maybe"),
        ("retry_backoff", "x"),
        ("data_schema", "{"),
        ("slaa", "1h"),
    ],
)
def test_errors_name_their_field(name, text):
    with pytest.raises(InvalidSetting) as raised:
        read_queue_settings({name: text})
    assert raised.value.field == name
