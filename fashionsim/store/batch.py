"""The store's batch: the shapes of its arrays, on the shared engine."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from fashionsim.batch import Batch
from fashionsim.batch.arrays import zeros
from fashionsim.environment import TaskInfo
from fashionsim.kernels.episodes import CLOCK
from fashionsim.kernels.store import arrays, limits
from fashionsim.kernels.store.arrays import Action, Inbox, Scratch, State
from fashionsim.kernels.store.engine import DRIVERS, RULES
from fashionsim.kernels.store.observation import FIGURES, PER_PRODUCT, STORE_FIGURES
from fashionsim.kernels.views import row_of
from fashionsim.memory import require_memory
from fashionsim.store.bundle import Bundle
from fashionsim.store.models import StoreObservation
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


class StoreBatch(Batch):
    rules = RULES
    drivers = DRIVERS
    figure_names = FIGURES
    action_limits: ClassVar[dict[str, str]] = {
        "order_quantity": f"from 0 to {limits.MAX_QUANTITY:,}",
        "seller": f"from 0 to {arrays.SELLERS - 1}",
        "price": f"0 to keep it, or from {limits.MIN_PRICE:g} to {limits.MAX_PRICE:g}",
        "activate": "true or false",
        "campaign_budget": f"from 0 to {limits.MAX_BUDGET:g}",
    }

    _floor: tuple[int, State] | None

    def __init__(self, scenarios: Sequence[Scenario], **options: Any) -> None:
        self.scenarios = tuple(scenarios)
        self._params, self.params = build_params(scenarios)
        self.tasks = tuple(describe_scenario(scenario) for scenario in scenarios)
        self.products, self.topics = scenarios[0].products, scenarios[0].topics
        self.policies = policies_for(scenarios[0])
        self.feature_names = (
            *(f"{feature}[{product}]" for feature in PER_PRODUCT for product in self.products),
            *(f"active[{upgrade.action_id}]" for upgrade in scenarios[0].upgrades),
            *STORE_FIGURES,
            *(f"posts[{topic},{age}]" for topic in self.topics for age in range(-arrays.HISTORY_DAYS, 0)),
        )
        self._views: dict[int, StoreView] = {}
        super().__init__(**options)

    def view(self, scenario: int) -> StoreView:
        if scenario not in self._views:
            self._views[scenario] = StoreView(self.scenarios[scenario])
        return self._views[scenario]

    def step_bundle(self, bundle: Bundle) -> None:
        """Step a batch of one with a checked typed action, which may order a product many times."""
        while self._state.ledger["pending"][0] + len(bundle.orders) > self._state.orders.shape[1]:
            self._adopt_state(self._roomier(self._state))
        if len(bundle.orders) > self._inbox.orders.shape[1]:
            self._inbox = self._inbox._replace(orders=zeros((1, len(bundle.orders)), arrays.REQUEST))
        bundle.post(self._inbox)
        self._advance(self._out)

    def shop_floor(self, env: int) -> State:
        """Views of one env's state."""
        # The typed store asks twice a step, and making the views takes as long as the step does.
        if self._floor is None or self._floor[0] != env:
            self._floor = env, row_of(self._state, env)
        return self._floor[1]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_floor": None}  # a pickled view would be a copy

    def _adopt_state(self, state: State) -> None:
        super()._adopt_state(state)
        self._floor = None

    @cached_property
    def _sizes(self) -> tuple[int, int, int]:
        return len(self.products), len(self.scenarios[0].upgrades), len(self.topics)

    def _new_state(self) -> State:
        (_, upgrades, topics), shelf = self._sizes, self._params.demand.shape[1]
        return State(
            clock=zeros(1, CLOCK),
            ledger=zeros(1, arrays.LEDGER),
            takings=zeros((1, 2), arrays.TAKINGS),
            quantity=zeros((1, shelf)),
            cost=zeros((1, shelf)),
            price=zeros((1, shelf)),
            appeal=zeros((1, shelf)),
            sold=zeros((1, shelf)),
            active=zeros((1, upgrades), np.bool_),
            orders=zeros((1, self._params.opening_orders.shape[1] + _SPARE_ORDERS), arrays.ORDER),
            buzz=zeros((1, topics)),
            peak=zeros((1, topics)),
            attention=zeros((1, int(self.params.lag_days.max()) + 1, topics)),
            posts=zeros((1, arrays.HISTORY_DAYS, topics), np.int64),
        )

    def _new_action(self) -> Action:
        skus, upgrades, topics = self._sizes
        return Action(
            order_quantity=zeros((1, skus), np.int32),
            seller=zeros((1, skus), np.int8),
            price=zeros((1, skus)),
            activate=zeros((1, upgrades), np.bool_),
            campaign_budget=zeros((1, topics)),
        )

    def _new_inbox(self) -> Inbox:
        skus, upgrades, topics = self._sizes
        return Inbox(
            counts=zeros(1, arrays.COUNTS),
            orders=zeros((1, skus), arrays.REQUEST),
            priced=zeros((1, skus), np.int32),
            prices=zeros((1, skus)),
            upgrades=zeros((1, upgrades), np.int32),
            campaign_budget=zeros((1, topics)),
        )

    def _new_scratch(self) -> Scratch:
        shelf = self._params.demand.shape[1]
        return Scratch(
            forecast=zeros((len(arrays.Shelf._fields), shelf)),
            sold_before=zeros(shelf),
            score=zeros(shelf),
            in_transit=zeros(shelf),
            by_topic=zeros(len(self.topics) + 1),
            first_due=zeros(int(self._params.terms["reward_days"].max()) + 1, np.int32),
            next_due=zeros(self._state.orders.shape[1], np.int32),
        )

    def _roomier(self, state: State) -> State:
        envs, room = state.orders.shape
        wider = room + room // 2
        require_memory(envs * wider * arrays.ORDER.itemsize, f"{wider:,} pending orders in {envs:,} envs")
        orders = zeros((envs, wider), arrays.ORDER)
        orders.view(np.uint8)[:, : room * arrays.ORDER.itemsize] = state.orders.view(np.uint8)
        return state._replace(orders=orders)

    def _fits(self, state: State) -> bool:
        ledger, orders = state.ledger, state.orders
        return bool(
            super()._fits(state._replace(orders=self._state.orders))
            and len(orders) == self.num_envs
            and orders.shape[1] >= self._new_state().orders.shape[1]
            and 0 <= ledger["pending"].min() <= ledger["pending"].max() <= orders.shape[1]
            and ledger["day"].min() >= 1
            and ledger["replay_start"].min() >= 0
            and orders["sku"].max() < len(self.products)
        )

    def _content(self) -> list[str]:
        labels: Any = {"name": True, "description": True, "settings": {"social": {"replay", "replay_topics"}}}
        return [
            scenario.model_dump_json(exclude=labels, exclude_defaults=True) for scenario in self.scenarios
        ]

    def _observe(self, env: int) -> StoreObservation:
        store = self.shop_floor(env)
        return self.view(int(store.clock["scenario"])).observe(store)
