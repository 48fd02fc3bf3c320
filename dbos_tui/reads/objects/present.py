"""Durable objects as columns, lines and JSON."""

from collections.abc import Iterator

from dbos_tui.model.objects import DurableObject, ObjectDetail
from dbos_tui.model.periods import filter_of, term_of
from dbos_tui.model.times import iso
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.json_documents import Document, stored_json, workflow_json
from dbos_tui.present.tables import owner_label, status_label
from dbos_tui.present.workflows.stored_section import stored_section
from dbos_tui.text.columns import Clock, Column, Tone, Toned, fact_lines


def _last_call(row: DurableObject) -> Toned:
    if row.last_call is None:
        return Toned("none stored", Tone.MUTED)
    label, tone = status_label(row.last_call.true_status)
    return Toned(f"{label} {row.last_call.name}", tone)


OBJECT_COLUMNS: tuple[Column[DurableObject], ...] = (
    Column("OBJECT", lambda row, _: row.key.address, least=20, most=80, keep_end=True),
    Column("APP", lambda row, _: owner_label(row.key.app), drop_priority=2),
    Column("KEYS", lambda row, _: "?" if row.state_keys is None else f"{row.state_keys:,}", right=True),
    Column("CHANGED", lambda row, clock: clock.short(row.updated_at), drop_priority=1),
    Column("CALLED", lambda row, clock: clock.short(row.last_call.created_at if row.last_call else None)),
    Column("LAST CALL", lambda row, _: _last_call(row), least=16),
)


def calls_filter(row: DurableObject) -> str:
    """Return the filter that lists a durable object's calls, including those with no application."""
    owner = [] if row.key.app is None else [term_of("app", row.key.app, "")]
    return filter_of([term_of("object", row.key.address), *owner]).text


def call_text(call: Workflow, clock: Clock) -> str:
    """Return a call's time, method and workflow ID on one line."""
    return f"{clock.short(call.created_at)}  {call.name}  {call.id}"


def detail_lines(detail: ObjectDetail, clock: Clock) -> Iterator[str]:
    row = detail.summary
    facts = [("Object", row.key.address), ("Application", owner_label(row.key.app).text)]
    if row.updated_at is not None:
        facts.append(("Changed", clock.full(row.updated_at)))
    elif row.state_keys == 0:
        facts.append(("State", "none is stored"))
    yield from fact_lines(facts)
    for item in detail.state:
        yield from stored_section(f"State {item.key}", item.value)
    if detail.calls:
        yield f"\nThe newest {len(detail.calls)} calls" if "calls" in detail.capped else "\nCalls"
        lines = ((status_label(call.true_status).text, call_text(call, clock)) for call in detail.calls)
        yield from fact_lines(lines, "  ")


def object_json(row: DurableObject) -> Document:
    return {
        "object_name": row.key.name,
        "object_id": row.key.id,
        "application_name": row.key.app,
        "state_keys": row.state_keys,
        "updated_at": iso(row.updated_at),
        "last_call": workflow_json(row.last_call) if row.last_call else None,
        "filter": calls_filter(row),
    }


def object_detail_json(detail: ObjectDetail) -> Document:
    return {
        **object_json(detail.summary),
        "state": [{"key": item.key, "value": stored_json(item.value)} for item in detail.state],
        "calls": list(map(workflow_json, detail.calls)),
        "truncated": list(detail.capped),
    }
