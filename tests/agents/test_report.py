"""`workflow report`."""

import json

import pytest
from markdown_it import MarkdownIt

from tests.support import PYTHON
from tests.support.reading import add_workflows


@pytest.fixture
def report(cli):
    def ask(database, *words):
        printed = cli("--db", database.url, "workflow", "report", *words)
        assert printed.status == 0, printed.err
        return printed.out

    return ask


def fail(database, workflow_id, error, *, child=None, step="call", name="job", given=()):
    text, tag = json.dumps(error), "portable_json"
    row = {"workflow_uuid": workflow_id, "name": name, "status": "ERROR", "error": text, "serialization": tag}
    add_workflows(database, [row | {"inputs": json.dumps({"positionalArgs": given})}])
    database.execute(
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, error, child_workflow_id,"
        " serialization) VALUES (?, 1, ?, ?, ?, ?)",
        [workflow_id, "DBOS.getResult" if child else step, text, child, tag],
    )


def test_a_report_follows_children_to_the_root_error_and_counts_similar_failures(
    recorded, report, cli, dialect
):
    database = recorded(dialect)
    stack = "\n".join(f"at frame{n} (app.js:{n})" for n in range(500))
    fail(
        database,
        "leaf",
        {"name": "Timeout", "message": "token=abc123 expired", "stack": stack},
        step="charge",
    )
    fail(database, "middle", {"name": "Wrapped", "message": "vague"}, child="leaf", name="pay")
    for each in ("top", "top-2", "top-3"):
        fail(
            database,
            each,
            {"name": "Wrapped", "message": "vague"},
            child="middle",
            given=[{"password": "pw1"}, "zebra"],
        )
    text = report(database, "top")
    assert (
        "job top: step 1, DBOS.getResult\n  pay middle: step 1, DBOS.getResult\n    job leaf: step 1, charge"
        in text
    )
    assert "Timeout: token=<masked> expired\n  at frame0" in text
    assert "2 other workflows failed in the same way." in text
    assert ("zebra" in text, "pw1" in text, "abc123" in text) == (False, False, False)
    assert '[{"password": "<string, 3 characters>"}, "<string, 5 characters>"]' in text
    full = report(database, "top", "--payloads")
    assert ("zebra" in full, "pw1" in full, "abc123" in full) == (True, False, False)
    assert len(text) < 4000
    listing = next(line for line in text.splitlines() if "workflow list" in line).split("'")[1]
    assert len(cli("--db", database.url, "workflow", "list", listing, "--json").json) == 3

    bare = report(database, "top", "--no-payloads")
    assert "Timeout" in bare
    assert not [word for word in ("zebra", "expired", "vague", "frame0") if word in bare]


def test_it_says_why_a_workflow_waits(seeded, report, cli):
    database = seeded(PYTHON, "sqlite")
    assert "is full" in report(database, "backlog-2").split("## Why it has not finished")[1]


@pytest.mark.parametrize(
    "text", ["```\n# Title\n[a](b) <b>x</b>", "` *a* ``\r````\r# T\x1b[2J", "~~~\u2028```"]
)
def test_stored_text_stays_within_code(recorded, report, text):
    database = recorded()
    fail(database, text, {"name": text, "message": text, "stack": text}, step=text, name=text, given=[text])
    fail(database, "plain", {"name": "E", "message": "m", "stack": "s"}, given=["x"])

    def outline(markdown):
        blocks = MarkdownIt().parse(markdown)
        return [(block.type, [child.type for child in block.children or ()]) for block in blocks]

    written = report(database, text)
    assert outline(written) == outline(report(database, "plain"))
    assert written.replace("\n", "").isprintable()
