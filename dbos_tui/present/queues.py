"""Queues as columns, as labelled facts and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from math import inf
from typing import NamedTuple

from dbos_tui.diagnosis.facts import rough_duration
from dbos_tui.model.filters import quote
from dbos_tui.model.queue_health import QueueOutlook, QueueUse, SlotHolders
from dbos_tui.model.resources import Limits, Queue
from dbos_tui.model.times import MINUTE, SECOND, iso, lifetime, period, span
from dbos_tui.model.words import count_of, short_version
from dbos_tui.model.workflow import INTERNAL_QUEUE
from dbos_tui.present.json_documents import Document
from dbos_tui.present.tables import count_cell, owner_label
from dbos_tui.text.columns import Clock, Column, Tone, Toned, fact_lines
from dbos_tui.text.safe import clip


class QueueFact(NamedTuple):
    """A labelled line about a queue, with the filter or the ID of the workflows that it describes."""

    label: str
    text: str
    filter: str | None = None
    workflow_id: str | None = None


def limits_in_words(limits: Limits) -> str:
    """Return a queue's limits as a phrase, such as "5 at once, 2 per worker", or "none"."""

    def level(own: Limits) -> str:
        parts = (
            (own.concurrency, "at once"),
            (own.worker_concurrency, "per worker"),
            (own.rate_limit_max, f"per {period(own.rate_limit_period_sec or 0)}"),
        )
        return ", ".join(f"{most} {words}" for most, words in parts if most is not None)

    whole, each = level(limits), level(limits.of_each_partition())
    partitions = f"each partition {each}" if each else "partitioned" if limits.partition_queue else ""
    return "; ".join(filter(None, (whole, partitions))) or "none"


def _limits(queue: Queue) -> Toned:
    if not queue.registered:
        return Toned("built in" if queue.name.startswith("_dbos_") else "not registered", Tone.MUTED)
    return Toned("‖ PAUSED", Tone.WARN) if queue.paused else Toned(limits_in_words(queue.limits))


