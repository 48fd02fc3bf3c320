"""Reads old workflows and their relatives, for a prune."""

from collections.abc import Collection, Mapping
from operator import itemgetter
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.retention.storage import TableSample, count_up_to, in_random_share
from dbos_tui.db.queries.schedules.listing import runs_by_id
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.workflows.filter_conditions import condition, ended_at
from dbos_tui.db.sql import FALSE, TRUE, Row, Sql, all_of, join, name, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.retention import Retention

# Whether a prune may delete a row, by its own columns. A row that the rule does not match is NOT_MATCHED.
PRUNABLE, NOT_MATCHED, UNFINISHED, AWAITS_ARCHIVE, UNCLAIMED, RATE_LIMITED = range(6)

_LINKS = ("parent_workflow_id", "forked_from")
_TIE_PAGES, _MOST_TIED = 5, 5_000
_ROWS_PER_SCAN = 100_000
_MOST_SAMPLED = 50_000
_MOST_SCHEDULES = 1_000_000

Position = tuple[int, str]  # created_at and ID
Link = tuple[str, str]
CtidById = dict[str, str]  # by ID, what changes with the row: its ctid, or on SQLite its updated_at


class PruneCandidate(NamedTuple):
    """The columns of a workflow that a prune needs to decide on it and its family."""

    created_at: int
    standing: int
    parent: str | None
    original: str | None
    place: str
    status: str


def prune_state(db: Connection, rule: Retention) -> Sql:
    """Return SQL for the code that says whether the prune may delete `ws` (`PRUNABLE`), or why not."""
    schema = db.schema
    asked = [in_scope(schema, rule.scope), *(condition(db, term, rule.now) for term in rule.query.terms)]
    keeps_unclaimed = rule.scope.apps is not None and not rule.unclaimed
    return sql(
        f"""CASE WHEN NOT COALESCE(ws.created_at < {{before}} AND {{asked}}, FALSE) THEN {NOT_MATCHED}
                 WHEN COALESCE(ws.status, '') NOT IN {{finished}} THEN {UNFINISHED}
                 WHEN NOT COALESCE({{ended}} < {{before}}, FALSE) THEN {NOT_MATCHED}
                 WHEN {{unclaimed}} THEN {UNCLAIMED}
                 WHEN {{awaits_archive}} THEN {AWAITS_ARCHIVE}
                 WHEN {{rate_limited}} THEN {RATE_LIMITED} ELSE {PRUNABLE} END""",
        before=rule.ended_before,
        asked=all_of(asked),
        finished=statuses(*status.FINISHED),
        ended=ended_at(db),
        unclaimed=schema.sql("{ws.application_name} IS NULL") if keeps_unclaimed else FALSE,
        awaits_archive=schema.column("workflow_status", "ws", "archive_pending", FALSE),
        rate_limited=_counts_against_rate_limit(db, rule.now),
    )


def _counts_against_rate_limit(db: Connection, now: int) -> Sql:
    """Return a test that `ws` started within the current period of a rate limit of its queue."""
    if not db.schema.has("queues"):
        return FALSE
    periods = ("rate_limit_period_sec", "partition_rate_limit_period_sec")
    within = "q.{period} > ({now} - ws.started_at_epoch_ms) / 1000.0"
    return sql(
        """({flagged} AND ws.queue_name IS NOT NULL AND
            (SELECT {within} FROM @queues q WHERE q.name = ws.queue_name LIMIT 1))""",
        flagged=db.schema.column("workflow_status", "ws", "rate_limited", TRUE),
        within=join(
            " OR ",
            (sql(within, period=name(each), now=now) for each in periods if db.schema.has("queues", each)),
        ),
    )


def row_version(db: Connection) -> Sql:
    """Return SQL for a value that changes when `ws` is updated: its ctid, or on SQLite its updated_at."""
    return sql("ws.ctid" if db.dialect.is_postgres else "COALESCE(CAST(ws.updated_at AS text), '')")


