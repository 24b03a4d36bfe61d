-- The conditions of an ItemFilter, on an item `i`, its result `r` and its review `v`.

-- name: status
r.status::text = ANY (%(status)s);

-- name: reference
i.reference = %(reference)s;

-- name: prefix
starts_with(i.reference, %(prefix)s);

-- name: priority
i.priority = ANY (%(priority)s::smallint[]);

-- name: added_from
i.created_at >= %(added_from)s;

-- name: added_before
i.created_at < %(added_before)s;

-- name: ended_from
r.ended_at >= %(ended_from)s;

-- name: ended_before
r.ended_at < %(ended_before)s;

-- name: failure_kind
r.failure_kind = %(failure_kind)s;

-- name: reason
r.reason = %(reason)s;

-- name: reason_contains
strpos(lower(r.reason), lower(%(reason_contains)s)) > 0;

-- name: data
-- Looking for the hint in the text is much quicker than parsing it. A key may itself have a dot in it.
CASE WHEN strpos(i.data::text, {hint}) > 0
     THEN coalesce(i.data #> string_to_array({path}, '.'), i.data -> {path}::text)::jsonb = ANY ({values}::jsonb[]) END;

-- name: reviewer
v.reviewer = %(reviewer)s;

-- name: review_status
coalesce(v.status, 'none') = ANY (%(review_status)s);

-- name: at_risk
((r.ended_at IS NULL AND i.risk_deadline <= now()) IS TRUE) = %(at_risk)s;

-- name: overdue
((r.ended_at IS NULL AND i.deadline <= now()) IS TRUE) = %(overdue)s;

-- name: postponed
((r.status = 'new' AND i.postpone_until > now()) IS TRUE) = %(postponed)s;

-- name: past_risk_deadline
i.risk_deadline <= now();

-- name: past_deadline
i.deadline <= now();

-- name: run_id
r.job_id = ANY (ARRAY(SELECT id FROM queues.job WHERE queue_id = %(queue)s AND run_id = %(run_id)s));
