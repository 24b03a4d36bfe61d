-- name: list
SELECT c.* FROM unnest(%(ids)s::bigint[]) wanted, LATERAL (
    SELECT id, item_id, author, text, created_at, edited_at FROM queues.comment
    WHERE queue_id = %(queue)s AND item_id = wanted OFFSET 0
) c ORDER BY id;

-- name: add
INSERT INTO queues.comment (queue_id, item_id, author, text)
SELECT %(queue)s, unnest(queues.lock_items(%(queue)s, ARRAY[%(item)s::bigint])), %(author)s, %(text)s
RETURNING id, item_id, author, text, created_at, edited_at;

-- name: author
SELECT author FROM queues.comment WHERE id = %(id)s AND queue_id = %(queue)s FOR UPDATE;

-- name: edit
UPDATE queues.comment SET text = %(text)s, edited_at = clock_timestamp() WHERE id = %(id)s
RETURNING id, item_id, author, text, created_at, edited_at;

-- name: delete
DELETE FROM queues.comment WHERE id = %(id)s;