def _select(db: Connection, rule: Retention, rest: Sql) -> Sql:
    select = """SELECT ws.workflow_uuid AS id, ws.created_at, {standing} AS standing, {place} AS place,
                       ws.status, {ws.parent_workflow_id} AS parent, {ws.forked_from} AS original
                FROM {rest}"""
    return db.schema.sql(select, standing=prune_state(db, rule), place=row_version(db), rest=rest)


def _members(rows: list[Row]) -> dict[str, PruneCandidate]:
    members = map(PruneCandidate._make, map(itemgetter(*PruneCandidate._fields), rows))
    return dict(zip(map(itemgetter("id"), rows), members, strict=True))


def count_old(db: Connection, rule: Retention, most: int) -> int:
    """Count the workflows created before the rule's cutoff, up to `most`."""
    return count_up_to(db, sql("@workflow_status WHERE created_at < {t}", t=rule.ended_before), most)


def read_page(
    db: Connection, rule: Retention, after: Position | None, size: int
) -> dict[str, PruneCandidate]:
    """Return about `size` old workflows after a position, in order of creation.

    That order is indexed in every release and puts parents first. Workflows of one millisecond come
    together, unless they are very many.
    """
    onward = sql("ws.created_at < {time}", time=rule.ended_before)
    if after:
        later = "{onward} AND ws.created_at >= {time} AND (ws.created_at > {time} OR ws.workflow_uuid > {id})"
        onward = sql(later, onward=onward, time=after[0], id=after[1])
    rest = sql(
        """@workflow_status ws WHERE {onward} AND ws.created_at <= COALESCE(
               (SELECT ws.created_at FROM @workflow_status ws WHERE {onward}
                ORDER BY ws.created_at LIMIT 1 OFFSET {skip}), {before})
           ORDER BY ws.created_at, ws.workflow_uuid LIMIT {most}""",
        onward=onward,
        skip=size - 1,
        before=rule.ended_before,
        most=min(size * _TIE_PAGES, size + _MOST_TIED),
    )
    return _members(db.rows(_select(db, rule, rest)))


def read_sample(
    db: Connection, rule: Retention, portion: TableSample, share: float
) -> dict[str, PruneCandidate]:
    """Return a random share of the old workflows in a portion of the table."""
    rest = sql(
        "{source} WHERE {sampled} AND ws.created_at < {before} LIMIT {most}",
        source=portion.source,
        sampled=in_random_share(db, share),
        before=rule.ended_before,
        most=_MOST_SAMPLED,
    )
    return _members(db.rows(_select(db, rule, rest)))


def read_matches(db: Connection, rule: Retention, most: int) -> dict[str, PruneCandidate] | None:
    """Return every old workflow that the rule matches, or None if there are more than `most`."""
    found: dict[str, PruneCandidate] = {}
    edge = """SELECT created_at FROM @workflow_status WHERE created_at > {after} AND created_at < {before}
              ORDER BY created_at LIMIT 1 OFFSET {rows}"""
    rest = """@workflow_status ws WHERE ws.created_at > {after} AND ws.created_at <= {until}
              AND {standing} <> {other} LIMIT {most}"""
    after, before = -1, rule.ended_before
    while after < before:
        edges = db.query(edge, after=after, before=before, rows=_ROWS_PER_SCAN)
        until = edges[0]["created_at"] if edges else before
        matches = sql(
            rest, after=after, until=until, standing=prune_state(db, rule), other=NOT_MATCHED, most=most + 1
        )
        found |= _members(db.rows(_select(db, rule, matches)))
        if len(found) > most:
            return None
        after = until
    return found


def read_schedule_names(db: Connection) -> set[str]:
    if "workflow_schedules" in db.schema.denied:
        db.schema.require("workflow_schedules")  # or its runs would pass for ordinary workflows
    if not db.schema.has("workflow_schedules"):
        return set()
    rows = db.query("SELECT schedule_name FROM @workflow_schedules LIMIT {most}", most=_MOST_SCHEDULES)
    return {row["schedule_name"] for row in rows}


