"""The name and colour of each status, reason and kind that the pages show."""

_BY_TONE = {
    "good": "successful succeeded verified in_sla on backlog falling_behind max_wait probe",
    "bad": "failed error late overdue over_capacity dag_missing outage vanished trigger_refused application",
    "warn": "retried warning at_risk predicted_miss paused queue_paused dag_paused backing_off switched_off expired "
    "late_result high business",
    "abandoned": "abandoned",
    "busy": "in_progress running started covered at_maximum",
    "info": "new info in_review added cloned assigned reopened decided launching queued",
    "plain": "deleted none normal low no_history nothing_ready below_minimum non_working_time cancelled postponed "
    "released edited unassigned archive delete tracked pending active created changed switched_on queue_resumed "
    "items_added time_came job_ended job_finishing calendar_changed recheck reference priority deadline postpone data "
    "risk_deadline postpone_until ignore monday tuesday wednesday thursday friday saturday sunday",
}
TONES = {term: tone for tone, terms in _BY_TONE.items() for term in terms.split()}
_IRREGULAR = {
    "in_sla": "In SLA",
    "dag_missing": "DAG missing",
    "dag_paused": "DAG paused",
    "max_wait": "Waited long enough",
    "probe": "Trying one item",
    "non_working_time": "Non-working time",
    "ignore": "Not used",
    "risk_deadline": "At risk from",
    "postpone_until": "Postponed until",
    "archive": "Archive them",
    "delete": "Delete them",
    "pending": "Pending jobs only",
    "active": "Pending and running jobs",
}


def english(term: str) -> str:
    return _IRREGULAR.get(term) or term.replace("_", " ").capitalize()
