"""workflow list, get and steps."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator

from dbos_tui.cli.command import Call, Command, add_filter, add_limit, filter_of
from dbos_tui.cli.output import fact_lines, print_json, print_json_array, print_raw, print_table, say
from dbos_tui.cli.searching import matching
from dbos_tui.model import status
from dbos_tui.model.errors import NotFound
from dbos_tui.model.stored import Stored
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import WorkflowDetail
from dbos_tui.present.documents import detail_json, step_json, workflow_json
from dbos_tui.present.tables import WORKFLOW_COLUMNS, status_label
from dbos_tui.text.safe import safe

PAYLOAD_NAMES = ("input", "output", "error")


def _list_arguments(parser: ArgumentParser) -> None:
    add_filter(parser)
    add_limit(parser)


def _list(call: Call) -> None:
    query = filter_of(call)
    limit = call.arguments.limit
    rows = matching(call, query, limit)
    if call.wants_json:
        print_json_array(map(workflow_json, rows))
        return
    scope = call.inspector.scope
    empty = "no workflow matches this filter" if query.terms else "there are no workflows yet"
    empty += f" in {scope.label}" if scope.apps else ""
    is_slow = sys.stdout.isatty() and query.searches_payloads
    if print_table(WORKFLOW_COLUMNS, rows, call.clock(), empty, one_by_one=is_slow) == limit > 0:
        say(f"stopped at {count_of(limit, 'workflow')}; --limit 0 lists all")


def _add_id(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--full", action="store_true", help="read payloads over 1 MB whole")


def _get_arguments(parser: ArgumentParser) -> None:
    _add_id(parser)
    parser.add_argument("--raw", choices=PAYLOAD_NAMES, help="print only this payload as stored, at any size")


def _get(call: Call) -> None:
    from dbos_tui.reads.detail import complete_detail, payload_chunks

    detail = complete_detail(
        call.inspector, call.arguments.id, whole=call.arguments.full and not call.arguments.raw
    )
    for part, reason in detail.unavailable.items():
        if part in PAYLOAD_NAMES or part in detail.denied:
            say(f"{part} cannot be read: {reason}")
    if name := call.arguments.raw:
        stored = getattr(detail.payloads, name)
        if stored is None:
            raise NotFound(f"workflow '{detail.workflow.id}' has no stored {name}")
        print_raw(payload_chunks(call.inspector, stored))
    elif call.wants_json:
        print_json(detail_json(detail))
    else:
        print("\n".join(_detail_lines(call, detail)))


def _detail_lines(call: Call, detail: WorkflowDetail) -> Iterator[str]:
    from dbos_tui import payloads
    from dbos_tui.present.metadata import facts
    from dbos_tui.present.payloads import as_text, caption
    from dbos_tui.present.published import published
    from dbos_tui.reads.why import why

    def section(title: str, stored: Stored) -> Iterator[str]:
        payload = payloads.decode(stored)
        yield f"\n{safe(title)}  ({caption(payload)})"
        yield from (f"  {line}" for line in as_text(payload).split("\n"))
        if not stored.whole:
            yield "  (only the beginning: --full reads it whole)"

    if detail.workflow.status == status.ERROR:
        yield safe(why(call.inspector, detail.workflow).sentence) + "\n"
    yield from fact_lines(facts(detail, call.clock()))
    for name in PAYLOAD_NAMES:
        if stored := getattr(detail.payloads, name):
            yield from section(name.capitalize(), stored)
    for item in published(detail):
        title = f"{item.kind.capitalize()} {item.name}" + (f", {item.state}" if item.state else "")
        yield from section(title, item.value) if item.value else [f"\n{safe(title)}"]
    for title, linked in (("Children", detail.children), ("Forks", detail.forks)):
        if linked:
            yield f"\n{title}"
            yield from fact_lines(((status_label(each.status).text, each.id) for each in linked), "  ")
    if detail.capped:
        yield f"\nOnly the first rows are shown of: {', '.join(sorted(detail.capped))}"


def _steps(call: Call) -> None:
    from dbos_tui.present.steps import STEP_COLUMNS, step_lines
    from dbos_tui.reads.detail import complete_steps, language_of_workflow
    from dbos_tui.sdk.steps import first_step_id

    language = language_of_workflow(call.inspector, call.arguments.id)
    steps = complete_steps(call.inspector, call.arguments.id, whole=call.arguments.full)
    if call.wants_json:
        print_json_array(map(step_json, steps))
    else:
        lines = step_lines(steps, first_id=first_step_id(language))
        print_table(STEP_COLUMNS, lines, call.clock(), "this workflow has recorded no steps")


COMMANDS = (
    Command(("workflow", "list"), "list workflows, newest first", _list, _list_arguments, lists=True),
    Command(("workflow", "get"), "show a workflow with its input, output and error", _get, _get_arguments),
    Command(("workflow", "steps"), "list a workflow's steps", _steps, _add_id, lists=True),
)
