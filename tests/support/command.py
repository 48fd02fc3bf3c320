"""The command line, run in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

# In JSON, these change with the clock alone.
MOVING_KEYS = (
    *("counted_since", "next_run", "rates_over_seconds", "drains_in_seconds"),
    *("arrivals_per_minute", "completions_per_minute"),
)


@dataclass(frozen=True)
class CliResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, f"Nothing on stdout; exit status {self.status}, stderr: {self.err}"
        return json.loads(self.out)


class Keyboard(io.StringIO):
    """A stdin of fixed text that claims to be a terminal."""

    def isatty(self):
        return True


def run_cli(*arguments, typed=None):
    """Run the command line in this process, and return its status and output.

    Stdin is empty and not a terminal, unless `typed` gives the answer that a user types.
    """
    from dbos_tui.cli.main import main

    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    stdin = io.StringIO() if typed is None else Keyboard(typed + "\n")
    with redirect_stdout(out), redirect_stderr(err), patch("sys.stdin", stdin):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
    return CliResult(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
