"""Reads what an executor needs to start a workflow: its stored input, user and roles."""

import json
from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import FALSE, sql
from dbos_tui.model.diagnosis_facts import StartConditions

ROLES_CHARS = 10_000


def read_start_conditions(db: Connection, ids: Sequence[str]) -> dict[str, StartConditions]:
    """Return, by ID, where each workflow's input is stored and what user and roles it has."""
    in_table = sql("EXISTS (SELECT 1 FROM @workflow_input wi WHERE wi.workflow_uuid = ws.workflow_uuid)")
    rows = db.query_ids(
        """SELECT ws.workflow_uuid AS id, {ws.inputs} IS NOT NULL AS in_row, {in_table} AS in_table,
                  COALESCE(ws.authenticated_user, '') <> '' AS has_user,
                  substr(ws.authenticated_roles, 1, {chars}) AS roles
           FROM @workflow_status ws WHERE ws.workflow_uuid {in_ids}""",
        ids,
        in_table=in_table if db.schema.has("workflow_input") else FALSE,
        chars=ROLES_CHARS,
    )
    return {
        row["id"]: StartConditions(
            bool(row["in_row"]), bool(row["in_table"]), bool(row["has_user"]), _roles(row["roles"])
        )
        for row in rows
    }


def _roles(stored: str | None) -> frozenset[str] | None:
    """Return the roles in a stored JSON list, or None if the text is not such a list."""
    try:
        roles = json.loads(stored or "null") or []
    except (ValueError, RecursionError):
        return None
    return frozenset(map(str, roles)) if isinstance(roles, list) else None
