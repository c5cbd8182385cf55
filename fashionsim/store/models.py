"""The store's typed action and observation."""

from typing import Annotated, Any

from pydantic import Field

from fashionsim.environment import Observation
from fashionsim.fields import NotAFlag, Request
from fashionsim.store.limits import MAX_BUDGET, MAX_BUNDLE, MAX_PRICE, MAX_QUANTITY, MIN_PRICE
from fashionsim.store.rows import (
    SELLERS,
    MarketRow,
    PendingOrder,
    Row,
    SellerProfile,
    StockRow,
    StoreFigures,
    Upgrade,
)


class _Entry(Request):
    def __init__(self, /, *values: Any, **named: Any) -> None:
        """Takes the fields by name, or in order."""
        names = list(type(self).model_fields) if values else []
        if len(values) > len(names):
            raise TypeError(f"{type(self).__name__} takes {', '.join(names)}, not {len(values)} values")
        super().__init__(**dict(zip(names, values, strict=False)), **named)

    # Or pydantic would call it for every entry of every parsed action.
    vars(__init__)["__pydantic_base_init__"] = True


class OrderRequest(_Entry):
    product: str
    seller: str = Field(json_schema_extra={"enum": list(SELLERS)})
    quantity: Annotated[int, Field(gt=0, le=MAX_QUANTITY), NotAFlag]


class PriceUpdate(_Entry):
    product: str
    price: Annotated[float, Field(ge=MIN_PRICE, le=MAX_PRICE), NotAFlag]


class Campaign(_Entry):
    topic: str
    budget: Annotated[float, Field(gt=0, le=MAX_BUDGET), NotAFlag]


class StoreAction(Request):
    """One bundle of decisions. With nothing in it, it passes."""

    orders: list[OrderRequest] = Field(default_factory=list, max_length=MAX_BUNDLE)
    prices: list[PriceUpdate] | None = Field(default=None, max_length=MAX_BUNDLE)
    action_ids: list[Annotated[int, NotAFlag]] = Field(default_factory=list, max_length=MAX_BUNDLE)
    campaigns: list[Campaign] = Field(default_factory=list, max_length=MAX_BUNDLE)


class StoreSummary(StoreFigures):
    active_action_ids: list[int]
    active_recurring_cost_inr: float
    episode_horizon_days: int
    commit_window_days: int
    reward_horizon_days: int


class UpgradeRow(Upgrade):
    active: bool


class AvailableAction(Row):
    name: str = "action"
    description: str
    pass_action: dict[str, Any]
    example_action: dict[str, Any]
    notes: tuple[str, ...]


class TopicFeed(Row):
    topic: str
    daily_posts: list[int] = Field(description="The last two weeks, oldest first.")
    posts: list[str]


class StoreObservation(Observation):
    store: StoreSummary
    stock: list[StockRow]
    pending_orders: list[PendingOrder]
    market: list[MarketRow]
    seller_profiles: list[SellerProfile]
    marketing_actions: list[UpgradeRow]
    available_action: AvailableAction
    summary: str
    social: list[TopicFeed] | None = None

    def to_text(self, catalog: bool | None = None) -> str:
        from fashionsim.store.text import render  # it imports this module

        return render(self, self.metadata.get("step") == 0 if catalog is None else catalog)
