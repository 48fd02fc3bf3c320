"""One exchange with the server, through libpq's non-blocking calls.

psycopg's cursor would do, but it waits for ever on a silent network, even after Ctrl+C.
"""

from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from dbos_tui.db.sql import Row


class ServerSilent(psycopg.OperationalError):
    """The server neither sent nor accepted a byte within the timeout."""


def exchange(
    connection: psycopg.Connection[Any], text: str, timeout_seconds: float, results: list[list[Row]]
) -> None:
    """Send `text`, and append to `results` the rows of each statement in it that succeeds.

    Raise the first error once the server has finished, or ServerSilent after `timeout_seconds` without
    traffic.
    """
    pgconn = connection.pgconn

    def wait(events: int = EVENT_READ) -> None:
        with DefaultSelector() as selector:
            selector.register(pgconn.socket, events)
            if not selector.select(timeout_seconds):
                raise ServerSilent
        pgconn.consume_input()

    pgconn.send_query(text.encode())
    while pgconn.flush():
        wait(EVENT_READ | EVENT_WRITE)
    failure = None
    try:
        while True:
            while pgconn.is_busy():
                wait()
            if (result := pgconn.get_result()) is None:
                break
            if result.status == ExecStatus.FATAL_ERROR:
                failure = failure or psycopg.errors.error_from_result(result)
            else:
                results.append(_rows(connection, result))
    except psycopg.OperationalError:
        if failure is None:  # a server that hangs up often says why first
            raise
    if failure:
        raise failure


def _rows(connection: psycopg.Connection[Any], result: PGresult) -> list[Row]:
    if not result.ntuples:
        return []
    names = [(result.fname(column) or b"").decode() for column in range(result.nfields)]
    loader = Transformer(connection)
    loader.set_pgresult(result)
    return loader.load_rows(0, result.ntuples, lambda values: dict(zip(names, values, strict=True)))
