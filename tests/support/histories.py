"""Databases written by the real SDKs. Each is built once in a run; callers get copies."""

from datetime import UTC, datetime, timedelta

from tests.support.live import LiveApp
from tests.support.sdks import PYTHON, Sdk
from tests.support.waiting import wait_for


def empty(databases, sdk, dialect):
    """Return a database that this SDK release has migrated, with no rows."""
    sdk = Sdk.named(sdk)

    def build():
        database = databases.blank(dialect)
        LiveApp(sdk, database).launch().kill()
        if sdk.has("versions"):
            database.execute("DELETE FROM application_versions")
        return database

    return databases.cached(f"empty_{sdk}", dialect, build)


def seeded(databases, sdk, dialect):
    """Return a database with the standard history, written by this SDK release."""
    sdk = Sdk.named(sdk)

    def build():
        queues = {"payments": {"concurrency": 1}, "emails": {"rate_limit": (100, 60)}}
        with LiveApp(sdk, databases.blank(dialect), queues=queues) as app:
            _write_history(app)
        return app.database

    return databases.cached(f"seeded_{sdk}", dialect, build)


def seeded_statuses(sdk):
    """Return the status of each workflow in `seeded` by ID, apart from the runs of its schedule."""
    sdk = Sdk.named(sdk)
    by_status = {
        "SUCCESS": "order-1 order-2-fork tolerant-1 parent-1 parent-1.1 parent-1.2 parent-2.1 nested-1 "
        "nested-1.1 nested-1.1.1 publisher-1 receiver-1 sender-1 waiter-1 echo-1 email-1",
        "ERROR": "order-2 order-3 order-4 body-error-1 tolerant-2 refund-1 parent-2 parent-2.2",
        "PENDING": "sleeper-1 receiver-2 waiter-2 blocker-1 parent-3 parent-3.1",
        "ENQUEUED": "backlog-1 backlog-2 backlog-3",
        "CANCELLED": "cancelled-1",
    }
    statuses = {workflow_id: status for status, ids in by_status.items() for workflow_id in ids.split()}
    if not sdk.has("direct_sends"):
        statuses["send-wrapper-1"] = "SUCCESS"
    optional = [
        ("parallel_steps", "parallel-1", "SUCCESS"),
        ("parallel_steps", "parallel-2", "ERROR"),
        ("refused_sends", "sender-2", "ERROR"),
        ("tags", "portable-1", "SUCCESS"),
        ("delay", "delayed-1", "DELAYED"),
        ("durable_objects", "cart-1", "SUCCESS"),
    ]
    return statuses | {workflow_id: status for feature, workflow_id, status in optional if sdk.has(feature)}


def _write_history(app):
    app.enqueue("payments", "blocker", "blocker-1", id="blocker-1")
    app.enqueue("emails", "echo", "welcome", id="email-1")
    runs = _write_schedules(app) if app.sdk.has("schedules") else []
    _write_orders(app)
    _write_families(app)
    _write_conversations(app)
    _write_backlog(app)
    for workflow_id in runs:
        app.wait(workflow_id, "SUCCESS")
    for workflow_id, status in seeded_statuses(app.sdk).items():
        app.wait(workflow_id, status)
    for workflow_id in ("sleeper-1", "receiver-2", "waiter-2", "parent-3.1"):
        app.wait_for_step(workflow_id, "DBOS.sleep")
    app.end_outage()


def _write_schedules(app):
    zone = {"timezone": "UTC"} if app.sdk.has("time_zones") else {}
    app.create_schedule("nightly", "0 3 * * *", {"region": "eu"}, **zone)
    app.create_schedule("weekly", "0 9 * * 1", {"region": "us"})
    app.call("pause_schedule", "weekly")
    # TypeScript 4 would copy the fraction of a second into each run's ID.
    now = datetime.now(UTC).replace(microsecond=0)
    return app.call("backfill_schedule", "nightly", now - timedelta(days=3), now)


def _write_orders(app):
    for key in ("order-2", "order-3", "order-4", "tolerant-2", "parent-2.2"):
        app.outage("charge", key)
    app.outage("ship", "refund-1")
    app.outage("label", "parallel-2")
    attributes = {"attributes": {"tenant": "acme"}} if app.sdk.has("attributes") else {}
    app.start("checkout", "order-1", id="order-1", user="customer-7", **attributes)
    app.start("checkout", "order-3", {"gift": True}, id="order-3")
    app.start("checkout", "order-4", {"retries": True}, id="order-4")
    for workflow, key in [
        ("checkout", "order-2"),
        ("body_error", "body-error-1"),
        ("tolerant", "tolerant-1"),
        ("tolerant", "tolerant-2"),
        ("refunding", "refund-1"),
    ]:
        app.start(workflow, key, id=key)
    if app.sdk.has("parallel_steps"):
        for key in ("parallel-1", "parallel-2"):
            app.start("parallel", key, id=key)
    app.wait("order-2")
    app.end_outage("charge", "order-2")
    app.fork("order-2", app.sdk.first_step + 1, id="order-2-fork")


