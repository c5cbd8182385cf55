"""The retailer's typed actions, observation and state, and the observation as text for a language model.

Transcripts record this text, so a change to it keeps stored transcripts from resuming.
"""

import math
from collections import defaultdict
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from fashionsim.compact import Listing, Part, Prose, cell
from fashionsim.core.environment import Observation, State
from fashionsim.core.validation import NotAFlag, Request, checked_flag
from fashionsim.core.wording import sold_out
from fashionsim.multichannel.scenario import MAX_BUNDLE, MAX_MONEY, MAX_UNITS, RewardKind

_ACTIONS = """\
{"action":"order","product":P,"quantity":N} pays now; stock plus pending may not pass max_stock
{"action":"set_price","product":P,"segment":"luxury"|"budget","new_price":X} within the range; \
a higher price lowers demand
{"action":"allocate","product":P,"luxury_units":N,"budget_units":N} reserves stock for each segment
{"action":"promote","product":P,"budget_allocated":X} pays now; lifts demand by up to 60% and fades in days
{"action":"noop"}"""
_BUNDLE = '{"action":"bundle","actions":[...]} takes several of these in one day'
_STOCK_HEADER = (
    "product|stock|reserved|price|demand|stockout_days|pending units@days_ago (a/b: luxury/budget)"
)
_PROMOTION_COLUMN = "promotion that lifts demand 38%"
_MAX_REASON_LENGTH = 600


_STOCK_COLUMNS = (
    "product",
    "stock",
    "demand luxury/budget",
    "stockout_days",
    "pending units@days_ago",
    "reserved",
)
_CATALOG_COLUMNS = (
    "price luxury/budget",
    "cost",
    "holding",
    "price_range",
    "max_stock",
    "lead_days",
    _PROMOTION_COLUMN,
)
_MAX_ORDERS_LISTED = 3


Segment = Literal["luxury", "budget"]
SEGMENTS: tuple[Segment, Segment] = ("luxury", "budget")


_Units = Annotated[int, Field(ge=0, le=MAX_UNITS), NotAFlag]


class AllocateAction(Request):
    """Reserve units for each segment until they are sold or reallocated."""

    action: Literal["allocate"] = "allocate"
    product: str
    luxury_units: _Units
    budget_units: _Units


class SetPriceAction(Request):
    """Set one segment's price, within the product's bounds."""

    action: Literal["set_price"] = "set_price"
    product: str
    segment: Segment
    new_price: Annotated[float, Field(gt=0, le=MAX_MONEY), NotAFlag]


class OrderAction(Request):
    """Pay now for units that come after the lead time, if the supplier delivers."""

    action: Literal["order"] = "order"
    product: str
    quantity: _Units


class PromoteAction(Request):
    """Pay now for goodwill, which raises demand and fades."""

    action: Literal["promote"] = "promote"
    product: str
    budget_allocated: Annotated[float, Field(ge=0, le=MAX_MONEY), NotAFlag]


class NoOpAction(Request):
    """Let the day pass."""

    action: Literal["noop"] = "noop"


OneAction = AllocateAction | SetPriceAction | OrderAction | PromoteAction | NoOpAction


class BundleAction(Request):
    """Several actions in one day, for tasks with `bundle = true`."""

    action: Literal["bundle"] = "bundle"
    actions: list[Annotated[OneAction, Field(discriminator="action")]] = Field(max_length=MAX_BUNDLE)


RetailAction = Annotated[OneAction | BundleAction, Field(discriminator="action")]


class OpenOrder(BaseModel):
    product: str
    quantity: int
    days_since_order: int


