-- A search has three steps: one index gives candidate ids in order, `matching` tests the conditions that it could not,
-- and `items` reads the rows. Each query can be planned in only one way once `pin_plans` has run.

-- name: pin_plans
SELECT set_config(setting, 'off', true)
FROM unnest(ARRAY['enable_seqscan', 'enable_bitmapscan', 'enable_sort', 'enable_incremental_sort', 'enable_hashjoin',
                  'enable_nestloop', 'enable_memoize', 'jit']) setting
UNION ALL
SELECT set_config('max_parallel_workers_per_gather', '0', true);

-- name: stored
-- The kinds of queues.total, less what retention has removed.
SELECT queue_id, kind, sum(items)::bigint AS items FROM (
    SELECT queue_id, kind, items FROM queues.total
    UNION ALL
    SELECT queue_id, 'in_progress', cardinality(item_ids) FROM queues.lease
    UNION ALL
    SELECT queue_id, unnest(ARRAY[status::text, 'added']), -items FROM queues.removed
) parts WHERE queue_id = ANY (%(queues)s::integer[]) GROUP BY 1, 2;

-- name: from_items
-- It looks at no more than `window` items, unless that is NULL.
SELECT ARRAY(
    SELECT id FROM (
        SELECT * FROM queues.item WHERE queue_id = %(queue)s AND id > %(low)s AND id < %(high)s
        ORDER BY id {direction} LIMIT %(window)s
    ) i WHERE {conditions} LIMIT %(limit)s);

-- name: from_reference
-- With `=`, the primary key would give the same order, and could be chosen.
SELECT ARRAY(
    SELECT id FROM queues.item
    WHERE queue_id = %(queue)s AND reference BETWEEN %(reference)s AND %(reference)s AND id > %(low)s AND id < %(high)s
    ORDER BY reference {direction}, id {direction} LIMIT %(limit)s);

-- name: from_prefix
SELECT ARRAY(
    SELECT id FROM (
        SELECT id FROM queues.item
        WHERE queue_id = %(queue)s AND reference BETWEEN %(prefix)s AND %(prefix)s || chr(1114111)
        ORDER BY reference {direction} OFFSET 0
    ) i WHERE id > %(low)s AND id < %(high)s ORDER BY id {direction} LIMIT %(limit)s);

-- name: prefix_beyond
-- Empty unless more than `window` items have the prefix.
SELECT ARRAY(
    SELECT id FROM queues.item
    WHERE queue_id = %(queue)s AND reference BETWEEN %(prefix)s AND %(prefix)s || chr(1114111)
    ORDER BY reference OFFSET %(window)s LIMIT 1);

-- name: from_successful
SELECT ARRAY(
    SELECT item_id FROM queues.result r
    WHERE queue_id = %(queue)s AND status = 'successful' AND item_id > %(low)s AND item_id < %(high)s AND {conditions}
    ORDER BY item_id {direction} LIMIT %(limit)s);

-- name: from_unsuccessful
SELECT ARRAY(
    SELECT item_id FROM queues.result r
    WHERE queue_id = %(queue)s AND status <> 'successful' AND status BETWEEN %(one_status)s AND %(one_status)s
      AND item_id > %(low)s AND item_id < %(high)s AND {conditions}
    ORDER BY status {direction}, item_id {direction} LIMIT %(limit)s);

-- name: from_held
SELECT ARRAY(
    SELECT item_id FROM queues.held WHERE queue_id = %(queue)s AND item_id > %(low)s AND item_id < %(high)s
    ORDER BY item_id {direction} LIMIT %(limit)s);

-- name: from_unfinished
-- New items, found by passing over the others. Without its own ORDER BY, Postgres 15 sorts all the results.
SELECT ARRAY(
    SELECT id FROM (
        SELECT id FROM (
            SELECT id FROM queues.item WHERE queue_id = %(queue)s AND id > %(low)s AND id < %(high)s
            ORDER BY id {direction} LIMIT %(window)s
        ) i WHERE NOT EXISTS (
            SELECT FROM (
                SELECT item_id FROM queues.result WHERE queue_id = %(queue)s AND item_id > %(low)s AND item_id < %(high)s
                ORDER BY item_id {direction} OFFSET 0
            ) r WHERE item_id = i.id)
        ORDER BY id {direction} OFFSET 0
    ) unfinished
    WHERE id NOT IN (SELECT item_id FROM queues.held WHERE queue_id = %(queue)s) LIMIT %(limit)s);

-- name: from_line
-- New items, found by sorting the line.
SELECT ARRAY(
    SELECT item_id FROM (
        (SELECT item_id FROM queues.ready WHERE queue_id = %(queue)s AND item_id > %(low)s AND item_id < %(high)s
         ORDER BY rank, due {direction}, place {direction} OFFSET 0)
        UNION ALL
        SELECT item_id FROM queues.postponed WHERE queue_id = %(queue)s AND item_id > %(low)s AND item_id < %(high)s
    ) line ORDER BY item_id {direction} LIMIT %(limit)s);

-- name: from_postponed
SELECT ARRAY(
    SELECT item_id FROM queues.postponed
    WHERE queue_id = %(queue)s AND until > now() AND item_id > %(low)s AND item_id < %(high)s
    ORDER BY item_id {direction} LIMIT %(limit)s);

