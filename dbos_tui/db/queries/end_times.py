"""How to find workflows by when they ended, with or without an index on `completed_at`."""

from typing import NamedTuple

from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import Sql, sql


class EndTimes(NamedTuple):
    """The columns of workflow_status `ws` that a search for recent ends orders by and reports."""

    order: Sql
    ended: Sql
    is_indexed: bool

    def search_from(self, since: int) -> int:
        """Return the lowest value of `order` that a workflow which ended after `since` can have."""
        return since if self.is_indexed else 0


def end_times(schema: Schema) -> EndTimes:
    """Return `completed_at` if it is indexed. If not, search the newest workflows and use `updated_at`."""
    if schema.has_index("idx_workflow_status_completed_at"):
        return EndTimes(sql("ws.completed_at"), sql("ws.completed_at"), is_indexed=True)
    return EndTimes(sql("ws.created_at"), sql("ws.updated_at"), is_indexed=False)
