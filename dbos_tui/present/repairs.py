"""What became of a repair, in words and as JSON."""

from collections.abc import Iterator
from dataclasses import replace

from dbos_tui.model import status
from dbos_tui.model.repairs import RepairFailure, RepairProgress
from dbos_tui.model.results import Result
from dbos_tui.model.words import listed_briefly
from dbos_tui.present.hazards import Invocation
from dbos_tui.present.json_documents import Document
from dbos_tui.present.tables import RESULT_COLUMNS, status_label
from dbos_tui.text.columns import Clock, Column, Toned
from dbos_tui.text.safe import safe

MOST_GROUPS = 8

_WAYS = {True: "in the same way", False: "in a new way", None: ""}


def repair_counts(progress: RepairProgress) -> list[tuple[str, int, str]]:
    """Return the key, count and words of each outcome, such as ("failed", 2, "failed again")."""
    had_failed = any(each.same_way is not None for each in progress.failures)
    running = "queued" if progress.queued == progress.running else "running"
    return [
        ("succeeded", progress.succeeded, "succeeded"),
        ("failed", progress.failed, "failed again" if had_failed else "failed"),
        ("unfinished", progress.running, running),
        ("not_started", progress.not_started, "not started"),
    ]


def repair_tally(progress: RepairProgress) -> str:
    """Return the outcomes that occur, as in "96 succeeded, 2 failed again, 13 running"."""
    counts = (f"{count:,} {words}" for _, count, words in repair_counts(progress) if count)
    return ", ".join(counts) or "nothing was started"


def way_in_words(failure: RepairFailure) -> str:
    """Return "in the same way" or "in a new way": how rerun workflows failed compared with before, or ''."""
    return _WAYS[failure.same_way]


def failure_lines(progress: RepairProgress) -> Iterator[str]:
    """Yield two lines for each group of failed runs: what failed, and some of their IDs."""
    for each in progress.failures[:MOST_GROUPS]:
        what = " ".join(filter(None, (each.workflow_name, "failed", way_in_words(each))))
        where = f" at {each.step_name}" if each.step_name else ""
        yield safe(f"✗ {len(each.run_ids):,} {what}{where}: {each.error}")
        yield safe(f"  {listed_briefly(each.run_ids)}")
    if others := progress.ungrouped + sum(len(each.run_ids) for each in progress.failures[MOST_GROUPS:]):
        yield f"✗ {others:,} more failed; `failures` groups them all"


def followed_columns(progress: RepairProgress) -> tuple[Column[Result], ...]:
    """Return the columns of an action's results table, showing each started workflow's status as its
    outcome.
    """
    outcome, *others = RESULT_COLUMNS

    def cell(result: Result, clock: Clock) -> str | Toned:
        if result.target not in progress.statuses:
            return outcome.cell(result, clock)
        return status_label(progress.statuses[result.target] or "deleted")

    return Column(outcome.title, cell), *others


def repair_json(progress: RepairProgress) -> Document:
    return {
        "outcomes": {key: count for key, count, _ in repair_counts(progress)},
        "failure_groups": [
            {
                "name": each.workflow_name or None,
                "step": each.step_name,
                "error": each.error,
                "same_way": each.same_way,
                "workflow_ids": list(each.run_ids),
            }
            for each in progress.failures
        ],
        "halted": progress.halted,
    }


def progress_line(progress: RepairProgress) -> str:
    """Return one line on the workflows that an action started, such as "wave 2 of 3: 9 succeeded, 4
    running".
    """
    if progress.unreachable:
        return f"trying again: {progress.unreachable}"
    wave = f"wave {progress.wave} of {progress.waves}: " if progress.wave else ""
    if progress.writing:
        return f"{wave}writing {progress.writing[0]:,} of {progress.writing[1]:,}"
    return wave + repair_tally(progress)


def going_on_lines(progress: RepairProgress, invocation: Invocation) -> Iterator[str]:
    """Yield why some workflows were not started, and the command that starts them."""
    if not progress.not_started:
        return
    why = progress.halted or ("the timeout came first" if progress.timed_out else "the action ended early")
    yield safe(f"{progress.not_started:,} not started: {why}.")
    if "gradual" in invocation.options and progress.failed and not invocation.options.get("rewind"):
        invocation = replace(invocation, options={**invocation.options, "again": True})
    if invocation.targets:  # a named workflow that is skipped makes the command fail
        fine = {each for each, seen in progress.statuses.items() if seen not in status.FAILED}
        invocation = replace(invocation, targets=[each for each in invocation.targets if each not in fine])
    yield "  When the cause is fixed, go on with:" if progress.failed else "  Go on with:"
    yield f"    {invocation.command}"
