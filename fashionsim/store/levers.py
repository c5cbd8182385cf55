"""The store's action, as `probe` pushes it."""

import numpy as np

from fashionsim.batch import BatchAction
from fashionsim.batch.levers import Levers, fixed
from fashionsim.kernels.runtime.dials import ROUNDING
from fashionsim.kernels.runtime.jit import Features, Floats
from fashionsim.kernels.store.shoppers import ceiling_margin, price_at
from fashionsim.store import limits
from fashionsim.store.batch import StoreBatch
from fashionsim.store.dials import HIGHEST_MARGIN, largest_campaigns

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
