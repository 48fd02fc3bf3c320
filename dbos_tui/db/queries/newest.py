"""Selects the newest rows by an indexed time, at a similar cost before and after a vacuum."""

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import TRUE, Sql, all_of, sql

_LEAST_WIDTH_MS = 1_000
_MOST_SURPLUS = 8


def select_newest(
    db: Connection, columns: Sql, time: Sql, rows: int, *, after: int | None = None, before: int | None = None
) -> Sql:
    """Select `columns` of the newest `rows` workflows `ws` by `time`, between two times, in any order.

    Each row also has its `time` as `place`.
    """
    within = all_of(
        [
            TRUE if after is None else sql("{time} > {after}", time=time, after=after),
            TRUE if before is None else sql("{time} < {before}", time=time, before=before),
        ]
    )

    def walk(selected: Sql, most: int, only_if: Sql = TRUE) -> Sql:
        return sql(
            "SELECT {selected} FROM @workflow_status ws WHERE {where} ORDER BY {time} DESC LIMIT {most}",
            selected=selected,
            where=all_of([within, only_if]),
            time=time,
            most=most,
        )

    placed = sql("{columns}, {time} AS place", columns=columns, time=time)
    if not db.schema.unvacuumed:
        return walk(placed, rows)
    # An index scan costs a buffer for each version of each row. The OR forces a bitmap scan, which visits
    # each page once. Time windows are added until they hold enough rows, each sized from the rows so far.
    # If the last window holds far too many, the index scan is used after all.
    return sql(
        """WITH RECURSIVE windows AS (
             SELECT CAST(last.at AS bigint) AS edge, CAST(last.at AS bigint) AS start,
                    CAST(0 AS bigint) AS gathered, TRUE AS was_empty, TRUE AS leads, nothing.*
             FROM ({last}) last
             LEFT JOIN (SELECT {placed} FROM @workflow_status ws WHERE FALSE) nothing ON TRUE
             UNION ALL
             SELECT next.edge, w.start, w.gathered + count(met.place) OVER (), met.place IS NULL,
                    row_number() OVER () = 1, met.*
             FROM windows w CROSS JOIN LATERAL (
               SELECT GREATEST(w.edge - {width} - CAST((w.start - w.edge) * CASE WHEN w.was_empty THEN 3
                        ELSE LEAST(3, 1.1 * {rows} / w.gathered - 1) END AS bigint), {after}) AS edge) next
             LEFT JOIN LATERAL (SELECT {placed} FROM @workflow_status ws
                                WHERE {time} > next.edge AND {time} < w.edge OR {time} = w.edge
                                LIMIT (SELECT {most})) met ON TRUE
             WHERE w.leads AND w.gathered < {rows} AND w.edge > {after}),
           crowded AS MATERIALIZED (SELECT max(gathered) >= {most} FROM windows)
           (SELECT * FROM windows WHERE place IS NOT NULL AND NOT (TABLE crowded)
            ORDER BY place DESC LIMIT {rows})
           UNION ALL SELECT NULL, NULL, NULL, NULL, NULL, walked.* FROM ({walk}) walked""",
        last=walk(sql("{time} AS at", time=time), 1),
        width=_LEAST_WIDTH_MS,
        after=-1 if after is None else after,
        placed=placed,
        time=time,
        most=_MOST_SURPLUS * rows,
        rows=rows,
        walk=walk(placed, rows, sql("(TABLE crowded)")),
    )
