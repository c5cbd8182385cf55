"""Many episodes of a shop's history, stepped at once."""

import contextlib
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.batch import Batch, FlatActionSpec
from fashionsim.batch.levers import Levers
from fashionsim.batch.network import BoundNetwork
from fashionsim.batch.snapshot import Stored
from fashionsim.batch.threads import locked
from fashionsim.core.environment import TaskInfo
from fashionsim.forecasting.data import NEVER
from fashionsim.history.backtest import FIGURES, Bounds, backtest_of, covers, figures_of
from fashionsim.history.loader import load_scenario
from fashionsim.history.models import HistoryObservation
from fashionsim.history.params import build_params, terms_of
from fashionsim.history.policies import bind_network, flat_action_spec, policies_for, policy_names
from fashionsim.history.scenario import Scenario
from fashionsim.history.view import HistoryView
from fashionsim.kernels.history.arrays import (
    BASELINE,
    BOOKS,
    HELD,
    PROFIT,
    SOLD,
    Observation,
    Params,
    PublicParams,
    State,
)
from fashionsim.kernels.history.drivers import RULES
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.history.lookups import until_order_day
from fashionsim.kernels.history.observation import COSTS, costs_of
from fashionsim.kernels.history.policies import Outlook, write_outlook
from fashionsim.kernels.history.rules import Terms, whole_packs
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.drivers import RUNNING
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Features, Flags, Floats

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
    terms: Terms
    """As the rules take them, each (scenarios, products)."""
    _unsigned = (
        "stock",
        "on_order",
        "waiting",
        "young",
        "orders",
        "arrivals",
        "means",
        "baseline",
        "recent_sales",
    )

    def __init__(self, scenarios: Sequence[Scenario], **options: Any) -> None:
        self.scenarios = tuple(scenarios)
        self._params, self.params, self.sizes, self.demand_model = build_params(scenarios)
        self.terms = Terms._make(np.stack(same) for same in zip(*map(terms_of, scenarios), strict=True))
        self.tasks = tuple(map(describe_scenario, scenarios))
        self.products = scenarios[0].products.ids
        self.policies = {name: each for shop in scenarios for name, each in policies_for(shop).items()}
        self.traced = {"profit": "profit", "stock": "stock"}
        if len(scenarios) == 1 and scenarios[0].settings.split == "test":
            self.backtest = backtest_of(scenarios[0])
        self._bounds = Bounds(self._params, self.sizes)
        self._views: dict[int, HistoryView] = {}
        super().__init__(**options)

    @property
    def figure_names(self) -> tuple[str, ...]:
        return FIGURES

    def flat_action_spec(self) -> FlatActionSpec:
        return flat_action_spec(self, self.scenarios)

    def _bind_network(self) -> BoundNetwork:
        return bind_network(self, self.scenarios)

    @locked
    def block_profits(self) -> Floats:
        profit = self.sizes.from_tiles(self._state.books[:, PROFIT])
        return np.add.reduceat(profit, np.arange(0, profit.shape[1], BLOCK), axis=1)

    @locked
    def step(
        self, action: BatchAction | Mapping[str, ArrayLike]
    ) -> tuple[Features, Floats, Flags, dict[str, NDArray[Any]]]:
        """`info` also has `product_reward`, (envs, products)."""
        frozen = self.done
        obs, reward, done, info = super().step(action)
        info["product_reward"] = self._product_reward(frozen)
        return obs, reward, done, info

    @locked
    def step_unobserved(
        self, action: BatchAction | Mapping[str, ArrayLike]
    ) -> tuple[Floats, Flags, dict[str, NDArray[Any]]]:
        frozen = self.done
        reward, done, info = super().step_unobserved(action)
        return reward, done, info | {"product_reward": self._product_reward(frozen)}

    def _product_reward(self, frozen: Flags) -> Floats:
        rewards = self.sizes.from_tiles(self._state.reward)
        return np.where(frozen[:, None], 0.0, rewards) if self.copy or frozen.any() else rewards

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
        public, shops = self.params, self.scenario_index
        costs = costs_of(books[:, SOLD], books[:, HELD], public.cost[shops], public.holding_cost[shops])
        return {
            **{name: books[:, row].copy() for row, name in enumerate(BOOKS)},
            **dict(zip(COSTS, costs, strict=True)),
            "units_waiting": self.sizes.from_tiles(self._state.waiting).copy(),
            "closing_value": self.sizes.from_tiles(self._state.stock + self._state.on_order)
            * public.cost[shops],
            "bound": np.where(
                self._is_sampled()[:, None],
                np.nan,
                self._bounds.of_products(self.scenario_index, starts, self._bound_threads()),
            ),
        }

    @locked
    def ordered(self, action: BatchAction) -> Floats:
        """The orders after minimums and packs, and none off an order day."""
        scenarios, tiles = self.scenario_index, self.sizes.tiles
        terms = Terms._make(column[scenarios] for column in self.terms)
        dates = self._state.diary["start"][::tiles] + self.steps_taken
        waits = until_order_day(self._params.settings[scenarios * tiles].view(np.recarray), dates)
        return np.asarray(whole_packs(terms, action.order_quantity, 0.0) * (waits == 0)[:, None])

    @locked
    def outlook(self, env: int) -> Outlook:
        """The forecast for an order that the env places today, with an entry for each product."""
        self._require_started()
        tiles, rows = self.sizes.tiles, np.zeros((len(Outlook._fields), self.sizes.tiles * self.sizes.width))
        write_outlook(
            self._params,
            int(self._clocks["scenario"][env, 0]) * tiles,
            self._state,
            int(env) * tiles,
            tiles,
            rows,
        )
        return Outlook(*rows[:, : len(self.products)])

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
        sums["bound"] = self._bounds.of_shops(scenarios, starts, self._bound_threads())
        sums["bound"][sums["is_sampled"] > 0] = np.nan  # it is worked out from the recorded demand
        figures = figures_of(sums, sums["steps"], self.params.period_days[scenarios])
        return {"return": sums["profit"].copy(), "steps": sums["steps"], **figures}

    def _is_sampled(self) -> Flags:
        settings = self._params.settings[self.scenario_index * self.sizes.tiles]
        return np.asarray(settings["is_sampled"] | (self._clocks["branch"][:, 0] > 0))

    def _bound_threads(self) -> int:
        return self._threads_for(self.tasks[0].max_steps)

    def _is_valid_state(self, state: State) -> bool:
        clock = state.clock
        settings = self._params.settings[clock["scenario"] * self.sizes.tiles]
        start, steps_left = (
            state.diary["start"] - settings["first_start"],
            settings["horizon"] - clock["step"],
        )
        in_range = (start >= 0) & (start < settings["starts"]) & (clock["step"] >= 0)
        return bool((in_range & (steps_left >= (clock["ending"] == RUNNING))).all())

    def _upgraded(self, stored: Stored, version: int) -> Stored:
        """Before format 3 a snapshot had no baseline, so it takes the one that its episode opened with."""
        if version >= 3 or not stored.keys() >= {"clock", "diary"}:
            return stored
        with contextlib.suppress(IndexError, ValueError):  # `unpack` says what is damaged
            scenario, is_running = stored["clock"]["scenario"], stored["clock"]["ending"] == RUNNING
            start = (
                stored["diary"]["start"] - self._params.settings["first_start"][scenario * self.sizes.tiles]
            )
            baseline = self.sizes.from_tiles(self._params.opening)[scenario, start, : len(BASELINE)]
            return {**stored, "baseline": baseline.astype(np.float64) * is_running[:, None, None]}
        return stored

    def task_contents(self) -> list[str]:
        return [_digest(scenario) for scenario in self.scenarios]

    def _observe(self, env: int) -> HistoryObservation:
        return self.view(int(self._clocks["scenario"][env, 0])).observe(
            self._tiles_of(env), self.outlook(env)
        )

    def _tiles_of(self, env: int) -> list[tuple[Params, State]]:
        tiles, scenario = self.sizes.tiles, int(self._clocks["scenario"][env, 0])
        return [
            (row_of(self._params, scenario * tiles + tile), row_of(self._state, env * tiles + tile))
            for tile in range(tiles)
        ]


