"""Copies text through the terminal (OSC 52), which works over SSH, and to a local desktop's clipboard."""

from dbos_tui.config.desktop_clipboard import copy_on_desktop
from dbos_tui.text import units
from dbos_tui.tui import routes
from dbos_tui.tui.runtime.session import Session

# Terminals drop a sequence of more than about 100,000 characters, and base64 adds a third.
MAX_COPIED_BYTES = 74_000


def copy_text(session: Session, label: str, text: str) -> None:
    """Copy the text and say so, or offer to save it if it is too large."""
    encoded = text.encode(errors="backslashreplace")
    if len(encoded) > MAX_COPIED_BYTES:
        title = f"{units.size(len(encoded))} is too much to copy: save it"
        session.go(routes.AskSave(title, label.lower().replace(" ", "-"), lambda _: [encoded]))
        return
    session.shell.copy_to_clipboard(encoded.decode())
    outcome = "copied" if copy_on_desktop(encoded) else "sent to the terminal's clipboard"
    session.say(f"{label}: {outcome}.")
