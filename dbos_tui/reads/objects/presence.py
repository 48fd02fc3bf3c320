"""Whether a database has durable objects. Every TUI asks this, so it imports little."""

from dbos_tui.db.queries.objects import read_names
from dbos_tui.reads.inspector import Inspector


def has_objects(inspector: Inspector) -> bool:
    """Return whether any application in the database has a durable object."""
    db = inspector.db
    return db.schema.has("workflow_status", "object_id") and bool(read_names(db).all)
