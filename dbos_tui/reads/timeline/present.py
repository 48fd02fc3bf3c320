"""A timeline as a chart, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from dbos_tui.model import status
from dbos_tui.model.periods import term_of, time_term
from dbos_tui.model.thresholds import CLOCK_SKEW
from dbos_tui.model.times import iso, span
from dbos_tui.model.words import short_version
from dbos_tui.present.json_documents import Document
from dbos_tui.reads.timeline.model import (
    Bucket,
    Detail,
    Event,
    EventKind,
    Timeline,
    created_between,
    ended_between,
)
from dbos_tui.text.chart import SOLID, Chart, ChartLayout, Mark, Plot, Series, legend
from dbos_tui.text.columns import Clock, Tone
from dbos_tui.text.safe import safe

PRINTED_WIDTH, PRINTED_HEIGHT = 78, 10
STARTED, DEPTH, P95, OTHER_VERSIONS = "started", "depth", "P95", "other versions"

_MARKS = {
    EventKind.FAILURES_BEGAN: ("✗", Tone.BAD),
    EventKind.DEPLOY: ("v", Tone.BUSY),
    EventKind.REPAIR: ("r", Tone.BUSY),
    EventKind.FAILURES_STOPPED: ("✓", Tone.GOOD),
    EventKind.SILENCE: ("s", Tone.WARN),
    EventKind.MISSED_TICKS: ("m", Tone.WARN),
}
# From the bottom of a bar up.
_ENDINGS = {
    "failed": ("▒", Tone.BAD, term_of("is", "failed")),
    "cancelled": ("░", Tone.WARN, term_of("status", status.CANCELLED)),
    "succeeded": (SOLID, Tone.GOOD, term_of("status", status.SUCCESS)),
}
_VERSION_LOOKS = ((SOLID, Tone.BUSY), ("▒", Tone.WARN), ("▓", Tone.GOOD))  # the newest first
_COUNTS = (STARTED, "succeeded", "failed", "cancelled")


def mark_of(event: Event) -> Mark:
    return Mark(event.time, *_MARKS[event.kind], event.text)


def chart_of(timeline: Timeline, depth_now: int | None = None) -> Chart:
    """Return the chart for a timeline's detail. A queue's depth is counted back from `depth_now`."""
    buckets, detail = timeline.buckets, timeline.subject.detail
    series = [
        Series(name, glyph, tone, [getattr(each, name) for each in buckets])
        for name, (glyph, tone, _) in _ENDINGS.items()
    ]
    if detail is Detail.VERSIONS:
        series = _by_version(timeline)
    elif detail is Detail.DURATIONS:
        times = [_p95(each) for each in buckets]
        series.append(Series(P95, "•", Tone.STRONG, times, Plot.LINE, lambda ms: span(round(ms))))
    else:
        series.append(Series(STARTED, "·", Tone.MUTED, [each.started for each in buckets], Plot.DOT))
    if depth_now is not None:
        series.append(Series(DEPTH, "•", Tone.STRONG, _depths(timeline, depth_now), Plot.LINE))
    ranked = sorted(timeline.events, key=lambda event: (list(EventKind).index(event.kind), -event.size))
    return Chart([timeline.since, *(each.end for each in buckets)], series, list(map(mark_of, ranked)))


def _named_versions(timeline: Timeline) -> list[str]:
    """Return the busiest versions, which each get a series, the one that appeared last first."""
    totals = sum((each.parts for each in timeline.buckets), Counter[str | int | None]())
    busiest = [name for name, _ in totals.most_common() if name is not None][: len(_VERSION_LOOKS)]
    in_order = dict.fromkeys(name for each in timeline.buckets for name in busiest if each.parts[name])
    return [str(name) for name in reversed(in_order)]


def _by_version(timeline: Timeline) -> list[Series]:
    buckets, names = timeline.buckets, _named_versions(timeline)
    named = [
        Series(short_version(name), *look, [each.parts[name] for each in buckets])
        for name, look in zip(names, _VERSION_LOOKS, strict=False)
    ]
    others = [sum(count for name, count in each.parts.items() if name not in names) for each in buckets]
    return [Series(OTHER_VERSIONS, "░", Tone.MUTED, others), *reversed(named)]


def _p95(bucket: Bucket) -> float | None:
    durations = sorted((int(ms or 0), count) for ms, count in bucket.parts.items())
    rank, so_far = 0.95 * bucket.parts.total(), accumulate(count for _, count in durations)
    return next((ms for (ms, _), seen in zip(durations, so_far, strict=True) if seen >= rank), None)


def _depths(timeline: Timeline, depth_now: int) -> list[float]:
    """Return how many workflows were waiting or running at the end of each bucket."""
    depths, depth = [], float(depth_now)
    for each in reversed([*timeline.buckets, *timeline.later]):
        depths.append(max(depth, 0))
        # Those that are delayed or suspended now are no part of the depth.
        depth += each.ended - each.started + each.parts[status.DELAYED] + each.parts[status.SUSPENDED]
    return depths[::-1][: len(timeline.buckets)]


def filter_behind(timeline: Timeline, bucket: Bucket, series: str) -> str:
    """Return a filter for the workflows that one series counts in a bucket."""
    subject = timeline.subject
    if subject.detail is Detail.VERSIONS:
        is_other = series == OTHER_VERSIONS
        named = [name for name in _named_versions(timeline) if is_other or short_version(name) == series]
        names = named if is_other else named or [series]
        versions = [term_of("version", *names, negated=is_other)] if names else []
        return subject.filter_with(*versions, *created_between(bucket.start, bucket.end))
    if series == STARTED:
        return subject.filter_with(*created_between(bucket.start, bucket.end))
    if series == DEPTH:
        unfinished = term_of("ended-until", iso(bucket.end) or "", negated=True)
        return subject.filter_with(time_term("until", bucket.end), unfinished)
    which = term_of("took", f">={round(_p95(bucket) or 0)}ms") if series == P95 else _ENDINGS[series][2]
    # Creation times are indexed, so bounding them ends the search early.
    since = [] if timeline.is_sampled or bucket.oldest is None else [time_term("since", bucket.oldest)]
    ended = ended_between(bucket.start, bucket.end)
    return subject.filter_with(which, *ended, *since, time_term("until", bucket.end + CLOCK_SKEW))


def _total(buckets: Sequence[Bucket], name: str) -> int:
    return round(sum(getattr(each, name) for each in buckets))


def timeline_lines(timeline: Timeline, clock: Clock) -> Iterator[str]:
    """Yield the period, its totals, the chart and the events, as text to paste."""
    about = f", {safe(timeline.subject.query.text)}" if timeline.subject.query.terms else ""
    yield f"{clock.full(timeline.since)} to {clock.full(timeline.until)}{about}"
    if timeline.active:
        totals = ", ".join(f"{_total(timeline.buckets, name):,} {name}" for name in _COUNTS)
        yield f"Estimated from a sample: {totals}" if timeline.is_sampled else totals
        chart = chart_of(timeline)
        yield ""
        for line in ChartLayout(chart, PRINTED_WIDTH, PRINTED_HEIGHT).lines(clock):
            yield "".join(run.text for run in line).rstrip()
        yield f"{'':8}Per {span(timeline.width)}:  {'  '.join(each.text for each in legend(chart))}"
    else:
        where = " in the sample" * timeline.is_sampled
        yield f"No workflow{where} started or ended then; since:7d looks further back."
    times = [clock.short(event.time) for event in timeline.events]
    if times:
        yield ""
    for time, event in zip(times, timeline.events, strict=True):
        yield f"{time:>{max(map(len, times))}}  {mark_of(event).glyph} {safe(event.text)}"


def timeline_json(timeline: Timeline) -> Document:
    return {
        "since": iso(timeline.since),
        "until": iso(timeline.until),
        "bucket_ms": timeline.width,
        "sampled": timeline.is_sampled,
        "buckets": [
            {"start": iso(each.start), **{name: round(getattr(each, name)) for name in _COUNTS}}
            for each in timeline.buckets
        ],
        "events": [
            {"time": iso(each.time), "kind": each.kind.value, "text": each.text, "filter": each.filter}
            for each in timeline.events
        ],
    }
