"""Applies a plan's batches, one transaction each, and records the outcome of every target."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from dbos_tui.actions.declaration import UNLOGGED, Batch, DeferredBatches, Plan
from dbos_tui.actions.log import LogWriter
from dbos_tui.db.connection import Connection
from dbos_tui.db.writes.transactions import current_transaction, transaction_outcome
from dbos_tui.model.errors import CommitUnknown, InspectorError, QueryFailed, Unreachable
from dbos_tui.model.results import NOT_APPLIED, NOT_REACHED, STOPPED, Outcome, Result, Skip
from dbos_tui.reads.action_log import LogUnusable

# Longer than the server lets an abandoned transaction of ours stay open.
READ_BACK_SECONDS = 12.0
_READ_BACK_PAUSE_SECONDS = 0.2
_STOP_CHECK_SECONDS = 0.1
# SQLite does not queue writers: one that waits looks again every 0.1s, and gives up after 5.
_SQLITE_WRITE_SECONDS, _SQLITE_REST_SECONDS = 1.0, 0.15


class _InDoubt(InspectorError):
    """A commit may or may not have happened, and reading back could not tell."""


class _PlanRun:
    """The state of one plan while it is applied: each target's result so far, and which are logged."""

    def __init__(self, db: Connection, plan: Plan, recorder: LogWriter) -> None:
        self._db, self._plan, self._recorder = db, plan, recorder
        self.results = {result.target: result for result in plan.targets}
        self.finished = 0
        self.has_written = False
        self._recorded: set[Result] = set()

    def batches(self, work: Iterable[Batch | DeferredBatches]) -> Iterator[Batch]:
        """Yield the batches in order, expanding each deferred one when its turn comes."""
        for each in work:
            if isinstance(each, Batch):
                yield each
                continue
            try:
                yield from self.batches(each.batches(self._db))
            except InspectorError as error:
                self._fail_deferred(each.targets, error)
                raise

    def apply_batch(self, batch: Batch) -> None:
        """Commit one batch and log its results. If it fails, mark its targets as failed and raise."""
        try:
            applied = self._commit(batch)
        except InspectorError as error:
            reason = str(error) if isinstance(error, _InDoubt) else f"{NOT_APPLIED}: {error}"
            self._set(Result(target, Outcome.FAILED, reason) for target in batch.targets)
            raise
        self._set(applied)
        self.finished += len(batch.targets) if batch.work is None else batch.work
        try:
            self._recorder.add(applied)
        except LogUnusable as error:
            done = (result for result in applied if result.outcome is Outcome.DONE)
            self._set(replace(result, reason=Skip(UNLOGGED, error)) for result in done)
            raise
        self._recorded.update(self.results[each.target] for each in applied)

    def close(self, unreached: str) -> list[Result]:
        """Return and log the final results. Targets that were not reached are skipped, with `unreached`
        as the reason.
        """
        self._set(
            [
                Result(result.target, Outcome.SKIPPED, unreached)
                for result in self.results.values()
                if result.outcome is Outcome.PLANNED
            ]
        )
        final = list(self.results.values())
        # The writes are made and recorded: trouble from here on must not hide their results.
        with suppress(LogUnusable):
            self._recorder.add([result for result in final if result not in self._recorded])
        with suppress(InspectorError):
            final = self._plan.afterwards(self._db, final) if self._plan.afterwards else final
        return final

    def _set(self, results: Iterable[Result]) -> None:
        """Store these results, keeping the hazards that the plan found for their targets."""
        for result in list(results):
            planned = self.results.get(result.target)
            self.results[result.target] = result.with_hazards(planned.hazards) if planned else result

    def _fail_deferred(self, targets: Iterable[str], error: InspectorError) -> None:
        """Mark targets as failed when their follow-up batch could not run, saying whether the earlier
        write was applied.
        """
        how_far = {Outcome.PLANNED: NOT_APPLIED, Outcome.DONE: "applied, but not finished"}
        self._set(
            Result(target, Outcome.FAILED, f"{how_far[outcome]}: {error}")
            for target in targets
            if (outcome := self.results[target].outcome) in how_far
        )

    def _commit(self, batch: Batch) -> list[Result]:
        """Apply a batch in one transaction. If the commit's answer is lost, read back whether it happened."""
        db = self._db
        _ = db.schema  # read again after a lost connection, and not while holding locks
        try:
            with db.driver.writing():
                applied = batch.apply(db)
                changed = [each for each in applied if each.outcome in (Outcome.DONE, Outcome.PLANNED)]
                self._recorder.announce(changed)
                transaction = current_transaction(db)
        except CommitUnknown as lost:
            if (changed or not applied) and not _landed(db, batch, transaction, lost):
                raise Unreachable(f"{lost}; reading back shows that it was rolled back") from None
        self.has_written |= bool(changed or not applied)
        return applied


def apply_plan(
    db: Connection,
    plan: Plan,
    recorder: LogWriter,
    progress: Callable[[int], None],
    should_stop: Callable[[], bool],
) -> list[Result]:
    """Apply the plan's batches until one fails or `should_stop` is true, and return each target's result."""
    run, rested_at = _PlanRun(db, plan, recorder), time.monotonic()
    try:
        for batch in run.batches(plan.batches()):
            if should_stop():
                break
            run.apply_batch(batch)
            progress(min(run.finished, plan.work - 1) if plan.work else run.finished)
            if batch.work is not None:
                _pause(plan.pause_seconds, should_stop)
            if not db.dialect.is_postgres and time.monotonic() - rested_at > _SQLITE_WRITE_SECONDS:
                time.sleep(_SQLITE_REST_SECONDS)
                rested_at = time.monotonic()
        else:
            if plan.work:
                progress(plan.work)
    except LogUnusable as error:
        results = run.close(f"{NOT_REACHED}, since the action log cannot be written")
        if not run.has_written:
            raise LogUnusable(f"nothing was changed: {error}") from None
        return results
    except InspectorError:
        return run.close(f"{NOT_REACHED}, since an earlier batch failed")
    return run.close(STOPPED)


def _pause(seconds: float, should_stop: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0 and not should_stop():
        time.sleep(min(left, _STOP_CHECK_SECONDS))


def _landed(db: Connection, batch: Batch, transaction: int | None, lost: CommitUnknown) -> bool:
    """Return whether a batch was committed after its answer was lost, or raise `_InDoubt`.

    The commit may still be on its way, so the rows prove nothing until the transaction has ended.
    """
    deadline = time.monotonic() + READ_BACK_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unreachable, QueryFailed):
            fate = transaction_outcome(db, transaction)
            if fate == "aborted":
                return False
            if fate != "in progress":
                landed = batch.landed(db)
                if landed or fate is None:
                    return landed
                break
        time.sleep(_READ_BACK_PAUSE_SECONDS)
    raise _InDoubt(f"may or may not have been applied: {lost}, and reading back could not tell")
