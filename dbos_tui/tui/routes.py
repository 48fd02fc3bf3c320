"""Navigation requests, which keys, rows and notes send to the router.

They have no `__eq__` or `__repr__`: they are only pattern-matched, and each generated method slows the
start.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from dbos_tui.api import Database
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.model.filters import Filter
from dbos_tui.model.results import Result
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Stored
from dbos_tui.tui.kit.shell import Route

if TYPE_CHECKING:  # the actions are imported after the first rows
    from dbos_tui.actions.declaration import Action, Request


class Open(Route, Enum):
    """Open a screen or dialog that takes no arguments."""

    FILTER = auto()
    SCOPES = auto()
    COPIES = auto()
    PALETTE = auto()
    HELP = auto()
    LOG = auto()
    STORAGE = auto()


@dataclass(eq=False, repr=False)
class SwitchProfile(Route):
    """Connect to the named profile."""

    name: str


@dataclass(eq=False, repr=False)
class SetScope(Route):
    """Change which applications every pane shows."""

    scope: Scope


@dataclass(eq=False, repr=False)
class ShowPane(Route):
    """Switch to a pane of the main screen."""

    name: str
    row: str | None = None  # the key of the row to put the cursor on
    returns: bool = True  # Esc leads back to the place that was left


@dataclass(eq=False, repr=False)
class ListWorkflows(Route):
    """List the workflows that match a filter. With `ids`, list those, and use `filter` only as the title."""

    filter: str | Filter
    ids: Sequence[str] | None = None


@dataclass(eq=False, repr=False)
class ToggleColumn(Route):
    """Add a column to the workflow list, or remove it, and show the list."""

    name: str


@dataclass(eq=False, repr=False)
class ShowWorkflow(Route):
    """Show one workflow on the whole screen, optionally on a given tab."""

    id: str
    tab: str | None = None


@dataclass(eq=False, repr=False)
class ReplayWorkflow(Route):
    """Show one workflow on the whole screen, and replay it on the profile's code."""

    id: str


@dataclass(eq=False, repr=False)
class ShowSlowest(Route):
    """List the workflows behind one number in the statistics table, such as a row's count or its P95."""

    query: Filter
    by: str
    key: str | None
    figure: str


@dataclass(eq=False, repr=False)
class ShowTrace(Route):
    """Show a workflow and its descendants on one time axis."""

    id: str


@dataclass(eq=False, repr=False)
class ShowDiff(Route):
    """Compare two workflows."""

    left: str
    right: str | None = None  # None: the left one's latest fork


@dataclass(eq=False, repr=False)
class ShowValue(Route):
    """Show one stored value on the whole screen."""

    title: str
    stored: Stored
    file_stem: str


@dataclass(eq=False, repr=False)
class AskExport(Route):
    """Ask for a file name, and export a workflow to it."""

    id: str


@dataclass(eq=False, repr=False)
class AskSave(Route):
    """Ask for a file name, and write the bytes of `chunks` to it."""

    title: str
    file_stem: str
    chunks: Callable[[Database], Iterable[bytes]]


@dataclass(eq=False, repr=False)
class AskText(Route):
    """Ask for a line of text, and pass it to `answered`."""

    title: str
    answered: Callable[[str], object]


@dataclass(eq=False, repr=False)
class AskFilter(Route):
    """Ask for a filter, starting from `text`, and pass it to `answered`."""

    title: str
    text: str
    answered: Callable[[Filter], object]


@dataclass(eq=False, repr=False)
class PlanAction(Route):
    """Open an action's dialog with its plan. `preface` is shown above the plan."""

    action: "Action"
    request: "Request"
    preface: str = ""


@dataclass(eq=False, repr=False)
class ChooseAction(Route):
    """Ask which of several actions is meant, then open its dialog."""

    acts: Sequence[PlanAction]


@dataclass(eq=False, repr=False)
class PlanRemedy(Route):
    """Open the dialog of the action that a remedy recommends."""

    remedy: Remedy
    named: bool  # False when a problem, and not the person, chose the targets


@dataclass(eq=False, repr=False)
class ActionFinished(Route):
    """Refresh the views and report the results, after an action has run."""

    action: str
    results: Sequence[Result]


@dataclass(eq=False, repr=False)
class ShowRepair(Route):
    """Show the progress of a retry, resume, fork or rewind."""

    number: int  # its place among the session's repairs


@dataclass(eq=False, repr=False)
class ShowResults(Route):
    """Show what an action did to each target."""

    action: str
    results: Sequence[Result]
    here: bool = True  # they are of this database, so their workflows can be opened
