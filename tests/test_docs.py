"""The manual's code runs, its links lead somewhere, and its reference names every setting."""

import re
from pathlib import Path

import pytest

from airflow_queue_trigger.model.settings import QUEUE_SETTINGS
from airflow_queue_trigger.model.triggers import TRIGGER_SETTINGS
from airflow_queue_trigger.provider.info import OPTIONS

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if PYTHON.search(text)])
def test_the_python_on_a_page_runs(page, db, dsn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text("\n".join(PYTHON.findall(PAGES[page])))
    exec(compile(script.read_text(), script, "exec"), {"db": db, "DSN": dsn, "__name__": "page"})


def anchors(text):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.+)", text, re.MULTILINE)
    }


def test_links_lead_somewhere():
    broken = []
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (ROOT / page).parent / path if path else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
                broken.append((page, path, anchor))
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page != "README.md" and f"({page})" not in PAGES["README.md"]] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [("reference/queues", QUEUE_SETTINGS), ("reference/triggers", TRIGGER_SETTINGS), ("operating", OPTIONS)],
)
def test_every_setting_is_documented(page, names):
    assert [name for name in names if f"`{name}`" not in PAGES[f"docs/{page}.md"]] == []
