"""Durable objects that a live application wrote: listed, shown, exported and imported."""

import asyncio
import json

import pytest

from dbos_tui.db.queries import objects as queries
from dbos_tui.db.queries.workflows import export as export_queries
from tests.support import PYTHON, LiveApp, Sdk
from tests.support.agent import agent_on
from tests.tui.driver import Tui

ODD_ID = "eu/7 *\x1b[31m"


@pytest.fixture
def carts(databases, empty, dialect):
    def build():
        database = empty(PYTHON, dialect)
        with LiveApp(PYTHON, database) as app:
            for number, (cart, item) in enumerate([("ann", "teapot"), (ODD_ID, "lamp"), ("ann", "kettle")]):
                app.run("cart_add", cart, item, id=f"add-{number}")
        return database

    return databases.cached("carts", dialect, build)


def state_of(cli, url, address, *flags):
    found = cli("--db", url, "object", "get", address, "--json", *flags).json
    return {item["key"]: item["value"]["value"] for item in found["state"]}


def listed(cli, url, *words):
    return [row["object_id"] for row in cli("--db", url, "object", "list", *words, "--json").json]


def add_state(database, rows):
    for app, object_id, key in rows:
        database.execute(
            "INSERT INTO durable_object_state (application_name, object_name, object_id, key, value,"
            " serialization, updated_at) VALUES (?, 'Cart', ?, ?, '1', 'portable_json', 5)",
            [app, object_id, key],
        )


def test_objects_are_listed_and_shown_with_their_calls(carts, cli):
    rows = {row["object_id"]: row for row in cli("--db", carts.url, "object", "list", "--json").json}
    assert {key: (row["state_keys"], row["application_name"]) for key, row in rows.items()} == {
        "ann": (1, "shop"),
        ODD_ID: (1, "shop"),
    }
    assert state_of(cli, carts.url, "Cart/ann") == {"items": ["teapot", "kettle"]}
    assert state_of(cli, carts.url, f"Cart/{ODD_ID}") == {"items": ["lamp"]}
    for row in rows.values():
        calls = cli("--db", carts.url, "workflow", "list", row["filter"], "--json").json
        shown = cli("--db", carts.url, "object", "get", f"Cart/{row['object_id']}", "--json").json
        assert calls and shown["calls"] == calls and row["last_call"] == calls[0]
    assert "\x1b" not in cli("--db", carts.url, "object", "get", f"Cart/{ODD_ID}").out


def test_an_object_is_found_by_its_state_or_its_calls_alone(carts, cli, monkeypatch):
    monkeypatch.setattr(queries, "IDS_PER_PAGE", 2)
    carts.execute("DELETE FROM durable_object_state WHERE object_id = 'ann'")
    add_state(carts, [("shop", f"old-{number}", "n") for number in range(5)])
    assert len(listed(cli, carts.url, "Cart", "--limit", "0")) == 7
    assert set(listed(cli, carts.url, "--limit", "2")) == {"ann", ODD_ID}
    assert "there are more" in cli("--db", carts.url, "object", "list", "--limit", "6").err
    assert state_of(cli, carts.url, "Cart/ann") == {}
    assert state_of(cli, carts.url, "Cart/old-4") == {"n": 1}


def test_an_unclaimed_call_is_counted_with_its_object(carts, cli):
    add_state(carts, [("shop", f"a-{number}", "n") for number in range(5)])
    carts.execute("UPDATE workflow_status SET application_name = NULL")
    rows = cli("--db", carts.url, "object", "list", "--limit", "2", "--json").json
    assert [(row["application_name"], row["state_keys"]) for row in rows] == [("shop", 1)] * 2
    assert {row["object_id"] for row in rows} == {"ann", ODD_ID}


def test_mistakes_and_namesakes_are_named(carts, cli):
    add_state(carts, [("billing", "ann", "due")])
    for address, status, words in (
        ("Cart", 2, "NAME/ID"),
        ("Cart/bob", 1, "no durable object matches 'Cart/bob'"),
        ("cart/ann", 1, "the names here are Cart"),
        ("Cart/ann", 1, "choose with --app"),
    ):
        result = cli("--db", carts.url, "object", "get", address)
        assert (result.status, words in result.err) == (status, True), result.err
    assert state_of(cli, carts.url, "Cart/ann", "--app", "billing") == {"due": 1}
    assert listed(cli, carts.url, "--app", "billing") == ["ann"]


