"""Tests a filter's terms on payloads for workflows of which only the IDs are known."""

from collections.abc import Sequence

from dbos_tui.db.connection import in_batches
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Unsearched
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.workflows.listing import PAYLOAD_SEARCH_ROWS, filter_by_payload

BATCHES_AT_ONCE = 10


def ids_matching_payloads(
    inspector: Inspector, ids: Sequence[str], query: Filter, unsearched: Unsearched
) -> set[str]:
    """Return the IDs of those workflows whose payloads match the query."""

    def matching(batch: Sequence[str]) -> list[str]:
        rows = workflows_by_id(inspector.db, batch).values()
        return [row.id for row in filter_by_payload(inspector, rows, query, unsearched)]

    groups = in_batches(list(in_batches(ids, PAYLOAD_SEARCH_ROWS)), BATCHES_AT_ONCE)
    return {each for group in groups for found in inspector.db.each(matching, group) for each in found}
