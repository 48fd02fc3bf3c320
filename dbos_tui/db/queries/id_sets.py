"""Thousands of IDs in one statement, as one value."""

import json
from collections.abc import Iterable

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import Sql, sql


def among(db: Connection, ids: Iterable[str | int]) -> Sql:
    """Follows a column."""
    return _in(db, _rows(db, ids))


def named_set(db: Connection, ids: Iterable[str]) -> tuple[Sql, Sql]:
    """What follows WITH, and what follows each column, for a statement that would else parse them again."""
    return sql("chosen (id) AS ({rows})", rows=_rows(db, ids)), _in(db, sql("SELECT id FROM chosen"))


def _rows(db: Connection, ids: Iterable[str | int]) -> Sql:
    select = (
        "SELECT json_array_elements_text({ids})"
        if db.dialect.is_postgres
        else "SELECT value FROM json_each({ids})"
    )
    return sql(select, ids=json.dumps(sorted(ids), ensure_ascii=False))


def _in(db: Connection, rows: Sql) -> Sql:
    """Postgres takes the array for a short one, and so always uses an index."""
    return sql("= ANY (ARRAY({rows}))" if db.dialect.is_postgres else "IN ({rows})", rows=rows)
