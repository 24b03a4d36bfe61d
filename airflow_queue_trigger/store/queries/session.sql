-- name: pid
SELECT pg_backend_pid();

-- name: configure
-- The routines rely on each statement seeing what has committed before it. Compiling a query never pays here: those
-- that look costly to the planner are bounded, and end sooner than they would compile.
SELECT set_config('default_transaction_isolation', 'read committed', false), set_config('jit', 'off', false);

-- name: short_lock_wait
-- A waiter for an exclusive lock holds up everyone behind it.
SET LOCAL lock_timeout = '5s';

-- name: now
SELECT clock_timestamp();
