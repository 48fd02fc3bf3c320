"""Frameworks built on DBOS, a file for each, which declares how its rows differ in meaning from DBOS's."""

from functools import lru_cache

from dbos_tui.frameworks.dbosify import DBOSIFY
from dbos_tui.frameworks.declaration import Framework, Operation, TrueOutcome, matches_any
from dbos_tui.frameworks.llama_index import LLAMA_INDEX
from dbos_tui.frameworks.pydantic_ai import PYDANTIC_AI
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.stored import Stored
from dbos_tui.model.values import Value
from dbos_tui.model.workflow import INTERNAL_QUEUE, Workflow

FRAMEWORKS = (DBOSIFY, LLAMA_INDEX, PYDANTIC_AI)
_BY_NAME = {each.name: each for each in FRAMEWORKS}


def framework_of(workflow: Workflow | None) -> Framework | None:
    """Return the framework that made this workflow, if one did."""
    return _BY_NAME.get(workflow.framework or "") if workflow else None


def true_outcome(workflow: Workflow) -> TrueOutcome | None:
    """Return how the workflow really ended, if its stored status gets that wrong."""
    framework = framework_of(workflow)
    outcomes = framework.outcomes if framework else ()
    return next((each for each in outcomes if each.status == workflow.outcome), None)


def framework_hazards(workflow: Workflow, operation: Operation) -> list[Hazard]:
    """Return the hazard that the workflow's framework declares for this operation, as a list of one or
    none.
    """
    framework = framework_of(workflow)
    if operation is Operation.RESUME and workflow.queue in (None, INTERNAL_QUEUE):
        operation = Operation.RESUME_WITHOUT_QUEUE
    return [framework.hazards[operation]] if framework and operation in framework.hazards else []


@lru_cache(maxsize=4096)
def is_plumbing(step_name: str, framework_name: str | None) -> bool:
    """Return whether a step is a framework's internal one, which listings hide by default.

    It checks the named framework, and those that run inside any workflow.
    """
    in_use = (each for each in FRAMEWORKS if each.name == framework_name or not each.workflow_names)
    return any(matches_any(step_name, each.plumbing) for each in in_use)


@lru_cache(maxsize=4096)
def is_bookkeeping(step_name: str) -> bool:
    """Return whether a step is internal to a framework that defines its own workflows, such as dbosify.

    Statistics leave such steps out.
    """
    runtimes = (each for each in FRAMEWORKS if each.workflow_names)
    return not step_name.startswith("DBOS.") and any(matches_any(step_name, it.plumbing) for it in runtimes)


def unwrap(value: Value, stored: Stored) -> Value:
    """Return a decoded value without any framework's envelope."""
    for framework in FRAMEWORKS:
        if framework.tag in (None, stored.tag):
            value = framework.unwrap(value, stored)
    return value
