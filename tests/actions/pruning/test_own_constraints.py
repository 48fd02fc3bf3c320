"""A prune leaves no row behind, needs no special role, and obeys the user's own triggers and keys."""

from contextlib import contextmanager

import pytest

from tests.actions.pruning.rows import OWNERS, age, ids, rows_by_workflow
from tests.support import PYTHON
from tests.support.command import run_cli
from tests.support.operator import Operator

PRUNE = ("prune", "--older-than", "30d", "--yes")
NOTE = "BEGIN INSERT INTO dbos.audit VALUES (OLD.workflow_uuid); RETURN OLD; END"


@pytest.fixture
def database(seeded):
    return age(seeded(PYTHON, "postgres"))


@contextmanager
def ordinary_role(database):
    role = f"{database.name}_app"
    database.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'pw' IN ROLE pg_read_all_data, pg_write_all_data")
    try:
        yield f"postgresql://{role}:pw@{database.url.rpartition('@')[2]}"
    finally:
        database.execute(f"DROP ROLE {role}")


def test_an_ordinary_role_deletes_from_every_table(database):
    before = rows_by_workflow(database)
    with ordinary_role(database) as url:
        assert run_cli("--db", url, *PRUNE, "--allow", "in-use").status == 0
    staying = ids(database)
    assert rows_by_workflow(database) == {each: before[each] for each in staying}
    assert {table for each in before.keys() - staying for table, _ in before[each]} == OWNERS.keys()


@pytest.mark.parametrize("table", ["workflow_status", "operation_outputs", "streams"])
def test_a_trigger_of_the_users_own_still_fires(database, table):
    database.execute("CREATE TABLE audit (id text)")
    database.execute(f"CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS '{NOTE}'")
    database.execute(f"CREATE TRIGGER note AFTER DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION note()")
    owners = set(database.column(f"SELECT workflow_uuid FROM {table}"))
    assert run_cli("--db", database.url, *PRUNE, "--allow", "in-use").status == 0
    assert set(database.column("SELECT id FROM audit")) == owners - ids(database) != set()


@pytest.mark.parametrize(
    ("rule", "status", "left"), [("CASCADE", 0, []), ("SET NULL", 0, [None]), ("RESTRICT", 1, ["order-1"])]
)
def test_a_foreign_key_of_the_users_own_is_obeyed(database, rule, status, left):
    database.execute(f"CREATE TABLE orders (id text REFERENCES workflow_status ON DELETE {rule})")
    database.execute("INSERT INTO orders VALUES ('order-1')")
    assert run_cli("--db", database.url, *PRUNE).status == status
    assert database.column("SELECT id FROM orders") == left
    assert ("order-1" in ids(database)) == (rule == "RESTRICT")


def test_a_row_that_reuses_a_chosen_rows_location_is_not_deleted(database):
    """Rewriting the table moves every row after the run has noted where each one is."""
    _, apply = Operator(database).plans("prune", older_than="30d", filter="id:order-1")
    before, asked = rows_by_workflow(database), []

    def meddle():
        asked.append(1)
        if len(asked) == 2:
            database.execute("CLUSTER workflow_status USING workflow_status_pkey")

    (result,) = apply(should_stop=meddle)
    assert rows_by_workflow(database) == before and "1 whose family changed" in result.reason
