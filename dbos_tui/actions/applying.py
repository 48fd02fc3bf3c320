"""Carrying out a plan's batches, a transaction each, and saying truly what became of every target."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from dbos_tui.actions.declaration import Batch, Plan
from dbos_tui.actions.log import LogUnusable, Recorder
from dbos_tui.db.connection import Connection
from dbos_tui.db.writes.transactions import current_transaction, fate_of
from dbos_tui.model.errors import CommitUnknown, InspectorError, QueryFailed, Unreachable
from dbos_tui.model.results import Outcome, Result

# Longer than the server lets an abandoned transaction of ours stay open.
READ_BACK_SECONDS = 12.0
_READ_BACK_PAUSE_SECONDS = 0.2
# SQLite does not queue writers: one that waits looks again every 0.1s, and gives up after 5.
_SQLITE_TURN_SECONDS, _SQLITE_REST_SECONDS = 1.0, 0.15


class _InDoubt(InspectorError):
    """A commit may or may not have happened, and reading back could not tell."""


def apply_plan(
    db: Connection,
    plan: Plan,
    recorder: Recorder,
    progress: Callable[[int], None],
    should_stop: Callable[[], bool],
) -> list[Result]:
    results = {result.target: result for result in plan.targets}
    recorded: set[Result] = set()
    finished, rested_at, unreached = 0, time.monotonic(), "stopped before it was reached"
    for batch in plan.batches():
        if should_stop():
            break
        try:
            applied = _commit(db, batch)
        except InspectorError as error:
            reason = str(error) if isinstance(error, _InDoubt) else f"not applied: {error}"
            results |= {target: Result(target, Outcome.FAILED, reason) for target in batch.targets}
            unreached = "not reached, since an earlier batch failed"
            break
        results |= {result.target: result for result in applied}
        finished += len(batch.targets)
        try:
            recorder.add(applied)
        except LogUnusable as error:
            results |= {result.target: replace(result, reason=str(error)) for result in applied}
            unreached = "not reached, since the action log cannot be written"
            break
        recorded.update(applied)
        progress(finished)
        if not db.dialect.is_postgres and time.monotonic() - rested_at > _SQLITE_TURN_SECONDS:
            time.sleep(_SQLITE_REST_SECONDS)
            rested_at = time.monotonic()
    final = [
        Result(result.target, Outcome.SKIPPED, unreached) if result.outcome is Outcome.PLANNED else result
        for result in results.values()
    ]
    # The writes are made and recorded: trouble from here on must not hide their results.
    with suppress(LogUnusable):
        recorder.add([result for result in final if result not in recorded])
    with suppress(InspectorError):
        final = plan.afterwards(db, final) if plan.afterwards else final
    return final


def _commit(db: Connection, batch: Batch) -> list[Result]:
    _ = db.schema  # read again after a lost connection, and not while holding locks
    try:
        with db.driver.writing():
            applied = batch.apply(db)
            transaction = current_transaction(db)
    except CommitUnknown as lost:
        wrote = not applied or any(result.outcome in (Outcome.DONE, Outcome.PLANNED) for result in applied)
        if wrote and not _landed(db, batch, transaction, lost):
            raise Unreachable(f"{lost}; reading back shows that it was rolled back") from None
    return applied


def _landed(db: Connection, batch: Batch, transaction: int | None, lost: CommitUnknown) -> bool:
    """The commit may still be on its way, so the rows prove nothing until the transaction has ended."""
    deadline = time.monotonic() + READ_BACK_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unreachable, QueryFailed):
            fate = fate_of(db, transaction)
            if fate == "aborted":
                return False
            if fate != "in progress":
                landed = batch.landed(db)
                if landed or fate is None:
                    return landed
                break
        time.sleep(_READ_BACK_PAUSE_SECONDS)
    raise _InDoubt(f"may or may not have been applied: {lost}, and reading back could not tell")
