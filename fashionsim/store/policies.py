"""The store's built-in policies by name, its network's constants, and the planner's search."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fashionsim.batch.batch import Batch
from fashionsim.batch.network import BoundNetwork
from fashionsim.kernels.runtime.jit import Floats, Ints
from fashionsim.kernels.runtime.rollouts import do_nothing
from fashionsim.kernels.runtime.simd import padded
from fashionsim.kernels.store import planning
from fashionsim.kernels.store.arrays import Observation, Params, PublicParams, State
from fashionsim.kernels.store.demand import price_for
from fashionsim.kernels.store.limits import MAX_BUDGET
from fashionsim.kernels.store.network import CHEAPEST, NETWORK, NetworkParams
from fashionsim.kernels.store.policies import (
    Tuning,
    act_at_random,
    follow_posts,
    follow_sales,
    opening_memory,
    restock,
)
from fashionsim.policies.conventions import RowPolicy
from fashionsim.policies.learned import shipped
from fashionsim.policies.lookup import BuiltInPolicy
from fashionsim.policies.planner import Decision, HalvingStage, Planner, Strategy
from fashionsim.store.scenario import Scenario

# bench/tune_fashion.py found both with the same budget. They price alike, and differ in how they order.
SALES_TUNING = Tuning(0.82, 16.0, 0.0, 1.0, 0.85, 1.1, 2.5)
POSTS_TUNING = Tuning(0.82, 5.0, 0.0, 0.5, 0.15, 1.6, 8.0)


_NOISE, _LEARNING_RATE = 0.04, 0.015
"""The perturbation size and the learning rate with which evolution strategies train the network."""
_MAX_MARGIN_PERCENT = 99.9
"""A product whose demand score allowed a margin of 100% would sell at any price."""


class _SearchRange(NamedTuple):
    """How the planner searches one parameter. `classic` and `market` are its initial values."""

    classic: float
    market: float
    step_size: float
    low: float
    high: float


_SEARCH_RANGES = {
    planning.HURDLE: _SearchRange(0.8, 0.95, 0.15, 0.0, 0.95),
    planning.INTEREST: _SearchRange(0.0, 0.0, 0.05, 0.0, 1.0),
    planning.PRICE_SPEED: _SearchRange(0.0, 1.0, 0.3, 0.0, 1.0),
    planning.MARKUP: _SearchRange(1.0, 1.0, 0.06, 0.5, 2.0),
    planning.COVER: _SearchRange(1.4, 1.15, 0.15, 0.1, 3.0),
    planning.SAFETY_DAYS: _SearchRange(3.0, 3.0, 2.0, -1.0, 30.0),
    planning.RUSH: _SearchRange(0.7, 0.2, 0.3, 0.0, 3.0),
    planning.RATIONING: _SearchRange(1.0, 2.5, 0.5, 0.1, 5.0),
}
_ELIMINATION = (HalvingStage(rollouts=1, keep=3), HalvingStage(rollouts=3, keep=1))
_STEPS_AHEAD, _CAMPAIGN_STEPS_AHEAD = 40, 10
_SETTLING_STEPS, _REVIEW_EVERY = 12, 4
_MAX_CAMPAIGNS = 2
_PASSES, _SOCIAL_PASSES = (8, 4), (4, 1)
"""The passes over the parameters and upgrades: in an episode's first step, and in a later review."""
_STEP_SCALES = (1.0, 2.0, 1.0, 0.5)
"""The factor on the step sizes in each successive pass."""
_MAX_TRIALS = 16
"""The most upgrades or topics tried in one round. Where there are more, they rotate."""


def policies_for(scenario: Scenario) -> dict[str, BuiltInPolicy]:
    policies: dict[str, BuiltInPolicy] = {"pass": RowPolicy(do_nothing), "random": RowPolicy(act_at_random)}
    if scenario.settings.rules == "classic":
        policies["heuristic"] = RowPolicy(restock, _one_per_product)
    else:
        policies["heuristic"] = boutique_policy(follow_sales, SALES_TUNING)
    if scenario.topics:
        policies["trend"] = boutique_policy(follow_posts, POSTS_TUNING)
    policies["learned"] = shipped(scenario.environment)
    policies["planner"] = Planner(StoreStrategy)
    return policies


