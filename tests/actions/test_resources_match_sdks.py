"""Each schedule, queue and application action, by the SDK's own client on one copy and by us on another.

docs/schedules-and-queues.md lists the differences that are allowed here.
"""

import base64
import json
import pickle
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import MATRIX
from tests.support.operator import Operator, contents

CLOCKS = {"created_at", "updated_at", "version_timestamp", "retention_timestamp"}
RANDOM = {"schedule_id", "owner_xid", "creator_xid"}
# What an SDK writes for "none" where we write NULL.
BLANKS = {
    "attributes": "null",
    "authenticated_user": "",
    "assumed_role": "",
    "authenticated_roles": "[]",
    "config_name": "",
    "executor_id": "",
    "application_id": "",
    "request": "{}",
}
TRIGGER_TIME = re.compile(r"(?<=-trigger-).*")


def releases_with(feature):
    return pytest.mark.parametrize(("sdk", "dialect"), [pair for pair in MATRIX if pair[0].has(feature)])


def arguments_in(sdk, text, triggered):
    """Two pickles of one value can differ in their bytes."""
    if sdk.is_python:
        value = pickle.loads(base64.b64decode(text))
        time, context = value["args"]
        return value["kwargs"], time.tzinfo, None if triggered else time.isoformat(), context
    return re.sub(r"\d{4}-\d\d-\d\dT[0-9:.]+Z", "now", text) if triggered else json.loads(text)


def comparable(sdk, database):
    tables = contents(database, CLOCKS | RANDOM)
    for row in (*tables["workflow_status"], *tables.get("workflow_input", ())):
        if not row["workflow_uuid"].startswith("sched-"):
            continue
        row["workflow_uuid"], triggered = TRIGGER_TIME.subn("now", row["workflow_uuid"])
        if "status" in row and sdk.has("payload_tables"):
            row["inputs"] = None
        elif row["inputs"]:
            row["inputs"] = arguments_in(sdk, row["inputs"], triggered)
        row.update({c: None for c, blank in BLANKS.items() if row.get(c) == blank})
    return {table: sorted(rows, key=repr) for table, rows in tables.items()}


class Twins:
    def __init__(self, sdk, database, sdk_client, application=None):
        self.sdk, self.ours, self.theirs = sdk, database, database.copy()
        self.client = sdk_client(sdk, self.theirs, application)
        self.does = Operator(self.ours).does
        self.before = comparable(sdk, database)

    def changed_alike(self):
        ours, theirs = (comparable(self.sdk, database) for database in (self.ours, self.theirs))
        for table, rows in theirs.items():
            for our_row, row in zip(ours[table], rows, strict=True):
                assert {c: (our_row[c], row[c]) for c in row if our_row[c] != row[c]} == {}, table
        assert ours != self.before
        self.before = ours


@releases_with("schedules")
def test_schedule_actions_write_the_same_rows_as_the_sdks(seeded, sdk_client, sdk, dialect):
    twins = Twins(sdk, seeded(sdk, dialect), sdk_client, "shop")
    client = twins.client
    for verb, name in [("pause", "nightly"), ("resume", "weekly"), ("delete", "weekly")]:
        client.call(f"{verb}_schedule", name)
        twins.does(f"schedule {verb} {name}")
        twins.changed_alike()

    context = {"region": "é", "sizes": [1, 2.5, None]}
    options = "--timezone Asia/Kolkata --queue emails --automatic-backfill" if sdk.has("delay") else ""
    if sdk.is_python:
        extra = {"cron_timezone": "Asia/Kolkata", "queue_name": "emails", "automatic_backfill": True}
        named = {"schedule_name": "new", "workflow_name": "tick", **(extra if options else {})}
    else:
        extra = {"cronTimezone": "Asia/Kolkata", "queueName": "emails", "automaticBackfill": True}
        named = {"scheduleName": "new", "workflowName": "tick", "options": extra}
    client.create_schedule(schedule="15 */6 * * *", context=context, **named)
    twins.does(
        f"schedule create new --workflow tick {options} --cron",
        "15 */6 * * *",
        "--context",
        json.dumps(context),
    )
    twins.changed_alike()

    # The TypeScript 4 client can trigger and backfill only inside a launched application.
    if sdk.is_python or sdk.has("payload_tables"):
        start = datetime(2024, 2, 28, 0, 15, tzinfo=UTC)
        end = start + timedelta(days=2)
        client.backfill_schedule("new", start, end)
        twins.does(f"schedule backfill new --start {start.isoformat()} --end {end.isoformat()} --force")
        twins.changed_alike()
        client.trigger_schedule("new")
        twins.does("schedule trigger new")
        twins.changed_alike()


