"""One workflow in a few kB of Markdown, for a ticket or a coding agent."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.steps.listing import read_steps
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.detail import read_detail
from dbos_tui.db.queries.workflows.lookahead import LevelReader, Toward
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Verdict
from dbos_tui.model.notes import Note, capped, unavailable
from dbos_tui.model.payload_visibility import Disclosure, disclosure_for
from dbos_tui.model.periods import filter_of, term_of
from dbos_tui.model.stored import Stored
from dbos_tui.model.timeouts import has_timed_out
from dbos_tui.model.workflow import Workflow, WorkflowDetail
from dbos_tui.present.copyable_text import shell_command
from dbos_tui.present.workflows.steps import StepLine, step_lines
from dbos_tui.reads.agents.model_steps import is_agent_run
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, ReadParam, SingleOutput
from dbos_tui.reads.diagnosis.failure_causes import read_causes
from dbos_tui.reads.diagnosis.outcomes import Ending, read_endings
from dbos_tui.reads.diagnosis.why import DEEPEST_CHILD, WHY
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.problems.failures import DECODED_AT_ONCE, FAILURES_PER_READ
from dbos_tui.reads.report.model import FailureLink, Report, SimilarFailures
from dbos_tui.reads.report.present import markdown
from dbos_tui.reads.workflows.detail import language_in, unreadable_notes, with_full_text
from dbos_tui.reads.workflows.listing import search
from dbos_tui.sdk.steps import first_step_id

LAST_STEPS = 12
LAST_STEP_ROWS = 500  # a wait or a step with its attempts takes several rows
SEARCHED_CHUNKS = 40


def report(inspector: Inspector, workflow_id: str) -> Report:
    """Gather a workflow's report: its last steps, verdict, root error, similar failures and next commands."""
    detail, first_steps = read_detail(inspector.db, workflow_id, section_rows=0)
    workflow, notes = detail.workflow, [*inspector.row_security_notes(), *unreadable_notes(detail)]
    is_explained = workflow.is_active or has_timed_out(workflow)
    has_failed = workflow.status in status.FAILED and not workflow.outcome
    chain_notes: list[Note] = []
    (steps, is_agent), verdict, (path, error), alike = inspector.db.together(
        lambda: (
            _last_lines(inspector, detail, notes) if first_steps else [],
            is_agent_run(inspector, detail, first_steps),
        ),
        lambda: WHY(inspector, workflow_id).only[1] if is_explained else None,
        lambda: _failure_chain(inspector, workflow, chain_notes),
        lambda: _similar_failures(inspector, workflow) if has_failed else None,
    )
    commands = _commands(
        inspector, workflow, path[-1].workflow if path else workflow, verdict, alike, is_agent
    )
    return Report(
        detail=detail,
        last_steps=tuple(steps[-LAST_STEPS:]),
        has_earlier_steps=len(steps) > LAST_STEPS,
        verdict=verdict,
        path=tuple(path),
        root_error=error,
        alike=alike,
        commands=tuple(commands),
        notes=tuple(note.text for note in (*notes, *chain_notes, *(verdict.notes if verdict else ()))),
    )


def _last_lines(inspector: Inspector, detail: WorkflowDetail, notes: list[Note]) -> list[StepLine]:
    """Return the last lines that `workflow steps` would list. Add a note if too few rows were read."""
    rows = read_steps(inspector.db, detail.workflow.id, forward=False, limit=LAST_STEP_ROWS + 1)
    previous = rows.pop(0) if len(rows) > LAST_STEP_ROWS else None
    lines = list(step_lines(rows, previous, first_step_id(language_in(detail.payloads)), detail.workflow))
    if previous and len(lines) <= LAST_STEPS:
        notes.append(capped(f"steps and their attempts are from the last {LAST_STEP_ROWS:,} rows only"))
    return lines


def _failure_chain(
    inspector: Inspector, workflow: Workflow, notes: list[Note]
) -> tuple[list[FailureLink], Stored | None]:
    """Follow a failure through child workflows, and return that chain and its deepest error.

    The deepest is the root, since a parent may have wrapped it in a vaguer one.
    """
    path: list[FailureLink] = []
    error, db = None, inspector.db
    read_failures = LevelReader(
        db, Toward.UNSUCCESSFUL_CHILDREN, partial(_with_endings, db), 2 * DEEPEST_CHILD
    )
    _, ending = read_failures([workflow.id]).get(workflow.id, (workflow, None))
    while ending:
        step = ending.failed
        path.append(FailureLink(workflow, step))
        error = (step.error if step else None) or ending.error or error
        if not (step and step.child_id):
            break
        if len(path) > DEEPEST_CHILD or any(link.workflow.id == step.child_id for link in path):
            notes.append(capped("the failure was not followed into further children"))
            break
        if (found := read_failures([step.child_id]).get(step.child_id)) is None:
            notes.append(unavailable("the child workflow that failed is not here: deleted, or not exported"))
            break
        workflow, ending = found
        path += [FailureLink(workflow, None)] * (ending is None)
    return path, with_full_text(inspector, error)


