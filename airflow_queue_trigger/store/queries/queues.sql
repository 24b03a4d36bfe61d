-- name: read
SELECT q.*, c.name AS sla_calendar,
       (SELECT body FROM queues.json_schema WHERE id = q.data_schema_id) AS data_schema,
       (SELECT body FROM queues.json_schema WHERE id = q.output_schema_id) AS output_schema,
       (SELECT body FROM queues.json_schema WHERE id = q.analytics_schema_id) AS analytics_schema
FROM queues.queue q LEFT JOIN queues.calendar c ON c.id = q.sla_calendar_id
WHERE (%(id)s::integer IS NULL OR q.id = %(id)s) AND (%(key)s::text IS NULL OR q.name_key = %(key)s)
ORDER BY q.name_key;

-- name: insert
INSERT INTO queues.queue (name, name_key, {columns}) VALUES (%(name)s, %(key)s, {values})
ON CONFLICT DO NOTHING RETURNING id;

-- name: update
UPDATE queues.queue SET ({columns}, version) = ROW({values}, version + 1) WHERE id = %(queue)s;

-- name: lock
SELECT id, EXISTS (SELECT FROM queues.trigger WHERE queue_id = q.id) AS has_trigger
FROM queues.queue q WHERE name_key = %(key)s FOR NO KEY UPDATE;

-- name: shut_out_producers
SELECT pg_advisory_xact_lock(queues.lock_key('settings'), %(queue)s::integer);

-- name: add_schema
INSERT INTO queues.json_schema (queue_id, body) VALUES (%(queue)s, %(body)s) RETURNING id;

-- name: schema
SELECT body FROM queues.json_schema WHERE id = %(id)s;

-- name: claim_references
-- Returns a reference, possibly NULL, that stands in the way of unique references.
WITH counted AS (
    SELECT reference, min(id) AS first_id, count(*) AS holders FROM queues.item i
    WHERE queue_id = %(queue)s AND NOT EXISTS (
        SELECT FROM queues.result r WHERE r.queue_id = i.queue_id AND r.item_id = i.id AND status IN ('deleted', 'retried'))
    GROUP BY reference
), claimed AS (
    INSERT INTO queues.unique_reference (queue_id, reference, item_id)
    SELECT %(queue)s, reference, first_id FROM counted WHERE reference IS NOT NULL
)
SELECT * FROM counted WHERE reference IS NULL OR holders > 1 LIMIT 1;

-- name: free_references
DELETE FROM queues.unique_reference WHERE queue_id = %(queue)s;

-- name: definition
SELECT settings FROM queues.definition WHERE queue_id = %(queue)s;

-- name: save_definition
INSERT INTO queues.definition (queue_id, settings) VALUES (%(queue)s, %(settings)s)
ON CONFLICT (queue_id) DO UPDATE SET settings = excluded.settings;

-- name: unfinished
SELECT coalesce(sum(CASE kind WHEN 'added' THEN items WHEN 'requeued' THEN 0 ELSE -items END), 0)::bigint
FROM queues.total WHERE queue_id = %(queue)s;

-- name: delete
WITH ready AS (DELETE FROM queues.ready WHERE queue_id = %(queue)s),
     postponed AS (DELETE FROM queues.postponed WHERE queue_id = %(queue)s),
     lease AS (DELETE FROM queues.lease WHERE queue_id = %(queue)s),
     result AS (DELETE FROM queues.result WHERE queue_id = %(queue)s),
     reference AS (DELETE FROM queues.unique_reference WHERE queue_id = %(queue)s),
     event AS (DELETE FROM queues.event WHERE queue_id = %(queue)s),
     review AS (DELETE FROM queues.review WHERE queue_id = %(queue)s),
     tally AS (DELETE FROM queues.tally WHERE queue_id = %(queue)s),
     rollup AS (DELETE FROM queues.rollup WHERE grain IN ('minute', 'hour', 'all') AND queue_id = %(queue)s),
     item AS (DELETE FROM queues.item WHERE queue_id = %(queue)s)
DELETE FROM queues.queue WHERE id = %(queue)s;

-- name: counts
SELECT kind, sum(items)::bigint AS items FROM queues.total WHERE queue_id = %(queue)s GROUP BY kind
UNION ALL
SELECT 'in_progress', coalesce(sum(cardinality(item_ids)), 0) FROM queues.lease WHERE queue_id = %(queue)s;

-- name: next_due
SELECT until, extract(epoch FROM until - clock_timestamp())::float8 AS seconds
FROM queues.postponed WHERE queue_id = %(queue)s ORDER BY until LIMIT 1;

-- name: count_ready
SELECT queues.count_ready(%(queue)s, %(limit)s);
