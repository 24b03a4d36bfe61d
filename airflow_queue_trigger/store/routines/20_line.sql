-- These tables swing between empty and huge, so their statistics are always stale. Every routine that reads them pins
-- the planner to index lookups.

-- Tallies items that have joined the line, as 'added' or 'requeued', and wakes whoever waits for them.
CREATE OR REPLACE FUNCTION queues.announce(p_queue integer, p_kind text, p_items integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO queues.tally (at, queue_id, kind, items) VALUES (clock_timestamp(), p_queue, p_kind, p_items);
    PERFORM queues.wake(p_queue);
END $$;

-- Puts stored items in line.
CREATE OR REPLACE FUNCTION queues.enqueue(p_queue integer, p_ids bigint[], p_kind text, p_consecutive boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    made_ready integer;
BEGIN
    INSERT INTO queues.ready (queue_id, rank, due, place, item_id, risk_deadline)
    SELECT queue_id, rank, due, place, item_id, risk_deadline FROM queues.line_of(p_queue, p_ids, p_consecutive)
    WHERE (postpone_until > moment) IS NOT TRUE;
    GET DIAGNOSTICS made_ready = ROW_COUNT;
    IF made_ready < cardinality(p_ids) THEN
        INSERT INTO queues.postponed (queue_id, until, item_id)
        SELECT queue_id, postpone_until, item_id FROM queues.line_of(p_queue, p_ids, p_consecutive)
        WHERE postpone_until > moment;
    END IF;
    PERFORM queues.announce(p_queue, p_kind, cardinality(p_ids));
END $$;

-- Takes items out of line, and returns those that were still in it. Call it before changing their order or times.
CREATE OR REPLACE FUNCTION queues.dequeue(p_queue integer, p_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    were_postponed bigint[];
    were_ready bigint[];
BEGIN
    -- Postponed first: an item promoted meanwhile is then found by the second statement.
    WITH gone AS (
        DELETE FROM queues.postponed WHERE ctid = ANY (ARRAY(
            SELECT p.ctid FROM queues.items_of(p_queue, p_ids) i, LATERAL (
                SELECT ctid FROM queues.postponed
                WHERE queue_id = p_queue AND until = i.postpone_until AND item_id = i.id OFFSET 0
            ) p
        )) RETURNING item_id
    ) SELECT ARRAY(SELECT item_id FROM gone) INTO were_postponed;
    WITH gone AS (
        DELETE FROM queues.ready WHERE ctid = ANY (ARRAY(
            SELECT r.ctid FROM queues.line_of(p_queue, p_ids) l, LATERAL (
                SELECT ctid FROM queues.ready
                WHERE (queue_id, rank, due, place, item_id) = (p_queue, l.rank, l.due, l.place, l.item_id) OFFSET 0
            ) r
        )) RETURNING item_id
    ) SELECT ARRAY(SELECT item_id FROM gone) INTO were_ready;
    RETURN were_postponed || were_ready;
END $$;

CREATE OR REPLACE FUNCTION queues.promote(p_queue integer) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    ids bigint[];
BEGIN
    WITH gone AS (
        DELETE FROM queues.postponed WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM queues.postponed WHERE queue_id = p_queue AND until <= moment FOR UPDATE SKIP LOCKED
        )) RETURNING item_id
    ) SELECT array_agg(item_id) INTO ids FROM gone;
    IF ids IS NOT NULL THEN
        PERFORM queues.enqueue(p_queue, ids, 'requeued');
    END IF;
END $$;

-- Makes the next attempt of each item, and returns the new ids in the order of the old. The caller sets the old status.
-- An automatic retry waits out the queue's delay; a person's does not.
CREATE OR REPLACE FUNCTION queues.make_retries(p_queue integer, p_ids bigint[], p_automatic boolean, p_actor text)
RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    q queues.queue;
    delay double precision;
    ids bigint[];
BEGIN
    PERFORM pg_advisory_xact_lock_shared(queues.lock_key('settings'), p_queue);
    SELECT * INTO q FROM queues.queue WHERE id = p_queue;
    delay := CASE WHEN p_automatic THEN nullif(extract(epoch FROM q.retry_delay), 0) END;
    WITH made AS (
        INSERT INTO queues.item (id, created_at, queue_id, priority, retry_number, unchecked_schema_id, deadline,
                                 risk_deadline, postpone_until, chain_id, place, reference, progress, created_by, data)
        SELECT nextval('queues.item_id'), moment, p_queue, priority, retry_number + 1, unchecked_schema_id, deadline,
               risk_deadline,
               -- Backoff grows the delay to a day at most.
               CASE WHEN delay IS NOT NULL THEN moment + make_interval(
                   secs => least(delay * q.retry_backoff ^ retry_number, greatest(delay, 86400))) END,
               coalesce(chain_id, id), CASE WHEN q.retry_keeps_place THEN coalesce(place, id) END,
               reference, progress, p_actor, data
        FROM queues.items_of(p_queue, p_ids)
        RETURNING id, reference
    ), handed_on AS (
        INSERT INTO queues.unique_reference (queue_id, reference, item_id)
        SELECT p_queue, reference, id FROM made WHERE q.unique_references AND reference IS NOT NULL
        ON CONFLICT (queue_id, reference) DO UPDATE SET item_id = excluded.item_id
    ) SELECT ARRAY(SELECT id FROM made ORDER BY id) INTO ids;
    PERFORM queues.enqueue(p_queue, ids, 'added');
    RETURN ids;
END $$;

-- How many items could be taken now, counted no further than p_limit.
CREATE OR REPLACE FUNCTION queues.count_ready(p_queue integer, p_limit bigint) RETURNS bigint
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (SELECT count(*) FROM (
        SELECT FROM queues.ready WHERE queue_id = p_queue
        UNION ALL
        SELECT FROM queues.postponed WHERE queue_id = p_queue AND until <= statement_timestamp()
        LIMIT p_limit
    ) counted);
END $$;
