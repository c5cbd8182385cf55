"""What the history's network knows of each shop."""

import numpy as np

from fashionsim.batch import Batch
from fashionsim.batch.network import Wiring
from fashionsim.kernels.history.arrays import Known, Params, Seen, State
from fashionsim.kernels.history.features import Shop
from fashionsim.kernels.history.network import NETWORK
from fashionsim.kernels.history.peers import POOLS
from fashionsim.kernels.runtime.blocks import BLOCK, blocks_of


def wiring_of(sim: Batch[Params, Known, State, Seen]) -> Wiring:
    products = len(sim.products)
    pools = np.zeros((len(sim.tasks), len(POOLS), BLOCK * blocks_of(products)), np.int32)
    for pool, name in enumerate(POOLS):
        pools[:, pool, :products] = getattr(sim.params, name, 0)  # all products are of one shop
    return Wiring(NETWORK, Shop(pools), sigma=0.02, learning_rate=0.003)
