"""Statistics and contrasts, as columns and as JSON."""

from collections.abc import Callable, Iterator
from dataclasses import asdict

from dbos_tui.model.times import lifetime, span
from dbos_tui.model.workflow import INTERNAL_QUEUE
from dbos_tui.present.tables import UNCLAIMED
from dbos_tui.reads.stats.model import Figures, StatsRow, Trait, stored_field
from dbos_tui.text.columns import Clock, Column, Tone, Toned
from dbos_tui.text.units import dollars, sparkline

# What each column shows, by its name in `Figures`.
FIGURES = {
    "RUNS": "count",
    "FAILED": "failed",
    "CANCELLED": "cancelled",
    "P50": "p50_ms",
    "P95": "p95_ms",
    "MAX": "max_ms",
    "QUEUED": "queued_p50_ms",
    "UNFINISHED": "unfinished",
}


def percent(share: float) -> str:
    """Format a share as a percentage, never rounding to 0% or 100% unless it is exactly that."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 and round(share * 1000) % 10 else f"{share:.0%}"


def key_label(row: StatsRow) -> Toned:
    if row.hidden_as:
        return Toned(row.hidden_as, Tone.MUTED)
    if row.key == "" and stored_field(row.by):
        return Toned("(empty)", Tone.MUTED)
    if row.key is None:
        return Toned(UNCLAIMED if row.by == "app" else "(none)", Tone.MUTED)
    return (
        Toned("(internal)", Tone.MUTED) if (row.by, row.key) == ("queue", INTERNAL_QUEUE) else Toned(row.key)
    )


def figure_text(by: str, figures: Figures, name: str) -> str:
    """Format the named figure for a cell, marked with ~ or ≥ if it comes from a sample."""
    value = figures.measure(name)
    if name == "failed" and value is None and figures.failed:
        return f"{figures.failed:,} of ?"
    if value is None or (name == "unfinished" and not value):
        return ""
    if name in ("failed", "cancelled"):
        return percent(value)
    if name.endswith("_ms"):
        text = span(int(value)) if by == "step" else lifetime(int(value))
        return f"≥{text}" if name == "max_ms" and figures.sampled and value else text
    return f"{'~' if figures.sampled else ''}{value:,}"


def _figure_cell(name: str) -> Callable[[StatsRow, Clock], Toned]:
    """Return the function that makes a figure's cell, with ▲, ▼ or △ if it differs from the baseline."""

    def cell(row: StatsRow, _: Clock) -> Toned:
        tone = (Tone.BAD if row.figures.failed else Tone.MUTED) if name == "failed" else Tone.PLAIN
        text = _shown(row, row.figures, name)
        if row.baseline is None:
            return Toned(text, tone)
        if name in row.differs:
            has_risen = (row.figures.measure(name) or 0) > (row.baseline.measure(name) or 0)
            return Toned(f"▲ {text}", Tone.BAD) if has_risen else Toned(f"▼ {text}", Tone.GOOD)
        return Toned(f"△ {text}", Tone.WARN) if name in row.may_differ else Toned(text)

    return cell


def _shown(row: StatsRow, figures: Figures, name: str) -> str:
    """Return a figure's text, blank for cancellations when neither the row nor its baseline has any."""
    is_moot = name == "cancelled" and not (row.figures.cancelled or (row.baseline and row.baseline.cancelled))
    return "" if is_moot else figure_text(row.by, figures, name)


def _baseline(name: str) -> Callable[[StatsRow, Clock], Toned]:
    return lambda row, _: Toned(_shown(row, row.baseline or Figures(), name), Tone.MUTED)


def stats_columns(by: str, *, compares: bool = False) -> tuple[Column[StatsRow], ...]:
    drop_priorities = {"MAX": 3, "QUEUED": 4, "UNFINISHED": 2, "CANCELLED": 1}
    baseline_drop_priorities = (
        {"RUNS": 4, "FAILED": 0, "CANCELLED": 2, "P50": 0, "P95": 0} if compares else {}
    )
    if compares:
        drop_priorities |= {"MAX": 7, "QUEUED": 8, "UNFINISHED": 6}
    heading = by if stored_field(by) else by.upper()
    columns: list[Column[StatsRow]] = [Column(heading, lambda row, _: key_label(row), least=16, most=60)]
    for title, name in FIGURES.items():
        if name == "failed" and stored_field(by):  # these rows are in the order of this count
            columns.append(Column("FAILURES", lambda row, _: _failures(row.figures), right=True))
        columns.append(
            Column(title, _figure_cell(name), right=True, drop_priority=drop_priorities.get(title, 0))
        )
        if title in baseline_drop_priorities:
            columns.append(Column("WAS", _baseline(name), drop_priority=baseline_drop_priorities[title]))
    activity: Column[StatsRow] = Column(
        "ACTIVITY",
        lambda row, _: Toned(sparkline(row.figures.activity), Tone.BUSY),
        drop_priority=5 if compares else 2,
    )
    tokens: Column[StatsRow] = Column(
        "TOKENS", lambda row, _: _tokens(row.figures), right=True, drop_priority=3 if compares else 2
    )
    return (*columns, tokens, activity)


