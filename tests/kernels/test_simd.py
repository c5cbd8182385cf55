"""The compiled forms of the vector primitives, against NumPy."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from fashionsim.kernels.runtime import arithmetic, blocks, simd
from fashionsim.kernels.runtime.intrinsics import bit_count
from fashionsim.kernels.runtime.jit import stage
from tests.history.shops import on_disk, random_shop


def over_lanes(function):
    @numba.njit
    def apply(values, out):
        for at in range(0, len(values), simd.LANES):
            simd.store_part(out, at, function(simd.load_part(values, at)))
        return out

    return apply


def last_digits_off(found, expected):
    return (np.abs(found - expected) / np.spacing(np.abs(expected))).max()


def test_the_exponential_is_right_to_its_last_digits_and_at_its_ends():
    exp, dice = over_lanes(arithmetic.exp), np.random.default_rng(0)
    values = np.concatenate([dice.uniform(-745, 709, 50_000), dice.normal(0, 1, 50_000)])
    assert last_digits_off(exp(values, np.empty_like(values)), np.exp(values)) <= 4
    ends = np.array([0.0, -800.0, -np.inf, 710.0, np.inf])
    assert exp(ends, np.empty(5)).tolist() == [1.0, 0.0, 0.0, np.inf, np.inf]


def test_the_logarithm_is_right_to_its_last_digits():
    log, dice = over_lanes(arithmetic.log), np.random.default_rng(0)
    values = np.concatenate([10 ** dice.uniform(-307, 308, 50_000), 1 + 10 ** dice.uniform(-16, 1, 50_000)])
    assert last_digits_off(log(values, np.empty_like(values)), np.log(values)) <= 4


@pytest.mark.parametrize(("source", "target"), [(np.int32, np.float32), (np.float64, np.int32)])
def test_a_row_that_is_not_padded_is_read_and_written_only_to_its_end(source, target):
    copy = over_lanes(simd.floor)
    for length in (1, 7, 8, 9, 21):
        values, out = (np.arange(24) * -1.5).astype(source), np.full(24, 99, target)
        copy(values[:length], out[:length])
        assert out.tolist() == [*np.floor(values[:length]), *[99] * (24 - length)]


def test_picking_and_counting():
    @numba.njit
    def picked(table, places, out):
        found = simd.pick(table, simd.load_part(places, 0))
        simd.store_lanes(out, 0, found)
        return simd.any_lane(found >= 30.0), bit_count(simd.filled_bits(places, 0))

    table, out = np.arange(5) * 10.0, np.empty(8)
    assert picked(table, np.array([2, 0, 3], np.int32), out) == (True, 2)
    assert out.tolist() == [20, 0, 30, 0, 0, 0, 0, 0]
    assert picked(table, np.array([2, 1, 2], np.int32), out) == (False, 3)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_column_of_chosen_rows(kind):
    @numba.njit
    def read(table, rows, out):
        simd.store_lanes(out, 0, simd.column(table, simd.load_lanes(rows, 0), 2))
        return out

    table, rows = np.arange(12, dtype=kind).reshape(4, 3), np.array([3.0, 0, 0, 1, 2, 3, 3, 1])
    assert read(table, rows, np.empty(8)).tolist() == [11, 2, 2, 5, 8, 11, 11, 5]


def test_transposing_by_squares_clips_and_writes_nothing_outside_the_target():
    @numba.njit
    def transpose(source, target):
        for column in range(0, len(target), blocks.SQUARE):
            for row in range(0, target.shape[1], blocks.SQUARE):
                blocks.transpose_square(source, row, column, 1.5, target)

    for rows, columns in (1, 1), (16, 16), (17, 33), (45, 200):
        source = np.random.default_rng(0).normal(size=(rows, columns + 15)).astype(np.float32)
        targets = np.full((3, columns, rows), 9, np.float32)
        transpose(source, targets[1])
        assert (targets[1] == source[:, :columns].T.clip(-1.5, 1.5)).all()
        assert (targets[[0, 2]] == 9).all()


def test_single_lanes_round_as_float32_does():
    @stage
    def curve(values):
        narrow = simd.single(values)
        return simd.double(simd.where(narrow > 2.0, simd.sqrt(narrow) / 3.0, 0.1) + narrow * 0.7)

    values = np.random.default_rng(0).uniform(0, 9, 99)
    found = over_lanes(curve)(values, np.empty(99))
    narrow = values.astype(np.float32)
    assert found.tolist() == (np.where(narrow > 2, np.sqrt(narrow) / 3, 0.1) + narrow * 0.7).tolist()


PLAY = """
import sys, fashionsim
from fashionsim.kernels.runtime.wide import WIDTH
sim = fashionsim.make_batch(sys.argv[1], split="test")
sim.reset()
print(WIDTH, sim.rollout("learned", 2)["profit"].tolist(), sim.current_obs().tolist())
print([figure.tolist() for figure in sim.rollout("cover:3").values()])
"""


def test_a_history_plays_alike_with_and_without_avx512():
    """With the JIT off, any machine can follow either processor's loops."""

    def played(features):
        variables = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CPU_FEATURES": features}
        command = [sys.executable, "-c", PLAY, folder]
        return subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout.split(
            b" ", 1
        )

    with on_disk(random_shop(2, 37, periods=20, played=4)) as folder:
        wide, narrow = played("+avx512f"), played("-avx512f")
    assert (wide[0], narrow[0]) == (b"16", b"8")
    assert wide[1] == narrow[1]
