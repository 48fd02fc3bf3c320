"""The action that imports an exported workflow into this database."""

import os
from dataclasses import replace
from pathlib import Path

from dbos_tui.actions.declaration import Action, Batch, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, Objection, drafted
from dbos_tui.actions.importing.object_state import objects_in_use, state_to_import
from dbos_tui.actions.importing.schema_conversion import ConvertedExport, convert_to_schema
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.export import deduplication_holder, ids_in_use
from dbos_tui.db.schema import Schema
from dbos_tui.db.writes.importing import insert_exported
from dbos_tui.db.writes.known_columns import unknown_columns
from dbos_tui.export.file import exports_near, read_export
from dbos_tui.model import status
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.export import SHAPES, Export, ExportedRow
from dbos_tui.model.hazards import Hazard, HazardKind, blocking
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.words import count_of, listed


def _conflict(db: Connection, export: Export) -> str | None:
    """Return why the import must be refused, or None.

    The database may already use one of the export's workflow IDs, deduplication IDs or durable objects.
    """
    if taken := ids_in_use(db, [row["workflow_uuid"] for row in export.workflows]):
        return f"{count_of(len(taken), 'ID already exists', 'IDs already exist')} here: {listed(taken, 3)}"
    if holder := deduplication_holder(db, export.workflows):
        return (
            f"workflow {holder['workflow_uuid']} already holds the deduplication ID"
            f" {holder['deduplication_id']} on queue {holder['queue_name']}"
        )
    if in_use := objects_in_use(db, export.object_state or ()):
        return f"the durable object {min(key.address for key in in_use)} has come into use here"
    return None


def _describe(draft: Draft, export: Export) -> None:
    root = next(row for row in export.workflows if row["workflow_uuid"] == export.workflow_id)
    others = len(export.workflows) - 1
    named = {step.get("child_workflow_id") for step in export.tables.get("operation_outputs", ())}
    unlinked = (row for row in export.workflows if row is not root and row["workflow_uuid"] not in named)
    relation = "descendant" if all(row.get("parent_workflow_id") for row in unlinked) else "other"
    family = f" and {count_of(others, relation)}" if others else ""
    draft.headline = f"Import workflow {export.workflow_id}{family}."
    nouns = {"operation_outputs": "step", "workflow_events": "event", "notifications": "message"}
    counts = [
        (len(export.tables.get(t, ())), noun) for t, noun in {**nouns, "streams": "stream value"}.items()
    ]
    draft.facts += [
        ("Workflow", f"{root.get('name')}, {root.get('status')}, exported {export.exported_at}"),
        ("Owner", root.get("application_name") or "unclaimed"),
        ("Version", root.get("application_version") or "none"),
        ("Holds", ", ".join(count_of(*count) for count in counts if count[0]) or "no steps"),
    ]
    if "external_objects" in export.tables:
        draft.warnings.append("Some payloads refer to external objects, which stay in the source's store.")


def _note_left_out(draft: Draft, fitted: ConvertedExport) -> None:
    """Warn of exported columns that this schema lacks. Losing one that we do not know is a hazard."""
    left_out = {table: tuple(columns) for table, columns in fitted.left_out.items() if columns}
    if unknown := unknown_columns(Schema(left_out, frozenset()), left_out):
        draft.check(
            Hazard(HazardKind.UNKNOWN_COLUMNS, f"{listed(unknown)} would be lost, and may hold payloads")
        )
    if names := list(dict.fromkeys(column for columns in left_out.values() for column in columns)):
        draft.warnings.append(f"This schema has no place for: {listed(names, 8)}.")


def _already_here(db: Connection, export: Export) -> set[str]:
    """Return the IDs of the export's workflows that the database still has, if a prune wrote the export."""
    if not export.from_prune:
        return set()
    here = workflows_by_id(db, [row["workflow_uuid"] for row in export.workflows])
    return {
        found.id
        for row in export.workflows
        if (found := here.get(row["workflow_uuid"]))
        and (found.name or "", int(found.created_at)) == (row["name"] or "", int(row["created_at"] or 0))
    }


def _without(export: Export, ids: set[str]) -> Export:
    """Return the export without any row of these workflows."""
    kept = (
        (table, [row for row in rows if row[SHAPES[table].workflow_column] not in ids])
        for table, rows in export.tables.items()
    )
    return replace(export, tables={table: rows for table, rows in kept if rows})


