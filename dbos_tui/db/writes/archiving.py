"""Queueing a finished workflow for its application's archiver."""

from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import NULL, Sql, sql


def archive_mark(schema: Schema) -> Sql:
    """Return the `archive_pending` for an update of `workflow_status` that ends a workflow.

    An application that archives marks each workflow as it ends, and retention may delete an unmarked one
    unarchived. No table holds that setting, so the evidence is another marked row of the same application.
    """
    if not schema.has_index("idx_workflow_status_archive_pending"):
        return NULL
    return sql(
        """(SELECT TRUE FROM @workflow_status marked
            WHERE marked.application_name = workflow_status.application_name
              AND marked.archive_pending IS TRUE
            ORDER BY marked.completed_at DESC LIMIT 1)"""
    )
