"""How workflows ended: their errors, their failed steps, and where each would start again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from dbos_tui import payloads
from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.steps.histories import read_histories, read_outputs, with_steps_from
from dbos_tui.db.queries.workflows.by_id import shared_ids
from dbos_tui.db.queries.workflows.relatives import forks_of
from dbos_tui.diagnosis.errors.failed_step import diverging_step, failed_step, holds_error
from dbos_tui.diagnosis.errors.quoting import quoted_error
from dbos_tui.diagnosis.finished_verdict import verdict_on_failed, verdict_on_finished, with_fork
from dbos_tui.diagnosis.restart.first_step import Restart, RestartReason, StepHistory, restart_at, restart_of
from dbos_tui.frameworks import true_outcome
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Verdict
from dbos_tui.model.restart import Checkpoint, History
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.workflow import Step, Workflow, WorkflowDetail
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.workflows.detail import with_full_text

ERROR_CHARS = 300
WORKFLOWS_AT_ONCE = 600


@dataclass
class Ending:
    """How one workflow ended: its error, its steps, and where it would start again."""

    workflow: Workflow
    error: Stored | None
    steps: StepHistory
    restart: Restart

    @property
    def failed(self) -> Checkpoint | None:
        """Return the step to show as the cause of the failure, if any."""
        if self.workflow.true_status != status.ERROR or self.restart.basis is RestartReason.MISMATCH:
            return None
        if self.restart.basis is RestartReason.RETURNED_ERROR:
            return self.restart.at
        return failed_step(self.error, self.steps)

    def read_from(self, db: Connection, first: int, *, errors: bool = False) -> None:
        """Read any steps from ID `first` on that `steps` still lacks."""
        history = with_steps_from(db, self.workflow.id, self.steps.history, first, errors=errors)
        if history is not self.steps.history:
            self.steps = StepHistory(history, self.steps.language)

    def restart_at(self, db: Connection, basis: RestartReason, function_id: int) -> bool:
        """Move `restart` to this step. Return False, and leave it, if no such step is recorded."""
        self.read_from(db, function_id)
        if step := next((each for each in self.steps.all if each.function_id == function_id), None):
            self.restart = restart_at(basis, self.steps, step, self.restart)
        return step is not None


def read_endings(db: Connection, workflows: Sequence[Workflow], *, errors: bool = True) -> Iterator[Ending]:
    """Yield how each workflow ended, in no fixed order. It reads in batches, since each holds its steps.

    `errors` also reads the steps' own errors, which `Ending.failed` compares.
    """
    for batch in in_batches(workflows, WORKFLOWS_AT_ONCE):
        rows = {each.id: each for each in batch}
        failed = [each.id for each in batch if each.status == status.ERROR]
        stored, histories = db.together(
            partial(read_payloads, db, failed, [Slot.ERROR]),
            partial(_histories, db, list(rows), errors=errors),
        )
        in_body = []
        for workflow_id, history in histories:
            error = stored[workflow_id].error if workflow_id in stored else None
            ending = _ending(db, rows[workflow_id], error, history, errors=errors)
            if _raised_in_body(ending):
                in_body.append(ending)
            else:
                yield ending
        yield from _with_returned_errors(db, in_body)


def _histories(db: Connection, ids: Sequence[str], *, errors: bool) -> list[tuple[str, History]]:
    # The steps of an ID that several shard keys hold would be those of several workflows.
    unknown = shared_ids(db, ids) if db.schema.has("operation_outputs") else dict.fromkeys(ids)
    known = [each for each in ids if each not in unknown]
    found = db.each(lambda batch: list(read_histories(db, batch, errors=errors)), in_batches(known))
    return [*chain(*found), *((each, History()) for each in unknown)]


def how_it_ended(
    inspector: Inspector, workflow: Workflow, known: tuple[WorkflowDetail, Sequence[Step]] | None = None
) -> tuple[Verdict, Checkpoint | None]:
    """Return the verdict on a finished workflow, and the failed step that it names.

    A caller that has the detail and all the steps passes them as `known`, which saves reading them.
    """
    forks = known[0].forks if known else forks_of(inspector.db, [workflow.id]).get(workflow.id, [])
    if outcome := true_outcome(workflow):
        return with_fork(Verdict(outcome.sentence, ()), forks), None
    if workflow.status != status.ERROR:
        return with_fork(verdict_on_finished(workflow), forks), None
    [ending] = _from_steps(inspector.db, *known) if known else read_endings(inspector.db, [workflow])
    if (error := with_full_text(inspector, ending.error)) is None:
        return with_fork(verdict_on_finished(workflow), forks), ending.failed
    step, raised = ending.failed, error_in_words(inspector, error)
    own = with_full_text(inspector, step.error) if step else None
    # Two texts that cannot be decoded differ even where the errors do not.
    arose = error_in_words(inspector, own) if own and payloads.decode(own).readable else raised
    return with_fork(verdict_on_failed(arose, raised, step, ending.restart), forks), step


def error_in_words(inspector: Inspector, error: Stored) -> str:
    """Return an error's type and masked message, for a sentence."""
    payload = payloads.decode(error)
    root = quoted_error(payload)
    message = root.message[:ERROR_CHARS] if inspector.shows_message(readable=payload.readable) else ""
    return ": ".join(filter(None, (root.type, message)))


def _from_steps(db: Connection, detail: WorkflowDetail, steps: Sequence[Step]) -> Sequence[Ending]:
    outline = [
        Checkpoint(s.function_id, s.name, bool(s.error), s.child_id, s.started_at, s.completed_at, s.error)
        for s in steps
    ]
    ending = _ending(db, detail.workflow, detail.payloads.error, History(outline, len(outline)), errors=True)
    return _with_returned_errors(db, [ending]) if _raised_in_body(ending) else [ending]


def _raised_in_body(ending: Ending) -> bool:
    return bool(ending.error and ending.restart.basis is RestartReason.BODY and ending.steps.all)


def _ending(
    db: Connection, workflow: Workflow, error: Stored | None, known: History, *, errors: bool
) -> Ending:
    language = payloads.language_of(workflow.serialization, error.text if error else "")
    steps = StepHistory(known, language)
    if (first := steps.decided_from) is not None and first < known.whole_from:
        steps = StepHistory(with_steps_from(db, workflow.id, known, first, errors=errors), language)
    ending = Ending(workflow, error, steps, restart_of(steps))
    if (parting := diverging_step(workflow.id, error)) is not None:
        ending.restart_at(db, RestartReason.MISMATCH, parting)
    return ending


def _with_returned_errors(db: Connection, endings: Sequence[Ending]) -> Sequence[Ending]:
    """Move each restart back to the last step with a side effect, if its output is the workflow's error.

    Only the last such step is checked, so that restarting there repeats no other.
    """
    last = {
        each.workflow.id: [step.function_id for step in each.steps.all if each.steps.had_effect(step)][-1:]
        for each in endings
    }
    outputs = read_outputs(db, last)
    for ending in endings:
        for function_id, output in outputs[ending.workflow.id].items():
            if holds_error(output, ending.error):
                ending.restart_at(db, RestartReason.RETURNED_ERROR, function_id)
    return endings
