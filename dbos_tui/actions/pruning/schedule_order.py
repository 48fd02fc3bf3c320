"""Makes a prune delete a schedule's runs oldest first, leaving no gaps.

A backfill treats a tick with no run as missed if an older run survives. So once a run stays, every later
tick of its schedule stays too.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.retention.prunable import read_schedule_names
from dbos_tui.model.retention import Blocker, KeepReason
from dbos_tui.sdk.run_ids import instant_of, time_of_run

_RUN_ID = re.compile(r"sched-(.+)-[0-9]{4}-[0-9]{2}-[0-9]{2}T", re.DOTALL)


class ScheduledRun(NamedTuple):
    """A workflow that a schedule started, with the time in its ID."""

    time: int
    workflow_id: str
    schedule: str
    is_tick: bool  # False for a triggered run


class ScheduleOrder:
    """Tracks the oldest run that a prune spares, for each stored schedule. Only those can be backfilled."""

    def __init__(self, db: Connection) -> None:
        self._names = read_schedule_names(db)
        self._oldest_staying: dict[str, ScheduledRun] = {}

    def runs_among(self, ids: Iterable[str]) -> list[ScheduledRun]:
        """Return those of these workflows that are runs of a stored schedule, oldest first."""
        matches = filter(None, map(_RUN_ID.match, ids)) if self._names else ()
        return sorted(run for match in matches if (run := self._run(match[1], match.string)))

    def _run(self, name: str, workflow_id: str) -> ScheduledRun | None:
        """Parse a workflow ID as a tick or a triggered run of a stored schedule. Return None if it is
        neither.
        """
        if name in self._names and (tick := instant_of(name, workflow_id)) is not None:
            return ScheduledRun(tick, workflow_id, name, True)
        name = name.removesuffix("-trigger")
        if name in self._names and (time := time_of_run(name, workflow_id)) is not None:
            return ScheduledRun(time, workflow_id, name, False)
        return None

    def note_staying(self, runs: Iterable[ScheduledRun]) -> None:
        """Record that these runs are not deleted."""
        for run in runs:
            self._oldest_staying[run.schedule] = min(run, self._oldest_staying.get(run.schedule, run))

    def blocker_of(self, run: ScheduledRun) -> Blocker | None:
        """Return an older run of the same schedule that the prune keeps, or None if `run` can be deleted.

        Deleting `run` would then leave a gap that a backfill could run again. Triggered runs are never
        blocked.
        """
        oldest = self._oldest_staying.get(run.schedule)
        if run.is_tick and oldest and oldest.time < run.time:
            return Blocker(KeepReason.ABOVE_STAYING_RUN, oldest.workflow_id)
        return None

    def keep_later_ticks(
        self, runs: list[ScheduledRun], stays: Callable[[str], object], keep: Callable[[str], object]
    ) -> None:
        """Call `keep` with the ID of each cron-fired run that is later than a kept run of its schedule.

        `stays` tells whether a run is kept. This repeats, since keeping a run may keep its relatives too.
        """
        while True:
            self.note_staying(run for run in runs if stays(run.workflow_id))
            runs = [run for run in runs if not stays(run.workflow_id)]
            if not (blocked := [run for run in runs if self.blocker_of(run)]):
                return
            for run in blocked:
                keep(run.workflow_id)
