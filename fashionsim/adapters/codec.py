"""Codecs, which encode a batch's observations for a learner's network and decode its outputs into actions."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, cast, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch.arrays import BatchAction, zeros
from fashionsim.batch.batch import Batch, feature_columns
from fashionsim.batch.levers import levers_of
from fashionsim.batch.threads import parallel_for
from fashionsim.core.errors import InputError, InvalidAction, did_you_mean
from fashionsim.kernels.runtime.drivers import ACCEPTED
from fashionsim.kernels.runtime.flat_action import scale
from fashionsim.kernels.runtime.jit import Features, Flags, Ints, direct
from fashionsim.kernels.runtime.layout import PRODUCTS, declared
from fashionsim.kernels.runtime.network import ProductTables
from fashionsim.kernels.runtime.simd import LANES, padded
from fashionsim.policies.conventions import Act, Policy

Tables = dict[str, NDArray[Any]]
"""Arrays by name, env first."""
Observations = Literal["scaled", "raw", "products"]
Actions = Literal["flat", "structured", "products", "orders"]
Params = bool | Sequence[str]

SHOP, QUANTITIES, ORDERS = "shop", "quantities", "order_quantity"
_LIMITS = {"scaled": 10.0, "raw": float(np.finfo(np.float32).max)}


def mask_name(head: str) -> str:
    return "mask" if head == PRODUCTS else f"{head}_mask"


class ProductCodec:
    """Gives a user's learner the built-in network's features and outputs, with a row for each product."""

    def __init__(self, sim: Batch) -> None:
        bound, lengths = sim.network(), sim.sizes.lengths
        rows = min(sim.num_envs, sim.threads) if bound.network.reads_state else sim.num_envs
        self._sim, self._buffers = sim, bound.allocate(lengths, sim.num_features, rows)
        heads = [head for head in bound.network.heads if lengths[head.dimension]]
        self.row_names = {head.dimension: sim.sizes.labels(head.dimension) for head in heads}
        self.output_names = {head.dimension: head.outputs for head in heads}
        self.feature_names = {SHOP: bound.network.shop_features} if bound.network.shop_features else {}
        for head in heads:
            self.feature_names |= {head.dimension: head.features, mask_name(head.dimension): head.outputs}
        self.flat_names = tuple(
            f"{output}[{row}]"
            for head, rows in self.row_names.items()
            for row in rows
            for output in self.output_names[head]
        )

    def blank(self) -> ProductTables:
        return self._sim.network().product_tables(self._sim, self._sim.num_envs)

    def by_name(self, tables: ProductTables, **more: NDArray[Any]) -> Tables:
        named: Tables = {SHOP: tables.shop_features, **more}
        for head, features, allowed in zip(self._sim.network().network.heads, *tables[1:], strict=True):
            named |= {head.dimension: features, mask_name(head.dimension): allowed}
        return {name: named[name] for name in self.feature_names}

    def encode(self, raw: Features, out: ProductTables | None = None) -> Tables:
        tables = self.blank() if out is None else out
        self._sim.network().featurize(self._sim, self._buffers, tables)
        return self.by_name(tables)

    def encode_some(self, raw: Features, envs: Flags) -> list[Tables]:
        tables = self.encode(raw)
        return [{name: table[env].copy() for name, table in tables.items()} for env in np.flatnonzero(envs)]

    def decode(
        self, outputs: ArrayLike | Mapping[str, ArrayLike], raw: Features, action: BatchAction
    ) -> None:
        """`outputs` is flat rows, or an array for each head. A head that is left out is at 0."""
        given = self._by_head(outputs) if isinstance(outputs, Mapping) else self._from_rows(outputs)
        for name, table in given.items():
            if not np.isfinite(table).all():
                env, row, output = np.argwhere(~np.isfinite(table))[0]
                raise InvalidAction(
                    f"{self.output_names[name][output]}[{self.row_names[name][row]}] of env {env}"
                    f" must be finite, not {table[env, row, output]}"
                )
        sim, bound = self._sim, self._sim.network()
        tables = tuple(
            np.require(given[head.dimension], requirements=("C", "W", "A"))
            if head.dimension in given
            else np.zeros((sim.num_envs, sim.sizes.lengths[head.dimension], len(head.outputs)), np.float32)
            for head in bound.network.heads
        )
        bound.decode_action(sim, self._buffers, action, tables)

    def _shape(self, head: str) -> tuple[int, int, int]:
        return self._sim.num_envs, len(self.row_names[head]), len(self.output_names[head])

    def _by_head(self, outputs: Mapping[str, ArrayLike]) -> Tables:
        for name in outputs:
            if name not in self.output_names:
                hint = did_you_mean(str(name), self.output_names)
                raise InvalidAction(
                    f"there are outputs for {', '.join(self.output_names)}, not {name!r}{hint}"
                )
        return {
            name: _numbers(f"the outputs of {name}", outputs[name], self._shape(name)) for name in outputs
        }

    def _from_rows(self, outputs: ArrayLike) -> Tables:
        what = f"outputs are a dict of {', '.join(self.output_names)}, or flat rows that"
        rows, tables = _numbers(what, outputs, (self._sim.num_envs, len(self.flat_names))), {}
        for head in self.output_names:
            shape = self._shape(head)
            own, rows = np.split(rows, [shape[1] * shape[2]], axis=1)
            tables[head] = own.reshape(shape)
        return tables


class OrderCodec(ProductCodec):
    """A `ProductCodec` whose actions are plain order quantities, with no base rule."""

    def __init__(self, sim: Batch) -> None:
        super().__init__(sim)
        orders = declared(sim.rules.layout.action).get(ORDERS)
        if orders is None or orders.dims != (PRODUCTS,):
            raise InputError(f'actions="orders" needs an action with an {ORDERS} for each product')
        self.largest_order, self._levers = orders.high, levers_of(sim)
        fields = [
            name
            for name, array in declared(sim.rules.layout.observation).items()
            if array.dims == (PRODUCTS,)
        ]
        columns = feature_columns(sim)
        self._columns = (
            np.array([getattr(columns, name) for name in fields], np.intp).reshape(-1, len(sim.products)).T
        )
        masks = set(map(mask_name, self.output_names))
        self.feature_names = {name: each for name, each in self.feature_names.items() if name not in masks}
        self.feature_names[QUANTITIES] = tuple(fields)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_levers": None}  # They hold lambdas, which do not pickle.

    def by_name(self, tables: ProductTables, **more: NDArray[Any]) -> Tables:
        blank = np.empty((len(tables.shop_features), *self._columns.shape), np.float32)
        return super().by_name(tables, **{QUANTITIES: blank})

    def encode(self, raw: Features, out: ProductTables | None = None) -> Tables:
        return super().encode(raw, out) | {QUANTITIES: raw[:, self._columns]}

    def decode(
        self, outputs: ArrayLike | Mapping[str, ArrayLike], raw: Features, action: BatchAction
    ) -> None:
        """Order from the cheapest seller, as far as the rules allow, and change nothing else."""
        units = _numbers("orders", cast(ArrayLike, outputs), (self._sim.num_envs, len(self._sim.products)))
        if not np.isfinite(units).all():
            env, product = np.argwhere(~np.isfinite(units))[0]
            raise InvalidAction(f"the order for {self._sim.products[product]} of env {env} must be finite")
        self._levers = self._levers or levers_of(self._sim)
        action.clear()
        self._levers.buy(ORDERS, np.maximum(units, 0, dtype=np.float64), action)
        self._levers.limit_to_rules(raw, action)


def _numbers(what: str, values: ArrayLike, shape: tuple[int, ...]) -> Features:
    try:
        table = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InvalidAction(f"{what} must be numbers of shape {shape}: {error}") from None
    if table.shape != shape:
        raise InvalidAction(f"{what} must have shape {shape}, env first, not {table.shape}")
    return table


class Codec:
    """Scales flat observations and decodes flat actions.

    Each shop is scaled by its own figures alone, whatever else the batch holds.
    """

    def __init__(self, sim: Batch, observations: Observations = "scaled", params: Params = False) -> None:
        self.spec = sim.flat_action_spec()
        self.limit, self.flat_names = _LIMITS[observations], self.spec.names
        fields = _param_fields(sim, params)
        self.feature_names = (*sim.feature_names, *(name for each in fields for name in _names(sim, each)))

        self._scenario, self._threads = sim.scenario_index, min(sim.threads, sim.num_envs)
        factors, extras = np.ones_like(self.spec.units), np.empty((len(sim.tasks), 0))
        extras = np.hstack([extras, *(getattr(sim.params, each).reshape(len(extras), -1) for each in fields)])
        if observations == "scaled":
            # Parameters tell shops apart, so all shops share one scale for them.
            factors, extras = 1 / self.spec.units, np.sign(extras) * np.log10(1 + np.abs(extras)) / 2
        self._factors = np.minimum(factors, _LIMITS["raw"]).astype(np.float32, order="C")
        self._extras = np.clip(extras, -self.limit, self.limit).astype(np.float32, order="C")
        entries = len(self.spec.names)
        self._scratches = [
            (zeros(entries, np.float32), zeros(padded(entries) + LANES)) for _ in range(self._threads)
        ]

    def blank(self) -> Features:
        return np.empty((len(self._scenario), len(self.feature_names)), np.float32)

    def encode(self, raw: Features, out: Features | None = None) -> Features:
        """The learner's view of every env's observation."""
        return self._encode(self._scenario, raw, out, self._threads)

    def encode_some(self, raw: Features, envs: Flags) -> Features:
        return self._encode(self._scenario[envs], raw[envs], None, 1)

    def decode(self, flat: ArrayLike, raw: Features, action: BatchAction) -> None:
        """Overwrite `action` with what the flat rows mean, given the observations `raw`."""
        names = self.spec.names
        shape = (len(self._scenario), len(names))
        try:
            rows = np.asarray(flat, np.float32)
            rows = rows if rows.flags.carray else rows.copy()
        except (TypeError, ValueError) as error:
            raise InvalidAction(f"a flat action is an array of numbers of shape {shape}: {error}") from None
        if rows.shape != shape:
            raise InvalidAction(f"flat actions must have shape {shape}, env first, not {rows.shape}")
        args = (self._scenario, self.spec.tables, raw, rows, action.arrays)
        if parallel_for(direct(self.spec.decode), len(rows), self._scratches, *args) != ACCEPTED:
            env, column = np.argwhere(~np.isfinite(rows))[0]
            raise InvalidAction(f"{names[column]} of env {env} must be finite, not {rows[env, column]}")

    def _encode(self, scenario: Ints, raw: Features, out: Features | None, threads: int) -> Features:
        scaled = np.empty((len(raw), len(self.feature_names)), np.float32) if out is None else out
        args = (scenario, self._factors, self._extras, self.limit, raw, scaled)
        parallel_for(direct(scale), len(raw), [0] * threads, *args)
        return scaled


def codec_for(
    sim: Batch, observations: Observations, params: Params, actions: Actions | None
) -> Codec | ProductCodec:
    require_choice("observations", observations, Observations)
    if actions in ("products", "orders") and observations != "products":
        raise InputError(f'actions="{actions}" needs observations="products"')
    if observations != "products":
        return Codec(sim, observations, params)
    if params:
        raise InputError('observations="products" takes no params: its features hold the terms already')
    return OrderCodec(sim) if actions == "orders" else ProductCodec(sim)


def flat_policy(
    network: Callable[[Any], Any],
    *,
    observations: Observations = "scaled",
    params: Params = False,
    actions: Literal["orders"] | None = None,
) -> Policy:
    """A policy for `compare` or `rollout`, from a function of observations that returns flat actions.

    Both have a row for each env. Give `observations` and `params` as they were in training. With
    `observations="products"` the function takes that dict, and returns outputs in a dict or in flat rows.
    With `actions="orders"` too, it returns each product's order.
    """
    if not callable(network):
        raise InputError(
            f"flat_policy takes a function, not a {type(network).__name__}: "
            "for Stable-Baselines3, lambda obs: model.predict(obs, deterministic=True)[0]"
        )
    require_choice("observations", observations, Observations)
    require_choice("actions", actions, Literal["orders", None])
    policy = functools.partial(_play, network, observations, params, actions)
    vars(policy)["__name__"] = getattr(network, "__name__", "network").strip("<>")
    return policy


def _play(
    network: Callable[..., ArrayLike],
    observations: Observations,
    params: Params,
    actions: Actions | None,
    sim: Batch,
) -> Act:
    codec, shape = codec_for(sim, observations, params, actions), (sim.num_envs, sim.num_features)

    def act(obs: Features, action: BatchAction) -> None:
        raw = np.require(obs, np.float32, ("C", "W", "A"))
        if raw.shape != shape:
            raise InputError(f"this batch's observations have shape {shape}, not {raw.shape}")
        sim.arrays_of(action)  # refuses another batch's
        codec.decode(network(codec.encode(raw)), raw, action)

    return act


def require_choice(name: str, value: object, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(f"{name} must be {' or '.join(map(repr, get_args(choices)))}, not {value!r}")


def _param_fields(sim: Batch, params: Params) -> Sequence[str]:
    known: tuple[str, ...] = sim.params._fields
    if not isinstance(params, Sequence):
        return known if params else ()
    fields = [params] if isinstance(params, str) else params
    if unknown := [str(name) for name in fields if name not in known]:
        hint = f"choose from {', '.join(known)}"
        raise InputError(
            *(f"there is no parameter {name!r}{did_you_mean(name, known)}: {hint}" for name in unknown)
        )
    return fields


def _names(sim: Batch, field: str) -> Iterator[str]:
    array = declared(sim.rules.layout.public_params)[field]
    return sim.sizes.names(f"params.{field}", array, labelled=[PRODUCTS])
