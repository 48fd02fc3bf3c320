"""Real applications carry out what we write, with their side effects counted."""

from collections import Counter

import pytest

from dbos_tui.actions.workflows import send
from tests.support import MATRIX, PYTHON, LiveApp, wait_for
from tests.support.operator import Operator
from tests.support.waiting import TIMEOUT_SECONDS

ONE_OF_EACH = [(sdk, dialect) for sdk, dialect in MATRIX if dialect == "postgres" or sdk == PYTHON]


@pytest.fixture(autouse=True)
def _wait_until_read(monkeypatch):
    monkeypatch.setattr(send, "READ_WAIT_SECONDS", TIMEOUT_SECONDS)


def new_ids(document):
    return {
        each["target"]: each["new_workflow_id"] for each in document["results"] if each["outcome"] == "done"
    }


@pytest.mark.parametrize(("sdk", "dialect"), ONE_OF_EACH)
def test_each_release_carries_out_our_actions(seeded, sdk, dialect):
    database = seeded(sdk, dialect)
    operator = Operator(database)
    operator.does("workflow cancel blocker-1 backlog-1 backlog-2 backlog-3")
    with LiveApp(sdk, database, queues={"payments": {"concurrency": 1}}) as app:
        app.outage("charge", "caller.1")
        app.run("caller", "caller", id="caller")
        app.end_outage()
        before = app.effects()
        retries = new_ids(operator.does("workflow retry order-3 order-4 tolerant-2 parent-2 caller"))
        operator.does(f"workflow fork order-1 --step {sdk.first_step + 1} --id fork")
        operator.does("workflow resume cancelled-1")
        sent = operator.does("workflow send receiver-2 --topic approval", '{"by": ["Zoë", 1.5, null]}')
        expected = Counter(
            [
                (step, key)
                for key in ("order-1", "order-3", "order-4", "parent-2.2", "caller.1")
                for step in ("charge", "ship")
            ]
            + [(step, "cancelled-1") for step in ("reserve", "charge", "ship")]
            + [("charge", "tolerant-2"), ("report", "parent-2"), ("report", "caller")]
        )
        running = [*retries.values(), "fork", "cancelled-1"]
        if sdk.has("delay"):
            operator.does("workflow delay delayed-1 now")
            running.append("delayed-1")
        if sdk.has("rewind"):
            operator.does(f"workflow rewind publisher-1 --step {sdk.first_step + 2}")
            running.append("publisher-1")
            expected["charge", "publisher-1"] += 1

        assert [app.wait(each) for each in running] == ["SUCCESS"] * len(running)
        assert app.effects() - before == expected
        assert sent["results"][0]["reason"] == "sent and read"
        assert app.result("receiver-2") == {"by": ["Zoë", 1.5, None]}
        assert database.steps("fork")[0]["output"] == database.steps("order-1")[0]["output"]
        again = operator.does("workflow retry --filter", "id:order-3,order-4,tolerant-2,parent-2*")
        assert new_ids(again) == {}


def test_a_format_that_we_cannot_read_is_copied_as_it_is(empty):
    database = empty(PYTHON, "sqlite")
    operator = Operator(database)
    with LiveApp(PYTHON, database, custom_serializer=True) as app:
        app.start("receiver", id="receiver")
        app.outage("charge")
        app.run("checkout", "order", id="order")
        app.end_outage()
        fork = new_ids(operator.does("workflow retry order"))["order"]
        assert "plain-text" in operator.run("workflow send receiver --yes", '"plain"').err
        operator.does("workflow send receiver --allow plain-text", '"plain"')

        assert app.result(fork) == {"order": "order", "shipped": True}
        assert app.effects() == {("reserve", "order"): 1, ("charge", "order"): 1, ("ship", "order"): 1}
        assert app.result("receiver") == "plain"
    assert (
        len(set(database.column("SELECT inputs FROM workflow_input WHERE workflow_uuid <> 'receiver'"))) == 1
    )
    assert database.steps(fork)[0]["serialization"] == "acme_b85"


def test_work_stranded_on_a_dead_version_is_rescued_under_its_own_id(empty):
    database, queues = empty(PYTHON, "postgres"), {"payments": {"concurrency": 1}}
    operator = Operator(database)
    with LiveApp(PYTHON, database, version="v1", queues=queues) as old:
        old.start("parent", "p", {"children": 1, "child": "blocker", "queue": "payments"}, id="p")
        wait_for(lambda: old.attempts()["block", "p.1"])
        old.enqueue("payments", "checkout", "waiting", id="waiting")
    with LiveApp(PYTHON, database, version="v2", queues=queues) as new:
        rescue = "workflow resume --app-version latest --filter version:v1"
        unconfirmed = operator.run(f"{rescue} --dry-run --json").json["results"]
        assert {each["target"]: each["hazards"] for each in unconfirmed} == {
            "p": ["may-be-running"],
            "p.1": ["may-be-running"],
            "waiting": [],
        }

        assert operator.run(f"{rescue} --executor-gone", typed="y").status == 0
        assert "already on that version" in operator.run("workflow resume p --app-version latest -y").err
        new.release()
        assert [new.wait(each) for each in ("p", "p.1", "waiting")] == ["SUCCESS"] * 3
        assert set(new.effects().values()) == {1}
    assert database.column("SELECT DISTINCT application_version FROM workflow_status") == ["v2"]
    assert database.workflow("waiting")["queue_name"] == database.workflow("p.1")["queue_name"] == "payments"
