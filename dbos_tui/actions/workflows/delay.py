"""The action that changes when a delayed workflow starts."""

from dbos_tui.actions.declaration import ActionParam, Plan, Request
from dbos_tui.actions.draft import Draft, drafted, option_text
from dbos_tui.actions.workflows.checked_batches import CheckedWrite, on_workflow
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import get_workflow
from dbos_tui.db.writes.statuses import set_columns
from dbos_tui.model import status
from dbos_tui.model.errors import UsageError
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.times import DAY, full_time, parse_instant, parse_span, span

_FORMS = "now, a wait such as 90m or 2d, or an ISO 8601 time"
_WHEN = ActionParam("when", "Start at", _FORMS, metavar="WHEN", positional=True, required=True)
_FURTHEST = 36_500 * DAY


def _time_of(text: str | None, now: int) -> int:
    """Parse `now`, a wait or an ISO time into epoch milliseconds."""
    if text is None:
        raise UsageError(f"say when it is to start: {_FORMS}")
    wait = 0 if text.lower() in ("now", "0") else parse_span(text)
    time = parse_instant(text) if wait is None else now + wait
    if time is None:
        raise UsageError(f"'{text}' is not a time: write {_FORMS}")
    if not 0 <= time <= now + _FURTHEST:
        raise UsageError(f"'{text}' is before 1970 or more than 100 years away")
    return time


@drafted
def _plan(db: Connection, request: Request, draft: Draft) -> Plan:
    workflow, now = get_workflow(db, request.targets[0]), db.now()
    draft.headline = f"Change the delay of {workflow.id}"
    if workflow.status != status.DELAYED:
        return draft.no_change(f"it is {workflow.status}, and only a DELAYED workflow has a delay to change")
    if workflow.delay_until is not None:
        draft.facts.append(("Was due", full_time(workflow.delay_until)))
    time = _time_of(option_text(request, _WHEN.name), now)
    if time == workflow.delay_until:
        return draft.no_change("it is already delayed until then")
    draft.facts.append(
        ("Now due", f"{full_time(time)}, {f'in {span(time - now)}' if time > now else 'at once'}")
    )
    draft.logged |= {"was": workflow.delay_until, "until": time}
    change = CheckedWrite(
        [workflow], lambda db, _: set_columns(db, [workflow.id], {"delay_until_epoch_ms": time})
    )
    return draft.plan([Result(workflow.id, Outcome.PLANNED)], change.batches)


DELAY = on_workflow(
    "delay",
    "Change delay",
    "change when a delayed workflow starts",
    plan=_plan,
    params=(_WHEN,),
    key="w",
    needs=(("workflow_status", "delay_until_epoch_ms"),),
)
