"""Storage use as lines and as JSON."""

from collections.abc import Iterator, Sequence

from dbos_tui.model.retention import NameUsage, Storage, TableUsage
from dbos_tui.model.words import count_of
from dbos_tui.text.columns import GAP, Clock, Column, RowT, fact_lines, natural_widths
from dbos_tui.text.safe import safe
from dbos_tui.text.units import size

PRINTED_NAMES = 30


def _count(number: float | None, estimated: bool = False) -> str:
    return f"{'~' * estimated}{round(number):,}" if number else ""


def _size(number: float) -> str:
    return size(round(number)) if number else ""


TABLE_COLUMNS: tuple[Column[TableUsage], ...] = (
    Column("TABLE", lambda t, _: t.name, least=12),
    Column("SIZE", lambda t, _: size(t.bytes), right=True),
    Column("ROWS", lambda t, _: _count(t.rows, t.sampled) or "0", right=True),
    Column("DEAD ROWS", lambda t, _: _count(t.dead_rows), right=True, drop_priority=2),
    Column("ORPHANS", lambda t, _: _count(t.orphan_rows, t.sampled), right=True, drop_priority=1),
)
NAME_COLUMNS: tuple[Column[NameUsage], ...] = (
    Column("NAME", lambda n, _: n.name or "(no name)", least=12),
    Column("SIZE", lambda n, _: size(n.usage.bytes), right=True),
    Column("WORKFLOWS", lambda n, _: _count(n.usage.workflows), right=True),
    Column("PAYLOADS", lambda n, _: _size(n.usage.payload_bytes), right=True, drop_priority=1),
    Column("STEPS", lambda n, _: _count(n.usage.steps), right=True, drop_priority=3),
    Column("STEP DATA", lambda n, _: _size(n.usage.step_bytes), right=True, drop_priority=2),
    Column("MESSAGES ETC", lambda n, _: _size(n.usage.other_bytes), right=True, drop_priority=5),
    Column("A DAY", lambda n, _: _size(n.bytes_per_day), right=True, drop_priority=4),
)


def summary(found: Storage) -> list[tuple[str, str]]:
    """Return labelled lines for the total size, the daily growth and the orphaned rows."""
    free = f", of which {size(found.free_bytes)} is free for reuse" if found.free_bytes else ""
    growth = f"about {size(found.bytes_per_day)} a day, in {count_of(found.workflows_per_day, 'workflow')}"
    growth = growth if found.workflows_per_day or found.bytes_per_day else "nothing in the last week"
    orphans = "none in a sample" if found.orphans_sampled else "none"
    if not found.orphans_counted:
        orphans = "not known, since row security may hide their workflows"
    elif found.orphan_rows:
        rows = "about " * found.orphans_sampled + count_of(found.orphan_rows, "row")
        orphans = f"{rows} whose workflow is gone, about {size(found.orphan_bytes)}"
    return [("Size", size(found.bytes) + free), ("Growth", growth), ("Orphans", orphans)]


def non_empty_tables(found: Storage) -> list[TableUsage]:
    """Return the tables that have rows or dead rows, or take more than 1 MB."""
    return [table for table in found.tables if table.rows or table.dead_rows or table.bytes > 10**6]


def _grid(columns: Sequence[Column[RowT]], rows: Sequence[RowT], clock: Clock) -> Iterator[str]:
    shown = [pair for pair in zip(columns, natural_widths(columns, rows, clock), strict=True) if pair[1]]
    yield ""
    yield (" " * GAP).join(column.fitted(column.title, width) for column, width in shown).rstrip()
    for row in rows:
        cells = (column.fitted(safe(column.cell(row, clock).text), width) for column, width in shown)
        yield (" " * GAP).join(cells).rstrip()


def storage_lines(found: Storage, clock: Clock) -> Iterator[str]:
    yield from fact_lines(summary(found))
    yield from _grid(TABLE_COLUMNS, non_empty_tables(found), clock)
    if found.workflows:
        yield from _grid(NAME_COLUMNS, found.workflows[:PRINTED_NAMES], clock)
    if (more := len(found.workflows) - PRINTED_NAMES) > 0:
        yield f"and {count_of(more, 'smaller name')}, which --json lists"


def storage_json(found: Storage) -> dict[str, object]:
    orphans = {"rows": found.orphan_rows, "bytes": found.orphan_bytes}
    uncounted = {} if found.orphans_counted else dict.fromkeys(("orphan_rows", "orphan_bytes"))
    return {
        "bytes": found.bytes,
        "free_bytes": found.free_bytes,
        "bytes_per_day": found.bytes_per_day,
        "workflows_per_day": found.workflows_per_day,
        "sampled": found.sampled,
        "tables": [vars(table) | uncounted for table in found.tables],
        "workflows": [
            {
                "name": each.name,
                "count": round(each.usage.workflows),
                "bytes": each.usage.bytes,
                "payload_bytes": round(each.usage.payload_bytes),
                "steps": round(each.usage.steps),
                "step_bytes": round(each.usage.step_bytes),
                "other_bytes": round(each.usage.other_bytes),
                "bytes_per_day": each.bytes_per_day,
                "sampled": found.sampled,
            }
            for each in found.workflows
        ],
        "orphans": {**(dict.fromkeys(orphans) if uncounted else orphans), "sampled": found.orphans_sampled},
    }
