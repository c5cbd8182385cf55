"""Conversions between one env's arrays and the typed models: actions in, and observations out."""

import collections
import functools
from collections.abc import Sequence
from itertools import compress, repeat
from operator import countOf, getitem, itemgetter
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from fashionsim.core.errors import did_you_mean
from fashionsim.kernels.runtime.drivers import CLOCK, ENDINGS, RUNNING
from fashionsim.kernels.runtime.jit import Floats, Ints, Record
from fashionsim.kernels.store.actions import (
    ALREADY_ACTIVE,
    CAMPAIGN,
    NO_STOCK_ROW,
    ORDER,
    PRICE,
    REPEATED,
    UNKNOWN_NAME,
    UPGRADE,
)
from fashionsim.kernels.store.arrays import LEDGER, CheckedAction, Params, State
from fashionsim.kernels.store.drift import extra_days, price_factor
from fashionsim.kernels.store.limits import HISTORY_DAYS, MAX_PRICE
from fashionsim.social_media.feed import Voice, write_posts
from fashionsim.store.models import (
    DESCRIPTION,
    AvailableAction,
    Campaign,
    OrderRequest,
    PriceUpdate,
    StoreAction,
    StoreObservation,
    StoreSummary,
    TopicFeed,
    UpgradeRow,
    rule_notes,
    summarize,
)
from fashionsim.store.scenario import (
    MAX_BUNDLE,
    OFFER_COLUMNS,
    SELLERS,
    MarketRow,
    PendingOrder,
    Scenario,
    StockRow,
)

_FIELDS = StoreAction.model_fields.keys()
_ILLEGAL = -1
_MAX_PROBLEMS = 10
"""The most illegal entries that an error explains, since each suggestion is slow."""


_METRICS = ("revenue_inr", "cost_of_goods_inr", "expenses_inr", "units_sold", "arrivals")
_EXAMPLE_QUANTITY = 20


ModelT = TypeVar("ModelT", bound=BaseModel)
KeyT = TypeVar("KeyT", str, int)


def is_unmodified(action: object) -> bool:
    """Whether a typed action still has exactly the lists, entries and fields that validation gave it."""
    if type(action) is not StoreAction or vars(action).keys() != _FIELDS:
        return False
    prices = [] if action.prices is None else action.prices
    for listed, kind, fields in (
        (action.orders, OrderRequest, 3),
        (prices, PriceUpdate, 2),
        (action.campaigns, Campaign, 2),
    ):
        if not _is_list_of(kind, listed) or sum(map(len, map(vars, listed))) != fields * len(listed):
            return False
    return _is_list_of(int, action.action_ids)


def _is_list_of(kind: type, listed: object) -> bool:
    return (
        type(listed) is list and len(listed) <= MAX_BUNDLE and countOf(map(type, listed), kind) == len(listed)
    )


