"""An enqueued workflow's place in line, and when the queue's measured rate will bring it to the front."""

from dataclasses import dataclass

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.rules.queues import effective_limits, is_built_in
from dbos_tui.model.diagnosis import Code, Evidence
from dbos_tui.model.diagnosis_facts import QueueLoad, QueuePosition
from dbos_tui.model.queue_throughput import Flow
from dbos_tui.model.resources import Limits
from dbos_tui.model.times import MINUTE
from dbos_tui.model.words import count_of, per_minute
from dbos_tui.model.workflow import Workflow

LEAST_COMPLETIONS = 3


@dataclass(frozen=True)
class StartEstimate:
    """When an enqueued workflow should start, and the rate that this assumes."""

    per_minute: float
    starts_in: int

    def __str__(self) -> str:
        wait = rough_duration(self.starts_in)
        return f"At {per_minute(self.per_minute)} a minute, it should start in about {wait}."


def estimate(workflow: Workflow, facts: Facts, line: QueuePosition, flow: Flow) -> StartEstimate | None:
    """Return when the workflow should start at the queue's measured rate. None if too few have completed."""
    rates, queue = flow.rates(has_backlog=True), facts.loads[workflow.queue or ""].queue
    if flow.counts(flow.since)[1] < LEAST_COMPLETIONS or not rates.completions_per_minute:
        return None
    limits = effective_limits(queue, facts.features, workflow)[0] if queue else Limits()
    # A rate limit lets work through in bursts, and a short measurement may have seen only the burst.
    allowed = (own.starts_per_minute for own in (limits, limits.of_each_partition()))
    pace = min([rates.completions_per_minute, *filter(None, allowed)])
    return StartEstimate(pace, round((line.ahead + 1) / pace * MINUTE))


@dataclass(frozen=True)
class BehindOthers(Finding):
    code = Code.BEHIND_OTHERS
    line: QueuePosition

    def words(self) -> FindingText:
        line, queue = self.line, self.workflow.queue
        first = [Evidence(f"{line.first_id} is first in line", line.first_id)] if line.first_id else []
        return FindingText(
            f"It is {'' if line.exact else 'about '}number {line.ahead + 1:,} in line on queue {queue},"
            f" behind {count_of(line.ahead, 'other')}.",
            [*first, Evidence("A queue starts work by priority, then by age", queue=queue)],
        )


class NextInLine(Finding):
    code, heading = Code.RUNNING, "next in line"

    def words(self) -> FindingText:
        name = self.workflow.queue
        stored = is_built_in(name) or self.facts.loads.get(name or "", QueueLoad(None)).queue
        limits = "No stored limit holds it back" if stored else "Its queue's limits are only in its code"
        summary = f"It is next in line on queue {name}, and should start when an executor polls."
        return FindingText(summary, [Evidence(limits, queue=name)])
