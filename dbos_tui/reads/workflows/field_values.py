"""Reads and decodes the added columns of the workflows that are about to be shown."""

import json
from collections.abc import Sequence
from typing import Any

from dbos_tui import payloads
from dbos_tui.db.connection import in_batches
from dbos_tui.db.queries.payloads import payloads_from_row, read_many_whole, select_payloads, why_unreadable
from dbos_tui.db.queries.workflows.stored_values import (
    WHOLE_BYTES,
    WORKFLOWS_PER_STATEMENT,
    select_attributes,
)
from dbos_tui.model.list_columns import ERROR, INPUT, FieldValue
from dbos_tui.model.payload_visibility import Disclosure
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Slot, Stored
from dbos_tui.model.values import Arguments, Payload, Value
from dbos_tui.model.workflow import Workflow
from dbos_tui.payloads.fields import plain_text, values_at
from dbos_tui.payloads.notation import inline, titled
from dbos_tui.payloads.secrets import MASK, masked_data
from dbos_tui.payloads.tree import BRANCHES
from dbos_tui.present.payloads.json_data import as_data
from dbos_tui.reads.inspector import Inspector
from dbos_tui.text import units

CELL_CHARS = 200

Fields = dict[str, FieldValue]


def read_fields(
    inspector: Inspector,
    rows: Sequence[Workflow],
    columns: Sequence[str],
    most_bytes: int = WHOLE_PAYLOAD_BYTES,
) -> dict[str, Fields]:
    """Return each workflow's value for each column, by ID. A payload over `most_bytes` is left unread."""
    db = inspector.db
    by_slot = {
        slot: [name for name in columns if _slot_of(name) is slot] for slot in (Slot.INPUT, Slot.ERROR, None)
    }
    slots = [slot for slot, names in by_slot.items() if slot and names]
    fields = {row.id: dict.fromkeys(columns, FieldValue()) for row in rows}
    for slot in slots:
        if why_unreadable(db, slot):
            for own in fields.values():
                own |= dict.fromkeys(by_slot[slot], FieldValue("not readable by this role", is_unread=True))
    for ids in in_batches(list(fields), WORKFLOWS_PER_STATEMENT):
        found = db.batch(
            payloads=select_payloads(db, ids, slots, WHOLE_BYTES) if slots else None,
            attributes=select_attributes(db, ids) if by_slot[None] else None,
        )
        for row in found["attributes"]:
            fields[row["workflow_uuid"]] |= _attribute_fields(row["attributes"], by_slot[None], inspector)
        stored = [
            (row["workflow_uuid"], each)
            for row in found["payloads"]
            for each in payloads_from_row(row)
            if each
        ]
        cut = [(owner, each) for owner, each in stored if not each.whole and each.size <= most_bytes]
        for owner, each in stored:
            fields[owner] |= _payload_fields(each, by_slot[each.slot], inspector)
        for place, whole in read_many_whole(db, [each for _, each in cut]):
            fields[cut[place][0]] |= _payload_fields(whole, by_slot[whole.slot], inspector)
    return fields


def _slot_of(column: str) -> Slot | None:
    """Return the payload that a column is read from, or None for an attribute."""
    return Slot.ERROR if column == ERROR else None if column.startswith("attr.") else Slot.INPUT


def _attribute_fields(text: str, columns: Sequence[str], inspector: Inspector) -> Fields:
    payload = payloads.decode(Stored.of(text, "portable_json", Slot.OUTPUT))
    own = payload.value if isinstance(payload.value, dict) else {}
    keys = {name: name.removeprefix("attr.") for name in columns}
    return {name: _field([own[key]], payload, inspector) for name, key in keys.items() if key in own}


def _payload_fields(stored: Stored, columns: Sequence[str], inspector: Inspector) -> Fields:
    if not stored.whole:
        return dict.fromkeys(columns, FieldValue(f"too large: {units.size(stored.size)}", is_unread=True))
    payload = payloads.decode(stored)
    if not payload.readable:
        return dict.fromkeys(columns, FieldValue("not decoded", is_unread=True))
    if stored.slot is Slot.ERROR:
        error = payloads.root_error(payload)
        headline = titled(error.type, error.message)
        return {ERROR: FieldValue(" ".join(headline[:CELL_CHARS].split()), headline)}
    return {
        name: FieldValue(_preview(payload.value), as_data(payload.value))
        if name == INPUT
        else _field(values_at(payload.value, name.removeprefix("arg.")), payload, inspector)
        for name in columns
    }


def _preview(value: Value) -> str:
    """Return an input on one line, without the brackets around its arguments."""
    text = inline(value, CELL_CHARS)
    return text[1:].removesuffix(")") if isinstance(value, Arguments) else text


def _field(values: Sequence[Value], whole: Payload, inspector: Inspector) -> FieldValue:
    texts = (inline(v, CELL_CHARS) if type(v) in BRANCHES else plain_text(v) for v in values[:CELL_CHARS])
    data: list[Any] = list(map(as_data, values))
    if inspector.disclosure is Disclosure.MASKED:
        # What makes a value a secret may stand beside it, as in {"name": "token", "value": …}.
        shown = _json_leaves(masked_data(as_data(whole.value)))
        data = [
            each if _json_leaves(masked_data(each)) - {json.dumps(MASK)} <= shown else MASK for each in data
        ]
    return FieldValue(", ".join(texts)[:CELL_CHARS], data if len(data) > 1 else next(iter(data), None))


def _json_leaves(data: Any) -> set[str]:
    """Return the JSON text of every plain value in JSON data."""
    if not isinstance(data, dict | list):
        return {json.dumps(data)}
    return {
        leaf for item in (data.values() if isinstance(data, dict) else data) for leaf in _json_leaves(item)
    }
