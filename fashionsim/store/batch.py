"""The store's batch: the sizes of its arrays, on the shared engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fashionsim.batch.arrays import BatchAction, Sizes, zeros
from fashionsim.batch.batch import Batch
from fashionsim.batch.flat_action import FlatActionSpec, first_columns, units_by_column
from fashionsim.batch.levers import Levers, fixed
from fashionsim.batch.network import BoundNetwork
from fashionsim.batch.threads import locked
from fashionsim.core.environment import TaskInfo
from fashionsim.kernels.runtime.flat_action import ROUNDING
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, direct
from fashionsim.kernels.store import arrays, limits
from fashionsim.kernels.store import flat_action as kernels
from fashionsim.kernels.store.actions import KINDS, check_entries
from fashionsim.kernels.store.arrays import Observation, Params, PublicParams, State
from fashionsim.kernels.store.demand import ceiling_margin, footfall, price_at
from fashionsim.kernels.store.rules import RULES
from fashionsim.store.models import StoreAction, StoreObservation
from fashionsim.store.params import build_params
from fashionsim.store.policies import bind_network, policies_for
from fashionsim.store.scenario import Scenario
from fashionsim.store.view import StoreView

HIGHEST_MARGIN = 0.95
_TYPICAL_SCORE = 0.25
"""As a share of the demand score, at a margin worth having."""


def flat_action_spec(
    sim: Batch[Params, PublicParams, State, Observation], scenarios: Sequence[Scenario]
) -> FlatActionSpec:
    known = sim.params
    margin = np.minimum(ceiling_margin(known.demand_score, known.margin_weight[:, None]), HIGHEST_MARGIN)
    span = margin / (1 - margin)
    walk_away_rows = known.walk_away_score / np.maximum(_TYPICAL_SCORE * known.demand_score.mean(axis=1), 1)
    return FlatActionSpec(
        units=_units(sim, scenarios, span, walk_away_rows),
        names=(
            *kernels.SHOP_DIALS,
            *(f"{dial}[{product}]" for dial in ("stock", "price") for product in sim.products),
            *(f"upgrade[{upgrade.action_id}]" for upgrade in scenarios[0].upgrades),
            *(f"campaign[{topic}]" for topic in scenarios[0].topics),
        ),
        decode=kernels.decode,
        tables=_shops(sim, scenarios, span, walk_away_rows),
    )


def largest_campaigns(scenarios: Sequence[Scenario]) -> Floats:
    socials = (each.settings.social for each in scenarios)
    return np.array(
        [min(2 * each.campaign_half_budget, limits.MAX_BUDGET) if each else 0 for each in socials]
    )


def _units(
    sim: Batch[Params, PublicParams, State, Observation],
    scenarios: Sequence[Scenario],
    span: Floats,
    walk_away_rows: Floats,
) -> Floats:
    known = sim.params
    rows, capacity, satisfaction, expense, worth = np.array(
        [
            (
                max(len(each.stock), 1),
                each.store.order_processing_capacity,
                each.store.customer_satisfaction,
                each.store.current_daily_expense_inr,
                each.store.bank_balance_inr + sum(row.stock_value_inr for row in each.stock),
            )
            for each in scenarios
        ]
    ).T
    daily_sales = footfall(capacity, satisfaction) / (rows + walk_away_rows)
    stock = 2 * daily_sales * (known.mean_eta.max(axis=2).mean(axis=1) + known.commit_days)
    return units_by_column(
        sim,
        quantity=stock,
        in_transit=stock,
        sold=2 * daily_sales * known.commit_days,
        buying_price=known.reference_cost,
        selling_price=known.reference_cost * (1 + span),
        day=known.horizon_days,
        bank=worth,
        cumulative_profit=worth,
        satisfaction=100,
        capacity=capacity,
        daily_expense=expense,
        recurring_cost=np.maximum(expense, known.upgrade_recurring_cost.sum(axis=1)),
        posts=2 * known.posts_per_day,
    )


def _shops(
    sim: Batch[Params, PublicParams, State, Observation],
    scenarios: Sequence[Scenario],
    span: Floats,
    walk_away_rows: Floats,
) -> kernels.DecoderParams:
    known, terms = sim.params, np.zeros(len(sim.tasks), kernels.TERMS)
    terms["horizon_days"], terms["commit_days"] = known.horizon_days, known.commit_days
    terms["market_rules"], terms["walk_away_rows"] = known.market_rules, walk_away_rows
    # Under the classic rules, stock left at the end keeps its value.
    terms["closing_days"] = np.where(known.market_rules, 0, known.commit_days)
    terms["largest_campaign"] = largest_campaigns(scenarios)
    terms["largest_order"], terms["highest_price"] = limits.MAX_QUANTITY, limits.MAX_PRICE
    terms["lowest_price"] = 2 * limits.MIN_PRICE  # still legal when rounded to float32

    sellers = np.stack([known.cheapest_seller, known.fastest_seller], axis=1)
    chosen = np.arange(len(sellers))[:, None, None], np.arange(len(sim.products)), np.maximum(sellers, 0)
    return kernels.DecoderParams(
        at=first_columns(sim, kernels.POSITIONS),
        terms=terms,
        seller=chosen[2].astype(np.int8, order="C"),
        offer=known.offer_price[chosen].astype(np.float32, order="C"),
        eta=np.where(sellers >= 0, known.mean_eta[chosen], np.inf).astype(np.float32, order="C"),
        reference_cost=known.reference_cost.astype(np.float32, order="C"),
        span=span.astype(np.float32, order="C"),
        upgrade_bill=known.upgrade_cost + known.commit_days[:, None] * known.upgrade_recurring_cost,
    )


_SPARE_ORDERS = 16


def describe_scenario(scenario: Scenario) -> TaskInfo:
    return TaskInfo(
        name=scenario.name,
        environment=scenario.environment,
        description=scenario.description,
        horizon=scenario.settings.horizon_days,
        max_steps=scenario.max_steps,
        version=scenario.version,
        policies=tuple(policies_for(scenario)),
    )


class StoreBatch(Batch[Params, PublicParams, State, Observation, StoreObservation]):
    rules = RULES
    _unsigned = (
        *(
            "quantity",
            "cost",
            "price",
            "sold",
            "buzz",
            "attention",
            "posts",
            "orders.quantity",
            "orders.price",
        ),
        *("ledger.revenue", "ledger.units_sold", "ledger.orders_placed"),
    )

    _state_view: tuple[int, State] | None

    def __init__(self, scenarios: Sequence[Scenario], **options: Any) -> None:
        self.scenarios = tuple(scenarios)
        self._params, self.params = build_params(scenarios)
        self.tasks = tuple(describe_scenario(scenario) for scenario in scenarios)
        self.products, self.topics = scenarios[0].products, scenarios[0].topics
        self.policies = policies_for(scenarios[0])
        self.sizes = Sizes(
            RULES.layout,
            products=self.products,
            upgrades=[upgrade.action_id for upgrade in scenarios[0].upgrades],
            topics=self.topics,
            topics_and_none=len(self.topics) + 1,
            days_ahead=int(self.params.lag_days.max()) + 1,
            due_days=int(self._params.terms["reward_days"].max()),
            room=self._params.opening_orders.shape[1] + _SPARE_ORDERS,
        )
        self._kinds_by_items = len(KINDS), max(len(self.products), len(scenarios[0].upgrades))
        self.traced = {"cash": "bank", "stock": "quantity"}
        self._views: dict[int, StoreView] = {}
        super().__init__(**options)

    def dials(self) -> FlatActionSpec:
        return flat_action_spec(self, self.scenarios)

    def _wire(self) -> BoundNetwork:
        return bind_network(self, self.scenarios)

    def view(self, scenario: int) -> StoreView:
        if scenario not in self._views:
            self._views[scenario] = StoreView(self.scenarios[scenario])
        return self._views[scenario]

    @locked
    def step_if_legal(self, action: StoreAction) -> bool:
        """Step a batch of one with a typed action, unless part of it is illegal or no longer of its type."""
        try:
            entries = self.view(0).catalog.entries(action)
        except (AttributeError, KeyError, TypeError, OverflowError):
            return False
        if self._check_entries(entries, orders := len(action.orders))[0]:
            return False
        while self._state.ledger["pending"].item() + orders > self._state.orders.shape[1]:
            self._grow_lists()
        self._advance(self._out)
        return True

    def observe_single(self) -> StoreObservation:
        """`observe(0)` without its checks, for a typed step that already holds the lock."""
        return self._observe(0)

    @locked
    def why_illegal(self, action: StoreAction) -> str:
        catalog = self.view(0).catalog
        return catalog.explain(action, self._check_entries(catalog.entries(action), len(action.orders))[1])

    def _check_entries(self, entries: Floats, orders: int) -> tuple[int, Ints]:
        """Fill the checked_action. Returns how many entries are illegal, and each one's reason code."""
        if orders > self._checked_action.orders.shape[1]:
            self._checked_action = self._checked_action._replace(orders=zeros((1, orders), arrays.REQUEST))
        taken, reasons = np.empty(self._kinds_by_items, np.int32), np.empty(len(entries), np.int8)
        return direct(check_entries)(
            self._params, self._state, entries, self._checked_action, taken, reasons
        ), reasons

    @locked
    def legal_part(self, action: BatchAction) -> dict[str, Any]:
        """A batch of one's action by name, less the entries that would be skipped."""
        self.check(action)
        return self.view(0).catalog.named(row_of(self._checked_action, 0))

    def state_of_env(self, env: int) -> State:
        """Views of one env's state."""
        # The typed store asks on every step, and making the views takes longer than the step does.
        if self._state_view is None or self._state_view[0] != env:
            self._state_view = env, row_of(self._state, env)
        return self._state_view[1]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_state_view": None}  # a pickled view would be a copy

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        self._state_view = None

    def _is_valid_state(self, state: State) -> bool:
        ledger, orders = state.ledger, state.orders
        opening = np.take(
            [len(scenario.pending_orders) for scenario in self.scenarios], state.clock["scenario"]
        )
        booked = np.arange(orders.shape[1]) < ledger["pending"][:, None]
        numbered = (orders["number"] != 0) & (orders["number"] >= -opening[:, None])
        return bool(
            0 <= ledger["pending"].min() <= ledger["pending"].max() <= orders.shape[1]
            and ledger["day"].min() >= 1
            and ledger["replay_start"].min() >= 0
            and orders["sku"].max() < len(self.products)
            and (numbered & (orders["seller"] < arrays.SELLERS))[booked].all()
        )

    def task_contents(self) -> list[str]:
        labels: Any = {
            "name": True,
            "version": True,
            "description": True,
            "settings": {"social": {"replay", "replay_topics"}},
        }
        return [
            scenario.model_dump_json(exclude=labels, exclude_defaults=True) for scenario in self.scenarios
        ]

    def _observe(self, env: int) -> StoreObservation:
        return self.view(self._state.clock["scenario"].item(env)).observe(self.state_of_env(env))


