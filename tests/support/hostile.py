"""The standard history with text that attacks a terminal in every stored field."""

import json
import re
from contextlib import closing

from tests.support.histories import seeded
from tests.support.sdks import PYTHON

MARKUP = "[/tmp/f][bold red]x[/][@click=app.quit]y"
ESCAPES = "\x1b[2J\x1b]0;owned\x07\x9b31m\x85\x7f"
BIDI = "\u202eevil\u2066\u200f"
WIDE = "漢字🎉e\u0301"
SHORT = f" {MARKUP}{ESCAPES}{BIDI}\r\n\t{WIDE}"
LONG = SHORT + "long" * 2_500
ID_SUFFIX = " a/../b 'c' \"d\" e:f,g 100%_*\\" + SHORT

# What must never reach a terminal. Line breaks are left to the caller, who knows where they belong.
RAW = re.compile("[\0-\t\x0b-\x1f\x7f-\x9f\u200e\u200f\u202a-\u202e\u2066-\u2069]")

_IDS = ("workflow_uuid", "destination_uuid", "child_workflow_id", "parent_workflow_id", "forked_from")
_PAYLOADS = ("inputs", "output", "error", "value", "message", "context")
_MEANINGFUL = ("status", "serialization", "schedule", "cron_timezone", "last_fired_at", "attributes")
# Too small a column, or one index that holds several of them.
_KEPT_SHORT = ("class_name", "config_name", "application_name", "object_name", "object_id")
_FILLED_IN = (
    *("authenticated_user", "assumed_role", "authenticated_roles", "request", "application_id"),
    *("class_name", "config_name", "workflow_class_name", "queue_partition_key", "suspend_key"),
)


def hostile_id(workflow_id):
    """Return the ID that a workflow of the standard history has in the hostile one."""
    return workflow_id + ID_SUFFIX + (LONG if workflow_id == "echo-1" else "")


def hostile_name(name):
    """Return the hostile form of a workflow name, queue, version, step, key or topic."""
    return name + LONG


def hostile_short_name(name):
    """Return the hostile form of an application's or a schedule's name."""
    return name + SHORT


def hostile(databases, dialect):
    return databases.cached("hostile", dialect, lambda: make_hostile(seeded(databases, PYTHON, dialect)))


def make_hostile(database):
    """Add hostile text to the newest Python SDK's standard history in place, keeping references between
    rows valid.
    """
    _spoil_single_rows(database)
    # Parents first: their new IDs cascade to the tables that have a foreign key.
    for table in sorted(database.tables(), key=lambda table: table != "workflow_status"):
        columns = _text_columns(database, table)
        changes = [(c, *change) for c in columns if (change := _change(c))]
        if changes:
            assignments = ", ".join(f'"{column}" = {value}' for column, value, _ in changes)
            database.execute(f"UPDATE {table} SET {assignments}", [p for *_, each in changes for p in each])
    _spoil_payloads(database)
    return database


def _text_columns(database, table):
    if database.dialect == "sqlite":
        with closing(database.connect()) as connection:
            columns = connection.execute(f"PRAGMA table_info({table})").fetchall()
        return [c["name"] for c in columns if c["type"] == "TEXT" and c["name"] != "result_waiter_ids"]
    return database.column(
        "SELECT column_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ?"
        " AND data_type IN ('text', 'character varying')",
        [database.schema, table],
    )


def _change(column):
    """Return the SQL and parameters for a column's hostile value, or None to leave the column alone."""
    old = f'"{column}"'
    if column in _PAYLOADS or column in _MEANINGFUL:
        return None
    if column in _IDS:
        return (
            f"CASE WHEN {old} LIKE '% a/../b %' THEN {old} WHEN {old} = 'echo-1' THEN ?"
            f" ELSE replace({old}, 'sched-nightly-', ?) || ? END",
            [hostile_id("echo-1"), f"sched-{hostile_short_name('nightly')}-", ID_SUFFIX],
        )
    suffix = SHORT if column in (*_KEPT_SHORT, "schedule_name") else LONG
    if column in _FILLED_IN:
        return f"COALESCE({old}, '') || ?", [suffix]
    is_built_in = f"{old} LIKE 'DBOS.%' OR {old} = '_dbos_internal_queue'"
    return f"CASE WHEN {is_built_in} THEN {old} ELSE {old} || ? END", [suffix]


def _spoil_single_rows(database):
    """Put hostile text in the columns that affect behaviour, such as status, in one row each."""
    database.execute("UPDATE workflow_status SET status = ? WHERE workflow_uuid = 'tolerant-1'", [LONG])
    database.execute("UPDATE workflow_status SET deduplication_id = 'd' WHERE workflow_uuid = 'backlog-1'")
    database.execute(
        "UPDATE workflow_status SET attributes = ? WHERE workflow_uuid = 'order-1'",
        [json.dumps({"tenant": LONG, SHORT: SHORT})],
    )
    database.execute(
        "UPDATE workflow_schedules SET schedule = ?, cron_timezone = ?, last_fired_at = ?, status = ?"
        " WHERE schedule_name = 'weekly'",
        [LONG] * 4,
    )


def _spoil_payloads(database):
    value = json.dumps({SHORT: LONG, "list": [SHORT]})
    error = json.dumps({"name": f"Error{SHORT}", "message": LONG})
    inputs = json.dumps({"positionalArgs": [LONG], "namedArgs": {SHORT: SHORT}})

    def replace(table, column, text, where="TRUE"):
        database.execute(f"UPDATE {table} SET {column} = ? WHERE {column} IS NOT NULL AND {where}", [text])

    for table in ("workflow_status", "workflow_output"):
        replace(table, "output", value)
        replace(table, "error", error)
    for table in ("workflow_status", "workflow_input"):
        replace(table, "inputs", inputs)
    replace("operation_outputs", "output", value, "function_name <> 'DBOS.sleep'")
    replace("operation_outputs", "error", error)
    replace("notifications", "message", value)
    replace("workflow_schedules", "context", value)
    valued = ("workflow_events", "workflow_events_history", "streams", "durable_object_state")
    for table in valued:
        replace(table, "value", value, "value NOT LIKE '%STREAM_CLOSED%'")
    for table in ("workflow_status", "operation_outputs", "notifications", *valued):
        database.execute(f"UPDATE {table} SET serialization = 'portable_json'")
    unreadable = [LONG, hostile_id("order-4")]
    database.execute("UPDATE workflow_status SET serialization = ? WHERE workflow_uuid = ?", unreadable)
    database.execute("UPDATE workflow_input SET inputs = ? WHERE workflow_uuid = ?", unreadable)
    database.execute("UPDATE workflow_output SET error = ? WHERE workflow_uuid = ?", unreadable)
