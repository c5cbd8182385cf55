"""Fitting an order to a budget, by cutting the packs that earn least for their cost first."""

from typing import NamedTuple

import numpy as np

from fashionsim.history.scenario import Floats
from fashionsim.kernels.forecast import chance_above

_POINTS = (np.arange(4) + 0.5) / 4
"""Where within a pack its chance of selling is taken."""
_ORDER_POINTS = (np.arange(32) + 0.5) / 32
"""The same for a product's whole order."""
_BISECTIONS = 60


class WantedOrder(NamedTuple):
    """The order before any cut, by product."""

    packs: Floats
    least_packs: Floats
    pack: Floats
    cost: Floats
    gain: Floats
    """What selling a unit earns, compared with losing the sale."""
    mean: Floats
    """This and the next two are of the order's cycle of demand, less the stock that will be left for it."""
    deviation: Floats
    skew: Floats


def afford(order: WantedOrder, budget: float, fixed: Floats | float = 0.0) -> Floats:
    """The packs to keep, with the `fixed` ones. One that does not fit gives way to cheaper ones."""
    pack_cost = order.pack * order.cost
    kept = np.where(pack_cost > 0, fixed, order.packs)
    while True:
        spare = budget - float(kept @ pack_cost)
        fits = (kept < order.packs) & (np.where(kept > 0, 1, order.least_packs) * pack_cost <= spare)
        if not fits.any():
            return kept
        most = np.where(fits, order.packs, kept)
        if (most - kept) @ pack_cost <= spare:
            return most
        certain, marginal = _either_side_of_the_cut(order, kept, most, spare)
        spare -= float((certain - kept) @ pack_cost)
        # These earn alike, so they go in the order of the catalog.
        for at in np.flatnonzero(marginal > certain):
            more = min(marginal[at] - certain[at], spare // pack_cost[at])
            if certain[at] + more >= order.least_packs[at]:
                certain[at], spare = certain[at] + more, spare - more * pack_cost[at]
        if (certain == kept).all():  # only rounding said that one fitted
            return kept
        kept = certain


def expected_gain(order: WantedOrder, units: Floats) -> Floats:
    """By product, what so many units earn within the order's cycle."""
    sells = chance_above(_ORDER_POINTS[:, None] * units, order.mean, order.deviation, order.skew)
    return np.asarray(order.gain * units * sells.mean(axis=0))


def _either_side_of_the_cut(
    order: WantedOrder, kept: Floats, most: Floats, spare: float
) -> tuple[Floats, Floats]:
    """The packs above the lowest return that the money reaches, and those just at it too."""
    low, high, certain, marginal = -700.0, 700.0, kept, most
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        packs = _packs_that_return(order, np.exp(middle), certain, marginal)
        if (packs - kept) @ (order.pack * order.cost) <= spare:
            high, certain = middle, packs
        else:
            low, marginal = middle, packs
    return certain.copy(), marginal


def _packs_that_return(order: WantedOrder, least: float, low: Floats, high: Floats) -> Floats:
    """A product's packs earn less and less, so each is found by bisection."""
    while (open_ := low < high).any():
        middle = np.ceil((low + high) / 2)
        good = open_ & (_return_of(order, middle) >= least)
        low, high = np.where(good, middle, low), np.where(good | ~open_, high, middle - 1)
    return low


def _return_of(order: WantedOrder, number: Floats) -> Floats:
    """Expected gain over cost, of each product's pack of that number. Those of its minimum count as one."""
    first = np.where(number > order.least_packs, number - 1, 0) * order.pack
    last = np.maximum(number, order.least_packs) * order.pack
    sells = chance_above(first + _POINTS[:, None] * (last - first), order.mean, order.deviation, order.skew)
    return np.asarray(np.maximum(order.gain * sells.mean(axis=0) / np.maximum(order.cost, 1e-100), 1e-300))
