"""What a prune takes, and what it spares."""

import asyncio
from collections import Counter

import pytest

from dbos_tui.actions.pruning import families, prune, run
from dbos_tui.model.status import ACTIVE
from dbos_tui.reads.action_log import log_path
from tests.actions.pruning.rows import add_steps, age, change, ids, now, rows_by_workflow
from tests.support import PYTHON, TYPESCRIPT
from tests.support.agent import agent_on
from tests.support.command import run_cli
from tests.support.hostile import RAW, hostile_id
from tests.support.operator import Operator, contents
from tests.support.reading import add_workflows
from tests.tui.driver import Tui

PRUNE = "prune --older-than 30d"


def unfinished(database):
    rows = database.rows("SELECT workflow_uuid, status FROM workflow_status")
    return {row["workflow_uuid"] for row in rows if row["status"] in ACTIVE}


def needed(database):
    """Return the unfinished workflows, and the one whose event waiter-2 is waiting for."""
    return unfinished(database) | {"publisher-1"}


@pytest.mark.parametrize(
    ("sdk", "kind"),
    [(PYTHON, "postgres"), (PYTHON, "sqlite"), (TYPESCRIPT, "postgres"), ("python-2.0.0", "sqlite")],
    ids=str,
)
def test_finished_workflows_are_deleted_with_all_their_rows_and_others_are_untouched(seeded, sdk, kind):
    database = age(seeded(sdk, kind))
    operator = Operator(database)
    change(database, "parent-1", status="PENDING")
    staying = needed(database) | {"parent-1.1", "parent-1.2"}
    before = rows_by_workflow(database)
    going = len(before) - len(staying)
    assert f"Delete {going} workflows" in operator.previews(PRUNE)
    assert rows_by_workflow(database) == before

    done = operator.does(PRUNE, "--batch", "3")
    assert rows_by_workflow(database) == {each: before[each] for each in staying}
    assert done["results"][0]["reason"].startswith(f"deleted {going} workflows")
    assert "can run again" in done["warnings"][0] and "checkout" in done["plan"]["Names"]
    assert "order-1" not in log_path().read_text() and len(log_path().read_text().splitlines()) == 3
    assert "nothing to delete" in operator.previews(PRUNE)


def test_a_workflow_is_spared_for_each_documented_reason(seeded_db):
    database, operator = age(seeded_db), Operator(seeded_db)
    change(database, "order-1", completed_at=now())  # old, but it ended lately
    change(database, "order-2-fork", completed_at=now())
    change(database, "order-3", status="SUSPENDED", suspend_key="__dbos_result__:order-4")
    change(database, "nested-1.1.1", archive_pending=True)
    change(database, "refund-1", status="A_NEWER_STATUS")
    change(database, "tolerant-1", completed_at=None)  # as Go and Java leave some
    add_steps(
        database, [("sleeper-1", 8, "DBOS.getResult", "parent-2.1"), ("backlog-1", 1, "DBOS.waitFirst", None)]
    )
    database.execute(
        "UPDATE operation_outputs SET output = ?, serialization = 'portable_json' WHERE workflow_uuid = ?",
        ['"echo-1"', "backlog-1"],
    )
    active = unfinished(database)
    assert "Avoids    in-use" in operator.previews(PRUNE)
    plan = operator.does(PRUNE)["plan"]
    assert ids(database) - active == {
        *("order-1", "order-2", "order-2-fork", "order-4", "refund-1", "echo-1", "publisher-1"),
        *("nested-1", "nested-1.1", "nested-1.1.1", "parent-2", "parent-2.1", "parent-2.2"),
    }
    assert plan["Spares"].split("; ") == [
        f"{len(active) + 1} unfinished",
        "1 awaiting the archive",
        "4 that an unfinished workflow refers to",
        "5 whose parent, child or fork stays",
    ]


def test_a_deleted_original_still_joins_its_child_and_its_fork(empty_db):
    kin = {"parent_workflow_id": None, "forked_from": None}
    child = {**kin, "workflow_uuid": "child", "parent_workflow_id": "gone"}
    add_workflows(empty_db, [child, {**kin, "workflow_uuid": "fork", "forked_from": "gone"}])
    change(empty_db, "fork", created_at=now(), updated_at=now())
    Operator(empty_db).does(PRUNE)
    assert ids(empty_db) == {"child", "fork"}


