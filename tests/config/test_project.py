from pathlib import Path

import pytest

from dbos_tui.config.files import PROJECT_FILE, read_settings_file
from dbos_tui.config.project import Project
from dbos_tui.model.errors import UsageError

pytestmark = pytest.mark.quick


def target(text, *, schema=None, files=None):
    for name, content in {"dbos-config.yaml": text, **(files or {})}.items():
        Path(name).write_bytes(content.encode())
    return Project(Path(), read_settings_file(Path(PROJECT_FILE))).target(schema)


@pytest.mark.parametrize(
    ("text", "files", "address"),
    [
        ("system_database_url: postgres://${DB_HOST}/sys\ndatabase_url: x", {}, "postgresql://db/sys"),
        ("\ufeffsystem_database_url: postgres://db/sys\r\nenv: [${UNSET}]\r\n", {}, "postgresql://db/sys"),
        ("database_url: postgres://db/shop?user=ops", {}, "postgresql://ops@db/shop_dbos_sys"),
        ("database_url: postgres://$DB_HOST/shop", {"go.mod": ""}, "postgresql://db/shop"),
        ("language: go\ndatabase_url: postgres://${DB_HOST}/shop", {}, "postgresql://db/shop"),
        ("name: My-Shop\nlanguage: node", {}, "postgresql://postgres@localhost:5432/my_shop_dbos_sys"),
        (
            "database: {hostname: db, port: 6, username: ops, app_db_name: a}",
            {},
            "postgresql://ops@db:6/a_dbos_sys",
        ),
        ("database: {sys_db_name: sys}\ndatabase_url: postgres://db/shop", {}, "postgresql://db/sys"),
        ("system_database_url: ${URL}", {".env": "URL=postgres://file/sys"}, "postgresql://file/sys"),
        ("system_database_url: postgres://${DB_HOST}/sys", {".env": "DB_HOST=file"}, "postgresql://db/sys"),
        ("language: go\ndatabase_url: $URL", {".env": "URL=postgres://file/sys"}, "postgresql://file/sys"),
        (
            "system_database_url: ${URL}\nenv: {KEY: ${KEY}}",
            {".env": '\ufeffexport URL = "postgres://${DB_HOST}/sys" # ours\r\nKEY="a: [\r\nb"\r\n'},
            "postgresql://db/sys",
        ),
        ("", {"package.json": '{"name": "1-shop"}'}, "postgresql://postgres@localhost:5432/_1_shop_dbos_sys"),
    ],
)
def test_each_sdk_finds_its_database(monkeypatch, text, files, address):
    monkeypatch.setenv("DB_HOST", "db")
    assert target(text, files=files).address == address


def test_python_defaults_to_sqlite_when_the_variable_is_unset():
    found = target("name: 9 My-Shop\nsystem_database_url: ${UNSET}", files={"pyproject.toml": ""})
    assert found.path == Path.cwd() / "_9_my_shop.sqlite"


def test_a_database_block_with_only_migrations_names_no_server():
    assert target("name: shop\ndatabase:\n  migrate: [alembic upgrade head]").label == "shop.sqlite"


def test_a_virtual_environment_named_dotenv_is_ignored():
    Path(".env").mkdir()
    assert target("name: shop\nsystem_database_url: ${UNSET}").label == "shop.sqlite"


def test_the_typescript_default_follows_libpq_variables(monkeypatch):
    assert target("name: shop\nlanguage: node").options["password"] == "dbos"
    monkeypatch.setenv("PGHOST", "/run/pg")
    monkeypatch.setenv("PGPASSWORD", "a&b @/%")
    options = target("name: shop\nlanguage: node").options
    assert (options["host"], options["password"]) == ("/run/pg", "a&b @/%")


def test_the_flag_outranks_the_schema_in_the_file():
    text = "system_database_url: postgres://db/sys\nsystem_database_schema_name: flows"
    assert (target(text).schema, target(text, schema="other").schema) == ("flows", "other")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: shop\nsystem_database_url: postgres://ops:hunter2: @db", "line 2"),
        ("system_database_url: postgres://ops:hunter2/sys", "HOST:PORT"),
        ("system_database_url: [hunter2]", "system_database_url must be text"),
        ("name: !!python/name:os.getcwd", "line 1"),
        ("since: 2026-13-01", "not valid YAML"),
        ("- hunter2", "expected lines"),
        ("name:\xa0shop\nlanguage: python", "no-break space in line 1"),
        ("\nsystem_database_url:\xa0postgres://ops:hunter2@db/sys", "no-break space in line 2"),
        ("language: go\ndatabase_url: ${UNSET}", "no default.*UNSET is not set"),
        ("", "nor name"),
    ],
)
def test_a_mistake_is_named_without_the_password(text, cause):
    with pytest.raises(UsageError, match=f"^dbos-config.yaml: .*{cause}") as caught:
        target(text)
    assert "hunter2" not in str(caught.value)
