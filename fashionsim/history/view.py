"""One env's arrays as a typed observation."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch.arrays import Sizes
from fashionsim.history.models import CatalogRow, HistoryObservation, Takings, Terms
from fashionsim.history.scenario import Scenario
from fashionsim.kernels.history.arrays import BOOKS, HELD, PACE, RECENT, SOLD, VARIANCE, Params, State
from fashionsim.kernels.history.dates import until_order_day
from fashionsim.kernels.history.observation import COSTS, costs_of
from fashionsim.kernels.history.shelf import stock_at_risk
from fashionsim.kernels.history.supply import in_packs, opening_counts
from fashionsim.kernels.runtime.drivers import ENDINGS, RUNNING
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.runtime.simd import LANES


class HistoryView:
    """Holds what never changes in a scenario, so that each observation shares it."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, products = scenario, scenario.products
        self._terms = Terms(**scenario.settings.model_dump() | {"horizon": scenario.horizon})
        columns = {
            name: np.asarray(getattr(products, name), object).tolist()
            for name in list(CatalogRow.model_fields)[1:]
        }
        columns["shelf_life"] = [life or None for life in columns["shelf_life"]]
        columns["backorder_cost"] = [None if math.isnan(cost) else cost for cost in columns["backorder_cost"]]
        self._catalog = [CatalogRow(**row) for row in _rows({"product": products.ids, **columns})]

    def observe(self, params: Params, scenario: int, state: State, sizes: Sizes) -> HistoryObservation:
        """`state` has the env's tiles."""
        tiles = [
            (row_of(params, scenario * sizes.tiles + at), row_of(state, at)) for at in range(sizes.tiles)
        ]
        clock, products = state.clock[0], self._scenario.products
        step, period = int(clock.step), int(state.diary[0].start + clock.step)

        def whole(rows: Any) -> Any:
            return sizes.from_tiles(rows)[0]

        means, rows = whole(state.means), whole(state.books)
        costs = costs_of(rows[SOLD], rows[HELD], products.cost, products.holding_cost)
        books = {name: float(row.sum()) for name, row in zip(BOOKS + COSTS, (*rows, *costs), strict=True)}
        shelves = {
            "stock": whole(state.stock),
            "on_order": whole(state.on_order),
            "waiting": whole(state.waiting),
            "expiring": np.concatenate([_expiring(*tile) for tile in tiles]),
            "pace": means[PACE],
            "spread": np.sqrt(means[VARIANCE]),
            "recent_sales": np.roll(whole(state.recent_sales), -period, axis=0).T,
            "sold_out": whole(state.recent_sold_out)[(period - 1) % RECENT] > 0,
            "launches_in": np.maximum(products.launched - period, 0),
        }
        observation = {
            "date": self._scenario.date_of(period),
            "step": step,
            "periods_to_order_day": until_order_day(tiles[0][0], period),
            "stock_value": float(shelves["stock"] @ products.cost),
            "takings": {name: books[name] for name in Takings.model_fields},
            "terms": self._terms,
            "catalog": self._catalog,
            "shelves": _rows(
                {"product": products.ids} | {name: each.tolist() for name, each in shelves.items()}
            ),
            "open_orders": [
                {"product": products.ids[product], "quantity": units, "due_in": due}
                for product, due, units in sorted(order for tile in tiles for order in _open_orders(*tile))
            ],
            "reward": float(state.clock["reward"].sum()) if step else None,
            "done": clock.ending != RUNNING,
            "metadata": {
                "step": step,
                "ignored": int(state.clock["ignored"].sum()),
                "ending": ENDINGS[clock.ending],
            },
        }
        return HistoryObservation.model_validate(observation)


def as_sent(params: Params, sizes: Sizes, wanted: NDArray[Any]) -> Floats:
    """Each product's order in the first scenario, raised to its minimum and to whole packs."""
    tiles = sizes.to_tiles(wanted[None])
    for tile, units in enumerate(tiles):
        shop = row_of(params, tile)
        for at in range(0, shop.tile.count, LANES):
            units[at : at + LANES] = in_packs(shop, units[at : at + LANES], at)
    return np.asarray(sizes.from_tiles(tiles)[0])


def _rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _expiring(shop: Params, store: State) -> Any:
    parts = [stock_at_risk(shop, store, 0.0, at) for at in range(0, shop.tile.count, LANES)]
    return np.concatenate(parts)[: shop.tile.count]


def _open_orders(shop: Params, store: State) -> list[tuple[int, int, float]]:
    """The product, periods until it is due, and units."""
    step, first = int(store.clock.step), int(shop.tile.first)
    rows, products = np.nonzero(store.orders)
    due = shop.lead_time[products].astype(np.int64) - ((step - 1 - rows) % len(store.orders) + 1)
    placed = zip(
        (first + products).tolist(), due.tolist(), store.orders[rows, products].tolist(), strict=True
    )
    counts = shop.counts[slice(*opening_counts(shop, store))].tolist()
    return [
        *(order for order in placed if order[1] >= -shop.terms.lead_spread),
        *((first + product, due - step, units) for units, product, due in counts if due >= step and units),
    ]
