CREATE OR REPLACE FUNCTION queues.fold() RETURNS void LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock(queues.lock_key('fold'), 0) THEN
        RETURN;
    END IF;
    WITH gone AS (
        DELETE FROM queues.tally RETURNING *
    ), by_minute AS (
        SELECT queue_id, kind, date_bin('1 minute', at, 'epoch') AS at, sum(items) AS items, sum(handled) AS handled,
               sum(seconds) AS seconds
        FROM gone GROUP BY 1, 2, 3
    )
    INSERT INTO queues.rollup AS r (grain, queue_id, bucket, kind, items, handled, seconds)
    SELECT grain, queue_id, bucket, kind, sum(items), sum(handled), sum(seconds)
    FROM by_minute, LATERAL (VALUES ('minute', at), ('hour', date_bin('1 hour', at, 'epoch')), ('all', 'epoch')) g (grain, bucket)
    GROUP BY 1, 2, 3, 4
    ON CONFLICT (grain, queue_id, bucket, kind) DO UPDATE
    SET items = r.items + excluded.items, handled = r.handled + excluded.handled, seconds = r.seconds + excluded.seconds;
END $$;

-- Abandons lapsed leases. Anyone may call it at any time. Returns the queues that have leases under suspicion.
-- A lease may have lapsed only because the database was out of reach, so it is first marked, and its holder then has a
-- few seconds to renew it; longer if the server has just restarted.
CREATE OR REPLACE FUNCTION queues.sweep_leases() RETURNS integer[] LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    lapsed queues.lease;
    suspects integer[] := '{}';
BEGIN
    FOR lapsed IN SELECT * FROM queues.lease WHERE expires_at < moment ORDER BY queue_id FOR UPDATE SKIP LOCKED LOOP
        IF lapsed.suspected_at IS NULL THEN
            UPDATE queues.lease SET suspected_at = moment WHERE token = lapsed.token;
        END IF;
        IF lapsed.suspected_at < moment - interval '3 seconds'
           AND (lapsed.started_at > pg_postmaster_start_time() OR pg_postmaster_start_time() < moment - interval '10 seconds')
        THEN
            PERFORM queues.settle(lapsed.queue_id, lapsed.token, lapsed.item_ids, NULL, 'abandoned',
                                  p_reason => 'The worker stopped renewing its lease.');
        ELSIF lapsed.queue_id <> ALL (suspects) THEN
            suspects := suspects || lapsed.queue_id;
        END IF;
    END LOOP;
    RETURN suspects;
END $$;
