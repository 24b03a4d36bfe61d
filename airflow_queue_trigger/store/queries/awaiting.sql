-- name: reference
-- The last attempt of the newest item with the reference. A retry may have been given another reference since.
-- One statement, so that a failure and the retry that it made are seen together.
WITH attempts AS (
    SELECT last.id FROM queues.item i, LATERAL (
        SELECT greatest(i.id, max(id)) AS id FROM queues.item
        WHERE queue_id = %(queue)s AND chain_id = coalesce(i.chain_id, i.id) OFFSET 0) last
    WHERE i.queue_id = %(queue)s AND i.reference = %(reference)s
), stored AS (
    SELECT id, (SELECT status FROM queues.result WHERE queue_id = %(queue)s AND item_id = attempts.id) AS status
    FROM attempts
    UNION ALL
    SELECT id, status FROM queues.archive WHERE queue_id = %(queue)s AND reference = %(reference)s
)
SELECT id, status::text FROM stored ORDER BY status IS NULL DESC, id DESC LIMIT 1;

-- name: removed_holder
-- The item that holds a unique reference, if retention has deleted it.
SELECT item_id FROM queues.unique_reference u WHERE queue_id = %(queue)s AND reference = %(reference)s
   AND NOT EXISTS (SELECT FROM queues.item WHERE queue_id = %(queue)s AND id = u.item_id)
   AND NOT EXISTS (SELECT FROM queues.archive WHERE queue_id = %(queue)s AND id = u.item_id);

-- name: arrivals
-- Rises whenever an item is added or is made ready again.
SELECT coalesce(sum(items), 0)::bigint FROM queues.total WHERE queue_id = %(queue)s AND kind IN ('added', 'requeued');
