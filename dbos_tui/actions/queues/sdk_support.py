"""What the SDKs that poll a queue will make of a change to its row."""

from functools import cached_property

from dbos_tui.actions.draft import Draft, Objection
from dbos_tui.actions.sdk_detection import owned_by, sdks_of_closest, sdks_that_read
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.schedules.runs import Specimen, recent_specimens
from dbos_tui.db.sql import Row
from dbos_tui.model.hazards import Hazard, HazardKind
from dbos_tui.sdk.declaration import PartitionLimits, Sdk

_LOOSENS = "applies the queue's other limits to each key, which lets more run"


class Readers:
    def __init__(self, db: Connection, queue: Row) -> None:
        self._db, self._queue = db, queue
        self._owner: str | None = queue.get("application_name")

    @cached_property
    def _specimens(self) -> list[Specimen]:
        return recent_specimens(self._db)

    @cached_property
    def sdks(self) -> list[Sdk]:
        """Of the workflows on the queue, else of its owner's."""
        on_it = [each for each in self._specimens if each.queue == self._queue["name"]]
        return sdks_of_closest(self._db, [on_it, owned_by(self._specimens, self._owner)])

    def note_overrides(self, draft: Draft) -> None:
        draft.warnings.append("The application may overwrite this when it restarts and registers the queue.")
        for sdk in self.sdks:
            if sdk.queues.code_outranks_row:
                draft.warnings.append(f"{sdk.name} ignores this if its code also declares the queue.")

    def note_dead_listeners(self, draft: Draft) -> None:
        for sdk in sdks_that_read(self._db, self._specimens, self._owner):
            if sdk.queues.dies_at_zero_concurrency:
                draft.warnings.append(
                    f"A {sdk.name} executor that met its concurrency of 0 polls it only after a restart."
                )

    def check_partition_limits(self, draft: Draft) -> None:
        """Before a queue gets its first."""
        for sdk in self.sdks:
            if sdk.queues.partition_limits is PartitionLimits.IGNORED:
                raise Objection(f"{sdk.name} ignores partition limits and {_LOOSENS}: leave them out")
        if doubt := self._doubt():
            draft.check(Hazard(HazardKind.LOOSENS_LIMITS, doubt))
        elif not self.sdks:
            draft.warnings.append(
                f"No workflow tells the SDK of {self._owner}. One that predates partition limits {_LOOSENS}."
            )

    def _doubt(self) -> str | None:
        if any(each.inputs_apart for each in owned_by(self._specimens, self._owner)) and self._owner:
            return None
        if not self.sdks and self._owner is None:
            return f"the queue is unclaimed, so its SDK may predate partition limits; such a one {_LOOSENS}"
        for sdk in self.sdks:
            if sdk.queues.partition_limits is PartitionLimits.READ_BY_NEWER:
                return f"its {sdk.name} SDK seems too old for partition limits, and then {_LOOSENS}"
        return None
