"""A store's files and settings in memory. `loader.py` checks them; nothing after it does."""

from typing import ClassVar, Literal

from pydantic import ConfigDict, Field

from fashionsim.social_media.settings import Number, Replay, SocialSettings, Whole
from fashionsim.store.limits import MAX_DAYS
from fashionsim.store.rows import MarketRow, PendingOrder, Row, SellerProfile, StockRow, StoreFigures, Upgrade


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
    social: SocialSettings | None = None


class Scenario(Row):
    environment: ClassVar[str] = "store"

    name: str
    description: str
    version: str = "v0"
    settings: Settings
    store: StoreFigures
    stock: tuple[StockRow, ...]
    market: tuple[MarketRow, ...]
    sellers: tuple[SellerProfile, ...]
    """All four, A to D."""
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
