"""A change to the shop's checkout that is not deployed, to try `replay` on.

It screens orders in yen first, so those that have already reserved their stock diverge.
"""

from dbos import DBOS

from dbos_tui.demo import shop


@DBOS.step()
def screen_fraud(order: shop.Order) -> bool:
    return shop.gateway.call(order.id)


@DBOS.workflow()
def checkout(order: shop.Order) -> dict[str, object]:
    if order.currency == "JPY":
        screen_fraud(order)
    shop.reserve_stock(order)
    if order.gift:
        shop.wrap_gift(order)
    return shop.charge_and_ship(order)