class RetailObservation(Observation):
    """The shop in the morning, before the day's disruptions and arrivals. Each dict is by product."""

    day: int
    cash: float
    inventory: dict[str, int] = Field(description="Reserved units included.")
    recent_demand_luxury: dict[str, float] = Field(description="Over three days, lost demand included.")
    recent_demand_budget: dict[str, float]
    average_demand: dict[str, float] = Field(description="Of both segments, over every day so far.")
    recent_stockouts: dict[str, int] = Field(description="Days with lost demand so far.")
    prices_luxury: dict[str, float]
    prices_budget: dict[str, float]
    reserved_luxury: dict[str, int]
    reserved_budget: dict[str, int]
    goodwill: dict[str, float]
    pending_orders: list[OpenOrder]
    disruption_active: bool = Field(description="On the day just played.")
    disruption_severity: float
    market_confidence: float

    unit_costs: dict[str, float]
    holding_costs: dict[str, float]
    price_bounds: dict[str, tuple[float, float]]
    max_inventory: dict[str, int] = Field(description="The limit on stock plus pending units.")
    lead_times: dict[str, float] = Field(description="The mean, in days.")
    horizon: int
    reliability: float
    order_fee: float
    stockout_penalty: float
    cash_floor: float | None
    reward_kind: RewardKind
    bundle: bool

    def to_text(self, catalog: bool | None = None) -> str:
        return _full_text(self, checked_flag("catalog", catalog, self.day == 0))

    def text_parts(self, catalog: bool | None = None) -> list[Part]:
        return _compact_text(self, checked_flag("catalog", catalog, self.day == 0))

    def reward_sentences(self) -> list[str]:
        return _reward_lines(self)

    def action_failed(self) -> bool:
        return "reason" in self.metadata

    def sales_since(self, previous: Self) -> dict[str, float]:
        now, before = (each.metadata.get("units_sold_so_far", {}) for each in (self, previous))
        return {product: units - before.get(product, 0) for product, units in now.items()}

    def questions(self) -> list[str]:
        return _questions(self)


class RetailState(State):
    """The last two fields are for debugging, and only `hidden_state` fills them."""

    state: dict[str, Any] | None = None
    episode_metrics: dict[str, Any] | None = None


def _full_text(obs: RetailObservation, catalog: bool) -> str:
    """Return the whole observation. With `catalog` it starts with the rules and the products' constants."""
    lines = [*_rule_lines(obs), *_catalog(obs)] if catalog else []
    return "\n".join([*lines, *_headlines(obs), *_stock_lines(obs)])


def _questions(obs: RetailObservation) -> list[str]:
    """Return the questions with which to search a playbook in this situation."""
    disrupted = ["What should we do during a supply disruption, when deliveries are delayed?"]
    empty = sold_out([name for name, units in obs.inventory.items() if units < 1])
    return disrupted + empty if obs.disruption_active else empty


def _rule_lines(obs: RetailObservation) -> list[str]:
    reward, closing = "the change in cash", "Stock left at the end is worth nothing."
    if "stock_value" in obs.metadata:
        reward = "the change in cash plus stock value"
        closing = "Profit counts stock and open orders at cost, at the start and at the end."
    if obs.reward_kind == "sales":
        reward = (
            f"revenue - {_number(obs.stockout_penalty)} per lost sale - holding cost - 1 per invalid action"
        )
    supply = "Lead times are averages"
    if obs.reliability < 1:
        supply += f", and {_number(100 * (1 - obs.reliability))}% of orders never come and are not refunded"
    fee = f" Each order has a fee of {_number(obs.order_fee)}." if obs.order_fee else ""
    floor = "" if obs.cash_floor is None else f" Cash below {_number(obs.cash_floor)} ends the episode."
    return [
        f"Run a shop for {obs.horizon} days, selling to luxury and budget customers. Demand is random, and "
        f"is lost if stock runs out. {supply}.{fee} Holding is paid per unit each night. {closing}{floor}",
        f"Daily reward: {reward}. Final score: 50% profit, 30% share of demand served, 20% low holding cost; "
        "halved if under 60% is served.",
        "Each day send one JSON action:",
        _ACTIONS,
        *([_BUNDLE] if obs.bundle else []),
    ]


def _reward_lines(obs: RetailObservation) -> list[str]:
    return [f"{line}\n" for line in _rule_lines(obs) if line.startswith("Daily reward:")]


def _catalog(obs: RetailObservation) -> list[str]:
    rows = [
        f"{cell(name)}|{_number(cost)}|{_number(obs.holding_costs[name])}"
        f"|{'-'.join(map(_number, obs.price_bounds[name]))}"
        f"|{obs.max_inventory[name]}|{_number(obs.lead_times[name])}"
        for name, cost in obs.unit_costs.items()
    ]
    header = "product|cost|holding|price_range|max_stock|lead_days"
    if scales := obs.metadata.get("promotion_scales"):
        header += f"|{_PROMOTION_COLUMN}"
        rows = [f"{row}|{_number(scales[name])}" for row, name in zip(rows, obs.unit_costs, strict=True)]
    return [header, *rows]


