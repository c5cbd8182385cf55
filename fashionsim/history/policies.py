"""The history's built-in policies by name, and what its network and its flat action know of each shop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.batch import FlatActionSpec, units_by_column
from fashionsim.batch.core import Core
from fashionsim.batch.network import BoundNetwork
from fashionsim.core.errors import InputError
from fashionsim.history.params import terms_of
from fashionsim.history.scenario import Scenario
from fashionsim.kernels.history import flat_action, policies
from fashionsim.kernels.history.arrays import AGE_BANDS, DUE_BANDS, RECENT, Params, PublicParams
from fashionsim.kernels.history.drivers import Decide, action_kernel, rollout_kernel
from fashionsim.kernels.history.network import NETWORK, POOLS, TERM_FEATURES, NetworkParams, term_features
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.jit import Features, Floats, Ints
from fashionsim.kernels.runtime.network import blocks_of
from fashionsim.policies.conventions import Act, CompiledPolicy
from fashionsim.policies.learned import shipped
from fashionsim.policies.lookup import BuiltInPolicy, PolicyFamily

_EXAMPLES = {
    "cover": ("cover:7", "cover:14", "cover:28"),
    "minmax": ("minmax:7:21",),
    "basestock": ("basestock:20",),
    "capped": ("capped:20:6",),
}


@dataclass(frozen=True, eq=False)
class ProductPolicy(CompiledPolicy):
    """A compiled rule that decides each product from its own state, so that an episode stays in registers."""

    decide: Decide
    weights: Sequence[float] = ()
    reads_forecast: bool = False

    def __call__(self, sim: Core) -> Act:
        kernel, weights = action_kernel(self.decide), self._for_threads(sim.threads)

        def act(obs: Features, action: BatchAction) -> None:
            sim.launch(kernel, sim.arrays_of(action), buffers=weights, by_tile=True)

        return act

    def play(self, sim: Core, until: Ints, threads: int) -> None:
        sim.launch(
            rollout_kernel(self.decide, self.reads_forecast),
            until,
            buffers=self._for_threads(threads),
            by_tile=True,
        )

    def _for_threads(self, threads: int) -> list[tuple[float, ...]]:
        return [tuple(map(float, self.weights))] * threads


def minmax(low: float, high: float) -> ProductPolicy:
    if low > high:
        raise InputError(f"minmax:A:B orders up to B days, so A cannot be more: try minmax:{high:g}:{low:g}")
    return ProductPolicy(policies.minmax, (low, high))


def cover(days: float) -> ProductPolicy:
    return ProductPolicy(policies.cover, (days,))


def capped(level: float, cap: float = math.inf) -> ProductPolicy:
    return ProductPolicy(policies.capped_base_stock, (level, cap))


def policies_for(scenario: Scenario) -> dict[str, BuiltInPolicy]:
    ruled = not np.isnan(scenario.products.reorder_point + scenario.products.order_up_to).all()
    return {
        "pass": ProductPolicy(policies.order_nothing),
        "random": ProductPolicy(policies.order_at_random),
        **({"current": ProductPolicy(policies.current)} if ruled else {}),
        "cover": PolicyFamily(cover, ("N",)),
        "minmax": PolicyFamily(minmax, ("A", "B")),
        "basestock": PolicyFamily(capped, ("S",)),
        "capped": PolicyFamily(capped, ("S", "R")),
        "heuristic": ProductPolicy(policies.newsvendor, policies.TUNING, reads_forecast=True),
        "learned": shipped(scenario.environment),
    }


def policy_names(scenario: Scenario) -> tuple[str, ...]:
    """Each can be played as it stands, so a family is listed by examples."""
    return tuple(each for name in policies_for(scenario) for each in _EXAMPLES.get(name, (name,)))


def bind_network(sim: Core[Params, PublicParams], scenarios: Sequence[Scenario]) -> BoundNetwork:
    products = len(sim.products)
    columns = BLOCK * blocks_of(products)
    fixed = np.zeros((len(scenarios), len(TERM_FEATURES), columns), np.float32)
    for table, scenario, settings in zip(
        fixed, scenarios, sim.kernel_params.settings[:: sim.sizes.tiles], strict=True
    ):
        terms = terms_of(scenario)
        table[:, :products] = term_features(
            settings, terms, policies.newsvendor_terms(settings, terms, scenario.products.price)
        )
    group_of = np.zeros((len(scenarios), len(POOLS), columns), np.int32)
    for pool, name in enumerate(POOLS):
        group_of[:, pool, :products] = getattr(sim.params, name, 0)  # all products are of one shop
    tables = NetworkParams(fixed, group_of, group_of.max(axis=2) + 1)
    return BoundNetwork(NETWORK, tables, sigma=0.02, learning_rate=0.003)


def flat_action_spec(sim: Core[Params, PublicParams], scenarios: Sequence[Scenario]) -> FlatActionSpec:
    """Sales are scaled by twice the usual, and stock by that over a lead time and a cycle, plus a pack."""
    public, sales = sim.params, np.array([_usual_sales(scenario) for scenario in scenarios])
    stock = 2 * sales * (public.lead_time + public.order_every[:, None]) + public.pack

    def banded(unit: Floats, bands: int) -> Floats:
        return unit[:, None].repeat(bands, axis=1)

    units = units_by_column(
        sim,
        # The length of a training episode, so that a network meets the same units in the test.
        **dict.fromkeys(("day", "periods_left"), 91 / public.period_days),
        periods_to_order_day=public.order_every,
        weekday=6,
        day_of_year=365,
        periods_on_sale=365 / public.period_days,
        **dict.fromkeys(("stock", "on_order", "waiting", "expiring"), stock),
        **dict.fromkeys(("pace", "quick_mean", "slow_mean", "spread", "slow_spread"), 2 * sales),
        stock_by_age=banded(stock, len(AGE_BANDS)),
        orders_by_due=banded(stock, len(DUE_BANDS)),
        **dict.fromkeys(("lead_demand", "cycle_demand", "demand_spread"), stock),
        recent_sales=banded(2 * sales + 1, RECENT),
    )
    names = ("stock", *(f"stock[{product}]" for product in sim.products))
    return FlatActionSpec(units, names, flat_action.decode, public)


def _usual_sales(scenario: Scenario) -> Floats:
    """The mean of the first four weeks, which come before any episode unless the history is very short."""
    first_weeks = scenario.sales[
        : min(28 // scenario.period_days, scenario.test_start, scenario.starts.start)
    ]
    usual = first_weeks.sum(axis=0) / max(len(first_weeks), 1)
    return np.where(usual > 0, usual, usual.mean() or 1.0)