def read_backfilled_ticks(
    db: Connection, rule: Retention, ranges: Mapping[str, tuple[str, str]], created_since: int, most: int
) -> dict[str, PruneCandidate]:
    """Return the cron-fired runs created since a time whose IDs are in their schedule's range in `ranges`."""
    # `+ 0` keeps the planner on the range of IDs.
    rest = """@workflow_status ws WHERE ws.workflow_uuid > {low} AND ws.workflow_uuid < {high} AND {ticks}
              AND ws.created_at + 0 >= {since} ORDER BY ws.workflow_uuid LIMIT {most}"""
    selects = [
        sql(
            rest,
            low=low,
            high=high,
            ticks=runs_by_id(db, each, triggered=False),
            since=created_since,
            most=most,
        )
        for each, (low, high) in ranges.items()
    ]
    return _read_all(db, rule, selects)


def read_first_kept_runs(
    db: Connection, rule: Retention, schedules: Collection[str]
) -> dict[str, PruneCandidate]:
    """Return each schedule's first run, and the earliest of its runs that the prune must keep."""
    rest = """@workflow_status ws WHERE ws.workflow_uuid IN (
                SELECT ws.workflow_uuid FROM @workflow_status ws WHERE {runs}
                ORDER BY ws.workflow_uuid LIMIT {most}) AND {only_if} ORDER BY ws.workflow_uuid LIMIT 1"""
    stays = sql("{standing} <> {goes}", standing=prune_state(db, rule), goes=PRUNABLE)
    selects = [
        sql(rest, runs=runs_by_id(db, each, triggered=triggered), most=most, only_if=only_if)
        for each in schedules
        for triggered in (False, True)
        for most, only_if in ((1, TRUE), (_ROWS_PER_SCAN // len(schedules) + 1, stays))
    ]
    return _read_all(db, rule, selects)


def _read_all(db: Connection, rule: Retention, selects: list[Sql]) -> dict[str, PruneCandidate]:
    found = (db.run([_select(db, rule, rest) for rest in batch]) for batch in in_batches(selects))
    return _members([row for results in found for rows in results for row in rows])


def read_candidates(db: Connection, rule: Retention, ids: Collection[str]) -> dict[str, PruneCandidate]:
    rest = sql("@workflow_status ws WHERE ws.workflow_uuid {chosen}", chosen=db.dialect.in_ids(ids))
    return _members(db.rows(_select(db, rule, rest))) if ids else {}


def read_children_and_forks(
    db: Connection, ids: Collection[str], most: int, *, by_steps: bool
) -> list[Link] | None:
    """Return (source, ID) pairs for these workflows' children and forks, or None if `most` is reached.

    `by_steps` also finds the children of SDKs that store no parent, and those that a fork has taken over.
    """
    chosen = db.dialect.in_ids(ids)
    linked = "SELECT {link} AS source_id, workflow_uuid AS id FROM @workflow_status WHERE {link} {chosen}"
    started = """SELECT DISTINCT workflow_uuid AS source_id, child_workflow_id AS id FROM @operation_outputs
                 WHERE workflow_uuid {chosen} AND child_workflow_id <> ''
                 AND function_name <> 'DBOS.getResult'"""
    links = [link for link in _LINKS if db.schema.has("workflow_status", link)]
    selects = [sql(linked, link=name(link), chosen=chosen) for link in links]
    selects += [sql(started, chosen=chosen)] * by_steps
    if not selects:
        return []
    limited = (sql("SELECT * FROM ({rows} LIMIT {most}) s", rows=each, most=most) for each in selects)
    # Most children are found twice, by their own rows and by their parents' steps.
    rows = db.rows(join(" UNION ", limited))
    return None if len(rows) >= most else [(row["source_id"], row["id"]) for row in rows]


def forks_without_original(db: Connection, created_since: int, most: int) -> list[str]:
    """Return the IDs of forks created since a time whose original no longer exists."""
    if not db.schema.has("workflow_status", "forked_from"):
        return []
    select = """SELECT ws.workflow_uuid FROM @workflow_status ws
                WHERE ws.created_at >= {since} AND ws.forked_from <> '' AND
                (SELECT 1 FROM @workflow_status o WHERE o.workflow_uuid = ws.forked_from) IS NULL LIMIT {n}"""
    return [row["workflow_uuid"] for row in db.query(select, since=created_since, n=most)]
