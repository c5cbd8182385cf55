"""The multi-channel retailer's units and dials."""

import numpy as np

from fashionsim.batch import Batch
from fashionsim.batch.dials import Dials, first_columns, units_by_column
from fashionsim.kernels.multichannel import dials as kernels
from fashionsim.kernels.multichannel.arrays import Known, Params, Seen, State
from fashionsim.multichannel.limits import MAX_MONEY, MAX_UNITS

_DAYS_IN_STORAGE = 10


def dials_of(sim: Batch[Params, Known, State, Seen]) -> Dials:
    known, promotion_scale = sim.params, sim.kernel_params.promotion_scale
    # True demand is hidden, so not even a unit may come from it.
    stock, demand = known.max_inventory / 2, known.max_inventory / _DAYS_IN_STORAGE
    units = units_by_column(
        sim,
        day=known.horizon,
        cash=np.maximum(known.opening_cash, (known.max_inventory * known.unit_cost).sum(axis=1) / 2),
        recent_stockouts=known.horizon,
        goodwill=promotion_scale,
        **dict.fromkeys(("prices_luxury", "prices_budget"), known.max_price),
        **dict.fromkeys(("recent_demand_luxury", "recent_demand_budget", "average_demand"), demand),
        **dict.fromkeys(
            ("inventory", "pending", "pending_by_age", "reserved_luxury", "reserved_budget"), stock
        ),
    )
    return Dials(
        units=units,
        names=tuple(f"{dial}[{product}]" for dial in kernels.DIALS for product in sim.products),
        decode=kernels.decode,
        tables=kernels.Shop(
            first_columns(sim, kernels.POSITIONS),
            np.array(promotion_scale),
            *(np.array(getattr(known, name), np.float64, order="C") for name in kernels.Shop._fields[2:]),
        ),
        limits={
            "order_quantity": (0, MAX_UNITS),
            "promotion": (0, MAX_MONEY),
            "price": (0, MAX_MONEY),
            "reserve": (-1, MAX_UNITS),
        },
    )