class ActionCatalog:
    """Translates between a typed action's names and the kernels' indices, and explains illegal entries."""

    def __init__(self, scenario: Scenario) -> None:
        self._products = scenario.products
        self._skus, self._sellers, self._topics = map(_numbered, (self._products, SELLERS, scenario.topics))
        self._upgrades = _numbered([upgrade.action_id for upgrade in scenario.upgrades])
        self._carriers = {row.product_name: tuple(row.offers) for row in scenario.market if row.offers}

    def entries(self, action: StoreAction) -> Floats:
        """Return the rows that `check_entries` takes. An amount edited to another type is made illegal."""
        sku, seller, upgrade, topic = self._skus.get, self._sellers.get, self._upgrades.get, self._topics.get
        cells: list[float] = []
        for order in map(vars, action.orders):
            units = order["quantity"] if type(order["quantity"]) is int else _ILLEGAL
            cells += ORDER, sku(order["product"], UNKNOWN_NAME), seller(order["seller"], UNKNOWN_NAME), units
        for update in map(vars, action.prices or ()):
            price = update["price"] if type(update["price"]) is float else _ILLEGAL
            cells += PRICE, sku(update["product"], UNKNOWN_NAME), 0, price
        for action_id in action.action_ids:
            cells += UPGRADE, upgrade(action_id, UNKNOWN_NAME), 0, 0
        for campaign in action.campaigns:
            budget = campaign.budget if type(campaign.budget) is float and campaign.budget else _ILLEGAL
            cells += CAMPAIGN, topic(campaign.topic, UNKNOWN_NAME), 0, budget
        return np.fromiter(cells, np.float64, len(cells)).reshape(-1, 4)

    def named(self, checked_action: CheckedAction) -> dict[str, object]:
        """Return the fields of the typed action that one env's checked action stands for."""
        counts, upgrades = checked_action.counts, list(self._upgrades)
        orders = [
            (*divmod(offer, len(SELLERS)), units)
            for offer, units, _ in checked_action.orders[: counts.orders].tolist()
        ]
        return {
            "orders": [
                {"product": self._products[sku], "seller": SELLERS[seller], "quantity": units}
                for sku, seller, units in orders
            ],
            "prices": [
                {"product": self._products[sku], "price": price}
                for price, sku in checked_action.prices[: counts.prices].tolist()
            ],
            "action_ids": [upgrades[place] for place in checked_action.upgrades[: counts.upgrades]],
            "campaigns": [
                {"topic": topic, "budget": budget}
                for topic, budget in zip(self._topics, checked_action.campaign_budget.tolist(), strict=True)
                if budget
            ],
        }

    def explain(self, action: StoreAction, reasons: Ints) -> str:
        entries: list[OrderRequest | PriceUpdate | Campaign | int] = [
            *action.orders,
            *(action.prices or ()),
            *action.action_ids,
            *action.campaigns,
        ]
        illegal = np.flatnonzero(reasons)[:_MAX_PROBLEMS]
        return "; ".join(self._why_not(entries[at], reasons[at]) for at in illegal)

    def _why_not(self, entry: OrderRequest | PriceUpdate | Campaign | int, reason: int) -> str:
        if isinstance(entry, OrderRequest):
            return self._why_not_ordered(entry.product, entry.seller)
        if isinstance(entry, PriceUpdate):
            return self._why_not_priced(entry.product, reason)
        if isinstance(entry, Campaign):
            return self._why_not_run(entry.topic, reason)
        return self._why_not_bought(entry, reason)

    def _why_not_ordered(self, product: str, seller: str) -> str:
        if product not in self._carriers:
            hint = "" if product in self._skus else did_you_mean(product, self._carriers)
            return f"cannot order {product!r:.80}: the market does not offer it{hint}"
        if seller not in SELLERS:
            hint = did_you_mean(f"Seller {seller}" if len(seller) == 1 else seller, SELLERS)
            return f"unknown seller {seller!r:.80}{hint}: sellers are 'Seller A' to 'Seller D'"
        return f"{seller} does not carry {product!r}: try {' or '.join(self._carriers[product])}"

    def _why_not_priced(self, product: str, reason: int) -> str:
        if reason == REPEATED:
            return f"{product!r} is priced twice"
        hint = " until a delivery arrives" if reason == NO_STOCK_ROW else did_you_mean(product, self._skus)
        return f"cannot price {product!r:.80}: it has no stock row{hint}"

    def _why_not_bought(self, action_id: int, reason: int) -> str:
        if reason in (REPEATED, ALREADY_ACTIVE):
            return f"action id {action_id} is {'repeated' if reason == REPEATED else 'already active'}"
        ids = ", ".join(map(str, self._upgrades)) or "none"
        shown = action_id if abs(action_id) < 10**30 else "that large"
        return f"unknown action id {shown}: this store has {ids:.200}"

    def _why_not_run(self, topic: str, reason: int) -> str:
        if not self._topics:
            return "cannot run a campaign: this store has no social media"
        if reason == REPEATED:
            return f"topic {topic!r} is repeated"
        return f"unknown topic {topic!r:.80}{did_you_mean(topic, self._topics)}"


def _numbered(names: Sequence[KeyT]) -> dict[KeyT, int]:
    return {name: number for number, name in enumerate(names)}


