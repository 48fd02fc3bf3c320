"""Old workflows, their relatives, and what unfinished workflows refer to."""

from collections.abc import Collection, Iterator
from operator import itemgetter
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.conditions import condition, ended_at
from dbos_tui.db.queries.id_sets import among, named_set
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.storage import Portion, count_up_to
from dbos_tui.db.sql import FALSE, TRUE, Row, Sql, all_of, join, name, sql, statuses
from dbos_tui.model import status
from dbos_tui.model.retention import Retention
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Slot, Stored
from dbos_tui.model.workflow import AWAITS_RESULT

# What a row's own columns say. Those that the prune is not about are OTHER, whatever else holds of them.
GOES, OTHER, UNFINISHED, AWAITS_ARCHIVE, UNCLAIMED = range(5)

_LINKS = ("parent_workflow_id", "forked_from")
# Built-in steps that keep a workflow's ID in their output, where no column shows it.
_NAMING_STEPS = (
    *("DBOS.waitFirst", "DBOS.waitAll", "DBOS.forkWorkflow", "DBOS.forkFromFailure", "DBOS.resumeWorkflow"),
    *("DBOS.getStatus", "getStatus", "DBOS.getWorkflowStatus", "DBOS.retrieveWorkflow", "DBOS.listWorkflows"),
)
_TIE_PAGES, _MOST_TIED = 5, 5_000
_OUTPUTS_PER_PAGE = 200

Position = tuple[int, str]  # created_at and ID
Link = tuple[str, str]
Places = dict[str, str]  # by ID, where Postgres had the row. Any change moves it.


class Member(NamedTuple):
    created_at: int
    standing: int
    parent: str | None
    original: str | None
    place: str


def standing(db: Connection, rule: Retention) -> Sql:
    """Of a row `ws`."""
    schema = db.schema
    asked = [in_scope(schema, rule.scope), *(condition(db, term, rule.now) for term in rule.query.terms)]
    is_anyones = rule.scope.apps is not None and not rule.unclaimed
    return sql(
        f"""CASE WHEN NOT COALESCE(ws.created_at < {{before}} AND {{asked}}, FALSE) THEN {OTHER}
                 WHEN COALESCE(ws.status, '') NOT IN {{finished}} THEN {UNFINISHED}
                 WHEN NOT COALESCE({{ended}} < {{before}}, FALSE) THEN {OTHER}
                 WHEN {{unclaimed}} THEN {UNCLAIMED}
                 WHEN {{awaits_archive}} THEN {AWAITS_ARCHIVE} ELSE {GOES} END""",
        before=rule.ended_before,
        asked=all_of(asked),
        finished=statuses(*status.FINISHED),
        ended=ended_at(db),
        unclaimed=schema.sql("{ws.application_name} IS NULL") if is_anyones else FALSE,
        awaits_archive=schema.column("workflow_status", "ws", "archive_pending", FALSE),
    )


def place_of_row(db: Connection) -> Sql:
    return sql("ws.ctid" if db.dialect.is_postgres else "''")


def _select(db: Connection, rule: Retention, rest: Sql) -> Sql:
    select = """SELECT ws.workflow_uuid AS id, ws.created_at, {standing} AS standing, {place} AS place,
                       {ws.parent_workflow_id} AS parent, {ws.forked_from} AS original FROM {rest}"""
    return db.schema.sql(select, standing=standing(db, rule), place=place_of_row(db), rest=rest)


def _members(rows: list[Row]) -> dict[str, Member]:
    members = map(Member._make, map(itemgetter(*Member._fields), rows))
    return dict(zip(map(itemgetter("id"), rows), members, strict=True))


def count_old(db: Connection, rule: Retention, most: int) -> int:
    return count_up_to(db, sql("@workflow_status WHERE created_at < {t}", t=rule.ended_before), most)


