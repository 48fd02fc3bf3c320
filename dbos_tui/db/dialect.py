"""The few places where one SQL text cannot serve both databases."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dbos_tui.db.sql import Sql, id_table, name, sql


def like_literal(text: str) -> str:
    """Escape `text` so that it matches itself in a LIKE pattern whose escape character is `!`."""
    return re.sub(r"([!%_])", r"!\1", text)


def _call_on_cell(call: str, table: str, alias: str, column: str) -> Sql:
    """Return SQL that calls one of the SQLite driver's blob functions on a column, unless it is NULL.

    It tests with typeof(), which does not load the value.
    """
    return sql(
        f"CASE WHEN typeof({{alias}}.{{column}}) <> 'null' THEN {call} END",
        cell=sql("{table}, {column}, {alias}.rowid", table=table, column=column, alias=name(alias)),
        alias=name(alias),
        column=name(column),
    )


@dataclass(frozen=True)
class SqlDialect:
    """Builds the SQL fragments that differ between Postgres and SQLite."""

    is_postgres: bool
    has_octet_length: bool = True

    def size(self, text: Sql) -> Sql:
        """Return SQL for the size of a text in bytes. octet_length does not read a large value."""
        if self.has_octet_length:
            return sql("octet_length({text})", text=text)
        return sql("length(CAST({text} AS BLOB))", text=text)

    def cell_size(self, table: str, alias: str, column: str) -> Sql:
        """Return SQL for the size in bytes of a column's value, without loading the value."""
        if self.has_octet_length:
            return self.size(sql("{alias}.{column}", alias=name(alias), column=name(column)))
        return _call_on_cell("cell_size({cell})", table, alias, column)

    def cell_part(self, table: str, alias: str, column: str, start: int, length: int) -> Sql:
        """Return SQL for a slice of a column's value, counted from 0: characters on Postgres, bytes on
        SQLite.
        """
        if self.is_postgres:
            text = sql("{alias}.{column}", alias=name(alias), column=name(column))
            return sql("substr({text}, {first}, {length})", text=text, first=start + 1, length=length)
        return _call_on_cell(f"cell_part({{cell}}, {start:d}, {length:d})", table, alias, column)

    def bytewise(self, text: Sql) -> Sql:
        """Return the text with a collation that sorts as Python sorts strings."""
        return sql('{text} COLLATE "C"', text=text) if self.is_postgres else text

    def matches(self, text: Sql, pieces: Sequence[str]) -> Sql:
        """Return a case-sensitive test that the text is these pieces in order, with anything between them."""
        if len(pieces) == 1:
            return sql("{text} = {value}", text=text, value=pieces[0])
        if self.is_postgres:
            like = "%".join(map(like_literal, pieces))
            return sql("{text} LIKE {like} ESCAPE '!'", text=text, like=like)
        glob = "*".join(re.sub(r"([*?\[])", r"[\1]", piece) for piece in pieces)
        return sql("{text} GLOB {glob}", text=text, glob=glob)

    def contains(self, text: Sql, pieces: Sequence[str]) -> Sql:
        """Return a test that the text contains the pieces in order, ignoring the case of ASCII letters."""
        like = re.sub("[A-Z]", lambda upper: upper[0].lower(), "%".join(map(like_literal, ("", *pieces, ""))))
        lowered = sql("lower({text})", text=self.bytewise(text)) if self.is_postgres else text
        return sql("{text} LIKE {like} ESCAPE '!'", text=lowered, like=like)

    def in_ids(self, ids: Collection[str | int]) -> Sql:
        """Return a SQL `IN` clause for these IDs, to be written after a column."""
        if len(ids) == 1:  # so that the planner can use its statistics for that ID
            return sql("= {id}", id=next(iter(ids)))
        # Postgres assumes that such an array is short, and so uses an index.
        return sql("= ANY (ARRAY({ids}))" if self.is_postgres else "IN ({ids})", ids=id_table(ids))

    def json_member(self, document: Sql, key: str) -> Sql:
        """Return SQL for a top-level member of a JSON document as text, or NULL if it is absent."""
        if self.is_postgres:
            return sql("({document} ->> {key})", document=document, key=key)
        return sql(
            "(SELECT CASE WHEN type IN ('true', 'false') THEN type ELSE CAST(value AS TEXT) END"
            " FROM json_each({document}) WHERE key = {key})",
            document=document,
            key=key,
        )

    @property
    def for_update(self) -> Sql:
        """Return `FOR UPDATE`, or nothing on SQLite, where a write transaction locks the whole file."""
        return sql("FOR UPDATE" if self.is_postgres else "")
