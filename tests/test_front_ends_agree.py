"""The TUI, the command line and MCP, asked the same questions of the same database."""

import asyncio
import json
import re

import pytest

from dbos_tui.reads.catalog import read_named
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.views.panes.tab_bar import TabBar
from tests.support import PYTHON
from tests.support.agent import agent_on
from tests.support.command import MOVING_KEYS
from tests.support.reading import add_workflows
from tests.tui.driver import Tui

LISTINGS = {"app list": "1", "workflow list": "2", "queue list": "3", "schedule list": "4", "problems": "5"}
_PASSING_TIME = re.compile(r"\b\d+(\.\d+)?(ms|s|m|h|d)( \d+[smh])?\b")


def steady(document):
    """Return the document without the values that change from one second to the next."""
    if isinstance(document, dict):
        return {key: steady(value) for key, value in document.items() if key not in MOVING_KEYS}
    if isinstance(document, list | tuple):
        return list(map(steady, document))
    return _PASSING_TIME.sub("<time>", document) if isinstance(document, str) else document


def agreed(cli, url, app, name, *operands, **arguments):
    """Assert that the command line and MCP give the same answer to a read, and return its JSON and notes."""

    async def ask():
        async with agent_on(url, payloads=True, apps=app and [app]) as agent:
            return await agent.ask(name.replace(" ", "_"), **arguments)

    words = ["--db", url, *(["--app", app] if app else []), *name.split(), *operands]
    printed, served = cli(*words, "--json"), asyncio.run(ask())
    assert steady(served.get("rows", served.get("result"))) == steady(printed.json), name
    notes = [line.removeprefix("dbos-tui: ") for line in printed.err.splitlines()]
    assert set(steady(notes)) <= {steady(note["text"]) for note in served["notes"]}, name
    return steady(printed.json), notes


def as_printed(name, rows):
    return steady(json.loads(json.dumps(list(map(read_named(name).shape.json, rows)))))


def compare_listings(cli, url, app=None):
    """Assert that all three front ends show the same rows and notes in each listing, and return the notes."""
    shown = []
    with Tui(url, size=(200, 60), apps=app and [app]) as tui:
        for name, key in LISTINGS.items():
            rows, notes = agreed(cli, url, app, name)
            tui.press(key)
            if name == "problems":
                feed = tui.screen.query_one(TabBar).feed
                found = tui.until(lambda feed=feed: feed.found) and feed.found
                assert as_printed(name, found.rows) == rows
                assert as_printed("failures", found.failures.groups) == agreed(cli, url, app, "failures")[0]
            else:
                # The applications pane is where a scope is chosen, so it also lists those outside it.
                listed = [
                    row
                    for row in tui.table.rows
                    if name != "app list" or tui.session.scope.includes(row.name)
                ]
                assert as_printed(name, listed) == rows, name
            for note in notes:
                assert sentence(note)[1:-1] in tui.words, (name, tui.text)
            shown += notes
    return shown


def test_listings_agree_within_a_scope(shared, cli):
    compare_listings(cli, shared("postgres").url, "shop")


def test_listings_agree_when_tables_are_missing(seeded, cli):
    assert any(
        "has no queues table" in note for note in compare_listings(cli, seeded("python-2.0.0", "sqlite").url)
    )


def test_listings_agree_on_an_export(seeded, cli, tmp_path):
    file = str(tmp_path / "failure.json")
    cli("--db", seeded(PYTHON, "sqlite").url, "workflow", "export", "parent-2", "--children", "-o", file)
    assert any("an export holds no" in note for note in compare_listings(cli, file))


@pytest.mark.parametrize(("workflow_id", "says"), [("backlog-2", "is full"), ("long", "step 149, last")])
def test_the_front_ends_agree_on_one_workflow(seeded, cli, workflow_id, says):
    database = seeded(PYTHON, "sqlite")
    error = json.dumps({"name": "Late", "message": "it broke"})
    add_workflows(
        database,
        [{"workflow_uuid": "long", "status": "ERROR", "error": error, "serialization": "portable_json"}],
    )
    database.execute_many(
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, error, serialization)"
        " VALUES ('long', ?, ?, ?, 'portable_json')",
        [(n, "last" if n == 149 else "step", error if n in (3, 149) else None) for n in range(150)],
    )
    asked = {
        verb: agreed(cli, database.url, None, f"workflow {verb}", workflow_id, workflow_id=workflow_id)[0]
        for verb in ("get", "why")
    }
    assert says in asked["why"]["verdict"]
    with Tui(database.url, size=(200, 60), open=workflow_id) as tui:
        tui.see(says, asked["get"]["status"])