def read_page(db: Connection, rule: Retention, after: Position | None, size: int) -> dict[str, Member]:
    """The next workflows by creation, which has an index in every release and puts parents first.

    Those of one instant come together, unless they are very many.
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


def read_portion(db: Connection, rule: Retention, portion: Portion, most: int) -> dict[str, Member]:
    rest = sql(
        "{source} WHERE {chosen} AND ws.created_at + 0 < {before} LIMIT {most}",
        source=portion.source,
        chosen=portion.chosen,
        before=rule.ended_before,
        most=most,
    )
    return _members(db.rows(_select(db, rule, rest)))


def read_members(db: Connection, rule: Retention, ids: Collection[str]) -> dict[str, Member]:
    rest = sql("@workflow_status ws WHERE ws.workflow_uuid {chosen}", chosen=among(db, ids))
    return _members(db.rows(_select(db, rule, rest))) if ids else {}


def read_offspring(db: Connection, ids: Collection[str], most: int, *, by_steps: bool) -> list[Link] | None:
    """Children and forks, each after the one that it came from. None if there may be more than `most`.

    Steps also name the children of SDKs that store no parent, and those that a fork has taken over.
    """
    definition, chosen = named_set(db, ids)
    linked = "SELECT {link} AS elder, workflow_uuid AS id FROM @workflow_status WHERE {link} {chosen}"
    started = """SELECT DISTINCT workflow_uuid AS elder, child_workflow_id AS id FROM @operation_outputs
                 WHERE workflow_uuid {chosen} AND child_workflow_id <> ''
                 AND function_name <> 'DBOS.getResult'"""
    links = [link for link in _LINKS if db.schema.has("workflow_status", link)]
    selects = [sql(linked, link=name(link), chosen=chosen) for link in links]
    selects += [sql(started, chosen=chosen)] * by_steps
    if not selects:
        return []
    limited = (sql("SELECT * FROM ({rows} LIMIT {most}) s", rows=each, most=most) for each in selects)
    # Most children are found twice, by their own rows and by their parents' steps.
    rows = db.query("WITH {ids} {rows}", ids=definition, rows=join(" UNION ", limited))
    return None if len(rows) >= most else [(row["elder"], row["id"]) for row in rows]


def _unfinished(db: Connection, changed_since: int | None) -> Sql:
    """A status at a time, since each has its own index. Only a PENDING workflow gains steps."""
    lately = TRUE if changed_since is None else sql("updated_at >= {time}", time=changed_since)
    select = "SELECT workflow_uuid AS id FROM @workflow_status WHERE status IN {one} AND {lately}"
    return join(
        " UNION ALL ",
        (
            sql(select, one=statuses(each), lately=TRUE if each == status.PENDING else lately)
            for each in db.schema.active_statuses
        ),
    )


def read_references(db: Connection, changed_since: int | None) -> tuple[set[str], Iterator[Stored]]:
    """What unfinished workflows refer to: IDs, and the outputs of steps that may hold more.

    With `changed_since`, only of those that may have changed since then.
    """
    owners = "= ANY (ARRAY({ids}))" if db.dialect.is_postgres else "IN ({ids})"
    found = db.batch(
        steps=sql(
            """SELECT child_workflow_id AS id, function_name IN {naming} AS names_more, workflow_uuid
               FROM @operation_outputs WHERE workflow_uuid {owners}
               AND (child_workflow_id <> '' OR function_name IN {naming}) GROUP BY 1, 2, 3""",
            owners=sql(owners, ids=_unfinished(db, changed_since)),
            naming=_NAMING_STEPS,
        ),
        waits=sql(
            "SELECT DISTINCT suspend_key FROM @workflow_status WHERE status IN {suspended}",
            suspended=statuses(status.SUSPENDED),
        )
        if db.schema.has("workflow_status", "suspend_key")
        else None,
    )
    keys = (row["suspend_key"] or "" for row in found["waits"])
    ids = {key.removeprefix(AWAITS_RESULT) for key in keys if key.startswith(AWAITS_RESULT)}
    ids.update(row["id"] for row in found["steps"] if row["id"])
    return ids, _naming_outputs(db, {row["workflow_uuid"] for row in found["steps"] if row["names_more"]})


def _naming_outputs(db: Connection, owners: Collection[str]) -> Iterator[Stored]:
    after = TRUE
    while owners:
        rows = db.query(
            """SELECT workflow_uuid, function_id, output, {oo.serialization} AS tag FROM @operation_outputs oo
               WHERE workflow_uuid {owners} AND function_name IN {naming} AND {size} <= {largest}
               AND {after} ORDER BY 1, 2 LIMIT {most}""",
            owners=among(db, owners),
            naming=_NAMING_STEPS,
            size=db.dialect.cell_size("operation_outputs", "oo", "output"),
            largest=WHOLE_PAYLOAD_BYTES,
            after=after,
            most=_OUTPUTS_PER_PAGE,
        )
        yield from (Stored.of(str(row["output"]), row["tag"], Slot.OUTPUT) for row in rows)
        if len(rows) < _OUTPUTS_PER_PAGE:
            return
        last = [rows[-1]["workflow_uuid"], rows[-1]["function_id"]]
        after = sql("(workflow_uuid, function_id) > {last}", last=last)


def forks_of_the_gone(db: Connection, created_since: int, most: int) -> list[str]:
    if not db.schema.has("workflow_status", "forked_from"):
        return []
    select = """SELECT ws.workflow_uuid FROM @workflow_status ws
                WHERE ws.created_at >= {since} AND ws.forked_from <> '' AND
                (SELECT 1 FROM @workflow_status o WHERE o.workflow_uuid = ws.forked_from) IS NULL LIMIT {n}"""
    return [row["workflow_uuid"] for row in db.query(select, since=created_since, n=most)]
