"""Plans and refusals of start and of a corrected fork, and waiting. tests/sdk/languages carries them out."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from dbos_tui.config.folders import state_folder
from dbos_tui.payloads.editing.pickles import NO_INPUT
from tests.support import PYTHON, LiveApp, wait_for
from tests.support.hostile import RAW, hostile_id, hostile_name
from tests.support.operator import Operator, contents
from tests.support.reading import add_workflows


@pytest.fixture(scope="module")
def operator(seeded, dialect):
    return Operator(seeded(PYTHON, dialect))


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        (["--input", ""], 2, "--input has no JSON in it"),
        (["--input", "order-9"], 2, "text goes in double quotes"),
        (["--input", "['order-9']"], 2, "--input is not JSON"),
        (["--input", '"order-9"'], 2, "an array of arguments"),
        (["--input", '{"$type": "shop.Order"}'], 1, "$type is no argument's name"),
        (["--input", "[NaN]"], 2, "NaN is not a JSON number"),
        (["--input", '{"a": 1, "a": 2}'], 2, "is there twice"),
        (["--input", "[" * 151 + "]" * 151], 2, "150 levels"),
        (["--input", "[" * 100_000], 2, "150 levels"),
        (["--input", json.dumps(["x" * 1_000_000])], 2, "longer than 1,000,000"),
        (["--result", '{"a": "b=c"}'], 2, "a step and its result"),
        (["--result", "charge="], 2, "--result has no JSON in it"),
        (["--result", "charg=1"], 1, "did you mean 'charge'?"),
        (["--result", "9=1"], 1, "no step '9' is recorded"),
        (["--result", "charge=1", "--step", "1"], 2, "leave out --step"),
        (["--timeout", "1s"], 2, "add --wait"),
        (["--wait", "--timeout", "soon"], 2, "such as 30s"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_mistake_is_named_and_changes_nothing(operator, words, status, says):
    assert says in operator.is_refused("workflow fork order-2", *words, status=status)


def test_the_result_of_a_dbos_step_or_a_child_cannot_be_replaced(operator):
    assert "stands for child parent-2.1" in operator.is_refused("workflow fork parent-2 --result 1=null")
    assert "DBOS's own" in operator.is_refused("workflow fork sleeper-1 --result DBOS.sleep=0")
    assert "durable object" in operator.is_refused("workflow start cart_add")


def test_the_plan_shows_what_changed_and_neither_it_nor_the_log_a_secret(operator):
    done = operator.does("workflow fork order-3 --step 1 --input", '["order-9", {"password": "hunter2"}]')
    assert done["summary"] == "Fork order-3 from step 1 (reserve), with a new input"
    assert [text for label, text in done["plan"].items() if label.startswith("Change")] == [
        'argument 1: "order-3" → "order-9"',
        "adds argument 2.password: <masked>",
        "removes argument 2.gift: true",
    ]
    assert "hunter2" not in json.dumps(done) + (state_folder() / "actions.jsonl").read_text()
    assert "same as the original's" in operator.previews(
        "workflow fork order-2 --step 1 --input", '["order-2"]'
    )


def test_a_fork_takes_a_new_input_and_a_new_result_together(operator):
    done = operator.does(
        "workflow fork order-1 --input", '["x"]', "--result", '1={"step": "reserve", "key": "x"}'
    )
    assert done["plan"]["Change"] == 'argument 1: "order-1" → "x"'
    assert done["plan"]["Result change"] == 'result.key: "order-1" → "x"'
    assert len(operator.database.steps(done["results"][0]["new_workflow_id"])) == 1


def test_a_started_pickle_holds_nothing_of_the_earlier_run(operator):
    operator.does("workflow start checkout --id fresh --input", '["fresh"]')
    stored = base64.b64decode(operator.database.workflow("fresh")["inputs"])
    assert b"fresh" in stored and len(stored) < 70
    assert "is taken" in operator.is_refused("workflow start checkout --id fresh")
    assert "earlier run had" in operator.previews("workflow start checkout")


@pytest.mark.parametrize(
    ("statuses", "model"),
    [
        ("SUCCESS ERROR ERROR", "own"),
        ("SUCCESS SUCCESS SUCCESS", "own"),
        ("ERROR ERROR ERROR", "own"),
        ("ERROR SUCCESS ERROR", "started"),
    ],
)
def test_a_start_does_not_copy_defaults_from_a_mistaken_start_or_fork(empty_db, statuses, model):
    add_workflows(empty_db, [{"workflow_uuid": "own", "name": "job", "queue_name": "jobs", "created_at": 1}])
    empty_db.execute("DELETE FROM workflow_input")
    empty_db.execute("INSERT INTO workflow_input (workflow_uuid, inputs) VALUES ('own', ?)", [NO_INPUT])
    empty_db.execute("UPDATE workflow_status SET inputs = NULL, serialization = 'py_pickle'")
    operator = Operator(empty_db)
    operator.does("workflow start job --id started")
    operator.does("workflow fork own --step 1 --id forked")
    for each in zip(statuses.split(), ("own", "started", "forked"), strict=True):
        empty_db.execute("UPDATE workflow_status SET status = ? WHERE workflow_uuid = ?", each)
    assert operator.does("workflow start job")["plan"]["Earlier run"] == model
    assert "unencrypted" not in operator.previews("workflow send own 1")


def test_why_hints_at_a_name_that_has_never_run(empty_db):
    operator = Operator(empty_db)
    operator.does("workflow start nosuch --allow unknown-name --id new")
    assert "\nnext in line (inferred)" in operator.run("workflow why new").out
    empty_db.execute("UPDATE workflow_status SET status = 'PENDING'")
    assert "that name may not be registered" in operator.run("workflow why new").out
    add_workflows(empty_db, [{"workflow_uuid": "old", "name": "nosuch", "status": "SUCCESS"}])
    assert operator.run("workflow why new").out.startswith("It seems to be running")


def test_an_id_that_is_taken_after_the_plan_is_left_alone(operator):
    _, apply = operator.plans("workflow start", "echo", id="raced", input="[1]")
    operator.does("workflow start checkout --id raced")
    before = contents(operator.database)
    assert "was taken after the plan" in apply()[0].reason
    assert contents(operator.database) == before


def test_a_name_that_two_applications_have_needs_an_owner(shared_db):
    operator = Operator(shared_db)
    assert "billing, shop" in operator.is_refused("workflow start checkout").replace(" and", ",")
    for words in ("--owner billing", "--app billing"):
        plan = operator.does(f"workflow start checkout {words}")["plan"]
        assert (plan["Owner"], plan["Version"]) == ("billing", "billing-v1")
    assert operator.does("workflow start checkout --owner shop")["plan"]["Version"] == "shop-v2"
    assert "--owner" in operator.is_refused("workflow start unheard_of --allow unknown-name")


def test_stored_text_stays_text(hostile):
    operator = Operator(hostile("sqlite"))
    for command, *words in [
        ("workflow start --dry-run --force", hostile_name("checkout")),
        ("workflow fork --dry-run --input [1] --result 2=1", hostile_id("order-2")),
        ("workflow wait", hostile_id("order-2")),
        ("workflow get", hostile_id("order-2")[:5]),
    ]:
        result = operator.run(command, *words)
        assert result.status in (0, 1) and "unexpected" not in result.err
        assert not RAW.search(result.out + result.err), command


def test_a_custom_format_is_never_written(empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite"), custom_serializer=True) as app:
        operator = Operator(app.database)
        app.outage("charge", "a")
        app.run("checkout", "a", id="a")
        assert "acme_b85" in operator.is_refused("workflow fork a --force --input", '["b"]')
        for command, words in (("start checkout --input", '["b"]'), ("fork a --result", "charge=1")):
            assert "acme_b85" in operator.is_refused(f"workflow {command}", words)
            assert operator.hazards(f"workflow {command}", words) == ["plain-text"]
            done = operator.does(f"workflow {command}", words, "--allow=plain-text", "--wait")
            assert done["status"] == "SUCCESS"
        assert operator.hazards("workflow send a 1") == ["plain-text"]
        assert (app.effects()["ship", "a"], app.effects()["ship", "b"]) == (1, 1)


@pytest.mark.parametrize(
    ("words", "status", "prints"),
    [
        ("order-1", 0, '"shipped": true'),
        ("order-2", 1, "GatewayDown: 503"),
        ("cancelled-1", 1, "ended as CANCELLED"),
        ("backlog-1 --timeout 0.2s", 4, "still ENQUEUED"),
        ("backlog-1 --timeout 0", 4, "still ENQUEUED"),
    ],
)
def test_wait_tells_the_outcome_by_its_status(operator, words, status, prints):
    result = operator.run(f"workflow wait {words}")
    assert (result.status, prints in result.out) == (status, True), result
    assert operator.run(f"workflow wait {words} --json").status == status


def test_a_start_that_is_not_awaited_to_its_end_says_what_it_started(operator):
    result = operator.run("workflow start echo --id slow --wait --timeout 0 --yes")
    assert (result.status, result.out.split(";")[0]) == (4, "slow is still ENQUEUED")
    assert "started slow" in result.err


def test_start_and_wait_give_a_pipe_the_result_alone(empty):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite")) as app, ThreadPoolExecutor() as aside:
        operator = Operator(app.database)
        app.run("echo", 1)
        assert operator.run("workflow start echo --wait --yes --input", '[{"a": 1}]').json == [{"a": 1}]
        failed = operator.run("workflow start body_error --allow unknown-name --wait --yes --input", '["k"]')
        assert (failed.status, "invalid order k" in failed.out) == (1, True)
        app.start("blocker", "b", id="blocked")
        wait_for(lambda: app.attempts()["block", "b"])
        aside.submit(app.call, "cancel_workflow", "blocked")
        assert operator.run("workflow wait blocked").status == 1


def test_an_unknown_id_is_offered_those_that_begin_with_it(empty_db):
    ids = ["50%-a", "500", "5f3a-1", "Many", *(f"many-{n}" for n in range(9))]
    add_workflows(empty_db, [{"workflow_uuid": each} for each in ids])
    operator = Operator(empty_db)
    for command in ("get", "steps", "why", "wait", "report", "diff 500", "fork --yes", "cancel --yes"):
        result = operator.run(f"workflow {command} 5f3")
        assert (result.status, "did you mean '5f3a-1'?" in result.err) == (1, True), command
    assert operator.run("workflow get 50%").err.endswith("did you mean '50%-a'?\n")
    assert operator.run("workflow get many").err.endswith("many-0, many-1, many-2, many-3, many-4 and more\n")
    assert operator.run("workflow get other").err.endswith("the ID 'other'\n")
