import ast
import re
from pathlib import Path
from string import Formatter

import pytest
from jinja2 import Environment, nodes

import airflow_queue_trigger
from airflow_queue_trigger.model.calendars import WEEKDAYS
from airflow_queue_trigger.model.decisions import Reason
from airflow_queue_trigger.model.history import _SUMMARIES
from airflow_queue_trigger.model.items import FailureKind, Priority, ReviewStatus, Status
from airflow_queue_trigger.model.jobs import JobState
from airflow_queue_trigger.model.prediction import SlaState
from airflow_queue_trigger.model.scaling import Strategy
from airflow_queue_trigger.model.settings import RetentionAction
from airflow_queue_trigger.queues.alerts import Severity
from airflow_queue_trigger.web.pages.locale import CATALOGS, UNITS
from airflow_queue_trigger.web.pages.terms import TONES, english

PAGES = Path(airflow_queue_trigger.__file__).parent / "web" / "pages"
TEMPLATES = {path.name: Environment().parse(path.read_text()) for path in (PAGES / "templates").iterdir()}


def texts_in_use():
    texts = {english(term) for term in TONES} | {text for _, text in UNITS}
    for tree in TEMPLATES.values():
        texts |= {call.args[0].value for call in tree.find_all(nodes.Call) if getattr(call.node, "name", "") == "_"}
    for path in PAGES.glob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "say":
                texts |= {text.value for text in call.args if isinstance(text, ast.Constant)}
    return texts


def blanks(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_every_text_has_its_japanese_and_none_is_left_over():
    assert set(CATALOGS["ja"]) == texts_in_use()


def test_translations_fill_in_the_same_values():
    assert [text for text, japanese in CATALOGS["ja"].items() if blanks(text) != blanks(japanese)] == []


@pytest.mark.parametrize(
    "terms",
    [Status, Priority, FailureKind, ReviewStatus, Reason, JobState, SlaState, Strategy, RetentionAction, Severity],
)
def test_every_value_of_the_model_is_a_known_term(terms):
    assert {*terms, *WEEKDAYS, *_SUMMARIES} <= set(TONES)


@pytest.mark.parametrize("name", sorted(TEMPLATES))
def test_no_template_has_words_that_bypass_translation(name):
    markup = "".join(data.data for data in TEMPLATES[name].find_all(nodes.TemplateData))
    spoken = re.findall(r'(?:title|placeholder|aria-label)="([^"]*)"', markup)
    shown = re.sub(r"<[^>]*>|&#?\w+;|\b[\w-]+=\"[^\"]*\"", " ", markup)
    assert set(re.findall(r"[A-Za-z]{2,}", " ".join([shown, *spoken]))) <= {"Airflow", "customer", "id"}