class StoreView:
    """Builds a scenario's typed observations, which all share its constant rows."""

    def __init__(self, scenario: Scenario, params: Params) -> None:
        self._params, self._drifts = params, scenario.settings.drifts
        self._scenario, self._products, self._topics = scenario, scenario.products, scenario.topics
        self.catalog = ActionCatalog(scenario)
        rows: list[MarketRow | StockRow] = [*scenario.market, *scenario.stock]
        labels = {row.product_name: (row.unit, float(row.demand_score)) for row in rows}
        self._names = np.array(self._products, object)
        self._labels = np.fromiter(((name, *labels[name]) for name in self._products), object)
        self._upgrade_rows = [
            [UpgradeRow(**upgrade.model_dump(), active=active) for active in (False, True)]
            for upgrade in scenario.upgrades
        ]
        self._cheapest_sellers = {
            row.product_name: min(row.offers.items(), key=lambda offer: offer[1])[0]
            for row in scenario.market
            if row.offers
        }
        self._notes = tuple(rule_notes(scenario.settings))
        self._order_prefix = "ORD-"
        while any(order.order_id.startswith(self._order_prefix) for order in scenario.pending_orders):
            self._order_prefix = f"N{self._order_prefix}"

    def observe(self, state: State) -> StoreObservation:
        scenario, settings, social = self._scenario, self._scenario.settings, self._scenario.settings.social
        clock, ledger = _fields(state.clock, CLOCK), _fields(state.ledger, LEDGER)
        active, step, ending = state.active.tolist(), clock["step"], clock["ending"]
        stock, day = self._stock(state), ledger["day"]
        reward_days = settings.lookahead_days if settings.reward == "forecast" else settings.commit_days
        metadata: dict[str, object] = {"step": step, "done_reason": ENDINGS[ending]}
        if step:
            metadata |= self._step_metrics(state, ledger, clock["reward"], reward_days)
            traded = np.logical_or(state.price, state.sold).nonzero()[0]
            metadata["units_sold"] = dict(
                zip(self._names[traded].tolist(), state.sold[traded].tolist(), strict=True)
            )
        if self._drifts:
            metadata["price_factor"] = [price_factor(self._params, state, at) for at in range(len(SELLERS))]
            metadata["extra_days"] = [extra_days(self._params, state, at) for at in range(len(SELLERS))]
        summary = {
            "day": day,
            "current_daily_expense_inr": float(scenario.store.current_daily_expense_inr),
            "bank_balance_inr": ledger["bank"],
            "customer_satisfaction": ledger["satisfaction"],
            "order_processing_capacity": ledger["capacity"],
            "cumulative_profit_inr": float(scenario.store.cumulative_profit_inr) + ledger["profit"],
            "active_action_ids": [row.action_id for row in compress(scenario.upgrades, active)],
            "active_recurring_cost_inr": ledger["recurring"],
            "episode_horizon_days": settings.horizon_days,
            "commit_window_days": settings.commit_days,
            "reward_horizon_days": reward_days,
        }
        available: dict[str, object] = {
            "name": "action",
            "description": DESCRIPTION,
            "pass_action": {"orders": [], "prices": [], "action_ids": []},
            "example_action": self._example(stock),
            "notes": self._notes,
        }
        observation = {
            "reward": clock["reward"] if step else None,
            "done": ending != RUNNING,
            "metadata": metadata,
            "store": _construct(StoreSummary, summary),
            "stock": _construct_rows(StockRow, stock),
            "pending_orders": _construct_rows(PendingOrder, self._pending(state, ledger["pending"], day)),
            "market": self._todays_market(metadata) if self._drifts else list(scenario.market),
            "seller_profiles": list(scenario.sellers),
            "marketing_actions": list(map(getitem, self._upgrade_rows, active)),
            "available_action": _construct(AvailableAction, available),
            "summary": summarize(day, ledger["bank"], settings, metadata),
            "social": _construct_rows(TopicFeed, self._feed(state, day, social.voice)) if social else None,
        }
        return _construct(StoreObservation, observation)

    def example(self, state: State) -> dict[str, list[object]]:
        return self._example(self._stock(state))

    def _example(self, stock: list[dict[str, Any]]) -> dict[str, list[object]]:
        """Return an action that reorders the row lowest in stock and restates its price."""
        example: dict[str, list[object]] = {"orders": [], "prices": [], "action_ids": []}
        row = min(stock, key=itemgetter("quantity_on_hand"), default=None)
        product = row["product_name"] if row else self._products[0]
        if seller := self._cheapest_sellers.get(product):
            example["orders"].append({"product": product, "seller": seller, "quantity": _EXAMPLE_QUANTITY})
        if row and row["selling_price_inr"] <= MAX_PRICE:
            example["prices"].append({"product": product, "price": row["selling_price_inr"]})
        return example

    def _todays_market(self, metadata: dict[str, Any]) -> list[MarketRow]:
        rows = [dict(vars(row)) for row in self._scenario.market]
        for seller, factor, days in zip(
            SELLERS, metadata["price_factor"], metadata["extra_days"], strict=True
        ):
            price_column, days_column = OFFER_COLUMNS[seller]
            for row in rows:
                if row[price_column] is not None:
                    row[price_column] *= factor
                    row[days_column] += days
        return _construct_rows(MarketRow, rows)

    def _stock(self, state: State) -> list[dict[str, object]]:
        carried = state.price.nonzero()[0]
        columns = [row[carried].tolist() for row in (self._labels, state.quantity, state.cost, state.price)]
        return [
            {
                "product_name": name,
                "unit": unit,
                "buying_price_inr": cost,
                "selling_price_inr": price,
                "demand_score": demand,
                "quantity_on_hand": quantity,
                "stock_value_inr": quantity * cost,
            }
            for (name, unit, demand), quantity, cost, price in zip(*columns, strict=True)
        ]

    def _pending(self, state: State, count: int, day: int) -> list[dict[str, object]]:
        prefix, products, opening = self._order_prefix, self._products, self._scenario.pending_orders
        return [
            {
                "order_id": f"{prefix}{number}" if number > 0 else opening[-1 - number].order_id,
                "product_name": products[sku],
                "quantity": quantity,
                "seller_name": SELLERS[seller],
                "buy_price_inr": price,
                "days_remaining": due_day - day,
                "status": "pending" if number > 0 else opening[-1 - number].status,
                "created_day": created_day if number > 0 else opening[-1 - number].created_day,
            }
            for quantity, price, sku, due_day, number, created_day, seller in state.orders[:count].tolist()
        ]

    def _step_metrics(
        self, state: State, ledger: dict[str, Any], reward: float, reward_days: int
    ) -> dict[str, object]:
        settings, (committed, ahead) = self._scenario.settings, state.takings.tolist()
        forecast = settings.reward == "forecast"
        whole = (first + second for first, second in zip(committed, ahead, strict=True))
        return {
            "reward_breakdown": {
                "starting_capital_inr": round(ledger["starting_capital"], 2),
                "ending_capital_inr": round(ledger["ending_capital"], 2),
                "difference_inr": round(ledger["difference"], 2),
                "recurring_costs_paid_inr": round(reward_days * ledger["recurring"], 2),
                "normalized_difference": round(reward - 0.5 if forecast else reward, 6),
                "commit_window_days": settings.commit_days,
                "reward_horizon_days": reward_days,
            },
            "commit_metrics": dict(zip(_METRICS, committed, strict=False)),
            "reward_metrics": dict(zip(_METRICS, whole, strict=False)) if forecast else None,
        }

    def _feed(self, state: State, day: int, voice: Voice) -> list[dict[str, object]]:
        oldest = day % HISTORY_DAYS
        histories = [ring[oldest:] + ring[:oldest] for ring in state.posts.T.tolist()]
        return [
            {"topic": topic, "daily_posts": counts, "posts": write_posts(topic, counts, voice)}
            for topic, counts in zip(self._topics, histories, strict=True)
        ]


