"""A store's scenario in memory: the rows of its files, its settings and their limits.

`loader.py` checks a scenario, and nothing after it does.
"""

from typing import ClassVar, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from fashionsim.social_media.settings import Number, Replay, SocialSettings, Whole

# Within these limits, nothing in the kernels overflows.
MAX_BUNDLE = 100_000
"""The most entries in each list of a typed action."""
MAX_PRODUCTS = 100_000
MAX_DAYS = 3_650
"""This bounds the horizon, the lookahead and a lead time."""
MAX_MONEY = 1e15
"""This bounds a balance, an expense and an upgrade's cost."""
MAX_CAPACITY = 1e9
MAX_DEMAND_SCORE = 10_000
MAX_UPGRADES = 1_000
MAX_ACTION_ID = 1_000_000_000
MAX_PENDING_ORDERS = 100_000
MAX_TOPICS = 1_000
MAX_POSTS = 1e15
"""This bounds a topic's mean posts in a day, at the highest buzz that the settings allow."""
MAX_FILE_BYTES = 32_000_000

Seller = Literal["Seller A", "Seller B", "Seller C", "Seller D"]
SELLERS: tuple[Seller, ...] = get_args(Seller)
OFFER_COLUMNS = {
    seller: (f"seller_{seller[-1].lower()}_price_inr", f"seller_{seller[-1].lower()}_etd_days")
    for seller in SELLERS
}
Behavior = Literal["overcommits", "strict", "undercommits", "variable"]
BEHAVIORS: tuple[Behavior, ...] = get_args(Behavior)
"""Each seller's default behaviour, in the order of `SELLERS`."""


class Row(BaseModel):
    # Frozen, so that every observation can share the unchanging catalog.
    model_config = ConfigDict(frozen=True)


class StoreFigures(Row):
    day: int
    current_daily_expense_inr: float
    bank_balance_inr: float
    customer_satisfaction: float
    order_processing_capacity: float
    cumulative_profit_inr: float


class StockRow(Row):
    product_name: str
    unit: str
    buying_price_inr: float
    selling_price_inr: float
    demand_score: float
    quantity_on_hand: float
    stock_value_inr: float


class MarketRow(Row):
    """A seller that does not carry the product has neither a price nor an ETA."""

    product_name: str
    category: str
    unit: str
    demand_score: float
    seller_a_price_inr: float | None
    seller_a_etd_days: int | None
    seller_b_price_inr: float | None
    seller_b_etd_days: int | None
    seller_c_price_inr: float | None
    seller_c_etd_days: int | None
    seller_d_price_inr: float | None
    seller_d_etd_days: int | None

    @property
    def offers(self) -> dict[Seller, tuple[float, int]]:
        """Price and quoted days, for each seller that carries the product."""
        prices = (
            self.seller_a_price_inr,
            self.seller_b_price_inr,
            self.seller_c_price_inr,
            self.seller_d_price_inr,
        )
        quotes = (
            self.seller_a_etd_days,
            self.seller_b_etd_days,
            self.seller_c_etd_days,
            self.seller_d_etd_days,
        )
        return {
            seller: (price, days)
            for seller, price, days in zip(SELLERS, prices, quotes, strict=True)
            if price is not None and days is not None
        }


class SellerProfile(Row):
    seller_name: Seller
    timeline_behavior: Behavior
    reliability_note: str
    default_etd_days: int


class PendingOrder(Row):
    order_id: str
    product_name: str
    quantity: float
    seller_name: Seller
    buy_price_inr: float
    days_remaining: int
    status: str
    created_day: int


class Upgrade(Row):
    action_id: int
    description: str
    customer_satisfaction_delta: float
    cost_inr: float
    recurring_cost_inr: float
    order_processing_capacity_delta: float


class Settings(Row):
    """`scenario.toml`, with keywords applied and defaults filled in."""

    model_config = ConfigDict(extra="forbid")

    rules: Literal["classic", "market"] = "classic"
    horizon_days: Whole = Field(default=30, ge=1, le=MAX_DAYS)
    commit_days: Whole = Field(default=3, ge=1, le=MAX_DAYS)
    lookahead_days: Whole = Field(default=6, ge=1, le=MAX_DAYS)
    new_item_markup: Number = Field(default=1.18, ge=1, le=100)
    reward: Literal["forecast", "profit"] = "forecast"
    margin_weight: Number = Field(default=1.0, gt=0, le=100)
    walk_away_score: Number = Field(default=1500.0, ge=0, le=1e9)
    salvage_fraction: Number = Field(default=0.3, ge=0, le=1)
    price_drift: Number = Field(default=0.0, ge=0, le=0.5)
    delay_drift: Number = Field(default=0.0, ge=0, le=60)
    drift_days: Number = Field(default=45.0, ge=1, le=1e6)
    show_formula: StrictBool = True
    social: SocialSettings | None = None

    @property
    def drifts(self) -> bool:
        return bool(self.price_drift or self.delay_drift)


class Scenario(Row):
    """A store task in memory: its settings and the rows of its files."""

    environment: ClassVar[str] = "store"

    name: str
    description: str
    version: str = "v0"
    settings: Settings
    store: StoreFigures
    stock: tuple[StockRow, ...]
    market: tuple[MarketRow, ...]
    sellers: tuple[SellerProfile, ...]
    """There are always four, from A to D."""
    pending_orders: tuple[PendingOrder, ...]
    upgrades: tuple[Upgrade, ...]
    replay: Replay | None = None

    @property
    def products(self) -> tuple[str, ...]:
        """The market's products in file order, then stocked ones that it lacks."""
        names = [row.product_name for row in self.market] + [row.product_name for row in self.stock]
        return tuple(dict.fromkeys(names))

    @property
    def topics(self) -> tuple[str, ...]:
        """The market's categories in order of first mention; none without social media."""
        return tuple(dict.fromkeys(row.category for row in self.market)) if self.settings.social else ()

    @property
    def max_steps(self) -> int:
        return (self.settings.horizon_days - self.store.day) // self.settings.commit_days + 1
