"""Which old workflows go: a family at a time, found page by page with no memory of the pages before."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries import prunable
from dbos_tui.db.queries.prunable import GOES, OTHER, Link, Member, Places, Position
from dbos_tui.db.queries.workflows import workflows_by_id
from dbos_tui.model.notes import Unsearched
from dbos_tui.model.retention import Retention, Spared
from dbos_tui.payloads import decode
from dbos_tui.payloads.search import texts_in
from dbos_tui.reads.sifting import sifted

LARGEST_FAMILY = 50_000
IDS_PER_READ = 25_000  # a whole page, so that each leaf of an index is fetched once

_OWN_REASONS = {
    prunable.UNFINISHED: Spared.UNFINISHED,
    prunable.AWAITS_ARCHIVE: Spared.AWAITS_ARCHIVE,
    prunable.UNCLAIMED: Spared.UNCLAIMED,
}

Family = list[str]


def referred_to(db: Connection, changed_since: int | None = None) -> set[str]:
    """By unfinished workflows. Any text in the output of a step that names workflows counts as an ID."""
    ids, outputs = prunable.read_references(db, changed_since)
    for payload in map(decode, outputs):
        if payload.readable:
            ids.update(texts_in(payload.value))
    return ids


@dataclass
class Sorted:
    """One page's workflows. The families include their members from later pages."""

    looked_at: int
    families: list[Family] = field(default_factory=list)
    places: Places = field(default_factory=dict)  # of the families' members
    going: list[str] = field(default_factory=list)  # of the page itself
    spared: Counter[Spared] = field(default_factory=Counter)


class _Kin:
    """Workflows joined into families. Most have no relative, and get no entry."""

    def __init__(self) -> None:
        self._families: dict[str, Family] = {}
        self.reasons: dict[str, Spared] = {}  # by a family's first member

    def of(self, workflow_id: str) -> Family:
        return self._families.get(workflow_id) or [workflow_id]

    def first_of(self, workflow_id: str) -> str:
        return self._families[workflow_id][0] if workflow_id in self._families else workflow_id

    def why_kept(self, workflow_id: str) -> Spared | None:
        return self.reasons.get(self.first_of(workflow_id))

    def keep(self, workflow_id: str, reason: Spared) -> None:
        self.reasons.setdefault(self.first_of(workflow_id), reason)

    def join(self, one: str, other: str) -> None:
        small, large = sorted((self.of(one), self.of(other)), key=len)
        if small[0] == large[0]:
            return
        self._families |= dict.fromkeys((large[0], *small), large)
        large += small
        if reason := self.reasons.pop(small[0], None):
            self.keep(one, reason)
        if len(large) > LARGEST_FAMILY:
            self.keep(one, Spared.HUGE_FAMILY)


class Walk:
    """Goes through the old workflows in order of creation.

    A family goes when its first member is met, so a relative on an earlier page is one that stayed.
    Only what is already decided about later pages is carried along.
    """

    def __init__(self, db: Connection, rule: Retention) -> None:
        self._db, self._rule = db, rule
        self._referred_to = referred_to(db)
        self.unsearched = Unsearched()
        self._after: Position | None = None
        self._ahead: dict[str, tuple[int, Spared | None]] = {}  # when it was created, and why it stays

    def next_page(self, size: int) -> Sorted | None:
        page = prunable.read_page(self._db, self._rule, self._after, size)
        if not page:
            return None
        found, last = self.sort(page), next(reversed(page))
        self._after = (reached := page[last].created_at), last
        self._ahead = {each: known for each, known in self._ahead.items() if known[0] >= reached}
        return found

    def sort(self, page: Mapping[str, Member]) -> Sorted:
        found, kin = Sorted(len(page)), _Kin()
        taken = {each for each, (_, reason) in self._ahead.items() if reason is None and each in page}
        found.going += taken
        members = self._sifted({each: member for each, member in page.items() if each not in taken})
        self._gather(kin, members)
        families: dict[str, Family] = {}
        for each, member in members.items():
            first = kin.first_of(each)
            if not (reason := kin.reasons.get(first)):
                families.setdefault(first, []).append(each)
                found.places[each] = member.place
            if each not in page:
                if member.created_at < self._rule.ended_before:
                    self._ahead[each] = member.created_at, reason
            elif not reason:
                found.going.append(each)
            elif member.standing != OTHER:
                own = Spared.REFERRED_TO if each in self._referred_to else reason
                found.spared[_OWN_REASONS.get(member.standing, own)] += 1
        found.families += families.values()
        return found

    def _gather(self, kin: _Kin, members: dict[str, Member]) -> None:
        """Adds relatives to `members` until each family is whole, or is known to stay.

        One that is gone still joins its children and forks, whose steps can name each other.
        """
        self._note_stayers(kin, members)
        level, seen = list(members), set(members)
        while level:
            reached: list[str] = []
            for links in self._links(kin, members, level):
                unknown = {relative for _, relative in links} - seen
                seen |= unknown
                new = self._sifted(prunable.read_members(self._db, self._rule, unknown))
                members |= new
                self._note_stayers(kin, new, earlier_than=self._after)
                for one, other in links:
                    kin.join(one, other)
                reached += unknown
            level = [each for each in reached if not kin.why_kept(each)]

    def _note_stayers(
        self, kin: _Kin, members: Mapping[str, Member], earlier_than: Position | None = None
    ) -> None:
        for each, member in members.items():
            if each in self._ahead:
                kin.keep(each, self._ahead[each][1] or Spared.IN_USE)
            elif (
                member.standing != GOES
                or each in self._referred_to
                or "\0" in each  # SQLite's JSON ends an ID there
                or (earlier_than and member.created_at < earlier_than[0])
            ):
                kin.keep(each, Spared.FAMILY)

    def _links(self, kin: _Kin, members: Mapping[str, Member], level: list[str]) -> Iterator[list[Link]]:
        yield [
            (each, elder)
            for each in level
            if (member := members.get(each))
            for elder in (member.parent, member.original)
            if elder
        ]
        waiting = list(in_batches(level, IDS_PER_READ))
        while waiting:
            ids = waiting.pop()
            if (links := prunable.read_offspring(self._db, ids, LARGEST_FAMILY, by_steps=True)) is not None:
                yield links
            elif len(ids) > 1:
                waiting += ids[: len(ids) // 2], ids[len(ids) // 2 :]
            else:
                kin.keep(ids[0], Spared.HUGE_FAMILY)

    def _sifted(self, members: dict[str, Member]) -> dict[str, Member]:
        """SQL cannot test a filter's terms on payloads."""
        if not self._rule.query.searches_payloads:
            return members
        query = replace(self._rule.query, beyond_doubt=True)
        for ids in in_batches([each for each, member in members.items() if member.standing != OTHER]):
            rows = tuple(workflows_by_id(self._db, ids).values())
            for each in set(ids) - {row.id for row in sifted(self._db, rows, query, self.unsearched)}:
                members[each] = members[each]._replace(standing=OTHER)
        return members
