"""The store's batch: the sizes of its arrays, on the shared engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fashionsim.batch import Batch, BatchAction
from fashionsim.batch.arrays import zeros
from fashionsim.batch.dials import Dials
from fashionsim.batch.network import Wiring
from fashionsim.batch.sizes import Sizes
from fashionsim.batch.turns import in_turn
from fashionsim.environment import TaskInfo
from fashionsim.kernels.runtime.jit import Floats, Ints, direct
from fashionsim.kernels.runtime.views import row_of
from fashionsim.kernels.store import arrays
from fashionsim.kernels.store.arrays import Known, Params, Seen, State
from fashionsim.kernels.store.bundles import KINDS, judge
from fashionsim.kernels.store.rules import RULES
from fashionsim.store.dials import dials_of
from fashionsim.store.models import StoreAction, StoreObservation
from fashionsim.store.network import wiring_of
from fashionsim.store.params import build_params
from fashionsim.store.policies import policies_for
from fashionsim.store.scenario import Scenario
from fashionsim.store.view import StoreView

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


class StoreBatch(Batch[Params, Known, State, Seen, StoreObservation]):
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

    def dials(self) -> Dials:
        return dials_of(self, self.scenarios)

    def _wire(self) -> Wiring:
        return wiring_of(self, self.scenarios)

    def view(self, scenario: int) -> StoreView:
        if scenario not in self._views:
            self._views[scenario] = StoreView(self.scenarios[scenario])
        return self._views[scenario]

    @in_turn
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

    @in_turn
    def why_illegal(self, action: StoreAction) -> str:
        catalog = self.view(0).catalog
        return catalog.explain(action, self._check_entries(catalog.entries(action), len(action.orders))[1])

    def _check_entries(self, entries: Floats, orders: int) -> tuple[int, Ints]:
        """Fill the inbox. Returns how many entries are illegal, and each one's reason code."""
        if orders > self._inbox.orders.shape[1]:
            self._inbox = self._inbox._replace(orders=zeros((1, orders), arrays.REQUEST))
        taken, reasons = np.empty(self._kinds_by_items, np.int32), np.empty(len(entries), np.int8)
        return direct(judge)(self._params, self._state, entries, self._inbox, taken, reasons), reasons

    @in_turn
    def legal_part(self, action: BatchAction) -> dict[str, Any]:
        """A batch of one's action by name, less the entries that would be skipped."""
        self.check(action)
        return self.view(0).catalog.named(row_of(self._inbox, 0))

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
