"""`problems --check`."""

import pytest

from tests.support import PYTHON, LiveApp
from tests.support.hostile import RAW
from tests.support.roles import url_without


def check(cli, url, *options):
    return cli("--db", url, "problems", "--check", *options)


def test_it_is_silent_until_there_is_a_problem_and_again_after_the_remedy(empty, cli):
    database = empty(PYTHON, "sqlite")
    with LiveApp(PYTHON, database) as app:
        app.run("checkout", "order-1")
        well = check(cli, database.url)
        assert (well.status, well.out, well.err) == (0, "", "")
        app.outage("charge")
        app.run("checkout", "order-2", id="failed")
        ill = check(cli, database.url)
        assert (ill.status, [line.partition(":")[0] for line in ill.out.splitlines()]) == (1, ["failures"])
        as_json = check(cli, database.url, "--json")
        assert (as_json.status, as_json.json[0]["workflow_ids"]) == (1, ["failed"])
        app.end_outage()
        retried = cli("--db", database.url, "workflow", "retry", "failed", "--yes", "--json")
        assert app.wait(retried.json["results"][0]["new_workflow_id"]) == "SUCCESS"
        assert check(cli, database.url).status == 0


def test_a_password_that_an_error_quotes_stays_out_of_the_mail(empty, cli):
    with LiveApp(PYTHON, empty(PYTHON, "sqlite")) as app:
        app.outage("charge")
        app.run("checkout", "postgresql://ann:opensesame@db/shop", id="leaky")
    assert "opensesame" in cli("--db", app.database.url, "workflow", "get", "leaky").out
    assert "ann:<masked>@db" in check(cli, app.database.url).out


def test_each_problem_is_one_harmless_line(hostile, cli):
    url = hostile("sqlite").url
    ran = check(cli, url)
    assert len(ran.out.splitlines()) == len(cli("--db", url, "problems", "--json").json) > 1
    assert not RAW.search(ran.out)


@pytest.mark.parametrize("table", ["queues", "workflow_schedules", "operation_outputs", "notifications"])
def test_an_incomplete_check_does_not_pass(table, empty, cli):
    database = empty(PYTHON, "postgres")
    assert check(cli, database.url).status == 0
    ran = check(cli, url_without(database, table))
    assert (ran.status, table in ran.err, "not everything could be checked" in ran.err) == (1, True, True)


def test_a_mistyped_application_or_an_unreachable_database_fails_the_check(empty, cli, tmp_path):
    assert check(cli, empty(PYTHON, "sqlite").url, "--app", "shpo").status == 1
    assert check(cli, tmp_path / "absent.sqlite").status == 3
