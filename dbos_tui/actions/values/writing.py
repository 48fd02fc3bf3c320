"""Serializes JSON that a person typed, by editing a stored value so that its other parts stay as they are."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dbos_tui import payloads
from dbos_tui.actions.draft import Draft, Objection
from dbos_tui.actions.values.comparing import (
    RESULT,
    TYPE_KEY,
    TypedPath,
    ValueChange,
    ValueComparison,
    matches_edit,
)
from dbos_tui.actions.values.describing import path_in_words
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import read_payloads, read_whole
from dbos_tui.diagnosis.hazards.other_actions import loses_types, plain_text
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.hazards import Hazard, HazardKind
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Arguments, Value
from dbos_tui.model.words import count_of, listed
from dbos_tui.payloads.decoder import UNKNOWN
from dbos_tui.payloads.editing import typed
from dbos_tui.payloads.editing.editors import Editor
from dbos_tui.payloads.editing.edits import Edit, MemberEdit, NewValue, Unwritable
from dbos_tui.payloads.formats import TAGGED
from dbos_tui.present.payloads.json_data import as_data
from dbos_tui.sdk.declaration import Sdk

LONGEST_JSON = 1_000_000
LARGEST_EDITED = 4_000_000  # bytes, as stored


class Written(NamedTuple):
    """A new serialized value, with its differences from the old one."""

    text: str
    differences: list[ValueChange]
    before: Any  # as JSON data


def parse_json_option(text: str, option: str) -> Any:
    """Parse an option's JSON. Raise UsageError if it is empty, too long or malformed."""
    if len(text) > LONGEST_JSON:
        raise UsageError(f"--{option} is longer than {LONGEST_JSON:,} characters")
    if not text.strip():
        raise UsageError(f"--{option} has no JSON in it")
    try:
        return typed.parse(text)
    except ValueError as error:
        hint = "" if text.lstrip().startswith(("{", "[", '"')) else "; text goes in double quotes"
        raise UsageError(f"--{option} is not JSON: {error}{hint}") from None


def parse_arguments(text: str, earlier: Value = None) -> dict[str, Any]:
    """Parse `--input` into `args` and `kwargs`. It is an array, an object, or an object with those two
    keys.
    """
    names = earlier.kwargs if isinstance(earlier, Arguments) else {}
    match data := parse_json_option(text, "input"):
        case {"args": list(), "kwargs": dict()} if len(data) == 2:
            return dict(data)
        case {"args": list()} | {"kwargs": dict()} if len(data) == 1 and data.keys().isdisjoint(names):
            return {"args": [], "kwargs": {}, **data}
        case list():
            return {"args": data, "kwargs": {}}
        case dict():
            return {"args": [], "kwargs": data}
    raise UsageError('--input is an array of arguments, such as ["order-1"], or an object of named ones')


def as_typed(arguments: dict[str, Any]) -> Any:
    """Return the shortest JSON data that `arguments_in` reads as these arguments."""
    if not arguments["kwargs"]:
        return arguments["args"]
    is_clear = not arguments["args"] and not arguments["kwargs"].keys() <= arguments.keys()
    return arguments["kwargs"] if is_clear else arguments


def check_arguments(draft: Draft, sdk: Sdk | None, given: dict[str, Any], earlier: Value) -> None:
    """Check that the SDK can call a workflow with these arguments. `earlier` is the input of an earlier
    run.
    """
    if TYPE_KEY in given["kwargs"]:
        raise Objection(f"{TYPE_KEY} is no argument's name; an object as the first argument goes in [ ]")
    if sdk is None:
        return
    rules, count = sdk.inputs, len(given["args"])
    if given["kwargs"] and not rules.takes_named:
        raise Objection(f"{sdk.name} has no named arguments; an object as the first one goes in [ ]")
    if count > 1 and rules.takes_one:
        raise Objection(f"a {sdk.name} workflow has one argument; a list as that one goes in [[ ]]")
    if rules.takes_exact_count and isinstance(earlier, Arguments) and count != len(earlier.args):
        ran_with = f"it ran with {count_of(len(earlier.args), 'argument')}, and this gives {count}"
        draft.check(Hazard(HazardKind.WRONG_SHAPE, f"{sdk.name} needs every argument", ran_with))


def unwritable_format(what: str, format_name: str) -> Hazard:
    """Return the hazard of storing portable JSON in place of a format that we cannot write."""
    if format_name in TAGGED:
        return loses_types(f"the {what} would be stored as portable JSON", f"{format_name} cannot be written")
    return plain_text(
        what, "an unknown serializer" if format_name == UNKNOWN else f"the serializer {format_name}"
    )


