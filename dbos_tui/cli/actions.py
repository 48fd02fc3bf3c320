"""A subcommand for each declared action: plan, ask, apply, report."""

import signal
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from dbos_tui.actions.catalog import ACTIONS
from dbos_tui.actions.declaration import UNLOGGED, Action, Plan, Request, Subject
from dbos_tui.cli.command import Command, CommandContext, add_filter, add_params, given_values
from dbos_tui.cli.output import print_json, print_table, say
from dbos_tui.cli.waiting import add_wait_options, await_new_workflow, check_wait_options
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.results import Outcome, Result, Skip
from dbos_tui.present.copyable_text import connection_options
from dbos_tui.present.hazards import Invocation, advice_lines, hazard_groups, results_json
from dbos_tui.present.json_documents import Document
from dbos_tui.present.plans import allowed_hazards, tally, target_lines
from dbos_tui.present.tables import RESULT_COLUMNS
from dbos_tui.text.columns import fact_lines
from dbos_tui.text.safe import safe


def _add_arguments(action: Action, parser: ArgumentParser) -> None:
    label = action.target_label or action.subject.value
    if action.many:
        parser.add_argument("words", nargs="*" if action.takes_filter else "+", metavar=label)
    elif action.subject is not Subject.DATABASE:
        parser.add_argument("target", metavar=label)
    if action.takes_filter:
        add_filter(parser, "every workflow that matches, in place of IDs")
    add_params(action.all_params, parser)
    add_wait_options(action, parser)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.add_argument("--dry-run", action="store_true", help="stop after the plan")


def _invocation(action: Action, call: CommandContext) -> tuple[Request, Invocation]:
    """Return what was asked for: as a request to plan, and as a command that its ways forward can vary."""
    given, database = vars(call.arguments), call.database
    options = given_values(action.all_params, call.arguments)
    named = [] if action.subject is Subject.DATABASE else given["words"] if action.many else [given["target"]]
    text = given["filter"] if action.takes_filter else None
    request = database.request(action, named, text, options, lambda note: say(note.text))
    return request, action.invocation(
        connection_options(database.connection, database.scope), named, text, options
    )


def _show_plan(call: CommandContext, plan: Plan, verb: str) -> None:
    """Print a plan. With --json or --wait it goes to stderr, to keep stdout for the result."""
    facts = [
        *plan.facts,
        *target_lines(plan.targets, verb),
        *allowed_hazards(plan.targets),
        ("Database", plan.database),
    ]
    if source := call.database.connection.url_source:
        facts.append(("URL from", source))
    lines = [safe(plan.headline), *fact_lines(facts, "  ")]
    lines += [f"! {safe(warning)}" for warning in plan.warnings]
    print(
        "\n".join(lines),
        file=sys.stderr if call.wants_json or call.arguments.wait else sys.stdout,
        flush=True,
    )


