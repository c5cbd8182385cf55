"""Many episodes of a store, stepped at once, and the arrays that its kernels read, built from scenarios."""

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch.arrays import BatchAction, Sizes, record, stack, zeros
from fashionsim.batch.batch import Batch, FlatActionSpec, first_columns, units_by_column
from fashionsim.batch.levers import Levers, fixed
from fashionsim.batch.network import BoundNetwork
from fashionsim.batch.snapshot import Stored
from fashionsim.batch.threads import locked
from fashionsim.core.environment import TaskInfo
from fashionsim.core.errors import InputError
from fashionsim.core.tasks import BatchOptions
from fashionsim.kernels.runtime.flat_action import ROUNDING
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, direct
from fashionsim.kernels.runtime.simd import padded
from fashionsim.kernels.store import arrays, flat_action, limits
from fashionsim.kernels.store.actions import KINDS, check_entries
from fashionsim.kernels.store.arrays import (
    LEDGER,
    MARKET_MARGIN_FLOOR,
    OFFER,
    ORDER,
    SOCIAL,
    TERMS,
    UPGRADE,
    Observation,
    Params,
    PublicParams,
    State,
)
from fashionsim.kernels.store.demand import ceiling_margin, footfall, price_at
from fashionsim.kernels.store.rules import RULES
from fashionsim.social_media.settings import YEAR, SocialSettings
from fashionsim.store.models import StoreAction, StoreObservation
from fashionsim.store.policies import bind_network, policies_for
from fashionsim.store.scenario import SELLERS, Behavior, Scenario
from fashionsim.store.view import StoreView

_DELAY_WEIGHTS: dict[Behavior, dict[int, int]] = {
    "overcommits": {0: 2, 1: 4, 2: 5},
    "strict": {0: 11},
    "undercommits": {-2: 5, -1: 4, 0: 2},
    "variable": {-1: 2, 0: 4, 1: 3, 2: 2},
}
"""For each seller behaviour, the chance in elevenths of each delay in days past the quoted lead time."""
_CLASSIC_MARGIN_WEIGHT = 3.0


_MAX_MARGIN = 0.95
_TYPICAL_SCORE = 0.25
"""A product's score at a profitable margin, as a share of its demand score."""


_SPARE_ORDERS = 16
_MAX_DRIFT_LEVEL = 40
"""In standard deviations, so no episode comes near it."""


_NEAR_CEILING = 0.99
"""The share of the margin at which a product stops selling that the probe tries."""


