"""Decides which old workflows a prune deletes, page by page. A family is deleted whole or not at all.

A family is the workflows that are linked as parent and child, or as original and fork.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from dbos_tui.actions.pruning.references import References
from dbos_tui.actions.pruning.relatives import RelativeReader
from dbos_tui.actions.pruning.schedule_order import ScheduleOrder
from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.retention import prunable
from dbos_tui.db.queries.retention.prunable import NOT_MATCHED, PRUNABLE, Link, Position, PruneCandidate
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.model.notes import Unsearched
from dbos_tui.model.retention import Blocker, KeepReason, Retention
from dbos_tui.reads.workflows.payload_search import rows_matching_payloads

LARGEST_FAMILY = 50_000
MOST_LATE_TICKS = 100_000

_OWN_REASONS = {
    prunable.UNFINISHED: KeepReason.UNFINISHED,
    prunable.AWAITS_ARCHIVE: KeepReason.AWAITS_ARCHIVE,
    prunable.UNCLAIMED: KeepReason.UNCLAIMED,
    prunable.RATE_LIMITED: KeepReason.RATE_LIMIT,
}

Family = list[str]


@dataclass
class ClassifiedPage:
    """One page of old workflows, split into those that a prune deletes and those that it spares.

    `families` are the groups of related workflows to delete, including their members from later pages.
    """

    looked_at: int
    families: list[Family] = field(default_factory=list)  # a schedule's ticks come oldest first
    members: dict[str, PruneCandidate] = field(default_factory=dict)  # of those families
    # The rest count only the page itself.
    going: dict[str, str] = field(default_factory=dict)  # statuses by ID
    spared: Counter[KeepReason] = field(default_factory=Counter)
    blocked: Counter[Blocker] = field(default_factory=Counter)  # also where the hazard is allowed


class _Families:
    """Workflows grouped into families, with the reason why each spared family stays.

    Most workflows have no relative, and get no entry.
    """

    def __init__(self) -> None:
        self._families: dict[str, Family] = {}
        self.reasons: dict[str, KeepReason] = {}  # by a family's first member

    def of(self, workflow_id: str) -> Family:
        """Return the IDs in this workflow's family, including its own."""
        return self._families.get(workflow_id) or [workflow_id]

    def first_of(self, workflow_id: str) -> str:
        """Return the ID that identifies this workflow's family."""
        return self._families[workflow_id][0] if workflow_id in self._families else workflow_id

    def why_kept(self, workflow_id: str) -> KeepReason | None:
        return self.reasons.get(self.first_of(workflow_id))

    def keep(self, workflow_id: str, reason: KeepReason) -> None:
        """Spare this workflow's whole family. An earlier reason wins."""
        self.reasons.setdefault(self.first_of(workflow_id), reason)

    def join(self, one: str, other: str) -> None:
        """Merge the families of two workflows. If either was spared, the merged family is."""
        small, large = sorted((self.of(one), self.of(other)), key=len)
        if small[0] == large[0]:
            return
        self._families |= dict.fromkeys((large[0], *small), large)
        large += small
        if reason := self.reasons.pop(small[0], None):
            self.keep(one, reason)
        if len(large) > LARGEST_FAMILY:
            self.keep(one, KeepReason.HUGE_FAMILY)


