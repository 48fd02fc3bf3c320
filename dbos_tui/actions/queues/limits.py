"""Parses and formats a queue's limits, and checks them by the SDK's rules."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dbos_tui.actions.declaration import ActionParam
from dbos_tui.actions.draft import Objection
from dbos_tui.model.errors import UsageError
from dbos_tui.model.times import parse_span

NONE = "none"
LARGEST = 2**31 - 1


@dataclass(frozen=True)
class LimitOption:
    """The option for one queue limit. It sets a count, a number of seconds, or both, which is a rate."""

    option: str
    help: str
    count: str | None = None  # the columns
    seconds: str | None = None
    least: int = 0

    @property
    def columns(self) -> list[str]:
        return [column for column in (self.count, self.seconds) if column]

    @property
    def param(self) -> ActionParam:
        metavar = "SECONDS" if not self.count else "N/SECONDS|none" if self.seconds else "N|none"
        return ActionParam(
            self.option, self.option.replace("-", " ").capitalize(), self.help, metavar=metavar
        )

    def format_value(self, row: Mapping[str, Any]) -> str:
        """Return this limit's value in a queue's row as it would be typed, such as `100/60` or `none`."""
        values = [row.get(column) for column in self.columns]
        return NONE if None in values else "/".join(f"{value:.12g}" for value in values)

    def parse(self, text: str) -> dict[str, int | float | None]:
        """Return the column values for typed text. Raise UsageError if it is malformed."""
        if self.count and text.lower() == NONE:
            return dict.fromkeys(self.columns)
        parts = [part.strip() for part in text.split("/")]
        readers = [self._count] * bool(self.count) + [_seconds] * bool(self.seconds)
        values = [read(part) for read, part in zip(readers, parts, strict=False)]
        if len(parts) != len(readers) or None in values:
            raise UsageError(f"--{self.option} takes {self._form}, not '{text}'")
        return dict(zip(self.columns, values, strict=True))

    def _count(self, text: str) -> float | None:
        return int(text) if re.fullmatch("[0-9]{1,10}", text) and self.least <= int(text) <= LARGEST else None

    @property
    def _form(self) -> str:
        """Describe the text that this option accepts, for an error message."""
        if not self.count:
            return "a number of seconds above 0, such as 0.25 or 2m"
        if self.seconds:
            return "starts per period, such as 100/60 or 100/1m, or none"
        return f"a whole number from {self.least} to {LARGEST}, or none"


def _seconds(text: str) -> float | None:
    """Parse a number of seconds or a duration such as `2m`. Return None if it is invalid or out of range."""
    is_number = re.fullmatch(r"[0-9]{1,9}|[0-9]{0,9}\.[0-9]{1,3}", text)
    seconds = float(text) if is_number else (parse_span(text) or 0) / 1000
    return seconds if 0 < seconds < 10**9 else None


CONCURRENCY = LimitOption("concurrency", "how many run at once, in all", "concurrency")
WORKER = LimitOption("worker-concurrency", "how many run at once in one process", "worker_concurrency")
RATE = LimitOption(
    "rate-limit", "how many start in a period, such as 100/60", "rate_limit_max", "rate_limit_period_sec"
)
_PARTITION = LimitOption(
    "partition-concurrency", "how many run at once for one key", "partition_concurrency", least=1
)
_PARTITION_WORKER = LimitOption(
    "partition-worker-concurrency",
    "how many for one key in one process",
    "partition_worker_concurrency",
    least=1,
)
_PARTITION_RATE = LimitOption(
    "partition-rate-limit",
    "how many start in a period for one key",
    "partition_rate_limit_max",
    "partition_rate_limit_period_sec",
)
PARTITION_LIMITS = (_PARTITION, _PARTITION_WORKER, _PARTITION_RATE)
LIMITS = (
    CONCURRENCY,
    WORKER,
    RATE,
    *PARTITION_LIMITS,
    LimitOption("polling-interval", "how often each process looks for work", seconds="polling_interval_sec"),
)

_AT_MOST = (
    (WORKER, CONCURRENCY),
    (_PARTITION, CONCURRENCY),
    (_PARTITION_WORKER, _PARTITION),
    (_PARTITION_WORKER, WORKER),
    (_PARTITION_WORKER, CONCURRENCY),
)


def check_limits(row: Mapping[str, Any]) -> None:
    """Raise Objection if a narrower concurrency limit exceeds a wider one, which the SDK forbids."""
    for smaller, larger in _AT_MOST:
        low, high = (row.get(limit.columns[0]) for limit in (smaller, larger))
        if low is not None and high is not None and low > high:
            raise Objection(f"--{smaller.option} ({low}) cannot be more than --{larger.option} ({high})")
