"""What happens to the shop: a day of orders, a deploy that strands work and slows a step, and an outage."""

import itertools
import random
import time
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

from dbos import DBOS, SetWorkflowAttributes, SetWorkflowID, error

from dbos_tui.demo import shop
from dbos_tui.demo.checkout import checkout
from dbos_tui.demo.staging import POLL_SECONDS, Backdater, DemoApplication
from dbos_tui.demo.support_agent import support_agent

PRICES = {"TEAPOT": "34.00", "MUG": "9.50", "SENCHA-100G": "12.80", "KETTLE": "59.00", "STRAINER": "4.20"}
DEPLOYED = timedelta(minutes=50)
OLD_ORDERS = range(1001, 1031)
INTERRUPTED_ORDER = 1031
STRANDED_ORDERS = range(1032, 1035)
RECENT_ORDERS = range(1035, 1057)  # ten are shipped, the fewest that `problems` compares
OUTAGE_ORDERS = range(1040, 1052)
OTHER_YEN_ORDERS = (1007, 1023, INTERRUPTED_ORDER)
CARRIER_DELAY_SECONDS = 1.2  # enough to show where SQLite times workflows in whole seconds
CHARGE_STEP = 2  # of an order that is no gift


def make_order(number: int, *, in_yen: bool) -> shop.Order:
    rng = random.Random(number)
    skus = rng.sample(list(PRICES), rng.randint(1, 3))
    lines = [shop.OrderLine(sku, rng.randint(1, 3), Decimal(PRICES[sku])) for sku in skus]
    customer = f"customer-{rng.randint(100, 999)}"
    currency = "JPY" if in_yen else rng.choice(["EUR", "EUR", "USD", "GBP"])
    return shop.Order(f"order-{number}", customer, lines, number % 4 == 0, currency)


def place_order(number: int, *, queued: bool = True, fails: bool = False) -> str:
    order = make_order(number, in_yen=fails or number in OTHER_YEN_ORDERS)
    if fails:
        shop.gateway.fail(order.id, shop.CHARGE_ATTEMPTS)
    with SetWorkflowID(order.id), SetWorkflowAttributes({"channel": "web" if number % 3 else "app"}):
        if queued:
            DBOS.enqueue_workflow("orders", checkout, order)
        else:
            DBOS.start_workflow(checkout, order)
    return order.id


def register_queues() -> None:
    DBOS.register_queue("orders", global_concurrency=20, polling_interval_sec=POLL_SECONDS)
    DBOS.register_queue("exports", global_concurrency=1, polling_interval_sec=POLL_SECONDS)


def write_old_history(past: Backdater) -> None:
    """Run the old version's orders, and leave a few unfinished for the deploy to strand."""
    register_queues()
    past.deployed(timedelta(days=3))
    rng = random.Random(0)
    hours_ago = sorted((rng.triangular(1, 23, 4) for _ in OLD_ORDERS), reverse=True)
    for number, hours in zip(OLD_ORDERS, hours_ago, strict=True):
        past.finished(place_order(number, queued=False), timedelta(hours=hours))

    hanging = shop.gateway.hang(f"order-{INTERRUPTED_ORDER}")
    past.unfinished(place_order(INTERRUPTED_ORDER, queued=False), DEPLOYED + timedelta(minutes=2))
    for number in STRANDED_ORDERS:
        past.unfinished(place_order(number), DEPLOYED + timedelta(minutes=1))
    hanging.wait()


def write_recent_history(past: Backdater) -> None:
    """Run the new version's orders, schedules, refunds and exports, with their staged faults."""
    register_queues()
    past.deployed(DEPLOYED)
    shop.carrier.slow_down(CARRIER_DELAY_SECONDS)
    for number in RECENT_ORDERS:
        past.finished(place_order(number, fails=number in OUTAGE_ORDERS), age_of(number))
    start_schedules(past)
    request_refunds(past)
    ask_for_support(past)
    jam_exports(past)
    retry_last_failure(past)


def retry_last_failure(past: Backdater) -> None:
    """Fork the last failed order, so that the demo has a fork to compare with its original."""
    number = OUTAGE_ORDERS[-1]
    with suppress(error.DBOSMaxStepRetriesExceeded):
        DBOS.retrieve_workflow(f"order-{number}").get_result(polling_interval_sec=POLL_SECONDS)
    with SetWorkflowID(f"order-{number}-retry"):
        fork = DBOS.fork_workflow(f"order-{number}", CHARGE_STEP)
    past.finished(fork.workflow_id, age_of(number))


def age_of(recent_order: int) -> timedelta:
    return timedelta(minutes=2) * (RECENT_ORDERS.stop - recent_order)


def start_schedules(past: Backdater) -> None:
    for name, cron, site in [
        ("sync-stock", "*/20 * * * * *", "central"),
        ("sync-outlet", "0 6 * * 1", "outlet"),
    ]:
        DBOS.create_schedule(
            schedule_name=name, workflow_fn=shop.sync_stock, schedule=cron, context={"warehouse": site}
        )
    DBOS.pause_schedule("sync-outlet")
    past.ticks("sync-stock", timedelta(minutes=1))


def request_refunds(past: Backdater) -> None:
    """Start three refunds: one approved, one approved on a mistyped topic, and one still waiting."""
    for number, topic, minutes in [(1004, "approval", 45), (1011, "aproval", 35), (1019, None, 10)]:
        with SetWorkflowID(f"refund-{number}"):
            refund = DBOS.start_workflow(shop.approve_refund, f"order-{number}").workflow_id
        if topic:
            DBOS.send(refund, {"approved": True, "by": "support"}, topic)
        (past.finished if topic == "approval" else past.unfinished)(refund, timedelta(minutes=minutes))


def ask_for_support(past: Backdater) -> None:
    """Run the support agent until it waits for a refund's approval."""
    complaint = {"role": "user", "content": "My teapot never arrived. Can I have my money back?"}
    with SetWorkflowID("support-1027"):
        agent = DBOS.start_workflow(support_agent, [complaint], "order-1027").workflow_id
    while not any(step["function_name"] == "DBOS.sleep" for step in DBOS.list_workflow_steps(agent)):
        time.sleep(0.05)
    past.unfinished(agent, timedelta(minutes=48))


def jam_exports(past: Backdater) -> None:
    """Enqueue four exports. The first hangs, holding the queue's only slot."""
    hanging = shop.storage.hang("de")
    for place, market in enumerate(["de", "fr", "nl", "se"]):
        with SetWorkflowID(f"export-{market}"):
            export = DBOS.enqueue_workflow("exports", shop.export_catalog, market)
        past.unfinished(export.workflow_id, timedelta(minutes=40 - 5 * place))
        hanging.wait()


def take_orders() -> None:
    """Place a new order every few seconds, forever. They succeed, which shows that the outage is over."""
    for number in itertools.count(RECENT_ORDERS.stop):
        place_order(number)
        time.sleep(random.uniform(2, 5))


RETIRED_SHOP = DemoApplication(
    {"name": "shop", "application_version": "v1.4.2", "executor_id": "web-1"},
    write_old_history,
    takes_queued_work=False,
)
SHOP = DemoApplication(
    {"name": "shop", "application_version": "v1.5.0", "executor_id": "web-2"},
    write_recent_history,
    take_orders,
)
