"""An agent learns no stored value from a listing's columns, or from what a filter matches."""

import json

import pytest

from tests.support import PYTHON
from tests.support.agent import agent_on
from tests.support.reading import add_workflows

pytestmark = pytest.mark.anyio

COLUMNS = "arg.city,arg.password,arg.headers[].value,attr.tenant,input,error"


@pytest.fixture(scope="module")
def database(empty):
    database = empty(PYTHON, "sqlite")
    given = {
        "city": "Oslo",
        "password": "hunter2",
        "headers": [{"name": "Authorization", "value": "hunter2"}],
    }
    row = {
        "workflow_uuid": "w",
        "status": "ERROR",
        "serialization": "portable_json",
        "inputs": json.dumps({"positionalArgs": [given]}),
        "error": json.dumps(
            {"name": "Denied", "message": "refused password=hunter2", "data": {"city": "Oslo"}}
        ),
        "attributes": '{"tenant": "Oslo"}',
    }
    add_workflows(database, [row])
    return database


async def test_by_default_values_are_neither_shown_nor_compared(database):
    async with agent_on(database.url) as agent:
        said = await agent.text("workflow_list", columns=COLUMNS)
        assert "arg.city" in said and "Oslo" not in said and "hunter2" not in said
        for term in (
            "value:O*",
            "-input:O",
            "output:O",
            "arg:city=O*",
            "attr:tenant=O*",
            "step:a=1",
            "event:a=1",
        ):
            for tool in ("workflow_list", "failures", "stats", "workflow_cancel"):
                assert "--payloads" in await agent.refusal(tool, filter=term)
        for term, rows in {
            "error:Denied*refused": 1,
            "error:hunter": 0,
            "error:Oslo": 0,
            "attr:tenant": 1,
        }.items():
            assert len((await agent.ask("workflow_list", filter=term))["rows"]) == rows, term


async def test_with_payloads_values_are_found_and_secrets_stay_masked(database):
    async with agent_on(database.url, payloads=True) as agent:
        (row,) = (await agent.ask("workflow_list", filter="value:oslo", columns=COLUMNS))["rows"]
    assert (row["fields"]["arg.city"], row["matches"][0]["path"]) == ("Oslo", "city")
    assert "hunter2" not in json.dumps(row)
