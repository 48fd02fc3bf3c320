"""`value:`, `step:NAME=VALUE` and `event:KEY=VALUE`, and added columns."""

import json

import pytest

from dbos_tui.db.queries.workflows import listing, stored_values
from dbos_tui.model.filters import as_value_search, parse_filter
from dbos_tui.reads.workflows import payload_search
from tests.support import PYTHON
from tests.support.reading import add_workflows, found, inspect
from tests.support.round_trips import round_trips

PORTABLE = "portable_json"


def add_row(database, table, **row):
    row = {"serialization": PORTABLE, **row}
    marks, columns = ", ".join("?" * len(row)), ", ".join(f'"{column}"' for column in row)
    database.execute(f"INSERT INTO {table} ({columns}) VALUES ({marks})", list(row.values()))


def add_step(database, owner, function_id, name, **payloads):
    add_row(
        database,
        "operation_outputs",
        workflow_uuid=owner,
        function_id=function_id,
        function_name=name,
        **payloads,
    )


def arguments(*given):
    return json.dumps({"positionalArgs": given})


@pytest.fixture(scope="module")
def shop(empty, dialect):
    """Return a database in which each workflow holds the number 24 in the place that its ID names."""

    database = empty(PYTHON, dialect)
    error = json.dumps({"name": "Declined", "message": "24"})
    own = {
        "input": {"inputs": arguments({"order": {"id": 24}, "lines": [{"sku": "A"}, {"sku": "B"}]}, "Café")},
        "output": {"output": '"24"'},
        "error": {"error": error, "status": "ERROR"},
        "attribute": {"attributes": '{"order": 24.0}'},
        "near": {"inputs": arguments({"24": 240}, "order 24")},
        "sealed": {"inputs": "<sealed>", "serialization": "acme"},
        **{name: {} for name in ("step", "step error", "event", "earlier event", "message", "stream")},
    }
    for time, (name, columns) in enumerate(own.items()):
        add_workflows(
            database, [{"workflow_uuid": name, "created_at": time, "serialization": PORTABLE, **columns}]
        )
    for step in range(7):
        add_step(database, "step", step, "wait" if step else "a=b", output="null")
    add_step(database, "step", 7, "create_order", output=json.dumps(["x" * 40_000, 24]))
    add_step(database, "step error", 1, "create_order", error=error)
    add_row(database, "workflow_events", workflow_uuid="event", key="order_id", value="24")
    for owner in ("event", "earlier event"):
        add_row(
            database,
            "workflow_events_history",
            workflow_uuid=owner,
            function_id=1,
            key="order_id",
            value="24",
        )
    add_row(
        database, "notifications", message_uuid="m", destination_uuid="message", topic="paid", message="24"
    )
    for offset in range(5):
        add_row(database, "streams", workflow_uuid="stream", key="log", offset=offset, value=str(20 + offset))
    return database


def test_a_value_is_found_wherever_it_is_stored_and_the_place_is_named(shop, cli, monkeypatch):
    monkeypatch.setattr(stored_values, "ROWS_PER_STATEMENT", 2)
    answer = cli("--db", shop.url, "workflow", "list", "value:24", "--json")
    assert {row["workflow_id"]: [tuple(m.values()) for m in row["matches"]] for row in answer.json} == {
        "input": [("input", None, None, "order.id")],
        "output": [("output", None, None, "")],
        "error": [("error", None, None, "")],
        "attribute": [("attribute", None, None, "order")],
        "step": [("step", "create_order", 7, "[]")],
        "step error": [("step error", "create_order", 1, "")],
        "event": [("event", "order_id", None, "")],
        "earlier event": [("earlier event", "order_id", 1, "")],
        "message": [("message", "paid", None, "")],
        "stream": [("stream", "log", None, "")],
    }
    assert "1 payload could not be decoded" in answer.err
    assert "step 7 create_order" in cli("--db", shop.url, "workflow", "list", "value:24").out


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("value:CAFÉ", ["input"]),
        ('value:"order *"', ["near"]),
        ("-value:24", ["sealed", "near"]),
        ("step:create_order=24", ["step"]),
        ("step:create*=2*", ["step"]),
        ("step:create_order=25", []),
        ("step:wait=24", []),
        ("step:a=b", ["step"]),
        ("step:create_order=25,wait", ["step"]),
        ("step:create_order -step:create_order=24", ["step error"]),
        ('event:order_id="24"', ["event"]),
        ("event:other=24", []),
    ],
)
def test_terms_on_values(shop, text, ids):
    with inspect(shop) as inspector:
        assert found(inspector, text) == ids


