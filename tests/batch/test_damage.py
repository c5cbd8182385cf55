"""A damaged snapshot raises `InputError` and changes nothing, and a sound one always restores."""

import dataclasses
import json
import random

import numpy as np
import pytest

from fashionsim import InputError, Snapshot
from fashionsim.core.tasks import BUNDLED, NUMERIC
from tests.batch.test_contract import TASKS, started


@pytest.fixture(params=TASKS, ids=lambda task: getattr(task, "name", task))
def sim(request):
    sim = started(request.param, 2)
    sim.rollout("heuristic", 3)
    return sim


def with_value(saved, column, value):
    arrays, (name, _, field) = (
        {name: each.copy() for name, each in saved.arrays.items()},
        column.partition("."),
    )
    (arrays[name][field] if field else arrays[name]).flat[-1] = value
    return dataclasses.replace(saved, arrays=arrays)


def float_columns(saved):
    for name, array in saved.arrays.items():
        for field in array.dtype.names or [None]:
            if array.size and (array[field] if field else array).dtype.kind == "f":
                yield f"{name}.{field}" if field else name


def test_an_impossible_value_is_named_and_changes_nothing(sim):
    saved, before = sim.snapshot(), sim.current_obs()
    wrong = [(column, value) for column in float_columns(saved) for value in (np.nan, -np.inf, 1e300)]
    wrong += [(column, -1) for column in sim._unsigned if saved.arrays[column.partition(".")[0]].size]
    wrong += [(f"clock.{field}", -1) for field in ("seed", "episode", "step", "scenario", "ending", "branch")]
    wrong += [("clock.step", sim.tasks[0].max_steps), ("clock.ending", 3), ("clock.key", 1)]
    for column, value in wrong:
        with pytest.raises(InputError, match=f"damaged: its {column} holds"):
            sim.restore(with_value(saved, column, value))
    np.testing.assert_array_equal(sim.current_obs(), before)


@pytest.mark.parametrize(("field", "value"), [("sku", 10**6), ("seller", 4), ("number", -7)])
def test_a_stores_order_that_points_nowhere_is_refused(field, value):
    sim = started("kirana", 1)
    sim.rollout("heuristic", 2)
    saved = sim.snapshot()
    assert saved.arrays["ledger"]["pending"][0]
    saved.arrays["orders"][field][0, 0] = value
    with pytest.raises(InputError, match="damaged"):
        sim.restore(saved)


@pytest.mark.parametrize("task", [name for name, engine in BUNDLED.items() if engine in NUMERIC])
def test_whatever_play_leads_to_restores(task):
    sim = started(task, 3, autoreset=False)
    for policy in ("random", "heuristic"):
        while not sim.done.all():
            sim.rollout(policy, 1 + sim.tasks[0].max_steps // 8)
            for each in (sim, sim.fork([0, 1], seed=5)):
                np.testing.assert_array_equal(each.clone().restore(each.snapshot()), each.current_obs())
        sim.reset()


def test_damaged_bytes_are_refused_unless_they_change_nothing(tmp_path):
    sim, path, dice = started("easy", 2), tmp_path / "saved.npz", random.Random(0)
    sim.rollout("heuristic", 3)
    expected, refused = sim.current_obs(), 0
    sim.snapshot().save(path)
    whole = path.read_bytes()
    for _ in range(600):
        at, cut = dice.randrange(len(whole)), dice.choice([1, 1, 1, 4, 64, len(whole)])
        path.write_bytes(
            whole[:at] + dice.randbytes(dice.choice([0, *[min(cut, 64)] * 5])) + whole[at + cut :]
        )
        try:
            np.testing.assert_array_equal(sim.restore(Snapshot.load(path)), expected)
        except InputError as error:
            refused += "\n" not in str(error)
    assert refused > 400


@pytest.mark.parametrize(
    "change",
    [{"tasks": [1]}, {"tasks": None}, {"digest": 5}, {"version": [2]}, {"version": 0}, "[" * 100_000],
    ids=lambda change: str(change)[:20],
)
def test_a_wrong_header_is_refused(change, tmp_path):
    sim, path = started("easy", 2), tmp_path / "saved.npz"
    sim.snapshot().save(path)
    with np.load(path) as archive:
        members = dict(archive)
    text = change if isinstance(change, str) else json.dumps(json.loads(str(members["header"])) | change)
    np.savez(path, **members | {"header": np.array(text)})
    with pytest.raises(InputError, match=r"saved\.npz"):
        Snapshot.load(path)
