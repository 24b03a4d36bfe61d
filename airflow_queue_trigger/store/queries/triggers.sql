-- name: read
-- Everything that a decision needs but the counts.
SELECT t.*, q.name AS queue, q.dag_id, q.paused AS queue_paused, c.name AS calendar, now,
       coalesce(t.timezone, c.timezone, q.timezone) AS zone,
       queues.next_working_time(t.calendar_id, now) AS working_from,
       t.declared_at < now - interval '30 seconds' AS lapsed
FROM queues.trigger t JOIN queues.queue q ON q.id = t.queue_id LEFT JOIN queues.calendar c ON c.id = t.calendar_id,
     clock_timestamp() now
WHERE %(queue)s::integer IS NULL OR t.queue_id = %(queue)s ORDER BY q.name_key;

-- name: lock
-- A holder whose machine freezes or vanishes would otherwise keep the lock until TCP gives up, hours later.
SELECT set_config('idle_in_transaction_session_timeout', '10s', true)
FROM queues.trigger WHERE queue_id = %(queue)s FOR NO KEY UPDATE;

-- name: promote
SELECT queues.promote(%(queue)s);

-- name: load
-- One statement, so that an item is counted as ready or as held, never as both or neither.
WITH jobs AS (
    SELECT count(*) FILTER (WHERE state <> 'running') AS pending,
           count(*) FILTER (WHERE state = 'decided') AS unlaunched,
           count(*) FILTER (WHERE state = 'running') AS running,
           count(*) FILTER (WHERE state = 'running' AND finishing) AS finishing,
           count(*) FILTER (WHERE state = 'running' AND NOT finishing
                            AND id IN (SELECT job_id FROM queues.lease WHERE queue_id = %(queue)s)) AS busy
    FROM queues.job WHERE queue_id = %(queue)s AND ended_at IS NULL AND dag_id = %(dag_id)s
), totals AS (
    SELECT coalesce(sum(items) FILTER (WHERE kind = 'added'), 0)::bigint AS added,
           coalesce(sum(items), 0)::bigint AS arrivals
    FROM queues.total WHERE queue_id = %(queue)s AND kind IN ('added', 'requeued')
)
SELECT jobs.*, totals.*, queues.count_ready(%(queue)s, %(limit)s) AS ready,
       (SELECT until FROM queues.postponed WHERE queue_id = %(queue)s ORDER BY until LIMIT 1) AS next_due
FROM jobs, totals;

-- name: waiting_since
-- Asked only while fewer than min_items are ready.
SELECT min(greatest(created_at, postpone_until))
FROM queues.items_of(%(queue)s, ARRAY(
    SELECT item_id FROM queues.ready WHERE queue_id = %(queue)s ORDER BY rank, due, place LIMIT %(limit)s));

-- name: loads
-- The two queries above, for several triggers.
SELECT counts.*, CASE WHEN counts.ready < asked.waiting_below THEN ({waiting_since}) END AS waiting_since
FROM unnest(%(queues)s::integer[], %(dag_ids)s::text[], %(limits)s::integer[], %(waiting_below)s::integer[])
         WITH ORDINALITY asked (queue, dag_id, cap, waiting_below, position),
     LATERAL ({load}) counts
ORDER BY asked.position;

-- name: look
-- What the dispatcher needs to know of every trigger, and whether any job is live.
WITH arrived AS (
    SELECT queue_id, sum(items) AS items FROM queues.total WHERE kind IN ('added', 'requeued') GROUP BY queue_id
), looked AS (
    SELECT t.queue_id, t.listening, t.wake_at,
           CASE WHEN t.wake_cause IS NOT NULL THEN t.wake_cause
                WHEN coalesce(a.items, 0) <> t.seen_arrivals THEN 'items_added'
                WHEN t.wake_at <= clock_timestamp() THEN 'time_came' END AS cause
    FROM queues.trigger t LEFT JOIN arrived a USING (queue_id)
)
SELECT coalesce(json_object_agg(queue_id, cause) FILTER (WHERE cause IS NOT NULL), '{}') AS due,
       coalesce(array_agg(queue_id) FILTER (WHERE listening), '{}') AS listening,
       extract(epoch FROM min(wake_at) FILTER (WHERE cause IS NULL) - clock_timestamp())::float8 AS seconds_to_wake,
       EXISTS (SELECT FROM queues.job WHERE ended_at IS NULL) AS any_live
FROM looked;

