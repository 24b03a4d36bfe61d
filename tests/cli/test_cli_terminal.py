import argparse
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import yaml

from airflow_queue_trigger.cli.commands import build_parser
from airflow_queue_trigger.localdb import free_port

PROGRAM = Path(sys.executable).with_name("airflow-queues")
NASTY = "[red]x[/red] :smile: \x1b[2J\x9b\x07\r\t\x85\u202e"


def all_parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from all_parsers(command)


def test_every_help_has_examples_that_parse():
    root = build_parser("airflow-queues")
    for parser in all_parsers(root):
        examples = parser.format_help().partition("\nexamples:\n")[2].splitlines()
        assert examples, parser.prog
        for example in examples:
            assert example.strip().startswith(parser.prog)
            root.parse_args(shlex.split(example.partition(" | ")[0])[1:])


def test_the_reference_page_has_every_command():
    page = (Path(__file__).parents[2] / "docs/reference/cli.md").read_text()
    commands = [parser.prog.partition(" ")[2] for parser in all_parsers(build_parser("q"))]
    assert [command for command in commands if f"`{command}" not in page] == []


def test_users_text_stays_text(cli, queue):
    item = queue.add({NASTY: NASTY}, reference=NASTY)
    queue.claim().fail(NASTY, details=NASTY)
    queue.comments.add(item, NASTY + "!")
    for output in ("table", "plain", "json", "yaml"):
        for command in (["items", "invoices"], ["show", item], ["review", "failures"], ["comment", "list", item]):
            out = cli(*command, "-o", output)
            assert "[red]x[/red] :smile:" in out
            assert not set(out) & set("\x1b\x9b\x07\r\x85\u202e")
    as_json = json.loads(cli("items", "invoices", "-o", "json"))
    assert as_json[0]["data"] == {NASTY: NASTY}
    assert yaml.safe_load(cli("items", "invoices", "-o", "yaml")) == as_json
    assert {line.count("\t") for line in cli("items", "invoices", "-o", "plain").splitlines()} == {7}


@pytest.mark.parametrize("password", ["hunter2", "x@hunter2", "hunter2/x", "hunter2%zz", "hunter2 x"])
def test_passwords_are_never_printed(cli, password):
    dsn = f"postgresql://user:{password}@127.0.0.1:{free_port()}/app"
    for arguments in (
        ["list", "--dsn", dsn],
        ["doctor", "--dsn", dsn],
        [dsn, "list"],
        ["list", "--dns", dsn],
        ["info", dsn],
    ):
        result = cli.run(*arguments)
        assert result.status
        assert "hunter2" not in result.out + result.err


def test_with_a_dsn_airflow_is_not_imported(dsn, queue):
    command = [sys.executable, "-X", "importtime", PROGRAM, "list", "--dsn", dsn]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "invoices" in result.stdout
    assert "psycopg" in imported
    assert not imported & {"airflow", "pendulum", "jsonschema", "yaml"}


def test_a_closed_pipe_ends_quietly(dsn, queue):
    queue.add_many({"text": "x" * 1000} for _ in range(500))
    command = [PROGRAM, "items", "invoices", "-o", "plain", "--dsn", dsn]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def allow_interrupts():
    """Tests that were started in the background pass an ignored SIGINT on."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_an_import_shows_progress_and_ctrl_c_adds_nothing(dsn, queue, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("Reference\nA\n")
    screen, terminal = pty.openpty()
    with psycopg.connect(dsn) as blocker:
        blocker.execute("LOCK queues.ready IN EXCLUSIVE MODE")
        command = [PROGRAM, "import", "invoices", path, "--dsn", dsn]
        with subprocess.Popen(
            command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, preexec_fn=allow_interrupts
        ) as process:
            os.close(terminal)
            shown = b""
            while b"100%" not in shown:
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            while b"Interrupted" not in shown:
                shown += os.read(screen, 4096)
            assert process.wait() == 130
    os.close(screen)
    assert b"Traceback" not in shown
    assert not list(queue.items())
