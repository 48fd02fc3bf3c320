"""docs/cli.md lists the keys of the JSON, which programs rely on."""

import re
from pathlib import Path

from tests.support import PYTHON

PAGE = Path(__file__).parent.parent.parent / "docs" / "cli.md"
OPERANDS = {
    "workflow get": "order-2",
    "workflow steps": "order-2",
    "workflow transcript": "order-2",
    "workflow report": "order-2",
    "workflow wait": "order-1",
    "workflow why": "backlog-1",
    "workflow diff": "order-2 order-2-fork",
    "workflow export": "order-2 -o order.json",
    "object get": "Cart/cart-42",
    "queue get": "payments",
    "app drain": "v1 --timeout 0",
    "workflow fork": "order-3 --yes",
}


def test_each_command_prints_the_keys_that_the_manual_lists(seeded, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    database = seeded(PYTHON, "sqlite")
    table = PAGE.read_text(encoding="utf-8").split("| Command | Keys |\n|---|---|\n")[1].split("\n\n")[0]
    listed = {command: keys for command, *keys in (re.findall("`(.*?)`", row) for row in table.splitlines())}
    assert len(listed) >= 21
    for command, keys in listed.items():
        expected = {each for key in keys for each in listed.get(key, [key])}
        words = f"{command} {OPERANDS.get(command, '')} --json".split()
        document = cli("--db", database.url, *words).json
        assert set(document[0] if isinstance(document, list) else document) == expected, command
