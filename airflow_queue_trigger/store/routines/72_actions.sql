-- What people do to items. The lock on an item's row lets only one of them act on it at a time; workers never take it.

-- The ids in order, once their rows are locked.
CREATE OR REPLACE FUNCTION queues.lock_items(p_queue integer, p_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    -- Always before a row lock. It also keeps the queue from being dropped, or its references made unique, meanwhile.
    PERFORM pg_advisory_xact_lock_shared(queues.lock_key('settings'), p_queue);
    RETURN ARRAY(
        SELECT locked.id FROM (SELECT DISTINCT unnest(p_ids) AS id ORDER BY 1) wanted,
             LATERAL (SELECT id FROM queues.item WHERE queue_id = p_queue AND id = wanted.id FOR NO KEY UPDATE) locked);
END $$;

-- As items_of(), for results. `address` stays valid while the item is locked.
CREATE OR REPLACE FUNCTION queues.results_of(p_queue integer, p_ids bigint[])
RETURNS TABLE (address tid, item_id bigint, status queues.status, ended_at timestamptz) LANGUAGE sql STABLE AS $$
    SELECT r.* FROM (SELECT unnest(p_ids) AS id) wanted, LATERAL (
        SELECT ctid, item_id, status, ended_at FROM queues.result WHERE queue_id = p_queue AND item_id = wanted.id OFFSET 0
    ) r
$$;

CREATE OR REPLACE FUNCTION queues.review_status(p_queue integer, p_id bigint) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT status FROM queues.review WHERE queue_id = p_queue AND item_id = p_id), 'none')
$$;

-- Locks the items that have one of the statuses, which then cannot change, and returns them. One in progress is never
-- among them. New ones are taken out of line, so the caller must put them back or end them.
CREATE OR REPLACE FUNCTION queues.seize(p_queue integer, p_ids bigint[], p_statuses queues.status[]) RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    ids bigint[] := queues.lock_items(p_queue, ARRAY(
        SELECT unnest(p_ids) EXCEPT SELECT item_id FROM queues.held WHERE queue_id = p_queue));
    waiting bigint[] := CASE WHEN 'new' = ANY (p_statuses) THEN queues.dequeue(p_queue, ids) END;
BEGIN
    RETURN ARRAY(
        SELECT unnest(waiting) UNION SELECT item_id FROM queues.results_of(p_queue, ids) WHERE status = ANY (p_statuses)
        ORDER BY 1);
END $$;

-- Gives finished items another status. It is tallied at the time they ended, so that the backlog's past stays as it was.
CREATE OR REPLACE FUNCTION queues.restate(p_queue integer, p_ids bigint[], p_status queues.status, p_actor text)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    WITH old AS MATERIALIZED (
        SELECT * FROM queues.results_of(p_queue, p_ids)
    ), noted AS (
        INSERT INTO queues.event (queue_id, item_id, kind, actor, detail)
        SELECT p_queue, item_id, p_status, p_actor, json_build_object('from', status) FROM old
    ), tallied AS (
        INSERT INTO queues.tally (at, queue_id, kind, items)
        SELECT date_bin('1 minute', ended_at, 'epoch'), p_queue, kind, sum(change)
        FROM old, LATERAL (VALUES (status, -1), (p_status, 1)) moved (kind, change) GROUP BY 1, 3
    )
    UPDATE queues.result SET status = p_status WHERE ctid = ANY (ARRAY(SELECT address FROM old));
END $$;

-- The next three take seized items, and return the ids that they made or acted on.

CREATE OR REPLACE FUNCTION queues.retry_items(p_queue integer, p_ids bigint[], p_actor text) RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT id FROM unnest(p_ids) id WHERE queues.review_status(p_queue, id) <> 'verified');
BEGIN
    IF ids = '{}' THEN
        RETURN ids;
    END IF;
    PERFORM queues.restate(p_queue, ids, 'retried', p_actor);
    INSERT INTO queues.review (queue_id, item_id, status) SELECT p_queue, unnest(ids), 'retried'
    ON CONFLICT (queue_id, item_id) DO UPDATE SET status = excluded.status;
    RETURN queues.make_retries(p_queue, ids, false, p_actor);
