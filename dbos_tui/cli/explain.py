"""workflow why, workflow diff, problems and failures."""

import shutil
from argparse import ArgumentParser
from collections.abc import Iterator

from dbos_tui.cli.command import Call, Command, add_filter, filter_of, whole_number
from dbos_tui.cli.output import print_json, print_json_array, print_table, say
from dbos_tui.model import status
from dbos_tui.model.diagnosis import FailureGroup, Problem, Reason
from dbos_tui.model.filters import quote
from dbos_tui.model.words import count_of
from dbos_tui.present import diagnosis
from dbos_tui.text.safe import clip, pad, safe, width_of

DEFAULT_FAILURES = 1_000
TARGETS_SPELLED_OUT = 10
WIDEST_LABEL = 32
UNKNOWN_TERMINAL = (160, 24)


def _grounds(finding: Reason | Problem) -> Iterator[str]:
    yield from (f"  - {safe(evidence.text)}" for evidence in finding.evidence)
    if remedy := finding.remedy:
        yield f"  → {safe(remedy.text)}"
        command = None
        if len(remedy.targets) <= TARGETS_SPELLED_OUT:
            command = diagnosis.remedy_command(remedy)
        elif isinstance(finding, Problem) and finding.filter and remedy.targets == finding.workflow_ids:
            command = diagnosis.remedy_command(remedy, finding.filter)
        elif isinstance(finding, Problem) and finding.failures:
            # No filter is exactly a group, so this one only shows its plan.
            command = f"{diagnosis.remedy_command(remedy, _around(finding.failures))} --dry-run"
        if command:
            yield f"    dbos-tui {safe(command)}"


def _around(group: FailureGroup) -> str:
    ending = group.error_type if group.error_type == status.OUT_OF_ATTEMPTS else status.ERROR
    return f"status:{ending.lower()} name:{quote(group.workflow_name)}"


def _why(call: Call) -> None:
    from dbos_tui.reads.why import why_by_id

    workflow, verdict = why_by_id(call.inspector, call.arguments.id)
    if call.wants_json:
        print_json(diagnosis.verdict_json(workflow, verdict))
        return
    print(safe(verdict.sentence))
    for reason in verdict.reasons:
        again = "" if reason.summary == verdict.sentence else f": {safe(reason.summary)}"
        print(f"\n{reason.code}{'' if reason.certain else ' (inferred)'}{again}", *_grounds(reason), sep="\n")


def _problems_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--evidence", action="store_true", help="also print the evidence and what would help")


def _problems(call: Call) -> None:
    from dbos_tui.reads.problems import ProblemWatch

    found = ProblemWatch().read(call.inspector)
    if call.wants_json:
        print_json_array(map(diagnosis.problem_json, found.problems))
    elif not found.problems:
        print("Nothing was found to need attention." if found.notes else diagnosis.HEALTHY)
    elif call.arguments.evidence:
        blocks = ("\n".join((f"{p.code}: {safe(p.summary)}", *_grounds(p))) for p in found.problems)
        print(*blocks, sep="\n\n")
    else:
        print_table(diagnosis.PROBLEM_COLUMNS, found.problems, call.clock(), "")
    for note in found.notes:
        say(note)
    if not found.failures.complete:
        say(f"read {diagnosis.how_far_back(found.failures, call.clock())}; `failures --limit` reads further")


def _failures_arguments(parser: ArgumentParser) -> None:
    add_filter(parser)
    parser.add_argument(
        "--limit",
        type=whole_number,
        default=DEFAULT_FAILURES,
        metavar="N",
        help=f"how many of the newest failures to read: default {DEFAULT_FAILURES}, 0 for all",
    )


def _failures(call: Call) -> None:
    from dbos_tui.reads.failures import failures, why_failures_are_partial

    query = filter_of(call)
    found, clock = failures(call.inspector, query, call.arguments.limit), call.clock()
    if call.wants_json:
        print_json_array(map(diagnosis.failure_group_json, found.groups))
    else:
        empty = "no failed workflow matches this filter" if query.terms else "no workflow has failed"
        print_table(diagnosis.FAILURE_COLUMNS, found.groups, clock, empty)
    for note in why_failures_are_partial(call.inspector):
        say(note)
    if found.unsearched:
        say(f"left out {count_of(found.unsearched, 'workflow')} with payloads too large to search")
    if not found.complete:
        say(f"read {diagnosis.how_far_back(found, clock)}; --limit reads further")
    elif found.groups and not call.wants_json:
        say(f"read {diagnosis.how_far_back(found, clock)}")


def _diff_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("left", metavar="ID")
    parser.add_argument("right", metavar="ID")


def _diff(call: Call) -> None:
    from dbos_tui.present.diff import diff_json, diff_rows, diff_sentence, value_diff
    from dbos_tui.reads.diff import diff

    found = diff(call.inspector, call.arguments.left, call.arguments.right)
    if call.wants_json:
        print_json(diff_json(found))
    else:
        rows = diff_rows(found)
        label = max(width_of(clip(row.label, WIDEST_LABEL)) for row in rows)
        room = max((shutil.get_terminal_size(UNKNOWN_TERMINAL).columns - label - 6) // 2, 20)
        left = max(width_of(clip(row.left, room)) for row in rows)
        print(safe(diff_sentence(found)), end="\n\n")
        for row in rows:
            mark = "▶" if row.first_divergence else "≠" if row.differs else " "
            cells = (
                pad(clip(row.label, label), label),
                pad(clip(row.left, left), left),
                clip(row.right, room),
            )
            print(f"{mark} {'  '.join(cells)}".rstrip())
        for row in rows:
            if (
                row.differs
                and row.left_value
                and row.right_value
                and (row.first_divergence or not row.is_step)
            ):
                print(f"\n{safe(row.label)}", *(line.text for line in value_diff(row)), sep="\n")
    for note in found.notes:
        say(note)


COMMANDS = (
    Command(
        ("workflow", "why"),
        "say why a workflow has not finished",
        _why,
        lambda parser: parser.add_argument("id", metavar="ID"),
    ),
    Command(("workflow", "diff"), "compare two workflows step by step", _diff, _diff_arguments),
    Command(("problems",), "list what needs attention, worst first", _problems, _problems_arguments),
    Command(
        ("failures",), "group failed workflows by step and error", _failures, _failures_arguments, lists=True
    ),
)
