-- All the attempts of the chains that begin with one of p_ids, and that ended before p_cutoff with no review open.
-- One that ends in an abandoned attempt waits until someone has verified it: nobody knows whether its work was done.
CREATE OR REPLACE FUNCTION queues.expired_attempts(p_queue integer, p_ids bigint[], p_cutoff timestamptz) RETURNS bigint[]
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
    SELECT ARRAY(
        SELECT unnest(attempts) FROM (
            SELECT first.id || ARRAY(
                SELECT id FROM queues.item WHERE queue_id = p_queue AND chain_id BETWEEN first.id AND first.id ORDER BY chain_id
            ) AS attempts
            FROM queues.items_of(p_queue, p_ids) first WHERE chain_id IS NULL OFFSET 0
        ) chain
        WHERE cardinality(attempts) = (
            SELECT count(*) FROM queues.results_of(p_queue, attempts) r
            WHERE ended_at < p_cutoff AND CASE
                WHEN status = 'successful' THEN true
                WHEN status = 'abandoned' AND r.item_id >= ALL (attempts)
                    THEN queues.review_status(p_queue, r.item_id) = 'verified'
                ELSE queues.review_status(p_queue, r.item_id) <> 'in_review' END))
$$;

-- Removes those chains, as the queue's settings now say, and returns how many items went. The tallies and the unique
-- references stay.
CREATE OR REPLACE FUNCTION queues.remove_expired(p_queue integer, p_ids bigint[]) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    q queues.queue;
    ids bigint[];
    locked bigint[];
    owner text;
BEGIN
    SELECT * INTO q FROM queues.queue WHERE id = p_queue;
    locked := queues.lock_items(p_queue, queues.expired_attempts(p_queue, p_ids, now() - q.retention));
    -- Someone may have retried or reviewed one before the locks were granted.
    ids := queues.expired_attempts(p_queue, locked, now() - q.retention);

    IF q.retention_action = 'archive' THEN
        INSERT INTO queues.archive (
            queue_id, id, status, data, reference, priority, deadline, risk_deadline, postpone_until, progress, retry_number,
            chain_id, revision, created_at, created_by, started_at, ended_at, worker, dag_id, run_id, output, analytics,
            failure_kind, reason, details, review_status, reviewer, events, comments)
        SELECT p_queue, i.id, r.status, data, reference, (ARRAY['high', 'normal', 'low'])[priority + 1], deadline,
               risk_deadline, postpone_until, progress, retry_number, coalesce(chain_id, i.id), revision, i.created_at,
               created_by, r.started_at, r.ended_at, worker, j.dag_id, j.run_id, output, analytics, failure_kind, r.reason,
               details, coalesce(v.status, 'none'), reviewer, queues.events_json(p_queue, i.id),
               (SELECT json_agg(c ORDER BY c.id) FROM (
                    SELECT id, item_id, author, text, created_at, edited_at FROM queues.comment
                    WHERE queue_id = p_queue AND item_id = i.id) c)
        FROM queues.items_of(p_queue, ids) i
        JOIN LATERAL (SELECT * FROM queues.result WHERE queue_id = p_queue AND item_id = i.id OFFSET 0) r ON true
        LEFT JOIN LATERAL (SELECT * FROM queues.job WHERE id = r.job_id OFFSET 0) j ON true
        LEFT JOIN LATERAL (SELECT * FROM queues.review WHERE queue_id = p_queue AND item_id = i.id OFFSET 0) v ON true;
    END IF;
    INSERT INTO queues.removed AS r (queue_id, status, items)
    SELECT p_queue, status, count(*) FROM queues.results_of(p_queue, ids) GROUP BY status ORDER BY status
    ON CONFLICT (queue_id, status) DO UPDATE SET items = r.items + excluded.items;

    FOREACH owner IN ARRAY ARRAY['comment', 'event', 'review', 'result', 'item'] LOOP
        EXECUTE format(
            'DELETE FROM queues.%1$I WHERE ctid = ANY (ARRAY(SELECT found.ctid FROM unnest($2) wanted, '
            'LATERAL (SELECT ctid FROM queues.%1$I WHERE queue_id = $1 AND %2$I = wanted OFFSET 0) found))',
            owner, CASE owner WHEN 'item' THEN 'id' ELSE 'item_id' END) USING p_queue, ids;
    END LOOP;
    RETURN cardinality(ids);
END $$;
