-- name: prepare
-- Groups must fit in memory, and compiling these queries takes longer than it saves.
SELECT set_config('work_mem', '128MB', true), set_config('jit', 'off', true);

-- name: lock
SELECT pg_advisory_xact_lock(queues.lock_key('sla'), %(queue)s::integer);

-- name: watched
SELECT q.id, q.name, q.dag_id,
       q.sla IS NOT NULL
       OR EXISTS (SELECT FROM queues.ready WHERE queue_id = q.id AND rank < 3 OFFSET 0)
       OR EXISTS (SELECT FROM queues.items_of(q.id, ARRAY(
           SELECT item_id FROM queues.held WHERE queue_id = q.id
           UNION ALL
           SELECT item_id FROM queues.postponed WHERE queue_id = q.id)) WHERE deadline IS NOT NULL) AS has_deadlines
FROM queues.queue q ORDER BY q.id;

-- name: outlook
-- Work follows the trigger's calendar. Without a trigger, the SLA's is the best guess.
SELECT moment AS now, q.paused, t.enabled AND t.dag_problem IS NULL AS starts_jobs,
       t.min_items, t.max_jobs, t.items_per_job, t.max_wait,
       (SELECT make_interval(secs => sum(seconds) / nullif(sum(handled), 0)::float8)
        FROM queues.total WHERE queue_id = q.id) AS handling_time,
       greatest((SELECT count(DISTINCT worker) FROM queues.lease WHERE queue_id = q.id),
                (SELECT count(*) FROM queues.job WHERE queue_id = q.id AND ended_at IS NULL AND NOT finishing)) AS working,
       CASE WHEN calendar IS NOT NULL THEN ARRAY(
           SELECT ARRAY[queues.microseconds(greatest(opens, moment), moment), queues.microseconds(closes, moment)]
           FROM queues.working_period WHERE calendar_id = calendar AND closes > moment AND opens < moment + %(horizon)s
           ORDER BY closes) END AS periods
FROM queues.queue q LEFT JOIN queues.trigger t ON t.queue_id = q.id, clock_timestamp() moment,
     LATERAL (SELECT CASE WHEN t.queue_id IS NULL THEN q.sla_calendar_id ELSE t.calendar_id END AS calendar) followed
WHERE q.id = %(queue)s;

-- name: groups
-- Items whose times fall in the same second are one group, which gets the hardest of their times.
SELECT coalesce(json_agg(ARRAY[
           rank, queues.microseconds(CASE WHEN due > %(until)s THEN 'infinity' ELSE due END, %(now)s),
           queues.microseconds(risk, %(now)s), queues.microseconds(ready_at, %(now)s), size
       ]) FILTER (WHERE started_at IS NULL), '[]')::text AS waiting,
       coalesce(json_agg(ARRAY[
           queues.microseconds(least(started_at, %(now)s), %(now)s),
           queues.microseconds(CASE WHEN due > %(until)s THEN 'infinity' ELSE due END, %(now)s),
           queues.microseconds(risk, %(now)s), size
       ]) FILTER (WHERE started_at IS NOT NULL), '[]')::text AS taken,
       coalesce(sum(size) FILTER (WHERE risk < %(now)s AND due >= %(now)s), 0)::bigint AS at_risk_now,
       coalesce(sum(size) FILTER (WHERE due < %(now)s), 0)::bigint AS overdue_now
FROM (
    SELECT rank, started_at, min(due) AS due, min(risk) AS risk, max(ready_at) AS ready_at, count(*) AS size
    FROM queues.unfinished(%(queue)s, %(now)s)
    GROUP BY rank, started_at, queues.second_of(due, %(now)s, %(until)s), queues.second_of(risk, %(now)s, %(until)s),
             ready_at > %(now)s, queues.second_of(ready_at, %(now)s, %(until)s)
) grouped;

-- name: counts
SELECT count(*) FILTER (WHERE risk < now() AND due >= now()) AS at_risk, count(*) FILTER (WHERE due < now()) AS overdue
FROM queues.unfinished(%(queue)s, now()) WHERE least(risk, due) < now();

