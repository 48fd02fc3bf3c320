"""A cancel queues its workflow for the archiver, where the application is seen to have one."""

from tests.support.operator import Operator


def marked(database):
    return set(database.column("SELECT workflow_uuid FROM workflow_status WHERE archive_pending IS NOT NULL"))


def test_only_the_workflows_of_an_application_that_archives_are_marked(shared_db):
    operator = Operator(shared_db)
    operator.does("workflow cancel shop-blocker")
    assert marked(shared_db) == set()
    mark = (
        "UPDATE workflow_status SET archive_pending = TRUE WHERE workflow_uuid IN ('shop-1', 'unclaimed-2')"
    )
    shared_db.execute(mark)
    operator.does("workflow cancel shop-waiting reports-1 unclaimed-1")
    assert marked(shared_db) == {"shop-1", "unclaimed-2", "shop-waiting"}
    operator.does("workflow resume shop-waiting")
    assert marked(shared_db) == {"shop-1", "unclaimed-2"}
