"""Finds the other workflows that affect a rerun: same name, same input, or same durable object."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.relatives import all_rows_for_ids
from dbos_tui.db.sql import Row, Sql, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.workflow import Workflow

SEARCHED_ROWS = 50_000  # no index serves a name
_ROWS_PER_STATEMENT = 10_000
# The oldest few show what was normal before an outage that has lasted.
_NEWEST_SUCCESSES, _OLDEST_SUCCESSES = 15, 5

# An owner, a name, a class, an instance, a durable object, a user, and the digest of an input.
Submission = tuple[object, ...]


class ObjectCall(NamedTuple):
    """For a workflow that is a method call on a durable object: the object's last write and its other
    calls.
    """

    object_key: tuple[str | None, str, str]  # its owner, name and ID
    state_written_at: int | None
    last_step_ended_at: int | None
    written_by: str | None  # a call that wrote or deleted state after this one's last step
    active_call: str | None


def _newest(columns: str, offset: int = 0, limit: int = SEARCHED_ROWS) -> Sql:
    return sql(
        f"(SELECT {columns} FROM @workflow_status"
        " ORDER BY created_at DESC LIMIT {limit} OFFSET {offset})",
        limit=limit,
        offset=offset,
    )


def sample_of_successes(db: Connection, names: Collection[str]) -> dict[tuple[str | None, str], list[str]]:
    """Return the IDs of some successful runs of each name, by owner and name."""
    found: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    owner = "application_name" if db.schema.has("workflow_status", "application_name") else "NULL"
    select = """SELECT workflow_uuid, app, name FROM (
                  SELECT workflow_uuid, app, name, row_number() OVER (runs ORDER BY created_at DESC) AS age,
                         count(*) OVER (PARTITION BY app, name) AS total
                  FROM {newest} recent WHERE status IN {success} AND name {names}
                  WINDOW runs AS (PARTITION BY app, name)) ranked
                WHERE age <= {young} OR age > total - {old}"""
    for row in db.query(
        select,
        newest=_newest(f"workflow_uuid, {owner} AS app, name, status, created_at"),
        success=statuses(status.SUCCESS),
        names=db.dialect.in_ids(names),
        young=_NEWEST_SUCCESSES,
        old=_OLDEST_SUCCESSES,
    ):
        found[row["app"], row["name"]].append(row["workflow_uuid"])
    return found


def _input_text(db: Connection) -> Sql:
    inline = db.schema.sql("{ws.inputs}")
    if not db.schema.has("workflow_input"):
        return inline
    separate = "(SELECT i.inputs FROM @workflow_input i WHERE i.workflow_uuid = ws.workflow_uuid)"
    return sql(f"COALESCE({separate}, {{inline}})", inline=inline)


def _submission_columns(db: Connection) -> Sql:
    return db.schema.sql(
        """ws.workflow_uuid, {ws.application_name} AS app, ws.name, NULLIF(ws.class_name, '') AS class_name,
           NULLIF(ws.config_name, '') AS config_name, {ws.object_id} AS object_id,
           NULLIF(ws.authenticated_user, '') AS who, {input} AS input""",
        input=_input_text(db),
    )


def _digest(db: Connection) -> Sql:
    return sql("md5(input)" if db.dialect.is_postgres else "md5(CAST(input AS BLOB))")


def _submission(row: Row) -> Submission:
    return tuple(
        row[key] for key in ("app", "name", "class_name", "config_name", "object_id", "who", "digest")
    )


def runs_with_same_input(db: Connection, workflows: Sequence[Workflow], most: int) -> dict[str, list[str]]:
    """Return, by workflow, the other runs among the newest that were submitted with exactly its input.

    A workflow that shares its input with over `most` others is left out.
    """
    select = (
        "SELECT workflow_uuid, app, name, class_name, config_name, object_id, who, {digest} AS digest,"
        " {size} AS size FROM (SELECT {columns} FROM @workflow_status ws WHERE ws.workflow_uuid {which}"
        " {fence}) submitted WHERE {wanted}"
    )
    size = db.dialect.size(sql("input"))
    # Without OFFSET 0, Postgres looks the input up once for each use.
    fields = {
        "columns": _submission_columns(db),
        "digest": _digest(db),
        "size": size,
        "fence": sql("OFFSET 0" if db.dialect.is_postgres else ""),
    }
    ids = [each.id for each in workflows]
    own = list(
        all_rows_for_ids(db, ids, select.replace("{which}", "{in_ids}"), wanted=sql("input <> ''"), **fields)
    )
    if not own:
        return {}
    # Comparing sizes first spares reading the large inputs of other runs.
    wanted = sql("{size} IN {sizes}", size=size, sizes=sorted({row["size"] for row in own})[:5_000])
    names = db.dialect.in_ids({row["name"] for row in own})
    slices = (
        sql(
            "IN (SELECT workflow_uuid FROM {newest} recent WHERE name {names})",
            newest=_newest("workflow_uuid, name", offset, _ROWS_PER_STATEMENT),
            names=names,
        )
        for offset in range(0, SEARCHED_ROWS, _ROWS_PER_STATEMENT)
    )
    alike: dict[Submission, dict[str, None]] = defaultdict(dict)
    for rows in db.run([sql(select, which=which, wanted=wanted, **fields) for which in slices]):
        for row in rows:
            alike[_submission(row)][row["workflow_uuid"]] = None
    return {
        row["workflow_uuid"]: others
        for row in own
        if len(same := alike.get(_submission(row), {})) <= most + 1
        if (others := [each for each in same if each != row["workflow_uuid"]])
    }


def owner_tokens(db: Connection, ids: Sequence[str]) -> dict[str, str | None]:
    """Return each workflow's `owner_xid`, by which newer SDKs know the run that holds it. Empty on old
    schemas.
    """
    select = "SELECT workflow_uuid, owner_xid FROM @workflow_status WHERE workflow_uuid {in_ids}"
    rows = all_rows_for_ids(db, ids if db.schema.has("workflow_status", "owner_xid") else (), select)
    return {row["workflow_uuid"]: row["owner_xid"] for row in rows}


def object_calls(db: Connection, ids: Sequence[str]) -> dict[str, ObjectCall]:
    """Return the last write and other calls of each workflow's durable object, by ID, if it has one."""
    other_call = """SELECT min(o.workflow_uuid) FROM @workflow_status o
                    WHERE o.object_name = ws.object_name AND o.object_id = ws.object_id
                      AND o.workflow_uuid <> ws.workflow_uuid
                      AND COALESCE(o.application_name, '') = COALESCE(ws.application_name, '')"""
    last_step_end = """SELECT max(own.completed_at_epoch_ms) FROM @operation_outputs own
                       WHERE own.workflow_uuid = ws.workflow_uuid AND own.function_name <> 'DBOS.sleep'"""
    select = f"""SELECT ws.workflow_uuid, ws.application_name, ws.object_name, ws.object_id,
                   ({last_step_end}) AS last_step_end,
                   (SELECT max(s.updated_at) FROM @durable_object_state s
                    WHERE s.object_name = ws.object_name AND s.object_id = ws.object_id
                      AND s.application_name = ws.application_name) AS written_at,
                   ({other_call} AND o.updated_at >= ws.created_at AND EXISTS (
                      SELECT 1 FROM @operation_outputs oo WHERE oo.workflow_uuid = o.workflow_uuid
                      AND oo.function_name IN {{writes}} AND oo.completed_at_epoch_ms > ({last_step_end})
                    )) AS written_by,
                   ({other_call} AND o.status IN {{active}}) AS active_call
                 FROM @workflow_status ws WHERE ws.workflow_uuid {{in_ids}} AND ws.object_name IS NOT NULL"""
    rows = all_rows_for_ids(
        db,
        ids if db.schema.has("durable_object_state") else (),
        select,
        writes=[f"DBOS.objectState.{name}" for name in ("set", "setMany", "clear", "clearAll")],
        active=statuses(*status.ACTIVE),
    )
    return {
        row["workflow_uuid"]: ObjectCall(
            (row["application_name"], row["object_name"], row["object_id"]),
            row["written_at"],
            row["last_step_end"],
            row["written_by"],
            row["active_call"],
        )
        for row in rows
    }
