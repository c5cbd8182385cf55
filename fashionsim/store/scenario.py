"""A store's files and settings in memory. `loader.py` checks them; nothing after it does."""

from typing import ClassVar, Literal

from fashionsim.social_media.settings import Replay, SocialSettings
from fashionsim.store.rows import MarketRow, PendingOrder, Row, SellerProfile, StockRow, StoreFigures, Upgrade


class Settings(Row):
    """`scenario.toml`, with keywords applied and defaults filled in."""

    rules: Literal["classic", "market"] = "classic"
    horizon_days: int = 30
    commit_days: int = 3
    lookahead_days: int = 6
    new_item_markup: float = 1.18
    reward: Literal["forecast", "profit"] = "forecast"
    margin_weight: float = 1.0
    walk_away_score: float = 1500.0
    salvage_fraction: float = 0.3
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
