"""Runs the demo and saves its database as tests/fixtures/demo.sql, on which the snapshots are taken."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from dbos_tui.demo import running_demo
from tests.tui.frozen_demo import DUMP


def freeze():

    with running_demo() as url, closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as live:
        oldest = "SELECT min(workflow_uuid) FROM workflow_status WHERE status = 'ERROR' AND name = 'checkout'"
        (failed,) = live.execute(oldest).fetchone()
        program = Path(sys.executable).with_name("dbos-tui")
        subprocess.run([program, "--db", url, "workflow", "fork", failed, "--yes"], check=True)
        time.sleep(10)
        with closing(sqlite3.connect(":memory:")) as copy:
            live.backup(copy)
            header = f"-- Written by the demo's applications, and frozen at {round(time.time() * 1000)}"
            DUMP.write_text("\n".join([header, *copy.iterdump(), ""]), encoding="utf-8")


if __name__ == "__main__":
    freeze()
