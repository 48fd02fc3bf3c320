"""The text of a plan, as an action's dialog shows it."""

from collections.abc import Collection, Iterator, Sequence

from dbos_tui.actions.declaration import Action, Plan
from dbos_tui.model.hazards import blocking
from dbos_tui.model.words import listed_briefly
from dbos_tui.present.hazards import HazardGroup, hazard_groups
from dbos_tui.present.plans import allowed_hazards, target_lines
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.dialogs.hazard_choices import MOST_CHOICES
from dbos_tui.tui.kit.notes import Notes, Paragraph

# The labels of the facts that decide nothing, and are shown only after "More".
LESSER_FACTS = frozenset(
    {"By", "Class", "ID", "New ID", "Owner", "Partition", "Queue", "Status", "Stored as"}
)


class PlanNotes(Notes, can_focus=False):
    """The text of a plan. It never takes the focus from the fields; the page keys scroll it."""

    def scroll_pages(self, pages: int) -> None:
        self.cursor = self.bottom - 1 if pages > 0 else self.top
        self.action_page(pages)


def plan_notes(
    action: Action, plan: Plan, in_fields: Collection[tuple[str, str]], *, in_full: bool
) -> Iterator[Paragraph]:
    """Yield a plan's headline, targets, warnings and facts, except the facts that are `in_fields`."""
    groups = hazard_groups(plan.targets)
    all_skipped = bool(groups) and not plan.planned and not plan.objection
    headline = plan.headline
    if all_skipped and action.many:  # the plan's own headline counts only the safe targets
        headline = f"{action.verb} {listed_briefly([each.target for each in plan.targets])}"
    yield Paragraph("", sentence(headline), Tone.STRONG, wide=True)
    if all_skipped and len(plan.targets) == 1:
        yield from (Paragraph(each.kind, sentence(str(each)), Tone.WARN) for each, _ in groups[:MOST_CHOICES])
        yield from _advice(groups)
        return
    yield from (Paragraph(label, text) for label, text in target_lines(plan.targets, action.verb))
    if len(plan.targets) == 1 and plan.planned:  # a hazard that holds back a part of the work, as in a prune
        yield from (Paragraph(each.kind, sentence(str(each))) for each in blocking(plan.hazards))
    yield from _advice(groups)
    for warning in plan.warnings:
        yield Paragraph("", f"! {sentence(warning)}", Tone.WARN, wide=True)
    for label, text in (*plan.facts, *allowed_hazards(plan.targets)):
        if (label, text) not in in_fields and (in_full or label not in LESSER_FACTS):
            yield Paragraph(label, text)


def _advice(groups: Sequence[HazardGroup]) -> Iterator[Paragraph]:
    """Yield a "What to do" note for each piece of advice on a hazard that is not a command, such as
    waiting.
    """
    ways = (way for hazard, _ in groups[:MOST_CHOICES] for way in hazard.ways if not way.is_command)
    return (Paragraph("What to do", sentence(each)) for each in dict.fromkeys(way.condition for way in ways))
