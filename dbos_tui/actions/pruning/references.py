"""The workflow IDs that unfinished workflows hold, and whose results they may yet read."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import read_many_whole
from dbos_tui.db.queries.retention import unfinished_payloads
from dbos_tui.db.queries.retention.unfinished_payloads import HeldValue
from dbos_tui.model.retention import Blocker, KeepReason
from dbos_tui.model.stored import Stored
from dbos_tui.model.times import MINUTE
from dbos_tui.model.values import Record
from dbos_tui.payloads import decode
from dbos_tui.payloads.search import texts_in
from dbos_tui.payloads.tree import EXTERNAL_OBJECT
from dbos_tui.sdk.built_in_steps import WORKFLOW_LISTINGS

# How far an application's clock may be behind the database's.
CLOCK_MARGIN = 10 * MINUTE
MOST_UNFINISHED = 5_000_000  # of each status
WORKFLOWS_PER_READ = 2_000
READS_AT_ONCE = 4
LARGEST_VALUE_BYTES = 25_000_000


class _Listing(NamedTuple):
    recorded_at: int
    workflow_id: str


class References:
    """An index of the IDs that unfinished workflows may refer to.

    Any text in such a workflow's input, steps or unread messages counts as an ID.
    """

    def __init__(self, db: Connection, most: int = MOST_UNFINISHED) -> None:
        self._since = db.now() - CLOCK_MARGIN
        # Keyed by hash, so that long texts take no memory. A collision could only spare a workflow.
        self._holders: dict[int, str] = {}
        self._decoded: set[int] = set()
        self._counts: dict[str, tuple[int, int]] = {}  # the steps and messages of each workflow, as last read
        self._newest_unreadable: _Listing | None = None
        unfinished = unfinished_payloads.read_unfinished(db, None, most)
        self.is_complete = len(unfinished) < most
        self._read(db, unfinished)

    def refresh(self, db: Connection) -> None:
        """Add what unfinished workflows have come to hold since the last read."""
        self._read(db, unfinished_payloads.read_unfinished(db, self._since, MOST_UNFINISHED))

    def blocker_of(self, workflow_id: str, created_at: int) -> Blocker | None:
        """Return an unfinished workflow whose stored values mention this workflow ID, or None.

        One with an undecodable list of workflows, recorded since `created_at`, may mention it and counts
        too.
        """
        if holder := self._holders.get(hash(workflow_id)):
            return Blocker(KeepReason.REFERRED_TO, holder)
        if (listing := self._newest_unreadable) and created_at <= listing.recorded_at:
            return Blocker(KeepReason.MAY_BE_LISTED, listing.workflow_id)
        return None

    def _read(self, db: Connection, unfinished: dict[str, str | None]) -> None:
        """Index the IDs in the new inputs, steps and messages of these unfinished workflows.

        `unfinished` maps each workflow's ID to the ID of the workflow that it awaits, if any.
        """
        self._holders |= {hash(awaited): each for each, awaited in unfinished.items() if awaited}
        db.each(
            partial(self._read_batch, db), in_batches(list(unfinished), WORKFLOWS_PER_READ), READS_AT_ONCE
        )

    def _read_batch(self, db: Connection, ids: Sequence[str]) -> None:
        counts = unfinished_payloads.count_steps_and_messages(db, ids)
        new = [each for each in ids if each not in self._counts]
        changed = [each for each in ids if self._counts.get(each, counts[each]) != counts[each]]
        large: list[HeldValue] = []
        for held in chain(
            unfinished_payloads.read_inputs(db, new),
            unfinished_payloads.read_steps(db, [each for each in new if counts[each][0]]),
            unfinished_payloads.read_steps(db, changed, self._since),
            unfinished_payloads.read_unread_messages(db, [each for each in new + changed if counts[each][1]]),
        ):
            if held.value and not held.value.whole and held.value.size <= LARGEST_VALUE_BYTES:
                large.append(held)
            else:
                self._add(db, held)
        self._add_large(db, large)
        self._counts |= counts

    def _add_large(self, db: Connection, large: Sequence[HeldValue]) -> None:
        """Read whole the values that came truncated, and index them."""
        for place, whole in read_many_whole(db, [held.value for held in large if held.value]):
            self._add(db, large[place]._replace(value=whole))

    def _add(self, db: Connection, held: HeldValue) -> None:
        """Index one stored value. If it is a workflow listing that cannot be decoded, remember its time."""
        if held.child_id:
            self._holders.setdefault(hash(held.child_id), held.workflow_id)
        is_read = held.value is None or self._add_texts(held.workflow_id, held.value)
        if not is_read and held.step_name in WORKFLOW_LISTINGS:
            listing = _Listing(held.recorded_at or db.now(), held.workflow_id)
            self._newest_unreadable = max(listing, self._newest_unreadable or listing)

    def _add_texts(self, holder: str, value: Stored) -> bool:
        """Index each string in the value as an ID that workflow `holder` mentions. Return False if
        unreadable.
        """
        if (key := hash((value.text, value.tag, value.slot))) in self._decoded:
            return True
        if not value.whole or not (payload := decode(value)).readable:
            return False
        if isinstance(payload.value, Record) and payload.value.type == EXTERNAL_OBJECT:
            return False
        self._decoded.add(key)
        for text in texts_in(payload.value):
            self._holders.setdefault(hash(text), holder)
        return True
