"""A filter's terms as SQL conditions on workflow_status `ws`."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.dialect import like_literal
from dbos_tui.db.queries.workflows import is_child_of
from dbos_tui.db.sql import NULL_TEXT, Sql, any_of, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.filters import WORD, Pattern, Term, instant_of

_COLUMNS = {
    "id": "workflow_uuid",
    "status": "status",
    "name": "name",
    "app": "application_name",
    "queue": "queue_name",
    "version": "application_version",
    "executor": "executor_id",
    "user": "authenticated_user",
    "forked-from": "forked_from",
    "dedup": "deduplication_id",
}
STATUS_KINDS = {"active": status.ACTIVE, "failed": status.FAILED}


def condition(db: Connection, term: Term, now: int) -> Sql:
    matches = any_of(_matches(db, term.key, value, now) for value in term.values)
    # A NULL column matches no value, so it must pass the negation.
    return sql("NOT COALESCE({matches}, FALSE)", matches=matches) if term.negated else matches


def named_like_run_of(db: Connection, schedule: Pattern) -> Sql:
    """`sched-<name>-<time>` or `sched-<name>-trigger-<time>`, and not a longer name's run."""
    prefix = "sched-" + "%".join(map(like_literal, schedule.pieces))
    return any_of(
        sql("ws.workflow_uuid LIKE {like} ESCAPE '!'", like=f"{prefix}-{kind}____-__-__T%")
        for kind in ("", "trigger-")
    )


def has_no_parent(db: Connection) -> Sql:
    parent = db.schema.column("workflow_status", "ws", "parent_workflow_id")
    return sql("COALESCE({parent}, '') = ''", parent=parent)


def _column(db: Connection, column: str) -> Sql:
    db.schema.require("workflow_status", column)
    return db.schema.column("workflow_status", "ws", column)


def _matches(db: Connection, key: str, value: Pattern, now: int) -> Sql:
    dialect = db.dialect
    if key == WORD:
        return any_of(dialect.contains(sql(text), value.pieces) for text in ("ws.workflow_uuid", "ws.name"))
    if key == "since":
        return sql("ws.created_at >= {time}", time=instant_of(value, now))
    if key == "until":
        return sql("ws.created_at < {time}", time=instant_of(value, now))
    if key == "is" and value.text == "root":
        db.schema.require("workflow_status", "parent_workflow_id")
        return has_no_parent(db)
    if key == "is":
        return sql("ws.status IN {names}", names=statuses(*STATUS_KINDS[value.text]))
    if key == "parent":
        return is_child_of(
            db.schema,
            dialect.matches(sql("ws.parent_workflow_id"), value.pieces),
            dialect.matches(sql("oo.workflow_uuid"), value.pieces),
        )
    if key == "schedule":
        return _is_run_of(db, value)
    if key == "attr":
        attribute, has_value, first = value.pieces[0].partition("=")
        member = dialect.json_member(_column(db, "attributes"), attribute)
        return dialect.matches(member, (first, *value.pieces[1:]) if has_value else ("", ""))
    column = _column(db, _COLUMNS[key])
    if value.text == "":
        return sql("COALESCE({column}, '') = ''", column=column)
    return dialect.matches(column, value.pieces)


def _is_run_of(db: Connection, schedule: Pattern) -> Sql:
    """Runs made before the schedule_name column existed are known by their IDs."""
    column = db.schema.column("workflow_status", "ws", "schedule_name", NULL_TEXT)
    return sql(
        "({named} OR COALESCE({column}, '') = '' AND {by_id} AND {is_root})",
        named=db.dialect.matches(column, schedule.pieces),
        column=column,
        by_id=named_like_run_of(db, schedule),
        is_root=has_no_parent(db),
    )
