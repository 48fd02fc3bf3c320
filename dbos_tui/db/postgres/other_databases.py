"""Says where DBOS's tables are on a server, when they are not where we looked."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from dbos_tui.db.sql import Row, Sql, sql
from dbos_tui.model.errors import QueryFailed, Unreachable
from dbos_tui.model.target import DEFAULT_SCHEMA, PostgresTarget
from dbos_tui.model.words import count_of, listed

RunStatements = Callable[[Sequence[Sql]], list[list[Row]]]
RunInDatabase = Callable[[str, Sql], list[Row]]

# Each database costs a connection of its own.
MOST_DATABASES = 20
SEARCH_SECONDS = 2.0

_SCHEMAS = """
    SELECT n.nspname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'workflow_uuid'
    WHERE c.relname = 'workflow_status' ORDER BY 1 LIMIT 20"""
# The order only decides which are opened, where there are too many.
_DATABASES = """
    SELECT datname AS name, count(*) OVER () AS total FROM pg_database
    WHERE datallowconn AND NOT datistemplate AND datname <> current_database()
    ORDER BY strpos(datname, current_database()) = 0, strpos(lower(datname), 'dbos') = 0, datname
    LIMIT {most}"""


def describe_where_tables_are(
    target: PostgresTarget, run: RunStatements, run_in_database: RunInDatabase
) -> str:
    """Return the end of a sentence that names the schemas, or else the databases, that hold DBOS tables."""
    schemas, databases = run([sql(_SCHEMAS), sql(_DATABASES, most=MOST_DATABASES)])
    if others := [row["name"] for row in schemas if row["name"] != target.schema]:
        return f"they are in {listed(others)}: use --schema"
    opened = _schemas_by_database([row["name"] for row in databases], run_in_database)
    holders = [
        name if DEFAULT_SCHEMA in schemas else f"{name} (schema {listed(schemas, 2)})"
        for name, schemas in opened.items()
        if schemas
    ]
    unopened = (databases[0]["total"] if databases else 0) - len(opened)
    gap = f" ({count_of(unopened, 'other database')} could not be checked)" if unopened else ""
    if not holders:
        return (
            f"check that this is the application's system database, and that it has been launched once{gap}"
        )
    if opened.get(named_after := f"{target.settings['dbname']}_dbos_sys"):
        return f"the system database is probably {named_after}, which has them and is named after this one"
    return (
        f"this server has some in {listed(holders, 10)}{gap}:"
        " the application's settings say which system database is its own"
    )


def _schemas_by_database(names: Sequence[str], run_in_database: RunInDatabase) -> dict[str, list[str]]:
    """Return the schemas with DBOS tables in each database that could be opened in time."""
    deadline, found = time.monotonic() + SEARCH_SECONDS, {}
    for name in names:
        with suppress(Unreachable, QueryFailed):  # this role may not be allowed in
            found[name] = [row["name"] for row in run_in_database(name, sql(_SCHEMAS))]
        if time.monotonic() > deadline:
            break
    return found
