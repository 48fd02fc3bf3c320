"""Predicts how the SDKs that poll a queue will react to a change of its row."""

from functools import cached_property

from dbos_tui.actions.draft import Draft, Objection
from dbos_tui.actions.sdk_detection import owned_by, sdks_of_closest, sdks_that_read
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.schedules.runs import ExampleRun, recent_example_runs
from dbos_tui.db.sql import Row
from dbos_tui.model.hazards import Hazard, HazardKind
from dbos_tui.sdk.declaration import PartitionLimits, Sdk

_LOOSENS = "applies the queue's other limits to each key, which lets more run"


class QueueSdks:
    """The SDKs that poll one queue, with the warnings and hazards that follow from their behaviour."""

    def __init__(self, db: Connection, queue: Row) -> None:
        self._db, self._queue = db, queue
        self._owner: str | None = queue.get("application_name")

    @cached_property
    def _specimens(self) -> list[ExampleRun]:
        return recent_example_runs(self._db)

    @cached_property
    def sdks(self) -> list[Sdk]:
        """Return the SDKs of the workflows on the queue, or else those of its owner's workflows."""
        on_it = [each for each in self._specimens if each.queue == self._queue["name"]]
        return sdks_of_closest(self._db, [on_it, owned_by(self._specimens, self._owner)])

    def note_overrides(self, draft: Draft) -> None:
        """Warn that the application's code may overwrite or ignore the change."""
        draft.warnings.append("The application may overwrite this when it restarts and registers the queue.")
        for sdk in self.sdks:
            if sdk.queues.code_outranks_row:
                draft.warnings.append(f"{sdk.name} ignores this if its code also declares the queue.")

    def note_dead_listeners(self, draft: Draft) -> None:
        """Warn of SDKs that stopped polling when the concurrency was 0, and need a restart."""
        for sdk in sdks_that_read(self._db, self._specimens, self._owner):
            if sdk.queues.dies_at_zero_concurrency:
                draft.warnings.append(
                    f"A {sdk.name} executor that saw its concurrency of 0 polls it only after a restart."
                )

    def check_partition_limits(self, draft: Draft) -> None:
        """Check that the SDKs obey partition limits, before the queue gets its first one."""
        for sdk in self.sdks:
            if sdk.queues.partition_limits is PartitionLimits.IGNORED:
                raise Objection(f"{sdk.name} ignores partition limits and {_LOOSENS}: leave them out")
        if doubt := self._why_maybe_too_old():
            draft.check(Hazard(HazardKind.LOOSENS_LIMITS, doubt))
        elif not self.sdks:
            draft.warnings.append(
                f"The SDK of {self._owner} is not known. One that predates partition limits {_LOOSENS}."
            )

    def _why_maybe_too_old(self) -> str | None:
        """Return why the SDK may be too old for partition limits, or None if nothing suggests so."""
        if any(each.inputs_apart for each in owned_by(self._specimens, self._owner)) and self._owner:
            return None
        if not self.sdks and self._owner is None:
            return f"the queue is unclaimed, so its SDK may predate partition limits; such an SDK {_LOOSENS}"
        for sdk in self.sdks:
            if sdk.queues.partition_limits is PartitionLimits.READ_BY_NEWER:
                return f"its {sdk.name} SDK seems too old for partition limits, and then {_LOOSENS}"
        return None
