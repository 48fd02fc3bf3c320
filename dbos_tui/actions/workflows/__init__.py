"""The actions on workflows."""

from dbos_tui.actions.workflows.cancel import CANCEL
from dbos_tui.actions.workflows.delay import DELAY
from dbos_tui.actions.workflows.delete import DELETE
from dbos_tui.actions.workflows.fork import FORK
from dbos_tui.actions.workflows.resume import RESUME
from dbos_tui.actions.workflows.retry import RETRY
from dbos_tui.actions.workflows.rewind import REWIND
from dbos_tui.actions.workflows.send import SEND
from dbos_tui.actions.workflows.start import START

ACTIONS = (FORK, RETRY, CANCEL, RESUME, REWIND, SEND, DELAY, DELETE, START)
