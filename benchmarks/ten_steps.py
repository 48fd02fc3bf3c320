"""The application that the replay section loads. Given a workflow ID, it runs that workflow to its end."""

import os
import sys

from dbos import DBOS, SetWorkflowID


@DBOS.step()
def price(order, item):
    return {"order": order, "item": item, "cents": 995}


@DBOS.step()
def screen(order):
    return True


@DBOS.workflow()
def checkout(order):
    total = sum(price(order, item)["cents"] for item in range(9))
    return screen(order) if os.environ.get("CHANGED") else total + price(order, 9)["cents"]


if __name__ == "__main__":
    DBOS(config={"name": "shop", "system_database_url": os.environ["SHOP_URL"], "log_level": "ERROR"})
    DBOS.launch()
    with SetWorkflowID(sys.argv[1]):
        checkout(sys.argv[1])
    os._exit(0)
