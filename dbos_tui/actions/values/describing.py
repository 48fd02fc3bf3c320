"""Describes an edit of a value for a plan. Plans get pasted and go to agents, so secrets are masked."""

import json
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import getitem
from typing import Any

from dbos_tui.actions.values.comparing import RESULT, Path, ValueChange
from dbos_tui.model.payload_visibility import QuotingText
from dbos_tui.payloads.editing.typed import compact
from dbos_tui.payloads.secrets import MASK, masked_data, masked_text
from dbos_tui.present.payloads.shapes import is_field_name, shape_of
from dbos_tui.text.safe import clip

MOST_DIFFERENCES = 12
_VALUE_CELLS, _WHOLE_CELLS, _KEY_CHARS = 100, 400, 40

Describe = Callable[[Path], str]


def path_in_words(path: Path) -> str:
    """Return a path as text, such as `argument 1.items[0].price`, `argument currency` or `result.total`."""
    match path:
        case ("args", int(index), *rest):
            head = f"argument {index + 1}"
        case ("kwargs", str(name), *rest):
            head = f"argument {name[:_KEY_CHARS]}"
        case _:
            head, rest = RESULT, list(path[1:])
    return masked_text(head + "".join(map(_step_into, rest)))


def _step_into(key: str | int) -> str:
    """Return one key of a path as text: `.name` or `[0]`."""
    is_name = isinstance(key, str) and key.isidentifier()
    return f".{str(key)[:_KEY_CHARS]}" if is_name else f"[{json.dumps(key)[:_KEY_CHARS]}]"


def in_brief(data: Any) -> str:
    """Return JSON data as one short line, with secrets masked."""
    return clip(compact(masked_data(data)), _WHOLE_CELLS)


def change_facts(
    differences: Sequence[ValueChange], before: Any, after: Any, step_name: str = ""
) -> list[tuple[str, str]]:
    """Return a plan's facts for an edit of an input, or of this step's result."""
    label = "Change"
    if any(path and path[0] == RESULT for each in differences for path in each):
        label, before, after = "Result change", {RESULT: before}, {RESULT: after}
    # The whole is masked first, since whether a part is secret depends on the keys above it.
    old, new = masked_data(before, [step_name]), masked_data(after, [step_name])
    lines = [
        QuotingText(
            _in_words(each, partial(_part, old), partial(_part, new), path_in_words),
            _in_words(each, partial(_shape, before), partial(_shape, after), _place_without_data),
        )
        for each in differences[:MOST_DIFFERENCES]
    ]
    facts: list[tuple[str, str]] = [
        (label if len(lines) == 1 else f"{label} {n}", line) for n, line in enumerate(lines, 1)
    ]
    others = len(differences) - len(lines)
    return [*facts, (f"Other {label.lower()}s", f"{others:,}")] if others else facts


def _in_words(difference: ValueChange, before: Describe, after: Describe, place: Describe) -> str:
    """Return one difference as a line of text, using the given functions to show values and paths."""
    source, target = difference
    if source is None or target is None:
        verb, value, path = ("adds", after, target) if source is None else ("removes", before, source)
        return f"{verb} {place(path or ())}: {value(path or ())}"
    if source != target:
        return f"moves {place(source)} to {place(target)}"
    return f"{place(target)}: {before(source)} → {after(target)}"


def _place_without_data(path: Path) -> str:
    """Return a path as text, hiding keys that may be data and not field names."""
    return path_in_words(
        tuple(key if isinstance(key, int) or is_field_name(key) else "<key>" for key in path)
    )


def _shape(data: Any, path: Path) -> str:
    """Return the shape of the part at this path as short text, without its values."""
    shape = shape_of(reduce(getitem, path, data))
    return clip(shape if isinstance(shape, str) else compact(shape), _VALUE_CELLS)


def _part(data: Any, path: Path) -> str:
    """Return the part of masked data at this path as short text, or the mask if that covers it."""
    for key in path:
        if data != MASK:
            data = data[key]
    return MASK if data == MASK else clip(compact(data), _VALUE_CELLS)
