"""An enqueued workflow's place in line, and when the queue's measured rate will bring it to the front."""

from dataclasses import dataclass

from dbos_tui.diagnosis.facts import Facts, rough
from dbos_tui.diagnosis.finding import Finding, Words
from dbos_tui.diagnosis.rules.queues import effective_limits, is_built_in
from dbos_tui.model.diagnosis import Code, Evidence
from dbos_tui.model.diagnosis_facts import Line, QueueLoad
from dbos_tui.model.queue_throughput import Flow
from dbos_tui.model.resources import Limits
from dbos_tui.model.times import MINUTE
from dbos_tui.model.words import count_of, per_minute
from dbos_tui.model.workflow import Workflow

LEAST_COMPLETIONS = 3


@dataclass(frozen=True)
class Estimate:
    """When an enqueued workflow should start, and the rate that this assumes."""

    per_minute: float
    starts_in: int

    def __str__(self) -> str:
        return f"At {per_minute(self.per_minute)} a minute, it should start in about {rough(self.starts_in)}."


def estimate(workflow: Workflow, facts: Facts, line: Line, flow: Flow) -> Estimate | None:
    """Return when the workflow should start at the queue's measured rate. None if too few have completed."""
    rates, queue = flow.rates(has_backlog=True), facts.loads[workflow.queue or ""].queue
    if flow.counts(flow.since)[1] < LEAST_COMPLETIONS or not rates.completions_per_minute:
        return None
    limits = effective_limits(queue, facts.features, workflow)[0] if queue else Limits()
    # A rate limit lets work through in bursts, and a short measurement may have seen only the burst.
    allowed = (own.starts_per_minute for own in (limits, limits.of_each_partition()))
    pace = min([rates.completions_per_minute, *filter(None, allowed)])
    return Estimate(pace, round((line.ahead + 1) / pace * MINUTE))


@dataclass(frozen=True)
class BehindOthers(Finding):
    code = Code.BEHIND_OTHERS
    line: Line

    def words(self) -> Words:
        line, queue = self.line, self.workflow.queue
        first = [Evidence(f"{line.first_id} is first in line", line.first_id)] if line.first_id else []
        return Words(
            f"It is {'' if line.exact else 'about '}number {line.ahead + 1:,} in line on queue {queue},"
            f" behind {count_of(line.ahead, 'other')}.",
            [*first, Evidence("A queue starts work by priority, then by age", queue=queue)],
        )


class NextInLine(Finding):
    code, heading = Code.RUNNING, "next in line"

    def words(self) -> Words:
        name = self.workflow.queue
        stored = is_built_in(name) or self.facts.loads.get(name or "", QueueLoad(None)).queue
        limits = "No stored limit holds it back" if stored else "Its queue's limits are only in its code"
        summary = f"It is next in line on queue {name}, and should start when an executor polls."
        return Words(summary, [Evidence(limits, queue=name)])
