"""Finds the forks that have already done exactly what a request with a chosen step or value would do."""

from collections import defaultdict
from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.steps.histories import read_outputs
from dbos_tui.diagnosis.hazards.rerun_facts import Rerun
from dbos_tui.diagnosis.restart.first_step import StepHistory
from dbos_tui.diagnosis.restart.fork_graph import ForkGraph
from dbos_tui.model import status
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.reads.hazards.restart_points import RestartPointReader


def read_repeated_forks(
    db: Connection, reruns: Sequence[Rerun], graph: ForkGraph, points: RestartPointReader
) -> dict[str, list[str]]:
    """Return by workflow ID the successful forks that had the rerun's first step, input and result."""
    pairs = [
        (rerun, fork)
        for rerun in reruns
        if rerun.is_deliberate and not rerun.same_id
        for fork in graph.forks.get(rerun.workflow.id, ())
        if fork.status == status.SUCCESS
    ]
    if not pairs:
        return {}
    ids = [run.id for rerun, fork in pairs for run in (rerun.workflow, fork)]
    supplied = {fork.id: [rerun.point.restart.cut.start] for rerun, fork in pairs if rerun.has_new_result}
    endings, stored, outputs = db.together(
        lambda: points.endings([fork for _, fork in pairs]),
        lambda: read_payloads(db, list(dict.fromkeys(ids)), [Slot.INPUT]),
        lambda: read_outputs(db, supplied),
    )
    inputs = {each: found.input for each, found in stored.items()}
    repeated = defaultdict(list)
    for (rerun, fork), ending in zip(pairs, endings, strict=True):
        if (
            _kept_the_same_steps(rerun, ending.steps)
            and _may_hold(inputs.get(fork.id), rerun.new_input or _text(inputs.get(rerun.workflow.id)))
            and all(_may_hold(outputs[fork.id].get(n), rerun.new_result) for n in supplied.get(fork.id, ()))
        ):
            repeated[rerun.workflow.id].append(fork.id)
    return repeated


def _kept_the_same_steps(rerun: Rerun, forks_steps: StepHistory) -> bool:
    """Return whether a fork copied the steps that the rerun would keep, or nothing shows that it did not.

    No row says where a fork began, but a copied step has its original's times.
    """
    originals = {step.function_id: step for step in rerun.point.steps.all if step.completed_at}
    return all(
        rerun.point.restart.cut.keeps(step.function_id)
        == ((step.started_at, step.completed_at) == (original.started_at, original.completed_at))
        for step in forks_steps.all
        if (original := originals.get(step.function_id))
    )


def _text(stored: Stored | None) -> str:
    return stored.text if stored else ""


def _may_hold(stored: Stored | None, text: str | None) -> bool:
    """Return whether a payload is this text, as far as it was read."""
    return (text or "").startswith(stored.text) if stored and not stored.whole else _text(stored) == text
