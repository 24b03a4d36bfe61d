-- Counts a job's application failures in a row, and raises the alert when they first look like an outage.
CREATE OR REPLACE FUNCTION queues.count_failures(p_queue integer, p_job bigint, p_items integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    t queues.trigger;
BEGIN
    UPDATE queues.trigger SET failed_items = failed_items + p_items
    WHERE queue_id = p_queue
      AND EXISTS (SELECT FROM queues.job j JOIN queues.queue q ON (q.id, q.dag_id) = (j.queue_id, j.dag_id) WHERE j.id = p_job)
    RETURNING * INTO t;
    IF t.failed_items >= t.outage_after AND t.failed_items - p_items < t.outage_after THEN
        PERFORM queues.raise_alert(p_queue, 'outage', 'error', format(
            '%s items in a row had application failures, which looks like an outage. Workers have stopped; '
            'one item is tried after each back-off until one succeeds.', t.failed_items));
    END IF;
END $$;

-- What to tell a caller who does not hold the items. A result that comes too late is kept for the reviewer.
CREATE OR REPLACE FUNCTION queues.refuse_result(
    p_queue integer, p_token uuid, p_ids bigint[], p_outcome text, p_worker text, p_detail json
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM queues.result WHERE queue_id = p_queue AND item_id = p_ids[1] AND token = p_token)
       OR EXISTS (SELECT FROM queues.event WHERE queue_id = p_queue AND item_id = p_ids[1] AND token = p_token
                  AND kind <> 'late_result') THEN
        RETURN 'repeated';
    END IF;
    INSERT INTO queues.event (queue_id, item_id, token, kind, actor, detail)
    SELECT p_queue, i.id, p_token, 'late_result', p_worker, p_detail FROM queues.items_of(p_queue, p_ids) i
    WHERE p_outcome <> 'abandoned'
      AND NOT EXISTS (SELECT FROM queues.event e WHERE e.queue_id = p_queue AND e.item_id = i.id AND e.token = p_token);
    RETURN 'lost';
END $$;

-- Ends the hold on some or all of a lease's items. p_outcome is 'successful', 'business', 'application', 'abandoned',
-- 'postponed' or 'released'. p_worker is NULL when someone other than the holder ends it.
-- Returns 'settled'; 'repeated' if this lease has settled them before; or 'lost'.
CREATE OR REPLACE FUNCTION queues.settle(
    p_queue integer, p_token uuid, p_ids bigint[], p_worker text, p_outcome text,
    p_output json DEFAULT NULL, p_analytics json DEFAULT NULL, p_reason text DEFAULT NULL, p_details text DEFAULT NULL,
    p_until timestamptz DEFAULT NULL, p_deadline timestamptz DEFAULT NULL
) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    held record;
    postponed_id bigint;
    final_status queues.status;
    retried bigint[] := '{}';
    ended integer := cardinality(p_ids);
    handled integer := CASE WHEN p_outcome = 'abandoned' THEN 0 ELSE cardinality(p_ids) END;
BEGIN
    DELETE FROM queues.lease WHERE token = p_token AND queue_id = p_queue AND item_ids = p_ids
    RETURNING started_at, metered_at, job_id, worker INTO held;
    IF NOT FOUND THEN
        SELECT started_at, metered_at, job_id, worker,
               CASE WHEN ended = 1 THEN array_remove(item_ids, p_ids[1])
                    ELSE ARRAY(SELECT id FROM unnest(item_ids) id WHERE id NOT IN (SELECT unnest(p_ids))) END AS others
        INTO held FROM queues.lease
        WHERE token = p_token AND queue_id = p_queue AND item_ids @> p_ids FOR UPDATE;
        IF NOT FOUND THEN
            RETURN queues.refuse_result(p_queue, p_token, p_ids, p_outcome, p_worker, json_build_object(
                'outcome', p_outcome, 'output', p_output, 'analytics', p_analytics, 'reason', p_reason,
                'details', p_details, 'until', p_until));
        END IF;
        IF held.others = '{}' THEN
            DELETE FROM queues.lease WHERE token = p_token;
        ELSE
            UPDATE queues.lease SET metered_at = moment, item_ids = held.others WHERE token = p_token;
        END IF;
    END IF;

    IF p_outcome IN ('postponed', 'released') THEN
        IF p_outcome = 'postponed' THEN
            FOREACH postponed_id IN ARRAY p_ids LOOP
                UPDATE queues.item SET postpone_until = p_until, deadline = coalesce(p_deadline, deadline)
                WHERE queue_id = p_queue AND id = postponed_id;
            END LOOP;
        END IF;
        INSERT INTO queues.event (queue_id, item_id, token, kind, actor, detail)
        SELECT p_queue, unnest(p_ids), p_token, p_outcome, held.worker,
               json_build_object('started_at', held.started_at, 'job_id', held.job_id, 'until', p_until);
        PERFORM queues.enqueue(p_queue, p_ids, 'requeued');
        RETURN 'settled';
    END IF;

    final_status := CASE p_outcome WHEN 'successful' THEN 'successful'::queues.status
                                   WHEN 'abandoned' THEN 'abandoned' ELSE 'failed' END;
    IF p_outcome IN ('application', 'abandoned') THEN
        retried := ARRAY(
            SELECT id FROM queues.items_of(p_queue, p_ids) WHERE retry_number < (
                SELECT CASE WHEN p_outcome = 'application' THEN max_retries
                            WHEN retry_abandoned THEN greatest(max_retries, 1) ELSE 0 END
                FROM queues.queue WHERE id = p_queue));
        IF retried <> '{}' THEN
            PERFORM queues.make_retries(p_queue, retried, true, NULL);
            INSERT INTO queues.tally (at, queue_id, kind, items) VALUES (moment, p_queue, 'retried', cardinality(retried));
            ended := ended - cardinality(retried);
        END IF;
    END IF;

    INSERT INTO queues.result (item_id, queue_id, status, ended_at, started_at, job_id, token, worker, failure_kind,
                               reason, details, output, analytics)
    SELECT id, p_queue, CASE WHEN id = ANY (retried) THEN 'retried' ELSE final_status END, moment, held.started_at,
           held.job_id, CASE WHEN p_worker IS NOT NULL THEN p_token END, held.worker,
           CASE WHEN final_status = 'failed' THEN p_outcome END, p_reason, p_details, p_output, p_analytics
    FROM (SELECT unnest(p_ids) AS id) settled;
    INSERT INTO queues.tally (at, queue_id, kind, items, handled, seconds)
    VALUES (moment, p_queue, final_status, ended, handled,
            CASE WHEN handled > 0 THEN date_part('epoch', moment - held.metered_at) ELSE 0 END);

    IF p_outcome = 'abandoned' THEN
        IF ended > 0 THEN
            PERFORM queues.raise_alert(p_queue, 'abandoned', 'error', format(
                '%s abandoned. %s Find out whether the work was done, then retry or verify.',
                CASE WHEN cardinality(p_ids) = 1 THEN format('Item %s was', p_ids[1]) ELSE format('%s items were', ended) END,
                p_reason));
        END IF;
        -- Details are an exception that the handler of a batch raised.
        IF p_details IS NOT NULL AND held.job_id IS NOT NULL THEN
            PERFORM queues.count_failures(p_queue, held.job_id, cardinality(p_ids));
        END IF;
    ELSIF held.job_id IS NOT NULL THEN
        IF p_outcome = 'application' THEN
            PERFORM queues.count_failures(p_queue, held.job_id, handled);
        ELSE
            UPDATE queues.trigger
            SET failed_items = 0, wake_cause = CASE WHEN failed_items >= outage_after THEN 'outage_over' ELSE wake_cause END
            WHERE queue_id = p_queue AND failed_items > 0;
        END IF;
    END IF;
    RETURN 'settled';
END $$;
