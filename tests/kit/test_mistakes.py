"""An engine that cannot work is refused with the cause, and an unusual one that can is not."""

import math
from pathlib import Path
from typing import Annotated, NamedTuple

import numba
import numpy as np
import pytest

import fashionsim
from fashionsim import InputError
from fashionsim.core import engines
from fashionsim.kit import CLOCK, Array, build_engine, stage


@pytest.fixture(autouse=True)
def unregistered(monkeypatch):
    monkeypatch.setattr(engines, "_registered", {})
    monkeypatch.setattr(engines, "_listeners", [])


@stage
def idle(params, state, action):
    return 0.0


def unmarked(params, state, action):
    return 0.0


@stage
def misspelt(params, state, action):
    return state.stok[0]


def build(params=(), state=(), action=(), task="stall", advance=idle, **more):
    def group(name, arrays, **usual):
        fields = usual | dict(arrays)
        return NamedTuple(name, [(field, Annotated[object, array]) for field, array in fields.items()])

    return build_engine(
        "stall",
        "",
        params=group("Params", params, horizon=Array(dtype=np.int64), price=Array("products")),
        state=group("State", state, clock=Array(dtype=CLOCK), stock=Array("products")),
        action=group("Action", action, order=Array("products", high=5)),
        advance=advance,
        tasks={task: {"products": ["a"], "horizon": 2, "price": 1}},
        **more,
    )


@pytest.mark.parametrize(
    ("cause", "mistake"),
    [
        ("scalar `horizon`", {"params": {"horizon": Array("products")}}),
        ("Params.reward has a name", {"params": {"reward": Array()}}),
        ("'layout' has a name", {"params": {"size": Array("layout")}}),
        ("State.cash must be an array", {"state": {"cash": Array()}}),
        ("built-in feature `day`", {"state": {"day": Array(1, observed=True)}}),
        ("default=inf, which int32", {"state": {"best": Array(1, dtype=np.int32, default=math.inf)}}),
        (
            "not hidden needs the dimension 'sites'",
            {
                "params": {"size": Array("sites", hidden=True)},
                "state": {"queue": Array("sites", observed=True)},
            },
        ),
        ("'sellers', which no parameter", {"action": {"order": Array("sellers", high=1)}}),
        ("needs a finite", {"action": {"order": Array(1)}}),
        ("low=5 above high=1", {"action": {"order": Array(1, low=5, high=1)}}),
        ("high=500, which int8", {"action": {"order": Array(1, dtype=np.int8, high=500)}}),
        ("the dtype uint8", {"action": {"order": Array(1, dtype=np.uint8, high=5)}}),
        ("'my shop' needs a name", {"task": "my shop"}),
        ("advance must be marked with @stage", {"advance": unmarked}),
        ("policy 'mine' must be marked with @stage", {"policies": {"mine": unmarked}}),
    ],
)
def test_an_engine_that_cannot_work_says_why(cause, mistake, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", False)
    with pytest.raises(InputError, match=cause) as caught:
        build(**mistake)
    assert len(caught.value.problems) == 1


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_a_typo_in_the_rules_is_one_line_with_its_place():
    sim = fashionsim.make_batch(build(advance=misspelt))
    sim.reset()
    line = misspelt.__code__.co_firstlineno + 2
    for play in (lambda: sim.step({}), lambda: sim.rollout("pass")):
        with pytest.raises(InputError, match=rf"^\S*test_mistakes.py:{line} .*attribute 'stok' of State$"):
            play()


def test_an_unfinished_environment_is_told_what_it_lacks_as_the_manual_lists_it():
    class Unfinished(fashionsim.Environment):
        pass

    with pytest.raises(InputError, match="Unfinished") as caught:
        fashionsim.make(Unfinished)
    manual = (Path(__file__).parents[2] / "docs" / "engines.md").read_text()
    for name in (*fashionsim.Environment.__abstractmethods__, "action_type", "observation_type"):
        assert name in str(caught.value)
        assert f"`{name}" in manual


def test_a_parameter_may_be_called_tile():
    engine = build(params={"tile": Array()}, state={"stock": Array("products", observed=True, default=4)})
    sim = fashionsim.make_batch(engine, tile=3)
    assert sim.split(sim.reset()).stock.tolist() == [[4]] * sim.num_envs
    assert sim.params.tile.tolist() == [3]
