"""Many episodes of a shop's history, stepped at once."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch import Batch, BatchAction
from fashionsim.batch.dials import Dials
from fashionsim.batch.network import Wiring
from fashionsim.batch.turns import in_turn
from fashionsim.environment import TaskInfo
from fashionsim.history.bounds import Bounds
from fashionsim.history.dials import dials_of
from fashionsim.history.figures import FIGURES, figures_of
from fashionsim.history.loader import load_scenario
from fashionsim.history.models import HistoryObservation
from fashionsim.history.network import wiring_of
from fashionsim.history.params import build_params
from fashionsim.history.policies import policies_for, policy_names
from fashionsim.history.replaying import covers, replay_of
from fashionsim.history.scenario import Scenario
from fashionsim.history.view import HistoryView
from fashionsim.kernels.history.arrays import BOOKS, HELD, PROFIT, SOLD, Known, Params, Seen, State
from fashionsim.kernels.history.dates import until_order_day
from fashionsim.kernels.history.newsvendor import TUNING, forecast
from fashionsim.kernels.history.observation import COSTS, costs_of
from fashionsim.kernels.history.rules import RULES
from fashionsim.kernels.history.supply import whole_packs
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.episodes import RUNNING
from fashionsim.kernels.runtime.jit import Features, Flags, Floats
from fashionsim.kernels.runtime.lanes import LANES
from fashionsim.kernels.runtime.views import row_of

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


class HistoryBatch(Batch[Params, Known, State, Seen, HistoryObservation]):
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
            self.replay = replay_of(scenarios[0])
        self._bounds = Bounds(self._params, self.sizes)
        self._views: dict[int, HistoryView] = {}
        super().__init__(**options)

    @property
    def figure_names(self) -> tuple[str, ...]:
        return FIGURES

    def dials(self) -> Dials:
        return dials_of(self, self.scenarios)

    def _wire(self) -> Wiring:
        return wiring_of(self)

    @in_turn
    def block_profits(self) -> Floats:
        profit = self.sizes.from_aisles(self._state.books[:, PROFIT])
        return np.add.reduceat(profit, np.arange(0, profit.shape[1], BLOCK), axis=1)

    @in_turn
    def step(
        self, action: BatchAction | Mapping[str, ArrayLike]
    ) -> tuple[Features, Floats, Flags, dict[str, NDArray[Any]]]:
        """`info` also has `product_reward`, (envs, products)."""
        playing = ~self.done
        obs, reward, done, info = super().step(action)
        info["product_reward"] = np.where(playing[:, None], self.sizes.from_aisles(self._state.reward), 0.0)
        return obs, reward, done, info

    @in_turn
    def product_totals(self) -> dict[str, Floats]:
        """The figures of `totals`, each as (envs, products)."""
        period_days = self.params.period_days[self.scenario_index]
        return figures_of(self.product_sums(), self.steps_taken[:, None], period_days[:, None])

    @in_turn
    def product_sums(self) -> dict[str, Floats]:
        self._require_started()
        books, starts = (
            self.sizes.from_aisles(self._state.books),
            self._state.diary["start"][:: self.sizes.aisles],
        )
        known, shops = self.params, self.scenario_index
        costs = costs_of(books[:, SOLD], books[:, HELD], known.cost[shops], known.holding_cost[shops])
        return {
            **{name: books[:, row].copy() for row, name in enumerate(BOOKS)},
            **dict(zip(COSTS, costs, strict=True)),
            "units_waiting": self.sizes.from_aisles(self._state.waiting).copy(),
            "bound": self._bounds.of_products(self.scenario_index, starts, self._bounding_threads()),
        }

    @in_turn
    def ordered(self, action: BatchAction) -> Floats:
        """After minimums and packs, and nothing off an order day."""
        shops = self.scenario_index
        terms = [
            self.sizes.from_aisles(getattr(self._params, name))[shops]
            for name in ("minimum", "per_pack", "pack")
        ]
        periods = self._state.diary["start"][:: self.sizes.aisles] + self.steps_taken
        shop = self._params._replace(terms=self._params.terms[shops * self.sizes.aisles].view(np.recarray))
        return np.asarray(
            whole_packs(action.order_quantity, *terms) * (until_order_day(shop, periods) == 0)[:, None]
        )

    @in_turn
    def forecast(self, env: int) -> tuple[Floats, Floats]:
        """The heuristic's, of each product's demand in a period: its mean and its variance."""
        aisles, first = self.sizes.aisles, int(self.scenario_index[env]) * self.sizes.aisles
        parts = [
            forecast(
                row_of(self._params, first + aisle), row_of(self._state, env * aisles + aisle), TUNING, at
            )
            for aisle in range(aisles)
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
        terms = self._params.terms[clock["scenario"] * self.sizes.aisles]
        start, steps_left = state.diary["start"] - terms["first_start"], terms["horizon"] - clock["step"]
        in_range = (start >= 0) & (start < terms["starts"]) & (clock["step"] >= 0)
        return bool((in_range & (steps_left >= (clock["ending"] == RUNNING))).all())

    def task_contents(self) -> list[str]:
        return [_digest(scenario) for scenario in self.scenarios]

    def _observe(self, env: int) -> HistoryObservation:
        aisles = self.sizes.aisles
        store = State._make(array[env * aisles : (env + 1) * aisles] for array in self._state)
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
