"""Many episodes of the retailer, stepped at once: from tasks to arrays, and from arrays to observations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from fashionsim.batch.arrays import BatchAction, Sizes, zeros
from fashionsim.batch.batch import Batch, FlatActionSpec, first_columns, units_by_column
from fashionsim.batch.levers import Levers, fixed
from fashionsim.batch.network import BoundNetwork
from fashionsim.core.errors import InputError
from fashionsim.core.tasks import BatchOptions
from fashionsim.kernels.multichannel import arrays, flat_action, rules
from fashionsim.kernels.multichannel.arrays import (
    BUDGET,
    LUXURY,
    MAX_DISRUPTION_DAYS,
    Observation,
    Params,
    PublicParams,
    State,
)
from fashionsim.kernels.multichannel.rules import RULES, profit_so_far
from fashionsim.kernels.runtime.drivers import ENDINGS, RUNNING
from fashionsim.kernels.runtime.flat_action import ROUNDING
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Features, Floats, Ints
from fashionsim.multichannel.grader import grade
from fashionsim.multichannel.models import SEGMENTS, OpenOrder, RetailObservation
from fashionsim.multichannel.policies import bind_network, built_in_policies
from fashionsim.multichannel.scenario import (
    DISRUPTION_KINDS,
    MAX_MONEY,
    MAX_UNITS,
    USUAL_PROMOTION_SCALE,
    Product,
    Scenario,
)

_DAYS_IN_STORAGE = 10
_ENTRIES_PER_PRODUCT = 5
_SINGLE_ORDER_ROOM = 16
_MAX_DAYS_OF_ORDERS = 32
_MAX_STOCK = 2**53
"""The largest whole number up to which a float counts exactly."""
_PROMOTION = 3.0
"""The probe's largest promotion, in promotion scales. It buys 95% of the possible lift in demand."""
_ALL_PRODUCTS = slice(None)
_MAX_REASONS = 20


class RetailBatch(Batch[Params, PublicParams, State, Observation, RetailObservation]):
    """A batch of the retailer's episodes. Its tasks need the same number of products."""

    rules = RULES
    _unsigned = (
        *("inventory", "reserved", "price", "goodwill", "recent_demand", "sold", "lost", "stockout_days"),
        *("orders.quantity", "ledger.sold", "ledger.lost", "ledger.revenue", "ledger.invalid_actions"),
        *("disruptions.severity", "disruptions.product", "disruptions.kind"),
    )

    def __init__(self, scenarios: Sequence[Scenario], **options: Unpack[BatchOptions]) -> None:
        first = scenarios[0]
        for other in scenarios:
            if len(other.products) != len(first.products):
                raise InputError(
                    f"tasks in one batch need equally many products: {first.name} has "
                    f"{len(first.products)} and {other.name} has {len(other.products)}"
                )
        self.scenarios = tuple(scenarios)
        self.tasks = tuple(scenario.info for scenario in scenarios)
        self.products = first.product_names
        self.traced = {"cash": "cash", "stock": "inventory"}
        self.policies = built_in_policies()
        self._params, self.params = _build_params(scenarios)
        room, entries = _SINGLE_ORDER_ROOM, 1
        if any(scenario.bundle for scenario in scenarios):
            # Room for ordering every product every day. The list grows if orders run late.
            days = np.ceil(self.params.lead_mean + self.params.lead_spread) + 1
            room = int(np.minimum(days, _MAX_DAYS_OF_ORDERS).sum(axis=1).max())
            entries = len(self.products) * _ENTRIES_PER_PRODUCT
        self.sizes = Sizes(RULES.layout, products=self.products, room=room, entries=entries)
        super().__init__(**options)

    def flat_action_spec(self) -> FlatActionSpec:
        return _flat_action_spec(self)

    def _bind_network(self) -> BoundNetwork:
        return bind_network(self)

    def episode(self, env: int) -> "EpisodeView":
        """Return a view of one env, including what its observation hides."""
        state = row_of(self._state, env)
        scenario = state.clock.scenario
        return EpisodeView(self.scenarios[scenario], row_of(self._params, scenario), state)

    def _observe(self, env: int) -> RetailObservation:
        return self.episode(env).observation()

    def task_contents(self) -> list[str]:
        labels = {"name", "description", "seed", "format_version"}
        return [task.model_dump_json(exclude=labels, exclude_defaults=True) for task in self.scenarios]

    def _is_valid_state(self, state: State) -> bool:
        day, orders, events = state.clock["step"][:, None], state.orders, state.disruptions
        order_count, event_count = (
            state.ledger["order_count"][:, None],
            state.ledger["disruption_count"][:, None],
        )
        order_slots, event_slots = np.arange(orders.shape[1]), np.arange(events.shape[1])
        valid_product = (orders["product"] >= 0) & (orders["product"] < len(self.products))
        valid_order = valid_product & (orders["placed"] >= 0) & (orders["placed"] < day)
        # The event in slot k began at least count - k days ago, so the list cannot overflow.
        valid_event = events["last_day"] < day - (event_count - event_slots) + MAX_DISRUPTION_DAYS
        return bool(
            max(state.inventory.max(), state.reserved.max()) <= _MAX_STOCK
            and (events["product"] < len(self.products)).all()
            and ((order_count >= 0) & (order_count <= orders.shape[1])).all()
            and ((event_count >= 0) & (event_count <= events.shape[1])).all()
            and valid_order[order_slots < order_count].all()
            and valid_event[event_slots < event_count].all()
        )