@releases_with("queues")
def test_queue_and_application_actions_write_the_same_rows_as_the_sdks(seeded, sdk_client, sdk, dialect):
    database = seeded(sdk, dialect)
    database.execute(
        "INSERT INTO application_versions (version_id, version_name, version_timestamp, created_at)"
        " VALUES ('old', 'v0', 1, 1)"
    )
    # Registering sets this flag, which is no limit: always from 3.0, and only on request before.
    database.execute("UPDATE queues SET priority_enabled = ?", [sdk.has("payload_tables")])
    twins = Twins(sdk, database, sdk_client, "shop")
    client = twins.client

    flags = "--concurrency 8 --worker-concurrency 4 --rate-limit 30/1m --polling-interval 2.5"
    if sdk.is_python:
        limits = {
            "worker_concurrency": 4,
            "limiter": {"limit": 30, "period": 60},
            "polling_interval_sec": 2.5,
        }
        partition = {"partition_concurrency": 2, "partition_limiter": {"limit": 3, "period": 0.5}}
    else:
        rate = {"limitPerPeriod": 30, "periodSec": 60}
        limits = {"workerConcurrency": 4, "rateLimit": rate, "minPollingIntervalMs": 2500}
        partition = {"partitionConcurrency": 2, "partitionRateLimit": {"limitPerPeriod": 3, "periodSec": 0.5}}
    if sdk.has("partition_limits"):
        client.register_queue(
            "payments",
            **limits,
            **partition,
            **{"global_concurrency" if sdk.is_python else "globalConcurrency": 8},
        )
        by_key = "--partition-concurrency 2 --partition-rate-limit 3/0.5 --allow strands-work"
        twins.does(f"queue set payments {flags} {by_key}")
        twins.changed_alike()
        flags += " --partition-concurrency none --partition-rate-limit none"
    client.register_queue("payments", concurrency=8, **limits)
    twins.does(f"queue set payments {flags}")
    twins.changed_alike()

    if sdk.has("owners"):
        for twin in (twins.ours, twins.theirs):
            for table in ("workflow_status", "operation_outputs"):
                twin.execute(
                    f"UPDATE {table} SET application_name = NULL WHERE workflow_uuid LIKE 'parent-%'"
                )
        client.rename_application("shop", "store")
        twins.does("app rename shop store --allow in-use")
        twins.changed_alike()
        client.rename_application(
            None, "store", **{"adopt_unclaimed_rows" if sdk.is_python else "adoptUnclaimedRows": True}
        )
        twins.does("app adopt store")
        twins.changed_alike()


@releases_with("versions")
def test_setting_the_latest_version_writes_the_same_row_as_the_sdks(empty, sdk_client, sdk, dialect):
    ours = empty(sdk, dialect)
    ours.execute_many(
        "INSERT INTO application_versions (version_id, version_name, version_timestamp, created_at)"
        " VALUES (?, ?, ?, 1)",
        [("a", "v1", 1), ("b", "v2", 2)],
    )
    theirs = ours.copy()
    sdk_client(sdk, theirs, "shop").set_latest_application_version("v1")
    Operator(ours).does("app set-latest v1 --app shop")
    assert contents(ours, {"version_timestamp"}) == contents(theirs, {"version_timestamp"})
    assert (
        sdk_client(sdk, ours, "shop").get_latest_application_version()[
            "version_name" if sdk.is_python else "versionName"
        ]
        == "v1"
    )
