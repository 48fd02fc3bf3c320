"""Finds durable objects by their stored state and by their calls, which are workflows."""

from collections.abc import Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import cell_columns, stored_from_row
from dbos_tui.db.queries.workflows.by_id import select_workflows, workflow_columns, workflow_from_row
from dbos_tui.db.sql import NULL, TRUE, Row, Sql, join, sql
from dbos_tui.model.export import OBJECT_STATE
from dbos_tui.model.objects import DurableObject, ObjectKey
from dbos_tui.model.stored import Cell, Slot, Stored
from dbos_tui.model.workflow import Event, Workflow

STATE = OBJECT_STATE.name
MOST_NAMES = 200
RECENT_CALLS = 1_000  # of each name
IDS_PER_PAGE = 500
OBJECTS_PER_STATEMENT = 100
STATE_VALUE_BYTES = 64_000

# Both of these skip from one name to the next in an index, so their cost does not grow with the rows.
_STORED_NAMES = """
    WITH RECURSIVE kind (app, name) AS (
      SELECT * FROM (SELECT application_name, object_name FROM @durable_object_state ORDER BY 1, 2 LIMIT 1) s
      UNION ALL
      SELECT (SELECT application_name {next}), (SELECT object_name {next})
      FROM kind k WHERE k.app IS NOT NULL)
    SELECT app, name FROM kind WHERE app IS NOT NULL LIMIT {most}"""
_NEXT_STORED_NAME = """FROM @durable_object_state WHERE (application_name, object_name) > (k.app, k.name)
                       ORDER BY application_name, object_name LIMIT 1"""
_CALLED_NAMES = """
    WITH RECURSIVE kind (name) AS (
      SELECT min(object_name) FROM @workflow_status WHERE object_name IS NOT NULL
      UNION ALL
      SELECT (SELECT min(object_name) FROM @workflow_status WHERE object_name > k.name)
      FROM kind k WHERE k.name IS NOT NULL)
    SELECT name FROM kind WHERE name IS NOT NULL LIMIT {most}"""


class ObjectNames(NamedTuple):
    """The names of the durable objects in a database."""

    stored: list[tuple[str, str]]  # those with state, each after its application
    called: list[str]

    @property
    def all(self) -> list[str]:
        return sorted({*self.called, *(name for _, name in self.stored)})


def read_names(db: Connection) -> ObjectNames:
    """Return the names of the objects of every application, up to `MOST_NAMES` of each kind."""
    if db.schema.is_export and not db.schema.has("workflow_status", "object_id"):
        return ObjectNames([], [])
    db.schema.require("workflow_status", "object_id")
    stored = sql(_STORED_NAMES, next=sql(_NEXT_STORED_NAME), most=MOST_NAMES)
    found = db.batch(
        stored=stored if db.schema.has(STATE) else None, called=sql(_CALLED_NAMES, most=MOST_NAMES)
    )
    return ObjectNames(
        [(row["app"], row["name"]) for row in found["stored"]], [row["name"] for row in found["called"]]
    )


def recent_calls(
    db: Connection, wanted: Sequence[tuple[str, str | None]]
) -> list[list[tuple[int, ObjectKey]]]:
    """Return (creation time, object) for the newest method calls on each durable object name and optional
    ID.
    """
    select = """SELECT application_name, object_name, object_id, created_at FROM @workflow_status ws
                WHERE {wanted} ORDER BY created_at DESC LIMIT {most}"""
    found = db.run([sql(select, wanted=_is_named(*each), most=RECENT_CALLS) for each in wanted])
    return [
        [(row["created_at"], _key(row)) for row in rows if row["object_id"] is not None] for rows in found
    ]


def stored_objects(
    db: Connection, wanted: Sequence[tuple[str, str, str | None]], most: int
) -> list[ObjectKey]:
    """Return the first `most` objects that have state, for each application, name and optional ID."""
    select = """SELECT DISTINCT application_name, object_name, object_id FROM @durable_object_state
                WHERE application_name = {app} AND object_name = {name} AND {has_id} AND {past}
                ORDER BY object_id LIMIT {size}"""
    found: list[ObjectKey] = []
    waiting = dict.fromkeys(wanted, TRUE)
    while waiting and most > 0:
        size, most = min(most, IDS_PER_PAGE), most - IDS_PER_PAGE
        pages = db.run(
            [
                sql(select, app=app, name=name, has_id=_has_id(object_id), past=past, size=size)
                for (app, name, object_id), past in waiting.items()
            ]
        )
        found += (_key(row) for rows in pages for row in rows)
        waiting = {
            each: sql("object_id > {last}", last=rows[-1]["object_id"])
            for each, rows in zip(waiting, pages, strict=True)
            if len(rows) == size
        }
    return found


