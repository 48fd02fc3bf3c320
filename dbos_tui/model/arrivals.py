"""When the workflows of each name were created."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dbos_tui.model.finished_runs import AppAndName


class ArrivalMinute(NamedTuple):
    """The workflows of one kind that were created within one minute of the clock."""

    first: int
    last: int
    total: int


class Arrivals(NamedTuple):
    """Per-minute counts of the workflows created between two times, by application and name, oldest first."""

    since: int
    until: int
    by_kind: Mapping[AppAndName, Sequence[ArrivalMinute]]
    is_cut_short: bool  # it holds as many rows as may be read, so `since` is later than was asked for
