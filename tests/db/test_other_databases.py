"""What is offered when --db is the application's own database."""

from contextlib import closing

import pytest

from dbos_tui.db.driver import driver_for
from dbos_tui.db.postgres import other_databases
from dbos_tui.db.urls import parse_target
from dbos_tui.model.errors import Unreachable
from tests.support import PYTHON, histories
from tests.support.database import Databases
from tests.support.postgres import PostgresServer
from tests.support.proxy import Proxy


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """An application's own database, on a server where an unrelated project has payroll_dbos_sys."""
    with PostgresServer() as server:
        databases = Databases(server.url, tmp_path_factory.mktemp("databases"))
        system, own = histories.empty(databases, PYTHON, "postgres"), databases.blank("postgres")
        own.execute("CREATE TABLE workflow_status (id int)")
        for name in ("payroll_dbos_sys", f"dbos_{own.name}"):
            own.execute(f"CREATE DATABASE {name} TEMPLATE {system.name}")
        own.execute(f"CREATE DATABASE {own.name}_dbos_sys")
        yield own


def advice(cli, url):
    result = cli("--db", url, "workflow", "list")
    assert (result.status, result.err.count("\n")) == (3, 1), result.err
    return result.err.partition("; ")[2]


def test_databases_with_dbos_tables_are_listed_and_none_is_suggested(own, cli):
    said = advice(cli, own.url)
    assert said.startswith(f"this server has some in dbos_{own.name}, payroll_dbos_sys")
    assert ("probably" in said, f"{own.name}_dbos_sys" in said, "could not" in said) == (False, False, False)


def test_a_database_with_the_tables_and_the_default_dbos_name_is_suggested(own, cli):
    own.execute("CREATE DATABASE payroll")
    assert "probably payroll_dbos_sys" in advice(cli, own.url.replace(own.name, "payroll"))


def test_databases_that_were_not_checked_are_counted(own, cli, monkeypatch):
    own.execute("CREATE ROLE visitor LOGIN")
    own.execute("REVOKE CONNECT ON DATABASE payroll_dbos_sys FROM PUBLIC")
    said = advice(cli, own.url.replace("postgres@", "visitor@"))
    assert ("payroll_dbos_sys" in said, "(1 other database could not be checked)" in said) == (False, True)
    monkeypatch.setattr(other_databases, "MOST_DATABASES", 1)
    assert f"has some in dbos_{own.name} (" in advice(cli, own.url)


def test_trying_again_does_not_open_the_others_again(own):
    with Proxy(own) as proxy, closing(driver_for(parse_target(proxy.url), "test")) as driver:
        connections = []
        for _ in range(2):
            with pytest.raises(Unreachable, match=f"dbos_{own.name}"):
                driver.read_schema()
            connections.append(proxy.connections)
    assert connections[0] == connections[1] > 1
