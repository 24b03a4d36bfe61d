-- name: server
SELECT current_setting('server_version') AS version, current_database() AS database, current_user AS role,
       pg_is_in_recovery() OR current_setting('transaction_read_only')::boolean AS read_only,
       current_setting('fsync')::boolean AS fsync, current_setting('full_page_writes')::boolean AS full_page_writes,
       current_setting('synchronous_commit') <> 'off' AS synchronous_commit,
       current_setting('autovacuum')::boolean AS autovacuum;

-- name: old_snapshots
-- Whatever keeps vacuum from removing the rows of finished items. The times of other roles' sessions may be hidden.
SELECT 'the transaction of process ' || pid AS holder, 'SELECT pg_terminate_backend(' || pid || ')' AS release
FROM pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid() AND coalesce(backend_xmin, backend_xid) IS NOT NULL
  AND backend_type IS DISTINCT FROM 'autovacuum worker'
  AND (xact_start < now() - %(age)s::interval OR greatest(age(backend_xmin), age(backend_xid)) > %(transactions)s)
UNION ALL
SELECT format('the prepared transaction %%L', gid), format('ROLLBACK PREPARED %%L', gid)
FROM pg_prepared_xacts WHERE database = current_database() AND prepared < now() - %(age)s::interval
UNION ALL
SELECT format('the replication slot %%L', slot_name), format('SELECT pg_drop_replication_slot(%%L)', slot_name)
FROM pg_replication_slots WHERE age(xmin) > %(transactions)s;

-- name: unstarted_jobs
SELECT q.name AS queue, count(*) AS jobs FROM queues.job j JOIN queues.queue q ON q.id = j.queue_id
WHERE j.ended_at IS NULL AND j.state <> 'running' AND j.created_at < now() - %(age)s::interval GROUP BY q.name;
