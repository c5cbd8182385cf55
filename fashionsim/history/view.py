"""One env's arrays as a typed observation."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fashionsim.forecasting.data import NEVER
from fashionsim.history.models import CatalogRow, HistoryObservation, Takings, Terms
from fashionsim.history.scenario import Scenario
from fashionsim.kernels.history.arrays import BOOKS, HELD, PACE, RECENT, SOLD, VARIANCE, Params, State
from fashionsim.kernels.history.lookups import load_products, stock_at_risk, today_of
from fashionsim.kernels.history.observation import COSTS, costs_of
from fashionsim.kernels.history.policies import Outlook
from fashionsim.kernels.history.rules import positive
from fashionsim.kernels.runtime.drivers import ENDINGS, RUNNING
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.runtime.wide import WIDTH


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
        self._catalog = [
            CatalogRow.model_validate(row) for row in _rows({"product": products.ids, **columns})
        ]

    def observe(self, tiles: Sequence[tuple[Params, State]], outlook: Outlook) -> HistoryObservation:
        """The observation of the env whose tiles these are."""
        products, clocks = self._scenario.products, [state.clock for _, state in tiles]
        today = today_of(*tiles[0])
        step, period = int(today.step), int(today.date)

        def whole(name: str) -> Floats:
            return np.concatenate([getattr(state, name) for _, state in tiles], axis=-1)[
                ..., : len(products.ids)
            ]

        means, rows = whole("means"), whole("books")
        costs = costs_of(rows[SOLD], rows[HELD], products.cost, products.holding_cost)
        books = {name: float(row.sum()) for name, row in zip(BOOKS + COSTS, (*rows, *costs), strict=True)}
        shelves = {
            "stock": whole("stock"),
            "on_order": positive(whole("on_order")),
            "waiting": whole("waiting"),
            "expiring": np.concatenate([_expiring(*tile) for tile in tiles]),
            "pace": means[PACE],
            "spread": np.sqrt(means[VARIANCE]),
            "recent_sales": np.roll(whole("recent_sales"), -period, axis=0).T,
            "sold_out": whole("recent_sold_out")[(period - 1) % RECENT] > 0,
            "launches_in": np.maximum(products.launched - period, 0),
            "ends_in": np.where(
                products.ends_assumed | (products.ends == NEVER), np.array(None), products.ends - period
            ),
            "lead_demand": outlook.lead_demand,
            "cycle_demand": outlook.cycle_demand,
        }
        observation = {
            "date": self._scenario.date_of(period),
            "step": step,
            "periods_to_order_day": today.to_order_day,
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
            "reward": float(sum(clock.reward for clock in clocks)) if step else None,
            "done": clocks[0].ending != RUNNING,
            "metadata": {
                "step": step,
                "ignored": int(sum(clock.ignored for clock in clocks)),
                "ending": ENDINGS[clocks[0].ending],
            },
        }
        return HistoryObservation.model_validate(observation)


def _rows(columns: Mapping[str, Sequence[object]]) -> list[dict[str, object]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _expiring(params: Params, state: State) -> Floats:
    today, columns = today_of(params, state), range(0, params.tile.count, WIDTH)
    parts = [stock_at_risk(params, state, today, load_products(state, at), 0.0) for at in columns]
    return np.concatenate(parts)[: params.tile.count]


def _open_orders(params: Params, state: State) -> list[tuple[int, int, float]]:
    """The product, periods until it is due, and units."""
    step, first, start = int(state.clock.step), int(params.tile.first), int(state.diary.start)
    rows, products = np.nonzero(state.orders)
    ages = (step - 1 - rows) % len(state.orders) + 1
    due = params.terms["lead_time"].reshape(-1)[products].astype(np.int64) - ages
    placed = zip(
        (first + products).tolist(), due.tolist(), state.orders[rows, products].tolist(), strict=True
    )
    edges = params.first_count[start - params.settings.first_start]
    counts = params.counts[edges[0] : edges[-1]].tolist()
    return [
        *(order for order in placed if order[1] >= -params.settings.lead_spread),
        *((first + product, due - step, units) for units, product, due in counts if due >= step and units),
    ]
