import asyncio
from contextlib import suppress

from dbos import DBOS
from llama_agents.dbos import DBOSRuntime
from outage import URL, call, effect, finish
from workflows import Context, Workflow, step
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent
from workflows.retry_policy import ConstantDelayRetryPolicy

TRIES = []


class Booked(Event):
    room: str


class Trip(Workflow):
    @step
    async def book(self, ctx: Context, ev: StartEvent) -> Booked:
        effect("book", ev.guest)
        await ctx.store.set("guest", ev.guest)
        return Booked(room="12")

    @step(retry_policy=ConstantDelayRetryPolicy(maximum_attempts=3, delay=0.05))
    async def pay(self, ctx: Context, ev: Booked) -> StopEvent:
        guest = await ctx.store.get("guest", default="nobody")
        TRIES.append(guest)
        if guest != "flaky" or TRIES.count(guest) < 3:
            call("payments")
        effect("pay", guest)
        return StopEvent(result="paid")


class Patient(Workflow):
    @step(retry_policy=ConstantDelayRetryPolicy(maximum_attempts=1000, delay=0.7))
    async def pay(self, ev: StartEvent) -> StopEvent:
        call("payments")
        return StopEvent(result="paid")


class Approval(Workflow):
    @step
    async def ask(self, ev: StartEvent) -> InputRequiredEvent:
        effect("ask", ev.guest)
        return InputRequiredEvent(prefix="Approve?")

    @step
    async def decide(self, ev: HumanResponseEvent) -> StopEvent:
        return StopEvent(result=ev.response)


async def main():
    DBOS(config={"name": "llama", "system_database_url": URL, "application_version": "v1"})
    runtime = DBOSRuntime()
    trip, patient, approval = (
        kind(runtime=runtime, workflow_name=kind.__name__, timeout=None) for kind in (Trip, Patient, Approval)
    )
    await runtime.launch()
    ending = [trip.run(run_id=f"llama-{guest}", guest=guest) for guest in ("failed", "flaky")]
    approved, cancelled, _ = (
        approval.run(run_id=f"llama-{guest}", guest=guest) for guest in ("approved", "cancelled", "waiting")
    )
    patient.run(run_id="llama-retrying")
    await asyncio.sleep(4)
    approved.ctx.send_event(HumanResponseEvent(response="yes"))
    await cancelled.cancel_run()
    for handler in (*ending, approved, cancelled):
        with suppress(Exception):
            await handler
    await finish()


asyncio.run(main())
