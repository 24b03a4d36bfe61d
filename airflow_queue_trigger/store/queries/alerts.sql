-- name: matching
SELECT a.id, q.name AS queue, a.kind, a.severity, a.message, a.created_at, a.acknowledged_at, a.acknowledged_by,
       a.sent_at, a.send_error
FROM queues.alert a JOIN queues.queue q ON q.id = a.queue_id
WHERE (%(ids)s::bigint[] IS NULL OR a.id = ANY (%(ids)s))
  AND (%(queues)s::text[] IS NULL OR q.name_key = ANY (%(queues)s))
  AND (%(kind)s::text IS NULL OR a.kind = %(kind)s)
  AND (%(severity)s::text IS NULL OR a.severity = %(severity)s)
  AND (%(acknowledged)s::boolean IS NULL OR (a.acknowledged_at IS NOT NULL) = %(acknowledged)s)
  AND (%(before_id)s::bigint IS NULL OR a.id < %(before_id)s);

-- name: list
{matching} ORDER BY a.id DESC LIMIT %(limit)s;

-- name: count
SELECT count(*) FROM ({matching}) found;

-- name: acknowledge
UPDATE queues.alert SET acknowledged_at = clock_timestamp(), acknowledged_by = %(by)s
WHERE acknowledged_at IS NULL AND id IN (SELECT id FROM ({matching}) found);

-- name: unsent
-- Those that failed before go last, so that one that can never be sent does not hold up the rest. The age limit spares
-- whoever adds a first notifier the whole history.
SELECT id FROM queues.alert
WHERE sent_at IS NULL AND acknowledged_at IS NULL AND (send_attempts > 0 OR created_at > now() - interval '7 days')
ORDER BY send_attempts, id LIMIT %(limit)s;

-- name: claim
-- A claim with an end, not a row lock: a transaction left open while a mail server hangs would slow every take.
UPDATE queues.alert SET sending_until = clock_timestamp() + interval '15 minutes', send_attempts = send_attempts + 1
WHERE id = %(id)s AND sent_at IS NULL AND (sending_until > clock_timestamp()) IS NOT TRUE
RETURNING sent_to;

-- name: sent_to
UPDATE queues.alert SET sent_to = array_remove(sent_to, %(sender)s::text) || %(sender)s::text WHERE id = %(id)s;

-- name: release
UPDATE queues.alert
SET sending_until = NULL, send_error = %(error)s, sent_at = CASE WHEN %(error)s::text IS NULL THEN clock_timestamp() END
WHERE id = %(id)s;

-- name: prune
DELETE FROM queues.alert WHERE created_at < now() - %(age)s AND (acknowledged_at IS NOT NULL OR severity = 'info');
