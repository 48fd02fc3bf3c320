"""A read-only profile protects its database however that is named, and a plan says how it was."""

import re
from pathlib import Path

import pytest

from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from tests.support import PYTHON

PROD = '[profiles.prod]\nurl = "postgres://ops:${UNSET_PASSWORD}@db.internal/shop"\nread_only = true\n'


def choose(**flags):
    return choose_connection(load_config(), **flags)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("flags", "is_protected"),
    [
        ({"db": "postgresql+psycopg://app:pw@DB.internal:5432/shop?sslmode=require"}, True),
        ({"db": "jdbc:postgresql://standby,db.internal/shop"}, True),
        ({"db": "service=live"}, True),
        ({"db": "postgres://db.internal:5433/shop"}, False),
        ({"db": "postgres://db.internal/staging"}, False),
        ({"db": "postgres://other/shop"}, False),
        ({"db": "postgres://db.internal/shop", "schema": "staging"}, False),
        ({"db": "shop.sqlite"}, False),
    ],
)
def test_protection_matches_on_server_database_and_schema(write_config, flags, is_protected):
    write_config(PROD)
    Path(".pg_service.conf").write_text("[live]\nhost=db.internal\ndbname=shop\n")
    assert ("read-only profile prod" in (choose(**flags).read_only_reason or "")) == is_protected


@pytest.mark.quick
def test_protection_matches_every_name_of_localhost(write_config):
    write_config(PROD.replace("db.internal", "localhost:6543"))
    for url in ("postgres://127.0.0.1:6543/shop", "host=/run/postgresql port=6543 dbname=shop"):
        assert choose(db=url).read_only_reason
    assert choose(db="postgres://127.0.0.1/shop").read_only_reason is None


@pytest.mark.quick
def test_a_writable_profile_does_not_make_an_overriding_url_writable(write_config):
    write_config(PROD + '[profiles.local]\nurl = "local.db"\nread_only = false\n')
    assert choose(profile="local").read_only_reason is None
    assert choose(profile="local", db="postgres://db.internal/shop").read_only_reason


def test_a_project_cannot_act_on_the_database_of_a_read_only_profile(seeded_db, write_config, cli):
    write_config(f'[profiles.prod]\nurl = "{seeded_db.url}"\nread_only = true\n')
    Path("dbos-config.yaml").write_text(f"name: shop\nsystem_database_url: {seeded_db.url}\n")
    refused = cli("workflow", "cancel", "sleeper-1", "--yes")
    assert (refused.status, "read-only profile prod" in refused.err) == (1, True)
    assert seeded_db.status("sleeper-1") == "PENDING"


def test_a_link_to_a_protected_file_is_protected(seeded, write_config):
    path = seeded(PYTHON, "sqlite").path
    write_config(f'[profiles.prod]\nurl = "{path}"\nread_only = true\n')
    Path("link.sqlite").symlink_to(path)
    assert choose(db="link.sqlite").read_only_reason


@pytest.mark.quick
def test_the_source_of_a_url_names_what_filled_it_in(monkeypatch):
    assert choose(db="postgres://db/shop").url_source is None
    monkeypatch.setenv("DBOS_SYSTEM_DATABASE_URL", "postgres:///shop")
    assert choose().url_source == "DBOS_SYSTEM_DATABASE_URL"
    monkeypatch.setenv("PGHOST", "db")
    assert choose().url_source == "DBOS_SYSTEM_DATABASE_URL, with PGHOST: db/shop"
    assert choose(db="postgres://other/shop").url_source is None


@pytest.mark.quick
def test_another_profile_of_that_database_can_act_only_if_it_says_so(write_config):
    other = '[profiles.admin]\nurl = "postgres://admin@db.internal/shop"\n'
    write_config(PROD + other)
    assert "read_only = false" in choose(profile="admin").read_only_reason
    write_config(PROD + other + "read_only = false\n")
    assert choose(profile="admin").read_only_reason is None


def test_a_plan_says_where_its_url_came_from(seeded, cli):
    url, cancel = seeded(PYTHON, "sqlite").url, ("workflow", "cancel", "sleeper-1", "--dry-run")
    Path("dbos-config.yaml").write_text(f"name: shop\nsystem_database_url: {url}\n")
    assert re.search("URL from +dbos-config.yaml\n", cli(*cancel).out)
    assert "URL from" not in cli("--db", url, *cancel).out
