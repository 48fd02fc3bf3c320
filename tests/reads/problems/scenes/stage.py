"""One live application that many scenes share, with stored times moved in place of waiting."""

import contextlib
import itertools
import json
import shlex
from contextlib import closing
from datetime import UTC, datetime, timedelta

from dbos_tui.model.times import MINUTE
from dbos_tui.present.remedies import with_commands
from dbos_tui.reads.applications.versions import versions_and_executors
from tests.support import LiveApp, run_cli, wait_for
from tests.support.diagnosis import Scene, now
from tests.support.reading import inspect

QUEUES = {
    "open": {},
    "single": {"concurrency": 1},
    "narrow": {"concurrency": 1},
    "pair": {"concurrency": 2},
    "paced": {"rate_limit": (3, 3600)},
}
_TIMES = {
    "workflow_status": ("created_at", "updated_at", "started_at_epoch_ms", "completed_at"),
    "operation_outputs": ("started_at_epoch_ms", "completed_at_epoch_ms"),
    "notifications": ("created_at_epoch_ms",),
    "application_versions": ("created_at", "version_timestamp"),
}
_CREATED = "SELECT workflow_uuid AS id, created_at AS at FROM workflow_status"
_LIMITS = ("concurrency", "rate_limit_max", "rate_limit_period_sec")


