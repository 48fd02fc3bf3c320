"""Carries out a prune, computing each transaction when its turn comes."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from dbos_tui.actions.declaration import Batch, DeferredBatches
from dbos_tui.actions.pruning.export_files import ArchiveWriter
from dbos_tui.actions.pruning.families import ClassifiedPage, Family, PruneScan
from dbos_tui.actions.pruning.recheck import PruneRecheck
from dbos_tui.actions.pruning.references import References
from dbos_tui.actions.pruning.schedule_order import ScheduleOrder
from dbos_tui.db.connection import Connection
from dbos_tui.db.driver import driver_for
from dbos_tui.db.queries.retention import prunable
from dbos_tui.db.queries.retention.orphans import next_orphans, orphan_tables
from dbos_tui.db.queries.retention.prunable import PruneCandidate
from dbos_tui.db.queries.retention.storage import total_usage
from dbos_tui.db.writes import pruning
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.export import MOST_BYTES
from dbos_tui.model.groups import in_groups
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.retention import KeepReason, Retention, StorageUsage
from dbos_tui.model.scope import Scope
from dbos_tui.model.target import Target
from dbos_tui.model.times import SECOND
from dbos_tui.model.words import count_of, listed

LEAST_BATCH, FIRST_BATCH, LARGEST_BATCH = 20, 200, 20_000
# Postgres locks only the rows that go, and SQLite the whole file.
POSTGRES_SECONDS, SQLITE_SECONDS = 1.0, 0.4
BYTES_PER_FILE = 10_000_000
LARGEST_SAVED_FAMILY = MOST_BYTES // 2  # in bytes, which JSON may double

# The reasons to spare a workflow that a sampled plan may not have shown.
_NOTABLE = (KeepReason.MAY_BE_LISTED, KeepReason.ABOVE_STAYING_RUN, KeepReason.HUGE_FAMILY, KeepReason.IN_USE)
_UNFINISHED = "it did not finish; run it again for the rest"


@dataclass(frozen=True)
class PruneJob:
    """The settings of one prune: what to delete, and where to save it first."""

    target: str  # names the one result
    database: Target | None
    rule: Retention | None
    orphans_of: Scope | None
    folder: Path | None
    largest_batch: int


class _BatchSizer:
    """Adapts the size of a batch to the time that earlier ones took, so that transactions stay short."""

    def __init__(self, db: Connection, largest: int) -> None:
        self._largest = largest
        self._target_seconds = POSTGRES_SECONDS if db.dialect.is_postgres else SQLITE_SECONDS
        self.size = min(FIRST_BATCH, largest)

    def adjust(self, taken: int, seconds: float) -> None:
        """Adjust the size after `taken` items took `seconds`. A small batch counts only if it was slow."""
        if 2 * taken >= self.size or (taken and seconds > self._target_seconds):
            fitting = round(taken * self._target_seconds / max(seconds, 1e-3))
            self.size = min(max(fitting, LEAST_BATCH), 2 * self.size, self._largest)


def _pages(
    make_scan: Callable[[Connection], PruneScan], largest: int, db: Connection
) -> Iterator[ClassifiedPage]:
    """Yield classified pages of old workflows, sized by how long they take to read.

    They do not share the deletes' sizer, since a page of spared workflows says nothing of deleting.
    """
    walk, sizer = make_scan(db), _BatchSizer(db, largest)
    while True:
        began = time.monotonic()
        if (page := walk.next_page(sizer.size)) is None:
            return
        sizer.adjust(page.looked_at, time.monotonic() - began)
        yield page


def _prefetched(
    database: Target, pages_on: Callable[[Connection], Iterator[ClassifiedPage]]
) -> Iterator[ClassifiedPage]:
    """Yield pages, reading the next on a connection of its own while the caller deletes the current one."""
    with closing(driver_for(database, "read")) as driver, ThreadPoolExecutor(1) as reader:
        pages = pages_on(Connection(driver))
        coming = reader.submit(next, pages, None)
        while page := coming.result():
            coming = reader.submit(next, pages, None)
            yield page


class PruneRun:
    """One prune in progress: it produces the batches, and counts what they delete and spare."""

    def __init__(self, job: PruneJob) -> None:
        self._job = job
        self._start()

    def _start(self) -> None:
        self._workflows = self._orphans = self._contested_orphans = 0
        self._spared: Counter[KeepReason] = Counter()
        self._saver: ArchiveWriter | None = None
        self._failure: InspectorError | None = None
        self._last_deleted: Sequence[str] = ()  # what the last transaction deleted
        self._last_orphan_rows = 0
        self._rolled_back = False
        self._groups_to_retry: list[list[Family]] = []  # what the last transaction left to be tried again
        self._seconds = 0.0  # of its own work, without the wait for others

    def batches(self) -> Iterator[Batch | DeferredBatches]:
        self._start()
        # Log a failure first, which remains if the run is cut short. The last batch replaces it.
        yield Batch((), lambda db: [Result(self._job.target, Outcome.FAILED, _UNFINISHED)], bool)
        yield DeferredBatches((), self._all_batches)

    def explain(self, db: Connection, results: list[Result]) -> list[Result]:
        """Add to each failed result its cause and how much was deleted, since earlier batches stay
        applied.
        """

        def explained(result: Result) -> Result:
            cause = self._failure or ("stopped" if result.reason == _UNFINISHED else result.reason)
            return replace(result, reason=f"{cause}; so far it {self._deleted()}; run it again for the rest")

        return [explained(each) if each.outcome is Outcome.FAILED else each for each in results]

    def _all_batches(self, db: Connection) -> Iterator[Batch]:
        """Yield the batches that delete old workflows, then those for orphans, then one that gives the
        result.
        """
        job, began = self._job, db.now()
        self._saver = ArchiveWriter(job.folder, began) if job.folder else None
        try:
            if job.rule:
                yield from self._old_workflows(db, job.rule)
            if job.orphans_of:
                yield from self._orphaned_rows(db, job.orphans_of)
        except InspectorError as error:
            self._failure = error
            raise
        if self._workflows and not db.dialect.is_postgres:
            time.sleep(pruning.FORK_SECONDS)  # let a waiting fork commit, so that it is reported
        yield Batch([job.target], partial(self._finish, began), lambda db: True)

    def _batch(self, write: Callable[[Connection], object], work: int) -> Batch:
        def apply(db: Connection) -> list[Result]:
            self._last_deleted, self._last_orphan_rows, self._rolled_back, self._seconds = (), 0, False, 0.0
            write(db)
            return []

        return Batch([self._job.target], apply, self._is_gone, work=work)

    def _is_gone(self, db: Connection) -> bool:
        """Return whether the workflows of the last transaction are deleted, which shows that it committed."""
        return not (self._job.rule and prunable.read_candidates(db, self._job.rule, self._last_deleted))

    def _old_workflows(self, db: Connection, rule: Retention) -> Iterator[Batch]:
        deleting = _BatchSizer(db, self._job.largest_batch)
        references, order = References(db), ScheduleOrder(db)
        recheck = PruneRecheck(rule, references, order)
        pages = partial(_pages, lambda on: PruneScan(on, rule, references, order), self._job.largest_batch)
        # On SQLite, a reader and a writer would only wait for each other.
        second_database = self._job.database if db.dialect.is_postgres else None
        for page in _prefetched(second_database, pages) if second_database else pages(db):
            self._spared += page.spared
            yield from self._page_batches(db, page, recheck, deleting)

    def _page_batches(
        self, db: Connection, page: ClassifiedPage, recheck: PruneRecheck, deleting: _BatchSizer
    ) -> Iterator[Batch]:
        """Yield the batches that delete one page's families, splitting groups that are too large or
        contended.
        """
        unreported, unaccounted = page.looked_at, len(page.members)
        waiting = list(in_groups(page.families, deleting.size, len))[::-1] or [[]]
        while waiting:
            group = recheck.without_gaps(waiting.pop())
            ids = _ids_of(group)
            usage = total_usage(db, ids) if self._saver else StorageUsage()
            if len(group) > 1 and (len(ids) > 2 * deleting.size or usage.bytes > BYTES_PER_FILE):
                waiting += _halves(group)
                continue
            if usage.bytes > LARGEST_SAVED_FAMILY:
                self._spared[KeepReason.HUGE_FAMILY] += len(ids)
                unaccounted -= len(ids)
                recheck.note_staying(ids)
                continue
            # Before the transaction, which could not stay open for as long as a large family takes.
            if self._saver and ids:
                self._saver.save(db, ids)
            share = min(len(ids), unreported) if waiting else unreported
            self._groups_to_retry = []
            yield self._batch(partial(self._delete, recheck, group, page.members, usage), share)
            unreported -= share
            unaccounted -= len(self._last_deleted)
            self._workflows += len(self._last_deleted)
            deleting.adjust(len(self._last_deleted), self._seconds)
            if self._saver and ids and not self._last_deleted:
                self._saver.delete_last_file()
            waiting += self._groups_to_retry
        self._spared[KeepReason.IN_USE] += unaccounted

    def _delete(
        self,
        recheck: PruneRecheck,
        group: list[Family],
        members: Mapping[str, PruneCandidate],
        saved: StorageUsage,
        db: Connection,
    ) -> None:
        """Delete the families that pass the recheck, or leave smaller groups of them in
        `_groups_to_retry`.
        """
        if not group:
            return
        pruning.begin(db)
        going = recheck.lock(db, group, members)
        if not going or (self._saver and len(going) < len(group)):
            self._groups_to_retry = [going] if going else []  # to be saved anew, without those that stay
            return
        began, ids = time.monotonic(), _ids_of(going)
        if not self._saver or total_usage(db, ids) == saved:  # else one gained a row, which the file lacks
            pruning.delete_locked_workflows(db, {each: members[each].place for each in ids})
            self._seconds = time.monotonic() - began
            if pruning.no_session_is_waiting(db):
                self._last_deleted = ids
                return
            pruning.roll_back(db)
        if len(going) > 1:
            self._groups_to_retry = _halves(going)
        else:
            recheck.note_staying(ids)

    def _orphaned_rows(self, db: Connection, scope: Scope) -> Iterator[Batch]:
        for shape in orphan_tables(db):
            sizer, after, is_first = _BatchSizer(db, self._job.largest_batch), None, True
            while is_first or after is not None:
                (ids, after), is_first = next_orphans(db, shape, after, sizer.size), False
                yield self._batch(partial(self._delete_orphans, scope, ids), sizer.size * (after is not None))
                self._orphans += self._last_orphan_rows
                self._contested_orphans += self._rolled_back
                sizer.adjust(sizer.size, self._seconds)

    def _delete_orphans(self, scope: Scope, ids: list[str], db: Connection) -> None:
        """Delete the orphaned rows of these IDs, and roll back if such a workflow is being created."""
        if not ids:
            return
        pruning.begin(db)
        began = time.monotonic()
        rows = pruning.delete_orphans(db, ids, scope)
        self._seconds = time.monotonic() - began
        if not rows or pruning.no_id_is_reused(db, ids):
            self._last_orphan_rows = rows
        else:
            pruning.roll_back(db)
            self._rolled_back = True

    def _deleted(self) -> str:
        """Return the totals so far as text, such as "deleted 3 workflows"."""
        counts = [count_of(self._workflows, "workflow")] * bool(self._job.rule)
        counts += [count_of(self._orphans, "orphaned row")] * bool(self._job.orphans_of)
        return f"deleted {' and '.join(counts)}"

    def _finish(self, began: int, db: Connection) -> list[Result]:
        """Return the prune's one result, which says what was deleted, saved and spared."""
        said = [self._deleted()]
        if self._saver and self._saver.files:
            said.append(f"saved {count_of(self._saver.files, 'file')} in {self._saver.folder}")
        if spared := self._spared.total():
            notable = [f"{self._spared[why]:,} {why}" for why in _NOTABLE if self._spared[why]]
            said.append(f"spared {spared:,}" + f", with {' and '.join(notable)}" * bool(notable))
        if self._contested_orphans:
            said.append("left some orphans, since workflows were being created: run it again")
        # A fork may have begun just before the run, and SQLite dates it to the second.
        if self._workflows and (forks := prunable.forks_without_original(db, began - 2 * SECOND, 100)):
            said.append(
                f"forked while the original was being deleted, so its steps may be missing: {listed(forks)}"
            )
        return [Result(self._job.target, Outcome.DONE, "; ".join(said))]


def _ids_of(group: list[Family]) -> list[str]:
    return [each for family in group for each in family]


def _halves(group: list[Family]) -> list[list[Family]]:
    """Return the two halves of a group, the later one first, so that a stack gives the earlier one first."""
    return [group[len(group) // 2 :], group[: len(group) // 2]]
