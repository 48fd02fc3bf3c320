"""When a workflow first began to run. A recovery or a resume overwrites its stored start."""

from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import NULL, Sql, sql

# A run that started this soon after it was due has no earlier start that is worth a look at its steps.
POLLING_MS = 2_000


def due_at(schema: Schema) -> Sql:
    """Return SQL for when `ws` could first have started: its creation, or the end of its delay."""
    return schema.sql(
        """CASE WHEN {ws.delay_until_epoch_ms} BETWEEN ws.created_at AND {ws.started_at_epoch_ms}
           THEN CAST({ws.delay_until_epoch_ms} AS bigint) ELSE ws.created_at END"""
    )


def first_start(schema: Schema) -> Sql:
    """Return `Workflow.first_started_at`, of workflow_status as `ws`.

    A run that was recovered or resumed began with its first step. A resume leaves no mark, so any late
    start is checked. If it was recovered before it had recorded a step, only the time it was due is left.
    """
    return schema.sql(
        """CASE WHEN {ws.started_at_epoch_ms} IS NULL THEN NULL
             WHEN {attempts} > 1 THEN COALESCE({first_step}, {due})
             WHEN {ws.started_at_epoch_ms} - {due} > {polling}
               THEN COALESCE({first_step}, {ws.started_at_epoch_ms})
             ELSE {ws.started_at_epoch_ms} END""",
        attempts=schema.column("workflow_status", "ws", "recovery_attempts", sql("0")),
        polling=POLLING_MS,
        first_step=_earlier_first_step(schema),
        due=due_at(schema),
    )


def _earlier_first_step(schema: Schema) -> Sql:
    """Return SQL for the start of the first step, if it precedes the stored start and no fork copied it."""
    if not schema.has("operation_outputs", "started_at_epoch_ms"):
        return NULL
    return schema.sql(
        """(SELECT CASE WHEN oo.started_at_epoch_ms >= {ws.started_at_epoch_ms} THEN NULL
                        WHEN oo.started_at_epoch_ms >= ws.created_at THEN oo.started_at_epoch_ms
                        WHEN COALESCE({ws.forked_from}, '') = '' THEN ws.created_at END
            FROM @operation_outputs oo WHERE oo.workflow_uuid = ws.workflow_uuid
            ORDER BY oo.function_id LIMIT 1)"""
    )
