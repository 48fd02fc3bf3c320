"""Finished workflows, as little of each as it takes to tell what is usual."""

from typing import NamedTuple

from dbos_tui.model.restart import Checkpoint

Kind = tuple[str | None, str]  # an application and a workflow name


class Run(NamedTuple):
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

    @property
    def kind(self) -> Kind:
        return self.app, self.name

    @property
    def took(self) -> int:
        return max(self.ended - (self.first_began or self.began), 0)


class Usual(NamedTuple):
    """What the runs that were found of one kind have in common."""

    runs: int
    longest_silence: int
    versions: frozenset[str | None]
    successes: int = 0
    leaves_children: bool = False  # they start children, and end without reading a result
