"""The tables, columns and indexes that a database has. Migration numbers differ between SDKs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from dbos_tui.db.sql import NULL, Sql, name, sql
from dbos_tui.model import status
from dbos_tui.model.errors import Unsupported
from dbos_tui.model.export import BOOLEAN_COLUMNS

_TABLE_BY_ALIAS = {
    "ws": "workflow_status",
    "oo": "operation_outputs",
    "n": "notifications",
    "q": "queues",
    "s": "workflow_schedules",
}
_COLUMN_FOR_STATUS = {status.DELAYED: "delay_until_epoch_ms", status.SUSPENDED: "suspend_key"}


@dataclass(frozen=True)
class Schema:
    """What a database's catalog says: its tables, columns and indexes, and what this role may do."""

    tables: Mapping[str, tuple[str, ...]]  # the readable ones, with their columns in order
    indexes: frozenset[str]
    denied: frozenset[str] = frozenset()  # tables that exist, but without a SELECT grant
    write_obstacle: str | None = None  # why nobody can write here, as on a standby
    name: str | None = None  # SQLite has no schemas
    unvacuumed: bool = False  # workflow_status has many dead rows, which changes the cheapest way to count
    is_export: bool = False  # the tables that an export never holds are listed in `denied`
    row_security: frozenset[str] = frozenset()  # the DBOS tables in which this role may not see every row

    def has(self, table: str, column: str | None = None) -> bool:
        """Return whether the table, or that column of it, exists and is readable."""
        return table in self.tables and (column is None or column in self.tables[table])

    def has_index(self, beginning: str) -> bool:
        """Return whether an index's name starts with this. Later releases rebuild an index with a suffix."""
        return any(index.startswith(beginning) for index in self.indexes)

    def lacks(self, table: str, column: str | None = None) -> str | None:
        """Return why a table or column cannot be used, or None if it can."""
        if self.has(table, column):
            return None
        if table in self.denied and self.is_export:
            return "an export holds no queues, schedules or versions"
        if table in self.denied:
            return f"this role has no SELECT grant on {table}"
        missing = f"{table}.{column} column" if table in self.tables else f"{table} table"
        return f"this database has no {missing} (a newer DBOS release adds it)"

    def require(self, table: str, column: str | None = None) -> None:
        """Raise Unsupported, with the reason, if a table or column cannot be used."""
        if reason := self.lacks(table, column):
            raise Unsupported(reason)

    def column(self, table: str, alias: str, column: str, otherwise: Sql = NULL) -> Sql:
        """Return `alias.column`, or `otherwise` if this schema has no such column."""
        if not self.has(table, column):
            return otherwise
        return sql("{alias}.{column}", alias=name(alias), column=name(column))

    def sql(self, template: str, /, **fields: object) -> Sql:
        """Fill in a template as `sql` does. A field like `{ws.name}` is that column, or NULL or FALSE if
        missing.
        """

        def column(field: re.Match[str]) -> str:
            if self.has(_TABLE_BY_ALIAS[field[1]], field[2]):
                return f"{field[1]}.{field[2]}"
            kind = "bigint" if field[2].endswith(("_at", "_ms", "_sec")) else "text"
            return "FALSE" if field[2] in BOOLEAN_COLUMNS else f"CAST(NULL AS {kind})"

        return sql(re.sub(r"\{(\w+)\.(\w+)\}", column, template), **fields)

    @property
    def active_statuses(self) -> list[str]:
        """Return the unfinished statuses that this schema supports. Each newer one came with a column."""
        return [each for each in status.ACTIVE if self.has("workflow_status", _COLUMN_FOR_STATUS.get(each))]

    @property
    def sharded(self) -> bool:
        return self.has("workflow_status", "shard_key")
