"""Copies text through the terminal (OSC 52), which also works over SSH."""

from collections.abc import Iterator
from functools import partial

from dbos_tui.model.words import count_of
from dbos_tui.present.copyable_text import command_line, summary_text
from dbos_tui.text import units
from dbos_tui.tui import routes
from dbos_tui.tui.kit.picker import Choice, Picker
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.main import MainScreen
from dbos_tui.tui.views.screen import FullScreen
from dbos_tui.tui.views.stored_viewer import StoredViewer

# Terminals drop a sequence of more than about 100,000 characters, and base64 adds a third.
MAX_COPIED_BYTES = 74_000
_HINT_CHARACTERS = 200


def copy_picker(screen: FullScreen) -> Picker | None:
    """Return a picker of what can be copied from this screen. If there is nothing, say so and return None."""
    choices = [
        Choice(label, " ".join(text[:_HINT_CHARACTERS].split()), partial(_copy, screen.session, label, text))
        for label, text in _texts(screen)
        if text
    ]
    if not choices:
        screen.session.say("There is nothing to copy here.")
    return Picker("Copy", choices) if choices else None


def _texts(screen: FullScreen) -> Iterator[tuple[str, str | None]]:
    """Yield the label and text of each thing that can be copied, the likeliest first."""
    session, selection = screen.session, screen.selection()
    viewers = [each for each in screen.query(StoredViewer) if each.payload and each.region.area]
    values = [("Value", viewer.selected_text()) for viewer in viewers]
    inside_value = any(viewer.has_focus for viewer in viewers)
    yield from values * inside_value
    yield count_of(len(selection.marked), "ID"), "\n".join(selection.marked)
    yield "ID" if selection.noun == "workflow" else "Name", selection.name
    yield from values * (not inside_value)
    if selection.command:
        command, *operands = selection.command
        yield "Command line", command_line(session.connection, session.scope, command, operands)
    yield "Command for the remedy", selection.remedy.command if selection.remedy else None
    listing = isinstance(screen, MainScreen) and screen.pane is screen.workflows and screen.workflows
    if listing and selection.workflow and listing.group is None:
        command, *operands = listing.listing_command()
        yield "Command line for the list", command_line(session.connection, session.scope, command, operands)
    if selection.facts:
        yield "Summary", summary_text([*selection.facts, ("Database", session.connection.target.label)])


def _copy(session: Session, label: str, text: str) -> None:
    """Send the text to the terminal's clipboard, or offer to save it if it is too large."""
    encoded = text.encode(errors="backslashreplace")
    if len(encoded) > MAX_COPIED_BYTES:
        title = f"{units.size(len(encoded))} is too much to copy: save it"
        session.go(routes.AskSave(title, label.lower().replace(" ", "-"), lambda _: [encoded]))
    else:
        session.shell.copy_to_clipboard(encoded.decode())
        session.say(f"{label}: sent to the terminal's clipboard.")