class PruneScan:
    """Reads old workflows in order of creation, and decides which families (related workflows) to delete.

    A family is deleted when its first member is met, so a relative on an earlier page is one that stayed.
    Only decisions about later pages are remembered.
    """

    def __init__(self, db: Connection, rule: Retention, references: References, order: ScheduleOrder) -> None:
        self._db, self._rule, self._references, self._order = db, rule, references, order
        self._last_ticks: dict[str, str] = {}  # by schedule, the ID up to which its ticks have been read
        self.unsearched = Unsearched()
        self._after: Position | None = None
        self._ahead: dict[str, tuple[int, KeepReason | None]] = {}  # when it was created, and why it stays

    def next_page(self, size: int) -> ClassifiedPage | None:
        """Read and classify the next `size` old workflows. Return None after the last page."""
        page = prunable.read_page(self._db, self._rule, self._after, size)
        if not page:
            return None
        last = next(reversed(page))
        reached = page[last].created_at
        found = self._classify(page, self._late_ticks(page, reached))
        self._after = reached, last
        self._ahead = {each: known for each, known in self._ahead.items() if known[0] >= reached}
        return found

    def classify_sample(self, members: Mapping[str, PruneCandidate]) -> ClassifiedPage:
        """Classify workflows from all over the table, such as a sample, in place of reading pages."""
        schedules = {run.schedule for run in self._order.runs_among(members)}
        return self._classify(members, prunable.read_first_kept_runs(self._db, self._rule, schedules))

    def _late_ticks(self, page: Mapping[str, PruneCandidate], reached: int) -> dict[str, PruneCandidate]:
        """Return backfilled schedule runs that were due before this page's runs, but were created after
        them.

        They are classified with this page, so that a schedule's runs are deleted oldest first.
        """
        runs = self._order.runs_among(each for each, member in page.items() if member.standing == PRUNABLE)
        newest = {run.schedule: run.workflow_id for run in runs if run.is_tick}
        ranges = {
            name: (self._last_ticks.get(name, f"sched-{name}-1000"), last) for name, last in newest.items()
        }
        self._last_ticks |= newest
        late = prunable.read_backfilled_ticks(self._db, self._rule, ranges, reached, MOST_LATE_TICKS)
        if len(late) >= MOST_LATE_TICKS:  # the unread ones stay until a later page, and so must what follows
            self._order.note_staying({run.schedule: run for run in self._order.runs_among(late)}.values())
        # SQLite dates workflows to the second, so some may have been on an earlier page.
        return {
            each: member
            for each, member in late.items()
            if each not in self._ahead and (self._after is None or (member.created_at, each) > self._after)
        }

    def _classify(
        self, page: Mapping[str, PruneCandidate], older_runs: Mapping[str, PruneCandidate]
    ) -> ClassifiedPage:
        """Split a page into families to delete and workflows to spare. `older_runs` are decided with it."""
        found, grouped = ClassifiedPage(len(page)), _Families()
        taken = {each for each, (_, reason) in self._ahead.items() if reason is None and each in page}
        members = self._filter_by_payloads(
            {each: m for each, m in {**older_runs, **page}.items() if each not in taken}
        )
        self._add_relatives(grouped, members)
        runs = self._order.runs_among(members)
        if self._rule.leaves_gaps:
            self._order.note_staying(run for run in runs if grouped.why_kept(run.workflow_id))
        else:
            self._order.keep_later_ticks(
                runs, grouped.why_kept, lambda id: grouped.keep(id, KeepReason.ABOVE_STAYING_RUN)
            )
        families: dict[str, Family] = {}
        for each, member in members.items():
            first = grouped.first_of(each)
            if not (reason := grouped.reasons.get(first)):
                families.setdefault(first, []).append(each)
                found.members[each] = member
            if each not in page and member.created_at < self._rule.ended_before:
                self._ahead[each] = member.created_at, reason
        for first in (grouped.first_of(run.workflow_id) for run in runs):
            if first in families:
                families[first] = families.pop(first)  # to the end, so that a stop leaves no gap
        found.families += families.values()
        self._count(found, {each: members.get(each, member) for each, member in page.items()}, grouped)
        return found

    def _count(self, found: ClassifiedPage, page: Mapping[str, PruneCandidate], grouped: _Families) -> None:
        """Tally in `found` the page's workflows to delete and to spare, and the other workflows that
        block them.
        """
        gaps = {run.workflow_id: self._order.blocker_of(run) for run in self._order.runs_among(page)}
        for each, member in page.items():
            if member.standing in _OWN_REASONS:
                found.spared[_OWN_REASONS[member.standing]] += 1
            if member.standing != PRUNABLE:
                continue
            reason = grouped.why_kept(each)
            if reason in (None, KeepReason.ABOVE_STAYING_RUN) and (gap := gaps.get(each)):
                found.blocked[gap] += 1
            if holder := self._references.blocker_of(each, member.created_at):
                found.blocked[holder] += 1
            if not reason:
                found.going[each] = member.status
            else:
                found.spared[holder.reason if holder and not self._rule.takes_referred else reason] += 1

    def _add_relatives(self, grouped: _Families, members: dict[str, PruneCandidate]) -> None:
        """Add relatives to `members` until each family is complete, or is known to stay.

        A deleted workflow still links its children and forks, whose steps can name each other.
        """
        self._spare_families(grouped, members)
        level, seen = list(members), set(members)
        relatives = RelativeReader(self._db, self._rule, LARGEST_FAMILY)
        while level:
            reached: list[str] = []
            for links in chain([_upward_links(members, level)], relatives.children_and_forks(level)):
                unknown = {relative for _, relative in links} - seen
                seen |= unknown
                new = self._filter_by_payloads(relatives.candidates(unknown))
                members |= new
                self._spare_families(grouped, new, earlier_than=self._after)
                for one, other in links:
                    grouped.join(one, other)
                reached += unknown
            while relatives.huge:
                grouped.keep(relatives.huge.pop(), KeepReason.HUGE_FAMILY)
            level = [each for each in reached if not grouped.why_kept(each)]

    def _spare_families(
        self, grouped: _Families, members: Mapping[str, PruneCandidate], earlier_than: Position | None = None
    ) -> None:
        """Spare the family of each member that must not be deleted, or that was created before
        `earlier_than`.
        """
        for each, member in members.items():
            if each in self._ahead:
                grouped.keep(each, self._ahead[each][1] or KeepReason.IN_USE)
            elif (
                member.standing != PRUNABLE
                or (not self._rule.takes_referred and self._references.blocker_of(each, member.created_at))
                or "\0" in each  # SQLite's JSON ends an ID there
                or (earlier_than and member.created_at < earlier_than[0])
            ):
                grouped.keep(each, KeepReason.FAMILY)

    def _filter_by_payloads(self, members: dict[str, PruneCandidate]) -> dict[str, PruneCandidate]:
        """Return the members, marking those that fail the filter's terms on payloads, which SQL cannot
        test.
        """
        if not self._rule.query.searches_payloads:
            return members
        query = replace(self._rule.query, excludes_undecodable=True)
        for ids in in_batches([each for each, member in members.items() if member.standing != NOT_MATCHED]):
            rows = tuple(workflows_by_id(self._db, ids).values())
            for each in set(ids) - {
                row.id for row in rows_matching_payloads(self._db, rows, query, self.unsearched)
            }:
                members[each] = members[each]._replace(standing=NOT_MATCHED)
        return members


def _upward_links(members: Mapping[str, PruneCandidate], level: list[str]) -> list[Link]:
    """Return the ID pairs that link these workflows to their parents and originals."""
    return [
        (each, parent_or_original)
        for each in level
        if (member := members.get(each))
        for parent_or_original in (member.parent, member.original)
        if parent_or_original
    ]
