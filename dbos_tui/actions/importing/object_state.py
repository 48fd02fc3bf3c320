"""Chooses which durable object state an import may write: only that of objects which are new here."""

from collections.abc import Sequence

from dbos_tui.actions.draft import Draft
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.objects import read_summaries
from dbos_tui.model.export import OBJECT_STATE, Export, ExportedRow
from dbos_tui.model.objects import ObjectKey, objects_in
from dbos_tui.model.words import count_of, listed


def objects_in_use(db: Connection, rows: Sequence[ExportedRow]) -> set[ObjectKey]:
    """Return the durable objects named in `rows` that already have state or method calls in the database.

    A call counts, because an object that was cleared is meant to have no state.
    """
    if not rows:
        return set()
    return {each.key for each in read_summaries(db, objects_in(rows)) if each.state_keys or each.last_call}


def state_to_import(db: Connection, export: Export, draft: Draft) -> list[ExportedRow]:
    """Return the export's durable object state rows to insert, and warn in the draft of any left out."""
    if export.object_state is None and objects_in(export.workflows):
        draft.warnings.append("This file has no durable object state.")
    if not (rows := export.object_state):
        return []
    if reason := _why_unchecked(db):
        draft.warnings.append(f"Durable object state is left out: {reason}.")
        return []
    if in_use := objects_in_use(db, rows):
        named = listed(sorted(key.address for key in in_use), 3)
        draft.warnings.append(f"The file's state is left out for objects that already exist here: {named}.")
    rows = [row for row in rows if objects_in([row])[0] not in in_use]
    if rows:
        named = listed([key.address for key in objects_in(rows)], 3)
        draft.facts.append(("State", f"{count_of(len(rows), 'key')} of {named}, as it was at the export"))
    return rows


def _why_unchecked(db: Connection) -> str | None:
    """Return why the database's existing durable objects cannot be looked up, or None if they can."""
    if db.schema.row_security & {OBJECT_STATE.name, "workflow_status"}:
        return "row security may hide objects that exist here"
    return db.schema.lacks(OBJECT_STATE.name) or db.schema.lacks("workflow_status", "object_id")
