import json
from typing import NamedTuple

import pytest

from airflow_queue_trigger.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Cli:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *arguments):
        status = main([str(argument) for argument in arguments])
        return Result(status, *self._capsys.readouterr())

    def __call__(self, *arguments):
        """What a command that must succeed printed."""
        result = self.run(*arguments)
        assert result.status == 0, result
        return result.out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--output", "json"))

    def error(self, *arguments):
        """The message of a command that must fail."""
        result = self.run(*arguments)
        assert result.status in (1, 2), result
        return result.err


@pytest.fixture
def cli(dsn, capsys, monkeypatch):
    monkeypatch.setenv("AIRFLOW_QUEUES_DSN", dsn)
    return Cli(capsys)


@pytest.fixture
def failed(queue):
    """The ids of three failed items: two for one reason, and one for another."""
    ids = []
    for number, reason in enumerate(("Bad IBAN", "Bad IBAN", "Timeout")):
        ids.append(queue.add({"n": number}, reference=f"F-{number}"))
        queue.claim().fail(reason)
    return ids
