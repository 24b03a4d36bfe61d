-- The most bytes that a stored value can take once read, without reading it. lz4 shrinks by 255 times at best.
CREATE OR REPLACE FUNCTION queues.weight(value json) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT coalesce(pg_column_size(value), 0)::bigint * CASE WHEN pg_column_compression(value) IS NULL THEN 1 ELSE 255 END
$$;
