"""The targets of a plan, or its results, in a few lines."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from dbos_tui.model.results import Outcome, Result, Skip
from dbos_tui.model.words import sampled

MOST_REASONS = 5


def tally(results: Sequence[Result], planned: str = Outcome.PLANNED) -> str:
    counts = Counter(result.outcome for result in results)
    words = {outcome: planned if outcome is Outcome.PLANNED else outcome for outcome in Outcome}
    return ", ".join(f"{counts[outcome]:,} {word}" for outcome, word in words.items() if counts[outcome])


def flags_for(options: Mapping[str, object]) -> list[str]:
    """Return command-line flags for options that are given by flag name. A list repeats its flag."""
    flags = []
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                flags.append(f"--{name}" if value is True else f"--{name}={value}")
    return flags


def _rule_of(reason: str | None) -> str:
    return reason.rule if isinstance(reason, Skip) else reason or ""


def sample_of(targets: Sequence[Result]) -> list[tuple[str, str]]:
    """Labelled lines: some of what is planned, then what is left out, by reason."""
    if len(targets) == 1 and targets[0].outcome is Outcome.PLANNED:
        return []
    if len(targets) == 1:
        return [("Skips", f"{targets[0].target}: {targets[0].reason}")]
    planned, left_out = [], defaultdict(list)
    for result in targets:
        if result.outcome is Outcome.PLANNED:
            planned.append(result.target)
        else:
            left_out[_rule_of(result.reason)].append(result.target)
    lines = [(f"Takes {len(planned):,}", sampled(planned))] if planned else []
    reasons = sorted(left_out.items(), key=lambda entry: -len(entry[1]))
    lines += [(f"Skips {len(ids):,}", f"{why}: {sampled(ids)}") for why, ids in reasons[:MOST_REASONS]]
    if others := sum(len(ids) for _, ids in reasons[MOST_REASONS:]):
        lines.append((f"Skips {others:,}", "for other reasons"))
    return lines
