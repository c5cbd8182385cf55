"""An engine from a table of arrays and a day's rules. docs/engines.md walks through one."""

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.drivers import BANKRUPT, CLOCK
from fashionsim.kernels.runtime.jit import Floats, Ints, Record, stage
from fashionsim.kernels.runtime.layout import Array
from fashionsim.kit.engine import build_engine

__all__ = ["BANKRUPT", "CLOCK", "Array", "Floats", "Ints", "Record", "build_engine", "luck", "stage"]
