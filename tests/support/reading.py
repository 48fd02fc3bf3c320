"""The read path, called as the front ends call it."""

from contextlib import closing

from dbos_tui.db.urls import parse_target
from dbos_tui.model.scope import Scope
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.queues.listing import QUEUES
from dbos_tui.reads.workflows.listing import read_filter, search

LISTINGS = ("workflow list --limit 0", "queue list", "schedule list", "app list", "app versions")


def inspect(database, *apps, clock=None):
    """Return a context manager for an Inspector on anything with a `.url`, scoped to `apps` if there are
    any.
    """
    target = parse_target(database.url, getattr(database, "schema", None))
    return closing(Inspector(target, Scope(apps or None), clock=clock))


def found(inspector, text="", *args, **options):
    """Return the IDs of the workflows that match a filter, in order."""
    chunks = search(inspector, read_filter(inspector, text), *args, **options)
    return [row.id for chunk in chunks for row in chunk.rows]


def add_workflows(database, rows):
    """Insert rows into workflow_status. The rows are dicts that all have the same keys."""
    rows = [{"status": "SUCCESS", "name": "job", "created_at": 1, "updated_at": 1, **row} for row in rows]
    marks = "(" + ", ".join("?" * len(rows[0])) + ")"
    database.execute(
        f"INSERT INTO workflow_status ({', '.join(rows[0])}) VALUES {', '.join([marks] * len(rows))}",
        [value for row in rows for value in row.values()],
    )


def sessions(database, where="TRUE"):
    """Return the server process IDs of dbos-tui's connections to a Postgres database."""
    return database.column(
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
        f" AND starts_with(application_name, 'dbos-tui') AND {where}"
    )


def queues(inspector):
    return [each.queue for each in QUEUES(inspector).rows]
