"""The SQL that bounds a slice of the workflow listing, in either direction."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.counting import buffers_used
from dbos_tui.db.sql import TRUE, Sql, sql
from dbos_tui.model.workflow import Position

# A setting that lasts for one transaction carries each slice's end to the next statement of the batch.
_LAST_EDGE = sql("CAST(NULLIF(current_setting('dbos_tui.edge'), '') AS bigint)")


def sort_direction(newest_first: bool) -> Sql:
    return sql("DESC" if newest_first else "ASC")


def not_yet_searched(time: Sql, after: Position | None, newest_first: bool) -> Sql:
    """Return the condition for the times still to search, including the millisecond of the row `after`."""
    if after is None:
        return TRUE
    comparison = ("<" if newest_first else ">") + ("" if after.workflow_id is None else "=")
    return sql(f"{{time}} {comparison} {{at}}", time=time, at=after.created_at)


def past_last_edge(time: Sql, newest_first: bool) -> Sql:
    """Return a SQL test that `time` is past the one that the batch's previous `select_nearest_edge` saved."""
    return sql("{time} < {at}" if newest_first else "{time} > {at}", time=time, at=_LAST_EDGE)


def comes_after(time: Sql, row_id: Sql, after: Position, newest_first: bool) -> Sql:
    """Return the condition that a row comes after a position, by creation time and then by ID."""
    if after.workflow_id is None:
        return not_yet_searched(time, after, newest_first)
    past = "<" if newest_first else ">"
    return sql(
        f"{{time}} {past}= {{at}} AND ((ws.created_at + 0) {past} {{at}} OR {{id}} {past} {{last}})",
        time=time,
        id=row_id,
        at=after.created_at,
        last=after.workflow_id,
    )


def select_time_after(db: Connection, times: Sql, rows: int, most_buffers: int | None) -> Sql:
    """Select the time `rows` rows into the query `times`, or an earlier row's after `most_buffers` page
    reads.
    """
    if most_buffers is None:
        return sql("SELECT * FROM ({times} LIMIT 1 OFFSET {rows}) s", times=times, rows=rows)
    # The subquery is evaluated once, at the first row; the call beside it, as the rows go by.
    return sql(
        """(SELECT created_at FROM
              (SELECT created_at, row_number() OVER () AS n FROM ({times} LIMIT {rows} + 1) t) s
            WHERE n > {rows} OR mod(n, 20) = 1 AND {used} > (SELECT {used}) + {buffers} LIMIT 1)""",
        times=times,
        rows=rows,
        used=buffers_used(db),
        buffers=most_buffers,
    )


def select_nearest_edge(times: Sql, newest_first: bool, *, passes_on: bool) -> Sql:
    """Select as `edge` the first of `times` in the order of the search, or NULL if there is none.

    With `passes_on`, also save it for `past_last_edge` in the batch's next statement.
    """
    edge = sql("max(created_at)" if newest_first else "min(created_at)")
    setting = ", set_config('dbos_tui.edge', COALESCE(CAST({edge} AS text), ''), TRUE)" if passes_on else ""
    return sql(f"SELECT {{edge}} AS edge{setting} FROM ({{times}}) e", edge=edge, times=times)
