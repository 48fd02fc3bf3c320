"""Pydantic AI runs that call a tool and then fail, or wait for an approval."""

import asyncio
from contextlib import suppress

from dbos import DBOS, SetWorkflowID
from outage import URL, call, effect, finish
from pydantic_ai import Agent, FunctionToolset
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.durable_exec.dbos import DBOSDurability, resolve_external_event
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

DBOS(config={"name": "desk", "system_database_url": URL, "application_version": "v1"})
TOKENS = {}
tools = FunctionToolset(id="orders")
AS_CHILD = {"dbos": {"child_workflow": {}}}


def model(messages, _):
    """The prompt names the tools to call, and ends with "!" if the model is then to fail."""
    prompt = messages[0].parts[-1].content
    if len(messages) == 1:
        names = prompt.rstrip("!").split()
        return ModelResponse([ToolCallPart(name, {"order": "A1"}, f"call-{name}") for name in names])
    if prompt.endswith("!"):
        call("payments")
    return ModelResponse([TextPart("Done.")])


@tools.tool_plain
def refund(order: str) -> str:
    effect("refund", DBOS.workflow_id)
    return "refunded"


@tools.tool_plain
@DBOS.step()
def ship(order: str) -> str:
    effect("ship", DBOS.workflow_id)
    return "shipped"


@DBOS.step()
async def post_label():
    effect("label", DBOS.workflow_id)


@DBOS.step()
async def take_payment():
    call("payments")
    effect("charge", DBOS.workflow_id)


@tools.tool_plain(metadata=AS_CHILD)
async def label(order: str) -> str:
    await post_label()
    return "labelled"


@tools.tool_plain(metadata=AS_CHILD)
async def charge(order: str) -> str:
    await take_payment()
    return "charged"


@tools.tool_plain(metadata=AS_CHILD)
async def notify(order: str) -> str:
    effect("notify", DBOS.workflow_id)
    call("payments")
    return "notified"


@tools.tool_plain(requires_approval=True)
def erase(order: str) -> str:
    effect("erase", DBOS.workflow_id)
    return "erased"


async def hand_over(context, requests, token):
    TOKENS[token.rpartition(":")[0]] = token


agent = Agent(
    FunctionModel(model, model_name="fake"),
    name="desk",
    toolsets=[tools],
    capabilities=[DBOSDurability(), HandleDeferredToolCalls(handler=hand_over)],
)


@DBOS.workflow()
async def desk(prompt):
    return (await agent.run(prompt)).output


async def start(name, prompt):
    with SetWorkflowID(f"desk-{name}"):
        return await DBOS.start_workflow_async(desk, prompt)


async def main():
    DBOS.launch()
    prompts = {
        "plain": "refund ship!",
        "step": "ship!",
        "child": "label!",
        "child-failed": "label charge",
        "child-plain": "notify",
        "approved": "erase",
    }
    ending = [await start(name, prompt) for name, prompt in prompts.items()]
    await start("waiting", "erase")
    while len(TOKENS) < 2:
        await asyncio.sleep(0.1)
    await resolve_external_event(TOKENS["desk-approved"], {"approvals": {"call-erase": True}})
    for handle in ending:
        with suppress(ConnectionError):
            await handle.get_result()
    await finish()


asyncio.run(main())
