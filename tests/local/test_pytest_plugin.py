import re
import subprocess
import sys
from pathlib import Path

HOW_TO = Path(__file__).parents[2] / "docs" / "how-to" / "test-handlers.md"
MORE_TESTS = """
import sys

def test_each_test_starts_empty(airflow_queue, airflow_queue_db):
    assert [queue.name for queue in airflow_queue_db.queues()] == ["test"]
    assert list(airflow_queue.items()) == []

@pytest.mark.airflow_queue(invoices, max_retries=5)
def test_the_marker_overrides_the_definition(airflow_queue):
    assert (airflow_queue.settings.unique_references, airflow_queue.settings.max_retries) == (True, 5)

def test_airflow_was_never_imported():
    assert "airflow" not in sys.modules
"""


def run_pytest(folder, source):
    (folder / "test_mine.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--strict-markers", f"--basetemp={folder / 'temp'}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_the_how_to_passes_in_a_project_with_no_set_up(tmp_path):
    example = re.search(r"```python\n(.*?)```", HOW_TO.read_text(), re.DOTALL)[1]
    assert " 4 passed in " in run_pytest(tmp_path, example + MORE_TESTS)


def test_projects_that_do_not_use_the_fixtures_load_no_driver(tmp_path):
    source = """
import sys

def test_modules():
    assert "airflow_queue_trigger.testing" in sys.modules
    assert "psycopg" not in sys.modules
"""
    assert " 1 passed in " in run_pytest(tmp_path, source)