def read_for_editing(db: Connection, stored: Stored | None) -> Stored | None:
    """Return a stored value read in full, or as it is if it is too large to edit."""
    return read_whole(db, stored) if stored and stored.size <= LARGEST_EDITED else stored


def input_of(db: Connection, workflow_id: str) -> Stored | None:
    """Return a workflow's stored input, in full unless it is too large to edit. Return None if it has
    none.
    """
    found = read_payloads(db, [workflow_id], [Slot.INPUT]).get(workflow_id)
    return read_for_editing(db, found.input) if found else None


def value_of(stored: Stored, what: str) -> Value:
    """Decode a stored value for editing. Raise Refused, calling it `what`, if it is too large or
    unreadable.
    """
    if stored.size > LARGEST_EDITED:
        raise Refused(f"{what} is larger than {LARGEST_EDITED // 10**6} MB, which is too large to edit")
    if not (payload := payloads.decode(stored)).readable:
        raise Refused(f"{what} ({payload.format}) cannot be read: {payload.reason}")
    return payload.value


def write_input(draft: Draft, editor: Editor, base: Stored | None, given: dict[str, Any]) -> Written:
    """Serialize the given arguments as an edit of the stored input `base`, and note lost types in the
    draft.
    """
    base = base or Stored.of(editor.no_input, editor.format.name, Slot.INPUT)
    old = value_of(base, "the input")
    assert isinstance(old, Arguments)
    comparison = ValueComparison(old, editor.makers)
    args = comparison.items(old.args, given["args"], ("args",), ("args",))
    kwargs = comparison.fields(old.kwargs, given["kwargs"], ("kwargs",), ("kwargs",))
    _report_types(draft, comparison)

    def is_right(new: Value) -> bool:
        return isinstance(new, Arguments) and (
            (editor.format.one_argument and not args)  # which is stored as nil
            or matches_edit(
                [MemberEdit(0, args), MemberEdit(1, kwargs)], [old.args, old.kwargs], [new.args, new.kwargs]
            )
        )

    text = _write_and_verify(
        lambda: editor.input(base.text, args, kwargs), editor, Slot.INPUT, comparison, is_right
    )
    return Written(text, comparison.differences, as_data(old))


def write_value(draft: Draft, editor: Editor, base: Stored | None, data: Any) -> Written:
    """Serialize a step's result as an edit of the stored result `base`, and note lost types in the draft."""
    old = value_of(base, "the step's result") if base else None
    comparison = ValueComparison(old, editor.makers)
    edit: Edit = comparison.edit(old, data)
    if edit is None and base is None:
        edit = NewValue(None)
    _report_types(draft, comparison)
    text = _write_and_verify(
        lambda: base.text if base and edit is None else editor.value(base.text if base else "", edit),
        editor,
        Slot.OUTPUT,
        comparison,
        lambda new: matches_edit(edit, old, new),
    )
    return Written(text, comparison.differences, as_data(old))


def _named(parts: list[TypedPath]) -> str:
    """Return the paths and types of a few parts as text."""
    return listed([f"{path_in_words(part.path)} ({part.type})" for part in parts], 3)


def _report_types(draft: Draft, comparison: ValueComparison) -> None:
    """Add to the draft the types that an edit restores, may miss or loses. A loss is a hazard."""
    if retyped := comparison.retyped:
        draft.facts.append(("Result types" if retyped[0].path[0] == RESULT else "Types", _named(retyped)))
    if comparison.doubts:
        draft.warnings.append(
            f"Stored as plain JSON, though it may be meant as this type: {_named(comparison.doubts)}."
        )
    if wrong := next((loss for loss in comparison.losses if loss.mistake), None):
        draft.check(
            loses_types("a typed value would become plain JSON", f"{_named([wrong])} {wrong.mistake}")
        )
    elif comparison.losses:
        lost = f"JSON cannot express {_named(comparison.losses)}"
        draft.check(loses_types("a typed value would become plain JSON", lost))


def _write_and_verify(
    write: Callable[[], str],
    editor: Editor,
    slot: Slot,
    comparison: ValueComparison,
    is_right: Callable[[Value], bool],
) -> str:
    """Return the text that `write` makes, after checking that it decodes as intended. Else raise
    Objection.
    """
    try:
        text = write()
        result = payloads.decode(Stored.of(text, editor.format.name, slot))
        if result.readable and is_right(result.value):
            return text
        reason = "it would not read back as given, as when two parts are one object"
    except Unwritable as obstacle:
        reason = str(obstacle)
    except (LookupError, TypeError, ValueError):
        reason = "it is not stored in the usual way"
    places = list(
        dict.fromkeys(path_in_words(each.after or each.before or ()) for each in comparison.differences)
    )
    raise Objection(f"{listed(places, 3) or 'it'} cannot be written as {editor.format.name}: {reason}")
