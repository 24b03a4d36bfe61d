-- Why a job may take nothing more ('stopped', 'off_hours' or 'outage'); 'probe' if it may take one item; or NULL.
CREATE OR REPLACE FUNCTION queues.job_restriction(j queues.job, t queues.trigger, p_now timestamptz) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN j.id IS NULL OR j.ended_at IS NOT NULL OR j.started_at + t.stop_after <= p_now THEN 'stopped'
        WHEN t.calendar_id IS NOT NULL AND NOT t.work_past_hours
             AND queues.next_working_time(t.calendar_id, p_now) IS DISTINCT FROM p_now THEN 'off_hours'
        WHEN t.failed_items >= t.outage_after THEN CASE WHEN j.probe THEN 'probe' ELSE 'outage' END
    END
$$;

-- Takes the first items in line whose reference equals, or starts with, the given text out of `ready`.
CREATE OR REPLACE FUNCTION queues.pop_by_reference(p_queue integer, p_reference text, p_prefix boolean, p_limit integer)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    upper_bound text := CASE WHEN p_prefix THEN p_reference || chr(1114111) ELSE p_reference END;
    few constant integer := 2000;
    matches bigint[] := ARRAY(
        SELECT id FROM queues.item WHERE queue_id = p_queue AND reference BETWEEN p_reference AND upper_bound
        ORDER BY reference LIMIT few);
    picked tid[];
    ids bigint[];
BEGIN
    IF cardinality(matches) < few THEN
        picked := ARRAY(
            SELECT locked.ctid FROM (
                SELECT * FROM queues.line_of(p_queue, matches) ORDER BY rank, due, place OFFSET 0
            ) l, LATERAL (
                SELECT ctid FROM queues.ready
                WHERE (queue_id, rank, due, place, item_id) = (p_queue, l.rank, l.due, l.place, l.item_id)
                FOR UPDATE SKIP LOCKED
            ) locked LIMIT p_limit);
    ELSE
        -- So many match that walking the line finds one sooner than sorting them would.
        picked := ARRAY(
            SELECT r.ctid FROM queues.ready r WHERE r.queue_id = p_queue
              AND (SELECT reference FROM queues.item WHERE queue_id = p_queue AND id = r.item_id)
                  BETWEEN p_reference AND upper_bound
            ORDER BY rank, due, place LIMIT p_limit FOR UPDATE SKIP LOCKED);
    END IF;
    WITH gone AS (DELETE FROM queues.ready WHERE ctid = ANY (picked) RETURNING *)
    SELECT array_agg(item_id ORDER BY rank, due, place) INTO ids FROM gone;
    RETURN ids;
END $$;

-- Leases up to p_limit items under p_token. With none to give, it returns one row whose `note` says why: 'empty',
-- 'paused', 'missing', or a job's restriction. Beside items, the note is 'slow' if dead rows slowed the scan.
--
--   p_settled   handed back in `settled`, so that one statement can settle the last item and take the next
--   p_lease     NULL for the queue's own; zero to hold the items for as long as the job lasts
--   p_repeat    the token may have been used: return what it holds, if anything
--   p_after     look behind this item first, which skips the dead rows that an old snapshot keeps at the head
--   p_only      take this item and no other
CREATE OR REPLACE FUNCTION queues.take(
    p_settled text, p_queue integer, p_token uuid, p_worker text, p_job bigint, p_limit integer, p_lease interval,
    p_repeat boolean, p_after bigint, p_reference text DEFAULT NULL, p_prefix boolean DEFAULT false,
    p_only bigint DEFAULT NULL
) RETURNS TABLE (
    settled text, note text, version integer, id bigint, data text, reference text, priority smallint,
    deadline timestamptz, risk_deadline timestamptz, postpone_until timestamptz, progress text, retry_number smallint,
    created_at timestamptz, unchecked_schema_id integer
) LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    moment timestamptz := clock_timestamp();
    q record;
    job record;
    why text;
    ids bigint[];
    from_rank smallint := 0;
    from_due timestamptz := '-infinity';
    from_place bigint := 0;
    scan_began timestamptz;
