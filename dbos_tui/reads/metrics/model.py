"""Figures for a monitoring system."""

from collections.abc import Mapping
from dataclasses import dataclass

Labels = tuple[str | None, ...]


@dataclass(frozen=True)
class Gauge:
    """One Prometheus gauge, with a value for each combination of labels."""

    name: str
    help: str
    labels: tuple[str, ...]
    values: Mapping[Labels, float]