_NEARLY = 0.99
"""Of the margin at which a product stops selling."""


class StoreLevers(Levers):
    def __init__(self, sim: StoreBatch) -> None:
        super().__init__(sim)
        known = self.known
        margin = _NEARLY * ceiling_margin(known.demand_score, known.margin_weight[:, None])
        margin = np.minimum(margin, HIGHEST_MARGIN)
        self._first_offers = known.offer_price.shape[2] * np.arange(margin.size).reshape(margin.shape)
        self.orders, self.unit_margin = ("order_quantity",), (known.reference_cost * margin)[0]
        self.ends = {
            "price": {
                "nothing": fixed(limits.MIN_PRICE),
                "cost": lambda obs: self._priced(obs, 0.0),
                "ceiling": lambda obs: self._priced(obs, margin),
                "limit": fixed(limits.MAX_PRICE),
            },
            "seller": {
                "fastest": fixed(np.maximum(known.fastest_seller, 0)),
                "dearest": fixed(known.offer_price.argmax(axis=2)),
            },
            "activate": {"highest": fixed(True)},
            "campaign_budget": {"highest": fixed(largest_campaigns(sim.scenarios)[sim.scenario_index, None])},
        }

    def buy(self, name: str, units: Floats, action: BatchAction) -> None:
        """A product that was not being ordered comes from its cheapest seller."""
        cheapest = self.known.cheapest_seller
        action.seller[...] = np.where(action.order_quantity > 0, action.seller, np.maximum(cheapest, 0))
        super().buy(name, units * (cheapest >= 0), action)

    def limit_to_cash(self, obs: Features, action: BatchAction) -> None:
        """The window's expenses are kept back. Stock comes first, then campaigns, then upgrades."""
        known = self.known
        outgoings = known.commit_days * (self.seen(obs, "daily_expense") + self.seen(obs, "recurring_cost"))
        cash = np.maximum(self.seen(obs, "bank") * (1 - ROUNDING) - outgoings, 0.0)
        offers = known.offer_price.take(self._first_offers + action.seller)
        cash = self.scale_to_cash(
            self.scale_to_cash(cash, action.order_quantity, offers), action.campaign_budget, 1.0
        )
        wanted = action.activate & (self.seen(obs, "active") == 0)
        bills = known.upgrade_cost + known.commit_days[:, None] * known.upgrade_recurring_cost
        action.activate[...] = wanted & (np.cumsum(bills * wanted, axis=1) <= cash[:, None])

    def _priced(self, obs: Features, margin: Floats | float) -> Floats:
        known, paid = self.known, self.seen(obs, "buying_price")
        basis = np.where(known.market_rules[:, None], known.reference_cost, paid)
        return np.asarray(np.clip(price_at(margin, basis), limits.MIN_PRICE, limits.MAX_PRICE))
