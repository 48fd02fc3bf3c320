"""The formats that can be edited."""

from collections.abc import Callable
from typing import NamedTuple

from dbos_tui.model.stored import Stored
from dbos_tui.payloads import formats
from dbos_tui.payloads.editing import jackson, pickles, plain, scalars, superjson
from dbos_tui.payloads.editing.edits import Edit, MemberEdit


class Editor(NamedTuple):
    """The functions that apply edits to values and to inputs in one format."""

    format: formats.Format
    value: Callable[[str, Edit], str]  # the text may be empty if the edit is a NewValue
    input: Callable[[str, list[MemberEdit], dict[str, MemberEdit]], str]
    no_input: str
    makers: scalars.Makers = {}


EDITORS = {
    editor.format.name: editor
    for editor in (
        Editor(
            formats.PICKLE, pickles.rewritten, pickles.rewritten_input, pickles.NO_INPUT, scalars.OF_PYTHON
        ),
        Editor(
            formats.SUPERJSON,
            superjson.rewritten,
            superjson.rewritten_input,
            superjson.NO_INPUT,
            scalars.OF_JAVASCRIPT,
        ),
        Editor(formats.GO_JSON, plain.rewritten_for_go, plain.rewritten_go_input, formats.GO_NIL),
        Editor(formats.JACKSON, jackson.rewritten, jackson.rewritten_input, jackson.NO_INPUT),
        Editor(formats.RUST, plain.rewritten, plain.rewritten_rust_input, "null"),
        Editor(formats.PORTABLE, plain.rewritten, plain.rewritten_input, plain.NO_INPUT),
    )
}
PORTABLE_EDITOR = EDITORS[formats.PORTABLE.name]


def format_name(stored: Stored) -> str:
    """Return the name of a payload's format: its tag, or else the format that its text looks like."""
    found = None if stored.tag else formats.detect_format(stored.text, whole=stored.whole, slot=stored.slot)
    return stored.tag or (found.name if found else "an unknown format")
