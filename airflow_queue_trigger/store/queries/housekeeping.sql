-- name: remove_expired
SELECT queues.remove_expired(%(queue)s, %(ids)s::bigint[]);

-- name: archived
-- A few megabytes of it.
SELECT * FROM (
    SELECT *, sum(weight) OVER (ROWS UNBOUNDED PRECEDING) - weight AS earlier FROM (
        SELECT *, queues.weight(data) + queues.weight(output) + queues.weight(analytics) + queues.weight(events)
                  + coalesce(octet_length(details), 0) AS weight
        FROM queues.archive
        WHERE queue_id = %(queue)s AND id > %(after)s AND id <= %(last)s
          AND (%(reference)s::text IS NULL OR reference BETWEEN %(reference)s AND %(reference)s)
        ORDER BY {order} LIMIT 500
    ) weighed
) running WHERE earlier < 16000000;

-- name: receipts
DELETE FROM queues.receipt WHERE expires_at < now();

-- name: minute_rollups
DELETE FROM queues.rollup WHERE grain = 'minute' AND queue_id = %(queue)s AND bucket < now() - %(kept)s::interval;

-- name: jobs
WITH old AS MATERIALIZED (
    SELECT id FROM queues.job WHERE queue_id = %(queue)s AND ended_at < now() - %(kept)s::interval
)
DELETE FROM queues.job WHERE EXISTS (SELECT FROM old) AND ended_at < now() - %(kept)s::interval AND id = ANY (ARRAY(
    SELECT id FROM old
    EXCEPT SELECT job_id FROM queues.result WHERE queue_id = %(queue)s AND job_id IS NOT NULL
    EXCEPT SELECT job_id FROM queues.lease WHERE queue_id = %(queue)s
    EXCEPT SELECT (detail ->> 'job_id')::bigint FROM queues.event
           WHERE queue_id = %(queue)s AND kind IN ('postponed', 'released')));
