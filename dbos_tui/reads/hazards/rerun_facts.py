"""Reads the facts on which the hazards of running workflows again are judged."""

from collections.abc import Iterable, Mapping, Sequence

from dbos_tui import payloads
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.applications.connected_executors import read_connected_executors
from dbos_tui.db.queries.hazards.related_runs import (
    object_calls,
    owner_tokens,
    runs_with_same_input,
    sample_of_successes,
)
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.steps.histories import read_histories
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.lookahead import LevelReader, Toward
from dbos_tui.db.queries.workflows.relatives import parents_of
from dbos_tui.diagnosis.hazards.rerun import first_kept_state_read
from dbos_tui.diagnosis.hazards.rerun_facts import Ancestor, OtherRun, Rerun, RerunFacts
from dbos_tui.diagnosis.hazards.successful_steps import UsualSteps, usual_steps
from dbos_tui.diagnosis.restart.cancelled_run import OldRun, can_be_handed_back, old_run_of
from dbos_tui.diagnosis.restart.fork_graph import ForkGraph, got_further, succeeded_or_active
from dbos_tui.frameworks.declaration import Operation
from dbos_tui.model import status
from dbos_tui.model.cancel_marks import SET_ASIDE_OWNER
from dbos_tui.model.connected_executors import ConnectedExecutors
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Arguments
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.shared_facts import read_waits
from dbos_tui.reads.hazards import effects_outside_steps
from dbos_tui.reads.hazards.restart_points import RestartPointReader, read_fork_trees
from dbos_tui.reads.hazards.version_fit import fits

# An input that more runs share, such as a region's name, does not identify a piece of work.
MOST_RUNS_OF_ONE_INPUT = 3
_MOST_WITH_THEIR_FORKS = 30

NameKey = tuple[str | None, str]  # an owner and a workflow name


def read_rerun_facts(
    db: Connection,
    reruns: Sequence[Rerun],
    graph: ForkGraph,
    points: RestartPointReader,
    operation: Operation,
) -> dict[str, RerunFacts]:
    """Return the facts for each rerun, by workflow ID."""
    workflows, now = [each.workflow for each in reruns], db.now()
    read_fork_trees(db, graph, workflows)
    stopped = [each for each in workflows if not succeeded_or_active(each)]
    parents = _read_parents(db, graph, stopped)
    parent_points = points.at_failure(list({parent.id: parent for _, parent in parents.values()}.values()))
    stopped_parents = [
        each.workflow for each in parent_points.values() if not succeeded_or_active(each.workflow)
    ]
    ids = {each.id for each in workflows}
    usual, same_input, forks = db.together(
        lambda: _read_usual_steps(db, [*stopped, *(each.workflow for each in parent_points.values())]),
        lambda: _read_same_input(db, graph, [*stopped, *stopped_parents], ids),
        lambda: _read_forks(reruns, graph, points),
    )
    ancestors = {
        child_id: Ancestor(
            parent_points[parent.id],
            child,
            frozenset(run.id for run in graph.with_originals(child)),
            usual[parent.app, parent.name],
            same_input.get(parent.id, ()),
        )
        for child_id, (child, parent) in parents.items()
    }
    old_runs, handed_back = _read_old_runs(db, reruns, usual)
    is_held = old_runs or any(each.status == status.PENDING for each in workflows)
    connected = read_connected_executors(db) if is_held else ConnectedExecutors()
    moves = [(each.workflow, each.version) for each in reruns if changes_version(each) and each.version]
    fit = fits(db, moves, {each.workflow.id: each.replayed for each in reruns}) if moves else {}
    state_changes = read_state_changes(db, reruns)
    replays = [
        effects_outside_steps.KeptHistory(e.workflow, e.point.steps.history, e.point.restart.cut)
        for e in reruns
    ]
    outside = effects_outside_steps.outside_step_hazards(db, replays, operation, points.harmless)
    return {
        workflow.id: RerunFacts(
            rerun,
            now,
            usual=usual.get((workflow.app, workflow.name), UsualSteps()),
            forks=forks[workflow.id],
            same_input=same_input.get(workflow.id, ()),
            parents=ancestors,
            old_run=old_runs.get(workflow.id),
            is_handed_back=workflow.id in handed_back,
            executor_is_connected=connected.includes(workflow.executor, workflow.version),
            fit=fit.get(workflow.id),
            state_changed_by=state_changes.get(workflow.id),
            framework_hazards=tuple(outside.get(workflow.id, ())),
        )
        for rerun, workflow in zip(reruns, workflows, strict=True)
    }


