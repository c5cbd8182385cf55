"""The history's typed action and observation, and the observation as text. Times are in periods."""

import datetime
import json
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_serializer

from fashionsim.compact import Listing, Part, cell
from fashionsim.core.environment import FORECAST_PREFIX, Observation
from fashionsim.core.validation import NotAFlag, Request, checked_flag
from fashionsim.core.wording import about, counted, sold_out
from fashionsim.history.limits import MAX_PRODUCTS
from fashionsim.history.scenario import Scenario
from fashionsim.kernels.history.limits import MAX_ORDER


class Row(BaseModel):
    # Frozen, so that every observation can share the unchanging catalog.
    model_config = ConfigDict(frozen=True)


class Terms(Row):
    period: Literal["day", "week"]
    horizon: int
    split: Literal["train", "test"]
    order_every: int
    lead_spread: int
    reliability: float
    sees_lost_sales: bool
    salvage_fraction: float
    clearance_value: float
    demand: Literal["replay", "sampled", "poisson"]


class CatalogRow(Row):
    product: str
    name: str
    category: str
    location: str
    supplier: str
    price: float = Field(description="The usual one. Sales are replayed at the prices of their day.")
    cost: float
    lead_time: int
    pack: float
    minimum: float
    shelf_life: int | None
    holding_cost: float
    shortage_cost: float
    backorder_cost: float | None = Field(description="Null where customers do not wait.")


class ShelfRow(Row):
    product: str
    stock: float
    on_order: float
    waiting: float
    expiring: float = Field(description="Within the lead time and one order cycle, unless it is sold.")
    pace: float
    spread: float
    recent_sales: list[float] = Field(description="Oldest first. Demand, where the shop is told of it.")
    sold_out: bool = Field(description="In the last period.")
    launches_in: int = Field(description="0 once it is on sale.")
    ends_in: int | None = Field(description="0 in its last period on sale. Null if no end is known.")
    lead_demand: float = Field(description="The forecast until an order placed now would come.")
    cycle_demand: float = Field(description="From then until the next would. 0 if it is not to be bought.")


class OpenOrder(Row):
    product: str
    quantity: float
    due_in: int = Field(description="As promised: 0 is this period, and less is overdue.")


class Takings(Row):
    """Sums since the episode opened."""

    profit: float
    revenue: float
    holding_cost: float
    units_sold: float
    units_wasted: float


class HistoryFields(Observation):
    """The fields of a `HistoryObservation`."""

    date: datetime.date
    step: int
    periods_to_order_day: int
    stock_value: float = Field(description="At cost.")
    takings: Takings
    terms: Terms
    catalog: list[CatalogRow]
    shelves: list[ShelfRow] = Field(description="In the catalog's order.")
    open_orders: list[OpenOrder]


MOST_LISTED, MOST_URGENT = 200, 100
"""A larger shop shows those nearest to running out, with their terms. Either fits the agent's context."""
_LONGEST_NAME = 24
_NOTABLE_SHARE, _NOTABLE_UNITS = 0.5, 5.0
_MOST_FORECASTS, _MOST_COMPACT_FORECASTS = 25, 5

Line = tuple[CatalogRow, ShelfRow]
RowT = TypeVar("RowT")
_Columns = dict[str, Callable[[RowT], object]]
CATALOG: _Columns[CatalogRow] = {
    "name": lambda row: row.name[:_LONGEST_NAME] if row.name != row.product else "",
    "location": lambda row: row.location[:_LONGEST_NAME],
    "price": lambda row: row.price,
    "cost": lambda row: row.cost,
    "lead": lambda row: row.lead_time,
    "pack": lambda row: row.pack,
    "minimum": lambda row: row.minimum or "",
    "life": lambda row: row.shelf_life or "",
    "shortage cost": lambda row: row.shortage_cost or "",
    "waiting cost": lambda row: "" if row.backorder_cost is None else row.backorder_cost,
}
_SHELF: _Columns[ShelfRow] = {
    "stock": lambda row: round(row.stock, 1),
    "on order": lambda row: round(row.on_order, 1) or "",
    "pace": lambda row: float(f"{row.pace:.2g}") if row.pace < 10 else round(row.pace),
    "last sold": lambda row: round(row.recent_sales[-1], 1),
    "sold in last 7": lambda row: round(sum(row.recent_sales), 1),
    "expiring": lambda row: round(row.expiring, 1) or "",
    "waiting": lambda row: round(row.waiting, 1) or "",
    "launches in": lambda row: row.launches_in or "",
    "ends in": lambda row: "" if row.ends_in is None else max(row.ends_in, 0),
}