END $$;

CREATE OR REPLACE FUNCTION queues.delete_items(p_queue integer, p_ids bigint[], p_actor text) RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    finished bigint[] := ARRAY(SELECT item_id FROM queues.results_of(p_queue, p_ids));
    waiting bigint[] := ARRAY(SELECT unnest(p_ids) EXCEPT SELECT unnest(finished) ORDER BY 1);
BEGIN
    PERFORM queues.restate(p_queue, finished, 'deleted', p_actor);
    IF waiting <> '{}' THEN
        INSERT INTO queues.result (queue_id, item_id, status, ended_at) SELECT p_queue, unnest(waiting), 'deleted', moment;
        INSERT INTO queues.event (queue_id, item_id, kind, actor, detail)
        SELECT p_queue, unnest(waiting), 'deleted', p_actor, '{"from": "new"}';
        INSERT INTO queues.tally (at, queue_id, kind, items) VALUES (moment, p_queue, 'deleted', cardinality(waiting));
    END IF;
    INSERT INTO queues.review (queue_id, item_id)
    SELECT p_queue, id FROM unnest(finished) id WHERE queues.review_status(p_queue, id) = 'in_review'
    ON CONFLICT (queue_id, item_id) DO UPDATE SET status = 'none';
    DELETE FROM queues.unique_reference WHERE ctid = ANY (ARRAY(
        SELECT u.ctid FROM queues.items_of(p_queue, p_ids) i, LATERAL (
            SELECT ctid, item_id FROM queues.unique_reference WHERE queue_id = p_queue AND reference = i.reference OFFSET 0
        ) u WHERE u.item_id = i.id));
    RETURN p_ids;
END $$;

-- p_changes holds the new values, already checked. A change of reference is for one item, whose claim the caller moves.
CREATE OR REPLACE FUNCTION queues.edit_items(p_queue integer, p_ids bigint[], p_changes json, p_actor text)
RETURNS bigint[] LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    priorities constant text[] := ARRAY['high', 'normal', 'low'];
    named text[] := ARRAY(SELECT json_object_keys(p_changes));
    new_deadline timestamptz := p_changes ->> 'deadline';
    waiting bigint[] := ARRAY(SELECT unnest(p_ids) EXCEPT SELECT item_id FROM queues.results_of(p_queue, p_ids));
BEGIN
    IF named <> '{}' THEN
        INSERT INTO queues.event (queue_id, item_id, kind, actor, detail)
        SELECT p_queue, id, 'edited', p_actor, json_build_object('after', p_changes, 'before', (
            SELECT json_object_agg(key, value) FROM json_each(json_build_object(
                'data', CASE WHEN 'data' = ANY (named) THEN data END, 'reference', reference,
                'priority', priorities[priority + 1], 'deadline', deadline, 'risk_deadline', risk_deadline,
                'postpone_until', postpone_until
            )) WHERE key = ANY (named)))
        FROM queues.items_of(p_queue, p_ids);

        UPDATE queues.item SET
            revision = revision + 1,
            data = coalesce(p_changes -> 'data', data),
            unchecked_schema_id = CASE WHEN 'data' <> ALL (named) THEN unchecked_schema_id END,
            reference = CASE WHEN 'reference' = ANY (named) THEN p_changes ->> 'reference' ELSE reference END,
            priority = coalesce(array_position(priorities, p_changes ->> 'priority') - 1, priority),
            deadline = CASE WHEN 'deadline' = ANY (named) THEN new_deadline ELSE deadline END,
            risk_deadline = CASE WHEN 'risk_deadline' = ANY (named) THEN (p_changes ->> 'risk_deadline')::timestamptz
                                 WHEN 'deadline' <> ALL (named) OR risk_deadline < new_deadline THEN risk_deadline END,
            postpone_until = CASE WHEN 'postpone_until' = ANY (named) THEN (p_changes ->> 'postpone_until')::timestamptz
                                  ELSE postpone_until END
        WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM queues.item WHERE queue_id = p_queue AND id = wanted) FROM unnest(p_ids) wanted));
    END IF;
    IF waiting <> '{}' THEN
        PERFORM queues.enqueue(p_queue, waiting, 'requeued');
    END IF;
    RETURN p_ids;