def _with_endings(db: Connection, ids: Sequence[str]) -> dict[str, tuple[Workflow, Ending | None]]:
    """Return these workflows by ID, each with how it ended if that was with an error."""
    found = workflows_by_id(db, ids)
    failed = [each for each in found.values() if each.status == status.ERROR]
    endings = {each.workflow.id: each for each in read_endings(db, failed)}
    return {each: (workflow, endings.get(each)) for each, workflow in found.items()}


def _similar_failures(inspector: Inspector, workflow: Workflow) -> SimilarFailures:
    """Count the recent workflows of the same name that failed in the same way."""
    db, same_name = inspector.db, term_of("name", workflow.name)
    query = filter_of([same_name, term_of("is", "failed")])
    rows: list[Workflow] = []
    back_to = None
    for chunk in islice(search(inspector, query, page_rows=FAILURES_PER_READ), SEARCHED_CHUNKS):
        rows += chunk.rows
        back_to = chunk.reached.created_at if chunk.reached else None
        if len(rows) > FAILURES_PER_READ:
            del rows[FAILURES_PER_READ:]
            back_to = rows[-1].created_at
        if len(rows) == FAILURES_PER_READ:
            break
    batches = in_batches([workflow, *(row for row in rows if row.id != workflow.id)], DECODED_AT_ONCE)
    found = db.each(partial(read_causes, db), batches)
    group = found[0][workflow.id].group
    others = sum(cause.group == group for causes in found for cause in causes.values()) - 1
    return SimilarFailures(others, filter_of([same_name, term_of("group", group)]).text, back_to)


def _commands(
    inspector: Inspector,
    workflow: Workflow,
    origin: Workflow,
    verdict: Verdict | None,
    alike: SimilarFailures | None,
    is_agent: bool,
) -> Iterator[tuple[str, str]]:
    """Yield the purpose and the text of each command worth running next.

    `origin` is the workflow that failed first. An export gets no actions, and a placeholder for its file.
    """
    reach = inspector.reach

    def command(words: str, *flags: str) -> str:
        return shell_command(reach or ["--db", "FILE.json"], words, [workflow.id], flags)

    yield "its full input, output and error", command("workflow get")
    yield "all its steps", command("workflow steps")
    if is_agent:
        yield "its conversation", command("workflow transcript")
    if alike and alike.others:
        listing = shell_command(reach or ["--db", "FILE.json"], "workflow list", [alike.filter])
        yield "those that failed in the same way", listing
    for reason in verdict.reasons if verdict else ():
        if reason.remedy and reason.remedy.command:
            yield "a remedy, which shows its plan and asks first", reason.remedy.command
    if reach is not None and origin.id != workflow.id and origin.status in status.FOR_RESUME:
        resume = shell_command(reach, "workflow resume", [origin.id], ["--dry-run"])
        yield "what resuming its child would do, which a retry needs first", resume
    if reach is not None and workflow.status == status.ERROR and not workflow.framework:
        yield "what a retry would do, once the cause is fixed", command("workflow retry", "--dry-run")
    if reach is not None and not verdict and workflow.status in status.FOR_RESUME:
        yield "what resuming would do", command("workflow resume", "--dry-run")


def _answer(
    inspector: Inspector, workflow_id: str, payloads: bool = False, no_payloads: bool = False
) -> Answer[tuple[str, str]]:
    before = inspector.disclosure
    # Over MCP the server's flags have chosen the level, and an agent can only lower it.
    if before is Disclosure.AS_STORED or no_payloads:
        inspector.disclosure = disclosure_for(payloads=payloads, no_payloads=no_payloads)
    try:
        text = markdown(report(inspector, workflow_id), inspector.now(), inspector.disclosure)
    finally:
        inspector.disclosure = before
    return Answer([(workflow_id, text)])


REPORT = Read(
    ("workflow", "report"),
    "write up a workflow in Markdown, without its values, for a ticket or a coding agent",
    _answer,
    SingleOutput[tuple[str, str]](
        lambda row, _: [row[1]], lambda row: {"workflow_id": row[0], "markdown": row[1]}
    ),
    (
        WORKFLOW_ID,
        ReadParam("payloads", "show values, masked, and not only shapes", bool, for_agents=False),
        ReadParam("no-payloads", "leave out every stored value and error message", bool),
    ),
)
