"""The clipboard of a local desktop, for terminals that ignore OSC 52."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

COPY_SECONDS = 1


def copy_on_desktop(content: bytes) -> bool:
    """Put UTF-8 text on this machine's clipboard, and return whether that worked."""
    for command in _copy_commands():
        with suppress(OSError, subprocess.SubprocessError):
            # On Linux the program stays behind to serve the text, so it must not hold on to our terminal.
            subprocess.run(
                command,
                input=content,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=COPY_SECONDS,
                check=True,
                start_new_session=True,
            )
            return True
    return False


def _copy_commands() -> Iterator[list[str]]:
    """Yield the commands to try. Over SSH there are none: the user sits at another machine."""
    if os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"):
        return
    if os.environ.get("WAYLAND_DISPLAY"):
        yield ["wl-copy", "--type", "text/plain"]
    if os.environ.get("DISPLAY"):
        yield ["xclip", "-selection", "clipboard"]
        yield ["xsel", "--clipboard", "--input"]
    if sys.platform == "darwin":
        yield ["env", "LC_ALL=en_US.UTF-8", "pbcopy"]
