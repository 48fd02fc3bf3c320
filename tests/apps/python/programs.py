"""Interprets the programs of tests/actions/programs/generator.py, which defines each operation."""

import asyncio
import json

import world
from dbos import DBOS
from workflows import workflow

POLL = {"polling_interval_sec": 0.2}
ACTIVE = ("PENDING", "ENQUEUED")


def step(name):
    async def perform(key, seconds=0):
        await asyncio.sleep(seconds)
        if name == "block":  # it would hold up every other workflow on the loop
            return (await asyncio.to_thread(world.perform, name, key))["key"]
        return world.perform(name, key)["key"]

    perform.__qualname__ = f"program_{name}"
    return DBOS.step(name=name)(perform)


STEPS = {
    name: step(name) for name in ("reserve", "charge", "ship", "pack", "lookup", "refund", "report", "block")
}


@workflow
async def program(text):
    return await run(json.loads(text))


async def run(body):
    words = []
    for op in body:
        words += await OPERATIONS[op["op"]](op) or []
    return words


async def one_step(op):
    return [await STEPS[op["name"]](op["key"])]


async def parallel(op):
    calls = (STEPS[each["name"]](each["key"], 0.05) for each in op["steps"])
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes


async def attempts(op):
    for _ in range(2):
        try:
            return await one_step(op)
        except world.GatewayDown:
            await sleep({"ms": 10})
    return await one_step(op)


async def tolerate(op):
    try:
        return [await STEPS["lookup"](op["key"])]
    except LookupError:
        return ["missing"]


async def wrap(op):
    try:
        return await run(op["body"])
    except Exception as error:
        raise RuntimeError("the order could not be handled") from error


async def saga(op):
    try:
        return await run(op["body"])
    except Exception:
        await STEPS["refund"](op["key"])
        raise


async def sleep(op):
    await DBOS.sleep_async(op["ms"] / 1000)


async def send(op):
    await DBOS.send_async(DBOS.workflow_id, op["key"], op["key"])


async def recv(op):
    return [await DBOS.recv_async(op["key"], 20)]


async def publish(op):
    await DBOS.set_event_async(op["key"], op["key"])
    await DBOS.write_stream_async("log", op["key"])


async def start(body, queued):
    if queued:
        return await DBOS.enqueue_workflow_async("programs", program, json.dumps(body))
    return await DBOS.start_workflow_async(program, json.dumps(body))


async def children(op):
    handles = [await start(body, op["queued"]) for body in op["programs"]]
    if op["peek"]:
        status = await handles[0].get_status()
        handles[0] = await DBOS.retrieve_workflow_async(status.workflow_id, existing_workflow=False)
    words = await run(op["between"])
    if op["wait"] == "first":
        winner = await DBOS.wait_first_async(handles, **POLL)
        await STEPS["report"](op["key"])
        await winner.get_result(**POLL)
    for handle in handles if op["wait"] == "poll" else ():
        while (status := (await handle.get_status()).status) in ACTIVE:
            await DBOS.sleep_async(0.5)
        if status != "SUCCESS":
            raise RuntimeError("a child did not succeed")
    for handle in handles:
        words += await handle.get_result(**POLL)
    return words


OPERATIONS = {
    "step": one_step,
    **{each.__name__: each for each in (parallel, attempts, tolerate, wrap, saga, sleep, send, recv)},
    **{each.__name__: each for each in (publish, children)},
}
