"""The kernels of the flat interface: decoding a row of numbers from -1 to 1, and scaling observations."""

from collections.abc import Callable

import numpy as np

from fashionsim.kernels.runtime.arithmetic import least, most
from fashionsim.kernels.runtime.drivers import ACCEPTED, Queue, claim
from fashionsim.kernels.runtime.intrinsics import ArrayGroup, columns, fetch_next, row_of
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, kernel, stage
from fashionsim.kernels.runtime.simd import Lanes, maximum, minimum

PLAIN_LOOPS = False  # these are scalar, and gain from being vectorised
DEAD_ZONE = 0.5
"""An entry that changes or buys something does nothing this near 0, so noise leaves most alone."""
ROUNDING = 2.0**-20
"""Observations are float32, so this share of the cash or the storage is left unused."""
NOT_FINITE = 1
_ONE = np.float32(1.0)


@stage
def past_dead_zone(entry: Lanes) -> Lanes:
    """0 within the slack, rising to -1 or 1 at the ends. Takes a scalar too."""
    return (maximum(entry - DEAD_ZONE, 0.0) + minimum(entry + DEAD_ZONE, 0.0)) * (1.0 / (1.0 - DEAD_ZONE))


@stage
def _clip_row(flat: Features, clipped: Features) -> bool:
    """Copy a row, clipped to its range. Returns whether all of it was finite."""
    finite = True
    for at in range(len(flat)):
        value = flat[at]
        finite &= abs(value) < np.float32(np.inf)
        clipped[at] = most(least(value, _ONE), -_ONE)
    return finite


def build_decoder(engine: str, decode_row: Callable[..., None]) -> Callable[..., int]:
    """A kernel over all envs. `decode_row(tables, obs, clipped, action, workspace)` writes every entry."""

    def decode(
        queue: Queue,
        scratch: tuple[Features, Floats],
        scenario: Ints,
        tables: ArrayGroup,
        raw: Features,
        flat: Features,
        action: ArrayGroup,
    ) -> int:
        (clipped, workspace), status = scratch, ACCEPTED
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                fetch_next(flat[env], flat.shape[1])
                fetch_next(raw[env], raw.shape[1])
                if not _clip_row(flat[env], clipped):
                    status = NOT_FINITE
                decode_row(row_of(tables, scenario[env]), raw[env], clipped, row_of(action, env), workspace)
            start, stop = claim(queue)
        return status

    return kernel(decode, engine, decode_row.__name__)


def _scale(
    queue: Queue,
    scratch: object,
    scenario: Ints,
    factors: Features,
    extras: Features,
    limit: float,
    raw: Features,
    scaled: Features,
) -> int:
    """Each row times its scenario's `factors`, within `limit` of 0, and then its `extras`."""
    features, high, low = raw.shape[1], np.float32(limit), np.float32(-limit)
    start, stop = claim(queue)
    while start < stop:
        for env in range(start, stop):
            source, target, factor = raw[env], scaled[env], factors[scenario[env]]
            for column in range(features):
                target[column] = most(least(source[column] * factor[column], high), low)
            extra, rest = extras[scenario[env]], columns(target, features, (extras.shape[1],))
            for column in range(len(extra)):
                rest[column] = extra[column]
        start, stop = claim(queue)
    return ACCEPTED


scale = kernel(_scale, "flat", "scale")
