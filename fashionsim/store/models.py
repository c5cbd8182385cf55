"""The store's typed action and observation, and the observation as text for a language model.

Transcripts record this text, so a change to it keeps stored transcripts from resuming.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from fashionsim.compact import Listing, Part
from fashionsim.core.environment import Observation
from fashionsim.core.validation import NotAFlag, Request, checked_flag
from fashionsim.core.wording import about, sold_out
from fashionsim.kernels.store.limits import MAX_BUDGET, MAX_PRICE, MAX_QUANTITY, MIN_PRICE
from fashionsim.social_media.feed import tone_of
from fashionsim.store.scenario import (
    MAX_BUNDLE,
    SELLERS,
    MarketRow,
    PendingOrder,
    Row,
    SellerProfile,
    Settings,
    StockRow,
    StoreFigures,
    Upgrade,
)

DESCRIPTION = "One bundle of orders, price changes and upgrades. An empty bundle passes."


_CATALOG_COLUMNS = ("topic", "demand_score", "offers")
_DAYS_SUMMED = 4
_CAMPAIGNS = '"campaigns": [{"topic": ..., "budget": ...}] buys buzz'


class _Entry(Request):
    def __init__(self, /, *values: object, **named: object) -> None:
        """Takes the fields by name, or in order."""
        names = list(type(self).model_fields) if values else []
        if len(values) > len(names):
            raise TypeError(f"{type(self).__name__} takes {', '.join(names)}, not {len(values)} values")
        super().__init__(**dict(zip(names, values, strict=False)), **named)

    # Without this mark, pydantic would call `__init__` for every entry of every parsed action.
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
    """The store's tables at the start of a step, with a summary of the last step."""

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
        return _full_text(self, checked_flag("catalog", catalog, self.metadata.get("step") == 0))

    def text_parts(self, catalog: bool | None = None) -> list[Part]:
        return _compact_text(self, checked_flag("catalog", catalog, self.metadata.get("step") == 0))

    def reward_sentences(self) -> list[str]:
        return _reward_lines(self)

    def questions(self) -> list[str]:
        return _questions(self)


def rule_notes(settings: Settings) -> tuple[str, ...]:
    """Return the task's rules as sentences."""
    notes = [
        f"Each step lasts {settings.commit_days} days. The episode ends after day {settings.horizon_days}, "
        "or if a step leaves the bank below 0.",
        "Orders are paid at once, and arrive early or late as the seller's behaviour says. "
        "Only a product with a stock row can be priced; "
        f"a new row opens at {settings.new_item_markup:g} times its cost.",
        *(_demand_formula(settings) if settings.show_formula else _demand_in_words(settings)),
    ]
    if settings.drifts:
        notes.append("Each seller's prices and lead times drift. An order keeps the terms of its day.")
    notes.append(
        f"Reward: 0.5 plus the relative change in capital over the next {settings.lookahead_days} days."
        if settings.reward == "forecast"
        else "Reward: the step's profit over the opening net worth."
    )
    notes.append(
        "An upgrade (action_ids) is bought once and lasts. One wrong entry rejects the whole bundle."
    )
    return tuple(notes)


def _demand_formula(settings: Settings) -> list[str]:
    notes = [
        "Each day, capacity * satisfaction / 100 shoppers buy one unit each, shared by score over "
        "the products in stock."
    ]
    if settings.rules == "classic":
        notes.append(
            "score = max(0, demand_score - 3 * margin), where margin = 100 * (price - cost) / price. Price "
            "changes that raise the total score raise satisfaction, and those that lower it lower it."
        )
    else:
        notes.append(
            f"score = attention * max(0, demand_score - {settings.margin_weight:g} * margin), where margin = "
            f"100 * (price - cheapest offer) / price. "
            f"Walking away has a score of {settings.walk_away_score:g}. {_salvage(settings)}"
        )
    if settings.social:
        notes.append(
            f"A topic's posts show its attention {settings.social.lag_days} days ahead. {_CAMPAIGNS}; "
            f"{settings.social.campaign_half_budget:g} buys half of the most that one can."
        )
    return notes


def _demand_in_words(settings: Settings) -> list[str]:
    notes = [
        "Capacity and satisfaction bring shoppers. They favour products with a high demand_score and a low "
        "price, and buy only what is in stock. Learn the rest from your sales."
    ]
    if settings.rules == "market":
        notes.append(_salvage(settings))
    if settings.social:
        seasons = "Topics have seasons. " if settings.social.seasons else ""
        notes.append(f"{seasons}A topic's posts hint at its coming demand. {_CAMPAIGNS}.")
    return notes


def _salvage(settings: Settings) -> str:
    return f"At the end, goods are worth {settings.salvage_fraction:.0%} of their cost."


