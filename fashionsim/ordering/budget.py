"""Fitting an order to a budget, by cutting the packs that earn least for their cost first."""

from typing import NamedTuple

import numpy as np

from fashionsim.history.scenario import Floats

_LOGISTIC = 1.7  # standard deviations to the scale of the logistic curve that is nearest the normal
_HALVINGS = 60


class Wishes(NamedTuple):
    """For each product. Demand is that until the order after this one could come."""

    packs: Floats
    least_packs: Floats
    pack: Floats
    cost: Floats
    gain: Floats
    """Of a unit that is sold, against losing the sale."""
    position: Floats
    demand: Floats
    deviation: Floats


def afford(wishes: Wishes, budget: float) -> Floats:
    """The packs to keep. A pack that does not fit is passed over for cheaper ones that earn less."""
    bill = wishes.pack * wishes.cost
    kept = np.where(bill > 0, 0.0, wishes.packs)
    while True:
        spare = budget - float(kept @ bill)
        fits = (kept < wishes.packs) & (np.where(kept > 0, 1, wishes.least_packs) * bill <= spare)
        if not fits.any():
            return kept
        most = np.where(fits, wishes.packs, kept)
        if (most - kept) @ bill <= spare:
            return most
        sure, perhaps = _either_side_of_the_cut(wishes, kept, most, spare)
        spare -= float((sure - kept) @ bill)
        # These earn alike, so they go in the order of the catalog.
        for at in np.flatnonzero(perhaps > sure):
            more = min(perhaps[at] - sure[at], spare // bill[at])
            if sure[at] + more >= wishes.least_packs[at]:
                sure[at], spare = sure[at] + more, spare - more * bill[at]
        if (sure == kept).all():  # only rounding said that one fitted
            return kept
        kept = sure


def _either_side_of_the_cut(
    wishes: Wishes, kept: Floats, most: Floats, spare: float
) -> tuple[Floats, Floats]:
    """The packs above the lowest return that the money reaches, and those just at it too."""
    low, high, sure, perhaps = -700.0, 700.0, kept, most
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        packs = _packs_that_return(wishes, np.exp(middle), sure, perhaps)
        if (packs - kept) @ (wishes.pack * wishes.cost) <= spare:
            high, sure = middle, packs
        else:
            low, perhaps = middle, packs
    return sure.copy(), perhaps


def _packs_that_return(wishes: Wishes, least: float, low: Floats, high: Floats) -> Floats:
    """A product's packs earn less and less, so each is found by halving."""
    while (open_ := low < high).any():
        middle = np.ceil((low + high) / 2)
        good = open_ & (_return_of(wishes, middle) >= least)
        low, high = np.where(good, middle, low), np.where(good | ~open_, high, middle - 1)
    return low


def _return_of(wishes: Wishes, number: Floats) -> Floats:
    """Expected gain over cost, of each product's pack of that number. Those of its minimum count as one."""
    first = np.where(number > wishes.least_packs, number - 1, 0) * wishes.pack
    last = np.maximum(number, wishes.least_packs) * wishes.pack
    scale = np.maximum(wishes.deviation / _LOGISTIC, 1e-9)

    def unmet(units: Floats) -> Floats:
        return np.asarray(scale * np.logaddexp(0, (wishes.demand - wishes.position - units) / scale))

    return wishes.gain * (unmet(first) - unmet(last)) / np.maximum((last - first) * wishes.cost, 1e-100)
