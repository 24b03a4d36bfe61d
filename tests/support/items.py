"""Items in known states, and a recount to hold the tallies to."""

from collections import Counter

from psycopg.sql import SQL

from airflow_queue_trigger import NewItem, Status


def sql(db, text, **params):
    with db.store.transaction() as session:
        cursor = session.conn.execute(SQL(text), params)
        return cursor.fetchall() if cursor.description else None


def item_that_is(queue, status, reference=None, reason="Refused"):
    """Returns its id. One in progress keeps its lease for a minute."""
    if status in ("new", "deleted"):
        item_id = queue.add({"n": 1}, reference=reference)
        if status == "deleted":
            queue.actions.delete(item_id)
        return item_id

    taken = queue.add_and_claim(NewItem({"n": 1}, reference), renew=False, worker="robot")
    if status == "successful":
        taken.succeed()
    elif status == "abandoned":
        abandon(queue, taken.id)
    elif status in ("failed", "retried"):
        taken.fail(reason, kind="business")
    if status == "retried":
        queue.actions.retry(taken.id)
    return taken.id


def abandon(queue, item_id):
    sql(
        queue.db,
        "SELECT queues.settle(queue_id, token, item_ids, NULL, 'abandoned', p_reason => 'Lapsed') "
        "FROM queues.lease WHERE %(id)s = ANY (item_ids)",
        id=item_id,
    )


def assert_counts_exact(queue):
    recount = Counter(item.status for item in queue.items())
    assert queue.counts() == {status: recount[status] for status in Status}
    [(in_line,)] = sql(
        queue.db,
        "SELECT (SELECT count(*) FROM queues.ready WHERE queue_id = %(q)s)"
        " + (SELECT count(*) FROM queues.postponed WHERE queue_id = %(q)s)",
        q=queue.id,
    )
    assert in_line == recount[Status.NEW]
