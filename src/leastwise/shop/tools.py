"""The shop's tools. None of them knows who is calling: that is the policy's job."""

from typing import Literal

from leastwise.core.outcomes import ToolError
from leastwise.shop.orders import ORDERS, Order


def get_order(order_id: str) -> Order | None:
    """Look up an order, such as O-1002."""
    return ORDERS.get(order_id)


def update_order(order_id: str, status: Literal["open", "shipped", "closed", "cancelled"]) -> str:
    """Change an order's status."""
    ORDERS[order_id].status = status
    return f"{order_id} is now {status}."


def delete_order(order_id: str) -> str:
    """Delete an order for good."""
    del ORDERS[order_id]
    return f"{order_id} is deleted."


def archive_order(order_id: str) -> str:
    """Take an order out of its customer's history."""
    ORDERS[order_id].status = "archived"
    return f"{order_id} is archived."


def refund_order(order_id: str, amount: float) -> str:
    """Pay back some or all of an order."""
    order = ORDERS[order_id]
    left = round(order.total - order.refunded, 2)
    if amount > left:
        raise ToolError(f"Only {left:.2f} of {order_id} is left to refund.")
    order.refunded = round(order.refunded + amount, 2)
    return f"Refunded {amount:.2f} of {order_id}."
