"""Where a key, a row or a note can lead. Only the router knows which screen each opens.

They are only matched, and each method that a dataclass generates slows the start.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from dbos_tui.actions.declaration import Action, Request
from dbos_tui.api import Database
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.model.filters import Filter
from dbos_tui.model.results import Result
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Stored
from dbos_tui.tui.kit.shell import Link


class Open(Link, Enum):
    FILTER = auto()
    SCOPES = auto()
    COPIES = auto()
    PALETTE = auto()
    HELP = auto()
    LOG = auto()
    STORAGE = auto()


@dataclass(eq=False, repr=False)
class Profile(Link):
    name: str


@dataclass(eq=False, repr=False)
class LookAt(Link):
    scope: Scope


@dataclass(eq=False, repr=False)
class Pane(Link):
    name: str
    row: str | None = None  # the key of the row to put the cursor on
    returns: bool = True  # Esc leads back to the pane that was left


@dataclass(eq=False, repr=False)
class Workflows(Link):
    """Those that a filter matches, or with `ids` a group that the text only names."""

    filter: str | Filter
    ids: Sequence[str] | None = None


@dataclass(eq=False, repr=False)
class Workflow(Link):
    id: str
    tab: str | None = None


@dataclass(eq=False, repr=False)
class Slowest(Link):
    """The workflows behind one figure of one row of the statistics."""

    query: Filter
    by: str
    key: str | None
    figure: str


@dataclass(eq=False, repr=False)
class Trace(Link):
    id: str


@dataclass(eq=False, repr=False)
class Diff(Link):
    left: str
    right: str | None = None  # None: the left one's latest fork


@dataclass(eq=False, repr=False)
class Value(Link):
    title: str
    stored: Stored
    file_stem: str


@dataclass(eq=False, repr=False)
class Export(Link):
    id: str


@dataclass(eq=False, repr=False)
class Save(Link):
    title: str
    file_stem: str
    chunks: Callable[[Database], Iterable[bytes]]


@dataclass(eq=False, repr=False)
class Ask(Link):
    title: str
    answered: Callable[[str], object]


@dataclass(eq=False, repr=False)
class AskFilter(Link):
    title: str
    text: str
    answered: Callable[[Filter], object]


@dataclass(eq=False, repr=False)
class Act(Link):
    action: Action
    request: Request
    preface: str = ""


@dataclass(eq=False, repr=False)
class EitherAct(Link):
    acts: Sequence[Act]


@dataclass(eq=False, repr=False)
class Repair(Link):
    remedy: Remedy
    named: bool  # False when a problem, and not the person, chose the targets


@dataclass(eq=False, repr=False)
class Done(Link):
    """An action has just been carried out."""

    action: str
    results: Sequence[Result]


@dataclass(eq=False, repr=False)
class Results(Link):
    action: str
    results: Sequence[Result]
    here: bool = True  # they are of this database, so their workflows can be opened
