"""What became of failed workflows that were retried, from their forks alone."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.fork_chains import forks_below
from dbos_tui.diagnosis.restart.fork_graph import ForkGraph
from dbos_tui.model import status
from dbos_tui.model.workflow import Workflow


def read_retry_statuses(db: Connection, failed: Sequence[Workflow]) -> dict[str, str]:
    """Return, by the ID of each retried failed workflow, the status of the fork that replaced it.

    A cancelled fork does not count as a retry, unless it was forked in turn.
    """
    # The mark only narrows the search: it stays set when the fork is deleted, or is not imported.
    is_marked = db.schema.has("workflow_status", "was_forked_from")
    originals = {each.id: each for each in failed if each.was_forked or not is_marked}
    graph = ForkGraph()
    graph.add(originals, forks_below(db, list(originals)))
    return {
        each.id: graph.current_run(each).status
        for each in originals.values()
        if any(it.status != status.CANCELLED or it.id in graph.forks for it in graph.forks.get(each.id, ()))
    }
