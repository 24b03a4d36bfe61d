-- The key that each item has in `ready`, whether or not it is there now.
CREATE OR REPLACE VIEW queues.line AS
SELECT queue_id, queues.rank(priority, deadline) AS rank, coalesce(deadline, 'infinity') AS due,
       coalesce(place, id) AS place, id AS item_id, risk_deadline, postpone_until, reference
FROM queues.item;

CREATE OR REPLACE VIEW queues.held AS
SELECT queue_id, unnest(item_ids) AS item_id, token, job_id, worker, started_at, expires_at FROM queues.lease;

-- Exact counts since each queue began. Sum the rows of a kind.
CREATE OR REPLACE VIEW queues.total AS
SELECT queue_id, kind, items, handled, seconds FROM queues.rollup WHERE grain = 'all'
UNION ALL
SELECT queue_id, kind, items, handled, seconds FROM queues.tally;

-- Items with their status, for people and for plain SQL.
CREATE OR REPLACE VIEW queues.items AS
SELECT i.queue_id, i.id, q.name AS queue,
       coalesce(r.status, CASE WHEN h.item_id IS NULL THEN 'new' ELSE 'in_progress' END::queues.status) AS status,
       i.data, i.reference, (ARRAY['high', 'normal', 'low'])[i.priority + 1] AS priority,
       i.deadline, i.risk_deadline, i.postpone_until, i.progress, i.retry_number,
       coalesce(i.chain_id, i.id) AS chain_id, i.revision, i.created_at, i.created_by,
       coalesce(r.started_at, h.started_at) AS started_at, r.ended_at, coalesce(r.worker, h.worker) AS worker,
       j.dag_id, j.run_id, r.output, r.analytics, r.failure_kind, r.reason, r.details,
       coalesce(v.status, 'none') AS review_status, v.reviewer
FROM queues.item i
JOIN queues.queue q ON q.id = i.queue_id
LEFT JOIN queues.result r ON r.queue_id = i.queue_id AND r.item_id = i.id
LEFT JOIN queues.held h ON h.item_id = i.id
LEFT JOIN queues.job j ON j.id = coalesce(r.job_id, h.job_id)
LEFT JOIN queues.review v ON v.queue_id = i.queue_id AND v.item_id = i.id;

-- Items by id, in the order given. With stale statistics, `id = ANY (...)` on the key's second column is planned as a
-- filter over the whole queue; these can only be planned as one lookup for each id.
CREATE OR REPLACE FUNCTION queues.items_of(p_queue integer, p_ids bigint[]) RETURNS SETOF queues.item
LANGUAGE sql STABLE AS $$
    SELECT i.* FROM (SELECT unnest(p_ids) AS id) wanted,
         LATERAL (SELECT * FROM queues.item WHERE queue_id = p_queue AND id = wanted.id OFFSET 0) i
$$;

-- Ids that are known to be consecutive are read in one scan.
CREATE OR REPLACE FUNCTION queues.line_of(p_queue integer, p_ids bigint[], p_consecutive boolean DEFAULT false)
RETURNS SETOF queues.line LANGUAGE sql STABLE AS $$
    SELECT l.* FROM (SELECT unnest(p_ids) AS id WHERE NOT p_consecutive) wanted,
         LATERAL (SELECT * FROM queues.line WHERE queue_id = p_queue AND item_id = wanted.id OFFSET 0) l
    UNION ALL
    SELECT * FROM queues.line
    WHERE p_consecutive AND queue_id = p_queue AND item_id BETWEEN p_ids[1] AND p_ids[cardinality(p_ids)]
$$;
