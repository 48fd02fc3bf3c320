"""Dialogs that ask for a file name, and write a value or an export to that file."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from dbos_tui.api import Database
from dbos_tui.config.output import file_name_for, write_atomically
from dbos_tui.model.errors import InspectorError
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.dialog import CLOSE, Dialog
from dbos_tui.tui.kit.field import StatusText, TextField, Toggle
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.wording import without_flags

Write = Callable[[Path, bool, Database], str]  # takes (path, overwrite, db), and returns a message


def text_dialog(session: Session, route: routes.AskSave) -> Dialog:
    """Return a dialog that saves the route's bytes to a file."""

    def write(path: Path, overwrite: bool, db: Database) -> str:
        write_atomically(path, route.chunks(db), overwrite=overwrite)
        return f"Saved to {path}"

    return SaveDialog(session, route.title, file_name_for(route.file_stem, ".txt"), write)


def export_dialog(session: Session, workflow_id: str) -> Dialog:
    """Return a dialog that exports a workflow, with or without its children."""
    from dbos_tui.reads.workflows.export import export_workflow

    children = Toggle("With its children", True)

    def write(path: Path, overwrite: bool, db: Database) -> str:
        done = db.read(export_workflow, workflow_id, path, children=children.value, overwrite=overwrite)
        return sentence(without_flags(done.summary))

    name = file_name_for(workflow_id, ".json")
    return SaveDialog(session, "Export workflow", name, write, children)


class SaveDialog(Dialog):
    """Asks for a file name, calls `write` on the background worker, and shows its result or error."""

    def __init__(self, session: Session, title: str, file_name: str, write: Write, *options: Toggle) -> None:
        self._session, self._write = session, write
        self._message = StatusText()
        self._file_name = TextField(file_name, "File name", changed=partial(self._message.say, ""))
        self._overwrite = Toggle("Overwrite the file if it exists", False)
        hints = Hint("enter", "save"), Hint("tab", "next field"), CLOSE
        super().__init__(title, hints, self._file_name, *options, self._overwrite, self._message)
        self._writing = Poller(self, session, self._fail, background=True)

    def action_accept(self) -> None:
        if self._writing.busy:
            return
        path = Path(os.path.expanduser(self._file_name.value.strip()))
        self._message.say("Writing…", Tone.MUTED)
        self._writing.start(partial(self._write, path, self._overwrite.value), self._finish)

    def _finish(self, said: str) -> None:
        self.action_close()
        self._session.say(said)

    def _fail(self, error: InspectorError) -> None:
        self._message.say(sentence(without_flags(str(error))), Tone.BAD)
