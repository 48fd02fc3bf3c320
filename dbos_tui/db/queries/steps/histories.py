"""Reads the steps of many workflows without their outputs, in statements of a bounded size."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import cell_columns
from dbos_tui.db.queries.steps.listing import error_columns, step_error, step_payload
from dbos_tui.db.queries.workflows.filter_conditions import step_failed
from dbos_tui.db.sql import Row, Sql, any_of, join, sql
from dbos_tui.model.restart import Checkpoint, History
from dbos_tui.model.stored import Slot, Stored

USUAL_STEPS = 25
TAIL_STEPS = 50
ROWS_PER_STATEMENT = 50_000
PAYLOAD_BYTES = 64_000
OUTPUTS_PER_STATEMENT = 500
STATEMENTS_AT_ONCE = 10


def read_histories(db: Connection, ids: Sequence[str], *, errors: bool) -> Iterator[tuple[str, History]]:
    """Yield each workflow's ID and steps, with their errors if `errors` is set.

    A long workflow has only its last `TAIL_STEPS` steps, and the earlier ones that failed or name a
    child.
    """
    for batch in in_batches(ids):
        most = USUAL_STEPS * len(batch) + TAIL_STEPS
        where = sql("oo.workflow_uuid {in_ids} LIMIT {most}", in_ids=db.dialect.in_ids(batch), most=most + 1)
        rows = db.rows(_select(db, where, errors=errors))
        if len(rows) > most:
            yield from _read_long(db, batch, errors=errors)
        else:
            found = checkpoints_by_workflow(rows)
            yield from ((each, History(found[each], len(found[each]))) for each in batch)


def with_steps_from(
    db: Connection, workflow_id: str, history: History, first: int, *, errors: bool
) -> History:
    """Return the history with every step from `first` onward, reading those that it lacks."""
    if first >= history.whole_from:
        return history
    steps = [step for step in history.steps if step.function_id < first]
    for low in range(first, history.whole_from, ROWS_PER_STATEMENT):
        high = min(low + ROWS_PER_STATEMENT, history.whole_from)
        rows = db.rows(_select(db, _between(workflow_id, low, high), errors=errors))
        steps += checkpoints_by_workflow(rows)[workflow_id]
    steps += [step for step in history.steps if step.function_id >= history.whole_from]
    return History(steps, history.total, first)


def step_counts(db: Connection, ids: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Return the number of steps and the last step number of each workflow that has any."""
    statement = """SELECT workflow_uuid, count(*) AS total, max(function_id) AS last
                   FROM @operation_outputs WHERE workflow_uuid {in_ids} GROUP BY 1"""
    return {row["workflow_uuid"]: (row["total"], row["last"]) for row in db.query_ids(statement, ids)}


def last_step_named(db: Connection, workflow_id: str, name: str) -> int | None:
    """Return the number of the workflow's last step with this name, or None."""
    statement = """SELECT max(function_id) AS step FROM @operation_outputs
                   WHERE workflow_uuid = {id} AND function_name = {name}"""
    step: int | None = db.query(statement, id=workflow_id, name=name)[0]["step"]
    return step


def read_outputs(db: Connection, wanted: Mapping[str, Sequence[int]]) -> dict[str, dict[int, Stored]]:
    """Return the wanted steps' outputs by workflow ID and step number. A large one is a preview."""
    found: dict[str, dict[int, Stored]] = defaultdict(dict)
    pairs = [(workflow_id, step) for workflow_id, steps in wanted.items() for step in steps]

    def read(batch: Sequence[tuple[str, int]]) -> None:
        steps = defaultdict(list)
        for workflow_id, step in batch:
            steps[workflow_id].append(step)
        statement = db.schema.sql(
            "SELECT oo.workflow_uuid, oo.function_id, {oo.serialization} AS serialization, {output}"
            " FROM @operation_outputs oo WHERE {these}",
            output=cell_columns(db, "operation_outputs", "oo", "output", PAYLOAD_BYTES),
            these=any_of(
                sql("oo.workflow_uuid = {id} AND oo.function_id IN {steps}", id=each, steps=steps[each])
                for each in steps
            ),
        )
        for row in db.rows(statement):
            if output := step_payload(row, Slot.OUTPUT):
                found[row["workflow_uuid"]][row["function_id"]] = output

    db.each(read, in_batches(pairs, OUTPUTS_PER_STATEMENT), STATEMENTS_AT_ONCE)
    return found


def _read_long(db: Connection, ids: Sequence[str], *, errors: bool) -> Iterator[tuple[str, History]]:
    counts = step_counts(db, ids)
    yield from ((each, History()) for each in ids if each not in counts)
    groups: list[list[str]] = []
    room = 0
    for each, (total, _) in counts.items():
        if total > room:
            groups.append([])
            room = ROWS_PER_STATEMENT
        groups[-1].append(each)
        room -= total
    notable = db.schema.sql("({failed} OR {oo.child_workflow_id} <> '')", failed=step_failed(db))
    for group in groups:
        tails = {each: max(counts[each][1] - TAIL_STEPS, 0) for each in group}
        earlier = any_of(_between(each, 0, tail) for each, tail in tails.items() if tail)
        marks = sql("{earlier} AND {notable}", earlier=earlier, notable=notable)
        ends = any_of(_between(each, tail, counts[each][1] + 1) for each, tail in tails.items())
        found = db.run([_select(db, marks, errors=False), _select(db, ends, errors=errors)])
        steps = checkpoints_by_workflow([row for rows in found for row in rows])
        yield from ((each, History(steps[each], counts[each][0], tails[each])) for each in group)


def _between(workflow_id: str, low: int, high: int) -> Sql:
    condition = "oo.workflow_uuid = {id} AND oo.function_id >= {low} AND oo.function_id < {high}"
    return sql(condition, id=workflow_id, low=low, high=high)


def outline_columns(db: Connection) -> Sql:
    """Return the columns of operation_outputs `oo` that `checkpoints_by_workflow` needs."""
    return db.schema.sql(
        """oo.workflow_uuid, oo.function_id, {oo.function_name} AS name, {failed} AS failed,
           {oo.child_workflow_id} AS child,
           {oo.started_at_epoch_ms} AS started, {oo.completed_at_epoch_ms} AS completed""",
        failed=step_failed(db),
    )


def _select(db: Connection, where: Sql, *, errors: bool) -> Sql:
    columns = [outline_columns(db)]
    if errors:
        error = error_columns(db, PAYLOAD_BYTES)
        columns += [db.schema.sql("{oo.serialization} AS serialization"), error]
    return sql("SELECT {all} FROM @operation_outputs oo WHERE {where}", all=join(", ", columns), where=where)


def checkpoints_by_workflow(rows: list[Row]) -> dict[str, list[Checkpoint]]:
    """Group step rows into ordered checkpoints by workflow ID. Any other ID gives an empty list."""
    found = defaultdict(list)
    for row in rows:
        failed = bool(row["failed"])
        has_text = failed and "error" in row
        found[row["workflow_uuid"]].append(
            Checkpoint(
                row["function_id"],
                row["name"] or "",
                failed,
                row["child"] or None,
                row["started"],
                row["completed"],
                step_error(row) if has_text else None,
            )
        )
    for steps in found.values():
        steps.sort(key=lambda step: step.function_id)
    return found
