-- name: read
SELECT c.definition, c.updated_at, ARRAY(
    SELECT q.name FROM queues.queue q LEFT JOIN queues.trigger t ON t.queue_id = q.id
    WHERE c.id IN (q.sla_calendar_id, t.calendar_id) ORDER BY q.name_key) AS used_by
FROM queues.calendar c WHERE %(key)s::text IS NULL OR c.name_key = %(key)s ORDER BY c.name_key;

-- name: find
SELECT id, definition, declared FROM queues.calendar WHERE name_key = %(key)s;

-- name: lock
SELECT id, definition, declared FROM queues.calendar WHERE name_key = %(key)s FOR UPDATE;

-- name: insert
INSERT INTO queues.calendar (name, name_key, timezone, definition) VALUES (%(name)s, %(key)s, %(timezone)s, %(definition)s)
ON CONFLICT DO NOTHING RETURNING id;

-- name: update
UPDATE queues.calendar SET timezone = %(timezone)s, definition = %(definition)s, updated_at = now() WHERE id = %(id)s;

-- name: declare
UPDATE queues.calendar SET declared = %(declared)s WHERE id = %(id)s;

-- name: trigger_in_another_zone
SELECT q.name, t.timezone FROM queues.trigger t JOIN queues.queue q ON q.id = t.queue_id
WHERE t.calendar_id = %(id)s AND t.timezone <> %(timezone)s LIMIT 1;

-- name: now
SELECT clock_timestamp();

-- name: time_until_work
SELECT queues.next_working_time(%(id)s, now()) - now();

-- name: clear_periods
DELETE FROM queues.working_period WHERE calendar_id = %(id)s;

-- name: add_periods
WITH added AS (
    INSERT INTO queues.working_period (calendar_id, opens, closes, worked)
    SELECT %(id)s, opens, closes, sum(extract(epoch FROM closes - opens)) OVER (ORDER BY closes)
    FROM unnest(%(opens)s::timestamptz[], %(closes)s::timestamptz[]) period (opens, closes)
)
UPDATE queues.calendar SET unrolled_at = now() WHERE id = %(id)s;

-- name: wake_triggers
SELECT queues.wake_trigger(queue_id, 'calendar_changed')
FROM (SELECT queue_id FROM queues.trigger WHERE calendar_id = %(id)s ORDER BY queue_id) users;

-- name: stale
SELECT name_key FROM queues.calendar WHERE unrolled_at < now() - interval '7 days';

-- name: delete
DELETE FROM queues.calendar WHERE id = %(id)s;
