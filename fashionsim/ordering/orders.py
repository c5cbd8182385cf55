"""An advice: its lines, a purchase order for each supplier, and the stock that needs attention."""

import datetime
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

Status = Literal["order", "held", "cut", "omitted", "low", "enough", "finished", "uncounted"]
"""`omitted` was advised and is not in the buyer's file, `low` will run short and is not ordered, and
`finished` has ended or will not sell."""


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
    """Units a day, until the next order could land."""
    runs_out: datetime.date | None
    """When the stock runs out without this order, or None if it lasts over two years."""
    cut: float
    """Units that the budget took off."""
    reason: str
    status: Status
    style: str
    colour: str
    size: str
    lands: datetime.date
    expected: float
    """The demand from when this order lands until the next one could."""
    left: float | None
    """The stock when this order lands."""
    held: float
    """The units that a minimum would take, where the buyer has to decide."""
    moved: float
    """The units to bring from other locations, or less than 0 for those to send."""


class PurchaseOrder(NamedTuple):
    supplier: str
    lines: list[Line]
    minimum_value: float
    number: str = ""
    """Its number in `orders.csv`, once it is placed."""

    @property
    def total(self) -> float:
        return sum(line.cost for line in self.lines)

    @property
    def shortfall(self) -> float:
        return max(round(self.minimum_value - self.total, 6), 0.0)


class Incoming(NamedTuple):
    """Units that are on order. A row of `stock.csv` has no order number."""

    order: str
    product: str
    units: float
    due: datetime.date


class Transfer(NamedTuple):
    source: str
    destination: str
    """This and `source` are products."""
    units: float


class DeadStock(NamedTuple):
    product: str
    stock: float
    value: float
    """At cost."""
    last_sale: datetime.date | None
    weeks_of_cover: float | None
    """None where no sales are expected."""
    has_ended: bool


class MarkdownOption(NamedTuple):
    discount: float
    """A share of today's price."""
    price: float
    sold: float
    leftover: float
    revenue: float
    """With the clearance value of the leftover."""
    gain: float


class Markdown(NamedTuple):
    style: str
    products: list[str]
    """Colours that differ in their end or their price have a markdown each."""
    ends: datetime.date
    stock: float
    """With what is on order, and today's order."""
    leftover: float
    """At today's price."""
    discount: float
    """The one that earns most, which may be 0."""
    price: float
    sold: float
    gain: float
    options: list[MarkdownOption]
    price_response: Literal["measured", "assumed"]
    elasticity: float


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
    incoming: list[Incoming]
    placed_with: dict[str, str]
    """The supplier of each open purchase order, which may no longer be its products' supplier."""
    transfers: list[Transfer]
    dead_stock: list[DeadStock]
    markdowns: list[Markdown]
    numbers: dict[str, str] = field(default_factory=dict)
    """Each supplier's order number, once the order is placed."""
    transfer_number: str = ""
    """That of the transfers, once they are recorded."""

    @cached_property
    def by_product(self) -> dict[str, Line]:
        return {line.product: line for line in self.lines}

    @cached_property
    def by_style(self) -> dict[str, list[Line]]:
        styles: dict[str, list[Line]] = {}
        for line in (line for line in self.lines if line.style):
            styles.setdefault(line.style, []).append(line)
        return styles

    @cached_property
    def purchase_orders(self) -> list[PurchaseOrder]:
        """An order for each supplier, with the lines that run out soonest first."""
        ordered: dict[str, list[Line]] = {}
        for line in sorted(self.lines, key=lambda line: (line.runs_out or datetime.date.max, -line.cost)):
            if line.quantity:
                ordered.setdefault(line.supplier, []).append(line)
        return [
            PurchaseOrder(name, ordered[name], self.minimum_values.get(name, 0.0), self.numbers.get(name, ""))
            for name in sorted(ordered)
        ]

    @property
    def open_orders(self) -> list[PurchaseOrder]:
        """What is still to come of each purchase order that was placed earlier."""
        orders: dict[str, list[Line]] = {}
        for each in (each for each in self.incoming if each.order):
            line = self.by_product[each.product]
            line = line._replace(quantity=each.units, cost=each.units * line.unit_cost, lands=each.due)
            orders.setdefault(each.order, []).append(line)
        return [
            PurchaseOrder(self.placed_with[number] or lines[0].supplier, lines, 0.0, number)
            for number, lines in orders.items()
        ]

    @property
    def overdue(self) -> list[Incoming]:
        return sorted((each for each in self.incoming if each.due < self.date), key=lambda each: each.due)

    @property
    def total(self) -> float:
        return sum(line.cost for line in self.lines)

    def with_status(self, status: Status) -> list[Line]:
        """Best sellers first."""
        return sorted((line for line in self.lines if line.status == status), key=lambda line: -line.forecast)

    def to_json(self) -> dict[str, Any]:
        sources: dict[str, list[dict[str, Any]]] = {}
        for move in self.transfers:
            sources.setdefault(move.destination, []).append({"product": move.source, "units": move.units})
        return {
            "date": str(self.date),
            "policy": self.policy,
            "orders": [_plain(line) | {"move_from": sources.get(line.product, [])} for line in self.lines],
            "total": self.total,
            "budget": self.budget,
            "suppliers": [
                {
                    "supplier": each.supplier,
                    "total": each.total,
                    "shortfall": each.shortfall,
                    "order": each.number or None,
                }
                for each in self.purchase_orders
            ],
            "notes": self.notes,
            "overdue": [_plain(each) for each in self.overdue],
            "dead_stock": [_plain(each) for each in self.dead_stock],
            "markdowns": [
                _plain(each) | {"options": [*map(_plain, each.options)]} for each in self.markdowns
            ],
        }


def _plain(record: NamedTuple) -> dict[str, Any]:
    return {
        name: str(value) if isinstance(value, datetime.date) else value
        for name, value in record._asdict().items()
    }


def units_text(units: float | None) -> str:
    return "" if units is None else f"{round(units, 3):,.15g}"


def day_text(date: datetime.date, today: datetime.date) -> str:
    """`13 Nov`, with the year only where it could be mistaken."""
    return f"{date.day} {date:%b}" + f" {date.year}" * (not -60 <= (date - today).days <= 300)
