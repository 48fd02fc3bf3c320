"""The runs that each Python framework acts out. vercel.mjs has the same ones."""

import asyncio
import sys
from typing import NamedTuple

from dbos import DBOS, SetWorkflowID


class Line(NamedTuple):
    """What the fake model answers."""

    text: str
    tokens: tuple[int, int]
    calls: tuple = ()


SCRIPTS = {
    "Where is my order?": [
        Line(
            "Let me look that up.",
            (812, 40),
            (("find_order", {"customer": "c-17"}), ("today", {}), ("find_order", {"customer": "c-18"})),
        ),
        Line("", (900, 12), (("track", {"order": "A-1", "api_key": "hunter2"}),)),
        Line("Order A-1 has shipped, but the carrier is down.", (950, 25)),
    ],
    "Hello": [Line("Hello! How can I help?", (10, 5))],
    "Do you ship to Oslo?": [Line("Yes.", (20, 1))],
    "And to Bergen?": [Line("Yes.", (30, 1))],
    "Ask an expert": [
        Line("", (50, 5), (("expert", {"question": "Do you ship to Oslo?"}),)),
        Line("The expert says yes.", (60, 6)),
    ],
    "Are you there?": [],
}
CHAT = ["Hello", "Do you ship to Oslo?", "And to Bergen?"]


class CarrierDown(Exception):
    pass


def line_for(prompt, replies_so_far):
    if replies_so_far >= len(SCRIPTS[prompt]):
        raise ConnectionError("the model is overloaded")
    return SCRIPTS[prompt][replies_so_far]


@DBOS.step()
async def find_order(customer: str) -> dict:
    """Finds a customer's last order."""
    return {"id": {"c-17": "A-1", "c-18": "B-2"}[customer]}


@DBOS.step()
async def track(order: str, api_key: str) -> str:
    """Asks the carrier."""
    raise CarrierDown("502")


async def today() -> str:
    """No step, so that its result is not stored."""
    return "Tuesday"


def act_out(framework, ask, extras=None):
    """`ask(prompt, history, tools)` gives the reply and the new history."""

    @DBOS.workflow(name="support")
    async def support(prompt):
        return (await ask(prompt, None, tools))[0]

    @DBOS.workflow(name="turn")
    async def turn(prompt, history):
        return await ask(prompt, history, tools)

    @DBOS.workflow(name="chat")
    async def chat():
        history = None
        for _ in CHAT:
            _, history = await turn(await DBOS.recv_async("user"), history)
        return history

    async def expert(question: str) -> str:
        """Asks another agent."""
        return await support(question)

    async def main():
        runs = {"order": "Where is my order?", "expert": "Ask an expert", "down": "Are you there?"}
        for name, prompt in runs.items():
            with SetWorkflowID(f"{framework}-{name}"):
                handle = await DBOS.start_workflow_async(support, prompt)
            await asyncio.gather(handle.get_result(), return_exceptions=name == "down")
        with SetWorkflowID(f"{framework}-chat"):
            handle = await DBOS.start_workflow_async(chat)
        for prompt in CHAT:
            await DBOS.send_async(handle.workflow_id, prompt, "user")
        await handle.get_result()
        last = (await DBOS.list_workflow_steps_async(f"{framework}-order"))[-1]["function_id"]
        with SetWorkflowID(f"{framework}-fork"):
            await (await DBOS.fork_workflow_async(f"{framework}-order", last)).get_result()
        for name, (workflow, prompt) in more.items():
            with SetWorkflowID(f"{framework}-{name}"):
                await workflow(prompt)

    tools = [find_order, track, today, expert]
    DBOS(config={"name": "agents", "system_database_url": sys.argv[1], "application_version": "v1"})
    more = extras(tools) if extras else {}
    DBOS.launch()
    asyncio.run(main())
    DBOS.destroy()