def render(obs: HistoryFields, catalog: bool) -> str:
    lines, listed = rules(obs) if catalog else [], list(zip(obs.catalog, obs.shelves, strict=True))
    crowded = len(listed) > MOST_LISTED
    if catalog and not crowded:
        lines += _table("Catalog", listed, CATALOG, {})
    lines += headlines(obs)
    if crowded:
        listed = sorted(listed, key=periods_to_spare)[:MOST_URGENT]
    if catalog or not (obs.periods_to_order_day or obs.done):
        title = (
            f"The {MOST_URGENT} of {len(obs.catalog):,} products nearest to running out"
            if crowded
            else "Shelves"
        )
        lines += _table(title, listed, CATALOG if crowded else {}, shelf_columns(obs))
        lines += _forecast_line(obs, listed, _MOST_FORECASTS)
    return "\n".join(lines)


def _forecast_line(obs: HistoryFields, listed: Sequence[Line], most: int) -> list[str]:
    """The products whose forecast differs most from their pace, by margin. The rest would cost tokens."""
    surprises = []
    for terms, shelf in listed:
        expected, at_pace = (
            shelf.lead_demand + shelf.cycle_demand,
            shelf.pace * (terms.lead_time + obs.terms.order_every),
        )
        if abs(expected - at_pace) > max(_NOTABLE_SHARE * min(expected, at_pace), _NOTABLE_UNITS):
            surprises.append(
                (-abs(expected - at_pace) * (terms.price - terms.cost + terms.shortage_cost), shelf)
            )
    shown = [shelf for _, shelf in sorted(surprises, key=lambda pair: pair[0])[:most]]
    cells = "; ".join(f"{cell(row.product)} {row.lead_demand:.0f}+{row.cycle_demand:.0f}" for row in shown)
    meaning = "where far from the pace (id, demand until an order comes + from then until the next does)"
    return [f"{FORECAST_PREFIX}{meaning}: {cells}"] * bool(shown and not obs.done)


def shelf_columns(obs: HistoryFields) -> _Columns[ShelfRow]:
    # One period says little to a buyer who has been away for several.
    unwanted = "last sold" if obs.terms.order_every > 1 else "sold in last 7"
    return {name: read for name, read in _SHELF.items() if name != unwanted}


def rules(obs: HistoryFields) -> list[str]:
    terms, unit = obs.terms, obs.terms.period
    value = sum(row.cost for row in obs.catalog)
    holding = sum(row.holding_cost for row in obs.catalog) / value if value else 0.0
    supply = f"An order comes after its lead time in {unit}s"
    supply += f", give or take {terms.lead_spread}" * bool(terms.lead_spread)
    supply += f"; {1 - terms.reliability:.0%} never come, and cost nothing" * (terms.reliability < 1)
    cycle = unit if terms.order_every == 1 else counted(terms.order_every, unit)
    waits = any(row.backorder_cost is not None for row in obs.catalog)
    spoilage = (
        f"- Stock is sold oldest first, and thrown away at its cost after its life in {unit}s. "
        "Expiring stock will be thrown away, unless it is sold, before the order after this one could come."
    )
    demand = (
        "its real sales are replayed as demand"
        if terms.demand == "replay"
        else "demand is drawn from a forecast"
    )
    ending = f"- Once a product ends, what is left is sold off for {terms.clearance_value:.0%} of its cost."
    example = json.dumps(
        {"orders": {obs.catalog[0].product: plain_number(obs.catalog[0].pack)}}, ensure_ascii=False
    )
    return [
        f"You buy for a shop for {terms.horizon} {unit}s, while {demand}. Make as much profit as you can.",
        "- A unit sold earns its price less its cost. "
        f"Stock costs about {holding:.2%} of its cost a {unit} to hold.",
        f"- Demand that finds no stock is lost{', unless the product has a waiting cost' * waits}. "
        + ("You are told of it." if terms.sees_lost_sales else "You see only what you sell."),
        f"- Orders go out every {cycle}, raised to the minimum and to whole packs. {supply}.",
        *[spoilage] * any(row.shelf_life for row in obs.catalog),
        *[ending] * any(row.ends_in is not None for row in obs.shelves),
        f"- At the end, stock and open orders are worth {terms.salvage_fraction:.0%} of their cost.",
        f"- Pace is the recent average of units sold a {unit}. A blank or missing cell means none.",
        f"An action is JSON with units (not packs) by product id, and {{}} passes. For example: {example}",
    ]


def headlines(obs: HistoryFields) -> list[str]:
    unit, wait = obs.terms.period, obs.periods_to_order_day
    line = f"{obs.date:%A} {obs.date}, {obs.step} of {counted(obs.terms.horizon, unit)} played."
    line += "" if obs.reward is None else f" Last reward {obs.reward:.2f}."
    line += f" Profit so far {obs.takings.profit:.2f}, stock worth {obs.stock_value:.2f}. "
    line += (
        "The episode is over."
        if obs.done
        else f"No orders for {counted(wait, unit)}: pass."
        if wait
        else "Order now."
    )
    skipped = obs.metadata.get("ignored")
    return [line, *([f"Skipped {counted(skipped, 'order')}: it was not an order day."] if skipped else [])]


