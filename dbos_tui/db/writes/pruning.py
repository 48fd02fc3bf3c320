"""Deletes thousands of workflows or orphans in one transaction, which backs off for applications."""

import json
import time
from collections.abc import Collection, Iterator

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.retention.orphans import is_orphan, orphan_tables
from dbos_tui.db.queries.retention.prunable import PRUNABLE, CtidById, prune_state, row_version
from dbos_tui.db.sql import Row, Sql, name, sql, table
from dbos_tui.db.writes.deletions import DELETED_FROM
from dbos_tui.model.retention import Retention
from dbos_tui.model.scope import Scope

# How long to wait: for a moment with no other transaction, for a fork that has begun, for a creation.
QUIET_SECONDS, FORK_SECONDS, CREATION_SECONDS = 0.02, 0.5, 2.0
_POLL_SECONDS = 0.004
WORKFLOWS_PER_DELETE = 10_000

_OTHER_TRANSACTIONS = """
    SELECT l.virtualtransaction AS id, l.mode = 'RowExclusiveLock' AS writes,
           pg_backend_pid() = ANY (pg_blocking_pids(l.pid)) AS waits_for_us
    FROM pg_locks l
    WHERE l.pid IS DISTINCT FROM pg_backend_pid() AND l.mode <> 'ShareUpdateExclusiveLock'
      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND l.relation = CAST(quote_ident({schema}) || '.workflow_status' AS regclass)"""


def begin(db: Connection) -> None:
    """Prepare the transaction for a prune; call it first.

    On SQLite it shuts readers out too, since a fork reads before it locks.
    """
    if db.dialect.is_postgres:
        # Each foreign key's cascade is a query for each row, and a bitmap is dear to set up.
        db.run([sql("SET LOCAL enable_bitmapscan = off"), sql("SAVEPOINT pruning")])
    else:
        db.run([sql("COMMIT"), sql("BEGIN EXCLUSIVE")])


def roll_back(db: Connection) -> None:
    """Roll back everything since `begin`, and release its row locks. Only Postgres needs this."""
    db.rows(sql("ROLLBACK TO SAVEPOINT pruning"))


def lock_prunable(db: Connection, rule: Retention, places: CtidById) -> CtidById:
    """Lock and return those of these workflows that are still prunable and that nobody else has locked."""
    (row,) = db.query(
        """SELECT {gather}(id, place) AS places FROM (
             SELECT ws.workflow_uuid AS id, {place} AS place FROM @workflow_status ws
             WHERE {chosen} AND {standing} = {goes} {lock}) held""",
        gather=sql("json_object_agg" if db.dialect.is_postgres else "json_group_object"),
        place=row_version(db),
        chosen=_rows_at(db, places),
        standing=prune_state(db, rule),
        goes=PRUNABLE,
        lock=sql("FOR UPDATE SKIP LOCKED" if db.dialect.is_postgres else ""),
    )
    held: CtidById = json.loads(row["places"] or "{}")
    return held


def _rows_at(db: Connection, places: CtidById) -> Sql:
    """Return a condition for these rows `ws`. Postgres finds them by ctid, which saves an index lookup
    each.
    """
    if not db.dialect.is_postgres:
        return sql("ws.workflow_uuid {chosen}", chosen=db.dialect.in_ids(places))
    listed = '{"' + '","'.join(places.values()) + '"}'
    return sql("ws.ctid = ANY (ARRAY(SELECT unnest(CAST({places} AS tid[]))))", places=listed)


def delete_locked_workflows(db: Connection, held: CtidById) -> None:
    """Delete these locked workflows with all their rows, in statements that stay within the time limit."""
    delete = "DELETE FROM {table} WHERE workflow_uuid {chosen}"
    others = [each for each in DELETED_FROM if each != "workflow_status" and db.schema.has(each)]
    for ids in in_batches(list(held), WORKFLOWS_PER_DELETE):
        chosen, rows = db.dialect.in_ids(ids), _rows_at(db, {each: held[each] for each in ids})
        db.run(
            [
                sql("DELETE FROM @workflow_status AS ws WHERE {rows}", rows=rows),
                *(sql(delete, table=table(each), chosen=chosen) for each in others),
            ]
        )


def delete_orphans(db: Connection, ids: Collection[str], scope: Scope) -> int:
    """Delete the orphan rows of these workflow IDs, and return how many there were.

    Inputs go first, since the other rows show that they are not new.
    """
    chosen, now = db.dialect.in_ids(ids), db.now()
    statements: list[Sql] = []
    for shape in orphan_tables(db):
        delete = sql(
            "DELETE FROM {table} AS t WHERE t.{owner} {chosen} AND {orphan}",
            table=table(shape.name),
            owner=name(shape.workflow_column),
            chosen=chosen,
            orphan=is_orphan(db, shape, scope, now),
        )
        if db.dialect.is_postgres:
            statements.append(sql("WITH gone AS ({d} RETURNING 1) SELECT count(*) AS n FROM gone", d=delete))
        else:
            statements += [delete, sql("SELECT changes() AS n")]
    return sum(row["n"] for rows in db.run(statements) for row in rows)


def _poll_other_transactions(db: Connection, *, writers_only: bool) -> Iterator[tuple[list[Row], bool]]:
    """Keep yielding the other transactions on workflow_status, and whether one of the first remains."""
    first = None
    while True:
        others = db.query(_OTHER_TRANSACTIONS, schema=db.schema.name)
        present = {other["id"] for other in others if other["writes"] or not writers_only}
        first = present if first is None else first & present
        yield others, bool(first)
        time.sleep(_POLL_SECONDS)


def no_session_is_waiting(db: Connection) -> bool:
    """Wait a moment, and return whether no application is waiting for the rows just deleted.

    An SDK's fork reads its original, marks it, and only then copies the steps. If we committed while it
    waited to mark, it would copy nothing. So forks under way get time to reach the lock.
    """
    began = time.monotonic()
    for others, lingering in (
        _poll_other_transactions(db, writers_only=False) if db.dialect.is_postgres else ()
    ):
        if any(other["waits_for_us"] for other in others):
            return False
        if not others or time.monotonic() - began > (FORK_SECONDS if lingering else QUIET_SECONDS):
            break
    return True


def no_id_is_reused(db: Connection, ids: Collection[str]) -> bool:
    """Return whether no workflow has one of these IDs, after waiting for other write transactions to end.

    Return False if they cannot be waited for. On SQLite it is always True.
    """
    if not db.dialect.is_postgres:
        return True
    deadline = time.monotonic() + CREATION_SECONDS
    for others, lingering in _poll_other_transactions(db, writers_only=True):
        if not lingering:
            break
        if time.monotonic() > deadline or any(other["waits_for_us"] for other in others):
            return False
    found = "SELECT 1 AS found FROM @workflow_status WHERE workflow_uuid {chosen} LIMIT 1"
    return not db.query(found, chosen=db.dialect.in_ids(ids))
