"""A real terminal: a command in a tmux server of its own."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.waiting import wait_for

PROGRAM = [sys.executable, "-m", "dbos_tui"]
OF_OUR_TERMINAL = ("COLORTERM", "COLUMNS", "LINES", "TMUX")
SETTINGS = "set -g status off\nset -g set-clipboard on\nset -g escape-time 0\n"
# The shell outlives the command, to say how it ended and whether the terminal is as it was.
SCRIPT = """\
tmux wait-for recording; before=$(stty -g); {command}; status=$?
[ "$before" = "$(stty -g)" ] && modes=restored || modes=changed
echo "ended with $status, $modes"; read -r _
"""


class Tmux:
    def __init__(self, command, size=(80, 24), cwd=None, **environment):
        self._folder = tempfile.TemporaryDirectory()  # short, as a socket's path must be
        folder = Path(self._folder.name)
        self._socket, self._recording = folder / "socket", folder / "recording"
        (folder / "settings").write_text(SETTINGS)
        inherited = {name: value for name, value in os.environ.items() if name not in OF_OUR_TERMINAL}
        self._environment = inherited | {"LC_ALL": "C.UTF-8"}
        words = ["env", *(f"{name}={value}" for name, value in environment.items()), *map(str, command)]
        self._ask(
            *("-f", folder / "settings", "new-session", "-d", "-x", size[0], "-y", size[1]),
            *("-c", cwd or os.getcwd(), "sh", "-c", SCRIPT.format(command=shlex.join(words))),
        )
        self._ask("pipe-pane", f"cat > {self._recording}")
        self._ask("wait-for", "-S", "recording")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ask("kill-server")
        self._folder.cleanup()

    @property
    def text(self):
        return self._ask("capture-pane", "-p", "-J")

    @property
    def written(self):
        """Return everything that the command has sent to the terminal."""
        return self._recording.read_text(encoding="utf-8", errors="replace")

    @property
    def clipboard(self):
        return self._ask("list-buffers", "-F", "#{buffer_sample}").strip()

    def press(self, *keys):
        self._ask("send-keys", *keys)
        return self

    def resize(self, width, height):
        self._ask("resize-window", "-x", width, "-y", height)
        return self

    def see(self, *texts):
        wait_for(lambda: all(text in self.text for text in texts), lambda: f"{texts}:\n{self.text}")
        return self

    def exits_cleanly(self, status=0):
        """Wait for the command to exit with this status, and return whether it restored the terminal."""
        self.see(f"ended with {status}, restored")
        return self._ask("display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}") == "0 0 1\n"

    def _ask(self, *words):
        command = ["tmux", "-u", "-S", *map(str, (self._socket, *words))]
        return subprocess.check_output(command, env=self._environment, encoding="utf-8", errors="replace")
