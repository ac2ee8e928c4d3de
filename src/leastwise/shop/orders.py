"""The shop's orders. They live in memory, so each process starts with these twelve."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["open", "shipped", "closed", "cancelled", "archived"]


@dataclass
class Order:
    id: str
    owner: str
    item: str
    total: float
    status: Status
    fraud_score: float
    refunded: float = 0


def opening_stock() -> dict[str, Order]:
    orders = [
        Order("O-1001", "c1", "Desk lamp", 42.5, "shipped", 0.02),
        Order("O-1002", "c1", "Standing desk", 640, "open", 0.04),
        Order("O-1003", "c1", "Cable tray", 18, "closed", 0.01),
        Order("O-1004", "c2", "Office chair", 289, "shipped", 0.11),
        Order("O-1005", "c2", "Floor mat", 35, "open", 0.03),
        Order("O-1006", "c2", "Monitor arm", 96.9, "closed", 0.02),
        Order("O-1007", "c3", "Bookshelf", 210, "open", 0.07),
        Order("O-1008", "c3", "Whiteboard", 74, "shipped", 0.05),
        Order("O-1009", "c3", "Footrest", 29.99, "cancelled", 0.42),
        Order("O-1010", "c4", "Filing cabinet", 155, "open", 0.09),
        Order("O-1011", "c4", "Keyboard", 119, "shipped", 0.01),
        Order("O-1012", "c4", "Boardroom fit-out", 19200, "open", 0.16),
    ]
    return {order.id: order for order in orders}


ORDERS = opening_stock()
