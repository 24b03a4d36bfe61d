-- name: leases
SELECT queues.sweep_leases();

-- name: fold
SELECT queues.fold();

-- name: vacuum
-- Skips, with only a warning, tables that the role does not own.
VACUUM (SKIP_LOCKED) queues.ready, queues.postponed, queues.lease, queues.tally;
