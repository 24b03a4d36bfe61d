-- name: listen
LISTEN queues;

-- name: arm
-- If another waiter has the lock, producers notify anyway, and every listener hears it.
SELECT id, CASE WHEN pg_try_advisory_lock(queues.lock_key('waiting'), id) THEN 'us'
                WHEN pg_try_advisory_xact_lock_shared(queues.lock_key('waiting'), id) THEN 'producer'
                ELSE 'waiter' END AS holder
FROM unnest(%(ids)s::integer[]) id;

-- name: disarm
-- The notification makes any other waiter take the lock over.
SELECT pg_advisory_unlock(queues.lock_key('waiting'), id), pg_notify('queues', id::text)
FROM unnest(%(ids)s::integer[]) id;

-- name: trigger
SELECT queues.wake_trigger(%(queue)s, %(cause)s);
