"""A page of `workflow_steps` does not read the steps of earlier pages again."""

from dbos_tui.db.queries.steps import listing
from tests.support.agent import agent_on
from tests.support.large import add_steps


async def test_each_page_begins_reading_where_the_last_one_ended(empty_db, monkeypatch):
    add_steps(empty_db, "long", 600, 300)
    read, step_from_row = [], listing.step_from_row
    monkeypatch.setattr(
        listing, "step_from_row", lambda row: read.append(row["function_id"]) or step_from_row(row)
    )
    seen, cursor, pages = [], {}, 0
    async with agent_on(empty_db.url) as agent:
        while cursor is not None:
            read.clear()
            page = await agent.ask("workflow_steps", workflow_id="long", **cursor)
            assert min(read) == len(seen)
            seen += [row["function_id"] for row in page["rows"]]
            cursor, pages = page["cursor"] and {"cursor": page["cursor"]}, pages + 1
    assert seen == list(range(600)) and pages > 2
