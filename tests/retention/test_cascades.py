"""A superuser's prune does the foreign keys' work by hand, and must leave what they would."""

import random
from contextlib import contextmanager

import pytest

from dbos_tui.db.writes import pruning
from dbos_tui.model.times import DAY
from tests.retention.rows import OWNERS, age, ids, rows_by_workflow
from tests.support import PYTHON
from tests.support.command import run_cli
from tests.support.operator import Operator

PRUNE = ("prune", "--older-than", "30d", "--yes")
NOTE = "BEGIN INSERT INTO dbos.audit VALUES (OLD.workflow_uuid); RETURN OLD; END"


@pytest.fixture
def database(seeded):
    return age(seeded(PYTHON, "postgres"))


@pytest.fixture
def by_hand(monkeypatch):
    calls, delete = [], pruning.delete_without_cascades
    monkeypatch.setattr(pruning, "delete_without_cascades", lambda *given: calls.append(delete(*given)))
    return calls


@contextmanager
def ordinary_role(database):
    role = f"{database.name}_app"
    database.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'pw' IN ROLE pg_read_all_data, pg_write_all_data")
    try:
        yield f"postgresql://{role}:pw@{database.url.rpartition('@')[2]}"
    finally:
        database.execute(f"DROP ROLE {role}")


def test_an_ordinary_role_leaves_the_same_rows(database, by_hand):
    twin, before = database.copy(), rows_by_workflow(database)
    with ordinary_role(twin) as url:
        assert run_cli("--db", url, *PRUNE).status == 0 and not by_hand
    assert run_cli("--db", database.url, *PRUNE).status == 0 and by_hand

    left = rows_by_workflow(database)
    assert left == rows_by_workflow(twin) and left.keys() == ids(database)
    assert {table for each in before.keys() - left.keys() for table, _ in before[each]} == OWNERS.keys()


@pytest.mark.parametrize("batch", ["3", "1000"])
def test_payloads_go_with_their_workflows_however_they_are_dated(database, by_hand, batch):
    rng = random.Random(batch)
    for table in ("workflow_input", "workflow_output"):
        database.execute_many(
            f"UPDATE {table} SET retention_timestamp = ? WHERE workflow_uuid = ?",
            [
                (row["created_at"] + rng.choice([0, 1, -1, -DAY, 99 * DAY]), row["workflow_uuid"])
                for row in database.rows("SELECT workflow_uuid, created_at FROM workflow_status ORDER BY 1")
            ],
        )
    before = rows_by_workflow(database)
    assert run_cli("--db", database.url, *PRUNE, "--batch", batch).status == 0 and by_hand
    staying = ids(database)
    assert 0 < len(staying) < len(before)
    assert rows_by_workflow(database) == {each: before[each] for each in staying}


@pytest.mark.parametrize("table", ["workflow_status", "operation_outputs", "streams"])
def test_a_trigger_of_the_users_own_still_fires(database, table):
    database.execute("CREATE TABLE audit (id text)")
    database.execute(f"CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS '{NOTE}'")
    database.execute(f"CREATE TRIGGER note AFTER DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION note()")
    owners = set(database.column(f"SELECT workflow_uuid FROM {table}"))
    assert run_cli("--db", database.url, *PRUNE).status == 0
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


def test_a_row_that_has_moved_into_anothers_place_is_not_taken_for_it(database):
    """Rewriting the table moves every row after the run has noted where each one is."""
    _, apply = Operator(database).plans("prune", older_than="30d", filter="id:order-1")
    before, asked = rows_by_workflow(database), []

    def meddle():
        asked.append(1)
        if len(asked) == 2:
            database.execute("CLUSTER workflow_status USING workflow_status_pkey")

    (result,) = apply(should_stop=meddle)
    assert rows_by_workflow(database) == before and "1 whose family changed" in result.reason
