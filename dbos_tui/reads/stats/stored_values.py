"""The plain values in the attributes, inputs and step results of many workflows."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile

from dbos_tui import payloads
from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.steps.listing import step_payload
from dbos_tui.db.sql import Row
from dbos_tui.frameworks import is_bookkeeping
from dbos_tui.model import status
from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Payload

SMALL_INPUT_BYTES = 4_000
_RETURN_THE_TIME = ("DBOS.sleep", "DBOS.now")


def attribute_values(row: Row) -> Iterator[tuple[str, str]]:
    """Yield the key and text of each plain attribute in a row's `attributes`."""
    try:
        attributes = json.loads(row["attributes"] or "{}")
    except (ValueError, RecursionError):
        return  # SQLite holds any text there
    for name, value in attributes.items() if isinstance(attributes, dict) else ():
        if isinstance(value, str | int | float):
            yield name, value if isinstance(value, str) else json.dumps(value)


class Inputs:
    """The inputs of some workflows. The small ones are read at once, in one round trip."""

    def __init__(self, db: Connection, ids: Sequence[str]) -> None:
        self._db = db
        found = read_payloads(db, ids, [Slot.INPUT], SMALL_INPUT_BYTES)
        self._stored = {each: found[each].input if each in found else None for each in ids}

    def decoded(self) -> Iterator[tuple[str, Payload | None]]:
        """Yield each ID with its input, if it has one. Large ones come last, a batch in memory at a time."""
        large = []
        for each, stored in self._stored.items():
            if stored and not stored.whole:
                large.append(each)
            else:
                yield each, payloads.decode(stored) if stored else None
        for batch in in_batches(large):
            found = read_payloads(self._db, batch, [Slot.INPUT])
            for each in batch:
                stored = found[each].input if each in found else None
                yield each, payloads.decode(stored) if stored else None


def steps_before_failing(steps: Sequence[Row]) -> dict[str, list[Row]]:
    """Return by workflow ID the steps that returned before its first failure, from rows in order.

    What a later step returned may be an effect of failing. An attempt that a later one made good is no
    failure.
    """
    last_success = {(s["workflow_uuid"], s["name"]): s["function_id"] for s in steps if not s["failed"]}
    found, failed = defaultdict(list), set()
    for step in steps:
        owner, name = step["workflow_uuid"], step["name"] or ""
        if step["failed"]:
            # Every wait for a child has the same name, so a later one is no second attempt.
            if name.startswith("DBOS.") or last_success.get((owner, name), -1) < step["function_id"]:
                failed.add(owner)
        elif owner not in failed and name not in ("", *_RETURN_THE_TIME) and not is_bookkeeping(name):
            found[owner].append(step)
    return found


def without_failure_paths(
    returned: Mapping[str, list[Row]], statuses: Mapping[str, str]
) -> dict[str, list[Row]]:
    """Return the steps by workflow ID, cutting each failed run where it departs from all successful runs.

    A step that follows another only in failed runs is error handling or a branch, so neither its result
    nor a later one caused the failure.
    """

    def moves(steps: Sequence[Row]) -> Iterator[tuple[str, str]]:
        return pairwise(["", *(step["name"] for step in steps)])

    successes = [each for each, ending in statuses.items() if ending == status.SUCCESS]
    usual = {move for each in successes for move in moves(returned.get(each, ()))}
    return {
        each: steps[: len(list(takewhile(usual.__contains__, moves(steps))))]
        if successes and statuses[each] in status.FAILED
        else steps
        for each, steps in returned.items()
    }


def step_result(step: Row) -> Payload | None:
    """Return what a step returned, decoded, or None if nothing is stored."""
    stored = step_payload(step, Slot.OUTPUT)
    return payloads.decode(stored) if stored else None
