"""A dialog for editing the JSON value of an action's field, in place or in $EDITOR."""

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress

from textual.app import SuspendNotSupported
from textual.widgets import TextArea

from dbos_tui.actions.values.params import Editable
from dbos_tui.config.external_editor import edit_in_external_editor
from dbos_tui.model.errors import InspectorError, Refused
from dbos_tui.payloads.editing import typed
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.dialog import Dialog
from dbos_tui.tui.kit.field import StatusText, TakesText
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.kit.keys import key

MAX_CHARACTERS = 200_000  # every keystroke takes time in proportion to the length


def text_to_edit(value: Editable, in_field: str) -> str:
    """Return indented JSON for the editor: the field's text, or the stored value if the field is empty.

    Raise Refused if it is too long. This can be slow, so call it on a worker.
    """
    so_far = in_field.partition("=")[2] if value.prefix else in_field
    try:
        text = typed.indented(typed.parse(so_far) if so_far.strip() else value.data)
    except ValueError:
        text = typed.visible(so_far)
    if len(text) > MAX_CHARACTERS:
        raise Refused(f"at over {MAX_CHARACTERS:,} characters it is too large for the editor")
    return text


class JsonBox(TextArea, TakesText):
    """A text area that escapes control characters in whatever is typed or pasted."""

    def __init__(self, text: str) -> None:
        super().__init__(text, show_line_numbers=True, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False

    def write(self, text: str) -> None:
        lines = text.replace("\r\n", "\n").replace("\r", "\n").replace("\t", "  ")
        self.replace(typed.visible(lines), *self.selection, maintain_selection_offset=False)


class EditorDialog(Dialog):
    """Edits JSON text. On Enter, valid JSON is passed to `done` in compact form."""

    BINDINGS = [
        key("ctrl+n", "new_line", "new line", "Start a new line"),
        key("ctrl+o", "outside", "$EDITOR", "Continue in $VISUAL or $EDITOR"),
    ]

    def __init__(self, title: str, text: str, done: Callable[[str], object]) -> None:
        hints = [
            Hint("enter", "see the plan"),
            Hint("ctrl+n", "new line"),
            Hint("ctrl+o", "$EDITOR"),
            Hint("escape", "discard"),
        ]
        self.editor, self._message, self._done = JsonBox(text), StatusText(), done
        super().__init__(title, hints, self.editor, self._message)

    def action_new_line(self) -> None:
        line = self.editor.document.get_line(self.editor.cursor_location[0])
        self.editor.write("\n" + " " * (len(line) - len(line.lstrip())))

    def action_outside(self) -> None:
        """Edit the text in $VISUAL or $EDITOR, then accept the result."""
        with ExitStack() as stack:
            with suppress(SuspendNotSupported):  # there is no terminal to hand to the editor
                stack.enter_context(self.app.suspend())
            try:
                text = edit_in_external_editor(self.editor.text)
            except InspectorError as error:
                self._message.say(sentence(str(error)), Tone.BAD)
                return
        self.editor.select_all()
        self.editor.write(text)
        self.action_accept()

    def action_accept(self) -> None:
        try:
            data = typed.parse(self.editor.text)
        except ValueError as mistake:
            if isinstance(mistake, json.JSONDecodeError):
                self.editor.move_cursor((mistake.lineno - 1, mistake.colno - 1))
            self._message.say(sentence(f"this is not JSON: {mistake}"), Tone.BAD)
            return
        self.action_close()
        self._done(typed.compact(data))
