"""Many episodes of a shop's history, stepped at once."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.batch import Batch
from fashionsim.batch.flat_action import FlatActionSpec, units_by_column
from fashionsim.batch.levers import Levers
from fashionsim.batch.network import BoundNetwork
from fashionsim.batch.threads import locked
from fashionsim.core.environment import TaskInfo
from fashionsim.core.errors import InputError
from fashionsim.history.backtest import FIGURES, Bounds, backtest_of, covers, figures_of
from fashionsim.history.loader import load_scenario
from fashionsim.history.models import HistoryObservation
from fashionsim.history.params import build_params
from fashionsim.history.scenario import Scenario
from fashionsim.history.view import HistoryView
from fashionsim.kernels.history import dials as kernels
from fashionsim.kernels.history import policies
from fashionsim.kernels.history.arrays import (
    AGE_BANDS,
    BOOKS,
    DUE_BANDS,
    HELD,
    PROFIT,
    RECENT,
    SOLD,
    Observation,
    Params,
    PublicParams,
    State,
)
from fashionsim.kernels.history.dates import until_order_day
from fashionsim.kernels.history.features import NetworkParams
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.history.network import NETWORK
from fashionsim.kernels.history.newsvendor import TUNING, forecast
from fashionsim.kernels.history.observation import COSTS, costs_of
from fashionsim.kernels.history.peers import POOLS
from fashionsim.kernels.history.rules import RULES
from fashionsim.kernels.history.supply import whole_packs
from fashionsim.kernels.runtime.drivers import RUNNING
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Features, Flags, Floats
from fashionsim.kernels.runtime.network import BLOCK, blocks_of
from fashionsim.kernels.runtime.simd import LANES
from fashionsim.policies.conventions import StatePolicy
from fashionsim.policies.learned import shipped
from fashionsim.policies.lookup import BuiltInPolicy, PolicyFamily

# -- The history's units and dials.


def flat_action_spec(
    sim: Batch[Params, PublicParams, State, Observation], scenarios: Sequence[Scenario]
) -> FlatActionSpec:
    known, sales = sim.params, np.array([_usual_sales(scenario) for scenario in scenarios])
    stock = 2 * sales * (known.lead_time + known.order_every[:, None]) + known.pack

    def banded(unit: Floats, bands: int) -> Floats:
        return unit[:, None].repeat(bands, axis=1)

    units = units_by_column(
        sim,
        # Of the training episodes, so that a network meets the same units in the test.
        **dict.fromkeys(("day", "periods_left"), 91 / known.period_days),
        periods_to_order_day=known.order_every,
        weekday=6,
        day_of_year=365,
        periods_on_sale=365 / known.period_days,
        **dict.fromkeys(("stock", "on_order", "waiting", "expiring"), stock),
        **dict.fromkeys(("pace", "quick_mean", "slow_mean", "spread", "slow_spread"), 2 * sales),
        stock_by_age=banded(stock, len(AGE_BANDS)),
        orders_by_due=banded(stock, len(DUE_BANDS)),
        recent_sales=banded(2 * sales + 1, RECENT),
    )
    names = ("stock", *(f"stock[{product}]" for product in sim.products))
    return FlatActionSpec(units, names, kernels.decode, known)


def _usual_sales(scenario: Scenario) -> Floats:
    """Over the first four weeks, which come before any episode unless the history is very short."""
    first_weeks = scenario.sales[
        : min(28 // scenario.period_days, scenario.test_start, scenario.starts.start)
    ]
    usual = first_weeks.sum(axis=0) / max(len(first_weeks), 1)
    return np.where(usual > 0, usual, usual.mean() or 1.0)


# -- What the history's network knows of each shop.


def bind_network(sim: Batch[Params, PublicParams, State, Observation]) -> BoundNetwork:
    products = len(sim.products)
    pools = np.zeros((len(sim.tasks), len(POOLS), BLOCK * blocks_of(products)), np.int32)
    for pool, name in enumerate(POOLS):
        pools[:, pool, :products] = getattr(sim.params, name, 0)  # all products are of one shop
    return BoundNetwork(NETWORK, NetworkParams(pools), sigma=0.02, learning_rate=0.003)


# -- The history's built-in policies by name.


_EXAMPLES = {"cover": ("cover:7", "cover:14", "cover:28"), "minmax": ("minmax:7:21",)}


def minmax(low: float, high: float) -> StatePolicy:
    if low > high:
        raise InputError(f"minmax:A:B orders up to B days, so A cannot be more: try minmax:{high:g}:{low:g}")
    return StatePolicy(policies.cover, (low, high))


def cover(days: float) -> StatePolicy:
    return minmax(days, days)


def policies_for(scenario: Scenario) -> dict[str, BuiltInPolicy]:
    ruled = not np.isnan(scenario.products.reorder_point + scenario.products.order_up_to).all()
    return {
        "pass": StatePolicy(policies.order_nothing),
        "random": StatePolicy(policies.order_at_random),
        **({"current": StatePolicy(policies.current)} if ruled else {}),
        "cover": PolicyFamily(cover, ("N",)),
        "minmax": PolicyFamily(minmax, ("A", "B")),
        "heuristic": StatePolicy(policies.newsvendor, TUNING),
        "learned": shipped(scenario.environment),
    }


def policy_names(scenario: Scenario) -> tuple[str, ...]:
    """Each can be played as it stands, so a family shows as examples."""
    return tuple(each for name in policies_for(scenario) for each in _EXAMPLES.get(name, (name,)))


_COVERS_TRIED, _COVER_EPISODES, _COVER_PRODUCTS = 60, 64, 100_000


def describe_scenario(scenario: Scenario) -> TaskInfo:
    return TaskInfo(
        name=scenario.name,
        environment=scenario.environment,
        description=scenario.settings.description,
        horizon=scenario.horizon * scenario.period_days,
        max_steps=scenario.horizon,
        version=scenario.version,
        policies=policy_names(scenario),
    )


def before_the_test(shop: Scenario) -> Scenario:
    horizon = min(shop.settings.horizon or 0, shop.test_start) or None
    return load_scenario(shop, split="train", horizon=horizon)


class HistoryBatch(Batch[Params, PublicParams, State, Observation, HistoryObservation]):
    rules = RULES
    _unsigned = ("stock", "on_order", "waiting", "young", "orders", "arrivals", "means", "recent_sales")

    def __init__(self, scenarios: Sequence[Scenario], **options: Any) -> None:
        self.scenarios = tuple(scenarios)
        self._params, self.params, self.sizes = build_params(scenarios)
        self.tasks = tuple(map(describe_scenario, scenarios))
        self.products = scenarios[0].products.ids
        self.policies = {name: each for shop in scenarios for name, each in policies_for(shop).items()}
        self.traced = {"profit": "profit", "stock": "stock"}
        if len(scenarios) == 1 and scenarios[0].settings.split == "test":
            self.replay = backtest_of(scenarios[0])
        self._bounds = Bounds(self._params, self.sizes)
        self._views: dict[int, HistoryView] = {}
        super().__init__(**options)

    @property
    def figure_names(self) -> tuple[str, ...]:
        return FIGURES

    def dials(self) -> FlatActionSpec:
        return flat_action_spec(self, self.scenarios)

    def _wire(self) -> BoundNetwork:
        return bind_network(self)

    @locked
    def block_profits(self) -> Floats:
        profit = self.sizes.from_tiles(self._state.books[:, PROFIT])
        return np.add.reduceat(profit, np.arange(0, profit.shape[1], BLOCK), axis=1)

    @locked
    def step(
        self, action: BatchAction | Mapping[str, ArrayLike]
    ) -> tuple[Features, Floats, Flags, dict[str, NDArray[Any]]]:
        """`info` also has `product_reward`, (envs, products)."""
        playing = ~self.done
        obs, reward, done, info = super().step(action)
        info["product_reward"] = np.where(playing[:, None], self.sizes.from_tiles(self._state.reward), 0.0)
        return obs, reward, done, info

    @locked
    def product_totals(self) -> dict[str, Floats]:
        """The figures of `totals`, each as (envs, products)."""
        period_days = self.params.period_days[self.scenario_index]
        return figures_of(self.product_sums(), self.steps_taken[:, None], period_days[:, None])

    @locked
    def product_sums(self) -> dict[str, Floats]:
        self._require_started()
        books, starts = (
            self.sizes.from_tiles(self._state.books),
            self._state.diary["start"][:: self.sizes.tiles],
        )
        known, shops = self.params, self.scenario_index
        costs = costs_of(books[:, SOLD], books[:, HELD], known.cost[shops], known.holding_cost[shops])
        return {
            **{name: books[:, row].copy() for row, name in enumerate(BOOKS)},
            **dict(zip(COSTS, costs, strict=True)),
            "units_waiting": self.sizes.from_tiles(self._state.waiting).copy(),
            "bound": self._bounds.of_products(self.scenario_index, starts, self._bounding_threads()),
        }

    @locked
    def ordered(self, action: BatchAction) -> Floats:
        """After minimums and packs, and nothing off an order day."""
        shops = self.scenario_index
        terms = [
            self.sizes.from_tiles(getattr(self._params, name))[shops]
            for name in ("minimum", "per_pack", "pack")
        ]
        periods = self._state.diary["start"][:: self.sizes.tiles] + self.steps_taken
        shop = self._params._replace(terms=self._params.terms[shops * self.sizes.tiles].view(np.recarray))
        return np.asarray(
            whole_packs(action.order_quantity, *terms) * (until_order_day(shop, periods) == 0)[:, None]
        )

    @locked
    def forecast(self, env: int) -> tuple[Floats, Floats]:
        """The heuristic's, of each product's demand in a period: its mean and its variance."""
        tiles, first = self.sizes.tiles, int(self.scenario_index[env]) * self.sizes.tiles
        parts = [
            forecast(row_of(self._params, first + tile), row_of(self._state, env * tiles + tile), TUNING, at)
            for tile in range(tiles)
            for at in range(0, self.sizes.width, LANES)
        ]
        rate, variance = np.concatenate(parts, axis=1)[:, : len(self.products)]
        return rate, variance

    def baselines(self) -> Sequence[str]:
        """The shop's own rule, the `cover:N` that did best before the test, the heuristic and `learned`."""
        return [
            *(["current"] if "current" in self.policies else []),
            self._best_cover(),
            "heuristic",
            "learned",
        ]

    def _best_cover(self) -> str:
        shop = self.scenarios[0]
        candidates = covers(shop, _COVERS_TRIED)
        if not shop.test_start:  # with nothing to go by
            return candidates[len(candidates) // 2]
        before = before_the_test(shop)
        episodes = max(1, min(_COVER_EPISODES, len(before.starts), _COVER_PRODUCTS // len(self.products)))
        sim = HistoryBatch([before], num_envs=episodes, threads=self._threads)

        def profit(policy: str) -> float:
            sim.begin(0)
            return float(sim.rollout(policy)["profit"].mean())

        return max(candidates, key=profit)

    def view(self, scenario: int) -> HistoryView:
        if scenario not in self._views:
            self._views[scenario] = HistoryView(self.scenarios[scenario])
        return self._views[scenario]

    def _name_totals(self, totals: Floats) -> dict[str, Floats]:
        sums = super()._name_totals(totals)
        scenarios, starts = sums["scenario"].astype(np.int64), sums["start"].astype(np.int64)
        sums["bound"] = self._bounds.of_shops(scenarios, starts, self._bounding_threads())
        figures = figures_of(sums, sums["steps"], self.params.period_days[scenarios])
        return {"return": sums["profit"].copy(), "steps": sums["steps"], **figures}

    def _bounding_threads(self) -> int:
        return self._threads_for(self.tasks[0].max_steps)

    def _is_valid_state(self, state: State) -> bool:
        clock = state.clock
        terms = self._params.terms[clock["scenario"] * self.sizes.tiles]
        start, steps_left = state.diary["start"] - terms["first_start"], terms["horizon"] - clock["step"]
        in_range = (start >= 0) & (start < terms["starts"]) & (clock["step"] >= 0)
        return bool((in_range & (steps_left >= (clock["ending"] == RUNNING))).all())

    def task_contents(self) -> list[str]:
        return [_digest(scenario) for scenario in self.scenarios]

    def _observe(self, env: int) -> HistoryObservation:
        tiles = self.sizes.tiles
        store = State._make(array[env * tiles : (env + 1) * tiles] for array in self._state)
        scenario = int(store.clock["scenario"][0])
        return self.view(scenario).observe(self._params, scenario, store, self.sizes)


def _digest(scenario: Scenario) -> str:
    """Of what is named here, so that a snapshot outlives new keys and columns that change no rule."""
    rules = {
        "period",
        "order_every",
        "lead_spread",
        "reliability",
        "sees_lost_sales",
        "salvage_fraction",
        "split",
    }
    terms = (
        *("price", "cost", "lead_time", "holding_cost", "shortage_cost", "backorder_cost", "pack", "minimum"),
        *("shelf_life", "launched", "like"),
    )
    products, settings = scenario.products, sorted(scenario.settings.model_dump(include=rules).items())
    settings += [("sees_lost_orders", True)] * scenario.settings.sees_lost_orders
    digest = hashlib.sha256(
        f"{settings} {scenario.first_date} {scenario.test_start} {scenario.horizon}".encode()
    )
    digest.update("\n".join(products.ids + products.category).encode())
    columns = (getattr(products, name) for name in terms)
    for table in (*columns, *scenario.counts, scenario.sales, scenario.in_stock, scenario.prices):
        if table is not None:
            digest.update(np.nan_to_num(table.astype("<f8"), copy=False, nan=-1.0).tobytes())
    return digest.hexdigest()


# -- The history's action, as `probe` pushes it.


class HistoryLevers(Levers):
    """Its prices are not decisions, and with no cash or storage to run out of, orders have no extreme."""

    sim: HistoryBatch

    def __init__(self, sim: HistoryBatch) -> None:
        super().__init__(sim)
        self.ends, self.unit_margin = {}, (sim.params.price - sim.params.cost)[0]
        self._held = np.zeros((sim.num_envs, len(sim.products)))

    def bought(self, name: str, action: BatchAction) -> Floats:
        return self.sim.ordered(action)

    def recording_batch(self, envs: NDArray[np.intp]) -> Batch:
        """Before the test, whatever is being played: a recording of the test would foresee it."""
        shops = [self.sim.scenarios[at] for at in self.sim.scenario_index[envs]]
        if all(shop.settings.split == "train" for shop in shops):
            return super().recording_batch(envs)
        return HistoryBatch([before_the_test(shop) for shop in shops], num_envs=len(shops), autoreset=False)

    def defer_barred(self, obs: Features, action: BatchAction) -> None:
        """Until the next order day: episodes start on any day, and an order on the wrong one is lost."""
        self._held[self.sim.steps_taken == 0] = 0.0
        wanted = np.minimum(self._held + action.order_quantity, MAX_ORDER)
        action.order_quantity[...] = wanted * (self.seen(obs, "periods_to_order_day") == 0)[:, None]
        self._held = wanted - action.order_quantity
