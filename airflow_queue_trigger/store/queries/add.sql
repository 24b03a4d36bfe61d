-- name: one
SELECT queues.add_checked($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: by_token
SELECT id FROM queues.item WHERE queue_id = $1 AND token = $2;

-- name: duplicate_message
SELECT queues.duplicate_message(%(queue)s, %(reference)s, %(holder)s);

-- name: lock_settings
SELECT pg_advisory_xact_lock_shared(queues.lock_key('settings'), %(queue)s::integer);

-- name: lock_references
-- Bulk adds claim references in their own order, so two at once could deadlock.
SELECT pg_advisory_xact_lock(queues.lock_key('bulk'), %(queue)s::integer);

-- name: terms
SELECT version, to_json(moment) #>> '{}' AS now,
       to_json(queues.add_working_time(sla_calendar_id, moment, sla)) #>> '{}' AS deadline,
       to_json(queues.add_working_time(sla_calendar_id, moment, risk_sla)) #>> '{}' AS risk_deadline
FROM queues.queue, clock_timestamp() moment WHERE id = %(queue)s;

-- name: reserve_ids
SELECT string_agg(nextval('queues.item_id')::text, ',') FROM generate_series(1, %(count)s);

-- name: claim_references
-- Returns how many were free.
WITH claimed AS (
    INSERT INTO queues.unique_reference (queue_id, reference, item_id)
    SELECT %(queue)s, json_array_elements_text(%(references)s::json), unnest(%(ids)s::bigint[])
    ON CONFLICT DO NOTHING RETURNING 1
)
SELECT count(*) FROM claimed;

-- name: duplicates
SELECT (position - 1)::integer AS position, holder
FROM ROWS FROM (json_array_elements_text(%(references)s::json), unnest(%(ids)s::bigint[]))
     WITH ORDINALITY given (reference, id, position),
     LATERAL (SELECT (SELECT item_id FROM queues.unique_reference
                      WHERE queue_id = %(queue)s AND reference = given.reference) AS holder OFFSET 0) found
WHERE holder IS DISTINCT FROM given.id ORDER BY 1;

-- name: committed_holders
SELECT item_id AS holder, queues.duplicate_message(queue_id, reference, item_id) AS message
FROM json_array_elements_text(%(references)s::json) given,
     LATERAL (SELECT * FROM queues.unique_reference WHERE queue_id = %(queue)s AND reference = given OFFSET 0) held;

-- name: present
-- For queues without unique references, where only the items can tell.
SELECT DISTINCT found.reference FROM json_array_elements_text(%(references)s::json) given, LATERAL (
    SELECT reference FROM queues.item i WHERE queue_id = %(queue)s AND reference = given AND NOT EXISTS (
        SELECT FROM queues.result r WHERE r.queue_id = i.queue_id AND r.item_id = i.id AND status IN ('deleted', 'retried'))
    LIMIT 1
) found;

-- name: unclaim_references
DELETE FROM queues.unique_reference WHERE item_id = ANY (%(ids)s::bigint[]) AND ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM queues.unique_reference WHERE queue_id = %(queue)s AND reference = given)
    FROM json_array_elements_text(%(references)s::json) given));

-- name: copy
COPY queues.item (id, queue_id, created_at, created_by, reference, priority, deadline, risk_deadline, postpone_until,
                  progress, data) FROM STDIN;

-- name: enqueue
SELECT queues.enqueue(%(queue)s, %(ids)s::bigint[], 'added');

-- name: open_receipt
-- It waits for any open transaction that has the same key.
INSERT INTO queues.receipt (queue_id, key, token, expires_at)
VALUES (%(queue)s, %(key)s, %(token)s, CASE WHEN %(expires)s THEN now() + interval '1 day' END) ON CONFLICT DO NOTHING;

-- name: receipt
SELECT added, skipped_duplicates, token = %(token)s AS ours FROM queues.receipt
WHERE queue_id = %(queue)s AND key = %(key)s;

-- name: close_receipt
UPDATE queues.receipt SET added = %(added)s, skipped_duplicates = %(skipped)s WHERE queue_id = %(queue)s AND key = %(key)s;
