"""Checking a batch of families again, under lock, just before they are deleted."""

from collections.abc import Mapping
from dataclasses import dataclass

from dbos_tui.actions.pruning.families import LARGEST_FAMILY, Family
from dbos_tui.actions.pruning.references import References
from dbos_tui.actions.pruning.schedule_order import ScheduleOrder
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.retention.prunable import PruneCandidate, read_children_and_forks
from dbos_tui.db.writes.pruning import lock_prunable
from dbos_tui.model.retention import Retention


@dataclass(frozen=True)
class PruneRecheck:
    """The last check of a prune, made inside the transaction that deletes."""

    rule: Retention
    references: References
    order: ScheduleOrder

    def lock(
        self, db: Connection, group: list[Family], members: Mapping[str, PruneCandidate]
    ) -> list[Family]:
        """Lock the families, and return those that have not changed, gained a member or come into use."""
        wanted = {each: members[each].place for family in group for each in family}
        held = lock_prunable(db, self.rule, wanted)
        changed = {each for each, place in wanted.items() if held.get(each) != place}
        offspring = read_children_and_forks(db, wanted.keys(), len(wanted) + LARGEST_FAMILY, by_steps=False)
        if offspring is None:
            changed.update(wanted)
        changed.update(
            parent_or_original
            for parent_or_original, child_or_fork in offspring or ()
            if child_or_fork not in wanted
        )
        if not self.rule.takes_referred:
            self.references.refresh(db)
            changed.update(
                each for each in wanted if self.references.blocker_of(each, members[each].created_at)
            )
        return self.without_gaps(group, changed)

    def without_gaps(self, group: list[Family], staying: set[str] | None = None) -> list[Family]:
        """Return the families that can still be deleted if the workflows in `staying` are kept.

        A family is kept if it has such a workflow, or a schedule's run that is later than a kept run.
        """
        family_of = {each: family for family in group for each in family}
        kept = {family_of[each][0] for each in staying or ()}
        if not self.rule.leaves_gaps:
            self.order.keep_later_ticks(
                self.order.runs_among(family_of),
                stays=lambda each: family_of[each][0] in kept,
                keep=lambda each: kept.add(family_of[each][0]),
            )
        return [family for family in group if family[0] not in kept]

    def note_staying(self, ids: list[str]) -> None:
        """Record that these workflows are not deleted after all, so later runs of their schedules are
        kept too.
        """
        self.order.note_staying(self.order.runs_among(ids))
