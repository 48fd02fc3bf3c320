"""Which tables row security filters for the connected role, and what `app drain` makes of it."""

from contextlib import closing

import pytest

from dbos_tui.db.driver import driver_for
from dbos_tui.db.urls import parse_target
from tests.support import PYTHON

FINISHED = "USING (status = 'SUCCESS')"


@pytest.fixture(scope="module")
def database(seeded):
    database = seeded(PYTHON, "postgres")
    database.execute(f"CREATE ROLE {database.name}_reader")
    database.execute("CREATE TABLE invoices (id int)")
    database.execute(f"GRANT USAGE ON SCHEMA dbos TO {database.name}_reader")
    database.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA dbos TO {database.name}_reader")
    for table in ("workflow_status", "invoices"):
        database.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    return database


def reader_url(database, policies):
    """Replace the policies on workflow_status, and return a URL that is subject to them."""
    for name in database.column("SELECT polname FROM pg_policy"):
        database.execute(f"DROP POLICY {name} ON workflow_status")
    for number, policy in enumerate(policies):
        database.execute(f"CREATE POLICY p{number} ON workflow_status {policy}")
    return f"{database.url}?options=-crole%3D{database.name}_reader"


def filtered_tables(url):
    with closing(driver_for(parse_target(url), "test")) as driver:
        return driver.read_schema().row_security


@pytest.mark.parametrize(
    ("policies", "is_filtered"),
    [
        ([], True),
        ([FINISHED], True),
        (["USING (true)"], False),
        (["FOR SELECT USING (true)", FINISHED], False),
        (["FOR UPDATE USING (true)", FINISHED], True),
        (["TO pg_monitor USING (true)", FINISHED], True),
        (["USING (true)", f"AS RESTRICTIVE {FINISHED}"], True),
        (["USING (true)", f"AS RESTRICTIVE TO pg_monitor {FINISHED}"], False),
    ],
)
def test_a_table_is_filtered_unless_the_policies_let_every_row_through(database, policies, is_filtered):
    assert filtered_tables(reader_url(database, policies)) == ({"workflow_status"} if is_filtered else set())


def test_an_exempt_role_is_not_filtered(database):
    reader_url(database, [FINISHED])
    assert filtered_tables(database.url) == set()


def test_drain_gives_no_all_clear_when_unfinished_work_is_hidden(database, cli):
    result = cli("--db", reader_url(database, [FINISHED]), "app", "drain", "v1", "--timeout", "0", "--json")
    assert (result.status, result.out) == (1, "")
    assert "row security may hide rows of workflow_status" in result.err