def _oldest_wait(queue: Queue, clock: Clock) -> str:
    since = queue.oldest_enqueued_at
    return "" if since is None else span((clock.now - since) // 1000 * 1000 or 1000)


def _rate(per_minute: float) -> str:
    if 0 < per_minute < 0.1:
        return "<0.1"
    return f"{per_minute:,.0f}" if per_minute >= 10 else f"{round(per_minute, 1):g}"


def _rate_cell(per_minute: float | None) -> Toned:
    return Toned("?" if per_minute is None else _rate(per_minute), Tone.PLAIN if per_minute else Tone.MUTED)


def _window(row: QueueOutlook, clock: Clock) -> Toned:
    """Return the period over which a queue's arrival and completion rates were measured; blank if both
    are 0.
    """
    rates = row.rates
    has_moved = rates and (rates.arrivals_per_minute or rates.completions_per_minute)
    return Toned(rough_duration(rates.period) if rates and has_moved else "", Tone.MUTED)


def _drains(row: QueueOutlook, clock: Clock) -> Toned:
    """Return the DRAINS cell: when the queue will be empty, or why it will not."""
    queue = row.queue
    if queue.paused:
        return Toned("‖ PAUSED", Tone.WARN)
    if row.lost_pause:
        return Toned("! pause lost", Tone.WARN)
    if queue.oldest_enqueued_at is None:
        return Toned("")
    if row.drains_in is not None:
        return Toned(f"in {rough_duration(row.drains_in)}")
    if row.rates is None or queue.counts_capped:
        return Toned("?", Tone.MUTED)
    # A queue that keeps up always has something that has just arrived.
    return Toned("no", Tone.WARN if clock.now - queue.oldest_enqueued_at > MINUTE else Tone.MUTED)


QUEUE_COLUMNS: tuple[Column[QueueOutlook], ...] = (
    Column("QUEUE", lambda q, _: q.name, least=14),
    Column(
        "APP",
        lambda q, _: owner_label(q.queue.app) if q.queue.registered else "",
        least=8,
        most=24,
        drop_priority=3,
    ),
    Column("LIMITS", lambda q, _: _limits(q.queue), least=14, most=80, drop_priority=2),
    Column("ENQUEUED", lambda q, _: count_cell(q.queue.enqueued, q.queue.counts_capped), right=True),
    Column("RUNNING", lambda q, _: count_cell(q.queue.pending, q.queue.counts_capped), right=True),
    Column("IN/MIN", lambda q, _: _rate_cell(q.rates.arrivals_per_minute if q.rates else None), right=True),
    Column(
        "OUT/MIN", lambda q, _: _rate_cell(q.rates.completions_per_minute if q.rates else None), right=True
    ),
    Column("OVER", _window, right=True, drop_priority=4),
    Column("DRAINS", _drains, right=True),
    Column("OLDEST", lambda q, clock: _oldest_wait(q.queue, clock), right=True, drop_priority=1),
)


def queue_facts(row: QueueOutlook, use: QueueUse | None, clock: Clock) -> Iterator[QueueFact]:
    """Yield the labelled lines that describe a queue. Waits, slot holders and partitions need `use`."""
    queue, own = row.queue, f"queue:{quote(row.name)}"
    more = " or more" if queue.counts_capped else ""
    yield QueueFact("Limits", _rules(queue))
    if lost := row.lost_pause:
        paused = f"{lost.paused_by} paused it {rough_duration(clock.now - lost.paused_at)} ago"
        yield QueueFact(
            "Pause lost", f"{paused}, but it is running: pause it again, or resume it to accept that"
        )
    yield QueueFact("Flow", _flow(row))
    oldest = f", the oldest for {_oldest_wait(queue, clock)}" if queue.enqueued else ""
    yield QueueFact(
        "Enqueued", f"{queue.enqueued:,}{more}{oldest}", f"{own} status:enqueued" if queue.enqueued else None
    )
    if use and (waits := use.waits):
        started = f"{waits.count:,} started in the last {rough_duration(clock.now - waits.since)}"
        yield QueueFact(
            "Waiting time", f"median {lifetime(waits.median)}, P95 {lifetime(waits.p95)}, of {started}"
        )
    yield QueueFact("Running", f"{queue.pending:,}{more}", f"{own} status:pending" if queue.pending else None)
    if use is None:
        return
    for index, each in enumerate(use.holders):
        yield _holders_fact(each, "" if index else "Slots held by", own, clock)
    if use.other_holders:
        yield QueueFact("", f"{use.other_holders:,} of other kinds")
    for index, part in enumerate(use.partitions):
        counts = f"{clip(part.key, 100)}: {part.enqueued:,} enqueued, {part.pending:,} running"
        yield QueueFact("" if index else "Partitions", counts, f"{own} is:active partition:{quote(part.key)}")
    if others := use.partition_count - len(use.partitions):
        yield QueueFact("", f"and {count_of(others, 'other')} with no more work than that")


def _rules(queue: Queue) -> str:
    """Return a queue's limits, order and owner as one line."""
    if not queue.registered:
        if queue.name == INTERNAL_QUEUE:
            return "None. DBOS puts forks, resumed and scheduled workflows here."
        return "Unknown: only workflow rows name this queue."
    limits = "paused" if queue.paused else limits_in_words(queue.limits)
    order = "by priority, then oldest first"  # whatever priority_enabled says
    return f"{limits} · {order} · {f'owned by {queue.app}' if queue.app else 'unclaimed'}"


def _flow(row: QueueOutlook) -> str:
    """Return a queue's arrival and completion rates in words, and when it drains at those rates."""
    if (rates := row.rates) is None:
        return "It could not be measured from the newest workflows."
    came, went, period = rates.arrivals_per_minute, rates.completions_per_minute, rough_duration(rates.period)
    flow = f"{_rate(came)} in and {_rate(went)} out a minute" if came or went else "nothing in or out"
    if not row.queue.enqueued or row.queue.paused or row.queue.counts_capped:
        return f"{flow} over the last {period}"
    outcome = (
        "it does not drain" if row.drains_in is None else f"it drains in {rough_duration(row.drains_in)}"
    )
    return f"{flow} over the last {period}; at that rate {outcome}"


def _holders_fact(holders: SlotHolders, label: str, own: str, clock: Clock) -> QueueFact:
    """Return the line for one group of workflows that hold slots. `own` is the queue's filter."""
    name, age = clip(holders.name, 100), rough_duration(clock.now - holders.oldest_since)
    where = " on ".join(
        clip(each, 100) for each in (short_version(holders.version), holders.executor) if each
    )
    if holders.count == 1:
        text = f"{clip(holders.oldest_id, 300)} ({name}), {where}, for {age}"
        return QueueFact(label, text, workflow_id=holders.oldest_id)
    terms = {"name": holders.name, "version": holders.version, "executor": holders.executor}
    alike = " ".join(f"{key}:{quote(value or '')}" for key, value in terms.items())
    return QueueFact(
        label, f"{holders.count:,} {name}, {where}, the longest for {age}", f"{own} status:pending {alike}"
    )


def queue_detail_lines(detail: tuple[QueueOutlook, QueueUse], clock: Clock) -> list[str]:
    facts = (QueueFact("Queue", detail[0].queue.name), *queue_facts(*detail, clock))
    return fact_lines((fact.label, fact.text) for fact in facts)


def queue_json(row: QueueOutlook) -> Document:
    queue, rates = row.queue, row.rates
    return {
        "name": queue.name,
        "application_name": queue.app,
        "registered": queue.registered,
        # JSON has no such number, and null would mean no limit.
        **{name: "Infinity" if value == inf else value for name, value in asdict(queue.limits).items()},
        "enqueued": queue.enqueued,
        "pending": queue.pending,
        "oldest_enqueued_at": iso(queue.oldest_enqueued_at),
        "counts_capped": queue.counts_capped,
        "paused": queue.paused,
        "pause_lost": row.lost_pause is not None,
        "arrivals_per_minute": round(rates.arrivals_per_minute, 3) if rates else None,
        "completions_per_minute": round(rates.completions_per_minute, 3) if rates else None,
        "rates_over_seconds": rates.period / SECOND if rates else None,
        "drains_in_seconds": None if row.drains_in is None else row.drains_in / SECOND,
    }


def queue_detail_json(detail: tuple[QueueOutlook, QueueUse]) -> Document:
    row, use = detail
    waits = use.waits
    return {
        **queue_json(row),
        "waiting_time": waits
        and {"count": waits.count, "p50_ms": waits.median, "p95_ms": waits.p95, "since": iso(waits.since)},
        "partitions": list(map(asdict, use.partitions)),
        "partition_count": use.partition_count,
        "holders": [
            {
                "workflow_name": each.name,
                "application_version": each.version,
                "executor_id": each.executor,
                "count": each.count,
                "oldest_workflow_id": each.oldest_id,
                "oldest_since": iso(each.oldest_since),
            }
            for each in use.holders
        ],
    }