def test_a_family_past_the_limit_stays(seeded, monkeypatch):
    monkeypatch.setattr(families, "LARGEST_FAMILY", 2)
    database = age(seeded(PYTHON, "sqlite"))
    assert "too large" in str(Operator(database).does(PRUNE)["plan"])
    assert {"parent-1", "parent-1.1", "parent-1.2", "nested-1.1.1"} <= ids(database)
    assert "order-1" not in ids(database)


def test_a_scope_takes_unclaimed_rows_only_if_asked(shared_db):
    operator, before = Operator(age(shared_db)), ids(shared_db)
    plan = operator.does(PRUNE, "--app", "shop")["plan"]
    gone = before - ids(shared_db)
    assert {each for each in gone if "shop-nightly" not in each} == {"shop-old-1", "shop-1", "shop-2"}
    assert "--unclaimed takes them" in str(plan)
    operator.does(PRUNE, "--app", "shop", "--unclaimed")
    assert before - ids(shared_db) == gone | {"unclaimed-2"}


def test_payload_filters_saved_filters_and_filters_before_the_command_apply(seeded, tmp_path, monkeypatch):
    database = age(seeded(PYTHON, "sqlite"))
    operator, before = Operator(database), ids(database)
    (tmp_path / "dbos-tui").mkdir(exist_ok=True)
    (tmp_path / "dbos-tui" / "config.toml").write_text('[filters]\nthird = "input:order-3"\n')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    operator.does(PRUNE, "--filter", "@third")
    operator.does(f"--filter id:order-1 {PRUNE}")
    assert before - ids(database) == {"order-1", "order-3"}
    database.execute("UPDATE workflow_input SET inputs = 'unreadable' WHERE workflow_uuid = 'echo-1'")
    assert "could not be decoded" in operator.previews(PRUNE, "--filter", "-input:precious")
    operator.run("workflow delete --yes --filter", "name:echo -input:precious")
    operator.does(PRUNE, "--filter", "-input:precious")
    assert "echo-1" in ids(database) and "order-4" not in ids(database)


def test_a_filter_that_misses_the_children_says_what_would_take_them(seeded):
    operator, hint = Operator(age(seeded(PYTHON, "sqlite"))), "only if the filter matches all of it"
    assert hint in operator.previews(PRUNE, "--filter", "id:parent-1")
    whole = operator.previews(PRUNE, "--filter", "id:parent-1*")
    assert "Delete 3 workflows" in whole and hint not in whole


def test_a_refused_sweep_does_not_speak_of_deleting_workflows(seeded, tmp_path):
    result = Operator(seeded(PYTHON, "sqlite")).run("prune --orphans --yes --export-to", tmp_path)
    assert result.status == 2 and "Delete orphaned rows." in result.out + result.err


@pytest.mark.parametrize("command", [PRUNE, "workflow delete"])
def test_every_filter_that_is_given_narrows_it(seeded, command):
    database = age(seeded(PYTHON, "sqlite"))
    before, filters = ids(database), "--filter id:order-3,order-4,echo-1 --filter status:error"
    Operator(database).does(f"--filter=-id:order-4 {command} {filters}")
    assert before - ids(database) == {"order-3"}


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ([], "give --older-than"),
        (["--older-than", "30"], "such as 30d"),
        (["--older-than", "3M"], "such as 30d"),
        (["--older-than", "", "--orphans"], "give --older-than"),
        (["--orphans", "--filter", "name:x"], "give --older-than"),
        (["--older-than", "1d", "--filter", ""], "filter is empty"),
        (["--older-than", "1d", "--filter", "stauts:error"], "status"),
        (["--older-than", "1d", "--export-to", ""], "name of a folder"),
        (["--older-than", "1d", "--export-to", f"{__file__}/in"], "is not one"),
        (["--older-than", "1d", "--pause", "soon"], "such as 500ms"),
        (["--older-than", "1d", "--batch", "0"], "from 1 to"),
    ],
)
def test_mistyped_options_delete_nothing(seeded, words, says):
    assert says in Operator(age(seeded(PYTHON, "sqlite"))).is_refused("prune", *words, status=2)


