"""Every action, in the order in which menus and help list them."""

from dbos_tui.actions import workflows
from dbos_tui.actions.applications import latest_version as applications
from dbos_tui.actions.declaration import Action
from dbos_tui.actions.importing import import_workflow as importing
from dbos_tui.actions.pruning.prune import PRUNE
from dbos_tui.actions.queues import edit as queues
from dbos_tui.actions.schedules import manage as schedules

ACTIONS: tuple[Action, ...] = (
    *workflows.ACTIONS,
    *importing.ACTIONS,
    *schedules.ACTIONS,
    *queues.ACTIONS,
    *applications.ACTIONS,
    PRUNE,
)