class RetailLevers(Levers):
    """The extreme actions that `probe` tries in the retailer."""

    def __init__(self, sim: Batch) -> None:
        super().__init__(sim)
        public_params = self.known
        self.orders, self.unit_margin = (
            ("order_quantity",),
            (public_params.max_price - public_params.unit_cost)[0],
        )
        self.ends = {
            "price": {
                "lowest": fixed(public_params.min_price[:, :, None]),
                "highest": fixed(public_params.max_price[:, :, None]),
            },
            "order_quantity": {"highest": fixed(MAX_UNITS)},
            "promotion": {
                "highest": fixed(_PROMOTION * sim.kernel_params.promotion_scale[sim.scenario_index])
            },
        }

    def limit_to_rules(self, obs: Features, action: BatchAction) -> None:
        public_params = self.known
        current_price = np.stack([self.seen(obs, "prices_luxury"), self.seen(obs, "prices_budget")], axis=2)
        action.price[action.price.astype(np.float32) == current_price] = 0.0
        position = self.seen(obs, "inventory") + self.seen(obs, "pending")
        room = np.maximum(
            public_params.max_inventory - position - np.floor(public_params.max_inventory * ROUNDING), 0
        )
        action.order_quantity[...] = np.minimum(action.order_quantity, room)
        self._keep_one_action(self.seen(obs, "day"), position, action)

        cash = np.maximum(self.seen(obs, "cash") * (1 - ROUNDING), 0.0)
        fees = public_params.order_fee * np.count_nonzero(action.order_quantity, axis=1)
        left = self.scale_to_cash(
            np.maximum(cash - fees, 0.0), action.order_quantity, public_params.unit_cost
        )
        self.scale_to_cash(left, action.promotion, 1.0)

    def _keep_one_action(self, day: Features, position: Features, action: BatchAction) -> None:
        """Without `bundle`, rotate among prices, orders and promotions, and order the lowest stock first."""
        envs = np.arange(len(day))
        kinds = (action.price.reshape(len(day), -1), action.order_quantity, action.promotion)
        wanted = np.stack([entries.any(axis=1) for entries in kinds], axis=1)
        turn = (np.arange(len(kinds)) - day[:, None]) % len(kinds)
        chosen = np.where(wanted, turn, np.inf).argmin(axis=1)
        in_turn = (np.arange(position.shape[1]) - day[:, None] // 3) % position.shape[1]
        queues: tuple[ArrayLike, ...] = (0.0, position, in_turn)
        for kind, (entries, queue) in enumerate(zip(kinds, queues, strict=True)):
            kept = np.zeros(entries.shape, np.bool_)
            kept[envs, np.where(entries > 0, queue, np.inf).argmin(axis=1)] = chosen == kind
            entries *= kept | self.known.bundle[:, None]


def _build_params(scenarios: Sequence[Scenario]) -> tuple[Params, PublicParams]:
    """Return the kernels' parameters and the public ones, each with the scenario axis first."""
    params = _kernel_params(scenarios)
    return params, _public_params(params)


def _kernel_params(scenarios: Sequence[Scenario]) -> Params:
    def each(read: Callable[[Scenario, Product], ArrayLike]) -> Floats:
        return np.array(
            [[read(task, product) for product in task.products] for task in scenarios], np.float64
        )

    terms = zeros(len(scenarios), arrays.TERMS)
    kinds = zeros((len(scenarios), len(DISRUPTION_KINDS)), np.int32)
    for row, codes, task in zip(terms, kinds, scenarios, strict=True):
        row.opening_cash, row.cash_floor, row.horizon = task.cash, task.cash_floor, task.horizon
        row.stockout_penalty, row.order_fee = task.stockout_penalty, task.order_fee
        row.reliability, row.disruption_rate = task.reliability, task.disruption_rate
        row.baseline_profit, row.max_holding_cost = task.target_profit, task.max_holding_cost
        row.bundle, row.rewards_profit = task.bundle, task.reward == "profit"
        row.stock_at_cost = task.stock_at_cost
        row.kind_count = len(task.disruption_kinds)
        codes[: row.kind_count] = [DISRUPTION_KINDS.index(kind) for kind in task.disruption_kinds]
    return Params(
        terms=terms,
        disruption_kinds=kinds,
        unit_cost=each(lambda _, product: product.cost),
        holding_cost=each(lambda _, product: product.holding_cost),
        max_inventory=each(lambda _, product: product.max_inventory),
        min_price=each(lambda _, product: product.bounds[0]),
        max_price=each(lambda _, product: product.bounds[1]),
        opening_price=each(lambda _, product: product.prices),
        lead_mean=each(lambda task, product: task.lead_of(product)[0]),
        lead_spread=each(lambda task, product: task.lead_of(product)[1]),
        opening_stock=each(lambda _, product: product.stock),
        base_demand=each(lambda _, product: product.demands),
        elasticity=each(lambda _, product: product.elasticity),
        promotion_scale=each(lambda _, product: product.promotion_scale),
    )


def _public_params(params: Params) -> PublicParams:
    return PublicParams._make(
        getattr(params, name) if name in Params._fields else np.array(params.terms[name])
        for name in PublicParams._fields
    )


def _flat_action_spec(sim: Batch[Params, PublicParams, State, Observation]) -> FlatActionSpec:
    """Describe the flat action, and the typical size by which the adapters divide each observation column.

    Units are scaled by half the storage limit, demand by a tenth of it, and prices by the highest allowed.
    """
    public_params, promotion_scale = sim.params, sim.kernel_params.promotion_scale
    # True demand is hidden, so no scale may be derived from it.
    stock, demand = public_params.max_inventory / 2, public_params.max_inventory / _DAYS_IN_STORAGE
    units = units_by_column(
        sim,
        day=public_params.horizon,
        cash=np.maximum(
            public_params.opening_cash,
            (public_params.max_inventory * public_params.unit_cost).sum(axis=1) / 2,
        ),
        recent_stockouts=public_params.horizon,
        goodwill=promotion_scale,
        **dict.fromkeys(("prices_luxury", "prices_budget"), public_params.max_price),
        **dict.fromkeys(("recent_demand_luxury", "recent_demand_budget", "average_demand"), demand),
        **dict.fromkeys(
            ("inventory", "pending", "pending_by_age", "reserved_luxury", "reserved_budget"), stock
        ),
    )
    return FlatActionSpec(
        units=units,
        names=tuple(f"{control}[{product}]" for control in flat_action.CONTROLS for product in sim.products),
        decode=flat_action.decode,
        tables=flat_action.DecoderParams(
            first_columns(sim, flat_action.POSITIONS),
            np.array(promotion_scale),
            *(
                np.array(getattr(public_params, name), np.float64, order="C")
                for name in flat_action.DecoderParams._fields[2:]
            ),
        ),
        limits={
            "order_quantity": (0, MAX_UNITS),
            "promotion": (0, MAX_MONEY),
            "price": (0, MAX_MONEY),
            "reserve": (-1, MAX_UNITS),
        },
    )


@dataclass
class EpisodeView:
    """Reads one env's arrays as a typed observation or a JSON summary."""

    task: Scenario
    params: Params
    state: State

    def __post_init__(self) -> None:
        self._names = self.task.product_names
        self._day = int(self.state.clock.step)

    def observation(self) -> RetailObservation:
        task, params, state, day = self.task, self.params, self.state, self._day
        by_product, units_by_product, ledger = self._by_product, self._units_by_product, state.ledger
        return RetailObservation(
            day=day,
            cash=ledger.cash,
            inventory=units_by_product(state.inventory),
            recent_demand_luxury=by_product(
                rules.recent_mean(state.recent_demand, _ALL_PRODUCTS, LUXURY, day)
            ),
            recent_demand_budget=by_product(
                rules.recent_mean(state.recent_demand, _ALL_PRODUCTS, BUDGET, day)
            ),
            average_demand=by_product(rules.average_demand(state, _ALL_PRODUCTS, day)),
            recent_stockouts=by_product(state.stockout_days),
            prices_luxury=by_product(state.price[:, LUXURY]),
            prices_budget=by_product(state.price[:, BUDGET]),
            reserved_luxury=units_by_product(state.reserved[:, LUXURY]),
            reserved_budget=units_by_product(state.reserved[:, BUDGET]),
            goodwill=by_product(state.goodwill),
            pending_orders=[
                OpenOrder(product=self._names[product], quantity=quantity, days_since_order=day - placed)
                for quantity, product, placed, _, _ in self._orders()
            ],
            disruption_active=bool(ledger.disruption_count),
            disruption_severity=rules.worst_severity(state.disruptions, ledger.disruption_count),
            market_confidence=rules.market_confidence(day, task.horizon),
            unit_costs=by_product(params.unit_cost),
            holding_costs=by_product(params.holding_cost),
            price_bounds={product.name: product.bounds for product in task.products},
            max_inventory=units_by_product(params.max_inventory),
            lead_times=by_product(params.lead_mean),
            horizon=task.horizon,
            reliability=task.reliability,
            order_fee=task.order_fee,
            stockout_penalty=task.stockout_penalty,
            cash_floor=task.cash_floor if math.isfinite(task.cash_floor) else None,
            reward_kind=task.reward,
            bundle=task.bundle,
            reward=state.clock.reward if day else None,
            done=bool(state.clock.ending != RUNNING),
            metadata=self._metadata(),
        )

    def summary(self) -> dict[str, Any]:
        """Return the grader's inputs so far, and where the units and the money went."""
        state, ledger, terms = self.state, self.state.ledger, self.params.terms
        return {
            "profit": profit_so_far(self.params, state),
            "baseline_profit": float(terms.baseline_profit),
            "total_sales": int(ledger.sold),
            "total_demand": int(ledger.sold + ledger.lost),
            "total_holding_cost": float(ledger.holding_cost),
            "max_possible_holding_cost": float(terms.max_holding_cost),
            "total_revenue": float(ledger.revenue),
            "total_purchases": float(ledger.purchases),
            "total_promotions": float(ledger.promotions),
            "invalid_actions": int(ledger.invalid_actions),
            "units_sold": self._units_by_product(state.sold.sum(axis=1)),
            "units_lost": self._units_by_product(state.lost.sum(axis=1)),
            "units_sold_by_segment": dict(zip(SEGMENTS, map(int, state.sold.sum(axis=0)), strict=True)),
            "units_lost_by_segment": dict(zip(SEGMENTS, map(int, state.lost.sum(axis=0)), strict=True)),
            **self._stock_values(),
        }

    def hidden(self) -> dict[str, object]:
        """Return the observation together with the state that it hides."""
        params, state, names = self.params, self.state, self._names
        events = state.disruptions[: state.ledger.disruption_count].tolist()
        return self.observation().model_dump(mode="json", exclude={"reward", "done", "metadata"}) | {
            "base_demand_luxury": self._by_product(params.base_demand[:, LUXURY]),
            "base_demand_budget": self._by_product(params.base_demand[:, BUDGET]),
            "elasticity": self._by_product(params.elasticity),
            "pending_orders": [
                {
                    "product": names[product],
                    "quantity": units,
                    "order_day": placed,
                    "due_day": due,
                    "comes": comes,
                }
                for units, product, placed, due, comes in self._orders()
            ],
            "disruptions": [
                {
                    "kind": DISRUPTION_KINDS[kind],
                    "product": names[product],
                    "severity": severity,
                    "last_day": last,
                }
                for severity, product, last, kind in events
            ],
        }

    def _stock_values(self) -> dict[str, float]:
        if not self.task.stock_at_cost:
            return {}
        opening = float(self.params.opening_stock @ self.params.unit_cost)
        now = float((self.state.inventory + self.state.pending) @ self.params.unit_cost)
        return {"opening_stock_value": opening, "stock_value": now}

    def _metadata(self) -> dict[str, object]:
        clock = self.state.clock
        metadata: dict[str, object] = {"task_name": self.task.name, "step": self._day, **self._stock_values()}
        if (self.params.promotion_scale != USUAL_PROMOTION_SCALE).any():
            metadata["promotion_scales"] = self._by_product(self.params.promotion_scale)
        if self._day:
            metadata["valid_action"] = not clock.ignored
            sold = zip(self._names, self.state.sold.tolist(), strict=True)
            metadata["units_sold_so_far"] = {name: int(luxury + budget) for name, (luxury, budget) in sold}
        if clock.ignored:
            metadata["reason"] = self._reason()
        if clock.ending != RUNNING:
            summary = self.summary()
            metadata |= {"ending": ENDINGS[clock.ending], "summary": summary, "grader": grade(summary)}
        return metadata

    def _reason(self) -> str:
        refused, ignored = self.state.refused, int(self.state.clock.ignored)
        if not refused.any():
            return f"this task allows one action a day, not {ignored}"
        reasons = [
            self._explain_refusal(kind, product)
            for product in np.flatnonzero(refused)[:_MAX_REASONS]
            for kind in range(arrays.OVER_STORAGE)
            if refused[product] >> kind & 1
        ]
        return "; ".join(reasons) + (f"; and {ignored - len(reasons)} more" if ignored > len(reasons) else "")

    def _explain_refusal(self, kind: int, index: int) -> str:
        product = self.task.products[index]
        if kind == arrays.ORDER and self.state.refused[index] >> arrays.OVER_STORAGE:
            return (
                f"the order of {product.name} would take stock plus pending "
                f"past max_inventory, {product.max_inventory}"
            )
        if kind == arrays.ORDER:
            return f"the order of {product.name} costs more than the cash"
        if kind == arrays.ALLOCATE:
            return f"the allocation of {product.name} exceeds the stock"
        if kind == arrays.PROMOTE:
            return f"the promotion of {product.name} costs more than the cash"
        low, high = product.bounds
        return (
            f"the {SEGMENTS[kind]} price of {product.name} is outside the bounds, {low:.10g} to {high:.10g}"
        )

    def _orders(self) -> list[tuple[int, int, int, int, bool]]:
        return list(self.state.orders[: self.state.ledger.order_count].tolist())

    def _by_product(self, values: Floats | Ints) -> dict[str, float]:
        return dict(zip(self._names, values.tolist(), strict=True))

    def _units_by_product(self, values: Floats | Ints) -> dict[str, float]:
        return self._by_product(values.astype(np.int64))
