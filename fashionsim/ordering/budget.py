"""Fitting an order to a budget, by cutting the packs that earn least for their cost first."""

from typing import NamedTuple

import numpy as np

from fashionsim.history.scenario import Floats

_LOGISTIC = 1.7  # standard deviations to the scale of the logistic curve that is nearest the normal
_BISECTIONS = 60


class WantedOrder(NamedTuple):
    """The order before any cut, by product. `demand` is that until the order after this one could arrive."""

    packs: Floats
    least_packs: Floats
    pack: Floats
    cost: Floats
    gain: Floats
    """What selling a unit earns, compared with losing the sale."""
    position: Floats
    demand: Floats
    deviation: Floats


def afford(order: WantedOrder, budget: float) -> Floats:
    """The packs to keep. A pack that does not fit is passed over for cheaper ones that earn less."""
    pack_cost = order.pack * order.cost
    kept = np.where(pack_cost > 0, 0.0, order.packs)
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
    scale = np.maximum(order.deviation / _LOGISTIC, 1e-9)

    def unmet(units: Floats) -> Floats:
        return np.asarray(scale * np.logaddexp(0, (order.demand - order.position - units) / scale))

    return order.gain * (unmet(first) - unmet(last)) / np.maximum((last - first) * order.cost, 1e-100)
