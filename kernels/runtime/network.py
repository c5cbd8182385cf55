"""A small policy network that all of a shop's products share, and the loops in which it acts.

Each head has one layer of `HIDDEN` ReLUs, and its outputs weigh both those and the inputs. The inputs are a
bias, the shop's features and then the product's own. A head's weights are (inputs, HIDDEN) and then
(outputs, inputs + HIDDEN), and the heads' weights follow one another in one row.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from fashionsim.kernels.runtime.blocks import (
    BLOCK,
    SQUARE,
    Block,
    add_weighted,
    clip_block,
    fill_block,
    is_nonzero,
    load_block,
    store_block,
    transpose_square,
)
from fashionsim.kernels.runtime.drivers import ACCEPTED, RUNNING, Queue, Rules, claim
from fashionsim.kernels.runtime.intrinsics import ArrayGroup, columns, index, prefetch, row_of
from fashionsim.kernels.runtime.jit import HAS_AVX512, Features, Floats, Ints, kernel, stage
from fashionsim.kernels.runtime.layout import ActionT, ParamsT, PublicParamsT, ScratchT, StateT
from fashionsim.kernels.runtime.rollouts import EnvView, env_view, observer, policy_loop
from fashionsim.kernels.runtime.simd import Lanes, store_part

HIDDEN = 16
FEATURE_LIMIT = 4.0
_TINY = 1e-30

ViewT = TypeVar("ViewT", default=Any)
TablesT = TypeVar("TablesT", bound=ArrayGroup, default=Any)
_Four = tuple[Block, Block, Block, Block]


def blocks_of(count: int) -> int:
    return -(-count // BLOCK)


class Head(NamedTuple):
    """One network, shared by everything along a dimension of the engine's, such as `products`."""

    dimension: str
    features: tuple[str, ...]
    outputs: tuple[str, ...]
    """The names of its outputs."""


class NetworkBuffers(NamedTuple):
    """The working arrays for one env. A head has a column for each product or topic, padded to a block."""

    shop_features: Features  # (shop features,)
    features: Features  # (heads, features, columns)
    allowed: Features  # (heads, outputs, columns): 1 where the output can do anything now, else 0
    outputs: Features  # (heads, outputs, columns), from -1 to 1
    scratch: Floats  # (scratch rows, columns): the engine's own
    obs: Features  # (features,), for an engine that reads it
    inputs: Features  # (inputs + HIDDEN, BLOCK): a block's inputs, and then its ReLUs
    input_numbers: Ints  # (inputs + HIDDEN,): the rows of `inputs` that are not all 0
    input_sums: Features  # (heads, inputs, BLOCK): over every step, so training knows which weights matter
    allowed_sums: Features  # (heads, outputs, BLOCK): the same for `allowed`
    sizes: Ints  # (heads, 3): columns in use, features and outputs


class ProductTables(NamedTuple):
    """Features for a learner that brings its own network: env first, and a row for each product."""

    shop_features: Features  # (envs, shop features)
    features: tuple[Features, ...]  # for each head, (envs, products, features)
    allowed: tuple[NDArray[np.int8], ...]  # for each head, (envs, products, outputs)


@stage
def _always(obs: object, tables: object) -> bool:
    return True


@dataclass(frozen=True, eq=False)
class Network(Generic[ViewT, TablesT, ActionT]):
    """What an engine tells the network. Policy files name features and outputs, so a name keeps its meaning.

    Each stage takes `sim.split` of the env's observation, or with `reads_state` its `EnvView`, and then its
    scenario's row of the tables that `sim.network()` gives. Without `reads_state`, what the first stage
    leaves in the buffers lasts until the second.
    """

    rules: Rules[Any, Any, ActionT]
    shop_features: tuple[str, ...]
    heads: tuple[Head, ...]
    """`products` comes first."""
    featurize: Callable[[ViewT, TablesT, NetworkBuffers], None]
    """Write every feature, free of units and about 1 in size, and `allowed`."""
    decode_action: Callable[[ViewT, TablesT, NetworkBuffers, ActionT], None]
    """Decode the outputs into a cleared action, always legally. Outputs of 0 are a sensible rule."""
    scratch_rows: int = 0
    reads_state: bool = False
    can_act: Callable[[ViewT, TablesT], bool] = _always
    """If not, the network is skipped and the action passes."""

    def inputs(self, head: Head) -> tuple[str, ...]:
        return ("bias", *(f"shop.{name}" for name in self.shop_features), *head.features)


