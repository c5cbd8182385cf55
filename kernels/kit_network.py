"""The stages of the default network of a kit engine. `fashionsim.kit.network` builds their tables.

An author's bounds usually lie far above the typical value, so features and actions are both on a square-root
scale, which gives small values more of the range. On it, a quantile of a count is about linear in its mean.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.kernels.runtime.jit import Features, Floats, Ints, stage
from fashionsim.kernels.runtime.kit import range_of
from fashionsim.kernels.runtime.layout import Layout, declared, written
from fashionsim.kernels.runtime.network import NetworkBuffers

SHOP = -1
"""In place of a head's number, for a feature of the whole shop."""
_FEW_CHOICES = 10
"""A flag or a small choice is on a linear scale, so that small perturbations of an output can change it."""


class NetworkParams(NamedTuple):
    """One scenario's tables. A feature is the mean of its terms, each of which is one observed number."""

    shop_constants: Features  # (shop features,) those that come from parameters, and 0 for the rest
    constants: Features  # (heads, features, columns) likewise
    terms: Ints  # (terms, 4): the observation's column, and the head, feature and column that it adds to
    term_bounds: Floats  # (terms,)
    term_weights: Floats  # (terms,)
    sources: Ints  # (the action's entries, 3): the head, output and column that set each


@stage
def scaled(value: float, bound: float) -> float:
    """From -1 at 0 to 1 at `bound`, or on a logarithmic scale if that is infinite."""
    if math.isnan(value):
        return 0.0
    size = min(abs(value), 1e30)
    if math.isinf(bound):
        return math.copysign(math.log1p(size), value)
    return 2.0 * math.copysign(math.sqrt(size / bound), value) - 1.0


@stage
def featurize(obs: object, params: NetworkParams, buffers: NetworkBuffers) -> None:
    for at in range(params.shop_constants.size):
        buffers.shop_features[at] = params.shop_constants[at]
    for at in range(params.constants.size):
        buffers.features.flat[at] = params.constants.flat[at]
    buffers.allowed.fill(1.0)
    for at in range(len(params.terms)):
        term = params.terms[at]
        value = params.term_weights[at] * scaled(float(buffers.obs[term[0]]), params.term_bounds[at])
        if term[1] == SHOP:
            buffers.shop_features[term[2]] += value
        else:
            buffers.features[term[1], term[2], term[3]] += value


def action_decoder(layout: Layout) -> Callable[..., None]:
    """The stage that sets every entry of the action from its output, within the entry's range."""
    lines = ["at = 0"]
    for name, array in declared(layout.action).items():
        low, high = map(float, range_of(array))
        whole = array.dtype.kind != "f"
        lines.append(
            f"at = decode(action.{name}, params.sources, buffers.outputs, at, {low!r}, {high!r}, {whole})"
        )
    return written("decode_action", "obs, params, buffers, action", lines, decode=_decode)


@stage
def _decode(
    entries: NDArray[Any], sources: Ints, outputs: Features, first: int, low: float, high: float, whole: bool
) -> int:
    linear = low < 0.0 or (whole and high - low <= _FEW_CHOICES)
    for at in range(entries.size):
        source = sources[first + at]
        share = (float(outputs[source[0], source[1], source[2]]) + 1.0) / 2.0
        value = low + (share if linear else share * share) * (high - low)
        entries.flat[at] = min(np.floor(value + 0.5) if whole else value, high)
    return first + entries.size
