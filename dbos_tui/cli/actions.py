"""A subcommand for each declared action: plan, ask, apply, report."""

import sys
import threading
from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dbos_tui.actions.catalog import ACTIONS
from dbos_tui.actions.declaration import UNLOGGED, Action, Plan, Request, Subject
from dbos_tui.cli.command import Command, CommandContext, add_filter, add_params, given_values
from dbos_tui.cli.output import print_json, print_table, say
from dbos_tui.cli.waiting import (
    add_wait_options,
    apply_and_wait,
    check_wait_options,
    on_interrupt,
    print_single_result,
)
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.repairs import HELD_BACK, RepairProgress
from dbos_tui.model.results import Outcome, Result, Skip
from dbos_tui.present.copyable_text import connection_options
from dbos_tui.present.hazards import Invocation, advice_lines, hazard_groups, results_json
from dbos_tui.present.json_documents import Document
from dbos_tui.present.plans import allowed_hazards, tally, target_lines
from dbos_tui.present.repairs import (
    failure_lines,
    followed_columns,
    going_on_lines,
    repair_json,
    repair_tally,
)
from dbos_tui.present.tables import RESULT_COLUMNS
from dbos_tui.text.columns import Clock, Column, fact_lines
from dbos_tui.text.safe import safe


def _add_arguments(action: Action, parser: ArgumentParser) -> None:
    label = action.target_label or action.subject.value
    if action.many:
        parser.add_argument("words", nargs="*" if action.takes_filter else "+", metavar=label)
    elif action.subject is not Subject.DATABASE:
        parser.add_argument("target", metavar=label)
    if action.takes_filter:
        add_filter(parser, "every workflow that matches, in place of IDs")
    operands = [each for each in action.params if each.positional and action.filter_too]
    for each in operands:  # with --filter, argparse takes it for the ID; see `_named_targets`
        parser.add_argument(f"param {each.name}", metavar=each.metavar, help=each.help).required = False
    add_params([each for each in action.all_params if each not in operands], parser)
    add_wait_options(action, parser)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.add_argument("--dry-run", action="store_true", help="stop after the plan")


def _named_targets(action: Action, given: dict[str, Any]) -> list[str]:
    """Return the targets named on the command line.

    In a command such as `workflow send --filter F MESSAGE`, argparse takes the message for the target. It
    is moved to its own parameter in `given`, and no target is returned.
    """
    if action.subject is Subject.DATABASE or action.many:
        return list(given.get("words", ()))
    for operand in (each for each in action.params if each.positional and action.filter_too):
        if given[f"param {operand.name}"] is None:
            if given["filter"] is None:
                raise UsageError(f"the following arguments are required: {operand.metavar}")
            given[f"param {operand.name}"] = given["target"]
            return []
    return [given["target"]]


def _invocation(action: Action, call: CommandContext) -> tuple[Request, Invocation]:
    """Return the command's arguments as a Request to plan, and as an Invocation for suggesting other
    commands.
    """
    given, database = vars(call.arguments), call.database
    named = _named_targets(action, given)
    options = given_values(action.all_params, call.arguments)
    text = given["filter"] if action.takes_filter else None
    request = database.request(action, named, text, options, lambda note: say(note.text))
    return request, action.invocation(
        connection_options(database.connection, database.scope), named, text, options
    )


def _prints_result(call: CommandContext) -> bool:
    """Return whether stdout is for the result of the one workflow that the action starts."""
    return bool(call.arguments.wait and "target" in call.arguments)


def _show_plan(call: CommandContext, plan: Plan, verb: str) -> None:
    """Print a plan. It goes to stderr if stdout is for JSON or for a workflow's result."""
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
        file=sys.stderr if call.wants_json or _prints_result(call) else sys.stdout,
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


def _report_json(
    plan: Plan, results: Sequence[Result], invocation: Invocation, progress: RepairProgress | None = None
) -> Document:
    listed = results_json(results, invocation)
    if progress:
        listed = [
            {**each, "status": progress.statuses.get(result.target)}
            for each, result in zip(listed, results, strict=True)
        ]
    return {
        "summary": plan.headline,
        "database": plan.database,
        "plan": dict(plan.facts),
        "warnings": list(plan.warnings),
        "results": listed,
        **(repair_json(progress) if progress else {}),
    }