def _with_active_cancelled(export: Export, now: int) -> Export:
    """Return the export with each active workflow as a cancel would leave it."""
    cancelled: ExportedRow = {"status": status.CANCELLED, "updated_at": now, "completed_at": now}
    cancelled |= dict.fromkeys(("deduplication_id", "suspend_key"))
    workflows = [
        {column: cancelled.get(column, value) for column, value in row.items()}
        if row["status"] in status.ACTIVE
        else row
        for row in export.workflows
    ]
    return replace(export, tables={**export.tables, "workflow_status": workflows})


def _active_hazards(request: Request, draft: Draft, active: list[str]) -> tuple[Hazard, ...]:
    """Return the hazard of importing active workflows, if there are any, marked as allowed or not.

    Add to the draft whether they are imported as they are or as CANCELLED.
    """
    if not active:
        return ()
    fate = "as they are" if request.allows(HazardKind.IN_USE) else "as CANCELLED"
    draft.facts.append(("Active", f"{count_of(len(active), 'workflow')}, imported {fate}"))
    summary = "an executor here could start active workflows, side effects and all"
    return request.allowance.judge([Hazard(HazardKind.IN_USE, summary, listed(active, 3))], draft.target)


def _batch(export: Export, fitted: ConvertedExport, schema: Schema, cancelled: set[str]) -> Batch:
    """Return the one transaction that inserts all the rows, after checking again for conflicts."""
    ids = [row["workflow_uuid"] for row in export.workflows]

    def apply(db: Connection) -> list[Result]:
        if conflict := _conflict(db, export):
            return [Result(each, Outcome.FAILED, f"nothing was imported: {conflict}") for each in ids]
        if db.schema.tables != schema.tables:
            return [
                Result(each, Outcome.SKIPPED, "the schema changed after the plan was made") for each in ids
            ]
        for table, rows in fitted.tables.items():
            insert_exported(db, table, rows)
        return [
            Result(each, Outcome.DONE, "imported as CANCELLED" if each in cancelled else None, each)
            for each in ids
        ]

    return Batch(ids, apply, lambda db: bool(ids_in_use(db, ids[:1])))


@drafted
def _plan_import(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = "Import a workflow."
    draft.suggestions["FILE"] = exports_near(draft.target)
    if not draft.target.strip() or "\0" in draft.target:
        raise UsageError("name the file that workflow export wrote")
    path = Path(os.path.expanduser(draft.target))
    try:
        export = read_export(path)
    except Refused as refusal:  # the dialog lets the user choose another file
        raise Objection(str(refusal)) from None
    _describe(draft, export)
    here = _already_here(db, export)
    skipped = [Result(each, Outcome.SKIPPED, "it is already here") for each in sorted(here)]
    if len(here) == len(export.workflows):
        return draft.plan(skipped)
    export = replace(_without(export, here), object_state=state_to_import(db, export, draft))
    active = [row["workflow_uuid"] for row in export.workflows if row["status"] in status.ACTIVE]
    hazards = _active_hazards(request, draft, active)
    cancelled = set(active if blocking(hazards) else ())
    export = _with_active_cancelled(export, db.now()) if cancelled else export
    try:
        fitted = convert_to_schema(export, db.schema, is_postgres=db.dialect.is_postgres)
    except Refused as refusal:
        raise Objection(str(refusal)) from None
    if conflict := _conflict(db, export):
        raise Objection(conflict)
    _note_left_out(draft, fitted)
    draft.logged = {"file": os.path.abspath(path)}
    batch = _batch(export, fitted, db.schema, cancelled)
    plan = draft.plan([*(Result(each, Outcome.PLANNED) for each in batch.targets), *skipped], lambda: [batch])
    # The hazard changes how an active workflow comes in, and does not skip it.
    is_active = set(active).__contains__
    targets = (replace(r, hazards=(*r.hazards, *hazards)) if is_active(r.target) else r for r in plan.targets)
    return replace(plan, targets=tuple(targets), hazards=hazards, inserts_into=tuple(fitted.tables))


ACTIONS = (
    Action(
        "workflow",
        "import",
        "Import workflow",
        "put an exported workflow into this database",
        Subject.TYPED,
        _plan_import,
        target_label="FILE",
        inserts_into=tuple(table for table in SHAPES if table != "external_objects"),
    ),
)