def test_no_value_in_a_field_raises(seeded):
    operator = Operator(seeded(PYTHON, "sqlite"))
    values = [
        " ",
        "-1d",
        "1e9d",
        "²ms",
        "a\0b",
        "\ud800",
        "'",
        "~nobody/x",
        "9" * 5000 + "ms",
        "9" * 400 + "d",
    ]
    for field in ("older_than", "filter", "export_to", "pause"):
        for value in values:
            plan, _ = operator.plans("prune", **{"older_than": "30d", field: value})
            assert plan.objection or not plan.planned, (field, value)


def test_each_batch_rechecks_what_changed_since_it_was_chosen(seeded_db):
    database = age(seeded_db)
    _, apply = Operator(database).plans("prune", older_than="30d")
    asked = []

    def meddle():
        """Asked when a batch has been chosen, and not yet begun."""
        asked.append(1)
        if len(asked) == 2:
            change(database, "parent-2.2", status="ENQUEUED")
            add_workflows(database, [{"workflow_uuid": "new", "forked_from": "order-3", "created_at": now()}])
            add_steps(database, [("sleeper-1", 8, "DBOS.getResult", "order-1")])

    (result,) = apply(should_stop=meddle)
    finished = ids(database) - needed(database)
    assert finished == {"parent-2", "parent-2.1", "order-3", "new", "order-1"}
    assert "5 whose family changed" in result.reason


