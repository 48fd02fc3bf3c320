"""Each way to name a database, and one line for each way that it fails."""

from pathlib import Path

import pytest

from tests.support import PYTHON, free_port
from tests.support.reading import LISTINGS


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def database(seeded):
    return seeded(PYTHON, "postgres")


def opens(result):
    return (result.status, result.err) == (0, "") and result.json["workflow_id"] == "order-1"


def refusal(result, status=3):
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1), result.err
    return result.err


GET = ("workflow", "get", "order-1", "--json")


def test_the_variable_the_project_and_a_profile_each_open_the_database(seeded_db, cli, monkeypatch):
    assert "No database is named" in refusal(cli(*GET), 2)
    monkeypatch.setenv("SHOP_URL", seeded_db.url)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path.cwd()))
    Path("dbos-tui").mkdir()
    profiles = '[profiles.shop]\nurl = "${SHOP_URL}"\n[profiles.other]\nurl = "absent"\n'
    Path("dbos-tui/config.toml").write_text(profiles + '[filters]\nfirst = "id:order-1"\n')
    assert "--profile: shop, other" in refusal(cli(*GET), 2)
    assert opens(cli(*GET, "--profile", "shop"))
    assert len(cli("--profile", "shop", "workflow", "list", "@first", "--json").json) == 1

    Path("dbos-config.yaml").write_text("name: shop\nsystem_database_url: ${SHOP_URL}\n")
    assert opens(cli(*GET))

    Path("dbos-config.yaml").write_text("name: absent\n")
    assert "absent.sqlite does not exist" in refusal(cli(*GET))
    monkeypatch.setenv("DBOS_SYSTEM_DATABASE_URL", seeded_db.url)
    assert opens(cli(*GET))


def test_global_options_go_anywhere(database, cli):
    for place in range(len(GET) + 1):
        assert opens(cli(*GET[:place], "--db", database.url, *GET[place:]))
    result = cli(
        "workflow", "list", "name:checkout", "--db", database.url, "-status:success", "order-2", "--json"
    )
    assert [each["workflow_id"] for each in result.json] == ["order-2"]


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        ("workflow lst", 2, "did you mean 'list'"),
        ("workflow", 2, "required"),
        ("workflow list --limit -1", 2, "whole number"),
        ("workflow list stauts:error", 2, "column 1: unknown key 'stauts'; did you mean 'status'"),
        ("queue list postgres://ops:hunter2@db/shop", 2, "goes after --db"),
        ("postgres://ops:hunter2@db/shop", 2, "goes after --db"),
        ("--open x queue list", 2, "for the TUI"),
        ("workflow get absent", 1, "no workflow has the ID 'absent'"),
        ("workflow steps absent", 1, "no workflow has the ID 'absent'"),
        ("workflow get order-2 --raw output", 1, "has no stored output"),
    ],
)
def test_a_mistake_gets_one_line(database, cli, words, status, says):
    line = refusal(cli("--db", database.url, *words.split()), status)
    assert says in line
    assert "hunter2" not in line


@pytest.mark.quick
def test_help_has_examples_and_version_works(cli):
    assert "dbos-tui --demo" in cli("--help").out
    assert cli("--version").out.startswith("dbos-tui ")


def test_a_file_that_is_not_a_system_database_is_refused(cli, databases):
    Path("notes.txt").write_text("not a database, but long enough to have a header" * 10)
    for path, cause in [
        ("absent.sqlite", "does not exist"),
        (".", "is a folder"),
        ("notes.txt", "not a database"),
        (databases.blank("sqlite").path, "has no DBOS tables"),
    ]:
        assert cause in refusal(cli("--db", path, *GET))
    assert [path.name for path in Path().iterdir()] == ["notes.txt"]


def test_a_missing_server_or_database_is_reported(cli, database):
    closed = f"postgresql://ops:hunter2@127.0.0.1:{free_port()}/shop"
    line = refusal(cli("--db", closed, *GET))
    assert ("is Postgres running there?" in line, "hunter2" in line) == (True, False)
    assert "does not exist" in refusal(cli("--db", database.url + "_absent", *GET))


def test_any_schema_name_opens_and_the_wrong_one_names_it(cli, seeded):
    database, name = seeded(PYTHON, "postgres"), 'My "x".@y {z} 100% é'
    database.execute('ALTER SCHEMA dbos RENAME TO "My ""x"".@y {z} 100% é"')
    assert f"they are in {name}: use --schema" in refusal(cli("--db", database.url, *GET))
    assert opens(cli("--db", database.url, "--schema", name, *GET))
    assert all(cli("--db", database.url, "--schema", name, *each.split(), "--json").json for each in LISTINGS)


def test_a_database_with_no_workflows_yet_says_so(cli, empty_db):
    result = cli("--db", empty_db.url, "workflow", "list")
    assert (result.status, result.out, result.err) == (0, "", "dbos-tui: there are no workflows yet\n")
    assert cli("--db", empty_db.url, "workflow", "list", "--json").json == []