def boutique_policy(decide: Callable[..., None], tuning: Tuning) -> RowPolicy:
    """Bind one of the market rules' policies to its hyperparameters."""
    return RowPolicy(decide, functools.partial(_boutique_memory, tuning))


def _boutique_memory(tuning: Tuning, sim: Batch[Params, PublicParams, State, Observation]) -> Floats:
    return opening_memory(tuning, sim.params.topic_size.shape[1])


def _one_per_product(sim: Batch[Params, PublicParams, State, Observation]) -> Floats:
    return np.zeros(len(sim.products))


def bind_network(
    sim: Batch[Params, PublicParams, State, Observation], scenarios: Sequence[Scenario]
) -> BoundNetwork:
    """Bind the network to `sim.params` and the campaign cost that the typed rules state."""
    public_params, weight = sim.params, sim.params.margin_weight[:, None]
    sellers = np.stack([public_params.cheapest_seller, public_params.fastest_seller], axis=1)
    chosen = np.arange(len(sellers))[:, None, None], np.arange(len(sim.products)), np.maximum(sellers, 0)
    eta, sold_by = public_params.mean_eta[chosen], sellers[:, CHEAPEST] >= 0
    bounded = np.minimum(public_params.demand_score, _MAX_MARGIN_PERCENT * weight)
    socials = [each.settings.social for each in scenarios]
    params = NetworkParams(
        horizon_days=public_params.horizon_days,
        commit_days=public_params.commit_days,
        lag_days=public_params.lag_days,
        market_rules=public_params.market_rules,
        new_item_markup=public_params.new_item_markup,
        margin_weight=public_params.margin_weight,
        walk_away_score=public_params.walk_away_score,
        salvage_fraction=public_params.salvage_fraction,
        posts_per_day=public_params.posts_per_day,
        half_budget=np.array([social.campaign_half_budget if social else 0.0 for social in socials], float),
        usual_wait=eta[:, CHEAPEST].sum(axis=1) / np.maximum(sold_by.sum(axis=1), 1),
        demand=_pad_to_lanes(
            np.where(public_params.market_rules[:, None], bounded, public_params.demand_score)
        ),
        cost=_pad_to_lanes(public_params.reference_cost),
        ceiling=_pad_to_lanes(price_for(0.0, bounded, public_params.reference_cost, weight)),
        topic=_pad_to_lanes(
            np.where(public_params.topic < 0, len(scenarios[0].topics), public_params.topic), np.int32
        ),
        seller=_pad_to_lanes(chosen[2], np.int8),
        offer=_pad_to_lanes(public_params.offer_price[chosen]),
        eta=_pad_to_lanes(eta),
        upgrade_cost=public_params.upgrade_cost,
        upgrade_recurring_cost=public_params.upgrade_recurring_cost,
        upgrade_satisfaction=public_params.upgrade_satisfaction,
        upgrade_capacity=public_params.upgrade_capacity,
        offer_price=public_params.offer_price,
        mean_eta=public_params.mean_eta,
        cheapest_seller=public_params.cheapest_seller,
    )
    return BoundNetwork(
        NETWORK, NetworkParams(*(np.array(table, order="C") for table in params)), _NOISE, _LEARNING_RATE
    )


