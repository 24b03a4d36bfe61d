-- name: lock
SELECT pg_advisory_xact_lock(1366652160, 0);

-- name: server
SELECT current_setting('server_version_num')::integer AS version, current_setting('server_encoding') AS encoding,
       EXISTS (SELECT FROM pg_namespace WHERE nspname = 'queues') AS has_schema;

-- name: has_version
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'queues' AND tablename = 'schema_version');

-- name: version
SELECT version, routines FROM queues.schema_version;

-- name: create_schema
CREATE SCHEMA queues;

-- name: create_version
CREATE TABLE queues.schema_version (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version integer NOT NULL,
    routines text NOT NULL
);

-- name: record
INSERT INTO queues.schema_version (version, routines) VALUES (%(version)s, %(routines)s)
ON CONFLICT (only_row) DO UPDATE SET version = excluded.version, routines = excluded.routines;
