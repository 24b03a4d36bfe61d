-- name: seize
SELECT queues.seize(%(queue)s, %(ids)s::bigint[], %(statuses)s::queues.status[]);

-- name: retry
SELECT queues.retry_items(%(queue)s, %(ids)s::bigint[], %(actor)s);

-- name: delete
SELECT queues.delete_items(%(queue)s, %(ids)s::bigint[], %(actor)s);

-- name: edit
SELECT queues.edit_items(%(queue)s, %(ids)s::bigint[], %(changes)s::json, %(actor)s);

-- name: review
SELECT queues.review_items(%(queue)s, %(ids)s::bigint[], %(step)s, %(sources)s, %(target)s, %(reviewer)s, %(actor)s);

-- name: clone
SELECT queues.clone_items(%(queue)s, %(ids)s::bigint[], %(actor)s, %(reference)s, %(data)s::json);

-- name: claim_reference
-- Returns whichever item then holds it.
INSERT INTO queues.unique_reference AS u (queue_id, reference, item_id) VALUES (%(queue)s, %(reference)s, %(id)s)
ON CONFLICT (queue_id, reference) DO UPDATE SET item_id = u.item_id RETURNING item_id;

-- name: free_reference
DELETE FROM queues.unique_reference WHERE queue_id = %(queue)s AND reference = %(reference)s AND item_id = %(id)s;
