"""The limits past which a diagnosis reports a problem. docs/troubleshooting.md lists them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dbos_tui.model.times import DAY, MINUTE

# A time further ahead than this comes from a wrong clock, or is only planned.
CLOCK_SKEW = MINUTE

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Thresholds:
    """The diagnosis limits, with overrides by workflow name and by queue. Times are milliseconds."""

    silence: int = 10 * MINUTE  # without a step, a start or any other sign of life
    silence_is_fixed: bool = False  # it was configured, so a fast workflow is not judged sooner
    grace: int = MINUTE  # for an executor to act on a deadline, a delay or a message
    schedule_grace: int = 2 * MINUTE  # executors look for schedules every 30 seconds, and add jitter
    growing_for: int = MINUTE
    look_back: int = DAY  # how long a failure, a deploy or a stopped schedule is news
    recoveries: int = 3
    least_runs: int = 20  # before a rate is believed
    error_rate: float = 0.5
    slowdown: float = 3.0
    workflows: Mapping[str, Settings] = field(default_factory=dict)
    queues: Mapping[str, Settings] = field(default_factory=dict)

    def of(self, workflow_name: str | None = None, queue: str | None = None) -> "Thresholds":
        """Return the thresholds for a workflow name and queue. The workflow's overrides win."""
        own = {**self.queues.get(queue or "", {}), **self.workflows.get(workflow_name or "", {})}
        return replace(self, **own) if own else self

    def every(self) -> list["Thresholds"]:
        """Return the general thresholds and those of each workflow or queue override."""
        return [self, *map(self.of, self.workflows), *(self.of(queue=name) for name in self.queues)]


DEFAULT_THRESHOLDS = Thresholds()