def _ask(plan: Plan) -> str | None:
    """Ask for confirmation on the terminal. Return what was typed, or None if the user declined."""
    if not sys.stdin.isatty():
        raise Refused("there is no terminal to ask on: add --yes to go ahead, or --dry-run")
    word = plan.confirm_word
    print(
        f"Type '{safe(word)}' to go ahead: " if word else "Go ahead? [y/N] ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    answer = sys.stdin.readline().strip()
    return answer if word or answer.lower() in ("y", "yes") else None


def _confirmed(call: CommandContext, plan: Plan) -> Plan:
    """Return the plan confirmed by --yes or by the user, or raise Refused."""
    typed = (plan.confirm_word or "") if call.arguments.yes else _ask(plan)
    if typed is None or not (confirmed := plan.confirmed_by(typed)):
        raise Refused("not confirmed; nothing was changed")
    return confirmed


@contextmanager
def _stop_on_interrupt() -> Iterator[threading.Event]:
    """Yield an event that Ctrl+C sets instead of raising, so that the current batch can finish."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    before = signal.signal(signal.SIGINT, lambda *_: stop.set())
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, before)


def _show_progress(total: int, finished: int) -> None:
    """Draw a progress bar on a terminal. A cancel can exceed `total`, if children started meanwhile."""
    if total > 1 and finished <= total and sys.stderr.isatty():
        done = 30 * finished // total
        end = "\n" if finished == total else ""
        print(
            f"\r[{'#' * done:30}] {finished:,} of {total:,}  Ctrl+C stops",
            end=end,
            file=sys.stderr,
            flush=True,
        )


def _report_json(plan: Plan, results: Sequence[Result], invocation: Invocation) -> Document:
    return {
        "summary": plan.headline,
        "database": plan.database,
        "plan": dict(plan.facts),
        "warnings": list(plan.warnings),
        "results": results_json(results, invocation),
    }


def _report(call: CommandContext, plan: Plan, results: Sequence[Result], invocation: Invocation) -> None:
    if call.wants_json:
        print_json(_report_json(plan, results, invocation))
    elif results:
        print()
        print_table(RESULT_COLUMNS, results, call.clock(), "")
        if len(results) > 1:
            print(tally(results))


def _exit_status(request: Request, plan: Plan, results: Sequence[Result], stopped: bool = False) -> int:
    """Return 1 if a target failed, a named one was skipped, or the action was stopped or not logged.

    Skipping some of a filter's matches is routine, and gives 0.
    """
    skipped = [result for result in results if result.outcome is Outcome.SKIPPED]
    failed = [result for result in results if result.outcome is Outcome.FAILED]
    asked_for = set(request.targets) - plan.excused if request.named else set()
    if not request.targets:  # an action on the whole database, which a hazard may stop
        asked_for = {result.target for result in skipped if isinstance(result.reason, Skip)}
    refused = [result for result in skipped if result.target in asked_for]
    if len(results) == 1 and (failed or refused):
        say(f"{results[0].target}: {results[0].reason}")
    unlogged = [r.reason for r in results if isinstance(r.reason, Skip) and r.reason.rule == UNLOGGED]
    if unlogged:
        say(unlogged[0])
    return int(bool(failed or refused or stopped or unlogged))


def _run(action: Action, call: CommandContext) -> int:
    database = call.database
    check_wait_options(call)
    if not call.arguments.dry_run:
        database.recover()
    if reason := database.why_unavailable(action):
        raise Refused(reason)
    request, invocation = _invocation(action, call)
    plan = database.plan(action, request)
    # A refusal of the one target that was named says it all.
    if plan.planned or plan.objection or len(plan.targets) != 1 or not request.named:
        _show_plan(call, plan, action.verb)
    if plan.objection:
        if call.wants_json:
            refused = [replace(each, outcome=Outcome.SKIPPED, reason=plan.objection) for each in plan.targets]
            _report(call, plan, refused, invocation)
        raise (UsageError if plan.malformed else Refused)(plan.objection)
    if call.arguments.dry_run or not plan.planned:
        if call.wants_json or len(plan.targets) > 1:
            _report(call, plan, plan.targets, invocation)
        status = _exit_status(request, plan, plan.targets)
    else:
        status = _apply(action, call, request, _confirmed(call, plan), invocation)
    if not call.wants_json:
        is_explained = request.named and len(plan.targets) == 1 and not plan.planned
        for line in advice_lines(
            hazard_groups(plan.targets, plan.hazards), invocation, headed=not is_explained
        ):
            print(line, file=sys.stderr if call.arguments.wait else sys.stdout)
    return status


def _apply(action: Action, call: CommandContext, request: Request, plan: Plan, invocation: Invocation) -> int:
    with _stop_on_interrupt() as stop:
        results = call.database.apply(action, plan, partial(_show_progress, plan.extent), stop.is_set)
    is_clean = all(each.outcome is Outcome.DONE and not each.reason for each in results)
    if call.arguments.wait and is_clean and not stop.is_set():
        return await_new_workflow(call, results, _report_json(plan, results, invocation))
    _report(call, plan, results, invocation)
    return _exit_status(request, plan, results, stop.is_set())


COMMANDS = tuple(
    Command(tuple(action.name.split()), action.help, partial(_run, action), partial(_add_arguments, action))
    for action in ACTIONS
)
