"""Reads workflows by ID. The scope never applies to these reads."""

from collections.abc import Iterable, Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.framework_rows import framework_name, outcome
from dbos_tui.db.queries.workflows.first_start import first_start
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import TRUE, Row, Sql, join, name, sql
from dbos_tui.model.errors import NotFound, Refused
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow

MOST_SHARED_ROWS = 50_000
IDS_OFFERED = 5
# A collation may sort other IDs among those that begin alike.
_IDS_LOOKED_AT = 200
_FIRST_UUID = "00000000-0000-0000-0000-000000000000"

# In the order of Workflow's fields. The SDKs write '' for "none" in those marked True.
_COLUMNS = {
    "workflow_uuid": False,
    "status": False,
    "name": False,
    "created_at": False,
    "updated_at": False,
    "application_name": False,
    "application_version": False,
    "queue_name": True,
    "queue_partition_key": False,
    "priority": False,
    "executor_id": True,
    "recovery_attempts": False,
    "started_at_epoch_ms": False,
    "completed_at": False,
    "workflow_deadline_epoch_ms": False,
    "delay_until_epoch_ms": False,
    "parent_workflow_id": True,
    "forked_from": True,
    "was_forked_from": False,
    "schedule_name": True,
    "suspend_key": False,
    "serialization": False,
}
# The remaining fields, which are worked out.
_DERIVED = {"first_started_at": first_start, "framework": framework_name, "outcome": outcome}
_LABELS = (*_COLUMNS, *_DERIVED)


def workflow_columns(schema: Schema) -> Sql:
    """Return the columns of workflow_status `ws` that `workflow_from_row` needs."""

    def selected(column: str, may_be_blank: bool) -> Sql:
        value = schema.column("workflow_status", "ws", column)
        if column in ("status", "name"):
            value = sql("COALESCE({value}, '')", value=value)
        elif may_be_blank and schema.has("workflow_status", column):
            value = sql("NULLIF({value}, '')", value=value)
        return sql("{value} AS {label}", value=value, label=name(column))

    derived = (sql("{value} AS {label}", value=of(schema), label=name(key)) for key, of in _DERIVED.items())
    return join(", ", (*(selected(*entry) for entry in _COLUMNS.items()), *derived))


def workflow_from_row(row: Row) -> Workflow:
    return Workflow(*map(row.__getitem__, _LABELS))


def select_workflows(schema: Schema, where: Sql, tail: Sql | None = None) -> Sql:
    """Select the workflows that meet a condition. `tail` follows it, as an ORDER BY or LIMIT does."""
    return sql(
        "SELECT {columns} FROM @workflow_status ws WHERE {where} {tail}",
        columns=workflow_columns(schema),
        where=where,
        tail=tail or sql(""),
    )


def workflows_by_id(db: Connection, ids: Sequence[str], where: Sql = TRUE) -> dict[str, Workflow]:
    """Return those of these workflows that exist and meet `where`, by ID."""
    select = "SELECT {columns} FROM @workflow_status ws WHERE ws.workflow_uuid {in_ids} AND {where}"
    rows = db.query_ids(select, ids, columns=workflow_columns(db.schema), where=where)
    return {row["workflow_uuid"]: workflow_from_row(row) for row in rows}


def read_workflows(db: Connection, conditions: Iterable[Sql], tail: Sql) -> list[list[Workflow]]:
    """Return the workflows that each condition finds, in one round trip."""
    found = db.run([select_workflows(db.schema, where, tail) for where in conditions])
    return [list(map(workflow_from_row, rows)) for rows in found]


def suggest_ids(db: Connection, beginning: str) -> str:
    """Return the end of a "not found" message that suggests IDs with this beginning, or '' if none has it."""
    select = "SELECT workflow_uuid FROM @workflow_status WHERE workflow_uuid > {id} ORDER BY 1 LIMIT {most}"
    following = db.query(select, id=beginning, most=_IDS_LOOKED_AT) if beginning else []
    ids = [each for row in following if (each := row["workflow_uuid"]).startswith(beginning)]
    if len(ids) < 2:
        return f"; did you mean '{ids[0]}'?" if ids else ""
    return f"; these begin with it: {', '.join(ids[:IDS_OFFERED])}{' and more' * (len(ids) > IDS_OFFERED)}"