def _digest(scenario: Scenario) -> str:
    """Only what is named here counts, so that a snapshot outlives keys and columns that change no rule."""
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
    if scenario.settings.demand != "replay":
        settings += [("demand", scenario.settings.demand)]
    if (products.ends < NEVER).any():
        ends = (products.ends.tolist(), products.ends_assumed.tolist(), scenario.settings.clearance_value)
        settings += [("ends", ends)]
    digest = hashlib.sha256(
        f"{settings} {scenario.first_date} {scenario.test_start} {scenario.horizon}".encode()
    )
    digest.update("\n".join(products.ids + products.category).encode())
    columns = (getattr(products, name) for name in terms)
    for table in (*columns, *scenario.counts, scenario.sales, scenario.in_stock, scenario.prices):
        if table is not None:
            digest.update(np.nan_to_num(table.astype("<f8"), copy=False, nan=-1.0).tobytes())
    return digest.hexdigest()


class HistoryLevers(Levers):
    """The action as `probe` varies it.

    Prices are not decisions, and with no cash limit orders have no extreme.
    """

    sim: HistoryBatch

    def __init__(self, sim: HistoryBatch) -> None:
        super().__init__(sim)
        self.ends, self.unit_margin = {}, (sim.params.price - sim.params.cost)[0]
        self._held = np.zeros((sim.num_envs, len(sim.products)))

    def bought(self, name: str, action: BatchAction) -> Floats:
        return self.sim.ordered(action)

    def recording_batch(self, envs: NDArray[np.intp]) -> Batch:
        """Always record on dates before the test, since a recording of the test would foresee it."""
        shops = [self.sim.scenarios[at] for at in self.sim.scenario_index[envs]]
        if all(shop.settings.split == "train" for shop in shops):
            return super().recording_batch(envs)
        return HistoryBatch([before_the_test(shop) for shop in shops], num_envs=len(shops), autoreset=False)

    def defer_barred(self, obs: Features, action: BatchAction) -> None:
        """Hold orders until an order day: episodes start on any day, and on the wrong one they are lost."""
        self._held[self.sim.steps_taken == 0] = 0.0
        wanted = np.minimum(self._held + action.order_quantity, MAX_ORDER)
        action.order_quantity[...] = wanted * (self.seen(obs, "periods_to_order_day") == 0)[:, None]
        self._held = wanted - action.order_quantity
