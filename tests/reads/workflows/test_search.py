"""Each filter key, pasted IDs, and searching inside payloads."""

import json

import pytest

from dbos_tui.model.filters import FilterError, parse_filter
from dbos_tui.model.notes import Unsearched
from dbos_tui.reads.workflows import listing as workflows
from dbos_tui.reads.workflows import payload_search
from tests.support import PYTHON
from tests.support.reading import add_workflows, found, inspect


@pytest.fixture(scope="module")
def history(seeded, dialect):
    database = seeded(PYTHON, dialect)
    database.execute("UPDATE workflow_status SET deduplication_id = 'once' WHERE workflow_uuid = 'backlog-1'")
    database.execute(
        "UPDATE workflow_status SET attributes = ? WHERE workflow_uuid = 'echo-1'",
        [json.dumps({"tenant": "ACME", "tier": 3, "trial": True})],
    )
    with inspect(database) as inspector:
        yield inspector


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("id:order-2*", "order-2 order-2-fork"),
        ("ORDER-2", "order-2 order-2-fork"),
        ("id:ORDER-2", ""),
        ("REFUNDING", "refund-1"),
        ("queue:payments -status:enqueued", "blocker-1 cancelled-1"),
        ("user:customer-7 app:shop version:v1 executor:local", "order-1"),
        ("parent:parent-2", "parent-2.1 parent-2.2"),
        ("parent:nested-*", "nested-1.1 nested-1.1.1"),
        ("nested is:root", "nested-1"),
        ("forked-from:order-2", "order-2-fork"),
        ("dedup:once", "backlog-1"),
        ("attr:tenant=acme", "order-1"),
        ("attr:tenant", "order-1 echo-1"),
        ("attr:tier=3 attr:trial=true attr:tenant=AC*", "echo-1"),
        ("name:echo since:1d -until:1d -attr:tenant", "email-1 delayed-1"),
        ("schedule:night", ""),
        ("error:gatewaydown*order-3", "order-3"),
        ("error:503 name:checkout -error:order-3,order-4 is:root", "order-2"),
        ("input:CAFÉ", "echo-1"),
    ],
)
def test_each_filter_key_matches_the_right_workflows(history, text, ids):
    assert sorted(found(history, text)) == sorted(ids.split())


def test_a_pasted_id_comes_first_whatever_its_characters_and_the_scope(empty_db):
    ids = [
        "plain",
        "order:42",
        "user:42",
        "two words",
        "a,b",
        "it's \"x",
        '"open',
        "-dash",
        "50%_*",
        "a status:x",
    ]
    add_workflows(empty_db, [{"workflow_uuid": each, "application_name": "other"} for each in ids])
    add_workflows(empty_db, [{"workflow_uuid": "plain-2", "application_name": "shop", "created_at": 2}])
    with inspect(empty_db, "shop") as inspector:
        for each in ids:
            query = workflows.read_filter(inspector, f" {each}\n")
            assert [row.id for row in next(workflows.search(inspector, query)).rows] == [each]
            assert list(workflows.still_matching(inspector, query, ids)) == [each]
        assert found(inspector, "plain") == ["plain", "plain-2"]
        assert found(inspector, "plai") == ["plain-2"]
        with pytest.raises(FilterError, match="unknown key 'order'"):
            found(inspector, "order:43")


def test_error_and_input_search_go_and_java_payloads(sample):
    with inspect(sample("both")) as inspector:
        assert found(inspector, 'error:"insufficient funds"') == ["go-error-plain-1", "go-gob-error-1"]
        assert found(inspector, "error:PaymentDeclinedException*inv-3002") == ["java-error-custom-1"]
        assert "go-error-retries-1" in found(inspector, "error:warehouse*503")
        assert found(inspector, "input:ledger.csv") == ["java-pending-1"]
        assert "go-checkout-1" in found(inspector, "input:widget-9")


def test_a_long_payload_is_searched_to_its_end_and_a_huge_one_is_counted(empty_db, monkeypatch):
    monkeypatch.setattr(payload_search, "SEARCHED_PAYLOAD_BYTES", 200_000)
    add_workflows(
        empty_db,
        [
            {"workflow_uuid": name, "inputs": text, "serialization": tag}
            for name, text, tag in [
                ("long", json.dumps({"positionalArgs": ["x" * 100_000, "needle"]}), "portable_json"),
                ("huge", json.dumps({"positionalArgs": ["x" * 300_000, "needle"]}), "portable_json"),
                ("custom", "<needle/>", "acme_xml"),
                ("other", "<hay/>", "acme_xml"),
            ]
        ],
    )
    with inspect(empty_db) as inspector:
        (chunk,) = workflows.search(
            inspector, parse_filter("input:needle"), unsearched=(left := Unsearched())
        )
    assert [row.id for row in chunk.rows] == ["long", "custom"]
    assert left == Unsearched(too_large=1, undecoded=2)
