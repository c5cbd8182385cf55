"""Many episodes of the retailer, stepped at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fashionsim.batch import Batch
from fashionsim.batch.dials import Dials
from fashionsim.batch.network import Wiring
from fashionsim.batch.sizes import Sizes
from fashionsim.errors import InputError
from fashionsim.kernels.multichannel.arrays import LONGEST_DISRUPTION, Known, Params, Seen, State
from fashionsim.kernels.multichannel.rules import RULES
from fashionsim.kernels.runtime.views import row_of
from fashionsim.multichannel.dials import dials_of
from fashionsim.multichannel.models import RetailObservation
from fashionsim.multichannel.network import wiring_of
from fashionsim.multichannel.params import build_params
from fashionsim.multichannel.policies import built_in_policies
from fashionsim.multichannel.scenario import Scenario
from fashionsim.multichannel.view import Episode

_ENTRIES_PER_PRODUCT = 5
_SINGLE_ORDER_ROOM = 16
_MOST_DAYS_OF_ORDERS = 32
_MOST_STOCK = 2**53
"""Whole units that a float still counts."""


class RetailBatch(Batch[Params, Known, State, Seen, RetailObservation]):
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
        self._params, self.params = build_params(scenarios)
        room, entries = _SINGLE_ORDER_ROOM, 1
        if any(scenario.bundle for scenario in scenarios):
            # Room for ordering every product every day. The list grows if orders run late.
            days = np.ceil(self.params.lead_mean + self.params.lead_spread) + 1
            room = int(np.minimum(days, _MOST_DAYS_OF_ORDERS).sum(axis=1).max())
            entries = len(self.products) * _ENTRIES_PER_PRODUCT
        self.sizes = Sizes(RULES.layout, products=self.products, room=room, entries=entries)
        super().__init__(**options)

    def dials(self) -> Dials:
        return dials_of(self)

    def _wire(self) -> Wiring:
        return wiring_of(self)

    def episode(self, env: int) -> Episode:
        """A view of one env, with what its observation hides."""
        store = row_of(self._state, env)
        scenario = store.clock.scenario
        return Episode(self.scenarios[scenario], row_of(self._params, scenario), store)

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
        known_product = (orders["product"] >= 0) & (orders["product"] < len(self.products))
        sound_order = known_product & (orders["placed"] >= 0) & (orders["placed"] < day)
        # The event in slot k began at least count - k days ago, so the list cannot overflow.
        sound_event = events["last_day"] < day - (event_count - event_slots) + LONGEST_DISRUPTION
        return bool(
            max(state.inventory.max(), state.reserved.max()) <= _MOST_STOCK
            and (events["product"] < len(self.products)).all()
            and ((order_count >= 0) & (order_count <= orders.shape[1])).all()
            and ((event_count >= 0) & (event_count <= events.shape[1])).all()
            and sound_order[order_slots < order_count].all()
            and sound_event[event_slots < event_count].all()
        )
