"""The multi-channel retailer's action, as `probe` pushes it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch import Batch, BatchAction
from fashionsim.batch.levers import Levers, fixed
from fashionsim.kernels.runtime.dials import ROUNDING
from fashionsim.kernels.runtime.jit import Features
from fashionsim.multichannel.limits import MAX_UNITS

_PROMOTION = 3.0
"""Times the product's promotion scale, which buys 95% of the demand that goodwill can."""


class RetailLevers(Levers):
    def __init__(self, sim: Batch) -> None:
        super().__init__(sim)
        known = self.known
        self.orders, self.unit_margin = ("order_quantity",), (known.max_price - known.unit_cost)[0]
        self.ends = {
            "price": {
                "lowest": fixed(known.min_price[:, :, None]),
                "highest": fixed(known.max_price[:, :, None]),
            },
            "order_quantity": {"highest": fixed(MAX_UNITS)},
            "promotion": {
                "highest": fixed(_PROMOTION * sim.kernel_params.promotion_scale[sim.scenario_index])
            },
        }

    def limit_to_rules(self, obs: Features, action: BatchAction) -> None:
        known = self.known
        standing = np.stack([self.seen(obs, "prices_luxury"), self.seen(obs, "prices_budget")], axis=2)
        action.price[action.price.astype(np.float32) == standing] = 0.0
        position = self.seen(obs, "inventory") + self.seen(obs, "pending")
        room = np.maximum(known.max_inventory - position - np.floor(known.max_inventory * ROUNDING), 0)
        action.order_quantity[...] = np.minimum(action.order_quantity, room)
        self._keep_one(self.seen(obs, "day"), position, action)

        cash = np.maximum(self.seen(obs, "cash") * (1 - ROUNDING), 0.0)
        fees = known.order_fee * np.count_nonzero(action.order_quantity, axis=1)
        left = self.scale_to_cash(np.maximum(cash - fees, 0.0), action.order_quantity, known.unit_cost)
        self.scale_to_cash(left, action.promotion, 1.0)

    def _keep_one(self, day: Features, position: NDArray[Any], action: BatchAction) -> None:
        """Without `bundle`, prices, orders and promotions take turns, and the thinnest shelf goes first."""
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