-- name: from_late
-- Unfinished items past either deadline. Their narrow rows have both.
SELECT ARRAY(
    SELECT item_id FROM (
        SELECT item_id FROM queues.unfinished(%(queue)s, now()) WHERE least(risk, due) <= now() OFFSET 0
    ) late WHERE item_id > %(low)s AND item_id < %(high)s ORDER BY item_id {direction} LIMIT %(limit)s);

-- name: from_reviews
SELECT ARRAY(
    SELECT item_id FROM queues.review v
    WHERE queue_id = %(queue)s AND item_id > %(low)s AND item_id < %(high)s AND {conditions}
    ORDER BY item_id {direction} LIMIT %(limit)s);

-- name: matching
WITH held AS MATERIALIZED (
    SELECT jsonb_object_agg(item_id, coalesce(job_id, 0)) AS jobs FROM queues.held WHERE queue_id = %(queue)s
)
SELECT ARRAY(
    SELECT i.id FROM queues.items_of(%(queue)s, %(candidates)s::bigint[]) i
    LEFT JOIN LATERAL (SELECT * FROM queues.result WHERE queue_id = %(queue)s AND item_id = i.id OFFSET 0) ended ON true
    LEFT JOIN LATERAL (
        SELECT * FROM queues.review WHERE ended.status <> 'successful' AND queue_id = %(queue)s AND item_id = i.id OFFSET 0
    ) v ON true,
    LATERAL (
        SELECT ended.ended_at, ended.failure_kind, ended.reason,
               coalesce(ended.job_id, ((SELECT jobs FROM held) ->> i.id::text)::bigint) AS job_id,
               coalesce(ended.status, CASE WHEN (SELECT jobs FROM held) ? i.id::text THEN 'in_progress'
                                           ELSE 'new' END::queues.status) AS status
    ) r
    WHERE {conditions});

-- name: items
-- Takes the queue, the ids, whether to give payloads, and a number of bytes. It stops after the row that may have
-- passed that number, which it marks as the last.
WITH held AS MATERIALIZED (
    SELECT jsonb_object_agg(item_id, token) AS tokens FROM queues.held WHERE queue_id = $1
), weighed AS (
    SELECT i.*, r.status, r.started_at, r.ended_at, r.worker, r.job_id, r.failure_kind, r.reason, r.details, r.output,
           r.analytics, weight, sum(weight) OVER (ROWS UNBOUNDED PRECEDING) AS running
    FROM queues.items_of($1, $2) i
    LEFT JOIN LATERAL (SELECT * FROM queues.result WHERE queue_id = $1 AND item_id = i.id OFFSET 0) r ON true,
    LATERAL (
        SELECT CASE WHEN $3 THEN queues.weight(i.data) + queues.weight(r.output) + queues.weight(r.analytics)
                                 + coalesce(octet_length(r.details), 0) ELSE 0 END AS weight
    ) size
)
SELECT w.id, coalesce(w.status::text, CASE WHEN l.token IS NULL THEN 'new' ELSE 'in_progress' END),
       reference, priority, deadline, risk_deadline, postpone_until, progress, retry_number, coalesce(chain_id, w.id),
       revision, created_at, created_by, coalesce(w.started_at, l.started_at), ended_at, coalesce(w.worker, l.worker),
       j.dag_id, j.run_id, failure_kind, reason, CASE WHEN $3 THEN details END, v.status, v.reviewer,
       CASE WHEN $3 THEN data::text WHEN pg_column_size(data) < 4000 THEN left(data::text, 200) END,
       CASE WHEN $3 THEN output::text END, CASE WHEN $3 THEN analytics::text END, running >= $4::float8
FROM weighed w
LEFT JOIN LATERAL (
    SELECT token, started_at, worker, job_id FROM queues.lease
    WHERE w.status IS NULL AND (SELECT tokens FROM held) ? w.id::text
      AND token = ((SELECT tokens FROM held) ->> w.id::text)::uuid OFFSET 0
) l ON true
LEFT JOIN LATERAL (
    SELECT dag_id, run_id FROM queues.job
    WHERE coalesce(w.job_id, l.job_id) IS NOT NULL AND id = coalesce(w.job_id, l.job_id) OFFSET 0
) j ON true
LEFT JOIN LATERAL (
    SELECT status, reviewer FROM queues.review WHERE w.status <> 'successful' AND queue_id = $1 AND item_id = w.id OFFSET 0
) v ON true
WHERE running - weight < $4::float8;

-- name: queue_of
SELECT q.name FROM queues.queue q, queues.items_of(q.id, ARRAY[%(id)s::bigint]);

-- name: queues_with_reference
SELECT ARRAY(
    SELECT q.id FROM unnest(%(queues)s::integer[]) q (id), LATERAL (
        SELECT FROM queues.item WHERE queue_id = q.id AND reference BETWEEN %(first)s AND %(last)s
        ORDER BY reference LIMIT 1
    ) found);

-- name: chain
-- All the attempts that this item is one of.
SELECT ARRAY(
    SELECT first.id UNION ALL
    (SELECT id FROM queues.item WHERE queue_id = %(queue)s AND chain_id BETWEEN first.id AND first.id ORDER BY chain_id)
    ORDER BY 1)
FROM (SELECT coalesce(chain_id, id) AS id FROM queues.items_of(%(queue)s, ARRAY[%(id)s::bigint])) first;