BEGIN
    SELECT version, paused, coalesce(p_lease, lease) AS lease, p_after IS NULL AND coalesce((
        SELECT until <= moment FROM queues.postponed WHERE queue_id = p_queue ORDER BY until LIMIT 1), false) AS any_due
    INTO q FROM queues.queue WHERE id = p_queue;
    why := CASE WHEN NOT FOUND THEN 'missing' WHEN q.paused THEN 'paused' END;

    IF p_repeat THEN
        -- Inserting waits for a first call that is still committing. Its lease may have run down since, so it is renewed.
        INSERT INTO queues.lease AS l (token, started_at, metered_at, queue_id, worker, item_ids)
        VALUES (p_token, moment, moment, p_queue, p_worker, '{}')
        ON CONFLICT (token) DO UPDATE SET expires_at = clock_timestamp() + l.length, suspected_at = NULL
        WHERE l.queue_id = p_queue
        RETURNING nullif(l.item_ids, '{}') INTO ids;
        DELETE FROM queues.lease WHERE token = p_token AND item_ids = '{}';
    END IF;
    IF p_job IS NOT NULL AND why IS NULL THEN
        SELECT queues.job_restriction(j, t, moment) AS restriction, j.took_at INTO job
        FROM queues.job j LEFT JOIN queues.trigger t ON t.queue_id = j.queue_id AND j.dag_id = (
            SELECT dag_id FROM queues.queue WHERE id = p_queue)
        WHERE j.id = p_job;
        why := CASE WHEN FOUND THEN job.restriction ELSE 'stopped' END;
        IF why = 'probe' THEN
            PERFORM FROM queues.job WHERE id = p_job AND probe FOR UPDATE;
            why := CASE WHEN NOT FOUND THEN 'outage' END;
            p_limit := 1;
        END IF;
    END IF;

    IF ids IS NULL AND why IS NULL THEN
        IF q.any_due THEN
            PERFORM queues.promote(p_queue);
        END IF;
        IF p_only IS NOT NULL THEN
            ids := nullif(queues.dequeue(p_queue, ARRAY[p_only]), '{}');
        ELSIF p_reference IS NOT NULL THEN
            ids := queues.pop_by_reference(p_queue, p_reference, p_prefix, p_limit);
        ELSE
            IF p_after IS NOT NULL THEN
                SELECT rank, due, place INTO from_rank, from_due, from_place
                FROM queues.line WHERE queue_id = p_queue AND item_id = p_after;
            END IF;
            scan_began := clock_timestamp();
            WITH gone AS (
                DELETE FROM queues.ready WHERE ctid = ANY (ARRAY(
                    SELECT ctid FROM queues.ready
                    -- With `queue_id =`, the scan would start at the queue's head whatever the row comparison says.
                    WHERE (queue_id, rank, due, place) > (p_queue, from_rank, from_due, from_place) AND queue_id <= p_queue
                    ORDER BY queue_id, rank, due, place LIMIT p_limit FOR UPDATE SKIP LOCKED
                )) RETURNING rank, due, place, item_id
            ) SELECT array_agg(item_id ORDER BY rank, due, place) INTO ids FROM gone;
            IF ids IS NULL AND p_after IS NOT NULL THEN
                RETURN QUERY SELECT * FROM queues.take(p_settled, p_queue, p_token, p_worker, p_job, p_limit, p_lease, false, NULL);
                RETURN;
            END IF;
            IF clock_timestamp() - scan_began > interval '300 microseconds' + p_limit * interval '10 microseconds' THEN
                why := 'slow';
            END IF;
        END IF;

        IF ids IS NULL THEN
            why := 'empty';
        ELSE
            INSERT INTO queues.lease (token, started_at, metered_at, expires_at, length, job_id, queue_id, worker, item_ids)
            VALUES (p_token, moment, moment, moment + nullif(q.lease, '0'), nullif(q.lease, '0'), p_job, p_queue, p_worker, ids);
            IF p_job IS NOT NULL THEN
                IF job.restriction = 'probe' OR (job.took_at > moment - interval '1 second') IS NOT TRUE THEN
                    UPDATE queues.job SET took_at = moment, probe = false WHERE id = p_job;
                END IF;
            END IF;
        END IF;
    END IF;

    IF ids IS NULL THEN
        settled := p_settled;
        note := why;
        version := q.version;
        RETURN NEXT;
    ELSE
        RETURN QUERY
        SELECT p_settled, why, q.version, i.id, i.data::text, i.reference COLLATE "default", i.priority, i.deadline,
               i.risk_deadline, i.postpone_until, i.progress, i.retry_number, i.created_at, i.unchecked_schema_id
        FROM queues.items_of(p_queue, ids) i;
    END IF;
END $$;