-- name: mark_overdue
SELECT * FROM queues.mark_alerted(%(queue)s, 'overdue', ARRAY(
    SELECT item_id FROM queues.unfinished(%(queue)s, %(now)s) WHERE due < %(now)s));

-- name: mark_at_risk
SELECT * FROM queues.mark_alerted(%(queue)s, 'at_risk', ARRAY(
    SELECT item_id FROM queues.unfinished(%(queue)s, %(now)s) WHERE risk < %(now)s AND due >= %(now)s));

-- name: mark_predicted_miss
-- Each miss is a group as `groups` gave it, with how many of its last items will be late. A window puts it beside
-- its items, where a join would be at the mercy of stale statistics.
WITH keyed AS (
    SELECT item_id, rank, due, risk, ready_at, NULL::bigint AS late FROM queues.unfinished(%(queue)s, %(now)s)
    WHERE started_at IS NULL AND due BETWEEN %(now)s AND %(until)s
    UNION ALL
    SELECT NULL, (miss->>0)::smallint, %(now)s + (miss->>1)::bigint * interval '1 microsecond',
           %(now)s + least((miss->>2)::bigint, 4e15) * interval '1 microsecond',
           %(now)s + (miss->>3)::bigint * interval '1 microsecond', (miss->>4)::bigint
    FROM jsonb_array_elements(%(misses)s::jsonb) miss
), placed AS (
    SELECT item_id, first_value(late) OVER alike AS late, count(item_id) OVER alike AS from_last FROM keyed
    WINDOW alike AS (
        PARTITION BY rank, queues.second_of(due, %(now)s, %(until)s), queues.second_of(risk, %(now)s, %(until)s),
                     ready_at > %(now)s, queues.second_of(ready_at, %(now)s, %(until)s)
        ORDER BY late NULLS LAST, due DESC, item_id DESC ROWS UNBOUNDED PRECEDING)
)
SELECT * FROM queues.mark_alerted(%(queue)s, 'predicted_miss', ARRAY(
    SELECT item_id FROM placed WHERE item_id IS NOT NULL AND from_last <= late
    UNION ALL
    SELECT item_id FROM queues.unfinished(%(queue)s, %(now)s)
    WHERE started_at + %(handling_time)s > due AND due BETWEEN %(now)s AND %(until)s));

-- name: raise_alert
SELECT queues.raise_alert(%(queue)s, %(kind)s, %(severity)s, %(message)s);

-- name: save
INSERT INTO queues.prediction (queue_id, {columns}) SELECT id, {values} FROM queues.queue WHERE id = %(queue)s
ON CONFLICT (queue_id) DO UPDATE SET ({columns}) = ROW({values});

-- name: latest
SELECT q.name AS queue, p.* FROM queues.prediction p JOIN queues.queue q ON q.id = p.queue_id
WHERE %(queue)s::integer IS NULL OR q.id = %(queue)s;

-- name: forget_predictions
DELETE FROM queues.prediction WHERE queue_id = ANY (%(queues)s::integer[]);

-- name: forget_finished
DELETE FROM queues.sla_alerted a
WHERE NOT EXISTS (
    SELECT FROM (
        SELECT id FROM queues.item WHERE queue_id = a.queue_id AND id = a.chain_id
        UNION ALL
        SELECT id FROM queues.item WHERE queue_id = a.queue_id AND chain_id = a.chain_id
    ) attempt
    WHERE NOT EXISTS (SELECT FROM queues.result WHERE queue_id = a.queue_id AND item_id = attempt.id OFFSET 0) OFFSET 0);

-- name: note_missing_dag
INSERT INTO queues.missing_dag AS m (queue_id, dag_id) SELECT id, dag_id FROM queues.queue
WHERE id = %(queue)s AND dag_id = %(dag_id)s
ON CONFLICT (queue_id) DO UPDATE SET dag_id = excluded.dag_id WHERE m.dag_id <> excluded.dag_id;

-- name: forget_missing_dags
WITH found AS (DELETE FROM queues.missing_dag WHERE queue_id <> ALL (%(queues)s::integer[]) RETURNING queue_id)
UPDATE queues.trigger SET episodes = array_remove(episodes, 'dag_missing') WHERE queue_id IN (SELECT queue_id FROM found);