_set_values, _set_given, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
)
_exhaust = collections.deque[None](maxlen=0).extend


def _construct_rows(model: type[ModelT], rows: list[dict[str, object]]) -> list[ModelT]:
    """Build instances of a frozen model without validation, for values that the engine computed.

    Each dict must have every field, in order and of its exact type, and is not copied. Pydantic's own
    `model_construct` takes longer than validating would.
    """
    made: list[ModelT] = list(map(object.__new__, repeat(model, len(rows))))
    _exhaust(map(_set_values, made, rows))
    _exhaust(map(_set_given, made, repeat(_field_names(model))))
    _exhaust(map(_set_extra, made, repeat(None)))
    _exhaust(map(_set_private, made, repeat(None)))
    return made


def _construct(model: type[ModelT], values: dict[str, object]) -> ModelT:
    """Build one instance as `_construct_rows` does. Its model need not be frozen."""
    made = object.__new__(model)
    _set_values(made, values)
    _set_given(made, set(values))
    _set_extra(made, None)
    _set_private(made, None)
    return made


@functools.cache
def _field_names(model: type[BaseModel]) -> set[str]:
    return set(model.model_fields)


def _fields(record: Record, kind: np.dtype[np.void]) -> dict[str, Any]:
    """Convert a record to Python numbers in one call, since reading it field by field is slow."""
    return dict(zip(kind.names or (), record.item(), strict=True))
