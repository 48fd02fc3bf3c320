"""Schemas that are newer than we know, mixed, or migrated while we read."""

import json

from dbos_tui.db.queries.queues.listing import read_queues
from dbos_tui.reads.workflows.detail import complete_detail
from tests.support import PYTHON, LiveApp
from tests.support.command import MOVING_KEYS
from tests.support.reading import LISTINGS, found, inspect


def test_unknown_columns_tables_and_statuses_do_no_harm(seeded_db, cli):
    def listings():
        found = [cli("--db", seeded_db.url, *command.split(), "--json").json for command in LISTINGS]
        return [[row | dict.fromkeys(MOVING_KEYS) for row in rows] for rows in found]

    before = listings()
    for table in seeded_db.tables():
        seeded_db.execute(f"""ALTER TABLE {table} ADD COLUMN "new ""one"" @x {{y}}" text DEFAULT 'hello'""")
    seeded_db.execute("CREATE TABLE from_the_future (id text)")
    assert listings() == before

    seeded_db.execute("UPDATE workflow_status SET status = 'ARCHIVED' WHERE workflow_uuid = 'order-1'")
    assert "? ARCHIVED" in cli("--db", seeded_db.url, "workflow", "list", "status:archived*").out
    lines = cli("--db", seeded_db.url, "workflow", "get", "order-1").out.splitlines()
    assert ["new", '"one"', "@x", "{y}", "hello"] in [line.split() for line in lines]


def test_a_migration_is_picked_up_and_old_and_new_payloads_read_side_by_side(seeded, dialect):
    database = seeded("python-2.14.0", dialect)
    with inspect(database, "shop") as inspector:
        assert not any(queue.registered for queue in read_queues(inspector.db, inspector.scope))
        with LiveApp(PYTHON, database, version="v2", queues={"payments": {"concurrency": 2}}) as app:
            app.run("echo", "café au lait", id="echo-2")
        inspector.db.expire_schema(max_age=0)
        assert [q.limits.concurrency for q in read_queues(inspector.db, inspector.scope) if q.registered] == [
            2
        ]
        assert found(inspector, "input:café") == ["echo-2", "echo-1"]
        homes = [complete_detail(inspector, each).payloads.output.cell.table for each in ("echo-1", "echo-2")]
        assert homes == ["workflow_status", "workflow_output"]


def test_a_sharded_schema_is_named_and_takes_no_actions(seeded_db, cli):
    seeded_db.execute("ALTER TABLE workflow_status ADD COLUMN shard_key text")
    listed = cli("--db", seeded_db.url, "workflow", "list", "sleeper-1")
    assert ("sleeper-1" in listed.out, "sharded" in listed.err) == (True, True)
    refused = cli("--db", seeded_db.url, "workflow", "cancel", "sleeper-1", "--yes")
    assert (refused.status, "sharded" in refused.err) == (1, True)
    assert seeded_db.status("sleeper-1") == "PENDING"


def test_attributes_deadlines_debouncing_suspension_and_object_state_show(seeded_db, cli):
    def get(workflow_id, *options):
        return cli("--db", seeded_db.url, "workflow", "get", workflow_id, *options)

    seeded_db.execute(
        "UPDATE workflow_status SET status = 'SUSPENDED', suspend_key = 'approval', is_debounced = TRUE,"
        " workflow_deadline_epoch_ms = 86400000, delay_until_epoch_ms = 0 WHERE workflow_uuid = 'order-1'"
    )
    facts = [" ".join(line.split()) for line in get("order-1").out.splitlines()]
    wanted = [
        "Status ◑ SUSPENDED",
        "Suspended on approval",
        "Debounced yes",
        "Deadline 1970-01-02 00:00:00 UTC",
    ]
    assert [fact for fact in wanted if fact not in facts] == []
    assert get("order-1", "--json").json["attributes"] == {"tenant": "acme"}
    assert "order-1" in cli("--db", seeded_db.url, "workflow", "list", "is:active").out
    cart = get("cart-1", "--json").json
    assert (cart["object_name"], cart["object_id"]) == ("Cart", "cart-42")
    assert "teapot" in json.dumps(cart["object_state"])


def test_an_unreadable_payload_does_not_affect_the_others(seeded_db, cli):
    seeded_db.execute("UPDATE workflow_status SET serialization = 'acme' WHERE workflow_uuid = 'order-1'")
    seeded_db.execute(
        "UPDATE workflow_output SET output = '<é/>', error = '' WHERE workflow_uuid = 'order-1'"
    )
    seeded_db.execute("UPDATE workflow_output SET error = '  ' WHERE workflow_uuid = 'order-2'")
    first, second = (
        cli("--db", seeded_db.url, "workflow", "get", f"order-{n}", "--json").json for n in (1, 2)
    )
    shown = {key: first["output"][key] for key in ("format", "size", "readable", "raw")}
    assert shown == {"format": "acme", "size": 5, "readable": False, "raw": "<é/>"}
    assert (first["name"], first["error"], second["error"]["size"]) == ("checkout", None, 2)


def test_a_large_payload_is_a_preview_until_asked_for_whole(seeded_db, cli, monkeypatch):
    monkeypatch.setattr("dbos_tui.db.queries.payloads.CHUNK_CHARS", 100_001)
    value = "é漢x" * 200_000
    text = json.dumps(value, ensure_ascii=False)
    seeded_db.execute("UPDATE workflow_output SET output = ? WHERE workflow_uuid = 'portable-1'", [text])

    def get(*options):
        return cli("--db", seeded_db.url, "workflow", "get", "portable-1", *options)

    preview = get("--json")
    assert (preview.json["output"]["size"], len(preview.out) < 50_000) == (1_200_002, True)
    assert get("--json", "--full").json["output"]["value"] == value
    assert get("--raw", "output").out == text
