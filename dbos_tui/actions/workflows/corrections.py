"""A fork's `--input` and `--result`: a new input, and a new result for one step."""

from dataclasses import replace
from typing import Any

from dbos_tui import payloads
from dbos_tui.actions.declaration import Request
from dbos_tui.actions.draft import Draft, Objection, option_text
from dbos_tui.actions.sdk_detection import sdk_of_workflow
from dbos_tui.actions.values.comparing import RESULT
from dbos_tui.actions.values.describing import change_facts, in_brief
from dbos_tui.actions.values.mask_check import check_unmasked
from dbos_tui.actions.values.params import Editable
from dbos_tui.actions.values.writing import (
    LARGEST_EDITED,
    as_typed,
    check_arguments,
    input_of,
    parse_arguments,
    parse_json_option,
    read_for_editing,
    unwritable_format,
    value_of,
    write_input,
    write_value,
)
from dbos_tui.actions.workflows.start_step import STEP, step_number
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.steps.listing import read_steps
from dbos_tui.db.queries.workflows.by_id import get_workflow
from dbos_tui.db.queries.workflows.earlier_runs import example_step_output
from dbos_tui.db.writes.forks import SuppliedResult
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import Stored
from dbos_tui.model.words import did_you_mean
from dbos_tui.model.workflow import Step, Workflow, step_name_variants
from dbos_tui.payloads.editing.editors import EDITORS, PORTABLE_EDITOR, format_name
from dbos_tui.present.payloads.json_data import as_data
from dbos_tui.reads.diagnosis.outcomes import Ending, read_endings
from dbos_tui.reads.inspector import Inspector
from dbos_tui.sdk.steps import StepKind, kind_of


def corrected_input(db: Connection, draft: Draft, original: Workflow, text: str) -> str | None:
    """Serialize a fork's new input, and describe the change in the draft. Return None if it is unchanged.

    It is in the original's format, whose tag also decides how the fork's result is stored.
    """
    stored = _input(db, original)
    given = parse_arguments(text, payloads.decode(stored).value)
    if (editor := EDITORS.get(format_name(stored))) is None:
        raise Refused(f"its input is stored as {format_name(stored)}, which cannot be written")
    before = value_of(stored, "its input")
    check_arguments(draft, sdk_of_workflow(db, original), given, before)
    check_unmasked(draft, given, before)
    written = write_input(draft, editor, stored, given)
    draft.logged["input_changed"] = bool(written.differences)
    draft.facts += change_facts(written.differences, written.before, given)
    if not written.differences:
        draft.warnings.append("The input is the same as the original's.")
        return None
    return written.text


def _input(db: Connection, workflow: Workflow) -> Stored:
    if (stored := input_of(db, workflow.id)) is None:
        raise Refused(f"{workflow.id} has no stored input")
    return stored


def supplied_step(db: Connection, request: Request, ending: Ending, text: str) -> Checkpoint:
    """Return the step that `--result` names. Raise UsageError if `--step` contradicts it."""
    step = _step_meant(db, ending, _split_result_option(text)[0])
    if option_text(request, STEP.name) not in (
        None,
        step.name,
        str(step.function_id),
        str(step.function_id + 1),
    ):
        raise UsageError(f"with --result the fork goes on after step {step.function_id}: leave out --step")
    return step


def supplied_result(
    db: Connection, draft: Draft, original: Workflow, checkpoint: Checkpoint, text: str
) -> SuppliedResult:
    """Serialize the JSON of `--result` in the step's format, and describe the change in the draft."""
    data, step = (
        parse_json_option(_split_result_option(text)[1], "result"),
        _replaceable_step(db, original, checkpoint),
    )
    tag, name = _format_of_step(db, original, step)
    own = None if step.error else read_for_editing(db, step.output)
    if editor := EDITORS.get(name):
        base = own or _result_in_other_run(db, original, step)
        base = replace(base, tag=name) if base and base.tag == tag else None
    else:
        refusal = f"step {step.function_id} is stored as {name}, which cannot be written"
        if not db.schema.has("operation_outputs", "serialization"):
            raise Refused(refusal)
        draft.check(unwritable_format("result", name))
        editor, own, base, tag = PORTABLE_EDITOR, None, None, PORTABLE_EDITOR.format.name
    check_unmasked(draft, {RESULT: data}, payloads.decode(own).value if own else None)
    written = write_value(draft, editor, base, data)
    draft.logged["result_of_step"] = step.function_id
    draft.facts += (
        change_facts(written.differences, written.before, data, step.name)
        if own
        else [("Result", in_brief(data))]
    )
    if own and not written.differences:
        draft.warnings.append("The result is the same as the original's.")
    if base is None and isinstance(data, dict | list):
        draft.warnings.append("No other result of this step shows its types, so this one is plain JSON.")
    draft.warnings.append(f"Step {step.name} does not run: the workflow goes on as if it had returned this.")
    return SuppliedResult(step.function_id, step.name, written.text, tag)


