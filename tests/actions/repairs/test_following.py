"""`--wait`, `--gradual` and `send --filter` under live applications, with side effects counted."""

import signal
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from dbos_tui.actions.declaration import Batch
from dbos_tui.actions.workflows.retry import RETRY
from dbos_tui.api import Database
from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.reads.action_log import read_log
from tests.support import GO, JAVA, PYTHON, TYPESCRIPT, LiveApp, run_cli, wait_for

QUEUES = {"orders": {}}


@pytest.fixture(scope="module")
def shop(empty):
    with LiveApp(PYTHON, empty(PYTHON, "postgres"), queues=QUEUES) as app:
        yield app


@pytest.fixture
def app(shop):
    shop.end_outage()
    return shop


def fail(app, prefix, count, workflow="checkout"):
    """Make workflows fail at `charge`, and leave the outage on. Returns their IDs, newest first."""
    app.outage("charge")
    ids = [app.enqueue("orders", workflow, f"{prefix}-{n}", id=f"{prefix}-{n}") for n in range(count)]
    assert {app.wait(each) for each in ids} == {"ERROR"}
    return ids[::-1]


def workflow(app, *words):
    return run_cli("--db", app.database.url, "workflow", *words, "--yes")


def retry(app, prefix, *flags):
    return workflow(app, "retry", "--filter", f"id:{prefix}-*", *flags)


def outcomes(done):
    return done.status, {key: count for key, count in done.json["outcomes"].items() if count}


def forks(app, prefix):
    return app.database.value(
        "SELECT count(*) FROM workflow_status WHERE forked_from LIKE ?", [f"{prefix}-%"]
    )


def effects(app, ids):
    return Counter({key: count for key, count in app.effects().items() if key[1] in ids})


def each_once(ids, steps=("reserve", "charge", "ship")):
    return Counter((step, each) for each in ids for step in steps)


def opened(app):
    return Database(choose_connection(load_config(), db=app.database.url))


def gradual_retry(database, prefix, action=RETRY):
    request = database.request(RETRY, [], f"id:{prefix}-*", {}, print)
    return database.repair(action, request, database.plan(RETRY, request), gradual=True)


@pytest.mark.parametrize(
    ("sdk", "dialect"),
    [(PYTHON, "sqlite"), (TYPESCRIPT, "postgres"), (GO, "postgres"), (JAVA, "postgres")],
    ids=str,
)
def test_it_spends_three_forks_on_an_outage_and_goes_on_past_a_poison_input(empty, sdk, dialect):
    with LiveApp(sdk, empty(sdk, dialect), queues=QUEUES) as app:
        ids = fail(app, "order", 7)

        halted = retry(app, "order", "--gradual")

        assert (halted.status, forks(app, "order")) == (1, 3)
        assert (halted.out.count("✗ ERROR"), "✓" in halted.out) == (3, False)
        assert "3 checkout failed in the same way at charge" in halted.out
        assert "4 not started: the last retries did not get past charge" in halted.out
        *_, command, last = halted.out.splitlines()
        assert {"--again", "--gradual"} <= set(command.split())
        assert last == "3 failed again, 4 not started"

        app.end_outage()
        app.outage("charge", poison := ids[1])  # the first that has not been tried
        again = retry(app, "order", "--gradual", "--again", "--json")

        assert outcomes(again) == (1, {"succeeded": 6, "failed": 1})
        assert [each["target"] for each in again.json["results"] if each["status"] == "ERROR"] == [poison]
        assert effects(app, ids) == each_once({*ids} - {poison}) + each_once([poison], ["reserve"])


def test_after_an_outage_all_recover_and_the_log_has_one_entry_to_follow(app):
    ids = fail(app, "over", 13)
    app.end_outage()

    done = retry(app, "over", "--gradual", "--json")

    assert outcomes(done) == (0, {"succeeded": 13})
    assert "wave 3 of 3" in done.err
    assert effects(app, ids) == each_once(ids)
    [entry] = read_log()
    with opened(app) as database:
        assert database.follow(entry.results).run().succeeded == 13

    repeated = retry(app, "over", "--wait")
    assert (repeated.status, repeated.out.splitlines()[-1]) == (0, "13 skipped")
    assert "--allow" not in repeated.out + retry(app, "over", "--json").out


def test_an_outage_that_returns_halts_it_until_the_rest_are_asked_for(app):
    ids = fail(app, "back", 14)
    app.end_outage()

    def plan_as_the_outage_returns(db, request):
        if forks(app, "back") == 1:
            app.outage("charge")
        return RETRY.plan(db, request)

    with opened(app) as database:
        repair = gradual_retry(database, "back", replace(RETRY, plan=plan_as_the_outage_returns))
        halted = repair.run()
        assert (halted.succeeded, halted.failed, halted.not_started) == (1, 10, 3)
        assert "did not get past charge" in halted.halted
        assert database.follow(read_log()[0].results).run().not_started == 3

        app.end_outage()
        repair.start_rest()
        ended = repair.run()

    assert (ended.succeeded, ended.failed, ended.not_started, ended.halted) == (4, 10, 0, None)
    assert set(effects(app, ids).values()) == {1}


def test_a_long_sleep_after_the_step_holds_up_no_wave(app):
    ids = fail(app, "sub", 13, "subscribing")
    app.end_outage()
    with opened(app) as database:
        repair = gradual_retry(database, "sub")
        ended = repair.run(lambda progress: progress.not_started or repair.abandon(), timeout=60)

    assert (ended.running, ended.wave) == (13, 3)
    wait_for(lambda: effects(app, ids) == each_once(ids, ["charge"]))


