"""Everyday ways to handle a failure, for tests/actions/hazards. Each fails when its step has an outage."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

import dbos
import world
from dbos import DBOS, SetWorkflowID, SetWorkflowTimeout
from workflows import begin, workflow


def step(name):
    def perform(key):
        world.perform(name, key)

    perform.__qualname__ = f"shape_{name}"
    return DBOS.step(name=name)(perform)


pay, deliver, pay_back, alert, page, thank = map(
    step, ("pay", "deliver", "pay_back", "alert", "page", "thank")
)
make_tmp, upload, remove_tmp = map(step, ("make_tmp", "upload", "remove_tmp"))


@workflow
def plain(key, wait=0):
    pay(key)
    if wait:
        DBOS.sleep(wait)
    deliver(key)


@workflow
def without_input():
    deliver(DBOS.workflow_id)


@workflow
def cleaning_up(key):
    make_tmp(key)
    try:
        upload(key)
    finally:
        remove_tmp(key)


@workflow
def handling(key, handler):
    """Delivers, and after a failure calls `handler` and raises again."""
    handlers = {
        "alert": alert,
        "page": page,
        "pay_back": pay_back,
        "event": lambda _: DBOS.set_event("status", "failed"),
        "stream": lambda _: DBOS.close_stream("progress"),
    }
    pay(key)
    try:
        deliver(key)
    except Exception:
        handlers[handler](key)
        raise
    thank(key)


@DBOS.step(name="is_ready")
def is_ready(key):
    with contextlib.suppress(world.GatewayDown):
        return bool(world.perform("deliver", key))
    return False


@workflow
def polling(key):
    pay(key)
    for _ in range(3):
        if is_ready(key):
            return thank(key)
        DBOS.sleep(0.01)
    raise TimeoutError("not ready after 3 polls")


@workflow
def tolerating(key):
    with contextlib.suppress(LookupError):
        look_up(key)
    deliver(key)


look_up = step("lookup")


@workflow
def approving(key):
    deliver(key)
    return DBOS.recv("approval", 5)


@workflow
def delivery(key, wait=0):
    if wait:
        DBOS.sleep(wait)
    deliver(key)


@workflow
def receipt(key, wait=0):
    DBOS.sleep(wait)
    thank(key)


@workflow
def ordering(key, wait=0):
    """Starts a receipt that it never reads, and a delivery that it awaits."""
    with SetWorkflowID(f"{DBOS.workflow_id}.receipt"):
        begin(receipt, (key, wait))
    with SetWorkflowID(f"{DBOS.workflow_id}.delivery"):
        handle = begin(delivery, (key, wait))
    handle.get_result()


@workflow
def trip(key):
    """Its delivery times out, and it pays the customer back."""
    pay(key)
    try:
        with SetWorkflowID(f"{DBOS.workflow_id}.delivery"), SetWorkflowTimeout(0.5):
            handle = begin(delivery, (key, 1.5))
        handle.get_result()
    except Exception:
        pay_back(key)


@DBOS.step(name="slow_pay")
async def slow_pay(key):
    await asyncio.sleep(0.5)
    world.perform("pay", key)


@DBOS.step(name="deliver")
async def quick_deliver(key):
    await asyncio.sleep(0.05)
    world.perform("deliver", key)


@workflow
async def gathering(key, slow_first):
    """A failed delivery ends it while the payment is in flight."""
    calls = (slow_pay, quick_deliver) if slow_first else (quick_deliver, slow_pay)
    await asyncio.gather(*(call(key) for call in calls))


@DBOS.step(name="hang")
def hang(key):
    world.perform("block", key)
    raise TimeoutError("the call timed out")


@workflow
def failing_late(key):
    hang(key)


@dataclass
class Approval:
    by: str


@workflow
def answering(destination, topic):
    DBOS.send(destination, Approval("Ann"), topic)


@DBOS.step(name="quote")
def quote(key):
    world.perform("deliver", key)
    time.sleep(3)


@workflow
def bounded(key):
    quote(key)
    pay(key)


if hasattr(dbos, "DurableObject"):

    @DBOS.durable_object("Wallet")
    class Wallet(dbos.DurableObject):
        @DBOS.workflow(name="wallet_change")
        def change(self, key, amount):
            balance = self.state.get("balance", 0)
            deliver(key)
            self.state.set("balance", balance + amount)
            return balance + amount

    @workflow
    def banking(owner, key, amount):
        with SetWorkflowID(key):
            return Wallet.ref(owner).change(key, amount)
