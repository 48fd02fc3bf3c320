"""A SQLite file that is locked, replaced, read-only or being written."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from dbos_tui.db import sqlite
from dbos_tui.db.sql import sql
from dbos_tui.model.errors import Cancelled, QueryFailed, Unreachable
from tests.support import PYTHON, wait_for
from tests.support.reading import found, inspect

NOBODY = 65534
COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < {end}) SELECT count(*) FROM n"
WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for _ in range(10):
    database.execute("UPDATE workflow_status SET updated_at = updated_at + 1")
"""


@pytest.fixture
def database(seeded):
    return seeded(PYTHON, "sqlite")


@contextmanager
def unprivileged():
    """No permission bit stops root."""
    is_root = os.geteuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


def test_a_locked_file_fails_with_a_reason_and_reads_once_it_is_free(database, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.1)
    with inspect(database) as inspector:
        with closing(database.connect()) as holder, pytest.raises(QueryFailed, match="locked by another"):
            holder.execute("BEGIN EXCLUSIVE")
            found(inspector)
        assert "order-1" in found(inspector)


def test_waiting_for_a_lock_can_be_interrupted(database, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 60)
    with (
        closing(database.connect()) as holder,
        ThreadPoolExecutor() as threads,
        inspect(database) as one,
        inspect(database) as other,
    ):
        holder.execute("BEGIN EXCLUSIVE")
        readings = {inspector: threads.submit(found, inspector) for inspector in (one, other)}
        for inspector, reading in readings.items():
            wait_for(lambda inspector=inspector, reading=reading: inspector.interrupt() or reading.done())
            assert isinstance(reading.exception(), Cancelled)


def test_a_long_read_is_stopped_so_that_the_application_can_write(database, monkeypatch):
    monkeypatch.setattr(sqlite, "READ_SECONDS", 0.05)
    with inspect(database) as inspector, pytest.raises(QueryFailed, match="application can write"):
        inspector.db.rows(sql(COUNT, end=10**12))


def test_reads_without_a_pause_on_several_threads_never_lock_a_writer_out(database):
    done = threading.Event()

    def read(started):
        with inspect(database) as inspector:
            while not done.is_set():
                inspector.db.rows(sql(COUNT, end=50_000))
                started.set()

    with ThreadPoolExecutor() as threads:
        started = [threading.Event() for _ in range(4)]
        readings = [threads.submit(read, each) for each in started]
        try:
            wait_for(lambda: all(each.is_set() for each in started))
            writer = subprocess.run([sys.executable, "-c", WRITER, database.path], capture_output=True)
        finally:
            done.set()
    assert (writer.stderr, [reading.exception() for reading in readings]) == (b"", [None] * 4)


def test_a_deleted_file_is_not_recreated_and_its_replacement_is_read(database, seeded):
    with inspect(database) as inspector:
        assert "cart-1" in found(inspector)
        database.path.unlink()
        with pytest.raises(Unreachable, match="does not exist"):
            found(inspector)
        assert not database.path.exists()
        shutil.copy(seeded("python-2.0.0", "sqlite").path, database.path)
        assert "send-wrapper-1" in found(inspector)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_read_only_folder_can_be_read_and_says_why_it_cannot_be_written(database, journal):
    database.execute(f"PRAGMA journal_mode = {journal}")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # pytest's own is closed to other users
        copy = Path(shutil.copy(database.path, folder))
        copy.chmod(0o444)
        copy.parent.chmod(0o555)
        with inspect(SimpleNamespace(url=str(copy))) as inspector, unprivileged():
            assert "order-1" in found(inspector)
            assert "read-only" in inspector.db.schema.write_obstacle
        assert list(copy.parent.iterdir()) == [copy]