def summarize(day: int, bank: float, settings: Settings, metadata: dict[str, Any]) -> str:
    """Describe the last step and the shop's position in a sentence or two."""
    if not metadata["step"]:
        return f"Day {day} of {settings.horizon_days}. The shop opens with {bank:,.0f} INR in the bank."
    metrics = metadata["commit_metrics"]
    if metadata["done_reason"] == "bankrupt":
        outlook = f"The bank is at {bank:,.0f} INR: the shop is bankrupt."
    elif metadata["done_reason"]:
        outlook = f"The episode is over, with {bank:,.0f} INR in the bank."
    else:
        outlook = f"It is day {day} of {settings.horizon_days}, with {bank:,.0f} INR in the bank."
    return (
        f"Days {day - settings.commit_days} to {day - 1} sold {metrics['units_sold']:,.0f} units for "
        f"{metrics['revenue_inr']:,.0f} INR; deliveries: {metrics['arrivals']}. "
        f"{outlook}"
    )


def _full_text(obs: StoreObservation, catalog: bool) -> str:
    """Return the whole observation. With `catalog` it starts with the rules, the market and the upgrades."""
    sold = obs.metadata.get("units_sold", {})
    lines = [*_rule_lines(obs), *_market_table(obs), *_upgrade_table(obs)] if catalog else []
    if (
        not catalog and "price_factor" in obs.metadata
    ):  # drifting offers are not part of the unchanging catalog
        lines += _market_table(obs)
    lines += [obs.summary, _status_line(obs)]
    lines += _table(
        "Stock (product|on hand|cost|price|sold last step)",
        (
            f"{row.product_name}|{row.quantity_on_hand:.0f}|{_money(row.buying_price_inr)}"
            f"|{_money(row.selling_price_inr)}|{sold.get(row.product_name, 0):.0f}"
            for row in obs.stock
        ),
    )
    due: dict[int, dict[str, float]] = {}
    for order in obs.pending_orders:
        that_day = due.setdefault(order.days_remaining, {})
        that_day[order.product_name] = that_day.get(order.product_name, 0) + order.quantity
    lines += _table(
        "On order",
        (
            f"in {days}d: {', '.join(f'{name} {quantity:.0f}' for name, quantity in goods.items())}"
            for days, goods in sorted(due.items())
        ),
    )
    if obs.social:
        lines += _table(
            "Posts (topic|daily counts, oldest first|one of them)",
            (f"{feed.topic}|{' '.join(map(str, feed.daily_posts))}|{feed.posts[0]}" for feed in obs.social),
        )
    return "\n".join(lines)


def _questions(obs: StoreObservation) -> list[str]:
    """Return the questions with which to search a playbook in this situation."""
    tones = {feed.topic: tone_of(feed.daily_posts) for feed in obs.social or ()}
    rising = [topic for topic, tone in tones.items() if tone in ("surging", "rising")]
    fading = [topic for topic, tone in tones.items() if tone == "fading"]
    return [
        *about("What should we do when a trend takes off or goes viral on social media?", rising),
        *about("What should we do when a trend is fading or dying down?", fading),
        *sold_out([row.product_name for row in obs.stock if row.quantity_on_hand < 1]),
    ]


def _status_line(obs: StoreObservation) -> str:
    store = obs.store
    return (
        f"Satisfaction {store.customer_satisfaction:.0f}, capacity {store.order_processing_capacity:.0f}, "
        f"costs {store.current_daily_expense_inr + store.active_recurring_cost_inr:.0f} a day, "
        f"profit so far {store.cumulative_profit_inr:.0f}, "
        f"active upgrades {store.active_action_ids or 'none'}."
    )


def _rule_lines(obs: StoreObservation) -> list[str]:
    example = json.dumps(obs.available_action.example_action, ensure_ascii=False)
    behaviors = ", ".join(
        f"{seller.seller_name} {seller.timeline_behavior}" for seller in obs.seller_profiles
    )
    return [
        "You run a shop. Make as much profit (INR) as you can.",
        *(f"- {note}" for note in obs.available_action.notes),
        f"An action is JSON, and {{}} passes. For example: {example}",
        f"Sellers: {behaviors}. To overcommit is to be up to 2 days late, to undercommit up to 2 days early.",
    ]


def _reward_lines(obs: StoreObservation) -> list[str]:
    return [f"{line}\n" for line in _rule_lines(obs) if line.startswith("- Reward:")]


def _market_table(obs: StoreObservation) -> list[str]:
    market = [
        "|".join(
            [row.product_name, *([row.category] if obs.social else []), f"{row.demand_score:g}"]
            + [f"{seller[-1]} {_money(price)} {days}d" for seller, (price, days) in row.offers.items()]
        )
        for row in obs.market
    ]
    return _table(f"Market (product|{'topic|' if obs.social else ''}demand_score|seller price days)", market)


def _upgrade_table(obs: StoreObservation) -> list[str]:
    upgrades = [
        f"{row.action_id}|{row.description}|{_money(row.cost_inr)}|{_money(row.recurring_cost_inr)}"
        f"|{row.customer_satisfaction_delta:+g}|{row.order_processing_capacity_delta:+g}"
        for row in obs.marketing_actions
    ]
    return _table("Upgrades (id|what|cost|cost a day|satisfaction|capacity)", upgrades)


def _table(title: str, rows: Iterable[str]) -> list[str]:
    lines = list(rows)
    return [f"{title}:", *lines] if lines else [f"{title.partition(' (')[0]}: none"]


