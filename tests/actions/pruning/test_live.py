"""A prune beside running applications that want the same rows."""

import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from dbos_tui.db.writes import pruning
from tests.actions.pruning.rows import age, change, ids, rows_by_workflow
from tests.support import GO, JAVA, PYTHON, TYPESCRIPT, LiveApp, wait_for
from tests.support.operator import Operator
from tests.support.process import SdkError

PRUNE = "prune --older-than 30d"
PAIRS = [*((sdk, "postgres") for sdk in (PYTHON, TYPESCRIPT, GO, JAVA)), (PYTHON, "sqlite")]

# The program itself, which is killed when its second transaction has deleted and not yet committed.
KILLED = """
import os, signal, sys
from dbos_tui.cli.main import main
from dbos_tui.db.writes import pruning
fates = iter([lambda: True, lambda: os.kill(os.getpid(), signal.SIGKILL)])
pruning.no_session_is_waiting = lambda db: next(fates)()
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(scope="module", params=PAIRS, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def running(request, empty):
    with LiveApp(request.param[0], empty(*request.param), queues={"jobs": {}}) as app:
        yield app


@pytest.fixture
def app(running):
    """After the test, it must still work its queue."""
    yield running
    assert running.wait(running.enqueue("jobs", "echo", "alive")) == "SUCCESS"


def named(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:6]}"


def ran(app, workflow, prefix, *options):
    name = named(prefix)
    return app.run(workflow, name, *options, id=name)


def fork_after_reserve(app, original):
    return app.fork(original, app.sdk.first_step + 1, id=f"{original}-fork")


def test_a_kill_leaves_families_whole_and_a_waiting_parent_its_children(app, tmp_path):
    database, waiting = app.database, named("waiting")
    app.start("parent", waiting, {"child": "blocker"}, id=waiting)
    app.release(f"{waiting}.1")
    assert app.wait(f"{waiting}.1") == "SUCCESS"
    wait_for(lambda: app.attempts()["block", f"{waiting}.2"])
    parents = [ran(app, "parent", "family", {}) for _ in range(3)]
    ran(app, "publisher", "publisher")
    before = rows_by_workflow(age(database))

    words = ["--db", database.url, *PRUNE.split(), "--batch", "3", "--export-to", tmp_path, "--yes"]
    assert subprocess.run([sys.executable, "-c", KILLED, *words], capture_output=True).returncode == -9
    ran(app, "echo", "recent")
    left = rows_by_workflow(database)
    gone = before.keys() - left.keys()
    # On SQLite, families of one second have no order.
    assert gone in [{f"{parent}{end}" for end in ("", ".1", ".2")} for parent in parents]
    assert all(left[each] == before[each] for each in before.keys() - gone if waiting not in each)
    assert all(any(f'"{each}"' in file.read_text() for file in tmp_path.glob("*.json")) for each in gone)
    assert "did not finish" in Operator(database).run("log --json").out

    Operator(database).does(PRUNE)
    assert rows_by_workflow(database).keys() & before.keys() == {
        f"{waiting}{end}" for end in ("", ".1", ".2")
    }
    app.release(f"{waiting}.2")
    assert app.wait(waiting) == "SUCCESS" and app.effects()["reserve", f"{waiting}.1"] == 1


@pytest.mark.parametrize("running", PAIRS[:4], indirect=True, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def test_a_prune_rolls_back_when_a_fork_or_resume_waits_for_its_rows(app, monkeypatch):
    database, nobody_waits = app.database, pruning.no_session_is_waiting
    forked, resumed, bystander = (ran(app, "checkout", prefix, {}) for prefix in ("fork", "resume", "other"))
    change(age(database), resumed, status="CANCELLED")
    wishes = [lambda: fork_after_reserve(app, forked), lambda: app.call("resume_workflow", resumed)]
    blocked = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

    for target, wish in zip((forked, resumed), wishes, strict=True):
        with ThreadPoolExecutor(1) as pool:
            asked = []

            def meddle(db, wish=wish, asked=asked):
                if not asked:
                    asked.append(pool.submit(wish))
                    wait_for(lambda: database.rows(blocked))
                answer = nobody_waits(db)
                if len(asked) == 1:
                    asked.append(answer)
                return answer

            monkeypatch.setattr(pruning, "no_session_is_waiting", meddle)
            Operator(database).does(PRUNE, "--filter", f"id:{target},{bystander}")
            assert asked[1] is False and app.wait(asked[0].result()) == "SUCCESS"
        assert app.effects()["reserve", target] == 1 and len(database.steps(target)) == 3
    assert bystander not in ids(database)


def test_forks_and_resumes_during_a_prune_lose_no_data(app):
    """Each comes too late and is told that there is no such workflow, or finds all of its rows."""
    database, begun = app.database, threading.Event()
    names = [ran(app, "checkout", f"race{number}", {}) for number in range(10)]
    for each in names[1::2]:
        change(database, each, status="CANCELLED")
    age(database)

    def meddle():
        begun.wait()
        for number, each in reversed(list(enumerate(names))):
            try:
                app.call("resume_workflow", each) if number % 2 else fork_after_reserve(app, each)
            except SdkError as error:
                assert "exist" in str(error).lower() and each not in ids(database), error

    _, apply = Operator(database).plans("prune", older_than="30d", batch=1, filter="id:race*")
    with ThreadPoolExecutor(1) as pool:
        meddling = pool.submit(meddle)
        try:
            (result,) = apply(progress=lambda _: names[0] in ids(database) or begun.set())
        finally:
            begun.set()
        meddling.result()
    assert result.outcome == "done" and names[0] not in ids(database)
    survivors = {each for each in ids(database) if each.startswith("race")}
    assert {each for each in rows_by_workflow(database) if each.startswith("race")} == survivors
    for each in survivors:
        assert app.wait(each) == "SUCCESS" and len(database.steps(each)) == 3
    # The moment between an SDK's read and its lock cannot be closed, so such a fork must be named.
    assert all(app.effects()["reserve", each] == 1 or f"{each}-fork" in result.reason for each in names)
