"""A small network that all of a shop's products share, and what an engine tells it.

Each head has one layer of `HIDDEN` ReLUs, and its dials weigh both those and the inputs. The inputs are a 1,
the shop's features and then the product's own. A head's weights are (inputs, HIDDEN) and then
(dials, inputs + HIDDEN), and the heads' follow one another in one row.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from typing_extensions import TypeVar

from fashionsim.kernels.runtime.drivers import ACCEPTED, RUNNING, Queue, Rules, claim
from fashionsim.kernels.runtime.intrinsics import ArrayGroup, call_llvm, columns, row_of
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, kernel, primitive, stage
from fashionsim.kernels.runtime.layout import ActionT, KnownT, ParamsT, ScratchT, StateT
from fashionsim.kernels.runtime.rollouts import EnvView, env_view, observer, taking_turns
from fashionsim.kernels.runtime.simd import Lanes, Vector, store_part, widen, window

# -- Sixteen float32 values at a time, which is how a network takes its products.
#
# In Python a `Block` is a NumPy array. Multiplying and adding rounds once, so that all processors agree.


BLOCK = 16
Block = Features


def blocks_of(count: int) -> int:
    return -(-count // BLOCK)


def fill_block(value: float) -> Block:
    return np.full(BLOCK, value, np.float32)


def load_block(row: Features, at: int) -> Block:
    return row[at : at + BLOCK].copy()


def store_block(row: Features, at: int, values: Block) -> None:
    row[at : at + BLOCK] = values


def multiply_add(weight: float, values: Block, total: Block) -> Block:
    return (float(weight) * values.astype(np.float64) + total).astype(np.float32)


def within(values: Block, low: float, high: float) -> Block:
    """NaN becomes `low`."""
    return np.minimum(np.where(values > low, values, low), high).astype(np.float32)


_BLOCK, _FLOATS = Vector("Block", ir.FloatType(), BLOCK), ir.VectorType(ir.FloatType(), BLOCK)


@primitive(fill_block, lambda value: _BLOCK(types.float32))
def _emit_fill(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return widen(builder, args[0], BLOCK)


@primitive(load_block, lambda row, at: _BLOCK(row, types.intp))
def _emit_load(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.load(window(context, builder, signature, args, _FLOATS), align=4)


@primitive(store_block, lambda row, at, values: types.none(row, types.intp, _BLOCK))
def _emit_store(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    builder.store(args[2], window(context, builder, signature, args, _FLOATS), align=4)
    return context.get_dummy_value()


@primitive(multiply_add, lambda weight, values, total: _BLOCK(types.float32, _BLOCK, _BLOCK))
def _emit_multiply_add(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return call_llvm(builder, f"llvm.fma.v{BLOCK}f32", _FLOATS, widen(builder, args[0], BLOCK), *args[1:])


@primitive(within, lambda values, low, high: _BLOCK(_BLOCK, types.float32, types.float32))
def _emit_within(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    values, low, high = (widen(builder, arg, BLOCK) for arg in args)
    raised = builder.select(builder.fcmp_ordered(">", values, low), values, low)
    return builder.select(builder.fcmp_ordered("<", raised, high), raised, high)


PLAIN_LOOPS = True
HIDDEN = 16
FEATURE_LIMIT = 4.0
_AT_ONCE = 8
"""Hidden units whose sums stay in registers."""
_TINY = 1e-30

ViewT = TypeVar("ViewT", default=Any)
TablesT = TypeVar("TablesT", bound=ArrayGroup, default=Any)
Eight = tuple[Block, Block, Block, Block, Block, Block, Block, Block]


class Head(NamedTuple):
    """One network, shared by everything along a dimension of the engine's, such as `products`."""

    dimension: str
    features: tuple[str, ...]
    dials: tuple[str, ...]


class NetworkBuffers(NamedTuple):
    """One env's turn. A head's rows have a column for each product or topic, and spares to fill a block."""

    shop_features: Features  # (shop features,)
    features: Features  # (heads, features, columns)
    allowed: Features  # (heads, dials, columns): 1 where the dial can do anything now, else 0
    dials: Features  # (heads, dials, columns), from -1 to 1
    scratch: Floats  # (scratch rows, columns): the engine's own, which lasts from `sense` to `steer`
    obs: Features  # (features,), for an engine that reads it
    inputs: Features  # (inputs + HIDDEN, BLOCK)
    input_sums: Features  # (heads, inputs, BLOCK): over every step, so training knows which weights matter
    allowed_sums: Features  # (heads, dials, BLOCK): likewise, of `allowed`
    sizes: Ints  # (heads, 3): columns in use, features and dials


@stage
def _always(obs: object, tables: object) -> bool:
    return True