def _report(call: CommandContext, plan: Plan, results: Sequence[Result], invocation: Invocation) -> None:
    if call.wants_json:
        print_json(_report_json(plan, results, invocation))
    else:
        _print_results(results)


def _print_results(results: Sequence[Result], columns: Sequence[Column[Result]] = RESULT_COLUMNS) -> None:
    if results:
        print()
        print_table(columns, results, Clock(0), "")  # it shows no time, and the database may be away


def _print_advice(call: CommandContext, request: Request, plan: Plan, invocation: Invocation) -> bool:
    """Print what the user can do about the plan's skipped targets, and return whether anything was
    printed.
    """
    is_explained = request.named and len(plan.targets) == 1 and not plan.planned
    lines = list(advice_lines(hazard_groups(plan.targets, plan.hazards), invocation, headed=not is_explained))
    for line in lines:
        print(line, file=sys.stderr if _prints_result(call) else sys.stdout)
    return bool(lines)


def _print_ending(
    call: CommandContext, request: Request, plan: Plan, results: Sequence[Result], invocation: Invocation
) -> None:
    """Print advice on the skipped targets, and then the count of each outcome.

    The counts come last so that the output never ends with a command that overrides a safety check.
    """
    if call.wants_json:
        return
    has_advice = _print_advice(call, request, plan, invocation)
    if has_advice or len(results) > 1:
        is_unchanged = all(each.outcome is Outcome.SKIPPED for each in results)
        closing = "Nothing was changed." if is_unchanged and len(results) < 2 else tally(results)
        print("\n" * has_advice + closing, file=sys.stderr if _prints_result(call) else sys.stdout)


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
        if call.wants_json:
            print_json(_report_json(plan, plan.targets, invocation, _nothing_started(call, plan)))
        elif len(plan.targets) > 1:
            _print_results(plan.targets)
        status = _exit_status(request, plan, plan.targets)
        _print_ending(call, request, plan, plan.targets, invocation)
        return status
    apply = _apply_and_wait if call.arguments.wait else _apply
    return apply(action, call, request, _confirmed(call, plan), invocation)


def _nothing_started(call: CommandContext, plan: Plan) -> RepairProgress | None:
    """Return the progress to report for --wait when no workflow was started, or None without --wait."""
    return RepairProgress(plan.targets, not_started=len(plan.planned)) if call.arguments.wait else None


def _apply(action: Action, call: CommandContext, request: Request, plan: Plan, invocation: Invocation) -> int:
    stop = threading.Event()
    with on_interrupt(stop.set):
        results = call.database.apply(action, plan, partial(_show_progress, plan.extent), stop.is_set)
    _report(call, plan, results, invocation)
    status = _exit_status(request, plan, results, stop.is_set())
    _print_ending(call, request, plan, results, invocation)
    return status


def _apply_and_wait(
    action: Action, call: CommandContext, request: Request, plan: Plan, invocation: Invocation
) -> int:
    progress, status = apply_and_wait(action, call, request, plan)
    started = [each for each in progress.results if each.reason != HELD_BACK]
    is_readable = None not in progress.statuses.values() and not progress.unreachable
    if _prints_result(call) and progress.statuses and is_readable:
        print_single_result(call, progress, _report_json(plan, progress.results, invocation, progress))
    elif call.wants_json:
        print_json(_report_json(plan, progress.results, invocation, progress))
    else:
        _print_results(started, followed_columns(progress))
        _print_advice(call, request, replace(plan, targets=progress.results), invocation)
        print("", *failure_lines(progress), sep="\n")
    flags = {"gradual": True} if call.arguments.gradual else {"wait": True}
    for line in going_on_lines(progress, replace(invocation, options={**invocation.options, **flags})):
        print(line, file=sys.stderr if call.wants_json or _prints_result(call) else sys.stdout)
    refused = _exit_status(request, plan, started)
    if not (call.wants_json or _prints_result(call)):
        skipped = len(progress.results) - progress.total
        print(repair_tally(progress) + (f"; {skipped:,} skipped" if skipped else ""))
    return status or refused


COMMANDS = tuple(
    Command(tuple(action.name.split()), action.help, partial(_run, action), partial(_add_arguments, action))
    for action in ACTIONS
)
