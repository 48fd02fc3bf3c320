"""A role whose rows are filtered by row security is told so on every read, and never gets an all-clear."""

import pytest

from dbos_tui.reads.catalog import all_reads
from tests.support import PYTHON
from tests.support.agent import agent_on

NOTE = "row security may hide rows of"
OPERANDS = {
    "workflow_id": "order-1",
    "left_id": "order-1",
    "right_id": "order-1",
    "filter": "status:success",
    "queue": "payments",
    "object": "Cart/cart-42",
    "name": "payments",
    "version": "v1",
}


def filtered_url(database, table, policy):
    """Return the URL of a role that may read and write everything, but sees only these rows of one table."""
    role = f"{database.name}_tenant"
    database.execute(f"CREATE ROLE {role} IN ROLE pg_read_all_data, pg_write_all_data")
    database.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    database.execute(f"CREATE POLICY tenant ON {table} USING ({policy})")
    return f"{database.url}?options=-crole%3D{role}"


@pytest.fixture(scope="module")
def database(seeded):
    return seeded(PYTHON, "postgres")


@pytest.fixture(scope="module")
def url(database):
    return filtered_url(database, "workflow_status", "status = 'SUCCESS'")


@pytest.mark.parametrize("read", all_reads(), ids=lambda read: read.name)
def test_every_read_says_that_rows_may_be_hidden(read, url, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    operands = [OPERANDS[p.name] for p in read.params if p.positional and p.name in OPERANDS]
    operands += ["-o", "saved.json"] * (read.name == "workflow export")
    assert cli("--db", url, *read.words, *operands).err.count(NOTE) == 1


async def test_mcp_reads_and_plans_say_that_rows_may_be_hidden(url):
    async with agent_on(url) as agent:
        assert NOTE in await agent.text("problems")
        assert NOTE in await agent.text("workflow_retry", filter="status:error")


def test_not_found_says_that_the_workflow_may_be_hidden(url, cli):
    result = cli("--db", url, "workflow", "get", "order-3")
    assert result.status == 1 and NOTE in result.err


def test_a_report_says_that_rows_may_be_hidden(url, cli):
    assert NOTE in cli("--db", url, "workflow", "report", "order-1").out


def test_problems_does_not_report_health_when_rows_are_hidden(empty, cli):
    database = empty(PYTHON, "postgres")
    assert cli("--db", database.url, "problems", "--check").status == 0
    url = filtered_url(database, "workflow_status", "status = 'SUCCESS'")
    assert cli("--db", url, "problems", "--check").status == 1
    assert "Healthy" not in cli("--db", url, "problems").out
    assert cli("--db", url, "app", "drain", "v1", "--timeout", "0").status == 1
    lines = cli("--db", url, "metrics").out.splitlines()
    assert {line.split()[-1] for line in lines if line.startswith("dbos_check_complete")} == {"0.0"}


def test_the_rows_of_hidden_workflows_are_not_counted_as_orphans(url, cli):
    found = cli("--db", url, "storage", "--json").json
    assert found["orphans"]["rows"] is None
    assert {table["orphan_rows"] for table in found["tables"]} == {None}
    assert "not known" in cli("--db", url, "storage").out


@pytest.mark.parametrize("table", ["workflow_status", "operation_outputs"])
def test_prune_deletes_nothing_when_rows_are_hidden(table, seeded, cli):
    """Hidden steps count too, since they can hold the ID of a workflow that is still needed."""
    database = seeded(PYTHON, "postgres")
    url = filtered_url(database, table, "workflow_uuid = 'order-1'")

    def counts():
        return [database.column(f"SELECT count(*) FROM {each}") for each in database.tables()]

    before = counts()
    for flags in (["--orphans"], ["--older-than", "1s"]):
        result = cli("--db", url, "prune", *flags, "--yes")
        assert result.status == 1 and "cannot tell what is safe to delete" in result.err
    assert counts() == before
