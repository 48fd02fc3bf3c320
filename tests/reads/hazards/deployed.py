"""One version of an application whose workflows are programs. It does what stdin says, then exits."""

import asyncio
import functools
import json
import os
import sys
import threading
from pathlib import Path

from dbos import DBOS, SetWorkflowID
from programs import unrolled

order = json.load(sys.stdin)
stopped = threading.Semaphore(0)


@functools.cache
def step(name):
    async def perform(run):
        with Path(order["effects"]).open("a") as effects:
            effects.write(f"{run} {name}\n")
        await asyncio.sleep(0.002)

    perform.__qualname__ = name
    return DBOS.step(name=name)(perform)


def register(name, program):
    async def run(seed):
        for done, names in enumerate(unrolled(program, seed)):
            if done == order["stop"].get(DBOS.workflow_id):
                stopped.release()
                await asyncio.Event().wait()
            await asyncio.gather(*(step(each)(DBOS.workflow_id) for each in names))

    run.__qualname__ = name
    for seed in range(200):
        for each in sum(unrolled(program, seed), []):  # noqa: RUF017
            step(each)
    return DBOS.workflow(name=name)(run)


async def main():
    workflows = {name: register(name, program) for name, program in order["programs"].items()}
    config = {"system_database_url": order["url"], "application_version": order["version"]}
    DBOS(config={"name": "shop", "log_level": "CRITICAL", **config})
    DBOS.launch()
    handles = [await DBOS.retrieve_workflow_async(each) for each in order["await"]]
    for workflow_id, name, seed in order["start"]:
        with SetWorkflowID(workflow_id):
            handle = await DBOS.start_workflow_async(workflows[name], seed)
        if workflow_id not in order["stop"]:
            handles.append(handle)
    await asyncio.gather(*(handle.get_result() for handle in handles), return_exceptions=True)
    for _ in order["stop"]:
        await asyncio.to_thread(stopped.acquire)
    os._exit(0)


asyncio.run(main())
