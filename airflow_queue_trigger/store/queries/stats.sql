-- name: totals
-- The kinds of queues.total for each queue, with what the leases and the live jobs add.
SELECT queue_id, json_object_agg(kind, items) AS kinds FROM (
    SELECT queue_id, kind, sum(items) AS items FROM queues.total GROUP BY 1, 2
    UNION ALL
    SELECT queue_id, 'in_progress', sum(cardinality(item_ids)) FROM queues.lease GROUP BY 1
    UNION ALL
    SELECT queue_id, CASE state WHEN 'running' THEN 'running_jobs' ELSE 'pending_jobs' END, count(*)
    FROM queues.job WHERE ended_at IS NULL GROUP BY 1, 2
    UNION ALL
    SELECT queue_id, 'handling_seconds', sum(seconds) / nullif(sum(handled), 0) FROM queues.total GROUP BY 1
) parts WHERE queue_id = ANY (%(queues)s::integer[]) GROUP BY 1;

-- name: trends
SELECT queue_id, array_agg(hours_ago) AS hours_ago, array_agg(items) AS items FROM (
    SELECT queue_id, (date_part('epoch', date_bin('1 hour', now(), 'epoch') - bucket) / 3600)::integer AS hours_ago, items
    FROM (
        SELECT q.id AS queue_id, r.* FROM unnest(%(queues)s::integer[]) q (id), LATERAL (
            SELECT bucket, sum(items)::bigint AS items FROM queues.rollup
            WHERE grain = 'hour' AND queue_id = q.id AND bucket > now() - interval '24 hours' AND kind = ANY (%(kinds)s)
            GROUP BY bucket
        ) r
        UNION ALL
        SELECT queue_id, date_bin('1 hour', at, 'epoch'), sum(items) FROM queues.tally
        WHERE at > now() - interval '24 hours' AND kind = ANY (%(kinds)s) GROUP BY 1, 2
    ) hours
) aged WHERE hours_ago BETWEEN 0 AND 23 GROUP BY 1;

-- name: lines
-- Counts stop just past `cap`. The oldest item is sought near the head of each rank: without deadlines that is where it is.
SELECT q.id, q.name, q.paused, q.dag_id, q.description, later.postponed,
       CASE WHEN later.postponed > %(cap)s THEN (
           SELECT count(*) FROM (
               (SELECT FROM queues.ready WHERE queue_id = q.id ORDER BY rank, due, place)
               UNION ALL
               (SELECT FROM queues.postponed WHERE queue_id = q.id AND until <= now())
               LIMIT %(cap)s + 1) r
       ) END AS ready,
       now() - least(
           (SELECT min(until) FROM queues.postponed WHERE queue_id = q.id AND until <= now()),
           (SELECT min(greatest(i.created_at, i.postpone_until)) FROM generate_series(0, 5) wanted, LATERAL (
                SELECT min(item_id) AS id FROM (
                    SELECT item_id FROM queues.ready WHERE queue_id = q.id AND rank = wanted::smallint
                    ORDER BY due, place LIMIT CASE WHEN wanted < 3 THEN 50 ELSE 1 END) head
            ) oldest, LATERAL (SELECT * FROM queues.item WHERE queue_id = q.id AND id = oldest.id OFFSET 0) i)
       ) AS oldest_waiting
FROM queues.queue q, LATERAL (
    SELECT count(*) AS postponed FROM (
        SELECT FROM queues.postponed WHERE queue_id = q.id AND until > now() ORDER BY until LIMIT %(cap)s + 1) p
) later
WHERE %(keys)s::text[] IS NULL OR q.name_key = ANY (%(keys)s) ORDER BY q.name_key;

-- name: series
-- Everything since `start`, by step, and the totals, which have no step.
SELECT floor(date_part('epoch', least(at, %(end)s) - %(start)s) / %(seconds)s)::integer AS step, kind,
       sum(items)::bigint AS items, sum(handled)::bigint AS handled, sum(seconds) AS seconds
FROM (
    SELECT bucket AS at, kind, items, handled, seconds FROM queues.rollup
    WHERE grain = %(grain)s AND queue_id = %(queue)s AND bucket >= %(start)s
    UNION ALL
    SELECT at, kind, items, handled, seconds FROM queues.tally WHERE queue_id = %(queue)s AND at >= %(start)s
) changes GROUP BY 1, 2
UNION ALL
SELECT NULL, kind, sum(items)::bigint, 0, 0 FROM queues.total WHERE queue_id = %(queue)s GROUP BY 2;
