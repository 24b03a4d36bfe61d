-- name: facts
SELECT pg_backend_pid() AS pid, current_setting('default_transaction_isolation') AS isolation;

-- name: read_committed
-- The routines rely on each statement seeing what has committed before it.
SET default_transaction_isolation = 'read committed';

-- name: short_lock_wait
-- A waiter for an exclusive lock holds up everyone behind it.
SET LOCAL lock_timeout = '5s';

-- name: now
SELECT clock_timestamp();
