import os
import random
import subprocess
import sys
import traceback
from pathlib import Path
from urllib.parse import quote

import pytest
from psycopg.conninfo import conninfo_to_dict

from dbos_tui.db.urls import MAX_URL_LENGTH, parse_target
from dbos_tui.model.errors import UsageError

SHOP = {"user": "ops", "password": "pw", "host": "db", "port": "5433", "dbname": "shop"}


@pytest.fixture(autouse=True)
def no_libpq_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    [
        "postgres://ops:pw@db:5433/shop",
        "postgresql+psycopg://ops:pw@db:5433/shop",
        "cockroachdb+psycopg://ops:pw@db:5433/shop/",
        " 'POSTGRESQL://ops:pw@db:5433/shop'\r\n",
        '"postgres://ops:pw@db:5433/shop?pgbouncer=true&schema=public&pool_max_conns=4"',
        "jdbc:postgresql://db:5433/shop?user=ops&password=pw&currentSchema=app&prepareThreshold=0",
        "host=db port = 5433 user=ops password='pw' dbname=shop search_path=app",
    ],
)
def test_every_spelling_names_the_same_database(text):
    target = parse_target(text)
    assert target.options == SHOP
    assert (target.address, target.label) == ("postgresql://ops@db:5433/shop", "db:5433/shop")
    assert target.schema == "dbos"


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    [
        "postgresql://",
        "postgresql:///shop?host=/var/run/postgresql&port=5433",
        "postgresql://%2Fvar%2Frun/shop",
        "postgresql://ops@[::1]:5433/my%20shop",
        "postgresql://a:1,b:2/shop?target_session_attrs=any",
        "postgresql://db/shop?user=me@corp&password=p@ss+1&ssl=true",
        "postgresql://me%40corp:p%2F%25@db/shop?options=-c%20a%3Db&sslpassword=key",
        r"host=/tmp password='a \'b\' \\' dbname=a\ b",
        "host='' dbname=shop",
    ],
)
def test_parsing_agrees_with_libpq_and_the_shown_address_parses_the_same(text):
    target = parse_target(text)
    assert target.options == conninfo_to_dict(text)
    public = {key: value for key, value in target.options.items() if "password" not in key}
    assert parse_target(target.address).options == conninfo_to_dict(target.address) == public


@pytest.mark.quick
@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("ssl", {"sslmode": "verify-full"}),
        ("ssl=true", {"sslmode": "verify-full"}),
        ("ssl=true&sslmode=require", {"sslmode": "require"}),
        ("ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", {"sslmode": "require"}),
        ("ssl=false", {"sslmode": "prefer"}),
        ("targetServerType=primary", {"target_session_attrs": "primary"}),
        ("targetServerType=secondary", {"target_session_attrs": "standby"}),
        ("targetServerType=preferSecondary", {"target_session_attrs": "prefer-standby"}),
        ("loadBalanceHosts=true", {"load_balance_hosts": "random"}),
        ("sslmode=verify-full&ssl=true", {"sslmode": "verify-full"}),
        ("sslmode=no-verify", {"sslmode": "require"}),
        ("ApplicationName=my+app&connectTimeout=3", {"application_name": "my app", "connect_timeout": "3"}),
        ("unix_sock=/run/pg/.s.PGSQL.5433", {"host": "/run/pg", "port": "5433"}),
    ],
)
def test_driver_parameters_are_translated(query, options):
    assert parse_target(f"jdbc:postgresql://?{query}").options == options


@pytest.mark.quick
@pytest.mark.parametrize("password", ["p@ss", "pa/ss", "pa?ss", "pa#ss", "a:b c", "100%sure", "[é]&=+"])
def test_unambiguous_unencoded_passwords_work(password):
    assert parse_target(f"postgres://ops:{password}@db:5433/shop").options == SHOP | {"password": password}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("  ", "empty"),
        ("postgres://ops:12/34@db/shop", "ambiguous.*percent-encode"),
        ("postgres://ops:p@ss/word@db/shop", "ambiguous.*percent-encode"),
        ("postgres://ops:%ab@db/shop", "percent-encode"),
        ("postgres://ops:a%00@db/shop", "NUL"),
        ("postgres://ops:secret/shop", "HOST:PORT"),
        ("postgres://db:99999/shop", "port"),
        ("postgres://db/shop?sslmod=require", "did you mean sslmode"),
        ("jdbc:postgresql://db/shop?targetServerType=main", "targetServerType is not one of"),
        ("postgres://db/shop?sslmode=yes", "verify-full"),
        ("postgres://db/shop?connect_timeout=soon", "seconds"),
        ("postgres://db/shop?password=a&b", "percent-encode"),
        ("postgres://db/shop&password=secret", "inside its dbname"),
        ("host=db user= password=secret", "inside its user"),
        ("host=db password=two words", "single quotes"),
        ("DATABASE_URL=postgres://ops:pw@db/shop", "no libpq keyword"),
        ("mysql://ops:pw@db/shop", "not a Postgres or SQLite"),
        ("ops:pw@db/shop", "not a Postgres or SQLite"),
        ("localhost:5432/shop", "not a Postgres or SQLite"),
        ("sqlite://", "names no file"),
        ("sqlite:///:memory:", "memory"),
        ("sqlite+pysqlcipher://:key@/a.db", "no user"),
        ("x" * (MAX_URL_LENGTH + 1), "longer"),
    ],
    ids=lambda value: value[:40],
)
def test_an_invalid_url_gets_an_error_that_names_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_target(text)


