"""A queue on which work arrives faster than it is completed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from math import inf
from typing import NamedTuple

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.diagnosis.rules.queue_limits import (
    QueueFull,
    RateLimited,
    SlotLimit,
    limits_reached,
    partition_prefix,
)
from dbos_tui.diagnosis.rules.queues import effective_limits
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.diagnosis_facts import Cohort, QueueLoad
from dbos_tui.model.filters import quote
from dbos_tui.model.queue_throughput import Flow, Rates
from dbos_tui.model.resources import Limits
from dbos_tui.model.times import SECOND
from dbos_tui.model.words import per_minute
from dbos_tui.model.workflow import Workflow

LEAST_BACKLOG = 10
NEAR_THE_LIMIT = 0.8
LEAST_EXCESS = 0.05  # of the arrivals


def backlogs(enqueued: Sequence[Cohort], explained: Collection[str]) -> dict[str, list[Cohort]]:
    """Return, by queue, the waiting work that no other problem explains, where there is enough of it."""
    by_queue = defaultdict(list)
    for cohort in enqueued:
        if cohort.example.queue and cohort.ids[0] not in explained:
            by_queue[cohort.example.queue].append(cohort)
    return {name: own for name, own in by_queue.items() if sum(len(it.ids) for it in own) >= LEAST_BACKLOG}


def find(queue: str, waiting: Sequence[Cohort], flow: Flow, facts: Facts) -> Iterator[Problem]:
    """Yield a problem if the queue's backlog has been growing for long enough to matter."""
    least = facts.thresholds.of(queue=queue).growing_for
    if flow.growing_since is None:
        return
    first = max((each.example for each in waiting), key=facts.silence)
    came, went = flow.counts(flow.growing_since)
    rates, waited = flow.rates(has_backlog=True), facts.silence(first)
    # A busy database shows only the last moments, and then the wait at the head tells for how long.
    lasted = max(facts.now - flow.growing_since, waited if _grew_throughout(flow) else 0)
    is_behind = came - went >= max(LEAST_BACKLOG, LEAST_EXCESS * came) and waited >= least / 4
    if lasted >= least and is_behind and rates.drains_in(1) is None:
        load = facts.loads.get(queue, QueueLoad(None))
        limits = effective_limits(load.queue, facts.features, first)[0] if load.queue else Limits()
        yield _problem(facts, queue, waiting, flow, rates, _bottleneck(first, facts, load, limits, rates))


class Bottleneck(NamedTuple):
    """The limit that holds a queue's throughput down."""

    limits: Limits  # holds just that one, as a limit of the whole queue; none if none is stored
    of_partition: bool = False
    is_reached: bool = False


def _bottleneck(first: Workflow, facts: Facts, load: QueueLoad, limits: Limits, rates: Rates) -> Bottleneck:
    """Return the limit that holds the queue back. If none is reached just now, the rates decide."""
    reached = min(limits_reached(first, facts, load, limits), key=lambda each: each.precedence, default=None)
    paced = Limits(rate_limit_max=limits.rate_limit_max, rate_limit_period_sec=limits.rate_limit_period_sec)
    if isinstance(reached, RateLimited):
        paced = Limits(rate_limit_max=reached.most, rate_limit_period_sec=reached.seconds)
        return Bottleneck(paced, reached.partition is not None, True)
    if rates.completions_per_minute >= NEAR_THE_LIMIT * (paced.starts_per_minute or inf):
        return Bottleneck(paced)
    if isinstance(reached, QueueFull):
        own = Limits(reached.most) if reached.limit is SlotLimit.AT_ONCE else Limits(None, reached.most)
        return Bottleneck(own, reached.partition is not None, reached.certain)
    # Each poll refills the free slots, so short work can be bound by them and yet hold none just now.
    per_poll = rates.completions_per_minute / 60 * (limits.polling_interval_sec or 1)
    for own, of_partition in ((limits.of_each_partition(), True), (limits, False)):
        slots = own.concurrency or own.worker_concurrency
        if slots and per_poll and max(len(load.holders) + 1, 2 * per_poll) >= NEAR_THE_LIMIT * slots:
            return Bottleneck(Limits(own.concurrency, own.worker_concurrency), of_partition)
    return Bottleneck(Limits())


def _grew_throughout(flow: Flow) -> bool:
    """Return whether the backlog has grown for as far back as was read."""
    return (flow.growing_since or 0) - flow.since <= max((flow.now - flow.since) // 20, SECOND)


def _problem(
    facts: Facts, queue: str, waiting: Sequence[Cohort], flow: Flow, rates: Rates, binding: Bottleneck
) -> Problem:
    since = flow.growing_since or 0
    came, went = flow.counts(since)
    ids = tuple(each for cohort in waiting for each in cohort.ids)
    arrivals, completions = map(per_minute, (rates.arrivals_per_minute, rates.completions_per_minute))
    lasted = "at least " * _grew_throughout(flow) + rough_duration(facts.now - since)
    (limit, remedy), began = _limit(facts, queue, waiting[0].example, binding), facts.when(since)
    return Problem(
        key=f"{Code.QUEUE_GROWING} {queue}",
        code=Code.QUEUE_GROWING,
        summary=f"Queue {queue} has been growing for {lasted}: {arrivals} arrive a minute"
        f" and {completions} complete; {limit}.",
        count=len(ids),
        certain=binding.is_reached,
        evidence=(
            Evidence(f"Since {began}, {came:,} arrived and {went:,} completed", queue=queue),
            Evidence(f"The rates are those of the last {rough_duration(rates.period)}"),
        ),
        remedy=remedy,
        workflow_ids=ids,
        filter=f"status:enqueued queue:{quote(queue)}",
        count_capped=any(each.capped for each in waiting),
    )


def _limit(facts: Facts, queue: str, example: Workflow, binding: Bottleneck) -> tuple[str, Remedy]:
    """Return a phrase that names the limit, and the remedy that raises it."""
    limits, of_partition, is_reached = binding
    if limits.rate_limit_max is not None:
        seconds = limits.rate_limit_period_sec or 0
        name, flag = f"rate limit of {limits.rate_limit_max:,} per {seconds:g}s", "rate-limit=N/SECONDS"
    elif limits.concurrency is not None:
        name, flag = f"concurrency of {limits.concurrency:,}", "concurrency=N"
    elif limits.worker_concurrency is not None:
        name, flag = f"worker concurrency of {limits.worker_concurrency:,}", "worker-concurrency=N"
    else:
        return "no stored limit is reached", Remedy(
            "Add executors, or look for a limit in the application's code"
        )
    prefix = partition_prefix(example, facts) if of_partition else "--"
    whose, flag = "each partition's" if of_partition else "its", prefix + flag
    remedy = Remedy("Raise that limit, or send less work", "queue set", (queue,), blanks=(flag,))
    return f"{whose} {name} {'is' if is_reached else 'is probably'} the bottleneck", remedy
