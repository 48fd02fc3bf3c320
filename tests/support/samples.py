"""Databases filled from tests/fixtures: the Go and Java samples, and the large one."""

import json
import subprocess

from tests.support.histories import empty
from tests.support.postgres import postgres_program
from tests.support.sdks import PYTHON, ROOT, Sdk
from tests.support.waiting import wait_for

FIXTURES = ROOT / "tests" / "fixtures"


def read_sample(name):
    return json.loads((FIXTURES / "samples" / f"{name}.json").read_text(encoding="utf-8"))


def load_sample(database, name):
    """Insert the rows of "go" or "java" into a migrated Postgres database."""
    for table, rows in read_sample(name)["tables"].items():
        columns = ", ".join(f'"{column}"' for column in rows[0])
        source = f"json_populate_recordset(NULL::{table}, ?)"
        database.execute(
            f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source}", [json.dumps(rows)]
        )


def sample(databases, name):
    """Return a database with the "go" or "java" sample in its own schema version, or "both" in the newest."""
    sdk = PYTHON if name == "both" else Sdk("python", read_sample(name)["schema"]["python_sdk"])
    database = empty(databases, sdk, "postgres")
    for each in ("go", "java") if name == "both" else (name,):
        load_sample(database, each)
    return database


def load_scale(database, n=20_000, now_ms=None):
    """Run scale.sql on an empty Postgres database of the newest schema."""
    variables = {"n": n, "schema": database.schema} | ({"now_ms": now_ms} if now_ms else {})
    command = [postgres_program("psql"), "-X", "-q", "-d", database.url, "-f", FIXTURES / "scale.sql"]
    command += [f"--set={name}={value}" for name, value in variables.items()]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    wait_for(lambda: _is_vacuumed(database))


def _is_vacuumed(database):
    """Return whether all large tables are marked all-visible, and vacuum those that are not.

    One vacuum may not be enough, since any open transaction on the server prevents the marking.
    """
    behind = """SELECT relname FROM pg_class WHERE relnamespace = CAST(? AS regnamespace)
                AND relkind = 'r' AND relpages > 100 AND relallvisible < relpages * 0.99"""
    tables = database.column(behind, [database.schema])
    for table in tables:
        database.execute(f"VACUUM {table}")
    return not tables


def scale(databases, n=20_000, now_ms=None):
    def build():
        database = empty(databases, PYTHON, "postgres")
        load_scale(database, n, now_ms)
        return database

    return databases.cached(f"scale_{n}_{now_ms or 0}", "postgres", build)
