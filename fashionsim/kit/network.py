"""The default network that `train` fits for a kit engine, derived from its declared arrays.

An array belongs to the head of `products` if it has that dimension, or else to that of its first named one.
Each entry along its fixed dimensions is a feature or an output of its own. Over any other named dimension,
features are averaged and outputs are shared, so that one policy fits tasks of any size. The whole shop's
features, which every head sees, are the step, the parameters that have no head, and every observed array.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fashionsim.batch.batch import Batch
from fashionsim.batch.network import BoundNetwork
from fashionsim.kernels.kit_network import SHOP, NetworkParams, action_decoder, featurize, scaled
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.drivers import Rules
from fashionsim.kernels.runtime.layout import PRODUCTS, Array, declared
from fashionsim.kernels.runtime.network import Head, Network, blocks_of

WHOLE_SHOP = "whole shop"
"""A dimension of length 1, for the head of the actions that have no named dimension."""
_SIGMA, _LEARNING_RATE = 0.02, 0.01


class _Entry(NamedTuple):
    """One number of an array."""

    name: str
    """That of its feature or output."""
    column: int
    """Its place along the array's head."""


def _dimension_of(array: Array) -> str:
    named = [dim for dim in array.dims if isinstance(dim, str)]
    return PRODUCTS if PRODUCTS in named else next(iter(named), WHOLE_SHOP)


def _entries(field: str, array: Array, lengths: Mapping[str, int]) -> Iterator[_Entry]:
    dimension = _dimension_of(array)
    for index in itertools.product(*map(range, array.shape(lengths))):
        fixed = [str(at) for at, dim in zip(index, array.dims, strict=True) if not isinstance(dim, str)]
        column = 0 if dimension == WHOLE_SHOP else index[array.dims.index(dimension)]
        yield _Entry(f"{field}[{','.join(fixed)}]" if fixed else field, column)


def _names(arrays: Mapping[str, Array], dimension: str | None = None) -> tuple[str, ...]:
    """The features or outputs of the arrays that belong to `dimension`, or of all."""
    return tuple(
        entry.name
        for field, array in arrays.items()
        if dimension in (None, _dimension_of(array))
        for entry in _entries(field, array, {dim: 1 for dim in array.dims if isinstance(dim, str)})
    )


def _public(rules: Rules) -> dict[str, Array]:
    return {
        f"params.{field}": array
        for field, array in declared(rules.layout.public_params).items()
        if field != "horizon"
    }


@functools.cache
def default_network(rules: Rules) -> Network:
    observed, actions = declared(rules.layout.observation), declared(rules.layout.action)
    dimensions = sorted({*map(_dimension_of, actions.values())}, key=lambda name: (name != PRODUCTS, name))
    inputs = observed | _public(rules)
    heads = tuple(Head(each, _names(inputs, each), _names(actions, each)) for each in dimensions)
    others = {
        field: array for field, array in _public(rules).items() if _dimension_of(array) not in dimensions
    }
    return Network(rules, _names(observed | others), heads, featurize, action_decoder(rules.layout))


def bind_network(sim: Batch) -> BoundNetwork:
    network = default_network(sim.rules)
    tables = [_tables(network, sim, scenario) for scenario in range(len(sim.tasks))]
    return BoundNetwork(
        network, NetworkParams(*map(np.stack, zip(*tables, strict=True))), _SIGMA, _LEARNING_RATE
    )


def _tables(network: Network, sim: Batch, scenario: int) -> NetworkParams:
    layout, lengths, heads = sim.rules.layout, sim.sizes.lengths, network.heads
    columns = BLOCK * blocks_of(max(lengths[head.dimension] for head in heads))
    shop_constants = np.zeros(len(network.shop_features), np.float32)
    constants = np.zeros((len(heads), max(len(head.features) for head in heads), columns), np.float32)
    for field, array in _public(sim.rules).items():
        values = np.ravel(getattr(sim.params, field.removeprefix("params."))[scenario])
        for at, (head, feature, column), weight in _targets(network, field, array, lengths):
            row = shop_constants if head == SHOP else constants[head, :, column]
            row[feature] += weight * scaled(float(values[at]), _bound(array))

    terms, bounds, weights, first = [], [], [], 0
    for field, array in declared(layout.observation).items():
        for at, target, weight in _targets(network, field, array, lengths):
            terms.append((first + at, *target))
            bounds.append(sim.tasks[scenario].max_steps if field == "day" else _bound(array))
            weights.append(weight)
        first += math.prod(array.shape(lengths))

    numbers = {head.dimension: number for number, head in enumerate(heads)}
    sources = [
        (number := numbers[_dimension_of(array)], heads[number].outputs.index(entry.name), entry.column)
        for field, array in declared(layout.action).items()
        for entry in _entries(field, array, lengths)
    ]
    return NetworkParams(
        shop_constants,
        constants,
        np.array(terms),
        np.array(bounds, float),
        np.array(weights),
        np.array(sources),
    )


def _bound(array: Array) -> float:
    return 1.0 if array.dtype == np.bool_ else max(abs(array.low), abs(array.high)) or 1.0


def _targets(
    network: Network, field: str, array: Array, lengths: Mapping[str, int]
) -> Iterator[tuple[int, tuple[int, int, int], float]]:
    """Each entry's position, the head, feature and column that it adds to, and its weight in that mean."""
    pooled = math.prod(lengths[dim] for dim in array.dims if isinstance(dim, str))
    for at, entry in enumerate(_entries(field, array, lengths)):
        if entry.name in network.shop_features:
            yield at, (SHOP, network.shop_features.index(entry.name), 0), 1 / pooled
        for number, head in enumerate(network.heads):
            if entry.name in head.features:
                yield (
                    at,
                    (number, head.features.index(entry.name), entry.column),
                    lengths[head.dimension] / pooled,
                )
