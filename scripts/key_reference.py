"""Generates docs/keys.md from the key bindings and the actions' declarations."""

from pathlib import Path

from dbos_tui.actions.catalog import ACTIONS
from dbos_tui.tui.dialogs.action import ActionDialog
from dbos_tui.tui.dialogs.editor import EditorDialog
from dbos_tui.tui.dialogs.filtering import FilterDialog
from dbos_tui.tui.dialogs.help import HelpDialog
from dbos_tui.tui.kit.chart import ChartView
from dbos_tui.tui.kit.dialog import Dialog
from dbos_tui.tui.kit.field import ArrowButton, Toggle
from dbos_tui.tui.kit.keys import display_key
from dbos_tui.tui.kit.picker import Picker
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.views.diff import DiffScreen
from dbos_tui.tui.views.panes.applications import ApplicationsPane
from dbos_tui.tui.views.panes.objects import ObjectsPane
from dbos_tui.tui.views.panes.problems import ProblemsPane
from dbos_tui.tui.views.panes.stats import StatsPane
from dbos_tui.tui.views.panes.workflows import WorkflowsPane
from dbos_tui.tui.views.payload_viewer import PayloadViewer
from dbos_tui.tui.views.repair import RepairScreen
from dbos_tui.tui.views.screen import FullScreen
from dbos_tui.tui.views.storage import StorageScreen
from dbos_tui.tui.views.stored_viewer import StoredViewer
from dbos_tui.tui.views.trace import TraceScreen
from dbos_tui.tui.views.workflow.tabs.links import LinkTable
from dbos_tui.tui.views.workflow.turns import TurnTable
from dbos_tui.tui.views.workflow.view import WorkflowView

PAGE = Path(__file__).parents[1] / "docs" / "keys.md"
OPENING = """\
# Keys

<!-- Written by `make screenshots` from the bindings. -->

`?` shows the keys that work where you are, and `:` finds any command by name. The mouse selects and scrolls,
and a double click opens. On a local desktop, copying uses `pbcopy`, `wl-copy`, `xclip` or `xsel`.
It also goes through the terminal (OSC 52), so it works over SSH. In tmux that needs
`set -g set-clipboard on`. What is too large to copy is saved to a file. Verdicts and plans keep to local
time, and name its zone.
"""
SECTIONS = {
    "Everywhere": (FullScreen,),
    "In any list": (RowTable,),
    "Workflows": (WorkflowsPane, WorkflowView),
    "Applications": (ApplicationsPane,),
    "Problems": (ProblemsPane,),
    "Stats": (StatsPane,),
    "Objects": (ObjectsPane,),
    "In an input, output or error": (PayloadViewer, StoredViewer),
    "Transcript": (TurnTable,),
    "Links": (LinkTable,),
    "In a chart": (ChartView,),
    "Trace": (TraceScreen,),
    "Diff": (DiffScreen,),
    "A repair": (RepairScreen,),
    "Storage": (StorageScreen,),
    "Filter": (FilterDialog,),
    "Dialogs": (Dialog, Toggle, ArrowButton, ActionDialog, Picker, HelpDialog),
    "Editing an input or result": (EditorDialog,),
}
PLACES = {"workflow": "a workflow", "queue": "a queue", "schedule": "a schedule", "app": "an application"}


def _keys(names):
    return " ".join(f"`{display_key(name)}`" for name in names.split(","))


def _actions():
    yield "\n## Actions\n\nEach shows its plan and waits for Enter. On marked workflows it takes them all.\n"
    yield "| Key | On | Action | Does |\n|---|---|---|---|"
    for action in ACTIONS:
        place = PLACES[action.noun] if action.key else ""
        does = action.help[0].upper() + action.help[1:]
        yield f"| {_keys(action.key or 'colon')} | {place} | {action.title} | {does} |"


def key_reference():
    lines = [OPENING.rstrip()]
    for title, owners in SECTIONS.items():
        rows = (f"| {_keys(each.key)} | {each.tooltip} |" for owner in owners for each in owner.BINDINGS)
        lines += [f"\n## {title}\n\n| Key | Does |\n|---|---|", *dict.fromkeys(rows)]
        if FullScreen in owners:
            lines += _actions()
    return "\n".join(lines) + "\n"
