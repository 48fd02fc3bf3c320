"""Editing a text in the user's own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from dbos_tui.model.errors import Refused


def _editor_command() -> str:
    if not (command := os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()):
        raise Refused("set EDITOR to use an editor of your own")
    return command


def open_in_external_editor(path: str, line: int) -> None:
    """Open a file at a line in $VISUAL or $EDITOR, and wait for the editor to end."""
    command = _editor_command()
    try:
        status = subprocess.call([*shlex.split(command), f"+{line}", os.path.abspath(path)])
    except (OSError, ValueError) as error:
        raise Refused(f"opening {command} failed: {getattr(error, 'strerror', error)}") from None
    if status:
        raise Refused(f"{command} ended with status {status}")


def edit_in_external_editor(text: str) -> str:
    """Open the text in $VISUAL or $EDITOR, and return the edited text.

    The file is in a private folder, which is deleted afterwards with any backup that the editor made.
    """
    command = _editor_command()
    try:
        with tempfile.TemporaryDirectory(prefix="dbos-tui-") as folder:
            path = Path(folder, "value.json")
            path.write_text(text + "\n", encoding="utf-8")
            if status := subprocess.call([*shlex.split(command), path]):
                raise Refused(f"{command} ended with status {status}, so its text is not used")
            return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise Refused(f"editing with {command} failed: {error.strerror}") from None
    except ValueError as error:
        raise Refused(f"editing with {command} failed: {error}") from None
