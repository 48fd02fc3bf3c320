"""Steps as bars on a time axis."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dbos_tui.model import status
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.workflows.steps import StepLine
from dbos_tui.present.workflows.time_scale import SHORTEST_GAP, TimeScale, gaps_between
from dbos_tui.sdk.steps import StepKind
from dbos_tui.text.columns import Tone, Toned

WORKING, WAITING, QUEUED, WHOLE = "█", "░", "·", "━"
NOTHING_RAN, SHORTENED = "╌", "≈"
LEGEND = f"{WORKING} working  {WAITING} waiting  {QUEUED}{QUEUED} in the queue"


class BarSpan(NamedTuple):
    """A span of time, and the character with which it is drawn."""

    start: int
    end: int
    glyph: str


@dataclass(frozen=True)
class Axis:
    """The span of time that the full width of a bar stands for."""

    start: float
    end: float
    scale: TimeScale = field(default_factory=TimeScale)  # `start` and `end` are positions on it

    @classmethod
    def of(cls, workflow: Workflow, now: int, last_step_at: int = 0) -> "Axis":
        """Return the axis from a workflow's creation to its end, or to now.

        It extends to `last_step_at`, since SQLite can round a workflow's end down to before its last
        step's.
        """
        return cls(workflow.created_at, max(workflow.ended_at or now, last_step_at))

    @property
    def length(self) -> float:
        return max(self.end - self.start, 1)

    def draw(self, stretches: Sequence[BarSpan], width: int) -> str:
        """Return a bar of `width` cells. Each visible span takes at least one, and later ones draw over
        earlier.
        """
        cells = [" "] * width
        for since, until, glyph in stretches:
            start, end = self.scale.position(since), self.scale.position(until)
            if end >= self.start and start <= self.end and width:
                first = min(max(math.floor((start - self.start) / self.length * width), 0), width - 1)
                last = min(max(round((end - self.start) / self.length * width), first + 1), width)
                cells[first:last] = glyph * (last - first)
        for middle in self.scale.shortened:
            cell = math.floor((middle - self.start) / self.length * width)
            if 0 <= cell < width and cells[cell] not in (" ", WORKING):
                cells[cell] = SHORTENED
        return "".join(cells)


def last_step_at(lines: Iterable[StepLine]) -> int:
    """Return when the last step ended. Sleeps and deadlines are ignored, as their time may never have
    come.
    """
    return max((line.step.completed_at or 0 for line in lines if line.wake_at is None), default=0)


def step_spans(line: StepLine, workflow: Workflow, now: int) -> list[BarSpan]:
    """Return the spans of a step's bar: none if it has no times, or was copied from another workflow."""
    step = line.step
    if line.started_at is None or step.copied or (line.kind is StepKind.TIMEOUT and not line.unanswered):
        return []
    end = step.completed_at or line.started_at
    if line.wake_at is not None:
        end = min(line.wake_at, workflow.ended_at or now)
    began = step.started_at or line.started_at
    last = BarSpan(began, max(end, began), WAITING if line.waits else WORKING)
    earlier_attempts = [BarSpan(line.started_at, began, WAITING)] if line.started_at < began else []
    if line.retry_at is None:
        return [*earlier_attempts, last]
    backoff_end = max(min(line.retry_at, workflow.ended_at or now), last.end)
    return [BarSpan(line.started_at, backoff_end, WAITING)]


def workflow_spans(workflow: Workflow, now: int) -> list[BarSpan]:
    """Return the spans of a workflow's own bar: its time in the queue, then its time running."""
    end = workflow.ended_at or now
    if workflow.queue is None or workflow.first_started_at is None:
        never_left = workflow.queue is not None and workflow.is_active and workflow.status != status.PENDING
        return [BarSpan(workflow.created_at, end, QUEUED if never_left else WHOLE)]
    return [
        BarSpan(workflow.created_at, workflow.first_started_at, QUEUED),
        BarSpan(workflow.first_started_at, end, WHOLE),
    ]


def unexplained_gaps(lines: Sequence[StepLine], workflow: Workflow, now: int) -> list[BarSpan]:
    """Return the times between a workflow's steps in which it neither ran a step nor waited for anything."""
    if any(line.started_at is None and not line.step.copied for line in lines):
        return []  # a step without times could have filled any gap
    spans = ((each.start, each.end) for line in lines for each in step_spans(line, workflow, now))
    gaps = gaps_between(spans)
    return [BarSpan(int(start), int(end), NOTHING_RAN) for start, end in gaps if end - start >= SHORTEST_GAP]


def step_bar(line: StepLine, workflow: Workflow, axis: Axis, now: int, width: int) -> Toned:
    if line.step.copied:
        return Toned("copied", Tone.MUTED)
    tone = Tone.BAD if line.step.error else Tone.WARN if line.waits else Tone.BUSY
    return Toned(axis.draw(step_spans(line, workflow, now), width), tone)
