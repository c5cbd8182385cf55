"""Many episodes of the retailer, stepped at once, and the arrays that its kernels read, built from tasks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fashionsim.batch.arrays import BatchAction, Sizes, zeros
from fashionsim.batch.batch import Batch
from fashionsim.batch.flat_action import FlatActionSpec, first_columns, units_by_column
from fashionsim.batch.levers import Levers, fixed
from fashionsim.batch.network import BoundNetwork
from fashionsim.core.errors import InputError
from fashionsim.kernels.multichannel import arrays, flat_action
from fashionsim.kernels.multichannel.arrays import (
    MAX_DISRUPTION_DAYS,
    Observation,
    Params,
    PublicParams,
    State,
)
from fashionsim.kernels.multichannel.rules import RULES
from fashionsim.kernels.runtime.flat_action import ROUNDING
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Features, Floats
from fashionsim.multichannel.limits import MAX_MONEY, MAX_UNITS
from fashionsim.multichannel.models import RetailObservation
from fashionsim.multichannel.policies import bind_network, built_in_policies
from fashionsim.multichannel.scenario import DISRUPTION_KINDS, Product, Scenario
from fashionsim.multichannel.view import EpisodeView

_DAYS_IN_STORAGE = 10


_ENTRIES_PER_PRODUCT = 5
_SINGLE_ORDER_ROOM = 16
_MAX_DAYS_OF_ORDERS = 32
_MAX_STOCK = 2**53
"""The largest whole number up to which a float counts exactly."""


_PROMOTION = 3.0
"""The probe's largest promotion, in promotion scales. It buys 95% of the possible lift in demand."""


class RetailBatch(Batch[Params, PublicParams, State, Observation, RetailObservation]):
    """A batch of the retailer's episodes. Its tasks need the same number of products."""

    rules = RULES
    _unsigned = (
        *("inventory", "reserved", "price", "goodwill", "recent_demand", "sold", "lost", "stockout_days"),
        *("orders.quantity", "ledger.sold", "ledger.lost", "ledger.revenue", "ledger.invalid_actions"),
        *("disruptions.severity", "disruptions.product", "disruptions.kind"),
    )

    def __init__(self, scenarios: Sequence[Scenario], **options: Any) -> None:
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

    def episode(self, env: int) -> EpisodeView:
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
