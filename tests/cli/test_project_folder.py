"""With no --db, in a project's folder: what opens, and what is said about it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from dbos_tui.config.folders import config_folder
from tests.support import PYTHON


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_unset_variable_is_named_whether_or_not_the_default_exists(cli, seeded):
    database = seeded(PYTHON, "sqlite")
    Path("dbos-config.yaml").write_text("name: shop\nlanguage: python\nsystem_database_url: ${SHOP_URL}")
    missing = cli("workflow", "list")
    assert (missing.status, missing.err.count("\n")) == (3, 1)
    assert "the SDK's default for dbos-config.yaml; SHOP_URL is not set" in missing.err

    shutil.copy(database.path, "shop.sqlite")
    opened = cli("workflow", "list", "--json")
    assert opened.json
    assert "opening shop.sqlite" in opened.err and "SHOP_URL is not set" in opened.err

    Path(".env").write_text(f"SHOP_URL={database.url}")
    assert cli("workflow", "get", "order-1").err == ""
    Path(".env").write_text("SHOP_URL=gone.sqlite")
    assert "comes from dbos-config.yaml, with SHOP_URL from .env" in cli("workflow", "list").err


def test_a_leftover_default_file_says_that_dotenv_names_another_database(cli, seeded):
    Path("dbos-config.yaml").write_text("name: shop\nlanguage: python")
    shutil.copy(seeded(PYTHON, "sqlite").path, "shop.sqlite")
    Path(".env").write_text("DBOS_SYSTEM_DATABASE_URL=sqlite:///elsewhere.sqlite")
    opened = cli("workflow", "get", "order-1")
    assert (opened.status, opened.err) == (
        0,
        "dbos-tui: opening shop.sqlite, from the SDK's default for dbos-config.yaml;"
        " DBOS_SYSTEM_DATABASE_URL in .env names another database, which --db would open\n",
    )
    for harmless in (b"DBOS_SYSTEM_DATABASE_URL=sqlite:///shop.sqlite", b"OTHER=1", b"\xff\xff"):
        Path(".env").write_bytes(harmless)
        assert cli("workflow", "get", "order-1").err == ""


def test_the_old_database_block_opens_its_server(cli, seeded, monkeypatch):
    database = seeded(PYTHON, "postgres")
    server = urlsplit(database.url)
    monkeypatch.setenv("SHOP_PORT", str(server.port))
    parts = f"hostname: {server.hostname}, port: ${{SHOP_PORT}}, username: {server.username}"
    password = f", password: '{server.password}'" if server.password else ""
    Path("dbos-config.yaml").write_text(f"database: {{{parts}{password}, sys_db_name: {database.name}}}")

    assert cli("workflow", "get", "order-1", "--json").json["status"] == "SUCCESS"


def test_bash_completes_commands_flags_and_profiles(cli):
    config_folder().mkdir(parents=True)
    (config_folder() / "config.toml").write_text('[profiles.staging]\nurl = "a.db"')
    lines = ("dbos-tui workflow ret", "dbos-tui workflow retry --try", "dbos-tui queue list --profile s")
    script = cli("completion", "bash").out + "".join(
        f"\nCOMP_LINE='{line}' COMP_POINT={len(line)} _python_argcomplete dbos-tui; echo ${{COMPREPLY[@]}}"
        for line in lines
    )
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", script], env={**os.environ, "PATH": path}, capture_output=True, text=True
    )

    assert done.stdout.split() == ["retry", "--try-one", "staging"], done.stderr
    assert "compdef" in cli("completion", "zsh").out
    assert "complete --command dbos-tui" in cli("completion", "fish").out
