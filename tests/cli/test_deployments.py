"""A server of our own: passwords, sockets, TLS, PgBouncer, a hot standby and a restart."""

import json
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from dbos_tui.api import Database
from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.config.folders import config_folder
from dbos_tui.db.postgres import password_command
from dbos_tui.db.sql import sql
from dbos_tui.model.errors import Cancelled, QueryFailed, Unreachable
from tests.support import PYTHON, Databases, PostgresServer, histories, wait_for
from tests.support.pgbouncer import pgbouncer
from tests.support.reading import LISTINGS, found, inspect, sessions

PASSWORD = "p@ss/w'rd:50%"
HBA = [
    "hostnossl all oncall 127.0.0.1/32 reject",
    "hostssl all oncall 127.0.0.1/32 scram-sha-256",
    "local all oncall scram-sha-256",
]
READS = (
    *LISTINGS,
    "workflow get publisher-1",
    "workflow steps order-2",
    "workflow why backlog-1",
    "failures",
)
SETTINGS = "SELECT name, setting FROM pg_settings WHERE name <> 'application_name' ORDER BY name"


def certificate(folder, name):
    key, public = folder / f"{name}.key", folder / f"{name}.crt"
    command = "openssl req -x509 -nodes -newkey rsa:2048 -days 2 -subj /CN=127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", public], check=True, capture_output=True)
    return key, public


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("deployments")


@pytest.fixture(scope="module")
def server(folder):
    server = PostgresServer({"ssl": "on"}, HBA)
    for setting, path in zip(("ssl_key_file", "ssl_cert_file"), certificate(folder, "ours"), strict=True):
        server.settings[setting] = server.write(path.name, path.read_text())
    with server:
        yield server


@pytest.fixture(scope="module")
def database(server, folder):
    """The standard history, with the manual's read-only role."""
    database = histories.seeded(Databases(server.url, folder), PYTHON, "postgres")
    database.execute("CREATE ROLE oncall LOGIN PASSWORD '{}'".format(PASSWORD.replace("'", "''")))
    database.execute(
        "GRANT USAGE ON SCHEMA dbos TO oncall; GRANT SELECT ON ALL TABLES IN SCHEMA dbos TO oncall"
    )
    return database


def reads_everything(cli, url):
    for command in READS:
        result = cli("--db", url, *command.split(), "--json")
        assert (result.status, bool(result.json)) == (0, True), (command, result.err)
    return True


def oncall(server, database, password=PASSWORD, query=""):
    return f"postgresql://oncall:{quote(password, '')}@127.0.0.1:{server.port}/{database.name}?{query}"


def test_each_sdks_spelling_logs_in(server, database, cli, folder):
    place, password = f"127.0.0.1:{server.port}/{database.name}", quote(PASSWORD, "")
    keywords = f"port={server.port} dbname={database.name} user=oncall password=" + PASSWORD.replace(
        "'", "\\'"
    )
    for url in (
        f"postgres://oncall:{password}@{place}",
        f"postgresql+pg8000://oncall:{password}@{place}?pool_size=3",
        f"jdbc:postgresql://{place}?user=oncall&password={password}&ssl=true&ApplicationName=shop"
        f"&sslrootcert={folder}/ours.crt",
        f"host=127.0.0.1 {keywords}",
        f"host={server.folder} {keywords}",
        f"postgresql://oncall:{password}@/{database.name}?host={server.folder}&port={server.port}",
    ):
        assert cli("--db", url, "workflow", "get", "order-1", "--json").json["status"] == "SUCCESS", url


def test_libpq_variables_and_the_password_file(server, database, cli, monkeypatch, tmp_path):
    passwords = tmp_path / "pgpass"
    passwords.touch(0o600)
    place = {"HOST": "127.0.0.1", "PORT": server.port, "DATABASE": database.name, "USER": "oncall"}
    for name, value in {**place, "PASSFILE": passwords}.items():
        monkeypatch.setenv(f"PG{name}", str(value))
    assert "wants a password" in cli("--db", "postgresql://", "queue", "list").err
    passwords.write_text("*:*:*:oncall:" + PASSWORD.replace(":", "\\:"))
    assert "payments" in cli("--db", "postgresql://", "queue", "list").out


def test_a_select_only_role_reads_everything_over_verified_tls(server, database, cli, folder):
    assert reads_everything(
        cli, oncall(server, database, query=f"sslmode=verify-full&sslrootcert={folder}/ours.crt")
    )


def test_the_tls_settings_of_the_environment(server, database, cli, folder, monkeypatch):
    monkeypatch.setenv("PGSSLMODE", "no-verify")
    assert cli("--db", oncall(server, database), "queue", "list").status == 0
    assert "no encryption" in cli("--db", oncall(server, database, query="ssl=false"), "queue", "list").err


def test_sslrootcert_system_uses_the_certificates_that_python_finds(
    server, database, cli, folder, monkeypatch
):
    url = oncall(server, database, query="sslrootcert=system")
    for root, status in ((certificate(folder, "strangers")[1], 3), (folder / "ours.crt", 0)):
        for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
            monkeypatch.setenv(name, "")  # so that it is restored afterwards
            monkeypatch.delenv(name)
        paths = ssl.get_default_verify_paths()._replace(cafile=str(root), capath=None)
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda paths=paths: paths)
        assert cli("--db", url, "queue", "list").status == status
    assert "weak sslmode" in cli("--db", f"{url}&sslmode=require", "queue", "list").err


