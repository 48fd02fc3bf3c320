"""A filter's terms as SQL conditions on workflow_status `ws`."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.dialect import like_literal
from dbos_tui.db.queries.framework_rows import outcome, returned_a_failure
from dbos_tui.db.queries.workflows.by_id import is_child_of
from dbos_tui.db.queries.workflows.first_start import first_start
from dbos_tui.db.sql import FALSE, TRUE, Sql, all_of, any_of, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.filters import NAMED_VALUE_KEYS, TIME_KEYS, WORD, Pattern, Term, bound_of, instant_of
from dbos_tui.model.workflow import step_name_variants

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
    "partition": "queue_partition_key",
}
STATUS_KINDS = {
    "active": status.ACTIVE,
    "failed": status.FAILED,
    "waiting": (status.PENDING, status.SUSPENDED),
}
# Each row costs a look into another table.
PROBING_KEYS = ("step", "step-error", "event")


def condition(db: Connection, term: Term, now: int) -> Sql:
    """Return a filter term as a SQL condition.

    If the term needs decoded payloads, the condition can let through rows that the caller must still
    test.
    """
    if term.key == "step-error" and not term.negated:
        return _has_step(db, step_failed(db))
    if term.needs_decoding and (term.negated or term.key not in ("is", *NAMED_VALUE_KEYS)):
        return TRUE
    matches = any_of(_matches(db, term.key, value, now) for value in term.values)
    # A NULL column matches no value, so it must pass the negation.
    return sql("NOT COALESCE({matches}, FALSE)", matches=matches) if term.negated else matches


def named_like_run_of(db: Connection, schedule: Pattern) -> Sql:
    """Return a test that the ID is `sched-<name>-<time>` or `sched-<name>-trigger-<time>`."""
    prefix = "sched-" + "%".join(map(like_literal, schedule.pieces))
    return any_of(
        sql("ws.workflow_uuid LIKE {like} ESCAPE '!'", like=f"{prefix}-{kind}____-__-__T%")
        for kind in ("", "trigger-")
    )


def spellings(key: str, name: Pattern) -> list[tuple[str, ...]]:
    """Return the patterns that match the name in a `step:` or `event:` term, as `sleep` does `DBOS.sleep`."""
    is_step = key == "step" and name.is_exact
    return [(each,) for each in step_name_variants(name.text)] if is_step else [name.pieces]


def is_named(db: Connection, key: str, column: Sql, value: Pattern) -> Sql:
    """Return a test that a step or event has the name in `NAME` or `NAME=VALUE`. A name may hold `=` too."""
    names = dict.fromkeys((value.name_and_value[0], value))
    return any_of(db.dialect.matches(column, pieces) for name in names for pieces in spellings(key, name))


def has_no_parent(db: Connection) -> Sql:
    return db.schema.sql("COALESCE({ws.parent_workflow_id}, '') = ''")


def ended_at(db: Connection) -> Sql:
    """Return SQL for when workflow `ws` ended, or NULL if it has not.

    Not every SDK fills completed_at, so this falls back on updated_at and cannot use an index.
    """
    return db.schema.sql(
        "CASE WHEN ws.status IN {finished} THEN COALESCE({ws.completed_at}, ws.updated_at) END",
        finished=statuses(*status.FINISHED),
    )


def took(db: Connection) -> Sql:
    """Return SQL for the milliseconds from the first start of `ws` to its end; negative if clocks
    disagree.
    """
    return sql(
        "({ended} - COALESCE({began}, ws.created_at))", ended=ended_at(db), began=first_start(db.schema)
    )


def is_true_failure(db: Connection) -> Sql:
    """Return a test that excludes the runs which a framework stores as ERROR but did not fail."""
    return sql("COALESCE({outcome}, 'ERROR') = 'ERROR'", outcome=outcome(db.schema))


def step_failed(db: Connection) -> Sql:
    """Return a test that step `oo` failed. An empty error is how Go records a success."""
    if not db.schema.has("operation_outputs", "error"):
        return FALSE
    size = db.dialect.cell_size("operation_outputs", "oo", "error")
    return sql("(COALESCE({size}, 0) > 0 OR {returned})", size=size, returned=returned_a_failure(db))


def _has_row(rows: Sql) -> Sql:
    """Return a test that `FROM {rows}` finds a row. EXISTS could become a scan of the whole other table."""
    return sql("(SELECT 1 FROM {rows} LIMIT 1) IS NOT NULL", rows=rows)


def _has_step(db: Connection, which: Sql) -> Sql:
    db.schema.require("operation_outputs")
    return _has_row(
        sql("@operation_outputs oo WHERE oo.workflow_uuid = ws.workflow_uuid AND {which}", which=which)
    )


def _column(db: Connection, column: str) -> Sql:
    db.schema.require("workflow_status", column)
    return db.schema.column("workflow_status", "ws", column)


def _matches(db: Connection, key: str, value: Pattern, now: int) -> Sql:
    dialect = db.dialect
    if key == WORD:
        return any_of(dialect.contains(sql(text), value.pieces) for text in ("ws.workflow_uuid", "ws.name"))
    if key in TIME_KEYS:
        own = ended_at(db) if key.startswith("ended-") else sql("ws.created_at")
        test = "{own} >= {time}" if key.endswith("since") else "{own} < {time}"
        return sql(test, own=own, time=instant_of(value, now))
    if key == "took" and (bound := bound_of(value)):
        return sql(f"{{took}} {bound[0]} {{length}}", took=took(db), length=bound[1])
    if key == "is" and value.text == "root":
        db.schema.require("workflow_status", "parent_workflow_id")
        return has_no_parent(db)
    if key == "is":
        stored = sql("ws.status IN {names}", names=statuses(*STATUS_KINDS[value.text]))
        return all_of([stored, is_true_failure(db)]) if value.text == "failed" else stored
    if key == "parent":
        return is_child_of(
            db.schema,
            dialect.matches(sql("ws.parent_workflow_id"), value.pieces),
            dialect.matches(sql("oo.workflow_uuid"), value.pieces),
        )
    if matcher := _MATCHERS.get(key):
        return matcher(db, value)
    column = _column(db, _COLUMNS[key])
    if value.text == "":
        return sql("COALESCE({column}, '') = ''", column=column)
    return dialect.matches(column, value.pieces)


def _is_run_of(db: Connection, schedule: Pattern) -> Sql:
    """Return a test that `ws` is a run of the schedule: by schedule_name, or by its ID if it has none."""
    return db.schema.sql(
        "({named} OR COALESCE({ws.schedule_name}, '') = '' AND {by_id} AND {is_root})",
        named=db.dialect.matches(db.schema.sql("{ws.schedule_name}"), schedule.pieces),
        by_id=named_like_run_of(db, schedule),
        is_root=has_no_parent(db),
    )


def _has_attribute(db: Connection, value: Pattern) -> Sql:
    attribute, has_value, first = value.pieces[0].partition("=")
    member = db.dialect.json_member(_column(db, "attributes"), attribute)
    return db.dialect.matches(member, (first, *value.pieces[1:]) if has_value else ("", ""))


def _is_call_of(db: Connection, value: Pattern) -> Sql:
    """Return a test that `ws` belongs to the durable object `NAME` or `NAME/ID`. Either may hold a slash."""
    name = _column(db, "object_name")
    address = sql("({name} || '/' || {id})", name=name, id=_column(db, "object_id"))
    return any_of(db.dialect.matches(text, value.pieces) for text in (name, address))


def _ran_step(db: Connection, value: Pattern) -> Sql:
    # The expression keeps the planner from the index on step names.
    return _has_step(db, is_named(db, "step", sql("(oo.function_name || '')"), value))


def _set_event(db: Connection, value: Pattern) -> Sql:
    db.schema.require("workflow_events")
    named = is_named(db, "event", sql("we.key"), value)
    return _has_row(
        sql("@workflow_events we WHERE we.workflow_uuid = ws.workflow_uuid AND {named}", named=named)
    )


_MATCHERS = {
    "step": _ran_step,
    "event": _set_event,
    "schedule": _is_run_of,
    "attr": _has_attribute,
    "object": _is_call_of,
}
