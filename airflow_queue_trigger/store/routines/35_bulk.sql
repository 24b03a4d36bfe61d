-- A bulk add is one transaction: begin_bulk(), then for each chunk a COPY into `item` followed by admit().

-- Takes the locks, writes the receipt, and returns what the client needs to fill its rows in. There is no row if the
-- queue is gone. `fresh` is false if the key has been used, which is known once any transaction that has it has ended.
CREATE OR REPLACE FUNCTION queues.begin_bulk(
    p_queue integer, p_key text, p_token uuid, p_keep_key boolean, p_skip_duplicates boolean
) RETURNS TABLE (version integer, fresh boolean, last_id bigint, moment timestamptz, deadline timestamptz,
                 risk_deadline timestamptz) LANGUAGE plpgsql AS $$
DECLARE
    q queues.queue;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(queues.lock_key('settings'), p_queue);
    SELECT * INTO q FROM queues.queue WHERE id = p_queue;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    IF q.unique_references OR p_skip_duplicates THEN
        -- Each claims references in its own order, so two at once could deadlock.
        PERFORM pg_advisory_xact_lock(queues.lock_key('bulk'), p_queue);
    END IF;
    INSERT INTO queues.receipt (queue_id, key, token, expires_at)
    VALUES (p_queue, p_key, p_token, CASE WHEN NOT p_keep_key THEN now() + interval '1 day' END) ON CONFLICT DO NOTHING;
    fresh := FOUND;
    version := q.version;
    last_id := coalesce(pg_sequence_last_value('queues.item_id'), 0);
    moment := clock_timestamp();
    deadline := queues.add_working_time(q.sla_calendar_id, moment, q.sla);
    risk_deadline := queues.add_working_time(q.sla_calendar_id, moment, q.risk_sla);
    RETURN NEXT;
END $$;

-- Puts the p_count items that this transaction has just copied in, all with ids above p_after, in line. Those whose
-- reference is taken are deleted instead, and returned with their position in the chunk; with p_stop, so is everything
-- behind the first. There is always a row, for `last_id`. `message` is NULL where the holder came in this same bulk add.
--
-- With p_alike, the caller says that the items differ in nothing that orders them, and offers to COPY their rows into
-- `ready`, which takes half the time. A `rank` accepts the offer, for the p_count ids that end with `last_id`.
CREATE OR REPLACE FUNCTION queues.admit(
    p_queue integer, p_after bigint, p_count integer, p_skip boolean, p_stop boolean, p_alike boolean
) RETURNS TABLE (last_id bigint, rank smallint, "position" integer, reference text, holder bigint, message text)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    newest bigint := currval('queues.item_id');
    is_unique boolean := (SELECT unique_references FROM queues.queue WHERE id = p_queue);
    ids bigint[];
    claimed integer;
    refused bigint[] := '{}';
    refused_id bigint;
    own_moment timestamptz;
BEGIN
    IF newest - p_after = p_count THEN
        ids := ARRAY(SELECT generate_series(p_after + 1, newest));
    ELSE
        -- Other producers drew ids meanwhile, or the items' source added some of its own in this transaction.
        ids := ARRAY(SELECT id FROM (
            SELECT id FROM queues.item WHERE queue_id = p_queue AND id > p_after AND id <= newest
              AND xmin = (SELECT xmin FROM queues.item WHERE queue_id = p_queue AND id = newest)
            ORDER BY id DESC LIMIT p_count) copied ORDER BY id);
    END IF;

    IF is_unique THEN
        BEGIN
            INSERT INTO queues.unique_reference (queue_id, reference, item_id)
            SELECT p_queue, reference, item_id FROM queues.line_of(p_queue, ids, newest - ids[1] + 1 = p_count);
            claimed := p_count;
        EXCEPTION WHEN unique_violation THEN
            -- Second, because it takes half as long again.
            INSERT INTO queues.unique_reference (queue_id, reference, item_id)
            SELECT p_queue, reference, id FROM queues.items_of(p_queue, ids) ON CONFLICT DO NOTHING;
            GET DIAGNOSTICS claimed = ROW_COUNT;
        END;
    END IF;
    IF claimed < p_count OR (p_skip AND NOT is_unique) THEN
        FOR refused_id, "position", reference, holder, own_moment IN
            SELECT i.id, given.ordinality - 1, i.reference, held.item_id, i.created_at
            FROM unnest(ids) WITH ORDINALITY given (id, ordinality),
                 LATERAL (SELECT * FROM queues.item WHERE queue_id = p_queue AND id = given.id OFFSET 0) i,
                 LATERAL (
                    SELECT item_id FROM queues.unique_reference u
                    WHERE is_unique AND u.queue_id = p_queue AND u.reference = i.reference AND u.item_id <> i.id
                    UNION ALL
                    SELECT twin.id FROM queues.item twin
                    WHERE NOT is_unique AND twin.queue_id = p_queue AND twin.reference = i.reference AND twin.id < i.id
                      AND (SELECT status IN ('deleted', 'retried') FROM queues.result
                           WHERE queue_id = p_queue AND item_id = twin.id) IS NOT TRUE
                    LIMIT 1
                 ) held
        LOOP
            last_id := newest;
            message := NULL;
            IF NOT p_skip AND NOT EXISTS (
                SELECT FROM queues.item WHERE queue_id = p_queue AND id = holder AND created_at = own_moment
            ) THEN
                message := queues.duplicate_message(p_queue, reference, holder);
            END IF;
            RETURN NEXT;
            IF p_stop AND NOT p_skip THEN
                refused := ids["position" + 1:];
                DELETE FROM queues.unique_reference WHERE item_id >= refused_id AND item_id = ANY (refused) AND ctid = ANY (ARRAY(
                    SELECT (SELECT ctid FROM queues.unique_reference u WHERE u.queue_id = p_queue AND u.reference = i.reference)
                    FROM queues.items_of(p_queue, refused) i));
                EXIT;
            END IF;
            refused := refused || refused_id;
        END LOOP;
    END IF;

    IF refused = '{}' THEN
        last_id := newest;
        IF p_alike AND newest - ids[1] + 1 = p_count THEN
            rank := (SELECT rank FROM queues.line_of(p_queue, ARRAY[newest]));
            PERFORM queues.announce(p_queue, 'added', p_count);
            ids := '{}';
        END IF;
        RETURN NEXT;
    ELSE
        DELETE FROM queues.item WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM queues.item WHERE queue_id = p_queue AND id = gone) FROM unnest(refused) gone));
        ids := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(refused) ORDER BY 1);
    END IF;
    IF ids <> '{}' THEN
        PERFORM queues.enqueue(p_queue, ids, 'added', ids[cardinality(ids)] - ids[1] + 1 = cardinality(ids));
    END IF;
END $$;
