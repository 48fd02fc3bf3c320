"""A tool for each action, which only plans it. Nothing in this package applies a plan."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from dbos_tui.actions.declaration import Action, Subject
from dbos_tui.actions.values.params import ValueParam
from dbos_tui.api import Database
from dbos_tui.mcp.size_limit import ANSWER_CHARS, shortened_to
from dbos_tui.mcp.tool import Tool
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Note, capped, unavailable
from dbos_tui.model.payload_visibility import Disclosure
from dbos_tui.present.copyable_text import connection_options
from dbos_tui.present.hazards import results_json
from dbos_tui.present.json_documents import Document
from dbos_tui.present.payloads.redaction import Redactor
from dbos_tui.present.plans import tally
from dbos_tui.reads.declaration import ReadParam


def is_offered(action: Action) -> bool:
    """Return whether agents get a tool for the action. Actions that read a local file are left out."""
    return action.target_label != "FILE"


def tool_for(action: Action) -> Tool:
    """Return the MCP tool that plans this action without applying it."""
    description = f"Plan to {action.help}"
    return Tool(
        action.name.split(),
        description,
        [*_target_params(action), *action.all_params],
        partial(_plan, action),
    )


def _target_param_name(action: Action) -> str:
    if action.subject is Subject.WORKFLOW:
        return "workflow_ids" if action.many else "workflow_id"
    return (action.target_label or action.subject.value).lower() + "s" * action.many


def _target_params(action: Action) -> Iterator[ReadParam]:
    if action.subject is Subject.DATABASE:
        return
    yield ReadParam(
        _target_param_name(action),
        "what to act on",
        list if action.many else str,
        required=not action.takes_filter,
    )
    if action.takes_filter:
        yield ReadParam("filter", "every workflow that matches, in place of IDs", Filter)


def _plan(action: Action, database: Database, given: dict[str, Any]) -> Document:
    named = given.pop(_target_param_name(action), [])
    named = [named] if isinstance(named, str) else named
    text = given.pop("filter", None) if action.takes_filter else None
    options = {flag: value for flag, value in given.items() if value is not False}
    shows_nothing = database.disclosure is Disclosure.NOTHING
    if shows_nothing and any(isinstance(p, ValueParam) and p.name in options for p in action.params):
        raise UsageError("a new input or result is compared with the stored one, which --no-payloads hides")
    notes: list[Note] = []
    plan = database.plan(action, database.request(action, named, text, options, notes.append))
    if plan.malformed:
        raise UsageError(plan.objection)
    if shows_nothing:
        notes.append(unavailable("the plan's facts are left out, since they can quote values"))
    invocation = action.invocation(
        connection_options(database.connection, database.scope), named, text, options
    )
    document = {
        "summary": plan.headline,
        "database": plan.database,
        "database_source": database.connection.url_source,
        "plan": {} if shows_nothing else dict(plan.facts),
        "warnings": list(plan.warnings),
        "objection": plan.objection,
        "tally": tally(plan.targets),
        "results": results_json(plan.targets, invocation),
    }
    redactor = Redactor(database.disclosure)
    shortened = shortened_to(whole := redactor.document(document), ANSWER_CHARS)
    notes += redactor.notes
    if shortened is not whole:
        notes.append(capped("cut where it says <cut>; the command shows all with --dry-run --json"))
    is_possible = plan.planned and not plan.objection
    return {
        "result": shortened,
        "applied": False,
        "command": invocation.command if is_possible else None,
        "notes": [{"kind": note.kind.value, "text": note.text} for note in notes],
    }
