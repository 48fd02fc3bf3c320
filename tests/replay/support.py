"""Runs and replays the applications in ./apps."""

import os
import subprocess
from pathlib import Path
from unittest.mock import patch

from tests.support import run_cli

APPS = Path(__file__).parent / "apps"


class RecordedShop:
    """The histories of apps/shop.py, written by one release of the SDK."""

    def __init__(self, sdk, database):
        self.sdk, self.database = sdk, database
        self.environment = {"SHOP_FOLDER": str(database.folder), "SHOP_URL": database.url}
        self.options = ("--code", APPS / "shop.py", "--python", sdk.folder)
        command = [sdk.command()[0][0], APPS / "shop.py", "record"]
        subprocess.run(command, env=os.environ | self.environment, check=True, timeout=120)

    def effects(self):
        return (self.database.folder / "effects").read_text()

    def cli(self, *arguments, change="", db=None):
        """Run a command with `--code`. It must do none of the application's work."""
        before = self.effects()
        with patch.dict(os.environ, self.environment, SHOP_CHANGE=change):
            result = run_cli("--db", db or self.database.url, *arguments, *self.options)
        assert self.effects() == before
        return result


def line_of(app, mark):
    """Return the end of the location of the line that is marked `# line: MARK`."""
    lines = (APPS / app).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if mark in line.partition("# line: ")[2].split()[:1]]
    return f"{app}:{number}"


def place(found):
    """Return the location of a result or a step, without its folders."""
    return Path(found["location"]).name


def by_id(results):
    return {each["workflow_id"]: each for each in results}
