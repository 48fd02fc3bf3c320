"""`stats --by attr.KEY` and `arg.PATH`, in each front end."""

import asyncio
import random
from collections import Counter

import pytest

from tests.reads.stats.generated import add, checkout, stored
from tests.support import PYTHON
from tests.support.agent import agent_on
from tests.support.reading import inspect
from tests.support.tmux import PROGRAM, Tmux

SECRET = "hunter2-hunter2"


@pytest.fixture
def shop(empty, dialect):
    """Return a database and its runs, of which those of tenant-7 fail most."""
    database, dice = empty(PYTHON, dialect), random.Random(1)
    with inspect(database) as inspector:
        runs = [checkout(dice, number, inspector.now()) for number in range(300)]
    for run in runs:
        run["order"] |= {"password": SECRET, "headers": [["Authorization", SECRET]]}
        if dice.random() < (0.7 if run["attributes"]["tenant"] == "tenant-7" else 0.1):
            run["status"] = "ERROR"
    runs[0]["attributes"], runs[1]["attributes"] = {}, {"tenant": ""}
    add(database, list(map(stored, runs)))
    return database, runs


@pytest.mark.parametrize(
    ("by", "values"),
    [
        ("attr.tenant", lambda run: [run["attributes"].get("tenant")]),
        ("arg.currency", lambda run: [run["order"]["currency"]]),
        ("arg.lines[].sku", lambda run: {line["sku"] for line in run["order"]["lines"]}),
    ],
)
def test_each_value_has_its_runs_and_the_most_failures_come_first(shop, cli, by, values):
    database, runs = shop
    rows = cli("--db", database.url, "stats", "--by", by, "--json").json
    failed = Counter(value for run in runs if run["status"] == "ERROR" for value in values(run))
    assert {row["key"]: row["count"] for row in rows} == Counter(v for run in runs for v in values(run))
    assert [row["failed"] for row in rows] == sorted((failed[row["key"]] for row in rows), reverse=True)


def test_secrets_are_masked_and_an_agent_gets_no_values(shop, cli):
    url = shop[0].url
    for by in ("arg.password", "arg.headers[][]"):
        printed = (
            cli("--db", url, "stats", "--by", by).out + cli("--db", url, "stats", "--by", by, "--json").out
        )
        assert "300" in printed and SECRET not in printed

    async def ask(how, **options):
        async with agent_on(url, **options) as agent:
            return await getattr(agent, how)("stats", by="attr.tenant")

    by_default = asyncio.run(ask("text"))
    assert "--payloads" in by_default and "tenant-" not in by_default
    assert "tenant-7" in asyncio.run(ask("text", payloads=True))
    assert "--no-payloads" in asyncio.run(ask("refusal", no_payloads=True))


def test_an_absent_field_and_an_undecodable_input_are_said(shop, cli):
    database = shop[0]
    assert "they have attr.tenant" in cli("--db", database.url, "stats", "--by", "attr.tenat").err
    assert cli("--db", database.url, "stats", "--by", "attr.").status == 2
    database.execute("UPDATE workflow_status SET inputs = '{' WHERE workflow_uuid = 'run-5'")
    result = cli("--db", database.url, "stats", "--by", "arg.currency", "--json")
    assert sum(row["count"] for row in result.json) == 299 and "left out 1 workflow" in result.err


@pytest.mark.parametrize("dialect", ["sqlite"])
def test_the_tenant_that_fails_most_is_three_keys_from_the_first_screen(shop):
    """Each key is one that the screen names before it is pressed."""
    with Tmux([*PROGRAM, "--db", shop[0].url], size=(80, 24)) as terminal:
        terminal.see("6 Stats", "checkout").press("6")
        terminal.see("b group by").press("b")
        terminal.see("attr.tenant", "enter choose").press("-l", "tenant").press("Enter")
        lines = terminal.see("FAILURES", "tenant-7").text.splitlines()
        heading = next(place for place, line in enumerate(lines) if "FAILURES" in line)
        assert "tenant-7" in lines[heading + 1]
        terminal.press("Enter").see("attr:tenant=tenant-7", "run-")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("tenant", "arg.tenant (in the input) or attr.tenant"),
        ("input.currency", "arg.currency"),
        ("verison", "mean 'version'"),
    ],
)
def test_an_unknown_grouping_is_told_how_to_name_a_field(seeded, cli, typed, advice):
    answer = cli("--db", seeded(PYTHON, "sqlite").url, "stats", "--by", typed)
    assert answer.status == 2 and advice in answer.err
