"""What an engine's own network sees and turns, for a learner that brings another: a row for each product."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch import Batch, BatchAction
from fashionsim.errors import InvalidAction, did_you_mean
from fashionsim.kernels.runtime.jit import Features, Flags
from fashionsim.kernels.runtime.layout import PRODUCTS
from fashionsim.kernels.runtime.network import FEATURE_LIMIT

Tables = dict[str, NDArray[Any]]
"""Arrays by name, env first."""
SHOP = "shop"


def mask_name(head: str) -> str:
    return "mask" if head == PRODUCTS else f"{head}_mask"


class ProductCodec:
    """It reads the batch itself, so `decode` is of the state that `encode` last saw."""

    def __init__(self, sim: Batch) -> None:
        wiring, lengths = sim.network(), sim.sizes.lengths
        self._sim, self._slates = sim, wiring.allocate(lengths, sim.num_features, sim.num_envs)
        self._heads = {at: head for at, head in enumerate(wiring.network.heads) if lengths[head.dimension]}
        heads = self._heads.values()
        self.row_names = {head.dimension: sim.sizes.labels(head.dimension) for head in heads}
        self.dial_names = {head.dimension: head.dials for head in heads}
        self.feature_names = {SHOP: wiring.network.shop_features} if wiring.network.shop_features else {}
        for head in heads:
            self.feature_names |= {head.dimension: head.features, mask_name(head.dimension): head.dials}
        self.flat_names = tuple(
            f"{dial}[{row}]"
            for head, rows in self.row_names.items()
            for row in rows
            for dial in self.dial_names[head]
        )

    def blank(self) -> Tables:
        return {name: np.empty(view.shape, kind) for name, (view, kind) in self._views().items()}

    def encode(self, raw: Features, out: Tables | None = None) -> Tables:
        self._sim.network().featurize(self._sim, self._slates)
        tables = self.blank() if out is None else out
        for name, (view, _) in self._views().items():
            np.clip(view, -FEATURE_LIMIT, FEATURE_LIMIT, out=tables[name], casting="unsafe")
        return dict(tables)

    def encode_some(self, raw: Features, envs: Flags) -> list[Tables]:
        tables = self.encode(raw)
        return [{name: table[env].copy() for name, table in tables.items()} for env in np.flatnonzero(envs)]

    def decode(self, dials: ArrayLike | Mapping[str, ArrayLike], raw: Features, action: BatchAction) -> None:
        """`dials` is an array for each head, where one left out is at 0; or all of them in flat rows."""
        given = self._by_head(dials) if isinstance(dials, Mapping) else self._from_rows(dials)
        for name, table in given.items():
            if not np.isfinite(table).all():
                env, row, dial = np.argwhere(~np.isfinite(table))[0]
                raise InvalidAction(
                    f"{self.dial_names[name][dial]}[{self.row_names[name][row]}] of env {env} must be finite,"
                    f" not {table[env, row, dial]}"
                )
        for at, head in self._heads.items():
            turned = self._rows(self._slates.dials, at, len(head.dials))
            turned[...] = np.clip(given.get(head.dimension, 0.0), -1.0, 1.0)
        self._sim.network().decode_action(self._sim, self._slates, action)

    def _views(self) -> dict[str, tuple[Features, type]]:
        """Of the slates, each with the type that a learner gets."""
        slates = self._slates
        views: dict[str, tuple[Features, type]] = (
            {SHOP: (slates.shop_features, np.float32)} if slates.shop_features.size else {}
        )
        for at, head in self._heads.items():
            views[head.dimension] = self._rows(slates.features, at, len(head.features)), np.float32
            views[mask_name(head.dimension)] = self._rows(slates.allowed, at, len(head.dials)), np.int8
        return views

    def _rows(self, table: Features, head: int, width: int) -> Features:
        """A slate has a column for each product, and spares."""
        return table[:, head, :width, : len(self.row_names[self._heads[head].dimension])].swapaxes(1, 2)

    def _shape(self, head: str) -> tuple[int, int, int]:
        return self._sim.num_envs, len(self.row_names[head]), len(self.dial_names[head])

    def _by_head(self, dials: Mapping[str, ArrayLike]) -> Tables:
        for name in dials:
            if name not in self.dial_names:
                hint = did_you_mean(str(name), self.dial_names)
                raise InvalidAction(f"there are dials for {', '.join(self.dial_names)}, not {name!r}{hint}")
        return {name: _numbers(f"the dials of {name}", dials[name], self._shape(name)) for name in dials}

    def _from_rows(self, dials: ArrayLike) -> Tables:
        what = f"dials are a dict of {', '.join(self.dial_names)}, or flat rows that"
        rows, tables = _numbers(what, dials, (self._sim.num_envs, len(self.flat_names))), {}
        for head in self.dial_names:
            shape = self._shape(head)
            own, rows = np.split(rows, [shape[1] * shape[2]], axis=1)
            tables[head] = own.reshape(shape)
        return tables


def _numbers(what: str, values: ArrayLike, shape: tuple[int, ...]) -> Features:
    try:
        table = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InvalidAction(f"{what} must be numbers of shape {shape}: {error}") from None
    if table.shape != shape:
        raise InvalidAction(f"{what} must have shape {shape}, env first, not {table.shape}")
    return table
