"""Printed commands, pasted into bash: they reach what was diagnosed, and they help."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.config.folders import config_folder
from dbos_tui.model.scope import EVERYTHING
from dbos_tui.present.copyable_text import command_line, shell_command
from tests.support import PYTHON, LiveApp
from tests.support.failures import fork_counts, multiply
from tests.support.hostile import RAW, SHORT, hostile_id
from tests.support.operator import contents


def paste(command):
    """Its JSON. The options go before any `--`."""
    assert command.isprintable()
    script = re.sub(r"( (?:workflow|queue) \w+)", r"\1 --yes --json", command, count=1)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", script], env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def configure(text):
    config_folder().mkdir(parents=True, exist_ok=True)
    (config_folder() / "config.toml").write_text(text)


def commands(findings, code):
    return [each["remedy"]["command"] for each in findings if each["code"] == code]


def test_a_groups_command_takes_that_group_in_the_diagnosed_profile_and_scope(seeded, cli):
    staging, production = seeded(PYTHON, "sqlite"), seeded(PYTHON, "sqlite")
    for database in (staging, production):
        group = multiply(database, "order-3", 12)
        multiply(database, "order-4", 12, "other-group-")
        multiply(database, "order-3", 2, "other-app-")
        database.execute(
            "UPDATE workflow_status SET application_name = 'x' WHERE workflow_uuid LIKE 'other-app%'"
        )
    configure(
        f"default_profile = 'prod'\n[profiles.prod]\nurl = '{production.url}'\n"
        f"[profiles.staging]\nurl = '{staging.url}'"
    )
    where, before = ("--profile", "staging", "--app", "shop"), contents(production)
    (problem,) = (each for each in cli(*where, "problems", "--json").json if "bulk-1" in each["workflow_ids"])
    command = problem["remedy"]["command"]
    assert f"    {command}" in cli(*where, "problems", "--evidence").out.splitlines()

    paste(command)

    assert fork_counts(staging) == dict.fromkeys(group, 1)
    assert fork_counts(staging, "other-") == {}
    assert contents(production) == before


def test_each_groups_filter_lists_exactly_its_workflows(seeded_db, cli):
    def listed(text):
        return sorted(
            row["workflow_id"]
            for row in cli("--db", seeded_db.url, "workflow", "list", "--json", "--", text).json
        )

    groups = cli("--db", seeded_db.url, "failures", "--json").json
    assert len(groups) > 3
    for group in groups:
        assert listed(group["filter"]) == sorted(group["workflow_ids"])
        assert group["filter"] in cli("--db", seeded_db.url, "failures").out
    assert listed(f"is:failed -{groups[0]['filter']}") == sorted(
        i for g in groups[1:] for i in g["workflow_ids"]
    )


@pytest.mark.quick
def test_a_password_stays_out_of_the_command_and_is_found_again(cli, monkeypatch):
    address = "postgresql://ops@db.invalid/shop"
    url = address.replace("@", ":hunter2@")

    def password_for(db):
        return choose_connection(load_config(), db=db).target.options.get("password")

    assert password_for(address) is None
    monkeypatch.setenv("DBOS_SYSTEM_DATABASE_URL", url)
    connection = choose_connection(load_config(), schema="other")
    assert (
        command_line(connection, EVERYTHING, "problems") == f"dbos-tui --db {address} --schema=other problems"
    )
    assert password_for(address) == "hunter2"
    others = (address.replace("db.", "db2."), address.replace("ops", "ann"), f"{address}?sslmode=disable")
    assert {password_for(each) for each in others} == {None}
    monkeypatch.delenv("DBOS_SYSTEM_DATABASE_URL")
    configure(f"[profiles.prod]\nurl = '{url}'\napps = ['shop']\nread_only = true")
    assert password_for(address) == "hunter2"
    connection = choose_connection(load_config())
    assert command_line(connection, EVERYTHING, "problems") == f"dbos-tui --db {address} --read-only problems"


def test_options_that_overrode_a_profile_are_kept(seeded, cli):
    database = seeded(PYTHON, "postgres")
    database.execute("ALTER SCHEMA dbos RENAME TO other")
    configure("[profiles.prod]\nurl = 'missing.sqlite'\nschema = 'elsewhere'")
    where = ("--profile", "prod", "--db", database.url.replace("@", ":hunter2@"), "--schema", "other")
    (command,) = commands(cli(*where, "workflow", "why", "delayed-1", "--json").json["reasons"], "delayed")

    assert "hunter2" not in command
    assert paste(command.replace("WHEN", "now"))["database"] == f"{database.url}, schema other"


def test_a_hostile_id_survives_the_shell(hostile, cli):
    database = hostile("sqlite")
    out = cli("--db", database.url, "workflow", "why", hostile_id("delayed-1")).out
    (command,) = (line.strip() for line in out.splitlines() if "workflow delay" in line)

    (result,) = paste(command.removesuffix("WHEN") + "now")["results"]

    assert (result["target"], result["outcome"]) == (hostile_id("delayed-1"), "done")
    assert not RAW.search(command)


@pytest.mark.parametrize(
    "word", ["-x; $(ls)", "a'b\\n!c\n", "\x1b[2J\u202e", SHORT.replace("\0", ""), "caf\udce9", ""]
)
def test_any_text_is_quoted_as_one_shell_word(word):
    command = shell_command([], "", [word]).replace("dbos-tui", 'last() { printf %s "${@: -1}"; }; last', 1)
    assert subprocess.run(["bash", "-c", command], capture_output=True).stdout == os.fsencode(word)


def test_each_remedy_gets_its_workflow_going(empty, cli):
    database = empty(PYTHON, "postgres")

    def remedy(workflow, code):
        return commands(
            cli("--db", database.url, "workflow", "why", workflow, "--json").json["reasons"], code
        )[0]

    def follow(command):
        done = cli(*shlex.split(command)[1:], "--yes", "--json")
        assert done.status == 0, done.err
        return done.json

    with LiveApp(PYTHON, database, queues={"paused": {}, "narrow": {"concurrency": 1}}) as app:
        assert cli("--db", database.url, "queue", "pause", "paused", "--yes").status == 0
        app.enqueue("narrow", "blocker", "holder", id="holder")
        app.wait("holder", "PENDING")
        app.start("receiver", "approval", id="reader")
        app.wait_for_step("reader", "DBOS.sleep")
        moved = {
            "lost": "queue_name = 'nowhere'",
            "bare": "queue_name = NULL",
            "held": "queue_name = 'paused'",
        }
        for each in (*moved, "behind"):
            app.enqueue("narrow", "checkout", each, id=each)
        for each, change in moved.items():
            database.execute(f"UPDATE workflow_status SET {change} WHERE workflow_uuid = ?", [each])

        follow(remedy("lost", "queue-unknown"))
        follow(remedy("bare", "queue-unknown"))
        follow(remedy("held", "queue-paused"))
        follow(remedy("behind", "queue-full").replace("=N", "=2"))
        follow(remedy("reader", "waiting-message").replace("TOPIC", "approval").replace("JSON", "1"))

        going = ("lost", "bare", "held", "behind", "reader")
        assert [app.wait(each) for each in going] == ["SUCCESS"] * len(going)
