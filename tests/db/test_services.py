"""A URL, a service file and the PG* variables lead to the same server and database as in psql."""

import itertools
import subprocess
from contextlib import closing

import pytest

from dbos_tui.db.driver import driver_for
from dbos_tui.db.sql import sql
from dbos_tui.db.urls import parse_target
from dbos_tui.model.errors import Unreachable, UsageError
from tests.support.postgres import PostgresServer, postgres_program

WHERE = "SELECT concat_ws(' ', inet_server_addr(), current_setting('port'), current_database()) AS place"


@pytest.fixture(scope="module")
def servers():
    """A primary and its standby."""
    with PostgresServer() as primary, PostgresServer(standby_of=primary) as standby:
        yield primary, standby


@pytest.fixture(autouse=True)
def _services(servers, tmp_path, monkeypatch):
    primary, standby = servers
    (tmp_path / "services").write_text(
        f"[tcp]\nhost=127.0.0.1\nport={primary.port}\ndbname=postgres\n"
        f"[socket]\nhost={primary.folder}\nport={primary.port}\ndbname=postgres\n"
        f"[pair]\nhost=127.0.0.1,127.0.0.1\nport={standby.port},{primary.port}\n"
        "target_session_attrs=primary\n"
        "[bare]\ndbname=template1\n"
    )
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    monkeypatch.setenv("PGUSER", "postgres")


def our_place(url):
    with closing(driver_for(parse_target(url), "test")) as driver:
        return driver.run([sql(WHERE)])[0][0]["place"]


def psql_place(url):
    command = [postgres_program("psql"), "--no-psqlrc", "-Atc", WHERE, url]
    return subprocess.check_output(command, text=True).strip()


def test_every_combination_reaches_the_same_place_as_psql(servers, monkeypatch):
    primary, standby = servers
    urls = [
        *(f"service={name}" for name in ("tcp", "socket", "pair", "bare")),
        "postgresql://",
        "postgresql:///template1?service=socket",
        f"postgresql://127.0.0.1:{standby.port}?service=socket",
    ]
    hosts = ["127.0.0.1", str(standby.folder)]
    extras = [
        {},
        {"PGSERVICE": "socket"},
        {"PGDATABASE": "template1", "PGTARGETSESSIONATTRS": "prefer-standby"},
    ]
    places = set()
    for url, host, extra in itertools.product(urls, hosts, extras):
        with monkeypatch.context() as patch:
            for name, value in {"PGHOST": host, "PGPORT": str(standby.port), **extra}.items():
                patch.setenv(name, value)
            places.add(expected := psql_place(url))
            assert our_place(url) == expected, (url, host, extra)
            target = parse_target(url)
        # A printed command gets there without the variables.
        assert our_place(target.address) == expected, (url, host, extra)
    assert {f"{primary.port} postgres", f"127.0.0.1 {standby.port} template1"} <= places


def test_the_label_is_that_of_the_service_and_not_of_the_variables(servers, monkeypatch):
    monkeypatch.setenv("PGHOST", str(servers[1].folder))
    target = parse_target("service=tcp")
    assert target.label == f"127.0.0.1:{servers[0].port}/postgres"
    assert target.address == "postgresql://postgres@/?service=tcp"


def test_a_service_that_is_not_defined_is_refused(servers, monkeypatch):
    monkeypatch.setenv("PGHOST", str(servers[1].folder))
    with pytest.raises(UsageError, match='service "prod" not found'):
        parse_target("service=prod")


def test_jdbc_picks_the_kind_of_server_that_it_asks_for(servers):
    primary, standby = servers
    for first, second in itertools.permutations(servers):
        url = f"jdbc:postgresql://127.0.0.1:{first.port},127.0.0.1:{second.port}/postgres?targetServerType="
        assert str(primary.port) in our_place(url + "primary")
        assert str(standby.port) in our_place(url + "preferSecondary")
    with pytest.raises(Unreachable, match="not in hot standby"):
        our_place(f"jdbc:postgresql://127.0.0.1:{primary.port}/postgres?targetServerType=secondary")
