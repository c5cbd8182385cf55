"""The store's built-in policies: the rules by name, the network's inputs and the planner's trials."""

import functools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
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
from fashionsim.policies.planner import Heat, Planner, Round, Strategy
from fashionsim.store.scenario import Scenario

class Habit(NamedTuple):
    classic: float
    """Its opening value under the classic rules."""
    market: float
    stride: float
    least: float
    most: float


_HABITS = {
    planning.HURDLE: Habit(0.8, 0.95, 0.15, 0.0, 0.95),
    planning.INTEREST: Habit(0.0, 0.0, 0.05, 0.0, 1.0),
    planning.PRICE_SPEED: Habit(0.0, 1.0, 0.3, 0.0, 1.0),
    planning.MARKUP: Habit(1.0, 1.0, 0.06, 0.5, 2.0),
    planning.COVER: Habit(1.4, 1.15, 0.15, 0.1, 3.0),
    planning.SAFETY_DAYS: Habit(3.0, 3.0, 2.0, -1.0, 30.0),
    planning.RUSH: Habit(0.7, 0.2, 0.3, 0.0, 3.0),
    planning.RATIONING: Habit(1.0, 2.5, 0.5, 0.1, 5.0),
}
_HEATS = (Heat(futures=1, keep=3), Heat(futures=3, keep=1))
_STEPS_AHEAD, _CAMPAIGN_STEPS_AHEAD = 40, 10
_SETTLING_STEPS, _REVIEW_EVERY = 12, 4
_MOST_CAMPAIGNS = 2
_PASSES, _SOCIAL_PASSES = (8, 4), (4, 1)
"""Over the habits and upgrades: in an episode's first step, and in a later review."""
_SCALES = (1.0, 2.0, 1.0, 0.5)
"""Of the strides, pass by pass."""
_MOST_TRIALS = 16
"""Upgrades or topics in one round. More take turns."""


class StoreStrategy(Strategy):
    def __init__(self, sim: Batch[Params, PublicParams, State, Observation]) -> None:
        self.follow = planning.follow_plan
        known = sim.params
        self._upgrades = planning.HEADER_SIZE + np.arange(known.upgrade_cost.shape[1])
        self._topics = planning.HEADER_SIZE + len(self._upgrades) + np.arange(known.topic_size.shape[1])
        size = planning.HEADER_SIZE + len(self._upgrades) + 3 * len(self._topics) + 2 * len(sim.products)
        self.opening = np.zeros((len(sim.tasks), size))
        for place, habit in _HABITS.items():
            self.opening[:, place] = np.where(known.market_rules, habit.market, habit.classic)
        # A campaign's lift for each rupee peaks at this budget.
        usual = sim.kernel_params.social["campaign_half_budget"]
        self.opening[:, planning.USUAL_BUDGET] = np.minimum(usual, MAX_BUDGET / _MOST_CAMPAIGNS)

    def rounds(self, step: int) -> Iterator[Round]:
        # Social media makes a step several times as dear, so there habits and upgrades are reviewed less.
        social = len(self._topics) > 0
        opening, later = _SOCIAL_PASSES if social else _PASSES
        if step % _REVIEW_EVERY == 0 or (step < _SETTLING_STEPS and not social):
            for turn in range(later if step else opening):
                yield Round(
                    functools.partial(_other_habits, _SCALES[turn % len(_SCALES)]), _HEATS, _STEPS_AHEAD
                )
                if len(self._upgrades):
                    upgrades = _in_turn(self._upgrades, step + turn)
                    yield Round(functools.partial(_with_upgrade, upgrades), _HEATS, _STEPS_AHEAD)
        if social:
            for turn in range(_MOST_CAMPAIGNS):
                topics = _in_turn(self._topics, step + turn)
                yield Round(functools.partial(self._with_campaign, topics), _HEATS, _CAMPAIGN_STEPS_AHEAD)

    def most_candidates(self) -> int:
        return 1 + max(_MOST_TRIALS, 2 * len(_HABITS))

    def worth(self, branches: Batch[Params, PublicParams, State, Observation], profit: Floats) -> Floats:
        """A store's profit already counts its goods at cost."""
        return profit

    def _with_campaign(self, places: Ints, seen: Observation, plans: Floats) -> Floats:
        candidates = _copies(plans, len(places))
        stale = plans[:, planning.CAMPAIGN_DAY] != seen.day
        candidates[:, :, self._topics] *= ~stale[:, None, None]
        candidates[:, :, planning.CAMPAIGN_DAY] = seen.day[:, None]
        candidates[:, 1 + np.arange(len(places)), places] += plans[:, [planning.USUAL_BUDGET]]
        return candidates


