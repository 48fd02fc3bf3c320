"""The workflows that docs/testing.md lists. ../typescript/workflows.js has the same ones."""

import asyncio
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

import dbos
import world
from dbos import DBOS, SetWorkflowID

WORKFLOWS = {}
# Releases without DBOS.register_queue keep their queues in memory.
MEMORY_QUEUES = {}


def workflow(function, **options):
    WORKFLOWS[function.__name__] = DBOS.workflow(name=function.__name__, **options)(function)
    return WORKFLOWS[function.__name__]


def step(name, service=None, **options):
    def perform(key):
        return world.perform(service or name, key)

    perform.__qualname__ = name
    return DBOS.step(name=name, **options)(perform)


def async_step(name):
    async def perform(key):
        # The middle one ends last, so that the three overlap however busy the machine is.
        await asyncio.sleep(0.4 if name == "label" else 0)
        return world.perform(name, key)

    perform.__qualname__ = f"async_{name}"
    return DBOS.step(name=name)(perform)


def begin(function, args, queue=None):
    if queue is None:
        return DBOS.start_workflow(function, *args)
    if queue in MEMORY_QUEUES:
        return MEMORY_QUEUES[queue].enqueue(function, *args)
    if hasattr(DBOS, "enqueue_workflow"):
        return DBOS.enqueue_workflow(queue, function, *args)
    return DBOS.retrieve_queue(queue).enqueue(function, *args)


reserve, gift_wrap, charge, ship, refund, lookup, block, report = map(
    step, ["reserve", "gift_wrap", "charge", "ship", "refund", "lookup", "block", "report"]
)
charge_with_retries = step(
    "charge_with_retries", "charge", retries_allowed=True, max_attempts=3, interval_seconds=0.01
)
CONCURRENT_STEPS = [async_step(name) for name in ("pack", "label", "invoice")]


@workflow
def checkout(order, options=None):
    options = options or {}
    reserve(order)
    if options.get("gift"):
        gift_wrap(order)
    (charge_with_retries if options.get("retries") else charge)(order)
    ship(order)
    return {"order": order, "shipped": True}


@workflow
def body_error(key):
    reserve(key)
    raise ValueError(f"invalid order {key}")


@workflow
def tolerant(key, options=None):
    try:
        lookup(key)
    except LookupError:
        DBOS.logger.debug("Going on without a coupon")
    charge(key)
    if (options or {}).get("raise"):
        raise ValueError(f"invalid order {key}")
    return key


@workflow
def wrapping(key):
    reserve(key)
    try:
        return charge(key)
    except world.GatewayDown as error:
        raise RuntimeError("the order could not be paid") from error


@DBOS.step(name="ask")
def ask(key, as_error):
    """Never raises."""
    try:
        return world.perform("ask", key)
    except world.GatewayDown as error:
        return {"failed": error if as_error else "no answer"}


@workflow
def judging(key, as_error=False):
    reserve(key)
    answer = ask(key, as_error)
    if "failed" in answer:
        raise answer["failed"] if as_error else ValueError("the answer is of no use")
    return key


@workflow
def insisting(key):
    reserve(key)
    if (answer := DBOS.recv("approval", 0.1)) is None:
        raise TimeoutError("nobody approved")
    return answer


@workflow
def warming(key):
    """Does its work in its own body."""
    return world.perform("warm", key)


@workflow
def forgiving(key):
    try:
        return charge(key)
    except world.GatewayDown:
        return "unpaid"


@workflow
async def listening(key):
    """Three steps run while it waits a month for an answer."""
    answer = asyncio.create_task(DBOS.recv_async("answer", timeout_seconds=30 * 86400))
    await asyncio.sleep(0.2)
    for each in CONCURRENT_STEPS:
        await each(key)
    return await answer


@DBOS.step(name="linger")
async def linger(key):
    await asyncio.to_thread(world.perform, "linger", key)
    await asyncio.sleep(2)


@workflow
async def racing(key):
    """The failure of its second step ends it while the first is in flight."""
    await asyncio.gather(linger(key), CONCURRENT_STEPS[1](key))


@workflow
def refunding(key):
    charge(key)
    try:
        ship(key)
    except world.GatewayDown:
        refund(key)
        raise
    return key


