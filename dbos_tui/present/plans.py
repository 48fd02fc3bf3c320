"""Short summaries of a plan's targets and results."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dbos_tui.model.results import Outcome, Result, Skip
from dbos_tui.model.words import listed_briefly

MOST_REASONS = 5


def tally(results: Sequence[Result], planned: str = Outcome.PLANNED) -> str:
    """Return the count of each outcome, as in "3 done, 1 skipped". `planned` is the word for planned ones."""
    counts = Counter(result.outcome for result in results)
    words = {outcome: planned if outcome is Outcome.PLANNED else outcome for outcome in Outcome}
    return ", ".join(f"{counts[outcome]:,} {word}" for outcome, word in words.items() if counts[outcome])


def allowed_hazards(targets: Sequence[Result]) -> list[tuple[str, str]]:
    """Return a line for each hazard that does not block the planned targets, labelled "Allowed" or
    "Avoids".

    "Allowed" means that the user overrode the hazard, and "Avoids" that the plan works around it.
    """
    met = defaultdict(list)
    for result in (each for each in targets if each.outcome is Outcome.PLANNED):
        for hazard in result.hazards:
            met[hazard.kind, hazard.summary].append((result.target, hazard))
    return [
        (
            "Allowed" if those[0][1].allowed else "Avoids",
            f"{kind}: {those[0][1]}"
            if len(targets) == 1
            else f"{kind}: {summary}: {listed_briefly(list(dict(those)))}",
        )
        for (kind, summary), those in met.items()
    ]


def _rule_of(reason: str | None) -> str:
    return reason.rule if isinstance(reason, Skip) else reason or ""


def target_lines(targets: Sequence[Result], verb: str) -> list[tuple[str, str]]:
    """Return labelled lines with some of the planned targets, then the skipped ones grouped by reason."""
    if len(targets) == 1 and targets[0].outcome is Outcome.PLANNED:
        return []
    if len(targets) == 1:
        return [("Skip", f"{targets[0].target}: {targets[0].reason}")]
    planned, left_out = [], defaultdict(list)
    for result in targets:
        if result.outcome is Outcome.PLANNED:
            planned.append(result.target)
        else:
            left_out[_rule_of(result.reason)].append(result.target)
    lines = [(f"{verb.capitalize()} {len(planned):,}", listed_briefly(planned))] if planned else []
    reasons = sorted(left_out.items(), key=lambda entry: -len(entry[1]))
    lines += [(f"Skip {len(ids):,}", f"{why}: {listed_briefly(ids)}") for why, ids in reasons[:MOST_REASONS]]
    if others := sum(len(ids) for _, ids in reasons[MOST_REASONS:]):
        lines.append((f"Skip {others:,}", "for other reasons"))
    return lines