@stage
def contrast(one: Lanes, other: Lanes) -> Lanes:
    """From -1 to 1, as the first of two amounts goes from nothing to all of their sum."""
    return (one - other) / (one + other + _TINY)


@stage
def share(one: Lanes, other: Lanes) -> Lanes:
    """The first amount's share of the sum, from 0 to 1."""
    return one / (one + other + _TINY)


@stage
def output_factor(output: Lanes) -> Lanes:
    """An output as a factor, from 0.16 to 2.56."""
    return (1.0 + 0.6 * output) * (1.0 + 0.6 * output)


@stage
def store_features(features: Features, first: int, at: int, values: tuple[Lanes, ...]) -> None:
    """Write a run of features, from row `first`, for the lanes from column `at`."""
    for place, value in enumerate(values):
        store_part(features[first + place], at, value)


@stage
def store_column(features: Features, first: int, column: int, values: tuple[float, ...]) -> None:
    """Write a run of features, from row `first`, for one column."""
    for place, value in enumerate(values):
        features[first + place, column] = value


@stage
def forward(weights: Features, buffers: NetworkBuffers) -> None:
    """Set the outputs. `weights` has one row for all products, or a row for each block of them."""
    first = 0
    for head in range(len(buffers.sizes)):
        count, outputs = buffers.sizes[head, 0], buffers.sizes[head, 2]
        width = 1 + len(buffers.shop_features) + buffers.sizes[head, 1]
        for at in range(0, count, BLOCK):
            row, used = weights[min(at // BLOCK, len(weights) - 1)], _collect_inputs(buffers, head, at)
            _hidden_layer(columns(row, first, (width, HIDDEN)), buffers, used)
            last_layer = columns(row, first + width * HIDDEN, (outputs, width + HIDDEN))
            _output_layer(last_layer, buffers, used + HIDDEN, head, at)
        first += width * HIDDEN + outputs * (width + HIDDEN)


@stage
def _collect_inputs(buffers: NetworkBuffers, head: int, at: int) -> int:
    """Returns how many are not all 0. In most shops a third are, and leaving those out changes no sum."""
    shared, features, sums = 1 + len(buffers.shop_features), buffers.features[head], buffers.input_sums[head]
    used = _append_input(buffers, sums, 0, 0, fill_block(1.0))
    for number in range(1, shared):
        used = _append_input(
            buffers, sums, used, number, fill_block(buffers.shop_features[index(number - 1)])
        )
    for feature in range(buffers.sizes[head, 1]):
        values = load_block(features, feature * features.shape[1] + at)
        used = _append_input(buffers, sums, used, shared + feature, values)
    return used


@stage
def _append_input(buffers: NetworkBuffers, sums: Features, used: int, number: int, values: Block) -> int:
    clipped = clip_block(values, -FEATURE_LIMIT, FEATURE_LIMIT)
    _accumulate(sums, number, clipped)
    store_block(buffers.inputs, number * BLOCK, clipped)
    buffers.input_numbers[index(used)] = number
    return used + is_nonzero(clipped)


@stage
def _accumulate(sums: Features, row: int, values: Block) -> None:
    store_block(sums, row * BLOCK, add_weighted(1.0, values, load_block(sums, row * BLOCK)))


@stage
def _hidden_layer(layer: Features, buffers: NetworkBuffers, used: int) -> None:
    """Append the ReLUs to the inputs, as many at a time as have room for their sums in registers."""
    none, at_once = fill_block(0.0), 8 if HAS_AVX512 else 4
    for unit in range(0, HIDDEN, at_once):
        low = high = (none, none, none, none)
        for number in buffers.input_numbers[:used]:
            values = load_block(buffers.inputs, number * BLOCK)
            weights = columns(layer[index(number)], unit, (at_once,))
            low = _add_four((weights[0], weights[1], weights[2], weights[3]), values, low)
            if HAS_AVX512:
                high = _add_four((weights[4], weights[5], weights[6], weights[7]), values, high)
        _store_relus(buffers.inputs, len(layer) + unit, low)
        if HAS_AVX512:
            _store_relus(buffers.inputs, len(layer) + unit + 4, high)
    for unit in range(HIDDEN):
        buffers.input_numbers[index(used + unit)] = len(layer) + unit


@stage
def _store_relus(inputs: Features, row: int, sums: _Four) -> None:
    store_block(inputs, row * BLOCK, clip_block(sums[0], 0.0, np.inf))
    store_block(inputs, (row + 1) * BLOCK, clip_block(sums[1], 0.0, np.inf))
    store_block(inputs, (row + 2) * BLOCK, clip_block(sums[2], 0.0, np.inf))
    store_block(inputs, (row + 3) * BLOCK, clip_block(sums[3], 0.0, np.inf))


@stage
def _output_layer(layer: Features, buffers: NetworkBuffers, used: int, head: int, at: int) -> None:
    """Four outputs at a time, since each sum has to wait for its own last term."""
    none, last = fill_block(0.0), len(layer) - 1
    for first in range(0, len(layer), 4):
        one, two = layer[first], layer[min(first + 1, last)]
        three, four = layer[min(first + 2, last)], layer[min(first + 3, last)]
        sums = (none, none, none, none)
        for number in buffers.input_numbers[:used]:
            values, place = load_block(buffers.inputs, number * BLOCK), np.uint64(number)
            sums = _add_four((one[place], two[place], three[place], four[place]), values, sums)
        for output in range(first, min(first + 4, len(layer))):
            store_block(buffers.outputs[head, output], at, clip_block(sums[output - first], -1.0, 1.0))
            _accumulate(buffers.allowed_sums[head], output, load_block(buffers.allowed[head, output], at))


@stage
def _add_four(weights: tuple[float, float, float, float], values: Block, sums: _Four) -> _Four:
    return (
        add_weighted(weights[0], values, sums[0]),
        add_weighted(weights[1], values, sums[1]),
        add_weighted(weights[2], values, sums[2]),
        add_weighted(weights[3], values, sums[3]),
    )


@stage
def _export(buffers: NetworkBuffers, out: ProductTables, env: int) -> None:
    """Copy an env's features to a learner's tables, clipped as the network itself takes them."""
    for feature in range(len(buffers.shop_features)):
        out.shop_features[env, feature] = min(
            max(buffers.shop_features[feature], -FEATURE_LIMIT), FEATURE_LIMIT
        )
    for head in range(len(buffers.sizes)):
        features, allowed = out.features[head][env], out.allowed[head][env]
        # The last square overlaps the one before it, since a whole square is the faster to write.
        last = max(features.shape[1] - SQUARE, 0)
        for column in range(0, len(features), SQUARE):
            for entry in range(column * features.shape[1], (column + SQUARE) * features.shape[1], BLOCK):
                prefetch(features, (features.size + entry) * features.itemsize)
            for row in range(0, features.shape[1], SQUARE):
                transpose_square(buffers.features[head], min(row, last), column, FEATURE_LIMIT, features)
        for output in range(allowed.shape[1]):
            flags, target = buffers.allowed[head, output], allowed[:, output]
            for column in range(len(target)):
                target[column] = flags[column]


@stage
def _import(outputs: tuple[Features, ...], env: int, buffers: NetworkBuffers) -> None:
    """Copy in a learner's outputs for an env, clipped to their range."""
    for head in range(len(buffers.sizes)):
        given = outputs[head][env]
        for output in range(given.shape[1]):
            row, source = buffers.outputs[head, output], given[:, output]
            for column in range(len(source)):
                row[column] = source[column]
            for at in range(0, len(given), BLOCK):
                store_block(row, at, clip_block(load_block(row, at), -1.0, 1.0))


_PolicyArgs = tuple[ArrayGroup, Features]
"""The network's tables and its weights, which are (1 or envs, 1 or blocks, weights)."""


class NetworkKernels(NamedTuple):
    """Each takes `(queue, thread_buffers, params, state, tiles, public_params, ...)`.

    In the first two, a thread's buffers begin with its scratch and end with its `NetworkBuffers`. The others
    take `NetworkBuffers` with a row for each env or, with `reads_state`, for each thread.
    """

    rollout: Callable[..., int]
    """`(tables, weights), until, statuses`: play to the end."""
    act: Callable[..., int]
    """`(tables, weights), action`: fill a cleared action."""
    featurize: Callable[..., int]
    """`tables, buffers, out`: write each env's features into the `ProductTables`, unless those are empty."""
    decode_action: Callable[..., int]
    """`tables, buffers, outputs, action`: decode each head's outputs, or if those are empty the buffers'."""


@functools.cache
def network_kernels(network: Network) -> NetworkKernels:
    rules, write_features, decode, can_act = (
        network.rules,
        network.featurize,
        network.decode_action,
        network.can_act,
    )
    refresh, network_input = _input_stages(network)
    clear = rules.layout.clear

    @stage
    def choose(
        view: EnvView,
        public_params: PublicParamsT,
        thread: Any,
        policy_args: _PolicyArgs,
        env: int,
        action: ActionT,
    ) -> None:
        scratch, buffers, (tables, weights) = thread[0], thread[-1], policy_args
        refresh(view, scratch, buffers.obs)
        obs, table = network_input(view, public_params, buffers), row_of(tables, view.scenario)
        if can_act(obs, table):
            write_features(obs, table, buffers)
            forward(weights[min(env, len(weights) - 1)], buffers)
            decode(obs, table, buffers, action)

    def act(
        queue: Queue,
        thread: tuple[ScratchT, NetworkBuffers],
        params: ParamsT,
        state: StateT,
        tiles: int,
        public_params: PublicParamsT,
        policy_args: _PolicyArgs,
        action: ActionT,
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                view = env_view(params, state, tiles, env, True)
                if state.clock[view.state_row].ending == RUNNING:
                    choose(
                        view,
                        row_of(public_params, view.scenario),
                        thread,
                        policy_args,
                        env,
                        row_of(action, env),
                    )
            start, stop = claim(queue)
        return ACCEPTED

    def featurize(
        queue: Queue,
        scratch: ScratchT,
        params: ParamsT,
        state: StateT,
        tiles: int,
        public_params: PublicParamsT,
        tables: ArrayGroup,
        all_buffers: NetworkBuffers,
        out: ProductTables,
    ) -> int:
        by_env, (start, stop) = len(all_buffers.sizes) * tiles == len(state.clock), claim(queue)
        while start < stop:
            for env in range(start, stop):
                view, buffers = (
                    env_view(params, state, tiles, env, True),
                    row_of(all_buffers, env if by_env else queue[1]),
                )
                refresh(view, scratch, buffers.obs)
                obs = network_input(view, row_of(public_params, view.scenario), buffers)
                write_features(obs, row_of(tables, view.scenario), buffers)
                if len(out.shop_features):
                    _export(buffers, out, env)
            start, stop = claim(queue)
        return ACCEPTED

    def decode_action(
        queue: Queue,
        scratch: ScratchT,
        params: ParamsT,
        state: StateT,
        tiles: int,
        public_params: PublicParamsT,
        tables: ArrayGroup,
        all_buffers: NetworkBuffers,
        outputs: tuple[Features, ...],
        action: ActionT,
    ) -> int:
        by_env, (start, stop) = len(all_buffers.sizes) * tiles == len(state.clock), claim(queue)
        while start < stop:
            for env in range(start, stop):
                view, buffers = (
                    env_view(params, state, tiles, env, True),
                    row_of(all_buffers, env if by_env else queue[1]),
                )
                obs = network_input(view, row_of(public_params, view.scenario), buffers)
                table, env_action = row_of(tables, view.scenario), row_of(action, env)
                clear(env_action)
                if state.clock[view.state_row].ending == RUNNING and can_act(obs, table):
                    if len(outputs[0]):
                        _import(outputs, env, buffers)
                    decode(obs, table, buffers, env_action)
            start, stop = claim(queue)
        return ACCEPTED

    loops: tuple[Callable[..., int], ...] = policy_loop(rules, choose), act, featurize, decode_action
    return NetworkKernels(*(kernel(loop, rules.engine, f"network.{loop.__name__}") for loop in loops))


def _input_stages(network: Network) -> tuple[Callable[..., None], Callable[..., object]]:
    """A stage that brings the buffers' observation up to date, and one that gives what the network reads."""
    split = network.rules.layout.split

    @stage
    def observation(view: EnvView, public_params: PublicParamsT, buffers: NetworkBuffers) -> object:
        return split(public_params, buffers.obs)

    return (
        (_skip_observation, _whole_state) if network.reads_state else (observer(network.rules), observation)
    )


@stage
def _skip_observation(view: EnvView, scratch: ScratchT, obs: Features) -> None:
    pass


@stage
def _whole_state(view: EnvView, public_params: PublicParamsT, buffers: NetworkBuffers) -> EnvView:
    return view
