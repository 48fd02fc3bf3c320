"""Calls the MCP server through the official client."""

import json
from contextlib import asynccontextmanager

from mcp import Client

from dbos_tui.api import Database
from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.mcp.server import server_for
from dbos_tui.model.payload_visibility import disclosure_for


class Agent:
    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def text(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    async def ask(self, tool, **arguments):
        return json.loads(await self.text(tool, **arguments))

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text

    async def pages(self, tool, **arguments):
        pages = [await self.ask(tool, **arguments)]
        while cursor := pages[-1]["cursor"]:
            pages.append(await self.ask(tool, **arguments, cursor=cursor))
        return pages


@asynccontextmanager
async def agent_on(url, *, payloads=False, no_payloads=False, **choices):
    """Yield an Agent that is connected to an MCP server for this database, run in this process."""
    with Database(choose_connection(load_config(), db=url, **choices)) as database:
        database.disclosure = disclosure_for(payloads=payloads, no_payloads=no_payloads)
        async with Client(server_for(database)) as client:
            yield Agent(client)
