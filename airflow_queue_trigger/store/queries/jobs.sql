-- name: enter
WITH entered AS (
    INSERT INTO queues.job AS j (queue_id, dag_id, run_id, state, started_at, workers)
    SELECT id, %(dag_id)s, %(run_id)s, 'running', clock_timestamp(), ARRAY[%(task)s::text] FROM queues.queue
    WHERE id = %(queue)s
    ON CONFLICT (queue_id, dag_id, run_id) DO UPDATE
    SET state = 'running', finishing = false, ended_at = NULL, error = NULL, entries = j.entries + 1,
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
