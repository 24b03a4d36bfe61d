-- The most bytes that a stored value can take once read, without reading it. lz4 shrinks by 255 times at best.
CREATE OR REPLACE FUNCTION queues.weight(value json) RETURNS float8 LANGUAGE sql STABLE AS $$
    SELECT coalesce(pg_column_size(value), 0)::float8 * CASE WHEN pg_column_compression(value) IS NULL THEN 1 ELSE 255 END
$$;

-- An item's events, oldest first, or NULL.
CREATE OR REPLACE FUNCTION queues.events_json(p_queue integer, p_id bigint) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_agg(e) FROM (
        SELECT at, kind, actor, detail, (
            SELECT json_build_object('dag_id', dag_id, 'run_id', run_id) FROM queues.job
            WHERE id = (detail ->> 'job_id')::bigint
        ) AS run
        FROM queues.event WHERE queue_id = p_queue AND item_id = p_id ORDER BY id
    ) e
$$;