def periods_to_spare(line: Line) -> float:
    terms, shelf = line
    position = shelf.stock + shelf.on_order - shelf.waiting
    return position / shelf.pace - terms.lead_time if shelf.pace else math.inf


def _table(
    title: str, listed: Sequence[Line], terms: _Columns[CatalogRow], shelf: _Columns[ShelfRow]
) -> list[str]:
    """A table in text, without the columns that are blank throughout."""
    columns: dict[str, list[object]] = {"id": [row.product for row, _ in listed]}
    columns |= {name: [read(row) for row, _ in listed] for name, read in terms.items()}
    columns |= {name: [read(row) for _, row in listed] for name, read in shelf.items()}
    filled = {name: cells for name, cells in columns.items() if any(each != "" for each in cells)}
    rows = ("|".join(map(cell, cells)).rstrip("|") for cells in zip(*filled.values(), strict=True))
    return [f"{title} ({'|'.join(filled)}):", *rows]


def plain_number(number: float) -> float:
    return int(number) if number.is_integer() else number


def questions_raised(obs: HistoryFields) -> list[str]:
    listed = list(zip(obs.catalog, obs.shelves, strict=True))
    spoiling = [row.name for row, shelf in listed if shelf.expiring > shelf.pace * (row.lead_time + 1)]
    return [
        *about("What should we do when stock is about to spoil or pass its date?", spoiling),
        *sold_out([row.name for row, shelf in listed if shelf.sold_out and shelf.pace]),
    ]


def shortness(scenario: Scenario) -> str | None:
    """Why the test cannot tell policies apart, if it is too short to."""
    needed, unit = scenario.least_test_periods, scenario.settings.period
    tested = len(scenario.sales) - scenario.test_start
    if tested >= needed:
        return None
    remedy = f"{counted(2 * needed, unit)} of sales would do"
    if len(scenario.sales) >= 2 * needed:
        remedy = f"Set test_from to {scenario.date_of(len(scenario.sales) - needed)} or earlier"
    return (
        f"The history is too short to name a winner: the test has {counted(tested, unit)}, "
        f"and with these lead times it needs {needed:,}. {remedy}."
    )


_LABELS = ("name", "location")


def outline(obs: HistoryFields, catalog: bool) -> list[Part]:
    """The compact view: one row a product, those with most margin at risk first."""
    parts: list[Part] = [*(rules(obs) if catalog else []), *headlines(obs)]
    if catalog or not (obs.periods_to_order_day or obs.done):
        parts += ["Names and locations are left out."] * catalog + [_shelves(obs)]
        parts += _forecast_line(
            obs, list(zip(obs.catalog, obs.shelves, strict=True)), _MOST_COMPACT_FORECASTS
        )
    return parts


def _shelves(obs: HistoryFields) -> Listing:
    def urgency(line: Line) -> tuple[float, float]:
        """What would be lost before the next order day's order could come, if demand ran a little high."""
        terms, shelf = line
        periods = terms.lead_time + obs.terms.order_every
        demand = shelf.lead_demand + shelf.cycle_demand + shelf.spread * periods**0.5
        short = max(demand - shelf.stock - shelf.on_order + shelf.waiting, 0.0)
        return -short * (terms.price - terms.cost + terms.shortage_cost), periods_to_spare(line)

    shelf = shelf_columns(obs)
    terms = {name: read for name, read in CATALOG.items() if name not in _LABELS}
    rows = [
        (row.product, *(read(stock) for read in shelf.values()), *(read(row) for read in terms.values()))
        for row, stock in sorted(zip(obs.catalog, obs.shelves, strict=True), key=urgency)
    ]
    return Listing("Shelves", ("id", *shelf, *terms), rows, "with less margin at risk", len(terms))


class HistoryAction(Request):
    """Units to order, by product. Each is raised to its minimum and to whole packs. With none, it passes."""

    orders: dict[str, Annotated[float, Field(ge=0, le=MAX_ORDER), NotAFlag]] = Field(
        default_factory=dict, max_length=MAX_PRODUCTS
    )

    @field_serializer("orders", when_used="json")
    def _briefly(self, orders: dict[str, float]) -> dict[str, int | float]:
        """A model pays for each ".0"."""
        return {product: plain_number(units) for product, units in orders.items()}


class HistoryObservation(HistoryFields):
    """The shop in the morning, before orders and deliveries."""

    def to_text(self, catalog: bool | None = None) -> str:
        return render(self, checked_flag("catalog", catalog, self.step == 0))

    def text_parts(self, catalog: bool | None = None) -> list[Part]:
        return outline(self, checked_flag("catalog", catalog, self.step == 0))

    def action_failed(self) -> bool:
        return bool(self.metadata.get("ignored"))

    def sales_since(self, previous: Observation) -> dict[str, float]:
        return {row.product: row.recent_sales[-1] for row in self.shelves}

    def questions(self) -> list[str]:
        return questions_raised(self)
