"""Tools for staging the demo: fake services that fail on request, and backdating of workflows."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy
from dbos import DBOS, DBOSConfig

POLL_SECONDS = 0.25
FAMILY = """
    WITH RECURSIVE family (id) AS (
        SELECT :id UNION SELECT workflow_uuid FROM workflow_status JOIN family ON parent_workflow_id = id
    ) SELECT id FROM family
"""
UNFINISHED = f"""
    SELECT 1 FROM workflow_status WHERE status IN ('PENDING', 'ENQUEUED') AND workflow_uuid IN ({FAMILY})
"""
# Each table's workflow column, and its times.
TIMES = {
    "workflow_status": ("workflow_uuid", ["created_at", "updated_at", "started_at_epoch_ms", "completed_at"]),
    "operation_outputs": ("workflow_uuid", ["started_at_epoch_ms", "completed_at_epoch_ms"]),
    "notifications": ("destination_uuid", ["created_at_epoch_ms"]),
}


class Service:
    """A fake outside service. Each planned fault happens only once, so a later fork or retry succeeds."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._delay = seconds, 0.0
        self._failures: Counter[str] = Counter()
        self._hangs: dict[str, threading.Event] = {}

    def fail(self, key: str, times: int = 1) -> None:
        """Make the next `times` calls with this key fail."""
        self._failures[key] = times

    def slow_down(self, seconds: float) -> None:
        self._delay = seconds

    def hang(self, key: str) -> threading.Event:
        """Make the next call with this key hang. Return an event that is set when it does."""
        return self._hangs.setdefault(key, threading.Event())

    def call(self, key: str) -> bool:
        """Simulate a call, and return whether it succeeded."""
        if hanging := self._hangs.pop(key, None):
            hanging.set()
            threading.Event().wait()
        time.sleep(self._delay + self._seconds * random.uniform(0.5, 1.5))
        if self._failures[key]:
            self._failures[key] -= 1
            return False
        return True


class Backdater:
    """Backdates demo workflows: it collects an age for each, and `rewrite` then shifts their times."""

    def __init__(self, url: str) -> None:
        self._engine = sqlalchemy.create_engine(url, connect_args={"timeout": 30})
        self._ages: dict[str, timedelta] = {}
        self._finishing: list[str] = []

    def finished(self, workflow_id: str, ago: timedelta) -> None:
        """Mark a workflow to be backdated by `ago` once it has finished."""
        self._finishing.append(workflow_id)
        self._ages[workflow_id] = ago

    def unfinished(self, workflow_id: str, ago: timedelta) -> None:
        """Mark a workflow to be backdated by `ago` without waiting for it to finish."""
        self._ages[workflow_id] = ago

    def ticks(self, schedule: str, span: timedelta, down: tuple[timedelta, timedelta] | None = None) -> None:
        """Backfill a schedule's runs over the last `span`, and mark each to be backdated to its scheduled
        time.

        `down` simulates an outage: no run is made from `down[0]` ago to `down[1]` ago.
        """
        now = datetime.now(UTC).replace(microsecond=0)  # SQLite may stamp runs in whole seconds
        for start, end in [(span, down[0]), (down[1], timedelta())] if down else [(span, timedelta())]:
            for run in DBOS.backfill_schedule(schedule, now - start, now - end):
                tick = datetime.fromisoformat(run.workflow_id.removeprefix(f"sched-{schedule}-"))
                self.finished(run.workflow_id, now - tick)

    def deployed(self, ago: timedelta) -> None:
        """Backdate the running application version by `ago`."""
        moved = "version_timestamp = version_timestamp - :ms, created_at = created_at - :ms"
        with self._engine.begin() as connection:
            connection.exec_driver_sql(
                f"UPDATE application_versions SET {moved} WHERE version_name = :version",
                {"ms": _milliseconds(ago), "version": DBOS.application_version},
            )

    def rewrite(self) -> None:
        """Wait for the workflows that should finish, then shift the times of all marked ones and their
        children.
        """
        with self._engine.connect() as connection:
            for workflow_id in self._finishing:
                while connection.exec_driver_sql(UNFINISHED, {"id": workflow_id}).first():
                    time.sleep(0.05)
            moves = [{"id": workflow_id, "ms": _milliseconds(ago)} for workflow_id, ago in self._ages.items()]
            for table, (owner, columns) in TIMES.items():
                moved = ", ".join(f"{column} = {column} - :ms" for column in columns)
                connection.exec_driver_sql(f"UPDATE {table} SET {moved} WHERE {owner} IN ({FAMILY})", moves)
            connection.commit()
        self._engine.dispose()


def _milliseconds(span: timedelta) -> int:
    return span // timedelta(milliseconds=1)


def idle() -> None:
    threading.Event().wait()


@dataclass(frozen=True)
class DemoApplication:
    """One demo application: its DBOS configuration, how it writes its history, and its ongoing work."""

    config: DBOSConfig
    write_history: Callable[[Backdater], None]
    keep_working: Callable[[], None] = idle
    takes_queued_work: bool = True
