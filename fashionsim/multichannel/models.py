"""The retailer's typed actions, observation and state."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from fashionsim.environment import Observation, State
from fashionsim.fields import NotAFlag, Request
from fashionsim.multichannel.limits import MAX_BUNDLE, MAX_MONEY, MAX_UNITS
from fashionsim.multichannel.scenario import RewardKind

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
        from fashionsim.multichannel.text import render  # it imports this module

        return render(self, self.day == 0 if catalog is None else catalog)


class RetailState(State):
    """The last two fields are for debugging, and only `hidden_state` fills them."""

    state: dict[str, Any] | None = None
    episode_metrics: dict[str, Any] | None = None
