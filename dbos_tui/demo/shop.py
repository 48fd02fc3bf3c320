"""The shop's steps and workflows, apart from checkout: an ordinary DBOS application."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from dbos import DBOS, WorkflowSerializationFormat

from dbos_tui.demo.staging import Service

CHARGE_ATTEMPTS = 3
DAY_SECONDS = 86400

warehouse = Service(0.03)
gateway = Service(0.08)
carrier = Service(0.05)
storage = Service(0.4)


class GatewayDown(Exception):
    pass


@dataclass(frozen=True)
class OrderLine:
    sku: str
    quantity: int
    price: Decimal


@dataclass(frozen=True)
class Order:
    id: str
    customer: str
    lines: list[OrderLine]
    gift: bool = False
    currency: str = "EUR"

    @property
    def total(self) -> Decimal:
        return sum((line.price * line.quantity for line in self.lines), Decimal())


@DBOS.step()
def reserve_stock(order: Order) -> dict[str, int]:
    warehouse.call(order.id)
    return {line.sku: line.quantity for line in order.lines}


@DBOS.step()
def wrap_gift(order: Order) -> None:
    warehouse.call(order.id)


@DBOS.step(retries_allowed=True, max_attempts=CHARGE_ATTEMPTS, interval_seconds=0.05)
def charge_card(order: Order) -> dict[str, object]:
    if not gateway.call(order.id):
        raise GatewayDown(f"503 from the payment gateway for {order.id} (request {secrets.token_hex(8)})")
    return {"charge": f"ch_{secrets.token_hex(6)}", "amount": order.total, "currency": order.currency}


@DBOS.step()
def book_carrier(order_id: str) -> str:
    carrier.call(order_id)
    return f"PKG{secrets.randbelow(10**9):09}"


@DBOS.workflow()
def ship_order(order_id: str) -> dict[str, str]:
    return {"tracking": book_carrier(order_id)}


def charge_and_ship(order: Order) -> dict[str, object]:
    """Run the second half of a checkout, which both versions of that workflow share."""
    payment = charge_card(order)
    DBOS.set_event("status", "paid")
    DBOS.enqueue_workflow_with_options(
        {
            "application_name": "billing",
            "queue_name": "invoices",
            "workflow_name": "issue_invoice",
            "serialization_type": WorkflowSerializationFormat.PORTABLE,
        },
        order.id,
        str(order.total),
    )
    parcel = DBOS.start_workflow(ship_order, order.id).get_result()
    return {"order": order.id, **payment, **parcel}


@DBOS.step()
def inspect_return(order_id: str) -> str:
    warehouse.call(order_id)
    return "unopened"


@DBOS.step()
def refund_card(order_id: str) -> str:
    gateway.call(order_id)
    return f"re_{secrets.token_hex(6)}"


@DBOS.workflow()
def approve_refund(order_id: str) -> str:
    inspect_return(order_id)
    return refund_card(order_id) if DBOS.recv("approval", 7 * DAY_SECONDS) else "declined"


@DBOS.step()
def upload_feed(market: str) -> str:
    storage.call(market)
    return f"feeds/{market}.csv"


@DBOS.workflow()
def export_catalog(market: str) -> str:
    DBOS.write_stream("progress", "uploading")
    path = upload_feed(market)
    DBOS.write_stream("progress", "done")
    DBOS.close_stream("progress")
    return path


@DBOS.step()
def count_stock(site: str) -> int:
    warehouse.call(site)
    return 4000 + secrets.randbelow(500)


@DBOS.workflow()
def sync_stock(_tick: datetime, context: dict[str, str]) -> None:
    count_stock(context["warehouse"])