def changes_version(rerun: Rerun) -> bool:
    """Return whether the rerun moves the workflow to another application version.

    Forking a workflow that has no version does not count.
    """
    old = rerun.workflow.version
    return bool(rerun.version and rerun.version != old and (old or rerun.same_id))


def read_successful_steps(
    db: Connection, workflows: Iterable[Workflow]
) -> dict[NameKey, list[Sequence[Checkpoint]]]:
    """Return the steps of some successful runs of each workflow's name."""
    keys = {(each.app, each.name) for each in workflows}
    is_readable = keys and db.schema.has("operation_outputs")
    sample = sample_of_successes(db, {name for _, name in keys}) if is_readable else {}
    histories = dict(read_histories(db, [each for key in keys for each in sample.get(key, ())], errors=False))
    return {key: [histories[each].steps for each in sample.get(key, ())] for key in keys}


def _read_usual_steps(db: Connection, workflows: Iterable[Workflow]) -> dict[NameKey, UsualSteps]:
    return {key: usual_steps(runs) for key, runs in read_successful_steps(db, workflows).items()}


def _read_parents(
    db: Connection, graph: ForkGraph, workflows: Sequence[Workflow]
) -> dict[str, tuple[Workflow, Workflow]]:
    """Return (workflow, parent) by workflow ID, for these workflows and all their ancestors.

    A parent that was retried is given as the fork that replaced it.
    """
    found: dict[str, tuple[Workflow, Workflow]] = {}
    level, seen = list(workflows), set[str]()
    runs: dict[str, Workflow] = {}

    def read_parents(ids: Sequence[str]) -> dict[str, Workflow]:
        runs.update(workflows_by_id(db, [each for each in ids if each not in runs]))
        parents = parents_of(db, [runs[each] for each in ids if each in runs])
        read_fork_trees(db, graph, parents.values())
        return parents

    parents_by_level = LevelReader(db, Toward.PARENTS, read_parents)
    while level:
        seen.update(each.id for each in level)
        # A fork that was made on its own has no parent but its original's.
        lines = [graph.with_originals(each) for each in level]
        on_lines = {run.id: run for line in lines for run in line}
        runs |= on_lines
        parents = parents_by_level(list(on_lines))
        for line in lines:
            if parent := next((parents[run.id] for run in line if run.id in parents), None):
                found[line[0].id] = line[0], graph.current_run(parent)
        above = (found[each.id][1] for each in level if each.id in found)
        level = list({each.id: each for each in above if each.id not in seen}.values())
    return found


def _read_forks(
    reruns: Sequence[Rerun], graph: ForkGraph, points: RestartPointReader
) -> dict[str, tuple[OtherRun, ...]]:
    ids = {each.workflow.id for each in reruns}
    others = {each.workflow.id: graph.other_runs(each.workflow) for each in reruns}
    stopped = [run for runs in others.values() for run in runs if not succeeded_or_active(run)]
    steps = {each.workflow.id: each.steps for each in points.endings(stopped)}
    return {
        each.workflow.id: tuple(
            OtherRun(
                run,
                got_further=run.id in steps and got_further(run, steps[run.id], each.point.steps),
                runs_instead=run.id in ids and run.position > each.workflow.position,
            )
            for run in others[each.workflow.id]
        )
        for each in reruns
    }


