CREATE OR REPLACE FUNCTION queues.duplicate_message(p_queue integer, p_reference text, p_holder bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('Duplicate Reference: %s ', to_json(p_reference)) ||
        CASE WHEN EXISTS (SELECT FROM queues.item WHERE queue_id = p_queue AND id = p_holder)
        THEN format('is held by item %s. Use another reference, or retry or delete that item.', p_holder)
        ELSE format('was used by item %s, which retention has since removed. It stays taken; use another.', p_holder) END
$$;

-- Adds an item that the caller has checked against the queue's settings as of p_version.
-- A refusal is a return value, so that it does not abort the producer's transaction: the new id; or minus the id of the
-- item that holds the reference; or 0 if the settings have changed or the queue is gone.
CREATE OR REPLACE FUNCTION queues.add_checked(
    p_queue integer, p_version integer, p_token uuid, p_actor text, p_data json, p_reference text, p_priority smallint,
    p_deadline timestamptz, p_risk_deadline timestamptz, p_postpone_until timestamptz, p_progress text,
    p_unchecked_schema integer DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    q record;
    new_id bigint;
    holder bigint;
    done boolean;
BEGIN
    -- Assigning skips the executor, which PERFORM would start.
    done := pg_advisory_xact_lock_shared(queues.lock_key('settings'), p_queue) IS NULL;
    SELECT unique_references, sla, risk_sla, sla_calendar_id INTO q
    FROM queues.queue WHERE id = p_queue AND version = p_version;
    IF NOT FOUND THEN
        RETURN 0;
    END IF;
    new_id := nextval('queues.item_id');

    WHILE q.unique_references LOOP
        INSERT INTO queues.unique_reference (queue_id, reference, item_id) VALUES (p_queue, p_reference, new_id)
        ON CONFLICT DO NOTHING;
        EXIT WHEN FOUND;
        SELECT item_id INTO holder FROM queues.unique_reference WHERE queue_id = p_queue AND reference = p_reference;
        IF FOUND THEN
            RETURN coalesce((SELECT id FROM queues.item WHERE token = p_token AND queue_id = p_queue), -holder);
        END IF;
    END LOOP;

    IF q.sla IS NOT NULL THEN
        p_priority := 0;
        IF p_deadline IS NULL THEN
            p_deadline := queues.add_working_time(q.sla_calendar_id, moment, q.sla);
            p_risk_deadline := coalesce(p_risk_deadline, queues.add_working_time(q.sla_calendar_id, moment, q.risk_sla));
        END IF;
    END IF;

    INSERT INTO queues.item (id, created_at, queue_id, priority, unchecked_schema_id, deadline, risk_deadline,
                             postpone_until, token, reference, progress, created_by, data)
    VALUES (new_id, moment, p_queue, p_priority, p_unchecked_schema, p_deadline, p_risk_deadline,
            p_postpone_until, p_token, p_reference, p_progress, p_actor, p_data);
    IF p_postpone_until IS NOT NULL THEN
        PERFORM queues.enqueue(p_queue, ARRAY[new_id], 'added');
    ELSE
        -- What enqueue() would do, without reading the row back.
        INSERT INTO queues.ready (queue_id, rank, due, place, item_id, risk_deadline)
        VALUES (p_queue, queues.rank(p_priority, p_deadline), coalesce(p_deadline, 'infinity'), new_id, new_id,
                p_risk_deadline);
        INSERT INTO queues.tally (at, queue_id, kind, items) VALUES (moment, p_queue, 'added', 1);
        done := queues.wake(p_queue);
    END IF;
    RETURN new_id;
END $$;

-- The way in from plain SQL. It runs as its owner, so that a producer needs no right to any table.
CREATE OR REPLACE FUNCTION queues.add(
    queue text, data jsonb, reference text DEFAULT NULL, priority text DEFAULT 'normal',
    deadline timestamptz DEFAULT NULL, postpone_until timestamptz DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    q queues.queue;
    priority_index smallint := array_position(ARRAY['high', 'normal', 'low'], lower(coalesce(priority, 'normal'))) - 1;
    body text := data::text;
    problem text;
    outcome bigint;
BEGIN
    -- The key is Python's casefold(), which goes further than lower() for these two letters.
    SELECT * INTO q FROM queues.queue named
    WHERE name = queue OR name_key = normalize(replace(translate(lower(btrim(queue)), 'ς', 'σ'), 'ß', 'ss'))
    ORDER BY name = queue DESC LIMIT 1;
    IF NOT FOUND THEN
        RAISE 'There is no queue named %. Create it with `airflow-queues create`.', to_json(queue) USING ERRCODE = 'QT404';
    END IF;
    IF octet_length(body) > q.max_item_bytes THEN
        RAISE 'The data is % bytes, and the limit is %. Store it elsewhere, and put a link to it in the item.',
            octet_length(body), q.max_item_bytes USING ERRCODE = 'QT413';
    END IF;
    reference := nullif(reference, '');
    problem := CASE
        WHEN jsonb_typeof(data) IS DISTINCT FROM 'object' THEN 'The data must be a JSON object, such as {"amount": 120}.'
        WHEN data @? 'strict $.**{64} ? (@.type() == "object" || @.type() == "array")'
            THEN 'The data is nested more than 64 levels deep. Flatten it, or store it elsewhere and put a link in the item.'
        WHEN EXISTS (
            SELECT FROM jsonb_path_query(data, 'strict $.** ? (@.type() == "number")') AS literal,
                 LATERAL (SELECT literal::numeric AS n) number
            WHERE CASE WHEN scale(n) = 0 AND n BETWEEN -9223372036854775808 AND 18446744073709551615 THEN false
                       WHEN n <> 0 AND abs(n) NOT BETWEEN 1e-307 AND 1e308 THEN true
                       ELSE n::float8::text::numeric <> n END
        ) THEN 'The data has a number that would lose digits. Send it as a string.'
        WHEN priority_index IS NULL THEN 'The priority must be high, normal or low.'
        WHEN length(reference) > 128 THEN 'The reference is longer than 128 characters. Shorten it.'
        WHEN reference IS NULL AND q.unique_references THEN 'This queue has unique references, so give the item one.'
        WHEN least(deadline, postpone_until) < '1900-01-01Z' OR greatest(deadline, postpone_until) >= '9000-01-01Z'
            THEN 'The deadline and postpone time must lie in the years 1900 to 8999. Use NULL for none.'
    END;
    IF problem IS NOT NULL THEN
        RAISE '%', problem USING ERRCODE = 'QT400';
    END IF;

    outcome := queues.add_checked(q.id, q.version, NULL, session_user, body::json, reference, priority_index, deadline,
                                  NULL, postpone_until, NULL, q.data_schema_id);
    IF outcome < 0 THEN
        RAISE '%', queues.duplicate_message(q.id, reference, -outcome) USING ERRCODE = 'unique_violation';
    END IF;
    RETURN CASE WHEN outcome = 0 THEN queues.add(queue, data, reference, priority, deadline, postpone_until) ELSE outcome END;
END $$;
REVOKE ALL ON FUNCTION queues.add FROM PUBLIC;