def _is_named(name: object, object_id: object) -> Sql:
    """Return a SQL test that workflow `ws` is a call on a durable object of this name, and ID unless None."""
    if object_id is None:
        return sql("ws.object_name = {name}", name=name)
    # `|| ''` leaves only the index of IDs to choose.
    return sql("ws.object_id = {id} AND ws.object_name || '' = {name}", name=name, id=object_id)


def _has_id(object_id: str | None) -> Sql:
    return TRUE if object_id is None else sql("object_id = {id}", id=object_id)


def _key(row: Row) -> ObjectKey:
    return ObjectKey(row["application_name"], row["object_name"], row["object_id"])


def _is_state_of(app: object, name: object, object_id: object) -> Sql:
    """Return the condition that the state row `t` belongs to this object."""
    condition = "t.application_name = {app} AND t.object_name = {name} AND t.object_id = {id}"
    return sql(condition, app=app, name=name, id=object_id)


def _is_call_of(app: object, name: object, object_id: object) -> Sql:
    """Return a SQL test that workflow `ws` is a call on this durable object, and belongs to `app` or to
    none.
    """
    condition = "{named} AND (ws.application_name = {app} OR ws.application_name IS NULL)"
    return sql(condition, app=app, named=_is_named(name, object_id))


def read_summaries(db: Connection, keys: Sequence[ObjectKey]) -> list[DurableObject]:
    """Return these durable objects with their number of state keys and their newest call, in one round
    trip.
    """
    select = """WITH o (place, app, name, id) AS (VALUES {objects})
                SELECT o.place, {state_keys} AS state_keys, {state_time} AS state_time, {columns}
                FROM o LEFT JOIN @workflow_status ws ON ws.workflow_uuid =
                  (SELECT ws.workflow_uuid FROM @workflow_status ws WHERE {is_call}
                   ORDER BY ws.created_at DESC LIMIT 1)"""
    own = sql("o.app"), sql("o.name"), sql("o.id")

    def of_state(figure: str) -> Sql:
        template = f"(SELECT {figure} FROM @durable_object_state t WHERE {{own}})"
        return sql(template, own=_is_state_of(*own)) if db.schema.has(STATE) else NULL

    statements = [
        sql(
            select,
            objects=join(
                ", ", ((place, sql("CAST({a} AS text)", a=k.app), k.name, k.id) for place, k in batch)
            ),
            state_keys=of_state("count(*)"),
            state_time=of_state("max(t.updated_at)"),
            columns=workflow_columns(db.schema),
            is_call=_is_call_of(*own),
        )
        for batch in in_batches(list(enumerate(keys)), OBJECTS_PER_STATEMENT)
    ]
    return [
        DurableObject(
            keys[row["place"]],
            row["state_keys"],
            row["state_time"],
            None if row["workflow_uuid"] is None else workflow_from_row(row),
        )
        for rows in db.run(statements)
        for row in rows
    ]


def read_state_and_calls(
    db: Connection, key: ObjectKey, most_keys: int, most_calls: int
) -> tuple[list[Event], list[Workflow]]:
    """Return an object's state in the order of its keys, and its calls, newest first."""
    state = sql(
        """SELECT t.application_name, t.object_name, t.object_id, t.key, t.serialization, {value}
           FROM @durable_object_state t WHERE {own} ORDER BY t.key LIMIT {most}""",
        value=cell_columns(db, STATE, "t", "value", STATE_VALUE_BYTES),
        own=_is_state_of(*key),
        most=most_keys,
    )
    newest = sql("ORDER BY ws.created_at DESC LIMIT {most}", most=most_calls)
    found = db.batch(
        state=state if db.schema.has(STATE) else None,
        calls=select_workflows(db.schema, _is_call_of(*key), newest),
    )
    return [Event(row["key"], _value(row)) for row in found["state"]], [
        *map(workflow_from_row, found["calls"])
    ]


def _value(row: Row) -> Stored:
    cell = Cell(STATE, "value", tuple((part, row[part]) for part in OBJECT_STATE.key))
    return stored_from_row(row, "value", Slot.STATE, cell) or Stored("", row["serialization"], Slot.STATE, 0)
