"""An application with a workflow for each feature of the SDK. `SHOP_CHANGE` names a change to its code.

Run with `record`, it writes their histories. Every piece of work is noted in the file `effects`.
"""

import asyncio
import base64
import os
import pickle
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import dbos
from dbos import DBOS, SetWorkflowID

FOLDER = Path(os.environ["SHOP_FOLDER"])
CHANGE = os.environ.get("SHOP_CHANGE", "")
ORDERS_URL = f"sqlite:///{FOLDER}/orders.sqlite"
LOCK = threading.Lock()


class ReversedPickle(dbos.Serializer):
    def serialize(self, data):
        return base64.b64encode(pickle.dumps(data)).decode()[::-1]

    def deserialize(self, text):
        return pickle.loads(base64.b64decode(text[::-1]))

    def name(self):
        return "reversed"


@dataclass
class Order:
    id: str
    cents: int


config = {"name": "shop", "system_database_url": os.environ["SHOP_URL"], "log_level": "CRITICAL"}
config |= {"application_version": os.environ.get("SHOP_VERSION", "v1"), "enable_patching": True}
config |= {"run_admin_server": False, "serializer": ReversedPickle(), "application_database_url": ORDERS_URL}
DBOS(config={name: value for name, value in config.items() if name in dbos.DBOSConfig.__annotations__})
has_datasources = hasattr(dbos, "SQLAlchemyDatasource")
transaction = (
    dbos.SQLAlchemyDatasource.create(ORDERS_URL).transaction if has_datasources else DBOS.transaction
)


def do(work):
    with (FOLDER / "effects").open("a") as file:
        print(work, file=file)
    return work


@DBOS.step()
def reserve(order):
    return do("reserve")


@DBOS.step()
def screen_fraud(order):
    return do("screen_fraud")


@DBOS.step()
def charge(order, api_key=None):
    return {"receipt": do("charge")}


@DBOS.step()
async def pack(item):
    return do("pack")


@DBOS.step()
def decline(order):
    raise ValueError(do("decline"))


@transaction()
def save(order_id):
    return do("save")


@DBOS.workflow()
def checkout(order):
    reserve(order)  # line: reserve
    if CHANGE == "screen":
        screen_fraud(order)  # line: screen
    charge(order, api_key="hunter2")
    try:
        return DBOS.recv(f"approval-{order.id}", 3600)  # line: recv
    finally:
        do("left the wait")


@DBOS.workflow()
def approval(order_id):
    if CHANGE == "screen":
        screen_fraud(order_id)
    return DBOS.recv("approval", 3600)


@DBOS.workflow()
def patched(order):
    reserve(order)
    if CHANGE == "screen" and DBOS.patch("screen"):
        screen_fraud(order)
    if DBOS.patch("save"):
        save(order.id)  # line: save
    return DBOS.sleep(3600)


@DBOS.workflow()
def buggy(order):
    payment = charge(order)
    receipt = payment["receipt" if CHANGE == "screen" else "reciept"]  # line: bug
    return save(receipt)


@DBOS.workflow()
def declined(order):
    reserve(order)
    decline(order)


@DBOS.workflow()
def renewal(order):
    declined(order)


@DBOS.workflow()
def shortened(order):  # line: shortened
    reserve(order)
    return CHANGE == "screen" or charge(order)


@DBOS.workflow()
async def wrapping():
    return await pack("paper")


@DBOS.workflow()
async def packing(items):
    await asyncio.gather(*(pack(item) for item in items))  # line: gather
    await wrapping()  # line: wrapping
    return await asyncio.wait_for(DBOS.recv_async("courier", 3600), 1800)  # line: courier


@DBOS.workflow()
def parent(order_id):
    shortened(order_id)
    return DBOS.start_workflow(approval, order_id).get_result()  # line: child


@DBOS.workflow()
def locking(order_id):
    if not LOCK.acquire(blocking=False) and not sys.argv[1:]:
        raise RuntimeError("another workflow holds the lock")
    return DBOS.recv("unlock", 3600)


if hasattr(dbos, "DurableObject"):

    @DBOS.durable_object("Cart")
    class Cart(dbos.DurableObject):
        @DBOS.workflow()
        def add(self, item):
            self.state.set("items", [*self.state.get("items", []), item])


def record():
    order = Order("o-1", 995)
    starts = {"checkout": (checkout, order), "patched": (patched, order), "buggy": (buggy, order)}
    starts |= {
        "shortened": (shortened, order),
        "packing": (packing, ["book", "pen"]),
        "parent": (parent, "o-2"),
        "renewal": (renewal, order),
    }
    starts |= {"locking-1": (locking, "o-3"), "locking-2": (locking, "o-4")}
    starts |= {"cart": (Cart.ref("ann").add, "book")} if hasattr(dbos, "DurableObject") else {}
    loop = dbos._dbos._get_dbos_instance()._background_event_loop
    for workflow_id, (workflow, argument) in starts.items():
        with SetWorkflowID(workflow_id):
            if workflow is packing:
                loop.submit_coroutine(DBOS.start_workflow_async(workflow, argument))
            else:
                DBOS.start_workflow(workflow, argument)
    waiting = ("checkout", "patched", "packing", "parent-3", "locking-1", "locking-2")
    while not all("DBOS.sleep" in str(DBOS.list_workflow_steps(each)) for each in waiting):
        time.sleep(0.05)
    while len(DBOS.list_workflows(status="PENDING", load_input=False)) > len(waiting) + 1:
        time.sleep(0.05)
    os._exit(0)


if __name__ == "__main__":
    DBOS.launch()
    do("launched")
    record()