def _other_habits(scale: float, seen: Observation, plans: Floats) -> Floats:
    candidates = _copies(plans, 2 * len(_HABITS))
    for number, (place, habit) in enumerate(_HABITS.items()):
        moved = plans[:, [place]] + scale * habit.stride * np.array([-1, 1])
        candidates[:, 1 + 2 * number : 3 + 2 * number, place] = moved.clip(habit.least, habit.most)
    return candidates


def _with_upgrade(places: Ints, seen: Observation, plans: Floats) -> Floats:
    candidates = _copies(plans, len(places))
    candidates[:, 1 + np.arange(len(places)), places] = 1.0
    return candidates


def _copies(plans: Floats, challengers: int) -> Floats:
    return np.repeat(plans[:, None], 1 + challengers, axis=1)


def _in_turn(places: Ints, turn: int) -> Ints:
    return np.roll(places, -turn * _MOST_TRIALS)[:_MOST_TRIALS]


# Found by bench/tune_fashion.py.
SALES_TUNING = Tuning(0.82, 16.0, 0.0, 1.0, 0.85, 1.1, 2.5)
POSTS_TUNING = Tuning(0.82, 5.0, 0.0, 0.5, 0.15, 1.6, 8.0)


def boutique_policy(decide: Callable[..., None], tuning: Tuning) -> RowPolicy:
    return RowPolicy(decide, partial(_boutique_memory, tuning))


def _boutique_memory(tuning: Tuning, sim: Batch[Params, PublicParams, State, Observation]) -> Floats:
    return opening_memory(tuning, sim.params.topic_size.shape[1])


def _one_per_product(sim: Batch[Params, PublicParams, State, Observation]) -> Floats:
    return np.zeros(len(sim.products))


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


NOISE, RATE = 0.04, 0.015
_HIGHEST_MARGIN = 99.9
"""In percent. A score that allowed 100 would sell at any price."""


def bind_network(
    sim: Batch[Params, PublicParams, State, Observation], scenarios: Sequence[Scenario]
) -> BoundNetwork:
    known, weight = sim.params, sim.params.margin_weight[:, None]
    sellers = np.stack([known.cheapest_seller, known.fastest_seller], axis=1)
    chosen = np.arange(len(sellers))[:, None, None], np.arange(len(sim.products)), np.maximum(sellers, 0)
    eta, sold_by = known.mean_eta[chosen], sellers[:, CHEAPEST] >= 0
    bounded = np.minimum(known.demand_score, _HIGHEST_MARGIN * weight)
    socials = [each.settings.social for each in scenarios]
    shop = NetworkParams(
        horizon_days=known.horizon_days,
        commit_days=known.commit_days,
        lag_days=known.lag_days,
        market_rules=known.market_rules,
        new_item_markup=known.new_item_markup,
        margin_weight=known.margin_weight,
        walk_away_score=known.walk_away_score,
        salvage_fraction=known.salvage_fraction,
        posts_per_day=known.posts_per_day,
        half_budget=np.array([social.campaign_half_budget if social else 0.0 for social in socials], float),
        usual_wait=eta[:, CHEAPEST].sum(axis=1) / np.maximum(sold_by.sum(axis=1), 1),
        demand=_in_lanes(np.where(known.market_rules[:, None], bounded, known.demand_score)),
        cost=_in_lanes(known.reference_cost),
        ceiling=_in_lanes(price_for(0.0, bounded, known.reference_cost, weight)),
        topic=_in_lanes(np.where(known.topic < 0, len(scenarios[0].topics), known.topic), np.int32),
        seller=_in_lanes(chosen[2], np.int8),
        offer=_in_lanes(known.offer_price[chosen]),
        eta=_in_lanes(eta),
        upgrade_cost=known.upgrade_cost,
        upgrade_upkeep=known.upgrade_recurring_cost,
        upgrade_satisfaction=known.upgrade_satisfaction,
        upgrade_capacity=known.upgrade_capacity,
    )
    return BoundNetwork(NETWORK, NetworkParams(*(np.array(table, order="C") for table in shop)), NOISE, RATE)


def _in_lanes(rows: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    wide = np.zeros((*rows.shape[:-1], padded(rows.shape[-1])), dtype)
    wide[..., : rows.shape[-1]] = rows
    return wide
