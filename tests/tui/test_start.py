"""The TUI starts in a terminal, and leaves the heavy modules until its first rows are drawn."""

import json
import sys

import pytest

from tests.support import PYTHON
from tests.support.tmux import Tmux

pytestmark = pytest.mark.starts_tui

# The real program, which also notes what it has imported when it first writes a row to the terminal.
PROGRAM = """
import json, sys
from pathlib import Path
from textual.drivers.linux_driver import LinuxDriver
from dbos_tui.cli.main import main

noted, write = Path(sys.argv[1]), LinuxDriver.write

def noting_write(driver, text):
    if "SUCCESS" in text and not noted.exists():
        noted.write_text(json.dumps(list(sys.modules)))
    write(driver, text)

LinuxDriver.write = noting_write
sys.exit(main(sys.argv[2:]))
"""
HEAVY_LIBRARIES = ("dbos", "mcp", "yaml", "dotenv", "croniter", "cronsim", "msgpack", "prometheus_client")
# Those that a timer imports are left out, since a busy machine can fire it before the rows come.
HEAVY_MODULES = (
    "config.project",
    "payloads.jackson",
    "tui.dialogs",
    "tui.views.trace",
    "reads.stats",
    "reads.report",
    "mcp",
)


def test_the_first_rows_come_before_the_heavy_modules(seeded, dialect, tmp_path):
    noted, url = tmp_path / "modules.json", seeded(PYTHON, dialect).url
    command = [sys.executable, "-c", PROGRAM, noted, "--db", url, "--filter", "id:order-*"]
    with Tmux(command, size=(120, 40)) as terminal:
        terminal.see("order-3", "SUCCESS", "Problems (", "─ Steps").press("?").see("Everywhere")
        assert terminal.press("C-c").exits_cleanly()
    heavy = {*HEAVY_LIBRARIES, *(f"dbos_tui.{name}" for name in HEAVY_MODULES)}
    assert heavy & set(json.loads(noted.read_text())) == set()