def _read_same_input(
    db: Connection, graph: ForkGraph, workflows: Sequence[Workflow], rerun_ids: set[str]
) -> dict[str, tuple[OtherRun, ...]]:
    """Return the later runs with each workflow's input, where that input is rare and not empty."""
    alike = runs_with_same_input(db, workflows, _MOST_WITH_THEIR_FORKS)
    runs = workflows_by_id(db, list({each for others in alike.values() for each in others}))
    found = {}
    for workflow in (each for each in workflows if each.id in alike):
        first = graph.with_originals(workflow)[-1]
        own = {run.id for run in graph.with_forks(first)}
        others = [runs[each] for each in alike[workflow.id] if each in runs and each not in own]
        later = [run for run in others if run.position > first.position and not _are_related(first, run)]
        if later and 1 + sum(not run.forked_from for run in others) <= MOST_RUNS_OF_ONE_INPUT:
            found[workflow.id] = tuple(
                OtherRun(run, runs_instead=run.id in rerun_ids and run.position > workflow.position)
                for run in later
            )
    inputs = read_payloads(db, list(found), [Slot.INPUT])
    return {each: found[each] for each, stored in inputs.items() if _has_arguments(stored.input)}


def _are_related(first: Workflow, later: Workflow) -> bool:
    """Return whether `later` is a child or a sibling of `first`, so that both were meant to run."""
    return later.parent_id is not None and later.parent_id in (first.id, first.parent_id)


def _has_arguments(stored: Stored | None) -> bool:
    """Return whether an input has an argument other than None. One that cannot be decoded is taken to."""
    payload = payloads.decode(stored) if stored else None
    if payload and isinstance(payload.value, Arguments):
        return any(each is not None for each in (*payload.value.args, *payload.value.kwargs.values()))
    return payload is not None and not payload.readable


def _read_old_runs(
    db: Connection, reruns: Sequence[Rerun], usual: Mapping[NameKey, UsualSteps]
) -> tuple[dict[str, OldRun], set[str]]:
    """Return, by ID, the cancelled workflows that a process may still be executing.

    Also return the IDs of those that the same process would carry on with if the cancel were undone.
    """
    cancelled = [each for each in reruns if each.workflow.status == status.CANCELLED]
    cancelled = [each for each in cancelled if each.workflow.recovery_attempts]
    ids, now = [each.workflow.id for each in cancelled], db.now()
    progress, tokens = dict(read_waits(db, ids, now)), owner_tokens(db, ids)
    old_runs, handed_back = {}, set()
    for rerun in cancelled:
        workflow = rerun.workflow
        token = tokens.get(workflow.id, "")
        own = usual[workflow.app, workflow.name]
        steps, wait = rerun.point.steps, progress.get(workflow.id)
        if old_run := old_run_of(workflow, steps, wait, own, has_owner=token is not None):
            old_runs[workflow.id] = old_run
            is_set_aside = (token or "").startswith(SET_ASIDE_OWNER)
            if rerun.may_hand_back and is_set_aside and can_be_handed_back(workflow, old_run, now):
                handed_back.add(workflow.id)
    return old_runs, handed_back


def read_state_changes(db: Connection, reruns: Sequence[Rerun]) -> dict[str, str]:
    """Return, by workflow ID, a phrase for what has changed or will change the object state that it read."""
    readers = {
        each.workflow.id: each.workflow
        for each in reruns
        if not each.workflow.is_active and first_kept_state_read(each.point)
    }
    calls, changes, first_on_object = object_calls(db, list(readers)), {}, dict[object, str]()
    for workflow in sorted((readers[each] for each in calls), key=lambda each: each.position):
        call = calls[workflow.id]
        first = first_on_object.setdefault(call.object_key, workflow.id)
        # On an old SQLite the workflow's own end is rounded down to the second, and its steps' are not.
        ended_at = max(workflow.ended_at or 0, call.last_step_ended_at or 0)
        if call.written_by:
            changes[workflow.id] = f"{call.written_by} has written it since"
        elif (call.state_written_at or 0) > ended_at:
            changes[workflow.id] = "it was written since"
        elif call.active_call or first != workflow.id:
            changes[workflow.id] = f"{call.active_call or first} would run first"
    return changes
