"""Serializes a new workflow's input as an edit of an earlier run's, so that objects keep their classes."""

from itertools import chain, repeat
from typing import Any

from dbos_tui import payloads
from dbos_tui.actions.draft import Draft, Objection
from dbos_tui.actions.values.comparing import TYPE_KEY, is_plain, types_named, without_types
from dbos_tui.actions.values.describing import in_brief
from dbos_tui.actions.values.mask_check import check_unmasked
from dbos_tui.actions.values.params import Editable
from dbos_tui.actions.values.writing import (
    as_typed,
    check_arguments,
    input_of,
    parse_arguments,
    unwritable_format,
    value_of,
    write_input,
)
from dbos_tui.db.connection import Connection
from dbos_tui.diagnosis.hazards.other_actions import loses_types
from dbos_tui.model.errors import Refused
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Arguments, Value
from dbos_tui.model.words import count_of, listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.payloads.editing.editors import EDITORS, PORTABLE_EDITOR, Editor, format_name
from dbos_tui.payloads.formats import PICKLE
from dbos_tui.present.payloads.json_data import as_data
from dbos_tui.sdk.declaration import Sdk


def encode_start_input(
    db: Connection, draft: Draft, text: str | None, earlier: Workflow | None, sdk: Sdk | None
) -> tuple[str, str]:
    """Return a new workflow's serialized input and its format tag, and describe the input in the draft."""
    stored = input_of(db, earlier.id) if earlier else None
    before = payloads.decode(stored).value if stored else None
    given = parse_arguments("[]" if text is None else text, before)
    check_arguments(draft, sdk, given, before)
    check_unmasked(draft, given, before)
    has_tags = db.schema.has("workflow_status", "serialization")
    native = sdk.default_format.name if sdk else PORTABLE_EDITOR.format.name
    name = format_name(stored) if stored else native
    editor = EDITORS.get(name)
    if not has_tags and editor in (None, PORTABLE_EDITOR):
        raise Refused("inputs have no format tag here, and no earlier run shows one that can be written")
    if editor is None:
        draft.check(unwritable_format("input and result", name))
    elif (
        has_tags and sdk and sdk.inputs.converts_portable and not _keeps_types(editor, stored, before, given)
    ):
        editor = None
        draft.warnings.append(
            f"No earlier run shows the classes for this input, so it goes as portable JSON, which {sdk.name}"
            " converts. Its result, and the events and messages that it sends, are then portable JSON too."
        )
    if editor is None:
        _check_dropped_types(draft, given, before if name in EDITORS else None)
        editor, stored, given = PORTABLE_EDITOR, None, without_types(given)
    shown = in_brief(as_typed(given)) if given["args"] or given["kwargs"] else "no arguments"
    draft.facts += [("Input", shown), ("Stored as", editor.format.name)]
    had = len(before.args) + len(before.kwargs) if isinstance(before, Arguments) else 0
    if had and not (given["args"] or given["kwargs"]):
        draft.warnings.append(f"It gets no argument, and the earlier run had {count_of(had, 'argument')}.")
    written = write_input(draft, editor, stored if had else None, given).text
    if editor.format is PICKLE:
        # An edited pickle still holds the earlier run's data, so a plain input is pickled from scratch.
        now = payloads.decode(Stored.of(written, PICKLE.name, Slot.INPUT)).value
        if isinstance(now, Arguments) and is_plain([now.args, now.kwargs]):
            written = write_input(Draft(""), editor, None, as_data(now)).text
    return written, editor.format.name


def _check_dropped_types(draft: Draft, given: dict[str, Any], converted: Value) -> None:
    """Record a hazard for each `$type` that portable JSON would lose.

    The types in `converted`, the earlier input, are not lost: the SDK converts to them.
    """
    if dropped := sorted(types_named(given) - types_named(as_data(converted))):
        draft.check(loses_types(f"portable JSON cannot hold the {TYPE_KEY}", listed(dropped, 3)))


def _keeps_types(editor: Editor, stored: Stored | None, before: Value, given: dict[str, Any]) -> bool:
    """Return whether the given input can be written in the earlier run's format with all its classes."""
    if not (given["args"] or before):
        return True
    trial = Draft("")
    try:
        write_input(trial, editor, stored, given)
    except (Objection, Refused):
        return False
    return not trial.hazards and editor is not PORTABLE_EDITOR and _is_shaped_like(as_data(before), given)


def _is_shaped_like(old: Any, new: Any) -> bool:
    """Return whether each list, object and number in `new` has a counterpart in `old` to take its class
    from.
    """
    if isinstance(new, list) and isinstance(old, list):
        return all(map(_is_shaped_like, chain(old, repeat(None)), new))
    if isinstance(new, dict) and isinstance(old, dict):
        return all(_is_shaped_like(old.get(key), item) for key, item in new.items())
    if isinstance(new, int | float) and not isinstance(new, bool):
        return isinstance(old, int | float)
    return not isinstance(new, list | dict)


def input_to_edit(db: Connection, earlier: Workflow | None) -> Editable:
    """Return the earlier run's input for the dialog's editor, or an empty one."""
    stored = input_of(db, earlier.id) if earlier else None
    if not (earlier and stored):
        return Editable("Input", [])
    return Editable(
        f"Input, as in {earlier.id}", as_typed(as_data(value_of(stored, "the earlier run's input")))
    )
