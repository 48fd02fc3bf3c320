"""Replays workflows of a database on the user's code."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.workflows.by_id import no_such_workflow, workflows_by_id
from dbos_tui.model.errors import NotFound, Refused
from dbos_tui.model.restart import KeptSteps
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.payloads.secrets import masked_data, masked_text
from dbos_tui.reads.applications.scope_check import unknown_app_message
from dbos_tui.reads.inspector import Inspector
from dbos_tui.replay.histories import read_recorded_runs, steps_kept_by_next_run
from dbos_tui.replay.model import ReplayedCall, ReplayResult, ReplayVerdict
from dbos_tui.replay.process import RunnerProcess

WORKFLOWS_PER_READ = 100


def find_workflows(inspector: Inspector, ids: Sequence[str]) -> list[Workflow]:
    """Return the workflows with these IDs, in order. Raise if one is missing."""
    found = workflows_by_id(inspector.db, ids)
    if missing := [each for each in ids if each not in found]:
        raise no_such_workflow(inspector.db, missing[0])
    return [found[each] for each in dict.fromkeys(ids)]


def require_complete_listing(inspector: Inspector) -> None:
    """Raise if a filter could miss workflows, since a replay of the rest would pass for a check of all."""
    if doubt := unknown_app_message(inspector):
        raise NotFound(doubt)
    _refuse_hidden_rows(inspector.db, "workflow_status")


def _refuse_hidden_rows(db: Connection, *tables: str) -> None:
    if filtered := sorted(db.schema.row_security.intersection(tables)):
        raise Refused(
            f"cannot replay: row security may hide rows of {listed(filtered)} from this role;"
            " connect as a role that sees them all, such as the tables' owner"
        )


def replay_next_runs(
    inspector: Inspector, workflows: Sequence[Workflow], runner: RunnerProcess
) -> Iterator[ReplayResult]:
    """Yield a verdict on each workflow as it would next run: recovered, resumed, or retried if it failed."""
    for batch in in_batches(workflows, WORKFLOWS_PER_READ):
        kept = steps_kept_by_next_run(inspector.db, batch, inspector.harmless_steps)
        yield from replay_kept_steps(inspector.db, batch, kept, runner)


def replay_kept_steps(
    db: Connection, workflows: Sequence[Workflow], kept: Mapping[str, KeptSteps], runner: RunnerProcess
) -> Iterator[ReplayResult]:
    """Yield a verdict on each workflow, given the steps that it keeps. One not in `kept` keeps all."""
    _refuse_hidden_rows(db, "workflow_input", "operation_outputs")
    for batch in in_batches(workflows, WORKFLOWS_PER_READ):
        for workflow, history, obstacle in read_recorded_runs(db, batch, kept):
            if obstacle:
                yield ReplayResult(workflow.id, workflow.name, ReplayVerdict.UNKNOWN, obstacle)
            else:
                yield _result(workflow, runner.replay(history))


def _result(workflow: Workflow, answer: Mapping[str, Any]) -> ReplayResult:
    """Build a workflow's ReplayResult from the replay subprocess's JSON answer.

    Secrets are masked, since arguments and errors can hold some that were never stored.
    """
    verdict = ReplayVerdict(answer["replay"])
    return ReplayResult(
        workflow.id,
        workflow.name,
        verdict,
        masked_text(answer["reason"]) if verdict is ReplayVerdict.FAILS else answer["reason"],
        _shortened(answer["location"]),
        answer["stack"] and masked_text(answer["stack"]),
        answer["next"] and _call(answer["next"]),
        tuple(map(_call, answer["steps"])),
    )


def _call(call: Mapping[str, Any]) -> ReplayedCall:
    return ReplayedCall(
        call["function_id"], call["name"], masked_data(call["arguments"]), _shortened(call["location"])
    )


def _shortened(location: str | None) -> str | None:
    """Return the location relative to the current folder, if it is inside it."""
    with suppress(OSError):
        return location and location.removeprefix(os.getcwd().rstrip("/") + "/")
    return location
