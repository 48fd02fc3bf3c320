"""A read takes the beginning of a UUID, and an action never does."""

from tests.support.reading import add_workflows

FIRST = "3f9a01bc-1111-4222-8333-444444444444"
SECOND = "3f9a01bc-2111-4222-8333-444444444444"
ALONE = "ABCDEF01-1111-4222-8333-444444444444"


def test_only_a_read_takes_a_beginning_that_one_uuid_has(empty_db, cli):
    ids = (FIRST, SECOND, ALONE, f"{ALONE}-1", "12345678", "12345678-1111-4222-8333-444444444444")
    add_workflows(empty_db, [{"workflow_uuid": each, "status": "ENQUEUED"} for each in ids])

    def run(*words):
        return cli("--db", empty_db.url, "workflow", *words, "--json")

    for typed, meant in {"abcdef01": ALONE, "3f9a01bc-2": SECOND, "12345678": "12345678"}.items():
        assert run("get", typed).json["workflow_id"] == meant
    assert ALONE in run("why", "abcdef01").err
    assert run("diff", "abcdef01", "3f9a01bc-2").out
    several = run("get", "3f9a01bc")
    assert several.status and FIRST in several.err and SECOND in several.err
    assert run("get", "ABCDEF0").status == several.status
    assert run("cancel", "ABCDEF01", "--yes").status
    assert empty_db.column("SELECT DISTINCT status FROM workflow_status") == ["ENQUEUED"]
