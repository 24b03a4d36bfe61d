-- Advisory locks are keyed (purpose, queue id), and the purposes are far from the small numbers that applications use.
CREATE OR REPLACE FUNCTION queues.lock_key(purpose text) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
    SELECT 1366652160 + array_position(ARRAY['waiting', 'settings', 'bulk', 'sweep', 'fold', 'sla'], purpose)
$$;

-- NOTIFY serialises commits, so it is sent only while a waiter holds the queue's lock exclusively. If the shared lock is
-- granted, no waiter can get the lock, and so go to sleep, until this transaction's items are visible.
CREATE OR REPLACE FUNCTION queues.wake(queue_id integer) RETURNS boolean LANGUAGE sql VOLATILE AS $$
    SELECT CASE WHEN pg_try_advisory_xact_lock_shared(queues.lock_key('waiting'), queue_id) THEN false
                ELSE pg_notify('queues', queue_id::text) IS NOT NULL END
$$;

-- Ranks 0 to 2 are items with a deadline, by priority; 3 to 5 are the rest.
CREATE OR REPLACE FUNCTION queues.rank(priority smallint, deadline timestamptz) RETURNS smallint
LANGUAGE sql IMMUTABLE AS $$
    SELECT (priority + CASE WHEN deadline IS NULL THEN 3 ELSE 0 END)::smallint
$$;

CREATE OR REPLACE FUNCTION queues.raise_alert(p_queue integer, p_kind text, p_severity text, p_message text)
RETURNS void LANGUAGE sql AS $$
    INSERT INTO queues.alert (queue_id, kind, severity, message)
    SELECT id, p_kind, p_severity, p_message FROM queues.queue WHERE id = p_queue
$$;

CREATE OR REPLACE FUNCTION queues.wake_trigger(p_queue integer, p_cause text) RETURNS void LANGUAGE sql AS $$
    UPDATE queues.trigger SET wake_cause = p_cause WHERE queue_id = p_queue;
    SELECT pg_notify('queues', p_queue::text);
$$;

-- The first working moment at or after p_from; NULL past the end of the unrolled calendar.
CREATE OR REPLACE FUNCTION queues.next_working_time(p_calendar integer, p_from timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN p_calendar IS NULL THEN p_from ELSE (
        SELECT greatest(opens, p_from) FROM queues.working_period
        WHERE calendar_id = p_calendar AND closes > p_from ORDER BY closes LIMIT 1
    ) END
$$;

CREATE OR REPLACE FUNCTION queues.add_working_time(p_calendar integer, p_from timestamptz, p_span interval)
RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
DECLARE
    target double precision;
    reached timestamptz;
BEGIN
    IF p_calendar IS NULL OR p_span IS NULL THEN
        -- In seconds: a day of an interval is 23 or 25 hours where the session's zone changes its clocks.
        RETURN p_from + make_interval(secs => date_part('epoch', p_span));
    END IF;
    SELECT worked - extract(epoch FROM closes - greatest(opens, p_from)) + extract(epoch FROM p_span) INTO target
    FROM queues.working_period WHERE calendar_id = p_calendar AND closes > p_from ORDER BY closes LIMIT 1;
    SELECT closes - make_interval(secs => worked - target) INTO reached
    FROM queues.working_period WHERE calendar_id = p_calendar AND worked >= target ORDER BY worked LIMIT 1;
    IF reached IS NULL THEN
        RAISE 'The SLA reaches past the last working time known of its calendar. Shorten the SLA, or save the calendar again.'
            USING ERRCODE = 'QT400';
    END IF;
    RETURN reached;
END $$;
