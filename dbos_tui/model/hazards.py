"""Hazards: the ways in which an action could repeat a side effect, lose work or store a secret.

A target that meets a hazard is skipped, unless the user allows that kind or forces that ID.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from dbos_tui.model.errors import UsageError
from dbos_tui.model.words import did_you_mean


class HazardKind(StrEnum):
    """The names that `--allow` takes. docs/actions.md describes each."""

    REPEATS_EFFECTS = "repeats-effects"
    COMPENSATED = "compensated"
    DUPLICATE = "duplicate"
    MAY_BE_RUNNING = "may-be-running"
    DIVERGES = "diverges"
    OLD_FAILURE = "old-failure"
    STALE_STATE = "stale-state"
    OUTSIDE_STEPS = "outside-steps"
    FAILED_CHILD = "failed-child"
    IN_USE = "in-use"
    LEAVES_GAP = "leaves-gap"
    PLAIN_TEXT = "plain-text"
    WRONG_SHAPE = "wrong-shape"
    LOSES_TYPES = "loses-types"
    MASKED_VALUE = "masked-value"
    UNKNOWN_COLUMNS = "unknown-columns"
    UNKNOWN_VERSION = "unknown-version"
    UNKNOWN_NAME = "unknown-name"
    UNKNOWN_STEP = "unknown-step"
    LOOSENS_LIMITS = "loosens-limits"
    STRANDS_WORK = "strands-work"
    BREAKS_SCHEDULER = "breaks-scheduler"
    MERGES_APPLICATIONS = "merges-applications"


# What must be true for `--allow` to be safe, where the hazard itself says nothing more exact.
ASSUMPTIONS = {
    HazardKind.REPEATS_EFFECTS: "if those steps may happen twice",
    HazardKind.COMPENSATED: "if nothing was undone or given up",
    HazardKind.DUPLICATE: "if the work may be done twice",
    HazardKind.MAY_BE_RUNNING: "if a step may happen twice",
    HazardKind.DIVERGES: "if the new code does fit these steps",
    HazardKind.OLD_FAILURE: "if work this old is still wanted",
    HazardKind.STALE_STATE: "if newer state may be overwritten",
    HazardKind.OUTSIDE_STEPS: "if that may be repeated or lost",
    HazardKind.FAILED_CHILD: "if it can do without that child",
    HazardKind.IN_USE: "if nothing still depends on it",
    HazardKind.LEAVES_GAP: "if no backfill will cover that time",
    HazardKind.PLAIN_TEXT: "if it holds no secret",
    HazardKind.WRONG_SHAPE: "if the workflow accepts this shape",
    HazardKind.LOSES_TYPES: "if the code accepts plain JSON there",
    HazardKind.MASKED_VALUE: "if that text is the real value",
    HazardKind.UNKNOWN_COLUMNS: "if those columns may keep their defaults",
    HazardKind.UNKNOWN_VERSION: "if a process of that version will start",
    HazardKind.UNKNOWN_NAME: "if the name is right",
    HazardKind.UNKNOWN_STEP: "if it may keep every recorded step",
    HazardKind.LOOSENS_LIMITS: "if more may run at once",
    HazardKind.STRANDS_WORK: "if that work may never start",
    HazardKind.BREAKS_SCHEDULER: "if no affected scheduler is in use",
    HazardKind.MERGES_APPLICATIONS: "if the two should become one for good",
}

OptionValue = str | bool | tuple[str, ...]


@dataclass(frozen=True, slots=True)
class WayForward:
    """A suggestion for getting past a hazard, such as "if notify undid nothing: --harmless notify".

    `condition` says when it applies. With `options` alone, it is the same command with those added. With
    `action`, it is another command, on `targets` or else on the skipped target. With neither, `condition`
    is advice by itself.
    """

    condition: str  # such as "if remove_tmp undid nothing"
    options: Mapping[str, OptionValue] = field(default_factory=dict, hash=False)  # by flag name
    action: str | None = None  # such as "workflow cancel"
    targets: tuple[str, ...] = ()
    names_target: bool = False  # it is the same command, with the target's ID in place of a filter

    @property
    def is_command(self) -> bool:
        return bool(self.options or self.action or self.names_target)


@dataclass(frozen=True, slots=True)
class Hazard:
    """One harm that an action could do to one target.

    `ways` holds suggestions for getting past it, apart from `--allow`, which always applies.
    """

    kind: HazardKind
    summary: str  # what would happen, in words that are the same for every target that meets it
    evidence: str = ""  # what shows it for this target: IDs, steps and times, and never a stored value
    ways: tuple[WayForward, ...] = ()
    allowed: bool = False  # set by `Allowance.judge`
    is_repaired: bool = False  # another run has done the work or is doing it, so no override is offered

    def __str__(self) -> str:
        return f"{self.summary} ({self.evidence})" if self.evidence else self.summary


@dataclass(frozen=True, slots=True)
class Allowance:
    """The hazards that the user has accepted: some kinds for every target, and all kinds for some."""

    kinds: frozenset[HazardKind] = frozenset()
    forced_targets: frozenset[str] = frozenset()

    def allows(self, kind: HazardKind, target: str | None = None) -> bool:
        return kind in self.kinds or target in self.forced_targets

    def judge(self, hazards: Iterable[Hazard], target: str | None = None) -> tuple[Hazard, ...]:
        """Return the hazards of a target without repeats, each marked as allowed or not."""
        return tuple(dict.fromkeys(replace(each, allowed=self.allows(each.kind, target)) for each in hazards))


def blocking(hazards: Iterable[Hazard]) -> list[Hazard]:
    """Return the hazards that the user has not allowed."""
    return [hazard for hazard in hazards if not hazard.allowed]


def parse_hazard_kinds(typed: Iterable[str]) -> frozenset[HazardKind]:
    """Return the kinds that the values of `--allow` name. A value may hold several, with commas."""
    names = [name.strip().lower().replace("_", "-") for value in typed for name in value.split(",")]
    known = [kind.value for kind in HazardKind]
    for name in names:
        if name not in known:
            advice = did_you_mean(name, known, 0.6, f"choose from {', '.join(known)}")
            raise UsageError(f"--allow takes the name of a hazard, and '{name[:80]}' is none{advice}")
    return frozenset(map(HazardKind, names))
