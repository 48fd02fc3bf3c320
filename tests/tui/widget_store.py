"""A shop whose order numbers are only a step's result. Its argument is the database URL."""

import itertools
import sys
import uuid
from contextlib import suppress

from dbos import DBOS, SetWorkflowID

DECLINED_ORDER = 24
numbers = itertools.count(1)


@DBOS.step()
def create_order():
    return next(numbers)


@DBOS.step()
def charge_the_customers_saved_card(order):
    if order == DECLINED_ORDER:
        raise RuntimeError("the card was declined: insufficient funds")


@DBOS.workflow()
def checkout(cart):
    charge_the_customers_saved_card(create_order())


if __name__ == "__main__":
    DBOS(config={"name": "widget-store", "system_database_url": sys.argv[1], "log_level": "CRITICAL"})
    DBOS.launch()
    for place in range(40):
        cart = {"tenant": "globex" if place % 4 else "acme", "lines": [{"sku": "widget"}, {"sku": "gadget"}]}
        # As in any large shop, other orders have the number somewhere in their IDs.
        with SetWorkflowID(str(uuid.uuid5(uuid.NAMESPACE_URL, str(place)))):
            handle = DBOS.start_workflow(checkout, cart)
        with suppress(RuntimeError):
            handle.get_result()
    DBOS.destroy()
