"""Sends several callers' statements in one round trip, and gives each caller its own rows or error."""

from collections.abc import Callable, Sequence

from dbos_tui.db.sql import Row, Sql
from dbos_tui.model.errors import InspectorError, QueryFailed

Batch = Sequence[Sql]  # the statements of one call, which see one snapshot and fail as one
BatchResult = list[list[Row]] | InspectorError
SendBatches = Callable[[Sequence[Batch]], list[BatchResult]]


def send_merged(run: Callable[[Batch], list[list[Row]]], batches: Sequence[Batch]) -> list[BatchResult]:
    """Return each batch's rows or error, from one call of `run` and one more after each batch that fails.

    No statement is run twice, so one that times out costs its time once.
    """
    results: list[BatchResult] = []
    while unsent := batches[len(results) :]:
        try:
            results += _split(run([statement for batch in unsent for statement in batch]), unsent)
        except QueryFailed as error:
            if error.rows_before is None and len(unsent) > 1:  # nothing ran, and any of them may be why
                results += [send_merged(run, [batch])[0] for batch in unsent]
            else:
                results += [*_split(error.rows_before or [], unsent[:-1]), error]
        except InspectorError as error:  # cancelled or disconnected, which is so for all of them
            results += [error] * len(unsent)
    return results


def _split(rows: list[list[Row]], batches: Sequence[Batch]) -> list[BatchResult]:
    """Return the rows of each batch, up to the first batch that the rows do not cover."""
    results: list[BatchResult] = []
    start = 0
    for batch in batches:
        if start + len(batch) > len(rows):
            break
        results.append(rows[start : start + len(batch)])
        start += len(batch)
    return results
