"""One moment of the demo, as its applications wrote it, so that screens can be compared exactly.

`python -m tests.tui.frozen_demo` takes a new one. It needs SQLite 3.42, whose times have milliseconds.
"""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

DUMP = Path(__file__).parent.parent / "fixtures" / "demo.sql"


def thaw(folder):
    """The database's path, and the time at which it was frozen."""
    path, script = Path(folder) / "shop.sqlite", DUMP.read_text(encoding="utf-8")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return str(path), int(script.partition("\n")[0].split()[-1])


def freeze():
    from dbos_tui.demo import running_demo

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
