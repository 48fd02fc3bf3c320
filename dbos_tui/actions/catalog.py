"""Every action, in the order in which menus and help list them."""

from dbos_tui.actions import applications, importing, queues, schedules
from dbos_tui.actions.declaration import Action

ACTIONS: tuple[Action, ...] = (*importing.ACTIONS, *schedules.ACTIONS, *queues.ACTIONS, *applications.ACTIONS)
