"""What the planner tries for a store: other habits, each upgrade, and a campaign on each topic."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fashionsim.batch import Batch
from fashionsim.kernels.runtime.jit import Floats, Ints
from fashionsim.kernels.store import planning
from fashionsim.kernels.store.arrays import Known, Params, Seen, State
from fashionsim.kernels.store.limits import MAX_BUDGET
from fashionsim.planner.search import Heat, Round, Strategy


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
    planning.PULL: Habit(0.0, 1.0, 0.3, 0.0, 1.0),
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
    def __init__(self, sim: Batch[Params, Known, State, Seen]) -> None:
        self.follow = planning.follow_plan
        known = sim.params
        self._upgrades = planning.HEADER + np.arange(known.upgrade_cost.shape[1])
        self._topics = planning.HEADER + len(self._upgrades) + np.arange(known.topic_size.shape[1])
        size = planning.HEADER + len(self._upgrades) + 3 * len(self._topics) + 2 * len(sim.products)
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

    def worth(self, branches: Batch[Params, Known, State, Seen], profit: Floats) -> Floats:
        """A store's profit already counts its goods at cost."""
        return profit

    def _with_campaign(self, places: Ints, seen: Seen, plans: Floats) -> Floats:
        candidates = _copies(plans, len(places))
        stale = plans[:, planning.CAMPAIGN_DAY] != seen.day
        candidates[:, :, self._topics] *= ~stale[:, None, None]
        candidates[:, :, planning.CAMPAIGN_DAY] = seen.day[:, None]
        candidates[:, 1 + np.arange(len(places)), places] += plans[:, [planning.USUAL_BUDGET]]
        return candidates


def _other_habits(scale: float, seen: Seen, plans: Floats) -> Floats:
    candidates = _copies(plans, 2 * len(_HABITS))
    for number, (place, habit) in enumerate(_HABITS.items()):
        moved = plans[:, [place]] + scale * habit.stride * np.array([-1, 1])
        candidates[:, 1 + 2 * number : 3 + 2 * number, place] = moved.clip(habit.least, habit.most)
    return candidates


def _with_upgrade(places: Ints, seen: Seen, plans: Floats) -> Floats:
    candidates = _copies(plans, len(places))
    candidates[:, 1 + np.arange(len(places)), places] = 1.0
    return candidates


def _copies(plans: Floats, challengers: int) -> Floats:
    return np.repeat(plans[:, None], 1 + challengers, axis=1)


def _in_turn(places: Ints, turn: int) -> Ints:
    return np.roll(places, -turn * _MOST_TRIALS)[:_MOST_TRIALS]