def profile_with_command(server, database, script):
    """Write a profile whose password_command is this shell script, and return the folder it runs in."""
    config_folder().mkdir(parents=True, exist_ok=True)
    url, command = oncall(server, database, password=""), json.dumps(["sh", "-c", script])
    (config_folder() / "config.toml").write_text(
        f'[profiles.prod]\nurl = "{url}"\npassword_command = {command}'
    )
    return config_folder()


def test_password_command_runs_for_each_connection(server, database, cli, tmp_path):
    home = profile_with_command(server, database, "echo run >> runs; cat token")
    (home / "token").write_text("expired\n")
    with Database(choose_connection(load_config())) as reader:
        with pytest.raises(Unreachable, match="password authentication failed"):
            reader.now()
        (home / "token").write_text(f"{PASSWORD}\na second line\n")
        assert reader.now() and reader.now()
    assert (home / "runs").read_text().split() == ["run", "run"]
    result = cli("queue", "pause", "payments", "--dry-run", "--debug-log", str(tmp_path / "log"))
    assert PASSWORD not in result.out + result.err + (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo hunter2; echo hunter2 >&2; exit 7", "ended with status 7"),
        ("echo; echo hunter2", "printed no password"),
        (r"printf 'hunter2\377'", "not UTF-8"),
        ("cat /dev/zero", "more than 16,384 bytes"),
        ("printf hunter2; sleep 60", "did not finish"),
    ],
)
def test_a_password_command_that_fails_shows_none_of_its_output(
    server, database, cli, monkeypatch, script, cause
):
    profile_with_command(server, database, script)
    if "sleep" in script:
        monkeypatch.setattr(password_command, "COMMAND_SECONDS", 0.2)
    result = cli("queue", "list")
    assert (result.status, cause in result.err, "hunter2" in result.err) == (3, True, False)


def test_ssl_in_a_jdbc_url_checks_the_certificate(server, database, cli, folder):
    _, strangers = certificate(folder, "strangers")
    ours, theirs, absent = (
        cli("--db", "jdbc:" + oncall(server, database, query=f"ssl=true&sslrootcert={root}"), "queue", "list")
        for root in (folder / "ours.crt", strangers, folder / "absent.crt")
    )
    assert (ours.status, theirs.status, "certificate verify failed" in theirs.err) == (0, 3, True)
    assert (absent.status, "name one with sslrootcert" in absent.err) == (3, True)


def test_a_refused_login_names_its_cause_and_no_password(server, database, cli, folder):
    _, strangers = certificate(folder, "strangers")
    for password, query, cause in [
        ("hunter2", "", "password authentication failed"),
        (PASSWORD, "sslmode=disable", "no encryption"),
        (PASSWORD, f"sslmode=verify-full&sslrootcert={strangers}", "certificate verify failed"),
    ]:
        result = cli("--db", oncall(server, database, password, query), "queue", "list")
        assert (result.status, result.err.count("\n")) == (3, 1)
        assert cause in result.err
        assert password not in result.err


@pytest.mark.parametrize(
    ("table", "command", "status"),
    [
        ("workflow_status", "workflow list", 3),
        ("workflow_output", "workflow get order-1", 0),
        ("workflow_events", "workflow get publisher-1", 0),
        ("operation_outputs", "workflow steps order-1", 0),
        ("queues", "queue list", 0),
        ("workflow_schedules", "schedule list", 0),
        ("application_versions", "app list", 0),
    ],
)
def test_a_missing_grant_is_named_and_affects_only_its_table(server, database, cli, table, command, status):
    url = oncall(server, database)
    database.execute(f"REVOKE SELECT ON {table} FROM oncall")
    try:
        result = cli("--db", url, *command.split())
        assert (result.status, table in result.err, "SELECT" in result.err) == (status, True, True)
        assert {cli("--db", url, *each.split()).status for each in READS[:7]} == {status}
    finally:
        database.execute(f"GRANT SELECT ON {table} TO oncall")


def test_through_pgbouncer_nothing_is_left_on_the_pooled_connection(server, database, cli):
    with pgbouncer(server) as url:
        pooled = database.on(url)
        before = pooled.value("SELECT pg_backend_pid()"), pooled.rows(SETTINGS)
        assert reads_everything(cli, pooled.url)
        assert cli("--db", pooled.url, "workflow", "cancel", "backlog-3", "--yes").status == 0
        assert database.status("backlog-3") == "CANCELLED"
        with inspect(pooled) as inspector:
            with pytest.raises(QueryFailed):
                inspector.db.rows(sql("SELECT 1 / 0"))
            assert (pooled.value("SELECT pg_backend_pid()"), pooled.rows(SETTINGS)) == before
            assert pooled.rows("SELECT * FROM pg_prepared_statements") == []
            with ThreadPoolExecutor() as threads:
                reading = threads.submit(inspector.db.rows, sql("SELECT pg_sleep(60)"))
                wait_for(lambda: sessions(database, "wait_event = 'PgSleep'"))
                inspector.interrupt()
            assert isinstance(reading.exception(), Cancelled)


def test_a_hot_standby_is_read_and_takes_no_actions(server, database, cli):
    with PostgresServer(standby_of=server) as standby:
        url = database.on(standby.url).url
        assert reads_everything(cli, url)
        refused = cli("--db", url, "workflow", "cancel", "backlog-1", "--yes")
        assert (refused.status, "standby" in refused.err) == (1, True)


def test_reading_goes_on_after_a_restart(server, database):
    with inspect(database) as inspector:
        before = found(inspector)
        server.stop()
        for _ in range(2):
            with pytest.raises(Unreachable, match="is Postgres running"):
                found(inspector)
        server.start()
        assert found(inspector) == before
