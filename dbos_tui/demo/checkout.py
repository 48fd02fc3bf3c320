"""The shop's checkout, as it is deployed."""

from dbos import DBOS

from dbos_tui.demo import shop


@DBOS.workflow()
def checkout(order: shop.Order) -> dict[str, object]:
    shop.reserve_stock(order)
    if order.gift:
        shop.wrap_gift(order)
    return shop.charge_and_ship(order)