class Stage:
    """`app` is on version v2, the latest, under the default executor ID."""

    def __init__(self, sdk, database):
        self.sdk, self.database = sdk, database
        self.app = LiveApp(sdk, database, version="v2", queues=QUEUES)
        self._numbers = itertools.count(1)
        self._others = []

    def open(self):
        self.app.launch()
        self._queues = self.database.rows(f"SELECT {', '.join(_LIMITS)}, name FROM queues")
        return self

    def clear(self):
        """For the next scene. No ID is used twice, since the threads of earlier ones live on."""
        while self._others:
            self._others.pop().kill()
        for table in {"workflow_status", "operation_outputs", "workflow_schedules"} & {
            *self.database.tables()
        }:
            self.database.execute(f"DELETE FROM {table}")
        self.database.execute("DELETE FROM application_versions WHERE version_name <> 'v2'")
        restore = f"UPDATE queues SET {', '.join(f'{each} = ?' for each in _LIMITS)} WHERE name = ?"
        self.database.execute_many(restore, [list(row.values()) for row in self._queues])
        self.app.end_outage()

    def id(self, name="job"):
        return f"{name}-{next(self._numbers)}"

    def other(self, version="v2", sdk=None, **options):
        self._others.append(LiveApp(sdk or self.sdk, self.database, version=version, **options))
        return self._others[-1].launch()

    def deploy(self):
        """Makes v2 the latest, as its launch would have after an `other` on v1."""
        self.database.execute(
            "UPDATE application_versions SET version_timestamp = ?, created_at = ? WHERE version_name = 'v2'",
            [now(), now()],
        )

    def run(self, workflow, count=1, app=None):
        app, ids = app or self.app, [self.id(workflow) for _ in range(count)]
        for each in ids:
            app.start(workflow, each, id=each)
        for each in ids:
            app.wait(each)
        return ids

    def block(self, app=None, queue=None):
        """A workflow that has recorded one step and is inside its second."""
        app, key = app or self.app, self.id("blocker")
        app.start("blocker", key, id=key, **({"queue": queue} if queue else {}))
        wait_for(lambda: app.attempts()["block", key])
        return key

    def time_out(self, count, app=None):
        app, ids = app or self.app, [self.id("blocker") for _ in range(count)]
        for each in ids:
            app.start("blocker", each, id=each, timeout=0.5)
        assert {app.wait(each) for each in ids} == {"CANCELLED"}
        return ids

    def waiting(self, workflow, *args, app=None):
        app, key = app or self.app, self.id(workflow)
        app.wait_for_step(app.start(workflow, *args, id=key), "DBOS.sleep")
        return key

    def enqueue(self, queue, count, workflow="blocker"):
        ids = [self.id(workflow) for _ in range(count)]
        return [self.app.enqueue(queue, workflow, each, id=each) for each in ids]

    def send_work(self, workflow, queue, owner="shop"):
        """As a client does, which knows neither the application's names nor its version."""
        key = self.id("sent")
        python = {"workflow_name": workflow, "queue_name": queue, "workflow_id": key}
        typescript = {"workflowName": workflow, "queueName": queue, "workflowID": key}
        self.app.client(owner).enqueue(python if self.sdk.is_python else typescript)
        return key

    def finish(self, *ids):
        for each in ids:
            self.app.release(each)
        assert {self.app.wait(each) for each in ids} == {"SUCCESS"}

    def running_on(self, queue):
        running = "SELECT min(workflow_uuid) FROM workflow_status WHERE status = 'PENDING' AND queue_name = ?"
        return self.database.value(running, [queue])

    def finish_next(self, queue):
        self.finish(wait_for(lambda: self.running_on(queue)))

    def age(self, minutes):
        """All that has happened becomes older, and then the application does something."""
        self._move_back(round(minutes * MINUTE))
        sleeps = "SELECT workflow_uuid, function_id, output FROM operation_outputs WHERE function_name = ?"
        for row in self.database.rows(sleeps, ["DBOS.sleep"]):
            # Go's and Java's are encoded, and only their day-long sleeps are aged.
            with contextlib.suppress(ValueError, TypeError):
                wake = json.loads(row["output"]) - minutes * (60 if self.sdk.is_python else MINUTE)
                self.database.execute(
                    "UPDATE operation_outputs SET output = ? WHERE workflow_uuid = ? AND function_id = ?",
                    [json.dumps(wake), row["workflow_uuid"], row["function_id"]],
                )
        self.run("echo")

    def place(self, ids, minutes_ago):
        """Move each finished workflow, with its steps, so that it was created that long ago."""
        created = {row["id"]: row["at"] for row in self.database.rows(_CREATED)}
        shifts = [
            created[each] - now() + round(ago * MINUTE) for each, ago in zip(ids, minutes_ago, strict=True)
        ]
        for table in ("workflow_status", "operation_outputs"):
            moves = ", ".join(f"{column} = {column} - ?" for column in _TIMES[table])
            self.database.execute_many(
                f"UPDATE {table} SET {moves} WHERE workflow_uuid = ?",
                [[*[shift] * len(_TIMES[table]), each] for each, shift in zip(ids, shifts, strict=True)],
            )

    def arrive(self, minutes_ago):
        """Run a workflow for each of these times."""
        self.place(self.run("echo", len(minutes_ago)), minutes_ago)

    def receive(self, count, *, answered):
        """Run workflows whose wait for a message is answered, or runs out."""
        ids = [
            self.app.start("receiver", "paid", 60 if answered else 0.1, id=self.id()) for _ in range(count)
        ]
        for each in ids if answered else ():
            self.app.send(each, "yes", "paid")
        assert {self.app.wait(each) for each in ids} == {"SUCCESS"}
        return ids

    def run_quickly(self, count, app=None):
        """Run blockers that nothing holds up."""
        app, ids = app or self.app, [self.id("blocker") for _ in range(count)]
        for each in ids:
            app.release(each)
            app.start("blocker", each, id=each)
        assert {app.wait(each) for each in ids} == {"SUCCESS"}
        return ids

    def hourly_runs(self, *spans):
        """Create an hourly schedule, and let the SDK run its ticks in these spans of hours ago."""
        name, hour = self.id("hourly"), datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        self.app.create_schedule(name, "0 * * * *", name, timezone="UTC")
        for first, last in spans:
            start, end = hour - timedelta(hours=first, minutes=1), hour - timedelta(hours=last, minutes=-1)
            self.app.call("backfill_schedule", name, start, end)
        self.finish(*self.database.column("SELECT workflow_uuid FROM workflow_status"))
        return name

    def _move_back(self, milliseconds):
        with closing(self.database.connect()) as connection:
            for table, columns in _TIMES.items():
                moves = ", ".join(f"{column} = {column} - {milliseconds}" for column in columns)
                connection.execute(f"UPDATE {table} SET {moves}")

    def problems(self):
        return Scene(self.database).problems()

    def why(self, workflow_id):
        return Scene(self.database).why(workflow_id)

    def codes(self, workflow_id):
        return Scene(self.database).codes(workflow_id)

    def versions(self):
        with inspect(self.database) as inspector:
            return {each.name: each.state for each in versions_and_executors(inspector).rows}

    def command(self, *words):
        answer = run_cli("--db", self.database.url, *words)
        assert answer.status == 0, answer.out + answer.err
        return answer

    def carry_out(self, problem, *flags, **blanks):
        """Runs the command that is printed for it, with the blanks filled in."""
        remedy = with_commands([problem], reach=())[0].remedy
        words = shlex.split(remedy.command)[1:]
        for blank, value in blanks.items():
            words = [word.replace(blank, value) if word in remedy.blanks else word for word in words]
        self.command(*words[:2], "--yes", *flags, *words[2:])
