-- name: open_groups
-- It reads up to `share` requests of each queue.
SELECT q.name AS queue, g.* FROM queues.queue q, LATERAL (
    SELECT status, failure_kind, reason, count(*) AS count, min(item_id) AS oldest_id, max(ended_at) AS last_ended_at,
           sum(count(*)) OVER () >= %(share)s AS capped
    FROM (
        SELECT item_id AS id FROM queues.review
        WHERE queue_id = q.id AND status = 'in_review' AND (%(reviewer)s::text IS NULL OR reviewer = %(reviewer)s)
        ORDER BY item_id LIMIT %(share)s
    ) v, LATERAL (SELECT * FROM queues.result WHERE queue_id = q.id AND item_id = v.id OFFSET 0) r
    GROUP BY 1, 2, 3
) g
WHERE q.id = ANY (%(queues)s::integer[]) ORDER BY count DESC, oldest_id LIMIT %(limit)s;

-- name: unassigned_groups
-- It reads up to `share` failed items of each queue, and as many abandoned ones: the newest.
SELECT q.name AS queue, g.* FROM queues.queue q, unnest(ARRAY['failed', 'abandoned']::queues.status[]) wanted, LATERAL (
    SELECT wanted AS status, failure_kind, reason, count(*) AS count, min(item_id) AS oldest_id,
           max(ended_at) AS last_ended_at, sum(count(*)) OVER () >= %(share)s AS capped
    FROM (
        SELECT item_id, failure_kind, reason, ended_at FROM queues.result r
        WHERE queue_id = q.id AND status <> 'successful' AND status BETWEEN wanted AND wanted
          AND NOT EXISTS (SELECT FROM queues.review WHERE queue_id = q.id AND item_id = r.item_id AND status <> 'none' OFFSET 0)
        ORDER BY status DESC, item_id DESC LIMIT %(share)s
    ) r GROUP BY 2, 3
) g
WHERE q.id = ANY (%(queues)s::integer[]) ORDER BY count DESC, oldest_id LIMIT %(limit)s;

-- name: requests
SELECT queue_id, item_id FROM queues.review
WHERE status = 'in_review' AND queue_id = ANY (%(queues)s::integer[])
  AND (%(reviewer)s::text IS NULL OR reviewer = %(reviewer)s)
ORDER BY queue_id, item_id OFFSET %(offset)s LIMIT %(limit)s;

-- name: queue_ids
SELECT ARRAY(
    SELECT id FROM queues.queue q WHERE (%(keys)s::text[] IS NULL OR name_key = ANY (%(keys)s))
      AND (NOT %(in_review)s OR EXISTS (SELECT FROM queues.review WHERE queue_id = q.id AND status = 'in_review' OFFSET 0)));

-- name: events
SELECT id, queues.events_json(%(queue)s, id) AS events FROM unnest(%(ids)s::bigint[]) id;