def test_a_fork_that_missed_its_original_is_named_though_dated_to_the_second(seeded):
    database = age(seeded(PYTHON, "sqlite"))
    _, apply = Operator(database).plans("prune", older_than="30d", filter="id:order-1")
    fork = {"workflow_uuid": "late", "forked_from": "order-1", "created_at": now() // 1000 * 1000}

    def land(_):
        if not ids(database) & {"order-1", "late"}:
            add_workflows(database, [fork])

    (result,) = apply(progress=land)
    assert result.reason.endswith("so its steps may be missing: late")


def test_a_prune_can_be_paced_stopped_and_run_again(seeded, monkeypatch):
    database, slept = age(seeded(PYTHON, "sqlite")), []
    operator, before, seen = Operator(database), ids(database), []
    monkeypatch.setattr("dbos_tui.actions.applying._pause", lambda seconds, _: slept.append(seconds))
    plan, apply = operator.plans("prune", older_than="30d", batch=2, pause="1500ms")
    (result,) = apply(progress=seen.append, should_stop=lambda: len(seen) == 4)
    assert slept == [1.5] * 3 and seen == sorted(seen) and 0 < seen[-1] < plan.extent == len(before)
    assert f"stopped; so far it deleted {len(before - ids(database))} workflows" in result.reason
    assert before > ids(database) > needed(database)
    plan, apply = operator.plans("prune", older_than="30d")
    apply(progress=seen.append)
    assert ids(database) == needed(database) and seen[-1] == plan.extent


def test_saved_files_open_and_import_without_loss(seeded_db, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "BYTES_PER_FILE", 30_000)
    operator, folder = Operator(age(seeded_db)), tmp_path / "new" / "archive"
    noise = ("retention_timestamp", "owner_xid", "creator_xid", "inputs", "output", "error")
    before, old = contents(seeded_db, noise), ids(seeded_db)
    steps = seeded_db.steps("order-2")
    operator.previews(PRUNE, "--export-to", folder)
    assert not folder.exists()
    operator.does(PRUNE, "--export-to", folder)
    files = sorted(folder.iterdir())
    listed = [cli("--db", file, "workflow", "list", "--limit", 0, "--json").json for file in files]
    saved = Counter(row["workflow_id"] for rows in listed for row in rows)
    assert len(files) > 1 and saved == Counter(old - ids(seeded_db))
    headlines = [operator.does("workflow import", file)["summary"] for file in files]
    assert any(each.endswith("others.") for each in headlines)
    assert contents(seeded_db, noise) == before
    assert [step["error"] for step in seeded_db.steps("order-2")] == [step["error"] for step in steps]


def test_rows_that_an_export_cannot_hold_stop_a_saving_prune(seeded, tmp_path):
    database = age(seeded(PYTHON, "sqlite"))
    database.execute("CREATE TABLE newer (workflow_uuid text)")
    assert "not saved" not in Operator(database).previews(PRUNE, "--export-to", tmp_path)
    database.execute("INSERT INTO newer VALUES ('order-1')")
    before, command = ids(database), f"{PRUNE} --export-to {tmp_path}"
    refusal = Operator(database).run(command, "--yes", "--json")
    (result,) = refusal.json["results"]
    assert refusal.status == 1
    assert result["reason"].startswith("unknown-columns") and "(newer)" in result["reason"]
    assert ids(database) == before
    Operator(database).does(command, "--allow", "unknown-columns")
    assert "order-1" not in ids(database)


def test_nothing_is_deleted_that_could_not_be_saved(seeded, tmp_path):
    database = age(seeded(PYTHON, "sqlite"))
    before = ids(database)
    _, apply = Operator(database).plans("prune", older_than="30d", export_to=str(tmp_path / "folder"))
    (tmp_path / "folder").write_text("in the way")
    (result,) = apply()
    assert (result.outcome, ids(database)) == ("failed", before) and "cannot write" in result.reason


def test_a_backfill_does_not_take_pruned_ticks_for_missed_ones(seeded, tmp_path, monkeypatch):
    database = seeded(PYTHON, "sqlite")
    operator = Operator(database)
    first, second, third = sorted(each for each in ids(database) if each.startswith("sched-nightly"))
    window = ["--start", first.removeprefix("sched-nightly-"), "--end", third.removeprefix("sched-nightly-")]
    operator.does("prune --older-than 0s --allow leaves-gap --filter", f'id:"{second}"')
    assert "a prune up to" in operator.is_refused("schedule backfill nightly", *window)

    # Another machine has no such log, and sees only that the older run is of a kind that is often kept.
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    change(database, first, status="ERROR")
    assert "retention may have" in operator.is_refused("schedule backfill nightly", *window)
    operator.does("schedule backfill nightly --allow duplicate", *window)
    assert second in ids(database)


def test_an_agent_gets_the_plan_and_no_folder(seeded):
    database = age(seeded(PYTHON, "sqlite"))
    before = ids(database)

    async def ask():
        async with agent_on(database.url) as agent:
            return await agent.ask("prune", older_than="30d", filter="name:checkout")

    answer = asyncio.run(ask())
    assert "prune" in answer["command"] and "--filter=name:checkout" in answer["command"]
    assert ids(database) == before
    assert not next(param for param in prune.PRUNE.params if param.name == "export-to").for_agents


def test_the_dialog_prunes_from_the_storage_screen(seeded):
    database = age(seeded(PYTHON, "sqlite"))
    with Tui(database.url, size=(80, 24)) as tui:
        tui.press("U").see("parallel").press("D").see("can run again")
        tui.press("enter").see("Type prune below").type("prune").press("enter").see("Done: prune")
        tui.until(lambda: "parallel" not in tui.text)
    assert ids(database) == needed(database)


def test_hostile_text_is_shown_safely_saved_and_deleted(hostile, dialect, tmp_path):
    database = age(hostile(dialect))
    operator = Operator(database)
    shown = operator.run("storage").out + operator.previews(PRUNE)
    assert "checkout" in shown and not RAW.search(shown.replace("\n", ""))
    operator.does(PRUNE, "--export-to", tmp_path)
    assert rows_by_workflow(database).keys() == unfinished(database) | {hostile_id("tolerant-1")}


def test_a_role_that_cannot_see_every_workflow_is_refused(seeded):
    database = age(seeded(PYTHON, "postgres"))
    role = f"{database.name}_tenant"
    database.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'secret' IN ROLE pg_read_all_data, pg_write_all_data"
    )
    try:
        database.execute("ALTER TABLE workflow_status ENABLE ROW LEVEL SECURITY")
        url, before = f"postgresql://{role}:secret@{database.url.rpartition('@')[2]}", contents(database)
        result = run_cli("--db", url, "prune", "--orphans", "--yes")
        assert result.status == 1 and "row security" in result.err and contents(database) == before
    finally:
        database.execute(f"DROP ROLE {role}")
