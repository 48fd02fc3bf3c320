"""`app drain`, beside live applications."""

import threading
from contextlib import nullcontext

import pytest

from dbos_tui.model.times import DAY, MINUTE, parse_instant
from dbos_tui.reads.drain.read import DRAIN
from tests.support import GO, PYTHON, PYTHON_RELEASES, TYPESCRIPT, LiveApp
from tests.support.hostile import RAW, hostile_name
from tests.support.reading import inspect
from tests.tui.frozen_demo import load_frozen_demo


def drain(cli, database, *words):
    return cli("--db", database.url, "app", "drain", *words)


@pytest.mark.parametrize(("sdk", "dialect"), [(PYTHON, "sqlite"), (TYPESCRIPT, "postgres"), (GO, "postgres")])
def test_drain_waits_through_a_rolling_deploy_until_the_old_work_ends(sdk, dialect, empty, cli):
    database, queues = empty(sdk, dialect), {"payments": {"concurrency": 1}}
    with LiveApp(sdk, database, version="v1", queues=queues) as old:
        old.wait_for_step(old.enqueue("payments", "blocker", "held", id="held"), "reserve")
        old.enqueue("payments", "echo", id="queued")
        old.wait_for_step(old.start("receiver", "approval", id="asking"), "DBOS.sleep")
        with LiveApp(sdk, database, version="v2") as new, inspect(database) as inspector:
            new.wait_for_step(new.start("sleeper"), "DBOS.sleep")
            early = drain(cli, database, "v1", "--timeout", "0.2s", "--json")
            assert (early.status, early.json["drained"], early.json["in_flight"]) == (4, False, 3)
            assert "may never drain" not in early.err
            remaining = {each["workflow_ids"][0]: each for each in early.json["remaining"]}
            assert {id: each["doing"] for id, each in remaining.items()} == {
                "asking": "waiting-message",
                "held": "running",
                "queued": "queued",
            }
            assert abs(parse_instant(remaining["asking"]["until"]) - inspector.now() - DAY) < 5 * MINUTE

            shown = []
            finishing = threading.Timer(0.3, lambda: (old.release(), new.send("asking", "yes", "approval")))
            inspector.progress = lambda text: nullcontext(shown.append(text))
            finishing.start()
            answer = DRAIN(inspector, "v1", "2m")
            finishing.join()
            assert (answer.exit_status, answer.only.in_flight) == (0, 0)
            assert [database.status(each) for each in remaining] == ["SUCCESS"] * 3
            assert shown[0].startswith("3 workflows left on v1")
            assert "still takes requests" in answer.notes[0].text
            assert drain(cli, database, "v1").out == "Version v1 is drained: it has no unfinished work.\n"


def test_it_says_what_remains_and_until_when(seeded_db, cli):
    ran = drain(cli, seeded_db, "v1", "--timeout", "0")
    active = seeded_db.value(
        "SELECT count(*) FROM workflow_status WHERE status IN ('PENDING', 'ENQUEUED', 'DELAYED')"
    )
    assert ran.status == 4
    assert ran.out.startswith(f"Version v1 still has {active} unfinished workflows:\n")
    for words in (
        "2 sleeper, sleeping until 2",
        "delayed until 2",
        "event, at most until 2",
        "for a child: parent-3",
    ):
        assert words in ran.out
    assert "v1 is the latest version" in ran.err


@pytest.mark.quick
def test_it_says_when_nothing_seems_to_be_working_on_the_version(cli, tmp_path):
    path, _ = load_frozen_demo(tmp_path)
    stranded, latest = (
        cli("--db", path, "app", "drain", each, "--timeout", "0") for each in ("v1.4.2", "v1.5.0")
    )
    assert (stranded.status, "may never drain" in stranded.err) == (4, True)
    assert (latest.status, "may never drain" in latest.err) == (4, False)


def test_drain_logs_progress_periodically_without_a_terminal(seeded, cli):
    ran = drain(cli, seeded(PYTHON, "sqlite"), "v1", "--timeout", "1s")
    assert (ran.status, ran.err.count("workflows left on v1")) == (4, 1)


def test_work_with_no_version_blocks_only_its_applications_latest_version(shared_db, cli):
    shared_db.execute("UPDATE workflow_status SET status = 'SUCCESS' WHERE workflow_uuid <> 'shop-waiting'")
    shared_db.execute("UPDATE workflow_status SET application_version = NULL WHERE status = 'ENQUEUED'")
    versions = ("shop-v1", "shop-v2", "billing-v1")
    assert [drain(cli, shared_db, each, "--timeout", "0").status for each in versions] == [0, 4, 0]


def test_a_mistyped_version_or_application_is_not_drained(shared, seeded, cli):
    database = shared("sqlite")
    typo = drain(cli, database, "shop-V2")
    assert (typo.status, typo.out, "did you mean 'shop-v2'" in typo.err) == (1, "", True)
    for version in ("shop-v2", "legacy-v0"):  # an unclaimed version is in every application's scope
        typo = drain(cli, database, version, "--app", "shpo", "--timeout", "0")
        assert (typo.status, typo.out, "did you mean 'shop'" in typo.err) == (1, "", True)
    assert drain(cli, database, "shop-v1", "--timeout", "soon").status == 2
    unregistered = seeded(PYTHON_RELEASES[0], "sqlite")
    assert [drain(cli, unregistered, each, "--timeout", "0").status for each in ("v1", "v0")] == [4, 1]


def test_stored_text_stays_text(hostile, cli):
    ran = drain(cli, hostile("sqlite"), hostile_name("v1"), "--timeout", "0")
    assert ran.status == 4
    assert not RAW.search(ran.out + ran.err)
