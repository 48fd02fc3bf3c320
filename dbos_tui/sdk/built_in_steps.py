"""Which of the SDKs' own steps only read or wait. Every other step may have changed something."""

import re
from enum import Enum, auto
from functools import lru_cache

from dbos_tui.frameworks import is_bookkeeping
from dbos_tui.sdk.languages import SDKS

CHILD_RESULT = "DBOS.getResult"
RECEIVE = "DBOS.recv"
SLEEP = "DBOS.sleep"
# These record their deadline as a sleep, under the next ID.
WAITS_WITH_DEADLINE = (RECEIVE, "DBOS.getEvent")


class StepRole(Enum):
    """What a step does: it may change something, or only reads, waits or inspects."""

    EFFECT = auto()
    READS = auto()  # time, chance, or something other than a workflow
    AWAITS = auto()  # waits for other workflows
    INSPECTS = auto()  # looks at other workflows as they are at that moment


_NAMES = {
    StepRole.READS: """sleep now randomUUID select selectStep getSchedule listSchedules listQueues
        listApplicationVersions getLatestApplicationVersion objectState.get objectState.getMany
        objectState.keys""",
    StepRole.AWAITS: """getResult waitFirst selectWorkflow waitAll asyncio_wait getEvent readStream
        readStreamOffset""",
    StepRole.INSPECTS: """getStatus getWorkflowStatus retrieveWorkflow listWorkflows listQueuedWorkflows
        listWorkflowSteps getWorkflowSteps getWorkflowAggregates getStepAggregates get_events getAllEvents""",
}
_ROLES = {f"DBOS.{name}": role for role, names in _NAMES.items() for name in names.split()}

# These can return the ID of any workflow.
WORKFLOW_LISTINGS = ("DBOS.listWorkflows", "DBOS.listQueuedWorkflows")
# Replay can name a workflow by what these returned.
_HOLD_WORKFLOW_IDS = frozenset(
    f"DBOS.{name}" for name in ("enqueue", "waitFirst", "selectWorkflow", "getStatus", "getWorkflowStatus")
).union(WORKFLOW_LISTINGS)
_UNPREFIXED = {name: sdk.name for sdk in SDKS for name in sdk.steps.unprefixed}


def _full_name(name: str, language: str | None) -> str:
    """Return the name with `DBOS.` added, if it is a built-in step that this SDK records without it."""
    return f"DBOS.{name}" if name in _UNPREFIXED and language in (None, _UNPREFIXED[name]) else name


@lru_cache(maxsize=4096)
def role_of(name: str, language: str | None) -> StepRole:
    """Return what a step of this name does. Any step that is not a known built-in may have an effect."""
    if name.startswith("DBOS.patch") or is_bookkeeping(name):
        return StepRole.READS
    return _ROLES.get(_full_name(name, language), StepRole.EFFECT)


def holds_workflow_ids(name: str, language: str | None) -> bool:
    """Return whether this built-in step returns workflow IDs that a replay may use."""
    return _full_name(name, language) in _HOLD_WORKFLOW_IDS


def mismatched_step(workflow_id: str, message: str) -> int | None:
    """Return the step ID in an SDK's non-determinism message about this workflow, if it is one."""
    wordings = (
        r"execution of workflow {} step (\d{{1,9}}), function ",
        r"Workflow {} is not deterministic: step (\d{{1,9}}) called ",  # our words for Python's pickle
    )
    if "deterministic" not in message:
        return None
    found = (re.search(wording.format(re.escape(workflow_id)), message) for wording in wordings)
    return next((int(match[1]) for match in found if match), None)
