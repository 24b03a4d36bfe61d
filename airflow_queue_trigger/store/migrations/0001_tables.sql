-- A payload is written once, to `item`. Its state is which narrow table holds it: `ready`, `postponed`, `lease` or
-- `result`. Tables on the hot path have no foreign keys or checks; the routines keep them consistent.

CREATE TABLE queues.calendar (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    name_key text NOT NULL UNIQUE,
    timezone text NOT NULL,
    definition jsonb NOT NULL,
    -- The definition last applied from code; NULL for a calendar that people made.
    declared jsonb,
    unrolled_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);

-- A calendar, unrolled, so that SQL only looks working time up. Periods do not overlap.
CREATE TABLE queues.working_period (
    calendar_id integer NOT NULL REFERENCES queues.calendar ON DELETE CASCADE,
    opens timestamptz NOT NULL,
    closes timestamptz NOT NULL,
    -- Working seconds from the calendar's first period to `closes`.
    worked double precision NOT NULL,
    PRIMARY KEY (calendar_id, closes)
);
CREATE INDEX working_period_by_worked ON queues.working_period (calendar_id, worked);

CREATE TABLE queues.queue (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    name_key text NOT NULL UNIQUE,
    -- Rises with every change, so that clients notice that their copy of the settings is old.
    version integer NOT NULL DEFAULT 1,
    description text NOT NULL,
    timezone text NOT NULL,
    paused boolean NOT NULL,
    unique_references boolean NOT NULL,
    max_retries integer NOT NULL,
    retry_delay interval NOT NULL,
    retry_backoff double precision NOT NULL,
    retry_keeps_place boolean NOT NULL,
    retry_abandoned boolean NOT NULL,
    lease interval NOT NULL,
    max_item_bytes integer NOT NULL,
    data_schema_id integer,
    output_schema_id integer,
    analytics_schema_id integer,
    sla interval,
    risk_sla interval,
    sla_calendar_id integer REFERENCES queues.calendar,
    dag_id text,
    retention interval,
    retention_action text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Old schemas stay, because an item added from SQL is checked against the one in force when it was added.
CREATE TABLE queues.json_schema (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    queue_id integer NOT NULL REFERENCES queues.queue ON DELETE CASCADE,
    body json NOT NULL
);

-- The settings last applied from a QueueDefinition.
CREATE TABLE queues.definition (
    queue_id integer PRIMARY KEY REFERENCES queues.queue ON DELETE CASCADE,
    settings jsonb NOT NULL
);

CREATE SEQUENCE queues.item_id;

CREATE TABLE queues.item (
    id bigint NOT NULL DEFAULT nextval('queues.item_id'),
    created_at timestamptz NOT NULL,
    queue_id integer NOT NULL,
    priority smallint NOT NULL,
    retry_number smallint NOT NULL DEFAULT 0,
    revision integer NOT NULL DEFAULT 0,
    -- Set while the data has yet to be checked against this schema.
    unchecked_schema_id integer,
    deadline timestamptz,
    risk_deadline timestamptz,
    postpone_until timestamptz,
    -- The first attempt; NULL on the first attempt itself.
    chain_id bigint,
    -- The id whose place in line a retry keeps; NULL for its own.
    place bigint,
    -- Made by the client, so that an add repeated after a lost reply is recognised.
    token uuid,
    reference text COLLATE "C",
    progress text,
    created_by text,
    data json NOT NULL,
    PRIMARY KEY (queue_id, id)
);
CREATE INDEX item_by_reference ON queues.item (queue_id, reference, id) WHERE reference IS NOT NULL;
CREATE INDEX item_by_chain ON queues.item (queue_id, chain_id) WHERE chain_id IS NOT NULL;
CREATE UNIQUE INDEX item_by_token ON queues.item (token, queue_id) WHERE token IS NOT NULL;

-- The key is the order in which items are handed out.
CREATE TABLE queues.ready (
    queue_id integer NOT NULL,
    rank smallint NOT NULL,
    due timestamptz NOT NULL,
    place bigint NOT NULL,
    item_id bigint NOT NULL,
    -- A copy, which spares the SLA prediction a join to every item.
    risk_deadline timestamptz,
    PRIMARY KEY (queue_id, rank, due, place)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false,
        vacuum_index_cleanup = on);

CREATE TABLE queues.postponed (
    until timestamptz NOT NULL,
    item_id bigint NOT NULL,
    queue_id integer NOT NULL,
    PRIMARY KEY (queue_id, until, item_id)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false,
        vacuum_index_cleanup = on);

-- One row for each take, however many items it took. The token is the proof of holding them.
CREATE TABLE queues.lease (
    token uuid PRIMARY KEY,
    started_at timestamptz NOT NULL,
    -- Handling time up to here is already tallied.
    metered_at timestamptz NOT NULL,
    -- NULL when a run holds the items for as long as it lasts.
    expires_at timestamptz,
    length interval,
    -- When a sweep first saw that the lease had lapsed.
    suspected_at timestamptz,
    job_id bigint,
    queue_id integer NOT NULL,
    worker text NOT NULL,
    item_ids bigint[] NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0);

CREATE TYPE queues.status AS ENUM ('new', 'in_progress', 'successful', 'failed', 'abandoned', 'retried', 'deleted');

CREATE TABLE queues.result (
    item_id bigint NOT NULL,
    queue_id integer NOT NULL,
    status queues.status NOT NULL,
    ended_at timestamptz NOT NULL,
    started_at timestamptz,
    job_id bigint,
    -- The lease that gave the result; NULL when its holder gave none.
    token uuid,
    worker text,
    failure_kind text,
    reason text,
    details text,
    output json,
    analytics json,
    PRIMARY KEY (queue_id, item_id)
);
CREATE INDEX result_by_status ON queues.result (queue_id, status, item_id) WHERE status <> 'successful';

-- Only for queues with unique references. A row outlives its item's removal by retention.
CREATE TABLE queues.unique_reference (
    item_id bigint NOT NULL,
    queue_id integer NOT NULL,
    reference text COLLATE "C" NOT NULL,
    PRIMARY KEY (queue_id, reference)
);

-- Bulk adds that must not happen twice.
CREATE TABLE queues.receipt (
    queue_id integer NOT NULL REFERENCES queues.queue ON DELETE CASCADE,
    key text NOT NULL,
    added bigint NOT NULL DEFAULT 0,
    skipped_duplicates bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- The call that wrote it, which tells its own lost commit from an earlier call's.
    token uuid NOT NULL,
    expires_at timestamptz,
    PRIMARY KEY (queue_id, key)
);

-- The part of an item's history that `item`, `lease` and `result` do not already tell.
CREATE TABLE queues.event (
    id bigint GENERATED ALWAYS AS IDENTITY,
    item_id bigint NOT NULL,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    queue_id integer NOT NULL,
    token uuid,
    kind text NOT NULL,
    actor text,
    detail json,
    PRIMARY KEY (queue_id, item_id, id)
);

CREATE TABLE queues.review (
    item_id bigint NOT NULL,
    queue_id integer NOT NULL,
    status text NOT NULL DEFAULT 'none',
    reviewer text,
    PRIMARY KEY (queue_id, item_id)
);
CREATE INDEX review_by_reviewer ON queues.review (reviewer, queue_id, item_id) WHERE reviewer IS NOT NULL;
CREATE INDEX review_open ON queues.review (queue_id, item_id) WHERE status = 'in_review';

CREATE TABLE queues.comment (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    queue_id integer NOT NULL REFERENCES queues.queue ON DELETE CASCADE,
    item_id bigint NOT NULL,
    author text NOT NULL,
    text text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    edited_at timestamptz
);
CREATE INDEX comment_by_item ON queues.comment (queue_id, item_id);

-- How many items retention has removed, which the totals still include.
CREATE TABLE queues.removed (
    queue_id integer NOT NULL REFERENCES queues.queue ON DELETE CASCADE,
    status queues.status NOT NULL,
    items bigint NOT NULL,
    PRIMARY KEY (queue_id, status)
);

-- What retention has archived: the columns of the `items` view, with each item's events and comments.
CREATE TABLE queues.archive (
    queue_id integer NOT NULL REFERENCES queues.queue ON DELETE CASCADE,
    id bigint NOT NULL,
    status queues.status NOT NULL,
    data json NOT NULL,
    reference text COLLATE "C",
    priority text NOT NULL,
    deadline timestamptz,
    risk_deadline timestamptz,
    postpone_until timestamptz,
    progress text,
    retry_number smallint NOT NULL,
    chain_id bigint NOT NULL,
    revision integer NOT NULL,
    created_at timestamptz NOT NULL,
    created_by text,
    started_at timestamptz,
    ended_at timestamptz NOT NULL,
    worker text,
    dag_id text,
    run_id text,
    output json,
    analytics json,
    failure_kind text,
    reason text,
    details text,
    review_status text NOT NULL,
    reviewer text,
    events json,
    comments json,
    archived_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (queue_id, id)
);
CREATE INDEX archive_by_reference ON queues.archive (queue_id, reference, id) WHERE reference IS NOT NULL;

-- Changes to the counts are appended here, so that nobody waits for a counter row. A sweep folds them into `rollup`.
-- `kind` is a final status, 'added', or 'requeued' (made ready again, which changes no count but concerns triggers).
CREATE TABLE queues.tally (
    at timestamptz NOT NULL,
    seconds double precision NOT NULL DEFAULT 0,
    queue_id integer NOT NULL,
    items integer NOT NULL,
    -- How many items the handling time in `seconds` is for.
    handled integer NOT NULL DEFAULT 0,
    kind text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0);
-- It has no key, and a database that publishes all its tables would otherwise refuse the fold's DELETE.
ALTER TABLE queues.tally REPLICA IDENTITY FULL;

-- `grain` is 'minute', 'hour' or 'all'; the one bucket of 'all' is the epoch.
CREATE TABLE queues.rollup (
    bucket timestamptz NOT NULL,
    items bigint NOT NULL,
    handled bigint NOT NULL,
    seconds double precision NOT NULL,
    queue_id integer NOT NULL,
    grain text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    PRIMARY KEY (grain, queue_id, bucket, kind)
) WITH (fillfactor = 80);

CREATE TABLE queues.trigger (
    queue_id integer PRIMARY KEY REFERENCES queues.queue ON DELETE CASCADE,
    min_items integer NOT NULL,
    max_jobs integer NOT NULL,
    items_per_job integer,
    strategy text NOT NULL,
    reevaluate_on_completion boolean NOT NULL,
    max_wait interval,
    conf json,
    -- NULL to follow its calendar, or else its queue.
    timezone text,
    calendar_id integer REFERENCES queues.calendar,
    work_past_hours boolean NOT NULL,
    disable_at timestamptz,
    stop_after interval,
    kill_after interval,
    disable_after_failures integer,
    outage_after integer NOT NULL,
    -- The settings as DAG code gave them, and when it last confirmed them; NULL for a trigger that people made.
    declaration jsonb,
    declared_at timestamptz,
    enabled boolean NOT NULL DEFAULT true,
    disabled_because text,
    -- Why it wants evaluating now, and when it next will of its own accord.
    wake_cause text,
    wake_at timestamptz,
    -- Whether one more item could start a job, and so is worth a notification.
    listening boolean NOT NULL DEFAULT true,
    seen_arrivals bigint NOT NULL DEFAULT 0,
    added_at_start bigint NOT NULL DEFAULT 0,
    ready_at_start bigint NOT NULL DEFAULT 0,
    -- What Airflow last said against the DAG: 'dag_paused' or 'dag_missing'.
    dag_problem text,
    backoffs integer NOT NULL DEFAULT 0,
    backoff_until timestamptz,
    successes_at_backoff bigint NOT NULL DEFAULT 0,
    failed_jobs integer NOT NULL DEFAULT 0,
    failed_items integer NOT NULL DEFAULT 0,
    -- Alert kinds whose episode is still going on.
    episodes text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50);

CREATE TABLE queues.decision (
    id bigint GENERATED ALWAYS AS IDENTITY,
    queue_id integer NOT NULL REFERENCES queues.trigger ON DELETE CASCADE,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    cause text NOT NULL,
    reason text NOT NULL,
    started integer NOT NULL,
    load jsonb NOT NULL,
    PRIMARY KEY (queue_id, id)
);

-- Every DAG run that a trigger decided on, or that took items.
CREATE TABLE queues.job (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    queue_id integer NOT NULL REFERENCES queues.queue ON DELETE CASCADE,
    dag_id text NOT NULL,
    run_id text NOT NULL,
    decision_id bigint,
    reason text,
    -- Live: decided, launching, queued, running. Ended: succeeded, failed, vanished, cancelled, expired.
    state text NOT NULL,
    -- May take one item during an outage.
    probe boolean NOT NULL DEFAULT false,
    finishing boolean NOT NULL DEFAULT false,
    workers text[] NOT NULL DEFAULT '{}',
    -- Rises whenever a task joins, so that news of an ending from before the run was cleared is ignored.
    entries integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    started_at timestamptz,
    -- Its latest take, to within a second.
    took_at timestamptz,
    ended_at timestamptz,
    error text,
    UNIQUE (queue_id, dag_id, run_id)
) WITH (fillfactor = 70);
CREATE INDEX job_live ON queues.job (queue_id) WHERE ended_at IS NULL;
CREATE INDEX job_by_queue ON queues.job (queue_id, id);
CREATE INDEX job_by_decision ON queues.job (decision_id, id);
CREATE INDEX job_by_ending ON queues.job (queue_id, ended_at);

-- The dispatcher that is on duty.
CREATE TABLE queues.dispatcher (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    name text NOT NULL,
    serving boolean NOT NULL,
    seen_at timestamptz NOT NULL
);

CREATE TABLE queues.alert (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    queue_id integer NOT NULL REFERENCES queues.queue ON DELETE CASCADE,
    kind text NOT NULL,
    -- 'info', 'warning' or 'error'
    severity text NOT NULL,
    message text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    sent_at timestamptz,
    send_error text,
    -- The senders that have had it, so that one's failure does not repeat it to the others.
    sent_to text[] NOT NULL DEFAULT '{}',
    send_attempts integer NOT NULL DEFAULT 0,
    sending_until timestamptz,
    acknowledged_at timestamptz,
    acknowledged_by text
);
CREATE INDEX alert_by_queue ON queues.alert (queue_id, id);
CREATE INDEX alert_unsent ON queues.alert (id) WHERE sent_at IS NULL;

-- The items that an SLA alert has counted. An item's retries are the same item.
CREATE TABLE queues.sla_alerted (
    chain_id bigint NOT NULL,
    queue_id integer NOT NULL,
    kind text COLLATE "C" NOT NULL,
    PRIMARY KEY (queue_id, kind, chain_id)
);

CREATE TABLE queues.prediction (
    queue_id integer PRIMARY KEY REFERENCES queues.queue ON DELETE CASCADE,
    state text NOT NULL,
    due bigint NOT NULL,
    in_sla bigint,
    at_risk bigint,
    late bigint,
    workers integer NOT NULL,
    workers_needed integer,
    workers_needed_for_risk integer,
    at_risk_now bigint NOT NULL,
    overdue_now bigint NOT NULL,
    handling_time interval,
    horizon interval NOT NULL,
    predicted_at timestamptz NOT NULL
);

-- DAGs whose absence has been alerted on.
CREATE TABLE queues.missing_dag (
    queue_id integer PRIMARY KEY REFERENCES queues.queue ON DELETE CASCADE,
    dag_id text NOT NULL
);

-- The default compression takes several times as long over a large payload.
DO $$
BEGIN
    ALTER TABLE queues.item ALTER data SET COMPRESSION lz4;
    ALTER TABLE queues.result ALTER output SET COMPRESSION lz4, ALTER analytics SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;
