"""The children that workflows will wait for once they run again."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.hazards.recorded_steps import child_links
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.lookahead import LevelReader, Toward
from dbos_tui.db.queries.workflows.relatives import children_of
from dbos_tui.model.workflow import Workflow


def awaited_children_by_level(db: Connection) -> LevelReader[list[Workflow]]:
    """Return a cached lookup from parents' IDs to the children whose results they have not recorded."""
    return LevelReader(db, Toward.UNSUCCESSFUL_CHILDREN, partial(_awaited_children, db))


def awaited_children(db: Connection, parents: Sequence[Workflow]) -> dict[str, list[Workflow]]:
    return _awaited_children(db, [parent.id for parent in parents])


def _awaited_children(db: Connection, ids: Sequence[str]) -> dict[str, list[Workflow]]:
    """Return, by parent ID, the children whose results the parent has not recorded.

    Nothing shows whether the parent will ask for one.
    """
    # A fork awaits the children in its copied steps, and a child can exist before its step does.
    started: dict[str, dict[str, None]] = defaultdict(dict)
    known: dict[str, Workflow] = {}
    born, links = db.together(lambda: children_of(db, ids), lambda: list(child_links(db, ids)))
    for parent, children in born.items():
        started[parent] |= dict.fromkeys(child.id for child in children)
        known |= {child.id: child for child in children}
    read = set()
    for link in links:
        if link.is_result:
            read.add((link.workflow_id, link.child_id))
        else:
            started[link.workflow_id][link.child_id] = None
    unread = {parent: [each for each in started[parent] if (parent, each) not in read] for parent in started}
    known |= workflows_by_id(db, list({each for own in unread.values() for each in own} - known.keys()))
    return {parent: [known[each] for each in own if each in known] for parent, own in unread.items()}
