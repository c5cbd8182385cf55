"""An advice, as its lines and as a purchase order for each supplier."""

import datetime
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

NOT_WORTH_IT = "low, but not worth ordering"


class Line(NamedTuple):
    """One product's line. The fields that depend on a stock count are None without one."""

    product: str
    name: str
    location: str
    supplier: str
    quantity: float | None
    cost: float
    """The cost of the whole line."""
    unit_cost: float
    cost_assumed: bool
    stock: float | None
    on_order: float | None
    forecast: float
    """Units a day."""
    runs_out: datetime.date | None
    """When the stock runs out without this order, or None if it lasts over two years."""
    cut: float
    """Units that the budget took off."""
    reason: str


class PurchaseOrder(NamedTuple):
    supplier: str
    lines: list[Line]
    minimum_value: float

    @property
    def total(self) -> float:
        return sum(line.cost for line in self.lines)

    @property
    def shortfall(self) -> float:
        return max(self.minimum_value - self.total, 0.0)


@dataclass(frozen=True, eq=False)
class Advice:
    shop: str
    date: datetime.date
    policy: str
    currency: str
    budget: float | None
    lines: list[Line]
    """Every product, in the shop's order."""
    minimum_values: dict[str, float]
    notes: list[str]
    assumptions: list[str]
    count_sheet: str
    """The file in which stock is counted."""

    @cached_property
    def purchase_orders(self) -> list[PurchaseOrder]:
        """An order for each supplier, with the lines that run out soonest first."""
        ordered: dict[str, list[Line]] = {}
        for line in sorted(self.lines, key=lambda line: (line.runs_out or datetime.date.max, -line.cost)):
            if line.quantity:
                ordered.setdefault(line.supplier, []).append(line)
        return [
            PurchaseOrder(name, ordered[name], self.minimum_values.get(name, 0.0)) for name in sorted(ordered)
        ]

    @property
    def total(self) -> float:
        return sum(line.cost for line in self.lines)

    @property
    def uncounted(self) -> list[Line]:
        """The products without a count, best sellers first."""
        return sorted((line for line in self.lines if line.quantity is None), key=lambda line: -line.forecast)

    @property
    def cut_out(self) -> list[Line]:
        """The lines that the policy wanted and the budget removed whole."""
        return [line for line in self.lines if line.cut and not line.quantity]

    @property
    def left_low(self) -> list[Line]:
        """The products that are running out but that the policy does not order, best sellers first."""
        low = (line for line in self.lines if line.reason.startswith(NOT_WORTH_IT))
        return sorted(low, key=lambda line: -line.forecast)

    def to_json(self) -> dict[str, Any]:
        return {
            "date": str(self.date),
            "policy": self.policy,
            "orders": [
                line._asdict() | {"runs_out": line.runs_out and str(line.runs_out)} for line in self.lines
            ],
            "total": self.total,
            "budget": self.budget,
            "suppliers": [
                {"supplier": order.supplier, "total": order.total, "shortfall": order.shortfall}
                for order in self.purchase_orders
            ],
            "notes": self.notes,
        }
