"""Reads for the actions on a schedule: its row, its runs, and examples of what its owner writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.schedules.listing import runs_by_id
from dbos_tui.db.sql import FALSE, TRUE, Row, all_of, sql, statuses
from dbos_tui.model.status import ACTIVE, SUCCESS
from dbos_tui.model.times import DAY, moment

IDS_PER_PAGE = 10_000
EDGE_RUNS = 20
RECENT_ROWS = 5_000


@dataclass(frozen=True, slots=True)
class ExampleRun:
    """An example workflow, from which an action infers how its owner stores runs."""

    app: str | None
    name: str
    class_name: str | None
    tag: str | None
    workflow_id: str
    queue: str | None = None
    inputs_apart: bool = False  # some keep their input in `workflow_input` alone, as newer releases do
    has_succeeded: bool = False  # some did, so their owner can run them


def schedule_row(db: Connection, schedule_name: str, *, lock: bool = False) -> Row | None:
    rows = db.query(
        "SELECT * FROM @workflow_schedules WHERE schedule_name = {name} LIMIT 1 {lock}",
        name=schedule_name,
        lock=db.dialect.for_update if lock else sql(""),
    )
    return rows[0] if rows else None


def run_ids_in_period(
    db: Connection, schedule_name: str, start: int, end: int, created_since: int | None = None
) -> Iterator[str]:
    """Yield the IDs of a schedule's runs that may fall in a period. An ID's date can be a day off UTC's."""
    after, before = (f"sched-{schedule_name}-{moment(ms).date()}" for ms in (start - DAY, end + 2 * DAY))
    recent = TRUE if created_since is None else sql("created_at >= {since}", since=created_since)
    while True:
        rows = db.query(
            """SELECT workflow_uuid FROM @workflow_status
               WHERE workflow_uuid > {after} AND workflow_uuid < {before} AND {recent}
               ORDER BY workflow_uuid LIMIT {most}""",
            after=after,
            before=before,
            recent=recent,
            most=IDS_PER_PAGE,
        )
        yield from (row["workflow_uuid"] for row in rows)
        if len(rows) < IDS_PER_PAGE:
            return
        after = rows[-1]["workflow_uuid"]


def first_or_last_runs(
    db: Connection, schedule_name: str, *, newest: bool, finished: bool = False, plain: bool = False
) -> list[ExampleRun]:
    """Return a schedule's first or last few ticks, and then its first or last few triggered runs.

    `plain` keeps only those that succeeded and were never forked, which retention had no reason to keep.
    """
    # As expressions, so that no index on the status is preferred to the range of IDs.
    wanted = [sql("ws.status || '' NOT IN {s}", s=statuses(*ACTIVE))] * finished
    if plain:
        wanted.append(db.schema.sql("NOT COALESCE({ws.was_forked_from}, FALSE)"))
        wanted.append(db.schema.sql("NOT COALESCE({ws.archive_pending}, FALSE)"))
        wanted.append(sql("ws.status || '' IN {s}", s=statuses(SUCCESS)))
    statement = partial(
        db.schema.sql,
        """SELECT {ws.application_name} AS app, ws.name, ws.class_name, {ws.serialization} AS tag,
                  ws.workflow_uuid AS workflow_id
           FROM @workflow_status ws WHERE {runs} AND {status}
           ORDER BY ws.workflow_uuid {direction} LIMIT {most}""",
        status=all_of(wanted),
        direction=sql("DESC" if newest else "ASC"),
        most=EDGE_RUNS,
    )
    found = db.run([statement(runs=runs_by_id(db, schedule_name, triggered=t)) for t in (False, True)])
    return [ExampleRun(**row) for rows in found for row in rows]


def context_prefixes(db: Connection, owner: str | None) -> list[str]:
    """Return the first 200 characters of the contexts of some of this owner's schedules."""
    select = """SELECT substr(context, 1, 200) AS opening FROM @workflow_schedules s
                WHERE COALESCE({s.application_name}, '') = {owner} LIMIT {most}"""
    return [str(row["opening"]) for row in db.query(select, owner=owner or "", most=EDGE_RUNS)]


def recent_example_runs(db: Connection) -> list[ExampleRun]:
    """Return one recent workflow for each owner, name, class, queue and tag, newest first."""
    rows = db.query(
        """SELECT app, name, class_name, tag, max(workflow_uuid) AS workflow_id, queue,
                  max(apart) = 1 AS inputs_apart, max(succeeded) = 1 AS has_succeeded
           FROM (SELECT {ws.application_name} AS app, COALESCE(ws.name, '') AS name, ws.class_name,
                        {ws.serialization} AS tag, ws.workflow_uuid, ws.created_at, ws.queue_name AS queue,
                        CASE WHEN {apart} THEN 1 ELSE 0 END AS apart,
                        CASE WHEN ws.status = 'SUCCESS' THEN 1 ELSE 0 END AS succeeded
                 FROM @workflow_status ws ORDER BY ws.created_at DESC LIMIT {rows}) s
           GROUP BY app, name, class_name, tag, queue ORDER BY max(created_at) DESC""",
        apart=sql("ws.inputs IS NULL") if db.schema.has("workflow_input") else FALSE,
        rows=RECENT_ROWS,
    )
    return [ExampleRun(**row) for row in rows]
