"""An application whose code is a file of generated programs, so that a test can change it at random.

Run as a script with `record` or `recover`, it is a live application. A replay loads it with no argument.
"""

import asyncio
import json
import os
import sys
import threading
import time
from pathlib import Path

import dbos
from dbos import DBOS, SetWorkflowID
from dbos._sys_db import SystemDatabase

FOLDER = Path(os.environ["TRIAL_FOLDER"])
CODE = json.loads((FOLDER / "code.json").read_text())
MODE = sys.argv[1] if sys.argv[1:] else "replay"
POLL = {"polling_interval_sec": 0.2}
WAIT_SECONDS = 4
NEVER = asyncio.Event()
OLD_QUEUE = None if hasattr(DBOS, "enqueue_workflow") else dbos.Queue("programs")


def note(file, *words):
    with (FOLDER / file).open("a") as log:
        log.write(json.dumps(words) + "\n")


def perform(name, key):
    """Return whether the step may end."""
    note("effects.jsonl", name, key)
    if name == "lookup" or [name, key] in CODE["outages"]:
        raise LookupError(key)
    return key not in CODE["stops"]


def steps_named(name):
    def blocking(key):
        while not perform(name, key):
            threading.Event().wait()
        return key

    async def awaitable(key):
        while not perform(name, key):
            await NEVER.wait()
        return key

    blocking.__qualname__, awaitable.__qualname__ = name, f"async_{name}"
    return DBOS.step()(blocking), DBOS.step()(awaitable)


STEPS = {name: steps_named(name) for name in "reserve charge ship pack lookup refund report screen".split()}  # noqa: SIM905


async def resolved(value):
    return await value if asyncio.iscoroutine(value) else value


class Interpreter:
    """Runs a program with the SDK's synchronous or asynchronous calls."""

    def __init__(self, is_async):
        self.is_async = is_async

    async def sdk(self, name, *args, on=DBOS, **kwargs):
        return await resolved(getattr(on, name + "_async" * self.is_async)(*args, **kwargs))

    async def run(self, body):
        for op in body:
            await getattr(self, op["op"])(op)

    async def step(self, op):
        await resolved(STEPS[op["name"]][self.is_async](op["key"]))

    attempts = step

    async def parallel(self, op):
        if not self.is_async:
            return await self.run(op["steps"])
        calls = [STEPS[each["name"]][True](each["key"]) for each in op["steps"]]
        for outcome in await asyncio.gather(*calls, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome
        return None

    async def tolerate(self, op):
        try:
            await self.step({**op, "name": "lookup"})
        except LookupError:
            return

    async def wrap(self, op):
        try:
            await self.run(op["body"])
        except Exception as error:
            raise RuntimeError("the order could not be handled") from error

    async def saga(self, op):
        try:
            await self.run(op["body"])
        except Exception:
            await self.step({**op, "name": "refund"})
            raise

    async def sleep(self, op):
        await self.sdk("sleep", op["ms"] / 1000)

    async def send(self, op):
        await self.sdk("send", DBOS.workflow_id, op["key"], op["key"])

    async def recv(self, op):
        await self.sdk("recv", op["key"], WAIT_SECONDS)

    async def publish(self, op):
        await self.sdk("set_event", op["key"], op["key"])
        await self.sdk("write_stream", "log", op["key"])

    async def bug(self, op):
        raise KeyError(op["key"])

    async def patched(self, op):
        if await self.sdk("patch", op["key"]):
            await self.step({**op, "name": "screen"})

    async def children(self, op):
        handles = [await self.start(name, op["queued"]) for name in op["programs"]]
        if op["peek"]:
            await resolved(handles[0].get_status())
        await self.run(op["between"])
        if op["wait"] == "first":
            await self.sdk("wait_first", handles, **POLL)
        for handle in handles:
            await resolved(handle.get_result(**POLL))

    async def call(self, op):
        await resolved(WORKFLOWS[self.is_async](op["program"]))

    async def start(self, name, queued):
        workflow = WORKFLOWS[self.is_async]
        if not queued:
            return await self.sdk("start_workflow", workflow, name)
        if OLD_QUEUE:
            return await self.sdk("enqueue", workflow, name, on=OLD_QUEUE)
        return await self.sdk("enqueue_workflow", "programs", workflow, name)

    async def workflow(self, name):
        try:
            await self.run(CODE["programs"][name])
        except Exception:
            witness(DBOS.workflow_id, "raised")
            raise
        witness(DBOS.workflow_id, "returned")


@DBOS.workflow()
def program(name):
    # Nothing in it ever suspends, so it needs no event loop.
    for _ in Interpreter(False).workflow(name).__await__():
        raise AssertionError("a synchronous program awaited")


@DBOS.workflow()
async def async_program(name):
    await Interpreter(True).workflow(name)


WORKFLOWS = (program, async_program)


def witness(workflow_id, what, *details):
    if MODE == "recover":
        note("recovery.jsonl", workflow_id, what, *details)


def watch_the_sdk():
    """Note what the SDK does with each call, and change nothing."""
    check, record = SystemDatabase._check_operation_execution_txn, SystemDatabase._record_operation_result_txn
    record_result = SystemDatabase.record_get_result

    def checking(self, workflow_id, function_id, function_name, conn):
        try:
            found = check(self, workflow_id, function_id, function_name, conn)
        except dbos._error.DBOSUnexpectedStepError:
            witness(workflow_id, "refused", function_id)
            raise
        witness(workflow_id, "called", function_id, function_name)
        return found

    def recording(self, result, *args, **kwargs):
        if result["function_name"].startswith("DBOS.patch-"):
            witness(result["workflow_uuid"], "called", result["function_id"], result["function_name"])
        return record(self, result, *args, **kwargs)

    def recording_result(self, child, output, error, serialization, ctx=None, **kwargs):
        record_result(self, child, output, error, serialization, ctx, **kwargs)
        if context := ctx or dbos._context.get_local_dbos_context():
            witness(context.workflow_id, "called", context.function_id, "DBOS.getResult")

    SystemDatabase._check_operation_execution_txn = checking
    SystemDatabase._record_operation_result_txn = recording
    SystemDatabase.record_get_result = recording_result


if __name__ == "__main__":
    DBOS(
        config={
            "name": "trial",
            "system_database_url": os.environ["TRIAL_URL"],
            "enable_patching": True,
            "run_admin_server": False,
            "log_level": "CRITICAL",
        }
    )
    if MODE == "recover":
        watch_the_sdk()
    DBOS.launch()
    note("effects.jsonl", "launched", MODE)
    if not OLD_QUEUE:
        DBOS.register_queue("programs", polling_interval_sec=0.2)
    for number, name in enumerate(CODE["roots"] if MODE == "record" else ()):
        with SetWorkflowID(name):
            if number % 2:
                loop = dbos._dbos._get_dbos_instance()._background_event_loop
                loop.submit_coroutine(DBOS.start_workflow_async(async_program, name))
            else:
                DBOS.start_workflow(program, name)
        time.sleep(0.01)
    print("started", flush=True)
    sys.stdin.read()
    os._exit(0)
