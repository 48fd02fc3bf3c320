"""Every action, in the order in which menus and help list them."""

from dbos_tui.actions import applications, importing, queues, schedules, workflows
from dbos_tui.actions.declaration import Action
from dbos_tui.actions.pruning.prune import PRUNE

ACTIONS: tuple[Action, ...] = (
    *workflows.ACTIONS,
    *importing.ACTIONS,
    *schedules.ACTIONS,
    *queues.ACTIONS,
    *applications.ACTIONS,
    PRUNE,
)
