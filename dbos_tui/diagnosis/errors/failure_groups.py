"""Failed workflows, grouped by what went wrong."""

import hashlib
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dbos_tui import payloads
from dbos_tui.diagnosis.errors.episodes import Successes, episodes_of
from dbos_tui.diagnosis.errors.message_patterns import MessagePattern, common_message, message_pattern
from dbos_tui.diagnosis.errors.quoting import quoted_error
from dbos_tui.frameworks import framework_hazards
from dbos_tui.frameworks.declaration import Operation
from dbos_tui.model import status
from dbos_tui.model.diagnosis import FailureGroup
from dbos_tui.model.filters import GROUP_DIGITS
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.stored import Stored
from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import Position, Workflow

BUCKETS = 12

NameAndStep = tuple[str, str | None]  # a workflow name, and a step or None for its own body


class FailureCause(NamedTuple):
    """Why one workflow failed: its step, error type and masked message, and what would hinder a retry."""

    step_name: str | None
    error_type: str
    message: MessagePattern
    group: str = ""  # its name in a `group:` term
    child_id: str | None = None  # the child whose error the failed step passed on
    was_handled: bool = False  # steps succeeded after the failure, so a retry skips it
    diverges_at: int | None = None  # the step where changed code diverges, so a retry skips it too
    why_unreadable: str | None = None
    instead_of_retry: Hazard | None = None  # why its framework cannot be retried, and what to do
    step_ended_at: int | None = None


class Failure(NamedTuple):
    """The summary of one failed workflow that is kept in memory for grouping."""

    position: Position
    id: str
    name: str
    version: str | None
    failed_at: int
    retried: bool
    cause: FailureCause
    parent_id: str | None = None
    app: str | None = None
    executor: str | None = None
    forked_from: str | None = None
    retry_status: str | None = None  # of the fork that stands for it now

    @property
    def exact_time(self) -> int:
        """Return `failed_at`, or the failed step's end time if that is under a second later.

        SQLite may round `failed_at` down to whole seconds.
        """
        step = self.cause.step_ended_at or 0
        return step if 0 < step - self.failed_at < SECOND else self.failed_at


def cause_of(workflow: Workflow, error: Stored | None, step_name: str | None) -> FailureCause:
    """Return the cause of a failure, from its error.

    Pass the failed step's error where there is one: the workflow may have wrapped it in a vaguer one.
    """
    if workflow.status == status.OUT_OF_ATTEMPTS:
        return FailureCause(None, workflow.status, message_pattern("it was recovered too many times"))
    if error is None:
        return FailureCause(None, "unknown", message_pattern("no error can be read"))
    payload = payloads.decode(error)
    root = quoted_error(payload)
    wording, values = message_pattern(root.message, workflow.id)
    return FailureCause(
        step_name and sys.intern(step_name),
        sys.intern(root.type),
        MessagePattern(tuple(map(sys.intern, wording)), values),
        why_unreadable=payload.reason,
        instead_of_retry=next(iter(framework_hazards(workflow, Operation.FORK)), None),
    )


def group_name(workflow_name: str, cause: FailureCause) -> str:
    """Return the short hash that names a failure's group in a `group:` filter.

    It depends on that failure alone, so it is the same in every read and on every machine.
    """
    facts = json.dumps([workflow_name, cause.step_name, cause.error_type, cause.message.wording])
    return sys.intern(hashlib.sha256(facts.encode()).hexdigest()[:GROUP_DIGITS])


def group_failures(
    failures: Iterable[Failure], successes: Mapping[NameAndStep, Successes], now: int, stale: int
) -> tuple[FailureGroup, ...]:
    """Group failures by workflow name, step, error type and wording.

    Groups that are still failing come first, then those with the most left to retry. Repaired groups come
    last, after those whose last failure was before `stale`.
    """
    groups: dict[tuple[str, str | None, str, object], list[Failure]] = defaultdict(list)
    since = now
    for failure in failures:
        cause = failure.cause
        groups[failure.name, cause.step_name, cause.error_type, cause.message.wording].append(failure)
        since = min(since, failure.failed_at)
    unread = Successes(complete_from=now)
    found = (_group(members, successes.get(key[:2], unread), since, now) for key, members in groups.items())

    def order(group: FailureGroup) -> tuple[bool, bool, bool, int, int, int, str]:
        left = len(group.unretried_ids)
        is_repaired, is_old = not (left or group.retrying), group.last_seen < stale
        return is_repaired, is_old, not group.ongoing, -left, -group.count, -group.last_seen, group.key

    return tuple(sorted(found, key=order))


def _group(members: list[Failure], successes: Successes, since: int, now: int) -> FailureGroup:
    members.sort(key=lambda failure: (failure.exact_time, failure.id), reverse=True)
    newest, cause = members[0], members[0].cause
    buckets = Counter(
        min((each.failed_at - since) * BUCKETS // max(now - since, 1), BUCKETS - 1) for each in members
    )
    ids = {each.id for each in members}
    retries = Counter(each.retry_status for each in members if each.forked_from not in ids)
    return FailureGroup(
        workflow_name=newest.name,
        step_name=cause.step_name,
        error_type=cause.error_type,
        message=common_message([each.cause.message for each in members]),
        count=len(members),
        first_seen=members[-1].exact_time,
        last_seen=newest.exact_time,
        activity=tuple(buckets[index] for index in range(BUCKETS)),
        versions=tuple(dict.fromkeys(each.version for each in members if each.version)),
        retried=sum(each.retried for each in members),
        workflow_ids=tuple(each.id for each in members),
        unretried_ids=tuple(each.id for each in members if not each.retried),
        key=repr((newest.name, cause.step_name, cause.error_type, cause.message.wording)),
        # Several, where hiding the messages has joined groups.
        filter="group:" + ",".join(sorted({each.cause.group for each in members})),
        episodes=episodes_of([each.exact_time for each in reversed(members)], successes, now),
        successes_since=successes.after(newest.exact_time),
        successes_capped=successes.complete_from > newest.failed_at,
        recovered=retries[status.SUCCESS],
        failed_again=sum(retries[each] for each in status.FAILED),
        retrying=sum(retries[each] for each in status.ACTIVE),
    )
