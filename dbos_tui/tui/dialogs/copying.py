"""The picker of what can be copied from a screen."""

from collections.abc import Iterator
from functools import partial

from dbos_tui.model.words import count_of
from dbos_tui.present.copyable_text import command_line, summary_text
from dbos_tui.tui.kit.picker import Choice, Picker
from dbos_tui.tui.views.clipboard import copy_text
from dbos_tui.tui.views.main import MainScreen
from dbos_tui.tui.views.screen import FullScreen
from dbos_tui.tui.views.stored_viewer import StoredViewer

_HINT_CHARACTERS = 200


def copy_picker(screen: FullScreen) -> Picker | None:
    """Return a picker of what can be copied from this screen. If there is nothing, say so and return None."""
    choices = [
        Choice(
            label, " ".join(text[:_HINT_CHARACTERS].split()), partial(copy_text, screen.session, label, text)
        )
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
    yield "Line to ignore these failures", selection.ignore_line
    listing = isinstance(screen, MainScreen) and screen.pane is screen.workflows and screen.workflows
    if listing and selection.workflow and listing.group is None:
        command, *operands = listing.listing_command()
        yield "Command line for the list", command_line(session.connection, session.scope, command, operands)
    if selection.facts:
        yield "Summary", summary_text([*selection.facts, ("Database", session.connection.target.label)])
