"""Many episodes of the retailer, stepped at once."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from fashionsim.batch import Batch, RowPolicy, arrays
from fashionsim.errors import InputError
from fashionsim.kernels.episodes import build_drivers
from fashionsim.kernels.multichannel import layout, policies
from fashionsim.kernels.multichannel.actions import LARGEST_AMOUNT
from fashionsim.kernels.multichannel.layout import Action, Inbox, Store
from fashionsim.kernels.multichannel.rules import FIGURES, RULES
from fashionsim.kernels.views import row_of
from fashionsim.memory import require_memory
from fashionsim.multichannel import tensors
from fashionsim.multichannel.episode import Episode
from fashionsim.multichannel.models import RetailObservation
from fashionsim.multichannel.scenario import Scenario

_POLICIES = {
    "pass": RowPolicy(policies.do_nothing),
    "random": RowPolicy(policies.act_at_random),
    "heuristic": RowPolicy(policies.restock),
    "planner": "fashionsim.planner:planner",
}
_ENTRIES_PER_PRODUCT = 5
_SINGLE_ORDER_ROOM = 16
_MOST_DAYS_OF_ORDERS = 32


class RetailBatch(Batch):
    rules = RULES
    drivers = build_drivers(RULES)
    figure_names = FIGURES
    action_limits: ClassVar[Mapping[str, str]] = {
        "order_quantity": "0 or more",
        "promotion": f"from 0 to {LARGEST_AMOUNT:g}",
        "price": f"above 0 and at most {LARGEST_AMOUNT:g}, or 0 to keep it",
        "reserve": "0 or more, or -1 to keep it",
    }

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
        self.feature_names = tensors.feature_names(self.products)
        self.policies = dict(_POLICIES)
        self._params = tensors.shop_of(scenarios)
        self.params = tensors.known_of(self._params)
        self._bundles = any(scenario.bundle for scenario in scenarios)
        super().__init__(**options)

    def _episode(self, env: int) -> Episode:
        store = row_of(self._state, env)
        scenario = store.clock.scenario
        return Episode(self.scenarios[scenario], row_of(self._params, scenario), store)

    def _observe(self, env: int) -> RetailObservation:
        return self._episode(env).observation()

    def _new_state(self) -> Store:
        if not self._bundles:
            return tensors.new_store(len(self.products), _SINGLE_ORDER_ROOM)
        # Room for ordering every product every day. The list grows if orders run late.
        days = np.ceil(self.params.lead_mean + self.params.lead_spread) + 1
        room = np.minimum(days, _MOST_DAYS_OF_ORDERS).sum(axis=1).max()
        return tensors.new_store(len(self.products), int(room))

    def _new_action(self) -> Action:
        return tensors.new_action(len(self.products))

    def _new_inbox(self) -> Inbox:
        return tensors.new_inbox(len(self.products) * _ENTRIES_PER_PRODUCT if self._bundles else 1)

    def _new_scratch(self) -> int:
        return 0

    def _content(self) -> list[str]:
        labels = {"name", "description", "seed", "format_version"}
        return [task.model_dump_json(exclude=labels, exclude_defaults=True) for task in self.scenarios]

    def _roomier(self, state: Store) -> Store:
        envs, room = state.orders.shape
        require_memory(3 * state.orders.nbytes, f"the pending orders of {envs:,} envs")
        orders = arrays.zeros((envs, 2 * room), layout.PENDING_ORDER)
        orders[:, :room] = state.orders
        return state._replace(orders=orders)

    def _fits(self, state: Store) -> bool:
        if state.orders.shape[:1] != (self.num_envs,) or not state.orders.size:
            return False
        if not super()._fits(state._replace(orders=self._state.orders)):
            return False
        day, orders, events = state.clock["step"][:, None], state.orders, state.disruptions
        order_count, event_count = (
            state.ledger["order_count"][:, None],
            state.ledger["disruption_count"][:, None],
        )
        order_slots, event_slots = np.arange(orders.shape[1]), np.arange(events.shape[1])
        known_product = (orders["product"] >= 0) & (orders["product"] < len(self.products))
        sound_order = known_product & (orders["placed"] >= 0) & (orders["placed"] < day)
        # The event in slot k began at least count - k days ago, so the list cannot overflow.
        sound_event = events["last_day"] < day - (event_count - event_slots) + layout.LONGEST_DISRUPTION
        return bool(
            (day >= 0).all()
            and ((order_count >= 0) & (order_count <= orders.shape[1])).all()
            and ((event_count >= 0) & (event_count <= events.shape[1])).all()
            and sound_order[order_slots < order_count].all()
            and sound_event[event_slots < event_count].all()
        )
