"""What the retailer's network knows of each shop."""

import numpy as np

from fashionsim.batch import Batch
from fashionsim.batch.network import Wiring
from fashionsim.kernels.multichannel.arrays import Known, Params, Seen, State
from fashionsim.kernels.multichannel.features import Shop
from fashionsim.kernels.multichannel.network import NETWORK

_NOISE, _RATE = 0.04, 0.012
"""With half the noise, training can fail to find that prices are worth a day's action."""


def wiring_of(sim: Batch[Params, Known, State, Seen]) -> Wiring:
    tables = (*sim.params, sim.kernel_params.promotion_scale, sim.kernel_params.terms["stock_at_cost"])
    return Wiring(NETWORK, Shop._make(np.array(table, order="C") for table in tables), _NOISE, _RATE)
