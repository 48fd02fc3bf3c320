"""Splits a large write into batches that the database does in about a second each."""

from collections.abc import Iterator, Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.sizes import data_size_of
from dbos_tui.db.writes.locks import ROWS_PER_STATEMENT
from dbos_tui.model.workflow import Workflow

# A batch's limits on steps, events, messages and stream values, and on the size of their payloads.
MOST_ROWS = 20_000
MOST_BYTES = 32_000_000

Family = Sequence[Workflow]


def split_by_size(db: Connection, families: Sequence[Family]) -> Iterator[Sequence[Family]]:
    """Yield groups of whole families within the limits on rows and bytes, unless a single family exceeds
    them.
    """
    start, count = 0, len(families)
    while run := families[start : start + count]:
        share = _share_of_limits(db, run) if len(families) > 1 else 0
        if share > 1 and len(run) > 1:
            count = len(run) // 2
            continue
        yield run
        start += len(run)
        count = len(run) * (2 if share <= 0.5 else 1)


def _share_of_limits(db: Connection, run: Sequence[Family]) -> float:
    """Return the fraction of a batch's limits that these families use. Above 1 is too much."""
    ids = [workflow.id for family in run for workflow in family]
    if len(ids) > ROWS_PER_STATEMENT:
        return len(ids) / ROWS_PER_STATEMENT
    weight = data_size_of(db, ids, MOST_ROWS)
    return max(weight.rows / MOST_ROWS, weight.bytes / MOST_BYTES)
