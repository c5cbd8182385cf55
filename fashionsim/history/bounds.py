"""Each episode's bound on profit. It follows from the start date alone, so it is worked out once for each."""

import numpy as np

from fashionsim.batch.sizes import Sizes
from fashionsim.batch.threads import spread
from fashionsim.history.scenario import Floats, Ints
from fashionsim.kernels.history import bound
from fashionsim.kernels.history.arrays import Params, State

_CELLS_AT_ONCE = 4_000_000


class Bounds:
    def __init__(self, params: Params, sizes: Sizes) -> None:
        self._params, self._sizes = params, sizes
        self._first_starts = params.terms["first_start"][:: sizes.aisles]
        self._shops = np.full((len(self._first_starts), params.terms["starts"].max()), np.nan)
        self._lots = 1 + _most_counts(params)

    def of_shops(self, scenarios: Ints, starts: Ints, threads: int) -> Floats:
        if not self._shops.flags.writeable:  # as Ray hands it over
            self._shops = self._shops.copy()
        offsets = starts - self._first_starts[scenarios]
        unknown = np.isnan(self._shops[scenarios, offsets])
        if unknown.any():
            new = np.unique(np.column_stack([scenarios, offsets])[unknown], axis=0)
            parts = 1 + len(new) * self._sizes.aisles * self._sizes.width // _CELLS_AT_ONCE
            for shops, places in (part.T for part in np.array_split(new, parts)):
                by_product = self._work_out(shops, places + self._first_starts[shops], threads)
                self._shops[shops, places] = by_product.sum(axis=1)
        return np.asarray(self._shops[scenarios, offsets])

    def of_products(self, scenarios: Ints, starts: Ints, threads: int) -> Floats:
        """(episodes, products)."""
        distinct, places = np.unique(np.column_stack([scenarios, starts]), axis=0, return_inverse=True)
        return self._work_out(distinct[:, 0], distinct[:, 1], threads)[places.ravel()]

    def _work_out(self, scenarios: Ints, starts: Ints, threads: int) -> Floats:
        sizes, steps = self._sizes, int(self._params.terms["horizon"].max())
        bounds = np.zeros((len(starts) * sizes.aisles, sizes.width))
        tools = [
            (
                sizes.allocate(State, 1, by_aisle=True),
                sizes.allocate(bound.Workings, steps=steps, lots=self._lots),
            )
            for _ in range(min(threads, len(bounds)))
        ]
        episodes = (np.array(each, np.int64) for each in (scenarios, starts))
        spread(bound.bounds, len(bounds), tools, self._params, sizes.aisles, *episodes, bounds)
        return sizes.from_aisles(bounds)


def _most_counts(params: Params) -> int:
    """Of one product on one morning."""
    most = 0
    for counts, edges in zip(params.counts, params.first_count, strict=True):
        for first, last in zip(edges[:-1][np.diff(edges) > 0], edges[1:][np.diff(edges) > 0], strict=True):
            most = max(most, int(np.bincount(counts["product"][first:last]).max()))
    return most
