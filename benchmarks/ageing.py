"""Adds older history to a database loaded from scale.sql, to make it ten times as large."""

from string import ascii_lowercase

from benchmarks.report import say
from tests.support.churn import TABLES

_ID_COLUMNS = ("workflow_uuid", "parent_workflow_id", "child_workflow_id")
_TIME_COLUMNS = (
    *("created_at", "updated_at", "completed_at", "retention_timestamp"),
    *("started_at_epoch_ms", "completed_at_epoch_ms"),
)
# Half of the workflows are repeated once for each of these, which no UUID holds: nine times as many in all.
_MARKS = ascii_lowercase[6:24]


def add_history(connection):
    """Grow the database to ten times the workflows, by adding older, finished copies. The tables are left
    unlogged.
    """
    connection.execute(
        "SET jit = off; SET work_mem = '256MB'; SET maintenance_work_mem = '2GB';"
        " SET max_parallel_maintenance_workers = 0; SET max_parallel_workers_per_gather = 0;"
        " SET synchronize_seqscans = off"
    )
    connection.execute(
        "CREATE TEMP TABLE repeated AS SELECT workflow_uuid, created_at FROM workflow_status"
        " WHERE completed_at IS NOT NULL AND substr(workflow_uuid, 9, 1) = '-'"
        " ORDER BY created_at LIMIT (SELECT count(*) / 2 FROM workflow_status); ANALYZE repeated"
    )
    span = connection.execute("SELECT max(created_at) - min(created_at) + 1 AS ms FROM repeated").fetchone()
    keys = connection.execute(
        "SELECT conrelid::regclass::text AS owner, conname AS name, pg_get_constraintdef(oid) AS definition"
        " FROM pg_constraint WHERE confrelid = 'workflow_status'::regclass"
    ).fetchall()
    for key in keys:
        connection.execute("ALTER TABLE {owner} DROP CONSTRAINT {name}".format(**key))
    for table in TABLES:
        say(f"adding history to {table}")
        _refill(connection, table, span["ms"])
    for key in keys:
        connection.execute("ALTER TABLE {owner} SET UNLOGGED".format(**key))
        connection.execute("ALTER TABLE {owner} ADD CONSTRAINT {name} {definition} NOT VALID".format(**key))


def _refill(connection, table, span_ms):
    """Rebuild a table with older copies of its rows added, oldest first as on a real disk, then rebuild
    its indexes.
    """
    indexes = connection.execute(
        "SELECT indexrelid::regclass::text AS name, pg_get_indexdef(indexrelid) AS definition, indisprimary"
        f" FROM pg_index WHERE indrelid = '{table}'::regclass"
    ).fetchall()
    columns = [each.name for each in connection.execute(f"TABLE {table} LIMIT 0").description]
    connection.execute(
        f"ALTER TABLE {table} RENAME TO recent;"
        f" CREATE UNLOGGED TABLE {table} (LIKE recent INCLUDING DEFAULTS) WITH (autovacuum_enabled = off);"
        " CREATE TEMP TABLE seed AS SELECT * FROM recent"
        "  WHERE (workflow_uuid || '') IN (SELECT workflow_uuid || '' FROM repeated)"
        f"  ORDER BY {'created_at' if 'created_at' in columns else 'retention_timestamp'}"
    )
    for done, mark in enumerate(_MARKS):
        values = ", ".join(_aged(name, mark, (len(_MARKS) - done) * span_ms) for name in columns)
        connection.execute(f"INSERT INTO {table} SELECT {values} FROM seed")
    connection.execute(f"INSERT INTO {table} TABLE recent; DROP TABLE recent, seed")
    connection.execute(f"VACUUM ANALYZE {table}")
    for index in indexes:
        connection.execute(index["definition"])
        if index["indisprimary"]:
            connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY USING INDEX {index['name']}")


def _aged(column, mark, age_ms):
    """Return the SQL expression for a column in an older copy of a row."""
    if column in _ID_COLUMNS:  # marked far enough in that old and recent keys mingle in the indexes
        return f"overlay({column} PLACING '{mark}' FROM 8)"
    return f"{column} - {age_ms}" if column in _TIME_COLUMNS else column
