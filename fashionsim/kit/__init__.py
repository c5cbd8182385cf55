"""Builds an engine from declared arrays and one step function. docs/engines.md walks through an example."""

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.drivers import BANKRUPT, CLOCK
from fashionsim.kernels.runtime.jit import Floats, Ints, Record, stage
from fashionsim.kernels.runtime.layout import Array
from fashionsim.kit.engine import build_engine

__all__ = ["BANKRUPT", "CLOCK", "Array", "Floats", "Ints", "Record", "build_engine", "luck", "stage"]
