"""What an engine tells the adapters about its observation and its flat action."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch.core import Core
from fashionsim.kernels.runtime.intrinsics import ArrayGroup
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.runtime.layout import FeaturesT, ParamsT, PublicParamsT, StateT


class FlatActionSpec(NamedTuple):
    units: Floats
    """(scenarios, features): a typical size for each feature."""
    names: tuple[str, ...]
    decode: Callable[..., int]
    tables: ArrayGroup
    """What `decode` knows of each scenario: C-ordered arrays, of the same types for every task."""
    limits: Mapping[str, tuple[float, float]] = MappingProxyType({})
    """The range of a field of the structured action, where the table's would not do for a space."""


def feature_columns(sim: Core[ParamsT, PublicParamsT, StateT, FeaturesT]) -> FeaturesT:
    """`sim.split` of the column numbers."""
    numbers: NDArray[Any] = np.arange(sim.num_features)
    return sim.split(numbers)


def first_columns(sim: Core, record: np.dtype[Any]) -> NDArray[Any]:
    """For each scenario, a `record` of where each of its named features begins."""
    numbers, firsts = feature_columns(sim), np.zeros(len(sim.tasks), record)
    for name in record.names or ():
        columns = np.ravel(getattr(numbers, name))
        firsts[name] = columns[0] if columns.size else 0
    return firsts


def units_by_column(sim: Core, **units: ArrayLike) -> Floats:
    """Lay out units given by feature name, each a number or an array with the scenario axis first.

    A feature that is left out, or whose unit is not positive, has the unit 1.
    """
    numbers, table = feature_columns(sim), np.ones((len(sim.tasks), sim.num_features))
    for name, unit in units.items():
        columns = np.asarray(getattr(numbers, name))
        table[:, columns] = np.reshape(unit, np.shape(unit) + (1,) * (1 + columns.ndim - np.ndim(unit)))
    return np.where(table > 0, table, 1.0)
