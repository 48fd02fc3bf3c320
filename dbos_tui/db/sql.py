"""SQL put together from pieces, in which a value can never become SQL.

In a template, `@name` is a table of the system schema and `{name}` is a field. A field that
is itself `Sql` is spliced in, a list, tuple or set becomes `(a, b, c)`, and all else is a value.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from dbos_tui.model.status import KNOWN

Row = dict[str, Any]


class TableName(NamedTuple):
    """The name of a table in the system schema."""

    name: str


class Name(NamedTuple):
    """An identifier that came from the catalog."""

    name: str


class BoundValue(NamedTuple):
    """A value in a statement, which the driver binds or quotes."""

    value: object


class SqliteHint(str):
    """SQL that changes no result. SQLite's planner needs it, and Postgres's would be misled."""


Part = str | TableName | Name | BoundValue

_LISTS = (list, tuple, set, frozenset)


@dataclass(frozen=True, slots=True)
class Sql:
    """A statement or a fragment of one, with its text, names and values kept apart."""

    parts: tuple[Part, ...]


@lru_cache(maxsize=1024)
def _tokens(template: str) -> list[str]:
    return re.split(r"(@\w+|\{\w+\})", template)


def sql(template: str, /, **fields: object) -> Sql:
    """Build SQL from a template, in which `@name` is a system table and `{name}` is one of the fields."""
    parts: list[Part] = []
    for index, token in enumerate(_tokens(template)):
        if index % 2 == 0:
            parts.append(token)
        elif token[0] == "@":
            parts.append(TableName(token[1:]))
        else:
            parts += _parts(fields[token[1:-1]])
    return Sql(tuple(parts))


def _parts(field: object) -> tuple[Part, ...]:
    if isinstance(field, Sql):
        return field.parts
    if isinstance(field, _LISTS):
        # Postgres has no empty list; nothing is IN (NULL).
        return ("(", *join(", ", field or [None]).parts, ")")
    return (BoundValue(field),)


def table(name: str) -> Sql:
    """Return SQL that names a table in the system schema."""
    return Sql((TableName(name),))


def name(identifier: str) -> Sql:
    """Return SQL for a quoted identifier."""
    return Sql((Name(identifier),))


def join(separator: str, items: Iterable[object]) -> Sql:
    """Join SQL fragments, lists or values with a separator."""
    parts: list[Part] = []
    for item in items:
        parts.append(separator)
        parts += _parts(item)
    return Sql(tuple(parts[1:]))


TRUE = sql("TRUE")
FALSE = sql("FALSE")
NULL = sql("NULL")
NULL_TEXT = sql("CAST(NULL AS text)")


def all_of(conditions: Iterable[Sql]) -> Sql:
    """Join conditions with AND. No conditions give TRUE."""
    real = [condition for condition in conditions if condition is not TRUE]
    return sql("({all})", all=join(" AND ", real)) if real else TRUE


def any_of(conditions: Iterable[Sql]) -> Sql:
    """Join conditions with OR. No conditions give FALSE."""
    real = list(conditions)
    return sql("({any})", any=join(" OR ", real)) if real else FALSE


def statuses(*names: str) -> Sql:
    """Return `('A', 'B')` as SQL literals, since a bound status would hide the partial indexes from
    SQLite.
    """
    if unknown := set(names) - set(KNOWN):
        raise ValueError(f"not statuses: {unknown}")
    return Sql(("(" + ", ".join(f"'{each}'" for each in names) + ")",))


def sqlite_hint(literal: Sql) -> Sql:
    """Mark literal SQL so that only SQLite receives it."""
    return Sql(tuple(SqliteHint(part) for part in literal.parts))


def id_table(ids: Iterable[str | int]) -> Sql:
    """Return a SELECT of these IDs in a column `id`. However many they are, they travel as one value."""
    # Both databases have json_each, and both give an object's keys as text.
    keys, column = [str(each) for each in ids], sql("key")
    if any("\0" in each for each in keys):  # SQLite's JSON would end the ID there; Postgres stores no such ID
        keys = [each.replace("\0", "\uffff") for each in keys]
        column = Sql((SqliteHint("replace("), "key", SqliteHint(", char(65535), char(0))")))
    document = json.dumps(dict.fromkeys(sorted(keys), 0), ensure_ascii=False, separators=(",", ":"))
    return sql("SELECT {column} AS id FROM json_each({ids})", column=column, ids=document)


def quoted(identifier: str) -> str:
    """Return an identifier in double quotes, escaped for SQL."""
    return '"' + identifier.replace('"', '""') + '"'
