from pathlib import Path

import pytest

from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.config.folders import config_folder
from dbos_tui.model.errors import UsageError

pytestmark = pytest.mark.quick

LOCAL = '[profiles.local]\nurl = "local.db"\n'
PROD = """
[profiles.prod]
url = "postgres://ops:${PROD_PASSWORD}@prod/shop"
schema = "flows"
apps = ["shop"]
read_only = true
color = "red"
"""


def choose(**flags):
    return choose_connection(load_config(), **flags)


def test_each_source_outranks_the_one_before(write_config, monkeypatch):
    with pytest.raises(UsageError, match=r"--db URL.*config\.toml.*--demo"):
        choose()
    write_config(LOCAL)
    assert choose().target.path == config_folder() / "local.db"
    write_config(LOCAL + PROD)
    assert choose() is None
    write_config('default_profile = "local"\n' + LOCAL + PROD)
    assert choose().profile == "local"
    Path("dbos-config.yaml").write_text("name: shop")
    assert (choose().target.label, choose().apps, choose().profile) == ("shop.sqlite", (), None)
    monkeypatch.setenv("DBOS_SYSTEM_DATABASE_URL", "postgres://env/shop")
    assert choose().target.label == "env/shop"
    assert choose(profile="local").target.label == "local.db"
    assert choose(db="postgres://flag/shop").target.label == "flag/shop"


def test_a_profile_needs_its_variables_only_when_used(write_config, monkeypatch):
    write_config(LOCAL + PROD)
    assert choose(profile="local").read_only_reason is None
    with pytest.raises(UsageError, match=r"Profile prod.*PROD_PASSWORD"):
        choose(profile="prod")
    monkeypatch.setenv("PROD_PASSWORD", "p@ss")
    prod = choose(profile="prod")
    assert (prod.target.options["password"], prod.target.schema) == ("p@ss", "flows")
    assert (prod.apps, prod.color, prod.read_only_reason) == (("shop",), "red", "profile prod is read-only")


def test_flags_override_a_profile_but_cannot_make_it_writable(write_config):
    write_config(LOCAL + PROD)
    chosen = choose(profile="prod", db="postgres://replica/shop", schema="other", apps=["billing"])
    assert (chosen.target.label, chosen.target.schema, chosen.apps) == ("replica/shop", "other", ("billing",))
    assert chosen.read_only_reason == "profile prod is read-only"
    assert choose(profile="local", read_only=True).read_only_reason == "started with --read-only"
    assert choose(db="a.db", read_only=True).read_only_reason == "started with --read-only"


def test_a_bad_url_source_is_reported_and_not_skipped(write_config, monkeypatch):
    write_config(LOCAL)
    with pytest.raises(UsageError, match="did you mean local"):
        choose(profile="locl")
    with pytest.raises(UsageError, match="empty"):
        choose(db="")
    monkeypatch.setenv("DBOS_SYSTEM_DATABASE_URL", "mysql://db/shop")
    with pytest.raises(UsageError, match=r"^DBOS_SYSTEM_DATABASE_URL: "):
        choose()


def test_the_jdbc_variable_ranks_last(write_config, monkeypatch):
    monkeypatch.setenv("DBOS_SYSTEM_JDBC_URL", "jdbc:postgresql://java:5433/ledger")
    assert choose().target.label == "java:5433/ledger"
    write_config(LOCAL)
    assert choose().profile == "local"
    write_config(LOCAL + PROD)
    assert choose() is None


def test_the_variable_in_dotenv_is_the_last_resort_and_fills_no_profile(write_config, monkeypatch):
    Path(".env").write_text("DBOS_SYSTEM_DATABASE_URL=postgres://file/shop\nPROD_PASSWORD=hunter2")
    assert (choose().target.label, choose().origin) == ("file/shop", "DBOS_SYSTEM_DATABASE_URL in .env")
    monkeypatch.setenv("DBOS_SYSTEM_JDBC_URL", "jdbc:postgresql://java/ledger")
    assert choose().target.label == "java/ledger"
    Path("dbos-config.yaml").write_text("name: shop")
    assert choose().target.label == "file/shop"
    Path("shop.sqlite").touch()
    assert choose().target.label == "shop.sqlite"
    Path("dbos-config.yaml").unlink()
    write_config(PROD)
    with pytest.raises(UsageError, match=r"Profile prod.*PROD_PASSWORD"):
        choose()


def test_the_files_schema_holds_for_a_url_from_the_environment(monkeypatch):
    monkeypatch.setenv("DBOS_SYSTEM_DATABASE_URL", "postgres://env/shop")
    Path("dbos-config.yaml").write_text("system_database_schema_name: flows")
    assert (choose().target.schema, choose(schema="other").target.schema) == ("flows", "other")
    Path("dbos-config.yaml").write_text("a: b: c")
    assert "default schema is assumed, because of dbos-config.yaml: not valid YAML" in choose().warning
