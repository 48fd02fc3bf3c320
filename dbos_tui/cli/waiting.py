"""`--wait`, for the actions that make one new workflow."""

from argparse import ArgumentParser
from collections.abc import Sequence

from dbos_tui.actions.declaration import Action
from dbos_tui.actions.workflows.fork import FORK
from dbos_tui.actions.workflows.start import START
from dbos_tui.cli.command import CommandContext
from dbos_tui.cli.output import print_json, say
from dbos_tui.model.errors import UsageError
from dbos_tui.model.results import Result
from dbos_tui.model.times import parse_timeout
from dbos_tui.present.json_documents import Document


def add_wait_options(action: Action, parser: ArgumentParser) -> None:
    parser.set_defaults(wait=False, wait_timeout=None)
    if action in (START, FORK):
        parser.add_argument("--wait", action="store_true", help="then do as workflow wait does")
        parser.add_argument(
            "--timeout", dest="wait_timeout", metavar="TIME", help="with --wait, exit with 4 after this long"
        )


def check_wait_options(call: CommandContext) -> None:
    """Raise UsageError for a bad --timeout. Call this before anything is written."""
    if call.arguments.wait_timeout is None:
        return
    if not call.arguments.wait:
        raise UsageError("--timeout limits --wait, and not the workflow: add --wait, or leave it out")
    parse_timeout(call.arguments.wait_timeout)


def await_new_workflow(call: CommandContext, results: Sequence[Result], report: Document) -> int:
    """Wait for the workflow that an action started, print its result, and return the exit status.

    Its ID is printed first, so that an interrupted wait can be continued.
    """
    from dbos_tui.reads.workflows.wait import WAIT, waited_json, waited_lines

    workflow_id = str(results[0].new_workflow_id)
    say(f"started {workflow_id}")
    answer = call.database.read(WAIT, workflow_id, call.arguments.wait_timeout)
    if call.wants_json:
        print_json({**report, **waited_json(answer.only)})
    else:
        print(*waited_lines(answer.only, call.clock()), sep="\n")
    for note in answer.notes:
        say(note.text)
    return answer.exit_status
