"""An engine's network on one batch: its buffers, and the calls into its kernels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fashionsim.batch.arrays import BatchAction, zeros
from fashionsim.batch.core import Core
from fashionsim.kernels.runtime.intrinsics import ArrayGroup
from fashionsim.kernels.runtime.jit import Features, Ints
from fashionsim.kernels.runtime.network import (
    BLOCK,
    HIDDEN,
    Network,
    NetworkBuffers,
    blocks_of,
    network_kernels,
)


class BoundNetwork(NamedTuple):
    """What `sim.network()` gives. `weights` are (1 or envs, 1 or blocks of products, weights), in float32."""

    network: Network
    tables: ArrayGroup
    """What its stages know of each scenario: a named tuple of C-ordered arrays, scenario axis first."""
    sigma: float = 0.03
    """The standard deviation of the perturbations from which training estimates the gradient."""
    learning_rate: float = 0.01
    """In the first generation."""

    def allocate(self, lengths: Mapping[str, int], obs: int, *envs: int) -> NetworkBuffers:
        network, heads = self.network, self.network.heads
        sizes = np.array([(lengths[head.dimension], len(head.features), len(head.dials)) for head in heads])
        count, features, dials = sizes.max(axis=0).tolist()
        columns, shop = BLOCK * blocks_of(count), len(network.shop_features)
        return NetworkBuffers(
            shop_features=zeros((*envs, shop), np.float32),
            features=zeros((*envs, len(heads), features, columns), np.float32),
            allowed=zeros((*envs, len(heads), dials, columns), np.float32),
            dials=zeros((*envs, len(heads), dials, columns), np.float32),
            scratch=zeros((*envs, network.scratch_rows, columns)),
            obs=zeros((*envs, 0 if network.reads_state else obs), np.float32),
            inputs=zeros((*envs, 1 + shop + features + HIDDEN, BLOCK), np.float32),
            input_sums=zeros((*envs, len(heads), 1 + shop + features, BLOCK), np.float32),
            allowed_sums=zeros((*envs, len(heads), dials, BLOCK), np.float32),
            sizes=np.tile(sizes, (*envs, 1, 1)),
        )

    def allocate_for_threads(self, sim: Core, threads: int) -> list[NetworkBuffers]:
        """One for each thread that has an env to play."""
        return [self.allocate(sim.sizes.lengths, sim.num_features) for _ in range(min(threads, sim.num_envs))]

    def play(self, sim: Core, weights: Features, until: Ints, threads: int) -> list[NetworkBuffers]:
        """Step each env until it has taken so many steps, or is done. Returns the slates that were used."""
        kernel, slates = network_kernels(self.network).rollout, self.allocate_for_threads(sim, threads)
        sim.launch_rollout(kernel, (self.tables, weights), until, [(slate,) for slate in slates])
        return slates

    def act(self, sim: Core, weights: Features, slates: list[NetworkBuffers], action: BatchAction) -> None:
        """Fill a cleared action."""
        kernel, arrays = network_kernels(self.network).act, sim.arrays_of(action)
        with sim.lock:
            buffers = list(zip(sim.scratches, slates, strict=False))
            sim.launch(kernel, sim.params, (self.tables, weights), arrays, buffers=buffers)

    def featurize(self, sim: Core, slates: NetworkBuffers) -> None:
        """Write each env's features on its row of `slates`."""
        sim.launch(network_kernels(self.network).featurize, sim.params, self.tables, slates)

    def decode_action(self, sim: Core, slates: NetworkBuffers, action: BatchAction) -> None:
        """Overwrite the action by the dials on `slates`, which `featurize` has filled since the last step."""
        kernel = network_kernels(self.network).decode_action
        sim.launch(kernel, sim.params, self.tables, slates, sim.arrays_of(action))