def _write_families(app):
    app.start("parent", "parent-1", id="parent-1")
    app.start("parent", "parent-2", id="parent-2")
    app.start("parent", "parent-3", {"children": 1, "child": "sleeper", "args": []}, id="parent-3")
    app.start("parent", "nested-1", {"children": 1, "depth": 2}, id="nested-1")


def _write_conversations(app):
    app.start("sleeper", id="sleeper-1")
    app.start("receiver", "approval", id="receiver-1")
    app.start("receiver", "approval", id="receiver-2")
    app.start("sender", "receiver-1", {"approved": True}, "approval", id="sender-1")
    if app.sdk.has("refused_sends"):
        app.start("sender", "nobody", {"approved": True}, "approval", id="sender-2")
    wrapper = None if app.sdk.has("direct_sends") else "send-wrapper-1"
    app.call("send", "receiver-2", {"approved": True}, "aproval", id=wrapper)
    app.start("publisher", "publisher-1", id="publisher-1")
    app.start("event_waiter", "publisher-1", "receipt", id="waiter-1")
    app.start("event_waiter", "publisher-1", "never", id="waiter-2")
    app.start("echo", "café", 42, {"items": [1, 2.5, None]}, id="echo-1")
    if app.sdk.has("tags"):
        app.start("portable", "portable-1", id="portable-1")
    if app.sdk.has("durable_objects"):
        app.start("cart_add", "cart-42", "teapot", id="cart-1")


def _write_backlog(app):
    wait_for(lambda: app.attempts()["block", "blocker-1"], "blocker-1 to take the queue's one slot")
    for key in ("backlog-1", "backlog-2", "backlog-3", "cancelled-1"):
        app.enqueue("payments", "checkout", key, id=key)
    app.call("cancel_workflow", "cancelled-1")
    if app.sdk.has("delay"):
        app.enqueue("emails", "echo", "reminder", id="delayed-1", delay=86400)


def shared(databases, dialect):
    """Return a database with rows of several applications, and rows that name no application."""

    def build():
        database = empty(databases, PYTHON, dialect)
        with LiveApp(PYTHON, database, "shop", "shop-v1") as old_shop:
            old_shop.run("checkout", "shop-old-1", id="shop-old-1")
            _write_unclaimed_version(database)
        with (
            LiveApp(PYTHON, database, "billing", "billing-v1", queues={"invoices": {}}) as billing,
            LiveApp(PYTHON, database, "shop", "shop-v2", queues={"payments": {"concurrency": 1}}) as shop,
        ):
            _write_two_applications(shop, billing)
            _write_unclaimed(shop)
        return database

    return databases.cached("shared", dialect, build)


def _write_unclaimed_version(database):
    """Add an oldest version with no owner, as an SDK from before application names would have left."""
    database.execute(
        "INSERT INTO application_versions (version_id, version_name, version_timestamp, created_at) "
        "SELECT 'legacy', 'legacy-v0', version_timestamp - 86400000, created_at - 86400000 "
        "FROM application_versions"
    )


def _write_two_applications(shop, billing):
    shop.enqueue("payments", "blocker", "shop-blocker", id="shop-blocker")
    child = {"children": 1, "application": "billing", "queue": "invoices"}
    shop.start("parent", "shop-parent", child, id="shop-parent")
    runs = []
    for app, schedule, cron in [
        (shop, "shop-nightly", "0 3 * * *"),
        (billing, "billing-monthly", "0 4 1 * *"),
    ]:
        app.create_schedule(schedule, cron, {"owner": app.name}, timezone="UTC")
        runs.append(app.call("trigger_schedule", schedule))
        app.outage("charge", f"{app.name}-2")
        for key in (f"{app.name}-1", f"{app.name}-2"):
            app.run("checkout", key, id=key)
    shop.end_outage()
    shop.wait_for_step("shop-blocker", "reserve")
    shop.enqueue("payments", "checkout", "shop-waiting", id="shop-waiting")
    for workflow_id in ("shop-parent", *runs):
        shop.wait(workflow_id, "SUCCESS")


def _write_unclaimed(app):
    """Add rows with no owner, through a client with no application name. No executor has their version."""
    client = app.client()
    client.register_queue("common", concurrency=5)
    client.create_schedule(schedule_name="common-yearly", workflow_name="tick", schedule="0 0 1 7 *")
    for workflow_id, owner in [("unclaimed-1", None), ("unclaimed-2", None), ("reports-1", "reports")]:
        options = {"workflow_name": "checkout", "queue_name": "common", "workflow_id": workflow_id}
        app.client(owner).enqueue({**options, "app_version": "legacy-v0"}, workflow_id)
    client.cancel_workflow("unclaimed-2")
