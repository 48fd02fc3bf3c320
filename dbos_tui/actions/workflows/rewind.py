"""The rewind action: runs a workflow again from one of its steps, under the same ID."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from dbos_tui.actions.declaration import Plan, Request
from dbos_tui.actions.draft import Draft, drafted
from dbos_tui.actions.workflows.checked_batches import CheckedWrite, on_workflow
from dbos_tui.actions.workflows.placement import Placement, queue_of
from dbos_tui.actions.workflows.rerun_check import EXECUTOR_GONE, HARMLESS
from dbos_tui.actions.workflows.rerun_notes import note_unread_messages
from dbos_tui.actions.workflows.rewind_warnings import rewind_warnings
from dbos_tui.actions.workflows.selection import SAMPLE
from dbos_tui.actions.workflows.single_rerun import SingleRerun, check_single_rerun
from dbos_tui.actions.workflows.start_step import STEP
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import get_workflow
from dbos_tui.db.queries.workflows.events_and_messages import (
    events_set_from,
    messages_read_from,
    unread_counts,
)
from dbos_tui.db.writes.rewinds import (
    REWIND_DELETES_FROM,
    REWIND_INSERTS_INTO,
    REWIND_NEEDS,
    Rewind,
    rewind_workflows,
)
from dbos_tui.model import status
from dbos_tui.model.hazards import Hazard, HazardKind
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.target import Target
from dbos_tui.model.times import full_time
from dbos_tui.model.words import count_of, listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.action_log import newest_entries

_MAY_BE_APPLIED = (Outcome.DONE, Outcome.PLANNED)


def messages_in_words(by_topic: Mapping[str | None, int], kind: str) -> str:
    """Return message counts by topic as text, such as "2 unread messages (approval)"."""
    topics = listed(["no topic" if topic is None else topic for topic in by_topic], SAMPLE)
    return f"{count_of(sum(by_topic.values()), f'{kind} message')} ({topics})"


def _already_rewound(database: Target | None, workflow: Workflow, step: object) -> Iterator[Hazard]:
    """Yield a hazard if it succeeded after a rewind from this same step, as when a command is typed twice.

    The tables keep no trace of a rewind, so only those in this account's log are known.
    """
    if database is None or workflow.status != status.SUCCESS:
        return
    for entry in newest_entries():
        if (
            (entry.action, entry.logged.get(STEP.name)) == ("workflow rewind", step)
            and entry.is_about(database)
            and entry.time >= workflow.created_at  # an earlier one was of a deleted workflow with its ID
            and any(it.target == workflow.id and it.outcome in _MAY_BE_APPLIED for it in entry.results)
        ):
            summary = "it was already rewound from that step, and then succeeded"
            yield Hazard(HazardKind.DUPLICATE, summary, f"rewound at {full_time(entry.time)}")
            return


@drafted
def _plan(db: Connection, request: Request, draft: Draft) -> Plan:
    workflow = get_workflow(db, request.targets[0])
    draft.headline = f"Rewind {workflow.id}"
    if workflow.is_active:
        return draft.no_change(f"it is still {workflow.status}; cancel it first")
    check = check_single_rerun(db, request, draft, SingleRerun(workflow, workflow.version, same_id=True))
    point = check.facts[workflow.id].rerun.point
    cut = point.restart.cut
    draft.check(*_already_rewound(request.database, workflow, draft.logged[STEP.name]))
    if events := events_set_from(db, workflow.id, cut.start):
        draft.facts.append(("Undoes events", listed(events, SAMPLE)))
    if read := messages_read_from(db, workflow.id, cut.start):
        draft.facts.append(("Deletes", messages_in_words(read, "read")))
    note_unread_messages(draft, unread_counts(db, [workflow.id]), {workflow.id: point}, same_id=True)
    placement, queue = Placement(db), queue_of(workflow)
    draft.check(
        *placement.queue_hazards(workflow.app, queue, workflow.partition_key, way_action="workflow fork")
    )
    facts, warnings = placement.describe([(workflow, workflow.app, workflow.version)])
    draft.facts += facts
    draft.warnings += [*rewind_warnings(db, [workflow], {workflow.id: cut}), *warnings]

    def write(db: Connection, _: object) -> None:
        rewind_workflows(db, [Rewind(workflow.id, cut, workflow.version)])

    change = CheckedWrite([workflow], write, [check.recheck])
    return replace(draft.plan([Result(workflow.id, Outcome.PLANNED)], change.batches), discards_errors=True)


REWIND = on_workflow(
    "rewind",
    "Rewind workflow",
    "run a finished workflow again from one of its steps, under the same ID",
    plan=_plan,
    params=(STEP, HARMLESS, EXECUTOR_GONE),
    key="R",
    needs=(REWIND_NEEDS,),
    inserts_into=REWIND_INSERTS_INTO,
    deletes_from=REWIND_DELETES_FROM,
)
