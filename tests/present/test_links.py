"""`[links]`, on the command line and in a real terminal."""

import json
import os
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support import PYTHON, wait_for
from tests.support.reading import add_workflows
from tests.support.tmux import PROGRAM, Tmux

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
AWKWARD = "a&b=c#d/../{name} é\x1b]8;;\x07$(x)"


@pytest.fixture
def database(seeded):
    path = Path(os.environ["XDG_CONFIG_HOME"], "dbos-tui", "config.toml")
    path.parent.mkdir(parents=True)
    path.write_text(
        '[links]\nlogs = "https://logs.example/?q={workflow_id}&n={name}&from={from_ms}&to={to_ms}"\n'
        'trace = "https://traces.example/{trace_id}"\n'
    )
    return seeded(PYTHON, "sqlite")


def links(cli, database, workflow_id):
    return cli("--db", database.url, "workflow", "get", workflow_id, "--json").json["links"]


def test_stored_text_stays_inside_its_parameter(database, cli):
    add_workflows(database, [{"workflow_uuid": AWKWARD, "name": AWKWARD, "status": "PENDING"}])
    url = links(cli, database, AWKWARD)["logs"]
    query = parse_qs(urlsplit(url).query)
    assert url.isascii() and url.isprintable() and query["q"] == query["n"] == [AWKWARD]


def test_the_period_covers_the_run_and_a_trace_needs_its_id(database, cli):
    found = links(cli, database, "order-1")
    query = parse_qs(urlsplit(found["logs"]).query)
    ended = database.value("SELECT completed_at FROM workflow_status WHERE workflow_uuid = 'order-1'")
    assert int(query["from"][0]) < ended < int(query["to"][0]) and "trace" not in found
    carrier = json.dumps({"dbos.otelContext": {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}})
    database.execute("UPDATE workflow_status SET attributes = ? WHERE workflow_uuid = 'order-1'", [carrier])
    assert links(cli, database, "order-1")["trace"] == f"https://traces.example/{TRACE}"


def test_a_terminal_gets_the_whole_link_to_click_or_copy(database, cli):
    url = links(cli, database, "order-1")["logs"]
    with Tmux([*PROGRAM, "--db", database.url, "--open", "order-1"]) as terminal:
        terminal.see("reserve").press("Left").see("https://logs.example", "lacks a value")
        assert f";{url}\x1b\\" in terminal.written
        terminal.press("Tab").see("copy link").press("Enter")
        assert wait_for(lambda: terminal.clipboard) == url
