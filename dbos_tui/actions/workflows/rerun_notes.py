"""A plan's facts and warnings about reruns, for what is harmless or cannot be known from the tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dbos_tui.actions.draft import Draft
from dbos_tui.actions.workflows.selection import ids_of, tally_of
from dbos_tui.db.queries.steps.by_version import MOST_STEPS, SEARCHED_ROWS
from dbos_tui.diagnosis.hazards.rerun_facts import RerunFacts
from dbos_tui.diagnosis.restart.cancelled_run import OldRunState
from dbos_tui.diagnosis.restart.first_step import RestartReason
from dbos_tui.diagnosis.restart.restart_point import RestartPoint
from dbos_tui.model.version_fit import Replay, UnknownFitReason, VersionFit
from dbos_tui.model.words import count_of, listed, listed_briefly
from dbos_tui.sdk.built_in_steps import RECEIVE

MOST_WARNINGS = 4

_IN_BODY = (
    "No step failed: the workflow's own body raised, perhaps over a bad value that a step returned."
    " A retry helps if the cause has passed, and --step runs a step again"
)
_AFTER_RECEIVE = (
    "No step failed: the workflow's own body raised after a recv, whose result is kept."
    " If that timed out, it fails again; retried by its own ID, --step recv waits afresh"
)
_KEEPS_SETTLED = (
    "It went on after an earlier failure; if that began a rollback, it finishes it and fails again"
)
_DISCARDED = "If a step was in flight when it was cancelled, that step left no record, and runs again"


def notes_on_reruns(draft: Draft, reruns: Sequence[RerunFacts]) -> list[str]:
    """Return the warnings for these reruns, and add the versions that they move from to the draft."""
    if moved := [each.rerun.workflow.version or "no version" for each in reruns if each.fit]:
        draft.facts.append(("Leaves", tally_of(moved)))
    concerns = defaultdict(list)
    for each in reruns:
        if concern := _concern(each):
            concerns[concern].append(each.rerun.workflow)
    return [f"{concern}: {ids_of(workflows)}." for concern, workflows in concerns.items()]


def _concern(facts: RerunFacts) -> str | None:
    """Return the warning that applies to one rerun, such as that it may fail again, or None."""
    point = facts.rerun.point
    if facts.old_run and facts.old_run.state is OldRunState.IN_STEP:
        return _DISCARDED
    if point.restart.basis is RestartReason.OPEN_FAILURE and point.restart.keeps_settled:
        return _KEEPS_SETTLED
    if point.restart.basis is not RestartReason.BODY or point.children.awaited:
        return None
    last = next((step.name for step in reversed(point.steps.all) if point.steps.had_effect(step)), None)
    return _AFTER_RECEIVE if last == RECEIVE else _IN_BODY


def note_unread_messages(
    draft: Draft, unread: Mapping[str, int], points: Mapping[str, RestartPoint], *, same_id: bool
) -> None:
    """Add to the draft what becomes of unread messages. `unread` counts them by workflow ID."""
    doubtful = {each: count for each, count in unread.items() if points[each].may_send_again}
    if kept := {each: count for each, count in unread.items() if same_id or each not in doubtful}:
        draft.facts.append(("Messages", f"keeps {sum(kept.values()):,} unread: {listed(list(kept), 3)}"))
    if doubtful:
        messages, where = count_of(sum(doubtful.values()), "unread message"), listed_briefly(list(doubtful))
        fate = f"Keeps {messages}" if same_id else f"Leaves {messages} behind"
        draft.warnings.append(f"{fate}, which a step that runs again may send anew: {where}.")


def why_it_may_not_fit(fit: VersionFit, facts: RerunFacts) -> str:
    """Return why a workflow's steps differ from its new version's, or cannot be compared with them."""
    name, version = facts.rerun.workflow.name, facts.rerun.version
    if fit.reason_from_code:
        return fit.reason_from_code
    if found := fit.difference:
        runs = f"{count_of(found.runs, 'run')} on {version} {'has' if found.runs == 1 else 'have'}"
        evidence = f"step {found.function_id} is {found.recorded}, where {runs} {listed(found.instead, 3)}"
        return f"{evidence}, which may be a branch" if fit.doubt else evidence
    if fit.doubt is UnknownFitReason.NO_RUNS:
        return f"{version} has no run of {name} among the newest {SEARCHED_ROWS:,} workflows"
    if fit.doubt is UnknownFitReason.TOO_LONG:
        return f"only the first {MOST_STEPS:,} steps were compared"
    if fit.doubt is UnknownFitReason.UNREADABLE:
        return "this role cannot read steps"
    return f"no run of {name} on {version} has gone as far the same way"


def notes_on_unknown_fit(reruns: Sequence[RerunFacts]) -> list[str]:
    """Return warnings, grouped by reason, for workflows whose steps may not match their new version."""
    alike = defaultdict(list)
    for each in reruns:
        if each.fit and each.fit.replay is Replay.UNKNOWN:
            alike[why_it_may_not_fit(each.fit, each)].append(each.rerun.workflow)
    groups = sorted(alike.items(), key=lambda group: -len(group[1]))
    lead = "May fail, as its steps are not known to match the new version"
    lines = [f"{lead}: {ids_of(those)} ({why})." for why, those in groups[:MOST_WARNINGS]]
    if others := [each for _, those in groups[MOST_WARNINGS:] for each in those]:
        lines.append(f"{lead}: {ids_of(others)}.")
    return [*lines, "--only-matching skips those that are not seen to match."] if lines else []
