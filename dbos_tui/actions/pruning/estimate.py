"""Counts what a prune would delete, for its plan: exactly where that is affordable, else from a sample."""

from collections import Counter
from dataclasses import dataclass

from dbos_tui.actions.pruning.families import ClassifiedPage, PruneScan
from dbos_tui.actions.pruning.references import References
from dbos_tui.actions.pruning.relatives import IDS_PER_READ
from dbos_tui.actions.pruning.schedule_order import ScheduleOrder
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.retention import prunable
from dbos_tui.db.queries.retention.storage import workflows_to_scan
from dbos_tui.model.notes import Note, sampled
from dbos_tui.model.retention import Blocker, KeepReason, Retention

EXACT_WORKFLOWS = 20_000
SAMPLED_WORKFLOWS = 4_000
MOST_COUNTED = 2_000_000
MOST_UNFINISHED = 20_000  # of each status; the run itself reads all


@dataclass(frozen=True)
class PruneEstimate:
    """The counts of workflows that a prune would delete and spare."""

    old: int  # the workflows created before the cutoff, which the run looks at
    weight: float  # how many workflows each one below stands for
    going: dict[str, str]  # statuses by ID
    spared: Counter[KeepReason]
    blocked: Counter[Blocker]
    notes: list[Note]


def estimate_prune(db: Connection, rule: Retention) -> PruneEstimate:
    """Count the workflows that this retention rule would delete and spare, without writing."""
    references = References(db, MOST_UNFINISHED)
    walk = PruneScan(db, rule, references, ScheduleOrder(db))
    old, weight = prunable.count_old(db, rule, MOST_COUNTED), 1.0
    if old <= EXACT_WORKFLOWS:
        pages = list(iter(lambda: walk.next_page(IDS_PER_READ), None))
    else:
        page, old, weight = _classify_matches_or_sample(db, rule, walk, old)
        pages = [page]
    notes = list(walk.unsearched.notes)
    if not references.is_complete:
        notes.append(
            sampled("the plan read only some unfinished workflows; the run may spare more for the rest")
        )
    return PruneEstimate(
        old,
        weight,
        {each: status for page in pages for each, status in page.going.items()},
        sum((page.spared for page in pages), Counter[KeepReason]()),
        sum((page.blocked for page in pages), Counter[Blocker]()),
        notes,
    )


def _classify_matches_or_sample(
    db: Connection, rule: Retention, walk: PruneScan, old: int
) -> tuple[ClassifiedPage, int, float]:
    """Classify every match if there are few, else a sample.

    Return that, the count of old workflows, and how many workflows each classified one stands for.
    """
    portion = workflows_to_scan(db)
    share = min(SAMPLED_WORKFLOWS * portion.weight / old, 1)
    sample = prunable.read_sample(db, rule, portion, share)
    if old == MOST_COUNTED:
        old = max(old, round(len(sample) * portion.weight / share))
    weight = old / max(len(sample), 1)
    matching = sum(member.standing != prunable.NOT_MATCHED for member in sample.values())
    are_few = matching * weight <= EXACT_WORKFLOWS and portion.weight == 1
    if are_few and (matches := prunable.read_matches(db, rule, 2 * EXACT_WORKFLOWS)) is not None:
        return walk.classify_sample(matches), old, 1
    return walk.classify_sample(sample), old, weight