class StoreBatch(Batch[Params, PublicParams, State, Observation, StoreObservation]):
    """A batch of store episodes. Its tasks need the same numbers of products, upgrades and topics."""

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

    def __init__(self, scenarios: Sequence[Scenario], **options: Unpack[BatchOptions]) -> None:
        self.scenarios = tuple(scenarios)
        self._params, self.params = _build_params(scenarios)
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
            drifting_sellers=SELLERS if scenarios[0].settings.drifts else (),
            due_days=int(self._params.terms["reward_days"].max()),
            room=self._params.opening_orders.shape[1] + _SPARE_ORDERS,
        )
        self._kinds_by_items = len(KINDS), max(len(self.products), len(scenarios[0].upgrades))
        self.traced = {"cash": "bank", "stock": "quantity"}
        self._views: dict[int, StoreView] = {}
        super().__init__(**options)

    def flat_action_spec(self) -> FlatActionSpec:
        return _flat_action_spec(self, self.scenarios)

    def _bind_network(self) -> BoundNetwork:
        return bind_network(self, self.scenarios)

    def view(self, scenario: int) -> StoreView:
        if scenario not in self._views:
            self._views[scenario] = StoreView(self.scenarios[scenario], row_of(self._params, scenario))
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
        """Return `observe(0)` without its checks, for a typed step that already holds the lock."""
        return self._observe(0)

    @locked
    def why_illegal(self, action: StoreAction) -> str:
        catalog = self.view(0).catalog
        return catalog.explain(action, self._check_entries(catalog.entries(action), len(action.orders))[1])

    def _check_entries(self, entries: Floats, orders: int) -> tuple[int, Ints]:
        """Fill the checked action. Returns how many entries are illegal, and each one's reason code."""
        if orders > self._checked_action.orders.shape[1]:
            self._checked_action = self._checked_action._replace(orders=zeros((1, orders), arrays.REQUEST))
        taken, reasons = np.empty(self._kinds_by_items, np.int32), np.empty(len(entries), np.int8)
        return direct(check_entries)(
            self._params, self._state, entries, self._checked_action, taken, reasons
        ), reasons

    @locked
    def legal_part(self, action: BatchAction) -> dict[str, Any]:
        """Convert the action of a batch of one to typed form, without the entries that would be skipped."""
        self.check(action)
        return self.view(0).catalog.named(row_of(self._checked_action, 0))

    def state_of_env(self, env: int) -> State:
        """Return views of one env's state."""
        # The typed store asks on every step, and making the views takes longer than the step does.
        if self._state_view is None or self._state_view[0] != env:
            self._state_view = env, row_of(self._state, env)
        return self._state_view[1]

    def _upgraded(self, stored: Stored, version: int) -> Stored:
        """Before format 3, a snapshot may have no levels for drifting sellers."""
        return stored if version >= 3 else {"drift": np.zeros((self.num_envs, 2, 0)), **stored}

    def __getstate__(self) -> dict[str, object]:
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
            and (np.abs(state.drift) < _MAX_DRIFT_LEVEL).all()
            and orders["sku"].max() < len(self.products)
            and (numbered & (orders["seller"] < arrays.SELLERS))[booked].all()
        )

    def task_contents(self) -> list[str]:
        labels: dict[str, bool | dict[str, set[str]]] = {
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


class StoreLevers(Levers):
    """The extreme actions that `probe` tries in a store."""

    def __init__(self, sim: StoreBatch) -> None:
        super().__init__(sim)
        public_params = self.known
        margin = _NEAR_CEILING * ceiling_margin(
            public_params.demand_score, public_params.margin_weight[:, None]
        )
        margin = np.minimum(margin, _MAX_MARGIN)
        self._first_offers = public_params.offer_price.shape[2] * np.arange(margin.size).reshape(margin.shape)
        self.orders, self.unit_margin = ("order_quantity",), (public_params.reference_cost * margin)[0]
        self.ends = {
            "price": {
                "nothing": fixed(limits.MIN_PRICE),
                "cost": lambda obs: self._price_at_margin(obs, 0.0),
                "ceiling": lambda obs: self._price_at_margin(obs, margin),
                "limit": fixed(limits.MAX_PRICE),
            },
            "seller": {
                "fastest": fixed(np.maximum(public_params.fastest_seller, 0)),
                "dearest": fixed(public_params.offer_price.argmax(axis=2)),
            },
            "activate": {"highest": fixed(True)},
            "campaign_budget": {
                "highest": fixed(_largest_campaigns(sim.scenarios)[sim.scenario_index, None])
            },
        }

    def buy(self, name: str, units: Floats, action: BatchAction) -> None:
        """Order the units, from the cheapest seller where the product was not being ordered."""
        cheapest = self.known.cheapest_seller
        action.seller[...] = np.where(action.order_quantity > 0, action.seller, np.maximum(cheapest, 0))
        super().buy(name, units * (cheapest >= 0), action)

    def limit_to_cash(self, obs: Features, action: BatchAction) -> None:
        """Reserve the window's expenses, then pay for stock, campaigns and upgrades in that order."""
        public_params = self.known
        expenses = public_params.commit_days * (
            self.seen(obs, "daily_expense") + self.seen(obs, "recurring_cost")
        )
        cash = np.maximum(self.seen(obs, "bank") * (1 - ROUNDING) - expenses, 0.0)
        offers = public_params.offer_price.take(self._first_offers + action.seller)
        if public_params.price_drift.size:
            factors = self.seen(obs, "price_factor") * (1 + ROUNDING)
            offers *= np.take_along_axis(factors, action.seller.astype(np.intp), axis=1)
        cash = self.scale_to_cash(
            self.scale_to_cash(cash, action.order_quantity, offers), action.campaign_budget, 1.0
        )
        wanted = action.activate & (self.seen(obs, "active") == 0)
        bills = (
            public_params.upgrade_cost
            + public_params.commit_days[:, None] * public_params.upgrade_recurring_cost
        )
        action.activate[...] = wanted & (np.cumsum(bills * wanted, axis=1) <= cash[:, None])

    def _price_at_margin(self, obs: Features, margin: Floats | float) -> Floats:
        public_params, paid = self.known, self.seen(obs, "buying_price")
        basis = np.where(public_params.market_rules[:, None], public_params.reference_cost, paid)
        return np.asarray(np.clip(price_at(margin, basis), limits.MIN_PRICE, limits.MAX_PRICE))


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


def _build_params(scenarios: Sequence[Scenario]) -> tuple[Params, PublicParams]:
    """Return the kernels' parameters and the public ones, each with the scenario axis first."""
    shapes = [(len(each.products), len(each.upgrades), len(each.topics)) for each in scenarios]
    for scenario, shape in zip(scenarios, shapes, strict=True):
        if shape != shapes[0]:
            raise InputError(
                f"tasks in one batch need the same numbers of products, upgrades and topics: "
                f"{scenarios[0].name} has {shapes[0]} and {scenario.name} has {shape}"
            )
        if scenario.settings.drifts != scenarios[0].settings.drifts:
            raise InputError(
                f"sellers must drift in all of a batch's tasks or in none:"
                f" {scenarios[0].name} and {scenario.name} differ"
            )
    params = [_scenario_params(scenario) for scenario in scenarios]
    return stack(params), stack([_public_params(each) for each in params])


def _scenario_params(scenario: Scenario) -> Params:
    skus = {name: sku for sku, name in enumerate(scenario.products)}
    topics = {name: number for number, name in enumerate(scenario.topics)}
    demand, cheapest = np.zeros((2, padded(len(skus))))
    stock = np.zeros((3, len(demand)))
    offers = np.zeros((len(skus), len(SELLERS)), OFFER)
    offer = offers["price"]
    topic = np.full(len(skus), len(topics), np.int32)
    for sku, listed in enumerate(scenario.market):
        demand[sku], topic[sku] = listed.demand_score, topics.get(listed.category, 0)
        for seller, (price, days) in listed.offers.items():
            offers[sku, SELLERS.index(seller)] = price, days
    for row in scenario.stock:
        sku = skus[row.product_name]
        stock[:, sku] = row.quantity_on_hand, row.buying_price_inr, row.selling_price_inr
        demand[sku], cheapest[sku] = row.demand_score, row.buying_price_inr
    for order in scenario.pending_orders:
        sku = skus[order.product_name]
        cheapest[sku] = cheapest[sku] or order.buy_price_inr
    offered = np.flatnonzero(offer.any(axis=1))
    cheapest[offered] = np.where(offer > 0, offer, np.inf).min(axis=1)[offered]

    delay_weights = [_DELAY_WEIGHTS[seller.timeline_behavior] for seller in scenario.sellers]
    upgrades = [
        (
            each.cost_inr,
            each.recurring_cost_inr,
            each.customer_satisfaction_delta,
            each.order_processing_capacity_delta,
        )
        for each in scenario.upgrades
    ]
    opening, replay = scenario.store, _replay(scenario)
    drifting_sellers = len(SELLERS) * scenario.settings.drifts
    orders = [
        record(
            ORDER,
            quantity=order.quantity,
            price=order.buy_price_inr,
            sku=skus[order.product_name],
            due_day=opening.day + order.days_remaining,
            number=-1 - place,
            seller=SELLERS.index(order.seller_name),
        )
        for place, order in enumerate(scenario.pending_orders)
    ]
    return Params(
        terms=_terms(scenario),
        social=_social(scenario.settings.social, replay.shape[1]),
        demand=demand,
        cheapest=cheapest,
        offers=offers.ravel(),
        eta_offsets=np.array([np.repeat(list(each), list(each.values())) for each in delay_weights]).ravel(),
        upgrades=np.array(upgrades, UPGRADE),
        topic=topic,
        replay=replay,
        opening_shelf=stock,
        opening_ledger=record(
            LEDGER,
            bank=opening.bank_balance_inr,
            satisfaction=opening.customer_satisfaction,
            capacity=opening.order_processing_capacity,
            day=opening.day,
            pending=len(orders),
        ),
        opening_orders=np.array(orders, ORDER),
        price_drift=np.full(drifting_sellers, scenario.settings.price_drift),
        delay_drift=np.full(drifting_sellers, scenario.settings.delay_drift),
    )


def _terms(scenario: Scenario) -> Record:
    settings, market = scenario.settings, scenario.settings.rules == "market"
    goods = sum(row.quantity_on_hand * row.buying_price_inr for row in scenario.stock)
    goods += sum(order.quantity * order.buy_price_inr for order in scenario.pending_orders)
    return record(
        TERMS,
        daily_expense=scenario.store.current_daily_expense_inr,
        new_item_markup=settings.new_item_markup,
        margin_weight=settings.margin_weight if market else _CLASSIC_MARGIN_WEIGHT,
        margin_floor=MARKET_MARGIN_FLOOR if market else -np.inf,
        walk_away_score=settings.walk_away_score if market else 0.0,
        salvage_fraction=settings.salvage_fraction if market else 1.0,
        opening_net_worth=scenario.store.bank_balance_inr + goods,
        opening_profit=scenario.store.cumulative_profit_inr,
        drift_correlation=math.exp(-settings.commit_days / settings.drift_days),
        horizon_days=settings.horizon_days,
        commit_days=settings.commit_days,
        reward_days=settings.lookahead_days if settings.reward == "forecast" else settings.commit_days,
        market_rules=market,
        forecast=settings.reward == "forecast",
    )


def _social(settings: SocialSettings | None, replay_days: int) -> Record:
    if settings is None:
        return record(SOCIAL)
    # A record's `base` is NumPy's own attribute.
    rates = settings.model_dump(include=set(SOCIAL.names or ()))
    return record(SOCIAL, **rates, base_buzz=settings.base, replay_days=replay_days)


def _replay(scenario: Scenario) -> NDArray[np.float64]:
    curves = scenario.replay.curves if scenario.replay and scenario.topics else _seasons(scenario)
    replay = np.full((len(scenario.topics), max(map(len, curves.values()), default=0)), -1.0)
    for number, topic in enumerate(scenario.topics):
        replay[number] = curves.get(topic, -1.0)
    return replay


def _seasons(scenario: Scenario) -> dict[str, tuple[float, ...]]:
    """Each seasonal topic's life cycle, as a curve to replay: the usual bell, around every year's peak."""
    social = scenario.settings.social
    if not (social and social.seasons):
        return {}
    days = np.arange(1 - limits.HISTORY_DAYS, scenario.settings.horizon_days + social.lag_days + 1)
    return {
        topic: tuple(np.cosh(((days - peak + YEAR / 2) % YEAR - YEAR / 2) / social.life_width) ** -2)
        for topic, peak in social.seasons.items()
    }


def _public_params(params: Params) -> PublicParams:
    skus, topics, terms = len(params.topic), len(params.replay), params.terms
    offers = params.offers.reshape(skus, len(SELLERS))
    offer, quoted, offsets = offers["price"], offers["quoted"], params.eta_offsets.reshape(len(SELLERS), -1)
    carried = offer > 0
    mean_eta = np.maximum(1, quoted[:, :, None] + offsets).mean(axis=2) * carried
    lowest = offer == params.cheapest[:skus, None]
    return PublicParams(
        demand_score=params.demand[:skus],
        offer_price=offer,
        quoted_eta=quoted,
        mean_eta=mean_eta,
        cheapest_seller=np.where(carried.any(axis=1), np.where(lowest, mean_eta, np.inf).argmin(axis=1), -1),
        fastest_seller=np.where(carried.any(axis=1), np.where(carried, mean_eta, np.inf).argmin(axis=1), -1),
        reference_cost=params.cheapest[:skus],
        topic=np.where(params.topic < topics, params.topic, -1).astype(np.int64),
        topic_size=np.bincount(params.topic, minlength=topics)[:topics],
        upgrade_cost=params.upgrades["cost"],
        upgrade_recurring_cost=params.upgrades["recurring"],
        upgrade_satisfaction=params.upgrades["satisfaction"],
        upgrade_capacity=params.upgrades["capacity"],
        horizon_days=terms["horizon_days"],
        commit_days=terms["commit_days"],
        market_rules=terms["market_rules"],
        new_item_markup=terms["new_item_markup"],
        margin_weight=terms["margin_weight"],
        walk_away_score=terms["walk_away_score"],
        salvage_fraction=terms["salvage_fraction"],
        lag_days=params.social["lag_days"],
        posts_per_day=params.social["posts_per_day"],
        price_drift=params.price_drift,
        delay_drift=params.delay_drift,
    )


def _flat_action_spec(
    sim: Batch[Params, PublicParams, State, Observation], scenarios: Sequence[Scenario]
) -> FlatActionSpec:
    public_params = sim.params
    margin = np.minimum(
        ceiling_margin(public_params.demand_score, public_params.margin_weight[:, None]), _MAX_MARGIN
    )
    span = margin / (1 - margin)
    walk_away_rows = public_params.walk_away_score / np.maximum(
        _TYPICAL_SCORE * public_params.demand_score.mean(axis=1), 1
    )
    return FlatActionSpec(
        units=_observation_scales(sim, scenarios, span, walk_away_rows),
        names=(
            *flat_action.SHOP_CONTROLS,
            *(f"{control}[{product}]" for control in ("stock", "price") for product in sim.products),
            *(f"upgrade[{upgrade.action_id}]" for upgrade in scenarios[0].upgrades),
            *(f"campaign[{topic}]" for topic in scenarios[0].topics),
        ),
        decode=flat_action.decode,
        tables=_decoder_params(sim, scenarios, span, walk_away_rows),
    )


def _largest_campaigns(scenarios: Sequence[Scenario]) -> Floats:
    socials = (each.settings.social for each in scenarios)
    return np.array(
        [min(2 * each.campaign_half_budget, limits.MAX_BUDGET) if each else 0 for each in socials]
    )


def _observation_scales(
    sim: Batch[Params, PublicParams, State, Observation],
    scenarios: Sequence[Scenario],
    span: Floats,
    walk_away_rows: Floats,
) -> Floats:
    """Return the typical size by which the adapters divide each observation column.

    Stock is scaled by twice a typical row's sales over a slow delivery and one step, a selling price by the
    price at which the product stops selling, and money by the opening bank balance plus stock.
    """
    public_params = sim.params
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
    stock = 2 * daily_sales * (public_params.mean_eta.max(axis=2).mean(axis=1) + public_params.commit_days)
    return units_by_column(
        sim,
        quantity=stock,
        in_transit=stock,
        sold=2 * daily_sales * public_params.commit_days,
        buying_price=public_params.reference_cost,
        selling_price=public_params.reference_cost * (1 + span),
        day=public_params.horizon_days,
        bank=worth,
        cumulative_profit=worth,
        satisfaction=100,
        capacity=capacity,
        daily_expense=expense,
        recurring_cost=np.maximum(expense, public_params.upgrade_recurring_cost.sum(axis=1)),
        posts=2 * public_params.posts_per_day,
        extra_days=1 + 2 * public_params.delay_drift,
    )


def _decoder_params(
    sim: Batch[Params, PublicParams, State, Observation],
    scenarios: Sequence[Scenario],
    span: Floats,
    walk_away_rows: Floats,
) -> flat_action.DecoderParams:
    public_params, terms = sim.params, np.zeros(len(sim.tasks), flat_action.TERMS)
    terms["horizon_days"], terms["commit_days"] = public_params.horizon_days, public_params.commit_days
    terms["market_rules"], terms["walk_away_rows"] = public_params.market_rules, walk_away_rows
    terms["drifts"] = scenarios[0].settings.drifts
    # Under the classic rules, stock left at the end keeps its value.
    terms["closing_days"] = np.where(public_params.market_rules, 0, public_params.commit_days)
    terms["largest_campaign"] = _largest_campaigns(scenarios)
    terms["largest_order"], terms["highest_price"] = limits.MAX_QUANTITY, limits.MAX_PRICE
    terms["lowest_price"] = 2 * limits.MIN_PRICE  # still legal when rounded to float32

    sellers = np.stack([public_params.cheapest_seller, public_params.fastest_seller], axis=1)
    chosen = np.arange(len(sellers))[:, None, None], np.arange(len(sim.products)), np.maximum(sellers, 0)
    return flat_action.DecoderParams(
        at=first_columns(sim, flat_action.POSITIONS),
        terms=terms,
        seller=chosen[2].astype(np.int8, order="C"),
        offer=public_params.offer_price[chosen].astype(np.float32, order="C"),
        eta=np.where(sellers >= 0, public_params.mean_eta[chosen], np.inf).astype(np.float32, order="C"),
        reference_cost=public_params.reference_cost.astype(np.float32, order="C"),
        span=span.astype(np.float32, order="C"),
        upgrade_bill=public_params.upgrade_cost
        + public_params.commit_days[:, None] * public_params.upgrade_recurring_cost,
    )