def _pad_to_lanes(rows: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    wide = np.zeros((*rows.shape[:-1], padded(rows.shape[-1])), dtype)
    wide[..., : rows.shape[-1]] = rows
    return wide


class StoreStrategy(Strategy):
    """The store's part of the planner, which looks 40 steps ahead, or 10 for a campaign.

    Its candidates are a step in each of eight parameters, each upgrade, and a campaign on each topic.
    """

    def __init__(self, sim: Batch[Params, PublicParams, State, Observation]) -> None:
        self.base_policy = planning.follow_plan
        public_params = sim.params
        self._upgrades = planning.HEADER_SIZE + np.arange(public_params.upgrade_cost.shape[1])
        self._topics = (
            planning.HEADER_SIZE + len(self._upgrades) + np.arange(public_params.topic_size.shape[1])
        )
        size = planning.HEADER_SIZE + len(self._upgrades) + 3 * len(self._topics) + 2 * len(sim.products)
        self.initial_plans = np.zeros((len(sim.tasks), size))
        for column, search in _SEARCH_RANGES.items():
            self.initial_plans[:, column] = np.where(
                public_params.market_rules, search.market, search.classic
            )
        # A campaign's lift for each rupee peaks at this budget.
        usual = sim.kernel_params.social["campaign_half_budget"]
        self.initial_plans[:, planning.USUAL_BUDGET] = np.minimum(usual, MAX_BUDGET / _MAX_CAMPAIGNS)

    def decisions(self, step: int) -> Iterator[Decision]:
        # Social media makes a step several times as slow, so there the search runs less often.
        social = len(self._topics) > 0
        opening, later = _SOCIAL_PASSES if social else _PASSES
        if step % _REVIEW_EVERY == 0 or (step < _SETTLING_STEPS and not social):
            for number in range(later if step else opening):
                yield Decision(
                    functools.partial(_with_other_parameters, _STEP_SCALES[number % len(_STEP_SCALES)]),
                    _ELIMINATION,
                    _STEPS_AHEAD,
                )
                if len(self._upgrades):
                    upgrades = _rotating_subset(self._upgrades, step + number)
                    yield Decision(functools.partial(_with_upgrade, upgrades), _ELIMINATION, _STEPS_AHEAD)
        if social:
            for number in range(_MAX_CAMPAIGNS):
                topics = _rotating_subset(self._topics, step + number)
                yield Decision(
                    functools.partial(self._with_campaign, topics), _ELIMINATION, _CAMPAIGN_STEPS_AHEAD
                )

    def max_candidates(self) -> int:
        return 1 + max(_MAX_TRIALS, 2 * len(_SEARCH_RANGES))

    def value(self, branches: Batch[Params, PublicParams, State, Observation], profit: Floats) -> Floats:
        """Return the profit, which in a store already counts the goods at cost."""
        return profit

    def _with_campaign(self, columns: Ints, obs: Observation, plans: Floats) -> Floats:
        candidates = _copies(plans, len(columns))
        stale = plans[:, planning.CAMPAIGN_DAY] != obs.day
        candidates[:, :, self._topics] *= ~stale[:, None, None]
        candidates[:, :, planning.CAMPAIGN_DAY] = obs.day[:, None]
        candidates[:, 1 + np.arange(len(columns)), columns] += plans[:, [planning.USUAL_BUDGET]]
        return candidates


def _with_other_parameters(scale: float, obs: Observation, plans: Floats) -> Floats:
    candidates = _copies(plans, 2 * len(_SEARCH_RANGES))
    for number, (column, search) in enumerate(_SEARCH_RANGES.items()):
        moved = plans[:, [column]] + scale * search.step_size * np.array([-1, 1])
        candidates[:, 1 + 2 * number : 3 + 2 * number, column] = moved.clip(search.low, search.high)
    return candidates


def _with_upgrade(columns: Ints, obs: Observation, plans: Floats) -> Floats:
    candidates = _copies(plans, len(columns))
    candidates[:, 1 + np.arange(len(columns)), columns] = 1.0
    return candidates


def _copies(plans: Floats, challengers: int) -> Floats:
    return np.repeat(plans[:, None], 1 + challengers, axis=1)


def _rotating_subset(columns: Ints, number: int) -> Ints:
    return np.roll(columns, -number * _MAX_TRIALS)[:_MAX_TRIALS]
