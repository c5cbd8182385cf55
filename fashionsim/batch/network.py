"""An engine's network on one batch: its buffers, and the calls into its kernels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fashionsim.batch.arrays import BatchAction, zeros
from fashionsim.batch.core import Core
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.intrinsics import ArrayGroup
from fashionsim.kernels.runtime.jit import Features, Ints
from fashionsim.kernels.runtime.network import (
    HIDDEN,
    Network,
    NetworkBuffers,
    ProductTables,
    blocks_of,
    network_kernels,
)


class BoundNetwork(NamedTuple):
    """An engine's neural network with the constants of one batch's tasks, as `sim.network()` gives it.

    Its methods take `weights` in float32, of shape (1 or envs, 1 or blocks of products, weights).
    """

    network: Network
    tables: ArrayGroup
    """What its stages know of each scenario: a named tuple of C-ordered arrays, scenario axis first."""
    sigma: float = 0.03
    """The standard deviation of the perturbations from which training estimates the gradient."""
    learning_rate: float = 0.01
    """The learning rate of the first generation."""

    def allocate(self, lengths: Mapping[str, int], obs: int, *envs: int) -> NetworkBuffers:
        network, heads = self.network, self.network.heads
        sizes = np.array([(lengths[head.dimension], len(head.features), len(head.outputs)) for head in heads])
        count, features, outputs = sizes.max(axis=0).tolist()
        columns, shop = BLOCK * blocks_of(count), len(network.shop_features)
        return NetworkBuffers(
            shop_features=zeros((*envs, shop), np.float32),
            features=zeros((*envs, len(heads), features, columns), np.float32),
            allowed=zeros((*envs, len(heads), outputs, columns), np.float32),
            outputs=zeros((*envs, len(heads), outputs, columns), np.float32),
            scratch=zeros((*envs, network.scratch_rows, columns)),
            obs=zeros((*envs, 0 if network.reads_state else obs), np.float32),
            inputs=zeros((*envs, 1 + shop + features + HIDDEN, BLOCK), np.float32),
            input_numbers=zeros((*envs, 1 + shop + features + HIDDEN), np.int64),
            input_sums=zeros((*envs, len(heads), 1 + shop + features, BLOCK), np.float32),
            allowed_sums=zeros((*envs, len(heads), outputs, BLOCK), np.float32),
            sizes=np.tile(sizes, (*envs, 1, 1)),
        )

    def allocate_for_threads(self, sim: Core, threads: int) -> list[NetworkBuffers]:
        """Buffers for each thread that has an env to play."""
        return [self.allocate(sim.sizes.lengths, sim.num_features) for _ in range(min(threads, sim.num_envs))]

    def play(self, sim: Core, weights: Features, until: Ints, threads: int) -> list[NetworkBuffers]:
        """Step each env until it has taken so many steps, or is done. Returns each thread's buffers."""
        kernel, used = network_kernels(self.network).rollout, self.allocate_for_threads(sim, threads)
        sim.launch_rollout(kernel, (self.tables, weights), until, [(buffers,) for buffers in used])
        return used

    def act(self, sim: Core, weights: Features, by_thread: list[NetworkBuffers], action: BatchAction) -> None:
        """Fill a cleared action."""
        kernel, arrays = network_kernels(self.network).act, sim.arrays_of(action)
        with sim.lock:
            buffers = list(zip(sim.scratches, by_thread, strict=False))
            sim.launch(kernel, sim.params, (self.tables, weights), arrays, buffers=buffers)

    def featurize(self, sim: Core, buffers: NetworkBuffers, out: ProductTables | None = None) -> None:
        """Write each env's features on its row of `buffers`, and from there into `out`.

        If the network reads the state, a row of `buffers` for each thread is enough.
        """
        kernel = network_kernels(self.network).featurize
        sim.launch(kernel, sim.params, self.tables, buffers, out or self.product_tables(sim, 0))

    def decode_action(
        self,
        sim: Core,
        buffers: NetworkBuffers,
        action: BatchAction,
        outputs: tuple[Features, ...] | None = None,
    ) -> None:
        """Overwrite the action by each head's (envs, products, outputs), or else by the buffers' outputs.

        `featurize` must have filled the buffers since the last step.
        """
        kernel, given = (
            network_kernels(self.network).decode_action,
            outputs or self.product_tables(sim, 0).features,
        )
        sim.launch(kernel, sim.params, self.tables, buffers, given, sim.arrays_of(action))

    def product_tables(self, sim: Core, envs: int) -> ProductTables:
        heads = [(sim.sizes.lengths[head.dimension], head) for head in self.network.heads]
        return ProductTables(
            np.empty((envs, len(self.network.shop_features)), np.float32),
            tuple(np.empty((envs, rows, len(head.features)), np.float32) for rows, head in heads),
            tuple(np.empty((envs, rows, len(head.outputs)), np.int8) for rows, head in heads),
        )
