"""Whether a workflow's recorded steps fit another version's code, as far as that version's runs show."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto


class Replay(StrEnum):
    """Whether a workflow's recorded steps would replay on another version."""

    MATCHES = "matches"
    DIVERGES = "diverges"
    FAILS = "fails"  # the body raised, which only a replay of the code can show
    UNKNOWN = "unknown"


class UnknownFitReason(Enum):
    """Why it is unknown whether a workflow would replay on another version."""

    NO_RUNS = auto()  # the version has not been seen to run this name
    NOT_THAT_FAR = auto()  # none of its runs that went the same way has a step there
    MAY_BE_BRANCH = auto()
    TOO_LONG = auto()
    UNREADABLE = auto()


@dataclass(frozen=True)
class StepSequence:
    """The steps that one workflow recorded."""

    workflow_id: str
    steps: Mapping[int, str]  # names by function ID, in order
    failed: frozenset[int] = frozenset()
    is_concurrent: bool = False  # some steps overlapped in time
    is_cut: bool = False  # it has more steps than were read


@dataclass(frozen=True, slots=True)
class StepDivergence:
    """The first recorded step that differs from the runs of the new version."""

    function_id: int
    recorded: str
    instead: tuple[str, ...]
    runs: int  # of the new version, that came the same way


@dataclass(frozen=True, slots=True)
class VersionFit:
    """The result of comparing a workflow's recorded steps with another version's runs, or with its code."""

    replay: Replay
    doubt: UnknownFitReason | None = None
    difference: StepDivergence | None = None
    reason_from_code: str | None = None  # where a replay gave the verdict
