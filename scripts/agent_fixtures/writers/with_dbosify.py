import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta

from dbosify import activity, workflow
from dbosify.client import Client, WorkflowFailureError
from dbosify.common import RetryPolicy
from dbosify.exceptions import ActivityError
from dbosify.worker import Worker
from outage import URL, call, effect, finish

TRIES = {}


@activity.defn
async def book(guest: str) -> str:
    effect("book", guest)
    return "room 12"


@activity.defn
async def unbook(guest: str) -> None:
    effect("unbook", guest)


@activity.defn
async def pay(guest: str) -> str:
    call("payments")
    effect("pay", guest)
    return "paid"


@activity.defn
async def flaky(guest: str) -> str:
    TRIES[guest] = TRIES.get(guest, 0) + 1
    if TRIES[guest] < 3:
        raise TimeoutError("no answer")
    return "at last"


async def do(work, guest, attempts=3, pause=0.05, **options):
    policy = RetryPolicy(timedelta(seconds=pause), backoff_coefficient=1, maximum_attempts=attempts)
    return await workflow.execute_activity(
        work, guest, start_to_close_timeout=timedelta(seconds=10), retry_policy=policy, **options
    )


@workflow.defn
class Trip:
    @workflow.run
    async def run(self, guest: str) -> str:
        await do(book, guest)
        try:
            return await do(pay, guest)
        except ActivityError:
            await do(unbook, guest)
            raise


@workflow.defn
class Pay:
    @workflow.run
    async def run(self, guest: str, attempts: int, pause: float) -> str:
        return await do(pay, guest, attempts, pause)


@workflow.defn
class Remote:
    @workflow.run
    async def run(self, guest: str) -> str:
        return await do(pay, guest, 2, task_queue="elsewhere")


@workflow.defn
class Flaky:
    @workflow.run
    async def run(self, guest: str) -> str:
        return await do(flaky, guest)


@workflow.defn
class Counter:
    @workflow.run
    async def run(self, left: int) -> str:
        if left:
            workflow.continue_as_new(left - 1)
        return "counted"


@workflow.defn
class Approval:
    def __init__(self):
        self.approver = None

    @workflow.signal
    def approve(self, approver: str) -> None:
        self.approver = approver

    @workflow.run
    async def run(self, guest: str) -> str:
        await do(book, guest)
        await workflow.wait_condition(lambda: self.approver is not None)
        effect("approved", self.approver)
        return self.approver


@workflow.defn
class Reminder:
    @workflow.run
    async def run(self) -> None:
        await workflow.sleep(timedelta(days=1))


@workflow.defn
class Buggy:
    @workflow.run
    async def run(self) -> None:
        raise KeyError("typo")


@workflow.defn
class Family:
    @workflow.run
    async def run(self, guest: str) -> str:
        return await workflow.execute_child_workflow(Pay.run, args=[guest, 1, 1], id="family-child")


async def work_elsewhere():
    """A process has one worker, so the other queue gets a process of its own."""
    async with Worker(URL, task_queue="elsewhere", activities=[pay]):
        await asyncio.to_thread(sys.stdin.read)  # until the first process ends
        os._exit(0)


async def main():
    workflows = [Trip, Pay, Remote, Flaky, Counter, Approval, Reminder, Buggy, Family]
    worker = Worker(URL, task_queue="trips", workflows=workflows, activities=[book, unbook, pay, flaky])
    async with worker, await Client.connect(URL) as client:
        own_id = {**os.environ, "DBOS__VMID": "elsewhere"}  # or it would recover this process's runs
        _other = subprocess.Popen(
            [sys.executable, __file__, URL, "--elsewhere"], stdin=subprocess.PIPE, env=own_id
        )

        async def start(name, kind, *args, **options):
            return await client.start_workflow(kind.run, args=args, id=name, task_queue="trips", **options)

        twice = RetryPolicy(timedelta(seconds=0.1), maximum_attempts=2)
        ending = [
            await start("trip", Trip, "ann"),
            await start("pay", Pay, "bo", 3, 0.05),
            await start("again", Pay, "cy", 1, 1, retry_policy=twice),
            await start("remote", Remote, "di"),
            await start("flaky", Flaky, "ed"),
            await start("counter", Counter, 2),
            await start("family", Family, "flo"),
            approved := await start("approved", Approval, "gus"),
            cancelled := await start("cancelled", Approval, "hal"),
            terminated := await start("terminated", Approval, "ida"),
        ]
        await start("waiting", Approval, "jo")
        await start("reminder", Reminder)
        await start("buggy", Buggy)
        await start("retrying", Pay, "kim", 0, 0.7)
        await start("patient", Pay, "lou", 0, 3600)
        await asyncio.sleep(6)
        await approved.signal(Approval.approve, "max")
        await cancelled.cancel()
        await terminated.terminate()
        for handle in ending:
            with suppress(WorkflowFailureError):
                await handle.result()
        await finish()


asyncio.run(work_elsewhere() if "--elsewhere" in sys.argv else main())