@dataclass(frozen=True, eq=False)
class Network(Generic[ViewT, TablesT, ActionT]):
    """Policy files name features and dials, so a name keeps its meaning for good. Features may be added.

    Each stage takes `sim.split` of the env's observation, or with `reads_state` its `Floor`, and then
    its scenario's row of the tables that `sim.network()` gives.
    """

    rules: Rules[Any, Any, ActionT]
    shop_features: tuple[str, ...]
    heads: tuple[Head, ...]
    """`products` comes first."""
    sense: Callable[[ViewT, TablesT, NetworkBuffers], None]
    """Write every feature, free of units and about 1 in size, and `allowed`."""
    steer: Callable[[ViewT, TablesT, NetworkBuffers, ActionT], None]
    """Fill a cleared action, always legally. Dials at 0 are a sane rule."""
    scratch_rows: int = 0
    reads_state: bool = False
    can_act: Callable[[ViewT, TablesT], bool] = _always
    """If not, the step is passed unseen."""

    def inputs(self, head: Head) -> tuple[str, ...]:
        return ("bias", *(f"shop.{name}" for name in self.shop_features), *head.features)


@stage
def contrast(one: Any, other: Any) -> Any:
    """From -1 to 1, as the first of two amounts goes from nothing to all of their sum. Lanes or scalars."""
    return (one - other) / (one + other + _TINY)


@stage
def share(one: Any, other: Any) -> Any:
    """Likewise, from 0 to 1."""
    return one / (one + other + _TINY)


@stage
def scaling(dial: Any) -> Any:
    """A dial as a factor, from about a sixth to two and a half. Lanes or scalars."""
    return (1.0 + 0.6 * dial) * (1.0 + 0.6 * dial)


@stage
def show_lanes(features: Features, first: int, at: int, values: tuple[Lanes, ...]) -> None:
    """Write a run of features, from row `first`, for the lanes from column `at`."""
    for place, value in enumerate(values):
        store_part(features[first + place], at, value)


@stage
def show_one(features: Features, first: int, column: int, values: tuple[float, ...]) -> None:
    """Likewise for one column."""
    for place, value in enumerate(values):
        features[first + place, column] = value


