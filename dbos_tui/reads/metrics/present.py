"""Converts gauges to the types of Prometheus's client library."""

from collections.abc import Iterable
from zlib import crc32

from prometheus_client.core import GaugeMetricFamily, Metric

from dbos_tui.reads.metrics.model import Gauge
from dbos_tui.text.safe import safe

LONGEST_LABEL = 100


def _label(text: str | None) -> str:
    """Return a short, safe label value. An altered one gets a checksum, since duplicate series fail a
    scrape.
    """
    shown = safe((text or "")[: LONGEST_LABEL + 1])
    if shown == (text or "") and len(shown) <= LONGEST_LABEL:
        return str(shown)
    return f"{shown[: LONGEST_LABEL - 9]}~{crc32((text or '').encode(errors='backslashreplace')):08x}"


def families(gauges: Iterable[Gauge]) -> list[Metric]:
    """Return a Prometheus metric family for each gauge."""
    found: list[Metric] = []
    for gauge in gauges:
        family = GaugeMetricFamily(gauge.name, gauge.help, labels=gauge.labels)
        for labels, value in {tuple(map(_label, key)): value for key, value in gauge.values.items()}.items():
            family.add_metric(labels, float(value))
        found.append(family)
    return found