def _format_of_step(db: Connection, workflow: Workflow, step: Step) -> tuple[str | None, str]:
    """Return the format tag for a step's row, and the name of that format."""
    stored = step.error or step.output
    tag, name = (stored.tag, format_name(stored)) if stored else (None, "")
    if tag or name in EDITORS:
        return tag, name
    # Java leaves its steps untagged, and its simple results look like any other SDK's.
    if (sdk := sdk_of_workflow(db, workflow)) and sdk.steps.untagged_are_native:
        return None, sdk.encodings[0].format.name
    # TypeScript stores nothing for a step that returns nothing, and a plain result does not show its format.
    return workflow.serialization, format_name(_input(db, workflow))


def _split_result_option(text: str) -> tuple[str, str]:
    """Split the `STEP=JSON` text of `--result` into the step and the JSON."""
    step, equals, value = text.partition("=")
    if not (equals and step.strip()) or text.startswith(("{", "[", '"')):
        raise UsageError('--result takes a step and its result, such as charge={"paid": true} or 2=null')
    return step.strip(), value


def _step_meant(db: Connection, ending: Ending, word: str) -> Checkpoint:
    """Return the recorded step with this number or name. A name means its failing call, else its last."""
    cause = ending.failed
    ending.read_from(db, 0)
    steps, number = ending.steps.all, step_number(word)
    word = next((name for name in step_name_variants(word) if any(each.name == name for each in steps)), word)
    found = [each for each in steps if (each.name == word if number is None else each.function_id == number)]
    if not found:
        hint = did_you_mean(
            word, {each.name for each in steps}, 0.5, "workflow steps lists the recorded steps"
        )
        raise Objection(f"no step '{word}' is recorded{hint}")
    return cause if cause and cause.name == word else found[-1]


def _replaceable_step(db: Connection, workflow: Workflow, checkpoint: Checkpoint) -> Step:
    """Read a step's full row. Raise unless its result is the application's own, and so can be replaced."""
    found = read_steps(db, workflow.id, checkpoint.function_id - 1, limit=1)
    if not found or found[0].function_id != checkpoint.function_id:
        raise Refused(f"step {checkpoint.function_id} was deleted meanwhile")
    step = found[0]
    if step.child_id:
        raise Objection(f"step {step.function_id} stands for child {step.child_id}: correct that one")
    if kind_of(step, None) not in (StepKind.WORK, StepKind.RECEIVE):
        raise Objection(f"step {step.function_id} is {step.name}, whose result is DBOS's own")
    return step


def _result_in_other_run(db: Connection, workflow: Workflow, step: Step) -> Stored | None:
    """Return the step's result in another run, from which a new result takes its classes, or None."""
    found = None if step.name.startswith("DBOS.") else example_step_output(db, workflow, step.name)
    return read_for_editing(db, found) if found and found.size <= LARGEST_EDITED else None


def input_to_edit(inspector: Inspector, request: Request) -> Editable:
    """Return the original's input, for the dialog's editor."""
    stored = _input(inspector.db, get_workflow(inspector.db, request.targets[0]))
    return Editable(f"Input of {request.targets[0]}", as_typed(as_data(value_of(stored, "its input"))))


def result_to_edit(inspector: Inspector, request: Request, text: str) -> Editable:
    """Return the result of the named or failed step for the dialog's editor, from another run if it has
    none.
    """
    db = inspector.db
    workflow = get_workflow(db, request.targets[0])
    [ending] = read_endings(db, [workflow])
    word = text.partition("=")[0].strip() or option_text(request, STEP.name)
    try:
        if (checkpoint := _step_meant(db, ending, word) if word else ending.failed) is None:
            raise Objection("first type the step's number or name")
        step = _replaceable_step(db, workflow, checkpoint)
    except Objection as objection:
        raise Refused(str(objection)) from None
    own = None if step.error else read_for_editing(db, step.output)
    stored, title = (
        own or _result_in_other_run(db, workflow, step),
        f"Result of step {step.function_id}, {step.name}",
    )
    data: Any = as_data(value_of(stored, "the step's result")) if stored else None
    return Editable(
        title + (", as in another run" if stored and not own else ""), data, f"{step.function_id}="
    )