def test_an_agent_sees_only_the_shape_of_the_state(carts):
    async def ask(**options):
        async with agent_on(carts.url, **options) as agent:
            return await agent.text("object_list") + await agent.text("object_get", object="Cart/ann")

    by_default = asyncio.run(ask())
    assert "items" in by_default and "teapot" not in by_default
    assert "teapot" in asyncio.run(ask(payloads=True))


@pytest.fixture
def exported(carts, cli, tmp_path):
    path = tmp_path / "add.json"
    assert (
        "the state of 1 durable object"
        in cli("--db", carts.url, *["workflow", "export", "add-0", "-o"], path).out
    )
    return path


def test_state_opens_from_an_export_and_a_live_application_goes_on_from_it(exported, cli, empty_db):
    assert listed(cli, exported) == ["ann"]
    assert state_of(cli, exported, "Cart/ann") == {"items": ["teapot", "kettle"]}
    assert cli("--db", empty_db.url, "workflow", "import", exported, "--yes").status == 0
    with LiveApp(PYTHON, empty_db) as app:
        app.run("cart_add", "ann", "cup", id="later")
        assert app.result("later") == ["teapot", "kettle", "cup"]


@pytest.mark.parametrize("cleared", [False, True])
def test_an_import_leaves_an_object_that_exists_as_it_is(exported, carts, cli, cleared):
    assert cli("--db", carts.url, "workflow", "delete", "add-0", "--yes").status == 0
    carts.execute("DELETE FROM durable_object_state")
    if not cleared:
        carts.execute("UPDATE workflow_status SET object_id = 'other'")
        add_state(carts, [("shop", "ann", "live")])
    result = cli("--db", carts.url, "workflow", "import", exported, "--yes", "--json")
    assert result.status == 0 and "already exist here: Cart/ann" in result.json["warnings"][0]
    assert state_of(cli, carts.url, "Cart/ann") == ({} if cleared else {"live": 1})


def test_an_export_has_every_key_of_a_large_state(carts, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(export_queries, "ROWS_PER_PAGE", 2)
    add_state(carts, [("shop", "ann", key) for key in "abcd"])
    cli("--db", carts.url, "workflow", "export", "add-0", "-o", tmp_path / "a.json")
    assert set(state_of(cli, tmp_path / "a.json", "Cart/ann")) == {*"abcd", "items"}


def test_changed_state_is_damage_and_absent_state_is_unknown(exported, cli):
    document = json.loads(exported.read_text())
    document["object_state"][0]["value"] = "1"
    exported.write_text(json.dumps(document))
    assert "object state does not match" in cli("--db", exported, "object", "list").err
    earlier = exported.with_name("earlier.json")
    earlier.write_text(json.dumps({k: v for k, v in document.items() if not k.startswith("object_state")}))
    result = cli("--db", earlier, "object", "get", "Cart/ann", "--json")
    assert result.json["state_keys"] is None and "state is unknown" in result.err


def test_the_pane_shows_state_and_leads_to_the_calls(carts):
    with Tui(carts.url, size=(80, 24)) as tui:
        tui.see("5 Problems", "7 Objects").press("7", "/").type("Cart/ann").press("enter")
        tui.see('items = ["teapot", "kettle"]', "add-2").press("enter")
        assert set(tui.ids) == {"add-0", "add-2"}
    with Tui(carts.url, open="add-1") as tui:
        tui.click("Info").click(" Object  ", times=2).see('items = ["lamp"]')


@pytest.mark.parametrize("sdk", [PYTHON, Sdk("python", "2.20.0")], ids=str)
def test_without_objects_there_is_no_pane(empty, cli, sdk):
    database = empty(sdk, "sqlite")
    assert listed(cli, database.url) == []
    with Tui(database.url) as tui:
        assert "Objects" not in tui.press("7").text
