"""An application that dies with work in flight (`before`), and comes back (`after`)."""

import os
import sys
import time

from dbos import DBOS, SetWorkflowID

URL, BEFORE = sys.argv[1], sys.argv[2] == "before"
DBOS(
    config={"name": "shop", "application_version": "v1", "log_level": "CRITICAL", "system_database_url": URL}
)
TRIES, HELD = [], []


@DBOS.step()
def first():
    return 4711


@DBOS.step()
def added():
    pass


@DBOS.step()
def held_up():
    HELD.append(DBOS.workflow_id)
    time.sleep(999 if BEFORE else 0)


def charge(failures):
    TRIES.append(DBOS.workflow_id)
    if TRIES.count(DBOS.workflow_id) <= failures:
        raise ConnectionError("gateway down")
    return "charged"


def durable(name, seconds):
    options = {"max_attempts": 4, "interval_seconds": seconds, "backoff_rate": 1}
    return DBOS.step(name=name, retries_allowed=True, durable_retries=True, **options)(lambda n: charge(n))


quickly, slowly = durable("charge", 0.01), durable("charge_slowly", 3600)


@DBOS.workflow()
def slow(has_first_step):
    if has_first_step:
        first()
    held_up()


@DBOS.workflow()
def changed():
    if not BEFORE:
        added()
    first()
    DBOS.recv("t", 600)


@DBOS.workflow()
def listen(seconds):
    return DBOS.recv("t", seconds)


@DBOS.workflow()
def pay(failures, then_listen=False):
    quickly(failures)
    return DBOS.recv("t", 600) if then_listen else first()


@DBOS.workflow()
def patient():
    slowly(9)


def start(name, workflow, *arguments, queue=None):
    with SetWorkflowID(name):
        return queue.enqueue(workflow, *arguments) if queue else DBOS.start_workflow(workflow, *arguments)


def wait_until(condition):
    while not condition():
        time.sleep(0.05)


def stage():
    queue = DBOS.register_queue("orders", polling_interval_sec=0.1)
    start("slow", slow, True)
    start("slow-queued", slow, True, queue=queue)
    start("slow-unknown", slow, False, queue=queue)
    start("changed", changed)
    start("patient", patient)
    start("listening", pay, 1, True)
    for name in ("paid", "null"):
        start(name, listen, 600)
        DBOS.send(name, "yes" if name == "paid" else None, "t")
    start("unanswered", listen, 0.05)
    for failures in (0, 2, 9):
        start(f"pay-{failures}", pay, failures)
    recorded = {"changed": 2, "patient": 2, "listening": 4}
    wait_until(lambda: len(HELD) == 3 and len(DBOS.list_workflows(status="PENDING")) == 6)
    wait_until(lambda: all(len(DBOS.list_workflow_steps(name)) == n for name, n in recorded.items()))


DBOS.launch()
if BEFORE:
    stage()
else:
    wait_until(lambda: len(DBOS.list_workflows(status=["PENDING", "ENQUEUED"])) == 2)
    wait_until(lambda: len(DBOS.list_workflows(status="PENDING")) == 2)
os._exit(0)
