"""Brief records of finished workflows, for working out what is normal for each name."""

from typing import NamedTuple

from dbos_tui.model.restart import Checkpoint

AppAndName = tuple[str | None, str]  # an application and a workflow name


class FinishedRun(NamedTuple):
    """A finished workflow's times, outcome and last steps."""

    id: str
    app: str | None
    name: str
    version: str | None
    failed: bool  # with an error, or by timing out
    began: int
    ended: int
    timed_out: bool = False
    parent_id: str | None = None
    framework: str | None = None
    steps: tuple[Checkpoint, ...] | None = None  # its last ones, in order; None if they were not read
    first_began: int | None = None  # before `began`, if it was recovered or resumed
    queue: str | None = None
    waited: int | None = None  # from when it was due to its first start, if that is stored

    @property
    def kind(self) -> AppAndName:
        return self.app, self.name

    @property
    def took(self) -> int:
        """Return the milliseconds from the first start to the end."""
        return max(self.ended - (self.first_began or self.began), 0)


class StartBaseline(NamedTuple):
    """How soon one queue's work usually starts."""

    runs: int
    wait: int  # nine in ten waited no longer


class RunBaseline(NamedTuple):
    """The normal behaviour of one workflow name, measured from its finished runs."""

    runs: int
    longest_silence: int
    versions: frozenset[str | None]
    successes: int = 0
    leaves_children: bool = False  # they start children, and end without reading a result