def _headlines(obs: RetailObservation) -> list[str]:
    line = f"Day {obs.day} of {obs.horizon}. Cash {obs.cash:.2f}."
    if "stock_value" in obs.metadata:
        line += f" Stock value {obs.metadata['stock_value']:.2f}."
    if obs.reward is not None:
        line += f" Last reward {obs.reward:.2f}."
    if obs.disruption_active:
        line += f" Disruption of severity {obs.disruption_severity:.2f}."
    lines = [line]
    if reason := obs.metadata.get("reason"):
        lines.append(
            f"Invalid, so skipped: {reason[:_MAX_REASON_LENGTH]}{'...' * (len(reason) > _MAX_REASON_LENGTH)}"
        )
    if grader := obs.metadata.get("grader"):
        lines.append(f"The episode is over. Score {grader['score']:.3f}, profit {grader['profit']:.2f}.")
    return lines


def _stock_lines(obs: RetailObservation) -> list[str]:
    pending = defaultdict(list)
    for order in obs.pending_orders:
        pending[order.product].append(f"{order.quantity}@{order.days_since_order}")
    rows = [
        f"{cell(name)}|{stock}|{obs.reserved_luxury[name]}/{obs.reserved_budget[name]}"
        f"|{_number(obs.prices_luxury[name])}/{_number(obs.prices_budget[name])}"
        f"|{obs.recent_demand_luxury[name]:.1f}/{obs.recent_demand_budget[name]:.1f}"
        f"|{obs.recent_stockouts[name]}|{' '.join(pending[name]) or '-'}"
        for name, stock in obs.inventory.items()
    ]
    return [
        _STOCK_HEADER,
        *rows,
    ]


def _number(number: float) -> str:
    return f"{number:.10g}"


def _compact_text(obs: RetailObservation, catalog: bool) -> list[Part]:
    """Return the observation for a short context: one row per product, those nearest to running out first."""
    pending = defaultdict(list)
    for order in obs.pending_orders:
        pending[order.product].append(order)

    def days_to_spare(name: str) -> tuple[float, int]:
        position, demand_rate = (
            obs.inventory[name] + sum(o.quantity for o in pending[name]),
            obs.average_demand[name],
        )
        return position / demand_rate - obs.lead_times[name] if demand_rate else math.inf, position

    rows = [_row(obs, name, pending[name]) for name in sorted(obs.inventory, key=days_to_spare)]
    headline, *remarks = _headlines(obs)
    return [
        *(_rule_lines(obs) if catalog else []),
        headline,
        *map(Prose, remarks),
        Listing(
            "Products",
            _STOCK_COLUMNS + _CATALOG_COLUMNS,
            rows,
            "which will last longer",
            len(_CATALOG_COLUMNS),
            share=3,
        ),
    ]


def _row(obs: RetailObservation, name: str, pending: list[OpenOrder]) -> tuple[object, ...]:
    reserved = obs.reserved_luxury[name], obs.reserved_budget[name]
    return (
        name,
        obs.inventory[name],
        f"{obs.recent_demand_luxury[name]:.1f}/{obs.recent_demand_budget[name]:.1f}",
        obs.recent_stockouts[name] or "",
        " ".join(f"{order.quantity}@{order.days_since_order}" for order in pending)
        if len(pending) <= _MAX_ORDERS_LISTED
        else f"{sum(order.quantity for order in pending)} in {len(pending)} orders",
        "{}/{}".format(*reserved) if any(reserved) else "",
        f"{obs.prices_luxury[name]:.10g}/{obs.prices_budget[name]:.10g}",
        obs.unit_costs[name],
        obs.holding_costs[name],
        "{:.10g}-{:.10g}".format(*obs.price_bounds[name]),
        obs.max_inventory[name],
        obs.lead_times[name],
        obs.metadata.get("promotion_scales", {}).get(name, ""),
    )
