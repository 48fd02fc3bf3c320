"""Rewind: the same workflow, run again from one of its steps."""

from collections.abc import Mapping

from dbos_tui.actions.declaration import FORCE, Plan, Request
from dbos_tui.actions.draft import Draft
from dbos_tui.actions.workflows.guard import Change, no_new_forks, no_new_messages, on_workflow
from dbos_tui.actions.workflows.placement import Placement
from dbos_tui.actions.workflows.restarts import STEP, choose_restart
from dbos_tui.actions.workflows.rewind_warnings import rewind_warnings
from dbos_tui.actions.workflows.selection import SAMPLE, ids_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.checkpoints import (
    events_set_from,
    messages_read_from,
    unread_counts,
    unread_messages,
)
from dbos_tui.db.queries.lineage import forks_of
from dbos_tui.db.queries.workflows import get_workflow
from dbos_tui.db.writes.rewinds import (
    REWIND_DELETES_FROM,
    REWIND_INSERTS_INTO,
    REWIND_NEEDS,
    Rewind,
    rewind_workflows,
)
from dbos_tui.model.restart import Cut
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.words import count_of, listed


def messages_in_words(by_topic: Mapping[str | None, int], kind: str) -> str:
    topics = listed(["no topic" if topic is None else topic for topic in by_topic], SAMPLE)
    return f"{count_of(sum(by_topic.values()), f'{kind} message')} ({topics})"


def _plan(db: Connection, request: Request) -> Plan:
    workflow = get_workflow(db, request.targets[0])
    draft = Draft(workflow.id, f"Rewind {workflow.id}")
    if workflow.is_active:
        return draft.no_change(f"it is still {workflow.status}; cancel it first")
    restart = choose_restart(db, request, draft, workflow, rewinding=True)
    counts, unread = unread_counts(db, [workflow.id]), unread_messages(db, workflow.id)
    draft.facts.append(("Discards", str(restart.dropped)))
    if events := events_set_from(db, workflow.id, restart.start):
        draft.facts.append(("Undoes events", listed(events, SAMPLE)))
    messages = {"unread": unread, "read": messages_read_from(db, workflow.id, restart.start)}
    if lost := [messages_in_words(by_topic, kind) for kind, by_topic in messages.items() if by_topic]:
        draft.facts.append(("Deletes", ", ".join(lost)))
    facts, warnings = Placement(db).describe([(workflow, workflow.app, workflow.version)])
    draft.facts += facts
    forks = forks_of(db, [workflow.id])
    if forks:
        draft.warnings.append(
            f"It was forked as {ids_of(forks[workflow.id])}, so the work may be done twice."
        )
    draft.warnings += [*rewind_warnings(db, [workflow], {workflow.id: restart.start}), *warnings]

    def write(db: Connection, _: object) -> None:
        rewind_workflows(db, [Rewind(workflow.id, Cut(restart.start), workflow.version)])

    change = Change(
        [workflow],
        write,
        [no_new_forks(forks), no_new_messages(counts)],
    )
    return draft.plan([Result(workflow.id, Outcome.PLANNED)], change.batches, restart.objection)


REWIND = on_workflow(
    "rewind",
    "Rewind workflow",
    "run a finished workflow again from one of its steps, under the same ID",
    plan=_plan,
    params=(STEP, FORCE),
    key="R",
    needs=(REWIND_NEEDS,),
    inserts_into=REWIND_INSERTS_INTO,
    deletes_from=REWIND_DELETES_FROM,
)