@stage
def forward(weights: Features, slate: NetworkBuffers) -> None:
    """Set the dials. `weights` has one row for all products, or a row for each block of them."""
    inputs, shared, first = slate.inputs, 1 + len(slate.shop_features), 0
    store_block(inputs[0], 0, fill_block(1.0))
    for feature in range(len(slate.shop_features)):
        store_block(inputs[1 + feature], 0, _bounded(fill_block(slate.shop_features[feature])))
    for head in range(len(slate.sizes)):
        count, own, dials = slate.sizes[head, 0], slate.sizes[head, 1], slate.sizes[head, 2]
        width, features = shared + own, slate.features[head]
        for at in range(0, count, BLOCK):
            row = weights[min(at // BLOCK, len(weights) - 1)]
            for feature in range(own):
                store_block(inputs[shared + feature], 0, _bounded(load_block(features[feature], at)))
            for place in range(width):
                _add(slate.input_sums[head, place], load_block(inputs[place], 0))
            _light_hidden(columns(row, first, (width, HIDDEN)), inputs)
            last_layer = columns(row, first + width * HIDDEN, (dials, width + HIDDEN))
            for dial in range(dials):
                _add(slate.allowed_sums[head, dial], load_block(slate.allowed[head, dial], at))
                store_block(slate.dials[head, dial], at, within(_weigh(last_layer[dial], inputs), -1.0, 1.0))
        first += width * HIDDEN + dials * (width + HIDDEN)


@stage
def _add(total: Features, values: Block) -> None:
    store_block(total, 0, multiply_add(1.0, values, load_block(total, 0)))


@stage
def _bounded(features: Block) -> Block:
    return within(features, -FEATURE_LIMIT, FEATURE_LIMIT)


@stage
def _light_hidden(layer: Features, inputs: Features) -> None:
    """Write the hidden units after the inputs."""
    for unit in range(0, HIDDEN, _AT_ONCE):
        none = fill_block(0.0)
        sums = (none, none, none, none, none, none, none, none)
        for place in range(len(layer)):
            sums = _add_eight(columns(layer[place], unit, (_AT_ONCE,)), load_block(inputs[place], 0), sums)
        for place, total in enumerate(sums):
            store_block(inputs[len(layer) + unit + place], 0, within(total, 0.0, np.inf))


@stage
def _add_eight(weights: Features, values: Block, sums: Eight) -> Eight:
    return (
        multiply_add(weights[0], values, sums[0]),
        multiply_add(weights[1], values, sums[1]),
        multiply_add(weights[2], values, sums[2]),
        multiply_add(weights[3], values, sums[3]),
        multiply_add(weights[4], values, sums[4]),
        multiply_add(weights[5], values, sums[5]),
        multiply_add(weights[6], values, sums[6]),
        multiply_add(weights[7], values, sums[7]),
    )


@stage
def _weigh(weights: Features, inputs: Features) -> Block:
    total = fill_block(0.0)
    for place in range(len(weights)):
        total = multiply_add(weights[place], load_block(inputs[place], 0), total)
    return total


# -- The loops in which an engine's `Network` acts: fused with the step, once, or for an outside learner.


_PolicyArgs = tuple[ArrayGroup, Features]
"""The network's tables and its weights."""


class NetworkKernels(NamedTuple):
    """Each takes `(queue, buffers, params, state, tiles, known, ...)`. `tables` are the network's.

    In the first two, a thread's `buffers` begin with its scratch and end with its slate.
    """

    rollout: Callable[..., int]
    """`(tables, weights), until, statuses`. `weights` is (1 or envs, 1 or blocks, weights)."""
    act: Callable[..., int]
    """`(tables, weights), action`"""
    featurize: Callable[..., int]
    """`tables, slates`: sense into a slate for each env."""
    decode_action: Callable[..., int]
    """`tables, slates, action`: by the dials that have since been written on them."""


@functools.cache
def network_kernels(network: Network) -> NetworkKernels:
    rules, sense, steer, can_act = network.rules, network.sense, network.steer, network.can_act
    refresh, view = _sight(network)
    clear = rules.layout.clear

    @stage
    def turn(
        floor: EnvView, known: KnownT, buffers: Any, policy_args: _PolicyArgs, env: int, action: ActionT
    ) -> None:
        scratch, slate, (tables, weights) = buffers[0], buffers[-1], policy_args
        refresh(floor, scratch, slate.obs)
        obs, table = view(floor, known, slate), row_of(tables, floor.scenario)
        if can_act(obs, table):
            sense(obs, table, slate)
            forward(weights[min(env, len(weights) - 1)], slate)
            steer(obs, table, slate, action)

    def act(
        queue: Queue,
        buffers: tuple[ScratchT, NetworkBuffers],
        params: ParamsT,
        state: StateT,
        tiles: int,
        known: KnownT,
        policy_args: _PolicyArgs,
        action: ActionT,
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                floor = env_view(params, state, tiles, env)
                if state.clock[floor.state_row].ending == RUNNING:
                    turn(floor, row_of(known, floor.scenario), buffers, policy_args, env, row_of(action, env))
            start, stop = claim(queue)
        return ACCEPTED

    def look(
        queue: Queue,
        scratch: ScratchT,
        params: ParamsT,
        state: StateT,
        tiles: int,
        known: KnownT,
        tables: ArrayGroup,
        slates: NetworkBuffers,
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                floor, slate = env_view(params, state, tiles, env), row_of(slates, env)
                refresh(floor, scratch, slate.obs)
                scenario = floor.scenario
                sense(view(floor, row_of(known, scenario), slate), row_of(tables, scenario), slate)
            start, stop = claim(queue)
        return ACCEPTED

    def follow(
        queue: Queue,
        scratch: ScratchT,
        params: ParamsT,
        state: StateT,
        tiles: int,
        known: KnownT,
        tables: ArrayGroup,
        slates: NetworkBuffers,
        action: ActionT,
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                floor, slate = env_view(params, state, tiles, env), row_of(slates, env)
                scenario, filled = floor.scenario, row_of(action, env)
                obs, table = view(floor, row_of(known, scenario), slate), row_of(tables, scenario)
                clear(filled)
                if state.clock[floor.state_row].ending == RUNNING and can_act(obs, table):
                    steer(obs, table, slate, filled)
            start, stop = claim(queue)
        return ACCEPTED

    loops: tuple[Callable[..., int], ...] = taking_turns(rules, turn), act, look, follow
    return NetworkKernels(*(kernel(loop, rules.engine, f"network.{loop.__name__}") for loop in loops))


def _sight(network: Network) -> tuple[Callable[..., None], Callable[..., object]]:
    """Stages that bring a slate's observation up to date, and that give what the network reads."""
    split = network.rules.layout.split

    @stage
    def seen(floor: EnvView, known: KnownT, slate: NetworkBuffers) -> object:
        return split(known, slate.obs)

    return (_leave_unwritten, _the_floor) if network.reads_state else (observer(network.rules), seen)


@stage
def _leave_unwritten(floor: EnvView, scratch: ScratchT, obs: Features) -> None:
    pass


@stage
def _the_floor(floor: EnvView, known: KnownT, slate: NetworkBuffers) -> EnvView:
    return floor
