"""The hazards of a prune: which workflows hold back how many others."""

from collections import Counter
from collections.abc import Iterator

from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.retention import Blocker, KeepReason
from dbos_tui.model.words import listed

_FINISH_IT = WayForward("prune again once it has finished")
_HAZARDS = {
    KeepReason.REFERRED_TO: (
        HazardKind.IN_USE,
        "an unfinished workflow holds their IDs, and may yet read their results",
        _FINISH_IT,
    ),
    KeepReason.MAY_BE_LISTED: (
        HazardKind.IN_USE,
        "an unfinished workflow listed workflows in a form that cannot be read, and may hold their IDs",
        _FINISH_IT,
    ),
    KeepReason.ABOVE_STAYING_RUN: (
        HazardKind.LEAVES_GAP,
        "an older run of their schedule stays, so a backfill would take them for missed ticks",
        WayForward("widen the filter to take that run too, or finish or delete it"),
    ),
}


def hazards_of(blocked: Counter[Blocker], weight: float) -> Iterator[Hazard]:
    """Yield a hazard for each reason why other workflows block deletions, naming the top blockers.

    Counts from a sample are scaled up by `weight`.
    """
    about = "" if weight == 1 else "about "
    for reason, (kind, summary, way) in _HAZARDS.items():
        blockers = [
            f"{blocker.workflow_id} blocks {about}{round(count * weight):,}"
            for blocker, count in blocked.most_common()
            if blocker.reason is reason
        ]
        if blockers:
            yield Hazard(kind, summary, listed(blockers, 3), (way,))
