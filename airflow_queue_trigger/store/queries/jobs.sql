-- name: enter
-- A run that someone started by hand may try one item even during an outage. An expired job stays ended, and so
-- gets no items: its place under the cap has gone to another by the time that its DAG is back and its run goes on.
WITH entered AS (
    INSERT INTO queues.job AS j (queue_id, dag_id, run_id, state, started_at, workers, probe)
    SELECT id, %(dag_id)s, %(run_id)s, 'running', clock_timestamp(), ARRAY[%(task)s::text], true FROM queues.queue
    WHERE id = %(queue)s
    ON CONFLICT (queue_id, dag_id, run_id) DO UPDATE
    SET state = CASE WHEN j.state = 'expired' THEN j.state ELSE 'running' END,
        ended_at = CASE WHEN j.state = 'expired' THEN j.ended_at END, error = CASE WHEN j.state = 'expired' THEN j.error END,
        finishing = false, entries = j.entries + 1,
        started_at = CASE WHEN j.state = 'running' THEN j.started_at ELSE excluded.started_at END,
        workers = array_remove(j.workers, %(task)s::text) || excluded.workers
    RETURNING *
)
SELECT j.id, t.queue_id IS NOT NULL AS triggered,
       extract(epoch FROM j.started_at + t.stop_after + t.kill_after - clock_timestamp())::float8 AS seconds_to_kill,
       CASE WHEN j.decision_id IS NULL THEN pg_notify('queues', j.queue_id::text) END AS announced
FROM entered j JOIN queues.queue q ON q.id = j.queue_id
LEFT JOIN queues.trigger t ON t.queue_id = q.id AND q.dag_id = j.dag_id;

-- name: leave
UPDATE queues.job SET workers = array_remove(workers, %(task)s::text), finishing = workers <@ ARRAY[%(task)s::text]
WHERE id = %(id)s;

-- name: announce_leaving
SELECT queues.wake_trigger(queue_id, 'job_finishing') FROM queues.trigger
WHERE queue_id = %(queue)s AND reevaluate_on_completion AND strategy = 'tracked';

-- name: live
SELECT j.id, j.queue_id, j.dag_id, j.run_id, j.state, j.finishing, j.entries, j.took_at,
       extract(epoch FROM clock_timestamp() - j.created_at)::float8 AS age,
       extract(epoch FROM clock_timestamp() - coalesce(j.took_at, j.created_at))::float8 AS quiet_for
FROM queues.job j WHERE ended_at IS NULL AND state IN ('queued', 'running') ORDER BY dag_id, id;

-- name: next_to_launch
-- One job for each queue, so that a big decision cannot hold up the others. A job that a killed dispatcher left half
-- launched comes round again.
SELECT j.id, j.queue_id, j.dag_id, j.run_id, j.reason, q.name AS queue, t.conf
FROM (SELECT DISTINCT ON (queue_id) * FROM queues.job
      WHERE ended_at IS NULL AND state IN ('decided', 'launching') ORDER BY queue_id, id) j
JOIN queues.queue q ON q.id = j.queue_id LEFT JOIN queues.trigger t ON t.queue_id = j.queue_id
ORDER BY j.id DESC;

-- name: begin_launch
-- From here on its run may exist, so it can no longer be cancelled.
UPDATE queues.job SET state = 'launching' WHERE id = %(id)s AND state IN ('decided', 'launching');

-- name: launched
UPDATE queues.job SET state = 'queued' WHERE id = %(id)s AND state = 'launching';

-- name: started
UPDATE queues.job SET state = 'running', started_at = clock_timestamp() WHERE id = ANY (%(ids)s::bigint[]) AND state = 'queued';

-- name: end
UPDATE queues.job j SET state = %(state)s, ended_at = clock_timestamp(), error = %(error)s, workers = '{}'
WHERE id = %(id)s AND ended_at IS NULL AND entries = %(entries)s
RETURNING j.dag_id, j.took_at IS NOT NULL OR EXISTS (
    SELECT FROM queues.job other
    WHERE other.queue_id = j.queue_id AND other.took_at > j.created_at
      AND (other.ended_at IS NULL OR other.ended_at > j.created_at)
) AS anything_taken;

-- name: settle_held
SELECT queues.settle(queue_id, token, item_ids, NULL, %(outcome)s, p_reason => %(reason)s)
FROM (SELECT * FROM queues.lease WHERE job_id = %(id)s AND expires_at IS NULL FOR UPDATE) held;

-- name: cancel_unlaunched
-- All but the oldest few.
UPDATE queues.job SET state = 'cancelled', ended_at = clock_timestamp() WHERE state = 'decided' AND id IN (
    SELECT id FROM queues.job WHERE queue_id = %(queue)s AND ended_at IS NULL AND state = 'decided' ORDER BY id OFFSET %(keep)s);

-- name: decide
-- The time in the run id keeps it apart from the runs of a queue database that was made afresh.
INSERT INTO queues.job (id, queue_id, dag_id, run_id, decision_id, reason, state, probe) OVERRIDING SYSTEM VALUE
SELECT id, %(queue)s, %(dag_id)s, 'queue__' || to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') || '__' || id,
       %(decision)s, %(reason)s, 'decided', %(probe)s
FROM (SELECT nextval(pg_get_serial_sequence('queues.job', 'id')) AS id FROM generate_series(1, %(count)s)) ids;

-- name: recent
SELECT id, dag_id, run_id, state, decision_id, finishing, created_at, started_at, ended_at, error FROM queues.job
WHERE queue_id = %(queue)s AND (NOT %(live)s OR ended_at IS NULL) ORDER BY id DESC LIMIT %(limit)s;

-- name: of_decisions
SELECT id, dag_id, run_id, state, decision_id, finishing, created_at, started_at, ended_at, error
FROM unnest(%(ids)s::bigint[]) wanted, LATERAL (
    SELECT * FROM queues.job WHERE decision_id = wanted ORDER BY id LIMIT %(each)s) j;

-- name: claim_duty
INSERT INTO queues.dispatcher AS d (name, serving, seen_at) VALUES (%(name)s, %(serving)s, clock_timestamp())
ON CONFLICT (only_row) DO UPDATE SET name = excluded.name, serving = excluded.serving, seen_at = excluded.seen_at
WHERE d.name = excluded.name OR (excluded.serving AND NOT d.serving) OR d.seen_at < excluded.seen_at - interval '10 seconds';
