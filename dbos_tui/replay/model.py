"""The result of replaying one workflow."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class ReplayVerdict(StrEnum):
    MATCHES = "matches"
    DIVERGES = "diverges"
    FAILS = "fails"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class ReplayedCall:
    """A call that the code made. Changed code may pass other arguments than the original did."""

    function_id: int
    name: str
    arguments: dict[str, Any] | None  # `args` and `kwargs`, as JSON data with secrets masked
    location: str | None  # file:line

    @property
    def topic(self) -> str | None:
        """The topic of a `recv` or `send`."""
        is_message = self.arguments and self.name in ("DBOS.recv", "DBOS.send")
        topic = self.arguments["kwargs"].get("topic") if self.arguments and is_message else None
        return topic if isinstance(topic, str) else None


@dataclass(frozen=True, slots=True)
class ReplayResult:
    workflow_id: str
    workflow_name: str
    verdict: ReplayVerdict
    reason: str
    location: str | None = None
    stack: str | None = None
    next: ReplayedCall | None = None  # the call that has no record, or that differs from it
    steps: tuple[ReplayedCall, ...] = ()  # the calls that were answered from the record
