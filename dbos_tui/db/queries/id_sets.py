"""Thousands of IDs in one statement, as one value."""

import json
from collections.abc import Iterable

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import Sql, sql


def among(db: Connection, ids: Iterable[str | int]) -> Sql:
    """Follows a column. Postgres takes the array for a short one, and so always uses an index."""
    listed = json.dumps(sorted(ids), ensure_ascii=False)
    if db.dialect.is_postgres:
        return sql("= ANY (ARRAY(SELECT json_array_elements_text({ids})))", ids=listed)
    return sql("IN (SELECT value FROM json_each({ids}))", ids=listed)