-- name: wake_all
UPDATE queues.trigger SET wake_cause = 'recheck' WHERE queue_id IN (
    SELECT queue_id FROM queues.trigger ORDER BY queue_id FOR NO KEY UPDATE);

-- name: insert
INSERT INTO queues.trigger (queue_id, {columns}) VALUES (%(queue)s, {values});

-- name: update
UPDATE queues.trigger SET ({columns}) = ROW({values}) WHERE queue_id = %(queue)s;

-- name: evaluated
UPDATE queues.trigger
SET wake_cause = NULL, wake_at = %(wake_at)s, listening = %(listening)s, seen_arrivals = %(arrivals)s,
    dag_problem = %(dag_problem)s,
    added_at_start = CASE WHEN %(started)s THEN %(added)s ELSE added_at_start END,
    ready_at_start = CASE WHEN %(started)s THEN %(ready)s ELSE ready_at_start END
WHERE queue_id = %(queue)s;

-- name: successes
SELECT coalesce(sum(items), 0)::bigint FROM queues.total WHERE queue_id = %(queue)s AND kind = 'successful';

-- name: record_decision
-- A run of decisions that start nothing, for one reason, is kept as its latest.
WITH latest AS (
    SELECT id, started, reason FROM queues.decision WHERE queue_id = %(queue)s ORDER BY id DESC LIMIT 1
), dropped AS (
    DELETE FROM queues.decision WHERE queue_id = %(queue)s AND (
        id = (SELECT id FROM latest WHERE started = 0 AND reason = %(reason)s)
        OR id <= (SELECT id FROM queues.decision WHERE queue_id = %(queue)s ORDER BY id DESC OFFSET 199 LIMIT 1))
)
INSERT INTO queues.decision (queue_id, cause, reason, started, load)
VALUES (%(queue)s, %(cause)s, %(reason)s, %(started)s, %(load)s) RETURNING id;

-- name: decisions
SELECT * FROM queues.decision WHERE queue_id = %(queue)s ORDER BY id DESC LIMIT %(limit)s;

-- name: begin_episode
WITH begun AS (
    UPDATE queues.trigger SET episodes = episodes || %(episode)s::text
    WHERE queue_id = %(queue)s AND %(episode)s <> ALL (episodes) RETURNING queue_id
)
SELECT queues.raise_alert(queue_id, %(kind)s, %(severity)s, %(message)s) FROM begun;

-- name: end_episode
UPDATE queues.trigger SET episodes = array_remove(episodes, %(episode)s::text)
WHERE queue_id = %(queue)s AND %(episode)s = ANY (episodes);

-- name: dag_found
UPDATE queues.trigger SET dag_problem = NULL, episodes = array_remove(episodes, 'dag_missing')
WHERE queue_id = %(queue)s AND (dag_problem IS NOT NULL OR 'dag_missing' = ANY (episodes));

-- name: alert
SELECT queues.raise_alert(%(queue)s, %(kind)s, %(severity)s, %(message)s);

-- name: set_dag
UPDATE queues.queue SET dag_id = %(dag_id)s, version = version + 1 WHERE id = %(queue)s AND dag_id IS DISTINCT FROM %(dag_id)s;

-- name: delete
WITH gone AS (DELETE FROM queues.trigger WHERE queue_id = %(queue)s)
UPDATE queues.queue SET dag_id = NULL, version = version + 1 WHERE id = %(queue)s AND sla IS NULL;

-- name: renew
-- Returns the positions of the declarations that still stand.
WITH standing AS (
    SELECT t.queue_id, given.position
    FROM unnest(%(keys)s::text[], %(dag_ids)s::text[]) WITH ORDINALITY given (key, dag_id, position)
    JOIN queues.queue q ON (q.name_key, q.dag_id) = (given.key, given.dag_id)
    JOIN queues.trigger t ON t.queue_id = q.id AND t.declaration IS NOT NULL
), renewed AS (
    UPDATE queues.trigger SET declared_at = clock_timestamp() WHERE queue_id IN (
        SELECT queue_id FROM queues.trigger WHERE queue_id IN (SELECT queue_id FROM standing) FOR NO KEY UPDATE SKIP LOCKED)
)
SELECT (position - 1)::integer AS position FROM standing;

-- name: alert_unless_open
SELECT queues.raise_alert(%(queue)s, %(kind)s, 'error', %(message)s) WHERE NOT EXISTS (
    SELECT FROM queues.alert WHERE queue_id = %(queue)s AND message = %(message)s AND acknowledged_at IS NULL);