END $$;

-- Adds a copy of each item, under the rules for any new item. Returns what add_checked() did for each.
CREATE OR REPLACE FUNCTION queues.clone_items(
    p_queue integer, p_ids bigint[], p_actor text, p_reference text DEFAULT NULL, p_checked_data json DEFAULT NULL
) RETURNS bigint[] LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    q queues.queue;
    outcomes bigint[];
BEGIN
    PERFORM pg_advisory_xact_lock_shared(queues.lock_key('settings'), p_queue);
    SELECT * INTO q FROM queues.queue WHERE id = p_queue;
    IF q.unique_references AND cardinality(p_ids) > 1 THEN
        PERFORM pg_advisory_xact_lock(queues.lock_key('bulk'), p_queue);
    END IF;
    WITH made AS MATERIALIZED (
        -- Under an SLA the copy gets deadlines of its own.
        SELECT i.id AS original, queues.add_checked(
            p_queue, (SELECT version FROM queues.queue WHERE id = p_queue), NULL, p_actor,
            coalesce(p_checked_data, data), coalesce(p_reference, reference), priority,
            CASE WHEN q.sla IS NULL THEN deadline END, CASE WHEN q.sla IS NULL THEN risk_deadline END,
            CASE WHEN postpone_until > now() THEN postpone_until END, NULL,
            CASE WHEN p_checked_data IS NULL THEN q.data_schema_id END) AS outcome
        FROM queues.items_of(p_queue, p_ids) i WHERE NOT q.unique_references OR coalesce(p_reference, reference) IS NOT NULL
    ), noted AS (
        INSERT INTO queues.event (queue_id, item_id, kind, actor, detail)
        SELECT p_queue, outcome, 'cloned', p_actor, json_build_object('original', original) FROM made WHERE outcome > 0
    ) SELECT ARRAY(SELECT outcome FROM made) INTO outcomes;
    IF 0 = ANY (outcomes) THEN
        RAISE 'the queue''s settings were being changed' USING ERRCODE = 'serialization_failure';
    END IF;
    RETURN outcomes;
END $$;

-- Takes seized items from one of the review statuses p_from to p_to, and returns them. p_step is what the history calls it.
-- 'assigned' and 'unassigned' set the reviewer; the other steps name one only where there is none.
CREATE OR REPLACE FUNCTION queues.review_items(
    p_queue integer, p_ids bigint[], p_step text, p_from text[], p_to text, p_reviewer text, p_actor text
) RETURNS bigint[] LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    ids bigint[];
BEGIN
    WITH eligible AS MATERIALIZED (
        SELECT id, coalesce(v.status, 'none') AS old_status, v.reviewer AS old_reviewer,
               CASE WHEN p_step IN ('assigned', 'unassigned') THEN p_reviewer ELSE coalesce(v.reviewer, p_reviewer) END AS reviewer
        FROM unnest(p_ids) id
        LEFT JOIN LATERAL (SELECT * FROM queues.review WHERE queue_id = p_queue AND item_id = id OFFSET 0) v ON true
        WHERE coalesce(v.status, 'none') = ANY (p_from)
    ), changed AS (
        INSERT INTO queues.review (queue_id, item_id, status, reviewer)
        SELECT p_queue, id, p_to, reviewer FROM eligible WHERE (old_status, old_reviewer) IS DISTINCT FROM (p_to, reviewer)
        ON CONFLICT (queue_id, item_id) DO UPDATE SET status = excluded.status, reviewer = excluded.reviewer
        RETURNING item_id, reviewer
    ), noted AS (
        INSERT INTO queues.event (queue_id, item_id, kind, actor, detail)
        SELECT p_queue, item_id, p_step, p_actor, json_build_object('reviewer', reviewer) FROM changed
    ) SELECT ARRAY(SELECT id FROM eligible) INTO ids;
    RETURN ids;
END $$;