def _failures(figures: Figures) -> Toned:
    return Toned(f"{'~' * figures.sampled}{figures.failed:,}", Tone.BAD if figures.failed else Tone.MUTED)


def _tokens(figures: Figures) -> str:
    if figures.input_tokens is None:
        return ""
    return f"{'~' * figures.tokens_sampled}{figures.input_tokens + (figures.output_tokens or 0):,}"


def figure_facts(row: StatsRow) -> Iterator[tuple[str, str, str]]:
    """Yield the figure's name, a label and a description for each figure of a row that is worth showing."""
    figures = row.figures

    def text(name: str) -> str:
        return figure_text(row.by, figures, name)

    about = "about " if figures.sampled else ""
    yield "count", "Runs", f"{sparkline(figures.activity)}  {about}{figures.count:,}"
    if figures.failed:
        failed = f"{about}{figures.failed:,}, {text('failed')} of those that ended"
        yield "failed", "Failed", f"{sparkline(figures.failed_activity)}  {failed}"
    if figures.cancelled:
        yield "cancelled", "Cancelled", f"{about}{figures.cancelled:,}, by a person or a timeout"
    if figures.p50_ms is not None:
        bars = sparkline([took or 0 for took in figures.p50_trend_ms])
        trend = "".join(
            "·" if took is None else bar for took, bar in zip(figures.p50_trend_ms, bars, strict=True)
        )
        took = f"median {text('p50_ms')}, P95 {text('p95_ms')}, longest {text('max_ms')}"
        yield "p50_ms", "Took", f"{trend}  {took}"
    for name in row.may_differ[:1]:
        yield name, "△", "likely a real rise, but there are too few runs to be sure"
    if figures.queued_p50_ms is not None:
        yield "queued_p50_ms", "Queued", f"median {text('queued_p50_ms')}, P95 {text('queued_p95_ms')}"
    if figures.input_tokens is not None:
        cost = "" if figures.cost_usd is None else f", {dollars(figures.cost_usd)} where a cost is stored"
        counts = f"{figures.input_tokens:,} in, {figures.output_tokens:,} out{cost}"
        yield "count", "Tokens", f"{'about ' * figures.tokens_sampled}{counts}"
    if figures.unfinished:
        yield "unfinished", "Unfinished", f"{about}{figures.unfinished:,}"


def _figures_json(figures: Figures) -> dict[str, object]:
    shown = {key: value for key, value in asdict(figures).items() if key != "has_only_counted_failures"}
    return {**shown, "failure_rate": figures.failure_rate}


def stats_json(row: StatsRow) -> dict[str, object]:
    marks = {"differs": list(row.differs), "may_differ": list(row.may_differ)}
    compared = {"baseline": _figures_json(row.baseline), **marks} if row.baseline else {}
    return {"key": row.hidden_as or row.key, **_figures_json(row.figures), **compared}


def _value(trait: Trait) -> str:
    return trait.value if trait.value and trait.value == trait.value.strip() else f'"{trait.value}"'


def trait_sentence(trait: Trait) -> str:
    shares = f"{percent(trait.share)} of these, {percent(trait.baseline_share)} of the rest"
    return f"{trait.field} = {_value(trait)}: {shares}"


TRAIT_COLUMNS: tuple[Column[Trait], ...] = (
    Column("FIELD", lambda t, _: t.field, least=16, most=60),
    Column("VALUE", lambda t, _: _value(t), least=16, most=60),
    Column("OF THESE", lambda t, _: f"{percent(t.share)} ({t.count:,})", right=True),
    Column("OF THE REST", lambda t, _: f"{percent(t.baseline_share)} ({t.baseline_count:,})", right=True),
)


def trait_json(trait: Trait) -> dict[str, object]:
    return {**asdict(trait), "share": trait.share, "baseline_share": trait.baseline_share}
