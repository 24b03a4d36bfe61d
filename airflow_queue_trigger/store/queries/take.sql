-- name: take
SELECT * FROM queues.take(NULL, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: settle_and_take
SELECT * FROM queues.take(queues.settle($1, $9, $10, $3, $11, $12, $13, $14, $15, $16, $17), $1, $2, $3, $4, $5, $6, $7, $8);

-- name: settle
SELECT queues.settle($1, $3, $4, $2, $5, $6, $7, $8, $9, $10, $11);

-- name: release_token
SELECT queues.settle(queue_id, token, item_ids, worker, 'released') FROM queues.lease WHERE token = %(token)s;

-- name: report
UPDATE queues.item SET progress = %(progress)s WHERE queue_id = %(queue)s AND id = %(id)s
  AND EXISTS (SELECT FROM queues.lease WHERE token = %(token)s AND %(id)s = ANY (item_ids) FOR KEY SHARE);

-- name: renew
UPDATE queues.lease SET expires_at = clock_timestamp() + length, suspected_at = NULL
WHERE token = ANY (%(tokens)s::uuid[])
RETURNING expires_at;

-- name: holding
SELECT token FROM queues.lease WHERE queue_id = %(queue)s AND %(id)s = ANY (item_ids) AND worker = %(worker)s;

-- name: held_by_run
SELECT l.token, l.item_ids FROM queues.lease l JOIN queues.job j ON j.id = l.job_id
WHERE j.queue_id = %(queue)s AND j.dag_id = %(dag_id)s AND j.run_id = %(run_id)s AND l.expires_at IS NULL
ORDER BY l.started_at;

-- name: rows
-- The item columns of queues.take().
SELECT id, data::text, reference, priority, deadline, risk_deadline, postpone_until, progress, retry_number, created_at,
       unchecked_schema_id
FROM queues.items_of(%(queue)s, %(ids)s::bigint[]);
