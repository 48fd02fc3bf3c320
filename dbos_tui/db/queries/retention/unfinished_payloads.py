"""The stored values of unfinished workflows, any of which may hold the ID of another workflow."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import cell_columns, payloads_from_row, select_payloads, stored_from_row
from dbos_tui.db.sql import TRUE, Row, Sql, join, name, sql, statuses, table
from dbos_tui.model import status
from dbos_tui.model.stored import Cell, Slot, Stored
from dbos_tui.model.workflow import AWAITS_RESULT

INLINE_BYTES = 32_000  # a larger value comes as a preview
ROWS_PER_PAGE = 2_000


class HeldValue(NamedTuple):
    """An input, an unread message or a step of an unfinished workflow."""

    workflow_id: str
    value: Stored | None
    step_name: str | None = None
    child_id: str | None = None
    recorded_at: int | None = None


def read_unfinished(db: Connection, changed_since: int | None, most: int) -> dict[str, str | None]:
    """Return unfinished workflows by ID, each with the workflow whose result it is suspended on, if any.

    `changed_since` leaves out those not updated since then, except PENDING ones, which gain steps without
    an update.
    """
    lately = TRUE if changed_since is None else sql("ws.updated_at >= {time}", time=changed_since)
    select = """SELECT ws.workflow_uuid AS id, {ws.suspend_key} AS suspend_key FROM @workflow_status ws
                WHERE ws.status IN {one} AND {lately} LIMIT {most}"""
    # A status at a time, since each has its own index.
    found = db.run(
        [
            db.schema.sql(
                select, one=statuses(each), lately=TRUE if each == status.PENDING else lately, most=most
            )
            for each in db.schema.active_statuses
        ]
    )
    keys = ((row["id"], row["suspend_key"] or "") for rows in found for row in rows)
    return {
        each: key.removeprefix(AWAITS_RESULT) if key.startswith(AWAITS_RESULT) else None for each, key in keys
    }


def count_steps_and_messages(db: Connection, ids: Collection[str]) -> dict[str, tuple[int, int]]:
    """Return how many steps and messages each of these workflows has."""
    count = "SELECT {owner} AS id, count(*) AS total FROM {table} WHERE {owner} {chosen} GROUP BY 1"
    chosen, tables = (
        db.dialect.in_ids(ids),
        {"operation_outputs": "workflow_uuid", "notifications": "destination_uuid"},
    )
    found = db.run([sql(count, owner=name(own), table=table(t), chosen=chosen) for t, own in tables.items()])
    steps, messages = ({row["id"]: row["total"] for row in rows} for rows in found)
    return {each: (steps.get(each, 0), messages.get(each, 0)) for each in ids}


def read_inputs(db: Connection, ids: list[str]) -> Iterator[HeldValue]:
    for row in db.rows(select_payloads(db, ids, [Slot.INPUT], INLINE_BYTES)) if ids else ():
        yield HeldValue(row["workflow_uuid"], payloads_from_row(row).input)


def read_steps(db: Connection, ids: Collection[str], since: int | None = None) -> Iterator[HeldValue]:
    """Yield the steps of these workflows, without those known to have ended before `since`."""
    ended = db.schema.column("operation_outputs", "t", "completed_at_epoch_ms", sql("CAST(NULL AS bigint)"))
    lately = TRUE if since is None else sql("COALESCE({ended}, {since}) >= {since}", ended=ended, since=since)
    columns = sql("t.function_name, t.child_workflow_id, {ended} AS ended", ended=ended)
    source = _Source("operation_outputs", ("workflow_uuid", "function_id"), "output", Slot.OUTPUT)
    for row, value in _read_values(db, source, ids, columns, lately):
        yield HeldValue(
            row["workflow_uuid"], value, row["function_name"], row["child_workflow_id"], row["ended"]
        )


def read_unread_messages(db: Connection, ids: Collection[str]) -> Iterator[HeldValue]:
    consumed = db.schema.column("notifications", "t", "consumed", sql("FALSE"))
    source = _Source("notifications", ("destination_uuid", "message_uuid"), "message", Slot.MESSAGE)
    for row, value in _read_values(db, source, ids, sql("t.topic"), sql("NOT {read}", read=consumed)):
        yield HeldValue(row["destination_uuid"], value)


class _Source(NamedTuple):
    table: str
    key: tuple[str, str]  # the workflow's column comes first
    column: str
    slot: Slot


def _read_values(
    db: Connection, source: _Source, ids: Collection[str], columns: Sql, only_if: Sql
) -> Iterator[tuple[Row, Stored | None]]:
    """Yield each row of these workflows with its payload, a page at a time."""
    owner, rest = source.key
    key = join(", ", (sql("t.{part}", part=name(part)) for part in source.key))

    def select(owners: Collection[str], after: Sql) -> Sql:
        return sql(
            """SELECT {key}, {columns}, {value}, {tag} AS serialization FROM {table} t
               WHERE t.{owner} {chosen} AND {only_if} AND {after} ORDER BY {key} LIMIT {most}""",
            key=key,
            columns=columns,
            value=cell_columns(db, source.table, "t", source.column, INLINE_BYTES),
            tag=db.schema.column(source.table, "t", "serialization"),
            table=table(source.table),
            owner=name(owner),
            chosen=db.dialect.in_ids(owners),
            only_if=only_if,
            after=after,
            most=ROWS_PER_PAGE,
        )

    pages = [(ids, TRUE)] if ids else []
    while pages:
        asked, pages = pages, []
        for (owners, _), rows in zip(asked, db.run([select(*page) for page in asked]), strict=True):
            for row in rows:
                cell = Cell(source.table, source.column, tuple((part, row[part]) for part in source.key))
                yield row, stored_from_row(row, source.column, source.slot, cell)
            if len(rows) == ROWS_PER_PAGE:
                # Given one condition for both, Postgres would scan on from that row through other workflows.
                after = sql("t.{rest} > {last}", rest=name(rest), last=rows[-1][rest])
                pages.append(([rows[-1][owner]], after))
                if unread := set(owners) - {row[owner] for row in rows}:
                    pages.append((unread, TRUE))