@workflow
async def parallel(key):
    outcomes = await asyncio.gather(*(each(key) for each in CONCURRENT_STEPS), return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return key


def start_child(key, number, options):
    child_id, child_key = f"{DBOS.workflow_id}.{number}", f"{key}.{number}"
    if options.get("depth", 1) > 1:
        name, args = "parent", [child_key, {**options, "depth": options["depth"] - 1}]
    else:
        name, args = options.get("child", "checkout"), options.get("args", [child_key])
    if "application" in options:
        target = {"application_name": options["application"], "queue_name": options["queue"]}
        return DBOS.enqueue_workflow_with_options(
            {**target, "workflow_name": name, "workflow_id": child_id}, *args
        )
    with SetWorkflowID(child_id):
        return begin(WORKFLOWS[name], args, options.get("queue"))


@workflow
def parent(key, options=None):
    options = options or {}
    children = (start_child(key, n, options) for n in range(1, options.get("children", 2) + 1))
    results = []
    for child in children if options.get("sequential") else list(children):
        try:
            results.append(child.get_result())
        except Exception:
            if not options.get("catch"):
                raise
            results.append("failed")
    report(key)
    return results


@workflow
def caller(key):
    order = checkout(f"{key}.1")
    report(key)
    return order


@workflow
def sleeper(seconds=86400):
    DBOS.sleep(seconds)
    return "awake"


@workflow
def subscribing(key):
    charge(key)
    DBOS.sleep(86400)


@workflow
def receiver(topic=None, timeout=86400, count=1):
    messages = [DBOS.recv(topic, timeout) for _ in range(count)]
    return messages[0] if count == 1 else messages


@workflow
def event_waiter(target, key, timeout=86400):
    return DBOS.get_event(target, key, timeout)


@workflow
def publisher(key):
    DBOS.set_event("status", "started")
    DBOS.write_stream("progress", {"percent": 50})
    charge(key)
    DBOS.set_event("status", "done")
    DBOS.set_event("receipt", {"key": key, "total": 42})
    DBOS.write_stream("progress", {"percent": 100})
    DBOS.close_stream("progress")
    DBOS.write_stream("log", "still open")
    return key


@workflow
def sender(destination, message, topic=None):
    DBOS.send(destination, message, topic)
    return "sent"


@workflow
def blocker(key):
    reserve(key)
    block(key)
    return key


@workflow
def storing(key, reserves):
    if reserves:
        reserve(key)
    return block(key)


@workflow
def echo(*args):
    return list(args)


@dataclass
class Stay:
    guest: str
    arrival: date
    rooms: dict


@dataclass
class Approval:
    by: str
    amount: int


@DBOS.step(name="approve")
def approve(guest):
    world.perform("approve", guest)
    return Approval("Ann", 3)


@workflow
def book(stay, deposit, note):
    approval = approve(stay.guest)
    charge(stay.guest)
    parts = (
        stay.guest,
        stay.arrival.year,
        stay.rooms["single"],
        deposit.as_tuple().exponent,
        approval.by,
        note,
    )
    return " ".join(map(str, parts))


@workflow
def booking(guest):
    with SetWorkflowID(f"{DBOS.workflow_id}.1"):
        return book(Stay(guest, date(2031, 1, 2), {"single": 1}), Decimal("9.50"), "quiet")


@workflow
def tick(scheduled_time, context):
    is_date = isinstance(scheduled_time, datetime)
    time = scheduled_time.isoformat() if is_date else scheduled_time
    report(time)
    return {"is_date": is_date, "time_type": type(scheduled_time).__name__, "time": time, "context": context}


if hasattr(dbos, "WorkflowSerializationFormat"):

    def portable(key):
        charge(key)
        return {"key": key, "total": 42}

    workflow(portable, serialization_type=dbos.WorkflowSerializationFormat.PORTABLE)


if hasattr(dbos, "DurableObject"):

    @DBOS.durable_object("Cart")
    class Cart(dbos.DurableObject):
        @DBOS.workflow(name="cart_add")
        def add(self, item):
            items = [*self.state.get("items", []), item]
            self.state.set("items", items)
            return items
