"""Lists of IDs reach either database unchanged, in one round trip on Postgres."""

from tests.support.reading import add_workflows, inspect

SELECT = "SELECT workflow_uuid AS id FROM @workflow_status WHERE workflow_uuid {in_ids}"


def found(db, ids):
    return sorted(row["id"] for row in db.query_ids(SELECT, ids))


def test_ids_with_any_characters_find_exactly_their_workflows(empty_db):
    ids = ["", "a", "007", "7", "null", "it's", 'a"b', "a\\", "a\nb", "\x1b[2J", "{x}", "%", "é😀", "$.a"]
    ids += ["a\0b"] if empty_db.dialect == "sqlite" else []
    add_workflows(empty_db, [{"workflow_uuid": each} for each in ids])
    with inspect(empty_db) as inspector:
        assert found(inspector.db, []) == found(inspector.db, ["a\0c", "absent"]) == []
        for each in ids:
            assert found(inspector.db, [each]) == found(inspector.db, [each, "absent"]) == [each]


def test_thousands_of_ids_cost_one_round_trip_on_postgres(empty_db):
    ids = [f"w{number:04}" for number in range(2_500)]
    add_workflows(empty_db, [{"workflow_uuid": each} for each in ids])
    with inspect(empty_db) as inspector:
        inspector.now()
        run, trips = inspector.db.driver.run, []
        inspector.db.driver.run = lambda statements: trips.append(len(statements)) or run(statements)
        assert found(inspector.db, ids) == ids
    assert trips == ([13] if empty_db.dialect == "postgres" else [1] * 13)
