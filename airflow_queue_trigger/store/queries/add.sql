-- name: one
SELECT queues.add_checked($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: by_token
SELECT id FROM queues.item WHERE queue_id = $1 AND token = $2;

-- name: lock_token
-- A repeat may arrive while the first call is still running.
SELECT pg_advisory_xact_lock(hashtextextended(%(token)s, 0));

-- name: duplicate_message
SELECT queues.duplicate_message(%(queue)s, %(reference)s, %(holder)s);

-- name: open_receipt
-- It waits for any open transaction that has the same key.
INSERT INTO queues.receipt (queue_id, key, token, expires_at)
VALUES (%(queue)s, %(key)s, %(token)s, CASE WHEN %(expires)s THEN now() + interval '1 day' END) ON CONFLICT DO NOTHING;

-- name: receipt
SELECT added, skipped_duplicates, token = %(token)s AS ours FROM queues.receipt
WHERE queue_id = %(queue)s AND key = %(key)s;

-- name: close_receipt
UPDATE queues.receipt SET added = %(added)s, skipped_duplicates = %(skipped)s WHERE queue_id = %(queue)s AND key = %(key)s;

-- name: begin_bulk
SELECT * FROM queues.begin_bulk($1, $2, $3, $4, $5);

-- name: copy
COPY queues.item (queue_id, created_at, created_by, priority, deadline, risk_deadline, postpone_until, reference, progress,
                  data) FROM STDIN (FORMAT binary);

-- name: row_by_row
-- Added to `copy`. Postgres holds back 1,000 rows to store them together, which is quicker, but leaves it idle while
-- the client encodes the first of them. A volatile condition makes it store each row as it comes.
WHERE random() >= 0;

-- name: admit
SELECT * FROM queues.admit($1, $2, $3, $4, $5, $6);

-- name: copy_line
COPY queues.ready (queue_id, rank, due, risk_deadline, place, item_id) FROM STDIN (FORMAT binary);