@pytest.mark.quick
def test_schema_takes_any_legal_name():
    assert parse_target("postgres://db", 'My "odd" schema').schema == 'My "odd" schema'
    for name in ("", "é" * 32):
        with pytest.raises(UsageError, match="63 bytes"):
            parse_target("postgres://db", name)


@pytest.mark.quick
def test_libpq_variables_are_shown_but_not_copied_into_the_options(monkeypatch):
    monkeypatch.setenv("PGHOST", "replica")
    monkeypatch.setenv("PGDATABASE", "shop")
    monkeypatch.setenv("PGPASSWORD", "pw")
    target = parse_target("postgresql://")
    assert (target.options, target.address, target.label) == ({}, "postgresql://replica/shop", "replica/shop")
    assert parse_target("postgresql://db").label == "db/shop"


PIECES = ["Zq1", "Xj2", "Qv3", "7391"]


def random_password(rng):
    return "".join(piece + "".join(rng.choices("@/?#:&=% ,'\\[]", k=rng.randint(0, 2))) for piece in PIECES)


@pytest.mark.quick
def test_a_password_is_read_whole_or_refused_and_never_shown():
    rng = random.Random(1)
    for _ in range(1500):
        rng.shuffle(PIECES)
        password = random_password(rng)
        encoded = parse_target(f"postgres://ops:{quote(password, '')}@db:5433/shop")
        assert encoded.options == SHOP | {"password": password}
        try:
            target = parse_target(f"postgres://ops:{password}@db:5433/shop")
        except UsageError as error:
            assert "percent-encode" in str(error)
        else:
            assert target.address == "postgresql://ops@db:5433/shop"
            assert "%" in password or target.options["password"] == password


@pytest.mark.quick
def test_no_error_quotes_a_broken_url():
    rng = random.Random(2)
    forms = ["postgres://ops:{}@db/shop", "jdbc:postgresql://db/shop?password={}", "host=db password={}"]
    refused = 0
    for _ in range(1500):
        characters = list(rng.choice(forms).format(random_password(rng)))
        for _ in range(rng.randint(1, 3)):
            characters[rng.randrange(len(characters))] = rng.choice(["", *"@/:?\n\0\udc80 '="])
        try:
            parse_target("".join(characters))
        except UsageError as error:
            refused += 1
            assert "\n" not in str(error)
            assert not any(piece in "".join(traceback.format_exception(error, limit=0)) for piece in PIECES)
    assert refused > 500


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    [
        "my app.db",
        "~/my app.db",
        "{folder}/my app.db",
        "sqlite:my app.db",
        "sqlite3:./my%20app.db?_pragma=busy_timeout(5000)",
        "sqlite://my app.db",
        "sqlite:///my app.db",
        "sqlite:///~/my app.db",
        "sqlite:{folder}/my app.db",
        "sqlite://{folder}/my app.db",
        "sqlite+pysqlite:///{folder}/my app.db",
        "sqlite:///file:my app.db?mode=ro&uri=true",
        "file://{folder}/my%20app.db",
        "jdbc:sqlite:my app.db",
    ],
)
def test_every_spelling_names_the_same_file(text, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my app.db").touch()
    assert parse_target(text.format(folder=tmp_path), base=tmp_path).path == tmp_path / "my app.db"


@pytest.mark.quick
def test_the_address_of_an_odd_file_name_parses_to_the_same_file(tmp_path):
    file = tmp_path / "a%20b?c@d.db"
    file.touch()
    assert parse_target(parse_target(str(file)).address).path == file


@pytest.mark.quick
def test_an_absent_file_is_relative_to_the_current_folder_and_is_not_created(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert parse_target("sqlite:///absent.db").path == Path.cwd() / "absent.db"
    assert not list(tmp_path.iterdir())


def test_sqlite_does_not_load_the_postgres_driver():
    code = "import sys, dbos_tui.db.urls as u; u.parse_target('a.db'); print('psycopg' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
