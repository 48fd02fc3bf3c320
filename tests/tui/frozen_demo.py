"""One moment of the demo, as its applications wrote it, so that screens can be compared exactly.

`python -m scripts.freeze_demo` takes a new one. It needs SQLite 3.42, whose times have milliseconds.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

DUMP = Path(__file__).parent.parent / "fixtures" / "demo.sql"


def load_frozen_demo(folder):
    """Load the saved demo into a SQLite file in this folder. Return its path, and the time when it was
    saved.
    """
    path, script = Path(folder) / "shop.sqlite", DUMP.read_text(encoding="utf-8")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return str(path), int(script.partition("\n")[0].split()[-1])