def uuids_beginning_with(db: Connection, beginning: str) -> list[str]:
    """Return a few workflow IDs that are `beginning` itself, or a UUID that starts so, in either case."""
    # Texts of one shape sort alike in every collation, so a range serves where LIKE could not use the index.
    selects = [
        sql(
            """SELECT workflow_uuid FROM @workflow_status WHERE workflow_uuid BETWEEN {first} AND {last}
               AND length(workflow_uuid) = {length} AND substr(workflow_uuid, 1, {typed}) = {start}
               LIMIT {most}""",
            first=start + _FIRST_UUID[len(start) :],
            last=start + case(_FIRST_UUID.replace("0", "f"))[len(start) :],
            length=len(_FIRST_UUID),
            typed=len(start),
            start=start,
            most=IDS_OFFERED + 1,
        )
        for case in (str.lower, str.upper)
        for start in [case(beginning)]
    ]
    exact = sql("SELECT workflow_uuid FROM @workflow_status WHERE workflow_uuid = {id}", id=beginning)
    return sorted({row["workflow_uuid"] for rows in db.run([exact, *selects]) for row in rows})


def no_such_workflow(db: Connection, workflow_id: str) -> NotFound:
    """Return the error for an unknown ID, with any IDs that begin with it, or how to search for a number."""
    advice = suggest_ids(db, workflow_id)
    if not advice and workflow_id.isdecimal():  # most likely an order's number
        advice = f"; list workflows with the filter {workflow_id} (part of an ID) or value:{workflow_id}"
    return NotFound(f"no workflow has the ID '{workflow_id}'{advice}")


def has_unique_id(schema: Schema) -> Sql:
    """Return a test that no other shard key has a workflow with the ID of `ws`."""
    if not schema.sharded:
        return TRUE
    return sql(
        "NOT EXISTS (SELECT 1 FROM @workflow_status twin"
        " WHERE twin.workflow_uuid = ws.workflow_uuid AND twin.shard_key <> ws.shard_key)"
    )


def shared_ids(db: Connection, ids: Sequence[str]) -> dict[str, list[str]]:
    """Return the IDs that exist under several shard keys, each with its keys."""
    shared: dict[str, list[str]] = {}
    select = """SELECT ws.workflow_uuid, ws.shard_key FROM @workflow_status ws
                WHERE ws.workflow_uuid {in_ids} AND NOT {alone} ORDER BY 1, 2 LIMIT {most}"""
    if db.schema.sharded:
        for row in db.query_ids(select, ids, alone=has_unique_id(db.schema), most=MOST_SHARED_ROWS):
            shared.setdefault(row["workflow_uuid"], []).append(row["shard_key"])
    return shared


def refuse_shared_ids(db: Connection, ids: Sequence[str]) -> None:
    """Raise Refused if an ID exists under several shard keys, since reading it would mix their workflows."""
    for shared, keys in shared_ids(db, ids).items():
        raise Refused(
            f"the ID '{shared}' names a different workflow under each of the shard keys {listed(keys)};"
            " read it with the SDK, which takes a key"
        )


def get_workflow(db: Connection, workflow_id: str) -> Workflow:
    """Return the workflow with this ID, or raise NotFound."""
    refuse_shared_ids(db, [workflow_id])
    if found := workflows_by_id(db, [workflow_id]).get(workflow_id):
        return found
    raise no_such_workflow(db, workflow_id)


def is_child_of(schema: Schema, parent_matches: Sql, step_owner_matches: Sql) -> Sql:
    """Return a SQL test that workflow `ws` is a child of certain parents.

    It is `parent_matches` if the schema stores parent IDs. Otherwise it looks for a step `oo` that
    started `ws` and meets `step_owner_matches`.
    """
    if schema.has("workflow_status", "parent_workflow_id"):
        return parent_matches
    return sql(
        "ws.workflow_uuid IN (SELECT oo.child_workflow_id FROM @operation_outputs oo"
        " WHERE {owner} AND oo.function_name <> 'DBOS.getResult' AND oo.child_workflow_id IS NOT NULL)",
        owner=step_owner_matches,
    )