def test_a_payload_too_large_to_search_is_reported(shop, cli, monkeypatch):
    monkeypatch.setattr(payload_search, "SEARCHED_PAYLOAD_BYTES", 20_000)
    answer = cli("--db", shop.url, "workflow", "list", "id:step,near -value:24", "--json")
    assert [row["workflow_id"] for row in answer.json] == ["near"]
    assert "left out 1 workflow" in answer.err


def test_values_are_found_in_what_each_python_and_typescript_release_wrote(seeded, release):
    with inspect(seeded(*release)) as inspector:
        assert "order-3" in found(inspector, "value:ORDER-3")
        assert found(inspector, "event:receipt=*") == ["publisher-1"]
        assert "order-3" in found(inspector, "value:GatewayDown*order-3*")
        assert found(inspector, "step:gift_wrap=*") == ["order-3"]


def test_values_are_found_in_what_go_and_java_wrote(sample):
    with inspect(sample("both")) as inspector:
        assert "go-checkout-1" in found(inspector, "value:widget-9")
        assert found(inspector, "value:*ledger.csv") == ["java-pending-1"]
        for language in ("go", "java"):
            assert (
                found(inspector, f"id:{language}-* event:*=*")
                == found(inspector, f"id:{language}-* event:*")
                != []
            )


def test_a_word_that_matches_nothing_is_offered_as_a_value(shop, cli):
    assert "'since:9000w value:24'" in cli("--db", shop.url, "workflow", "list", "since:9000w 24").err
    for text in ("", "a b", "-a", "name:a"):
        assert as_value_search(parse_filter(text)) is None
    search = as_value_search(parse_filter('name:"a b"  "c d",e'))
    assert search == parse_filter('name:"a b"  value:"c d",e')


def test_added_columns_oldest_first(shop, cli):
    names = "arg.order.id,arg.lines[].sku,arg.[1],attr.order,error"
    answer = cli(
        "--db", shop.url, "workflow", "list", "--oldest", "--limit", "6", "--columns", names, "--json"
    )
    assert [list(row["fields"].values()) for row in answer.json] == [
        [24, ["A", "B"], "Café", None, None],
        [None] * 5,
        [None, None, None, None, "Declined: 24"],
        [None, None, None, 24, None],
        [None, None, "order 24", None, None],
        [None] * 5,
    ]
    assert "some columns are empty" in answer.err
    assert "(not decoded)" in cli("--db", shop.url, "workflow", "list", "--columns", "input").out
    wrong = cli("--db", shop.url, "workflow", "list", "--columns", "order")
    assert (wrong.status, "arg.PATH" in wrong.err) == (2, True)


def test_a_column_that_no_listed_workflow_has_is_pointed_out(shop, cli):
    listing = ("--db", shop.url, "workflow", "list", "--columns")
    assert "none of these has attr.odrer\n" in cli(*listing, "attr.order,attr.odrer,error").err
    assert "none of these" not in cli(*listing, "attr.order,arg.order.id").err


def test_a_pasted_id_is_listed_when_oldest_come_first(shop, cli):
    answer = cli("--db", shop.url, "workflow", "list", "event", "--oldest", "--json")
    assert [row["workflow_id"] for row in answer.json] == ["event", "earlier event"]


def test_a_search_of_a_hundred_slices_takes_few_round_trips(empty, cli, monkeypatch):

    database = empty(PYTHON, "postgres")
    monkeypatch.setattr(listing, "FIRST_SLICE", 1)
    monkeypatch.setattr(listing, "TABLE_SLICE", 9)
    rows = [
        {"workflow_uuid": f"w{n}", "created_at": n, "name": "job" if n % 97 else "rare"} for n in range(1_000)
    ]
    add_workflows(database, rows)
    answer, trips = round_trips(cli, database, "workflow", "list", "name:rare", "--json")
    assert [row["workflow_id"] for row in answer.json] == [f"w{n}" for n in range(970, -1, -97)]
    assert trips <= 15
