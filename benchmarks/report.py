"""Rows of the Markdown table."""

import sys
from dataclasses import dataclass

HEADER = "| Measure | Target | dbos-tui | Round trips | Peers | |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    measure: str
    target: str
    figure: str
    met: bool | None  # None: there is no target
    peers: str = ""
    round_trips: str = ""

    def __str__(self):
        verdict = "" if self.met is None else "met" if self.met else "**missed**"
        cells = [self.measure, self.target, self.figure, self.round_trips, self.peers, verdict]
        return f"| {' | '.join(cells)} |"


def amount(value, unit):
    return f"{value:,.{0 if isinstance(value, int) or value >= 20 else 1}f} {unit}".replace(" %", "%")


def round_trips_of(figure):
    """Return as text the round trips that `relay.counted` attached to a figure, or "" if it has none."""
    return f"{figure.round_trips:,}" if hasattr(figure, "round_trips") else ""


def at_most(measure, limit, value, unit, peers="", note=""):
    """Return a table row that is met if `value` does not exceed `limit`. A limit of None means no target."""
    figure = amount(value, unit) + (f" ({note})" if note else "")
    trips = round_trips_of(value)
    if limit is None:
        return Row(measure, "", figure, None, peers, trips)
    return Row(measure, amount(limit, unit), figure, value <= limit, peers, trips)


def say(progress):
    print(progress, file=sys.stderr, flush=True)
