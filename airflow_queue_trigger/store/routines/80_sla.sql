-- Every unfinished item, for predictions. Those in progress have rank -1, and the first of each lease has `started_at`.
-- Times that an item lacks are infinite, and `ready_at` is p_now unless it is postponed.
CREATE OR REPLACE FUNCTION queues.unfinished(p_queue integer, p_now timestamptz)
RETURNS TABLE (item_id bigint, rank smallint, due timestamptz, risk timestamptz, ready_at timestamptz, started_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT r.item_id, r.rank, r.due, coalesce(r.risk_deadline, 'infinity'), p_now, NULL::timestamptz
    FROM queues.ready r WHERE r.queue_id = p_queue
    UNION ALL
    SELECT p.item_id, l.rank, l.due, coalesce(l.risk_deadline, 'infinity'), greatest(p.until, p_now), NULL
    FROM queues.postponed p, LATERAL (SELECT * FROM queues.line WHERE queue_id = p_queue AND item_id = p.item_id OFFSET 0) l
    WHERE p.queue_id = p_queue
    UNION ALL
    SELECT l.item_id, (-1)::smallint, l.due, coalesce(l.risk_deadline, 'infinity'), p_now,
           CASE WHEN l.item_id = h.item_ids[1] THEN h.metered_at END
    FROM queues.lease h, queues.line_of(p_queue, h.item_ids) l WHERE h.queue_id = p_queue
$$;

-- Microseconds from p_now, with model/prediction.py's NEVER for infinity.
CREATE OR REPLACE FUNCTION queues.microseconds(p_moment timestamptz, p_now timestamptz) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE p_moment WHEN 'infinity' THEN 4611686018427387904 WHEN '-infinity' THEN -1
           ELSE (date_part('epoch', p_moment - p_now) * 1e6)::bigint END
$$;

-- What a prediction groups items by: the second; or one value for all the past, and one for all beyond p_until.
CREATE OR REPLACE FUNCTION queues.second_of(p_moment timestamptz, p_now timestamptz, p_until timestamptz)
RETURNS timestamptz LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN p_moment > p_until THEN 'infinity' WHEN p_moment < p_now THEN '-infinity'
           ELSE date_bin('1 second', p_moment, p_now) END
$$;

-- Records that items have been alerted on, and returns how many had not been, with the first few of those.
CREATE OR REPLACE FUNCTION queues.mark_alerted(p_queue integer, p_kind text, p_ids bigint[])
RETURNS TABLE (kind text, items bigint, examples text[]) LANGUAGE sql SET jit = off AS $$
    WITH fresh AS MATERIALIZED (
        SELECT coalesce(i.chain_id, i.id) AS chain_id, i.id, i.reference FROM queues.items_of(p_queue, ARRAY(
            SELECT unnest(p_ids)
            EXCEPT SELECT a.chain_id FROM queues.sla_alerted a WHERE a.queue_id = p_queue AND a.kind = p_kind
            ORDER BY 1)) i
    ), marked AS (
        INSERT INTO queues.sla_alerted (queue_id, kind, chain_id) SELECT p_queue, p_kind, chain_id FROM fresh
        ON CONFLICT DO NOTHING RETURNING chain_id
    )
    SELECT p_kind, count(*), ARRAY(
        SELECT id || coalesce(' (' || reference || ')', '') FROM fresh
        WHERE chain_id = ANY (ARRAY(SELECT chain_id FROM marked ORDER BY 1 LIMIT 5)) ORDER BY id)
    FROM marked
$$;
