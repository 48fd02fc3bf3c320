"""SQL built from the frameworks' declarations: a workflow's framework, true outcome and failed steps."""

from collections.abc import Callable, Iterable

from dbos_tui.db.connection import Connection
from dbos_tui.db.dialect import like_literal
from dbos_tui.db.schema import Schema
from dbos_tui.db.sql import FALSE, NULL_TEXT, TRUE, Sql, all_of, any_of, join, name, sql, table
from dbos_tui.frameworks import FRAMEWORKS
from dbos_tui.frameworks.declaration import Framework, Marker, TrueOutcome
from dbos_tui.model import status
from dbos_tui.model.stored import Slot

_STORED_STATUS = {Slot.ERROR: status.ERROR, Slot.OUTPUT: status.SUCCESS}


def _like_any(text: Sql, patterns: Iterable[Iterable[str]]) -> Sql:
    """Return a test for any of the patterns, each of which is pieces with anything between them."""
    likes = ("%".join(map(like_literal, pieces)) for pieces in patterns)
    return any_of(sql("{text} LIKE {like} ESCAPE '!'", text=text, like=like) for like in likes)


def _is_named(text: Sql, patterns: Iterable[str]) -> Sql:
    return _like_any(text, (pattern.split("*") for pattern in patterns))


def _has_marker(text: Sql, marker: Marker) -> Sql:
    start = sql("substr({text}, 1, {chars})", text=text, chars=marker.within_chars)
    return _like_any(start, (("", each, "") for each in marker.texts))


def _short_circuit_and(first: Sql, *rest: Sql) -> Sql:
    """Return the conjunction of the conditions, each of which is tested only if those before it hold."""
    then = _short_circuit_and(*rest) if rest else TRUE
    return sql("CASE WHEN {first} THEN {then} ELSE FALSE END", first=first, then=then)


def _is_run_of(schema: Schema, framework: Framework) -> Sql:
    """Return a test that workflow `ws` belongs to the framework.

    A framework registers plain functions, so a method with such a name is the application's own.
    """
    tagged = schema.sql("{ws.serialization} = {tag}", tag=framework.tag) if framework.tag else TRUE
    named = _is_named(sql("ws.name"), framework.workflow_names)
    return all_of([named, tagged, schema.sql("COALESCE({ws.class_name}, '') = ''")])


def framework_name(schema: Schema) -> Sql:
    """Return SQL for `Workflow.framework`, for workflow_status as `ws`."""
    branches = (
        sql("WHEN {is_its} THEN {name}", is_its=_is_run_of(schema, each), name=each.name)
        for each in FRAMEWORKS
        if each.workflow_names
    )
    return sql("CASE {branches} END", branches=join(" ", branches))


def _ended_with(schema: Schema, outcome: TrueOutcome) -> Sql:
    """Return a test that the output or error of `ws` has this outcome's marker.

    The payload is looked up by ID even in workflow_status, since `ws` may be a row without payloads.
    """
    column = outcome.slot.value
    found = "(SELECT {marked} FROM {table_name} p WHERE p.workflow_uuid = ws.workflow_uuid LIMIT 1)"
    marked = _has_marker(sql("p.{column}", column=name(column)), outcome.marker)
    tables = (
        table_name for table_name in ("workflow_output", "workflow_status") if schema.has(table_name, column)
    )
    return any_of(sql(found, marked=marked, table_name=table(table_name)) for table_name in tables)


def _by_outcome(schema: Schema, result: Callable[[TrueOutcome], object], otherwise: Sql) -> Sql:
    """Return a SQL CASE on how a framework's workflow `ws` really ended, whatever its stored status.

    It gives `result(outcome)` if the output or error has that outcome's marker, and else `otherwise`.
    """

    def for_its_runs(framework: Framework) -> Sql:
        branch = "WHEN CASE WHEN ws.status = {stored} THEN {ended} END THEN {result}"
        branches = (
            sql(branch, stored=_STORED_STATUS[it.slot], ended=_ended_with(schema, it), result=result(it))
            for it in framework.outcomes
        )
        return sql(
            "WHEN {is_its} THEN CASE {branches} ELSE {otherwise} END",
            is_its=_is_run_of(schema, framework),
            branches=join(" ", branches),
            otherwise=otherwise,
        )

    cases = join(" ", (for_its_runs(each) for each in FRAMEWORKS if each.outcomes))
    return sql("CASE {cases} ELSE {otherwise} END", cases=cases, otherwise=otherwise)


def outcome(schema: Schema) -> Sql:
    """Return SQL for `Workflow.outcome`: how a framework's run `ws` really ended, or else NULL."""
    return _by_outcome(schema, lambda each: each.status, NULL_TEXT)


def counted_status(schema: Schema) -> Sql:
    """Return SQL for a row's status, corrected where a framework stores another outcome as ERROR.

    A run that handed over to a new one (continue-as-new) counts as a success.
    """
    return _by_outcome(
        schema, lambda it: status.SUCCESS if it.status == status.CONTINUED else it.status, sql("ws.status")
    )


def returned_a_failure(db: Connection) -> Sql:
    """Return a test for a step of operation_outputs `oo` whose output is a framework's failure."""
    if not all(db.schema.has("operation_outputs", each) for each in ("function_name", "output")):
        return FALSE
    tests = []
    for framework in FRAMEWORKS:
        if failure := framework.returned_failure:
            named = _is_named(sql("oo.function_name"), failure.step_names)
            marked = _has_marker(sql("oo.output"), failure.marker)
            is_its = sql(
                "(SELECT {is_its} FROM @workflow_status ws"
                " WHERE ws.workflow_uuid = oo.workflow_uuid LIMIT 1)",
                is_its=_is_run_of(db.schema, framework),
            )
            # On Postgres the lookup is the dearer test. SQLite would load a large output whole.
            tests.append(
                _short_circuit_and(named, *((marked, is_its) if db.dialect.is_postgres else (is_its, marked)))
            )
    return _short_circuit_and(
        sql("NOT {built_in}", built_in=_is_named(sql("oo.function_name"), ["DBOS.*"])), any_of(tests)
    )


def is_own_work(schema: Schema) -> Sql:
    """Return a test that step `oo` is the application's own, and not internal to the SDK or a framework."""
    plumbing = (name for each in FRAMEWORKS for name in each.plumbing if not name.startswith("DBOS."))
    return sql("NOT {other}", other=_is_named(schema.sql("{oo.function_name}"), ("DBOS.*", *plumbing)))