def test_each_wave_is_checked_again(app):
    ids = fail(app, "late", 3)
    app.end_outage()
    with opened(app) as database:
        repair = gradual_retry(database, "late")
        app.run("checkout", ids[0])  # the customer orders again after the plan
        ended = repair.run()

    assert (ended.succeeded, ended.total, forks(app, "late")) == (2, 2, 2)
    assert [hazard.kind for each in ended.results for hazard in each.hazards] == ["duplicate"]
    assert app.effects()["charge", ids[0]] == 1


def test_a_wave_that_loses_its_connection_is_planned_again(app):
    ids = fail(app, "cut", 3)
    app.end_outage()
    cut = ["SELECT pg_terminate_backend(pg_backend_pid())"]

    def plan_with_one_cut(db, request):
        plan = RETRY.plan(db, request)
        first = [Batch(request.targets, lambda db: db.query(cut.pop()), lambda db: False)] if cut else []
        return replace(plan, batches=lambda: [*first, *plan.batches()])

    with opened(app) as database:
        ended = gradual_retry(database, "cut", replace(RETRY, plan=plan_with_one_cut)).run()

    assert (cut, ended.succeeded, forks(app, "cut")) == ([], 3, 3)
    assert effects(app, ids) == each_once(ids)


def test_a_parent_goes_in_the_wave_of_its_child(app):
    ids = fail(app, "family", 3, "parent")
    app.end_outage()
    done = workflow(app, "retry", *ids, "--gradual", "--json")
    assert outcomes(done) == (0, {"succeeded": len(done.json["results"])})
    assert len(done.json["results"]) > len(ids)
    assert {count for (_, key), count in app.effects().items() if key.startswith("family")} == {1}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_kill_midway_loses_nothing(app, how):
    prefix = f"killed{how.value}"
    ids = fail(app, prefix, 13)
    app.end_outage()
    command = [sys.executable, "-m", "dbos_tui", "--db", app.database.url, "workflow", "retry", "--yes"]
    with subprocess.Popen(
        [*command, "--gradual", "--filter", f"id:{prefix}-*"], stdout=subprocess.PIPE
    ) as process:
        wait_for(lambda: forks(app, prefix))
        process.send_signal(how)
        process.communicate()

    assert process.returncode == (130 if how == signal.SIGINT else -how)
    assert retry(app, prefix, "--gradual").status == 0
    wait_for(lambda: effects(app, ids) == each_once(ids))
    assert forks(app, prefix) == 13


def test_wait_tells_a_new_failure_from_the_old_one_after_a_rewind(app):
    same, new, fine = fail(app, "rewound", 3)
    app.end_outage()
    app.outage("charge", same)
    app.outage("ship", new)

    done = retry(app, "rewound", "--rewind", "--wait", "--json")

    assert outcomes(done) == (1, {"succeeded": 1, "failed": 2})
    groups = {each["step"]: (each["same_way"], each["workflow_ids"]) for each in done.json["failure_groups"]}
    assert groups == {"charge": (True, [same]), "ship": (False, [new])}
    assert {each["target"]: each["status"] for each in done.json["results"]}[fine] == "SUCCESS"


def test_a_fork_and_a_rewind_print_their_result(app):
    first, second = fail(app, "single", 2)
    failed = workflow(app, "rewind", first, "--wait")
    assert (failed.status, "it failed again, in the same way" in failed.err) == (1, True)

    app.end_outage()
    done = workflow(app, "fork", second, "--wait", "--json")
    assert outcomes(done) == (0, {"succeeded": 1})
    assert (done.json["status"], done.json["output"]["value"]) == (
        "SUCCESS",
        {"order": second, "shipped": True},
    )


def test_resume_times_out_on_work_that_does_not_end(app):
    delayed = app.enqueue("orders", "checkout", "paused", id="paused", delay=3600)
    workflow(app, "cancel", delayed)
    done = workflow(app, "resume", delayed, "--wait", "--timeout", "0", "--json")
    assert outcomes(done) == (4, {"unfinished": 1})
    assert done.json["results"][0]["status"] == "DELAYED"


def test_advice_says_what_an_override_assumes_and_does_not_end_with_it(app):
    app.outage("ship")
    refunded = app.run("refunding", "refunded", id="refunded")
    *_, assumption, override, _, last = workflow(app, "retry", refunded).out.splitlines()
    assert assumption == "  If nothing was undone or given up:"
    assert ("--allow=compensated" in override, last) == (True, "Nothing was changed.")


def test_send_answers_each_waiting_workflow_once(app):
    waiting = [app.start("receiver", "approval", id=f"waits-{n}") for n in range(3)]
    app.run("echo", 1, id="waits-no-more")
    app.start("sleeper", id="waits-asleep")
    send = ["send", "--filter", "id:waits-*", '{"ok": true}', "--topic", "approval", "--json"]

    first = workflow(app, *send)

    assert Counter(each["outcome"] for each in first.json["results"]) == {"done": 4, "skipped": 1}
    assert [app.result(each) for each in waiting] == [{"ok": True}] * 3
    assert {each["outcome"] for each in workflow(app, *send).json["results"]} == {"skipped"}
    assert workflow(app, "send", "waits-asleep", "--topic", "approval", "-5").status == 0
    assert [
        workflow(app, "send", *words).status for words in (["waits-0"], ["waits-0", "1", "--filter=id:*"])
    ] == [2, 2]