def _money(value: float) -> str:
    """Format an amount to three significant figures, but never to less than whole rupees."""
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _compact_text(obs: StoreObservation, catalog: bool) -> list[Part]:
    """Return the observation for a short context: one row per product, the most urgent first."""
    left_out = (
        "Offers (seller price days) are the cheapest and the quickest, and the others are left out. "
        "So are the words of posts and of upgrades. On order is units@days until the first of them."
    )
    return [
        *([*_rule_lines(obs), left_out] if catalog else []),
        obs.summary,
        _status_line(obs),
        *_products(obs),
        *([_posts(obs)] if obs.social else []),
        *([_upgrades(obs)] if catalog else []),
    ]


def _products(obs: StoreObservation) -> list[Part]:
    market = {row.product_name: row for row in obs.market}
    stock = {row.product_name: row for row in obs.stock}
    sold: dict[str, float] = obs.metadata.get("units_sold", {})
    coming: dict[str, list[PendingOrder]] = defaultdict(list)
    for order in obs.pending_orders:
        coming[order.product_name].append(order)

    def on_hand(name: str) -> float:
        return stock[name].quantity_on_hand if name in stock else 0.0

    def demand(name: str) -> float:
        return (stock.get(name) or market[name]).demand_score

    carried = dict.fromkeys([*stock, *sold, *coming])
    sales_per_point = sum(sold.values()) / (sum(map(demand, carried)) or 1)

    def urgency(name: str) -> tuple[float, float]:
        """Sort by the steps of stock at the last step's sales, and then by stock per point of demand."""
        position = on_hand(name) + sum(order.quantity for order in coming[name])
        # An empty shelf sold less than it could have.
        sales_rate = max(sold.get(name, 0), sales_per_point * demand(name) * (on_hand(name) < 1))
        return position / sales_rate if sales_rate else math.inf, (position + 1) / (demand(name) + 1)

    rows = [
        (
            name,
            round(on_hand(name)),
            round(sold.get(name, 0)) if obs.metadata.get("step") else "",
            _on_order(coming[name]),
            *_prices(stock.get(name)),
            *_catalog_cells(obs, market.get(name) or stock[name]),
        )
        for name in sorted(carried, key=urgency)
    ]
    columns = ("product", "on hand", "sold last step", "on order", "cost", "price", *_CATALOG_COLUMNS)
    parts: list[Part] = [
        Listing("Stock", columns, rows, "which will last longer", 2 + len(_CATALOG_COLUMNS), share=4)
    ]
    others = sorted(
        (market[name] for name in market if name not in carried), key=lambda row: -row.demand_score
    )
    if others:
        offered = [(row.product_name, *_catalog_cells(obs, row)) for row in others]
        parts.append(
            Listing(
                "Not stocked",
                ("product", *_CATALOG_COLUMNS),
                offered,
                "in less demand",
                len(_CATALOG_COLUMNS),
            )
        )
    return parts


def _on_order(orders: list[PendingOrder]) -> str:
    if not orders:
        return ""
    return f"{sum(order.quantity for order in orders):.0f}@{min(order.days_remaining for order in orders)}"


def _prices(row: StockRow | None) -> tuple[str, str]:
    return (_money(row.buying_price_inr), _money(row.selling_price_inr)) if row else ("", "")


def _catalog_cells(obs: StoreObservation, row: MarketRow | StockRow) -> tuple[object, ...]:
    if isinstance(row, StockRow) or not (offers := row.offers):
        return "", row.demand_score, "no seller"
    best = (
        min(offers, key=lambda seller: offers[seller]),
        min(offers, key=lambda seller: offers[seller][::-1]),
    )
    quotes = (
        f"{seller[-1]} {_money(offers[seller][0])} {offers[seller][1]}d" for seller in dict.fromkeys(best)
    )
    return row.category if obs.social else "", row.demand_score, ", ".join(quotes)


def _posts(obs: StoreObservation) -> Listing:
    def sums(daily: list[int]) -> list[int]:
        return [sum(daily[-_DAYS_SUMMED * back :][:_DAYS_SUMMED]) for back in (3, 2, 1)]

    feeds = sorted(obs.social or (), key=lambda feed: -sums(feed.daily_posts)[-1])
    rows = [
        (feed.topic, tone_of(feed.daily_posts), " ".join(map(str, sums(feed.daily_posts)))) for feed in feeds
    ]
    columns = ("topic", "tone", f"counts by {_DAYS_SUMMED} days, oldest first")
    return Listing("Posts", columns, rows, "with fewer posts", share=2)


def _upgrades(obs: StoreObservation) -> Listing:
    rows = [
        (
            row.action_id,
            _money(row.cost_inr),
            _money(row.recurring_cost_inr),
            row.customer_satisfaction_delta,
            row.order_processing_capacity_delta,
        )
        for row in sorted(obs.marketing_actions, key=lambda row: row.cost_inr)
        if not row.active
    ]
    return Listing(
        "Upgrades", ("id", "cost", "cost a day", "satisfaction", "capacity"), rows, "which cost more"
    )
