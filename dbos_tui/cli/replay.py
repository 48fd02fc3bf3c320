"""`replay`: runs recorded workflows on the user's own code, with no effects."""

import os
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dbos_tui.cli.command import Command, CommandContext, add_filter
from dbos_tui.cli.output import print_json_array, progress, say
from dbos_tui.model.errors import UsageError
from dbos_tui.model.workflow import Workflow

if TYPE_CHECKING:
    from dbos_tui.replay.model import ReplayResult


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="ID", help="the workflows to replay")
    add_filter(parser, "replay every workflow that matches, such as is:active")
    parser.add_argument("--code", metavar="TARGET", help="a script, a module or module:function")
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the Python to run it (default: the active or the project's environment)",
    )
    parser.add_argument("--debug", action="store_true", help="stop in pdb at the start of one workflow")


def _run(call: CommandContext) -> int:
    from dbos_tui.replay.code import find_code
    from dbos_tui.replay.model import ReplayVerdict
    from dbos_tui.replay.present import result_json, result_lines, summary_lines
    from dbos_tui.replay.process import RunnerProcess
    from dbos_tui.replay.replaying import replay_next_runs

    given = call.arguments
    if bool(given.words) == (given.filter is not None):
        raise UsageError("replay takes either IDs or --filter")
    if given.code:
        code = find_code(given.code, given.python)
    elif named := call.database.connection.code:
        # The profile's names start from its own folder, and a typed path from the current one.
        typed = given.python and os.path.exists(given.python) and os.path.abspath(given.python)
        code = find_code(named.target, typed or given.python or named.python, named.folder)
    else:
        raise UsageError("name the code to run, as --code shop/main.py, or as code in a profile")
    workflows = _chosen_workflows(call)
    if given.debug and len(workflows) != 1:
        raise UsageError(f"--debug steps through one workflow, not {len(workflows):,}")
    verdicts = set()

    def noted(results: Iterator["ReplayResult"]) -> Iterator["ReplayResult"]:
        for done in range(len(workflows)):
            with progress(f"replayed {done:,} of {len(workflows):,}", shown=not (given.debug or given.json)):
                result = next(results)
            verdicts.add(result.verdict)
            yield result

    with RunnerProcess(code, debug=given.debug) as runner:
        results = noted(call.database.read(replay_next_runs, workflows, runner))
        if call.wants_json:
            print_json_array(map(result_json, results))
        elif workflows:
            print(*(result_lines(*results) if len(workflows) == 1 else summary_lines(results)), sep="\n")
    return int(bool(verdicts - {ReplayVerdict.MATCHES}))


def _chosen_workflows(call: CommandContext) -> list[Workflow]:
    from dbos_tui.reads.workflows.listing import WORKFLOWS
    from dbos_tui.reads.workflows.short_ids import whole_id
    from dbos_tui.replay.replaying import find_workflows, require_complete_listing

    if call.arguments.words:
        return call.database.read(
            find_workflows, [call.database.read(whole_id, each) for each in call.arguments.words]
        )
    query = call.database.filter(call.arguments.filter)
    if not query.terms:
        raise UsageError("the filter is empty; to take every workflow, write --filter 'id:*'")
    call.database.read(require_complete_listing)
    call.database.read(WORKFLOWS.function, query, limit=1, columns="")  # a filter that cannot work raises
    found = call.database.read(WORKFLOWS, query, limit=0, columns="")
    workflows = list(found.rows)
    for note in found.notes:
        say(note.text)
    if not workflows:
        say("no workflow matches the filter, so nothing was replayed")
    return workflows


COMMANDS = (
    Command(
        ("replay",), "run recorded workflows on your own Python code, with no effects", _run, _add_arguments
    ),
)
