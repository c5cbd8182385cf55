"""`train` on engines made with the kit, which get a default network."""

from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

import fashionsim
from fashionsim.core import engines
from fashionsim.kit import CLOCK, Array, Floats, Record, build_engine, luck, stage

KIOSK = f"{Path(__file__).parents[2] / 'examples' / 'newsvendor.py'}:ENGINE"


def test_the_newsvendors_trained_policy_beats_random_and_matches_the_heuristic(tmp_path):
    fashionsim.train(KIOSK, tmp_path / "kiosk.json", generations=120, threads=1, test=False)
    policies = {"random": "random", "heuristic": "heuristic", "trained": tmp_path / "kiosk.json"}
    results = fashionsim.compare(KIOSK, policies, 300).results
    random, heuristic, trained = (results[name].metrics["profit"].mean for name in policies)
    assert random < 0.995 * heuristic < trained


class Params(NamedTuple):
    horizon: Annotated[int, Array(dtype=np.int64)]
    target: Annotated[Floats, Array("depots", "products", high=4)]


class State(NamedTuple):
    clock: Annotated[Record, Array(dtype=CLOCK)]
    signs: Annotated[Floats, Array("depots", 2, observed=True)]


class Action(NamedTuple):
    level: Annotated[Floats, Array("depots", "products", low=-4, high=4)]
    open: Annotated[np.ndarray, Array("depots", dtype=np.bool_)]
    output: Annotated[Floats, Array(2, high=1)]


@stage
def advance(params, state, action):
    """Pays for levels near their targets, for opening the depots with a sign, and for the second output."""
    profit, draws = action.output[1] - action.output[0], luck.stream(state.clock.key, state.clock.step, 1)
    for depot in range(len(action.open)):
        profit += action.open[depot] * (2 * state.signs[depot, 1] - 1)
        state.signs[depot, 1] = luck.uniform(draws, depot) < 0.5
        for product in range(action.level.shape[1]):
            profit -= abs(action.level[depot, product] - params.target[depot, product]) / 2
    return profit


def test_arrays_of_any_shape_are_learnt_and_the_policy_fits_other_sizes(monkeypatch):
    monkeypatch.setattr(engines, "_registered", dict(vars(engines)["_registered"]))
    monkeypatch.setattr(engines, "_listeners", [])
    tasks = {
        "two-depots": {"products": ["a", "b"], "horizon": 20, "target": [[1, 3]] * 2},
        "five-depots": {"products": ["a", "b", "c"], "horizon": 20, "target": [[3, 1, 3]] * 5},
    }
    engine = build_engine(
        "depots", "Match.", params=Params, state=State, action=Action, advance=advance, tasks=tasks
    )
    policy = fashionsim.train(engine, generations=120, threads=1).policy
    sim = fashionsim.make_batch(engine, 8, 0, **tasks["five-depots"])
    sim.reset()
    obs, action = sim.step(sim.empty_action())[0], sim.empty_action()
    policy(sim)(obs, action)
    assert np.array_equal(action.open, sim.split(obs).signs[:, :, 1] > 0)
    assert np.abs(action.level - [3, 1, 3]).max() < 0.7
    assert (action.output[:, 0] < 0.1).all() and (action.output[:, 1] > 0.9).all()
