"""What the prices paid say without any plan: the regular price, promotions and clearance.

A price is known only in a period with a sale, so a period without one takes the price of the last sale.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.data import NONE, Flags, Floats, Ints, ShopData, Table
from fashionsim.forecasting.pooling import block_edges, group_extreme, totals

CLEARANCE_DISCOUNT = 0.295
"""30% off, allowing for a price that was rounded."""
CLEARANCE_DAYS = 21
_BLOCK_DAYS = 28
_LONGEST_PROMOTION, _LONGEST_CLEARANCE = 3, 7
"""In blocks. A cut that has held for longer is the regular price."""
_LEAST_DISCOUNT = 0.07
"""A promotion is at least so much deeper than the product's routine discounts."""
_LEAST_ROUTINE_BLOCKS = 4
_CARRIED_DAYS = 14
_SAME_PRICE = 0.03
_USUAL_SHARE = 0.3


class Prices(NamedTuple):
    """What `read_prices` found."""

    edges: Ints
    """Of the blocks of four weeks."""
    regular: Floats
    """(blocks, products). The last row is the regular price from now on."""
    least_discount: Floats
    """The least that counts as a promotion. A shop that is always discounting has that in its baseline."""
    has_price_list: Flags
    """Where the plans gave the price of most periods with a sale, and not only of promotions."""
    clearance_from: Ints
    """The first period of the clearance that a product was in at its last sale, or `NONE`."""


def read_prices(data: ShopData, last_sale: Ints, planned: Flags | None) -> tuple[Prices, Table]:
    """`last_sale` is each period's latest period with a sale, and `planned` marks the planned prices.

    Also returns the share off the regular price in each period of an unplanned promotion.
    """
    edges = block_edges(data.periods, data.periods_in(_BLOCK_DAYS))
    has_price_list = np.zeros(data.products, np.bool_)
    if data.prices is None or not data.periods:
        regular = np.tile(data.list_price, (max(len(edges) - 1, 1), 1))
        none = np.broadcast_to(np.float32(0), data.sales.shape)
        return Prices(
            edges, regular, np.ones(data.products), has_price_list, np.full(data.products, NONE)
        ), none
    paid = data.prices.astype(np.float32)
    paid[data.sales <= 0] = np.nan
    regular = _regular_prices(paid, edges, data.list_price)
    if planned is not None:
        has_price_list = planned.sum(axis=0, where=data.sales > 0) > 0.5 * (data.sales > 0).sum(axis=0)
        # Against one fixed price, a lasting change moves demand as any other does.
        regular[:, has_price_list] = _quantile(paid[:, has_price_list], 0.5)
    if data.is_current:
        _accept_permanent_cuts(data, paid, regular, edges, last_sale[-1])
    discount = paid  # in place, to save memory
    for block, price in enumerate(regular):
        rows = discount[edges[block] : edges[block + 1]]
        rows[:] = np.where(price > 0, 1 - rows / np.maximum(price, 1e-30, dtype=np.float32), rows * 0)
    if planned is not None:
        discount[planned & ~np.isnan(discount)] = 0
    clearance_from = _clearance_from(data, discount)
    least = _LEAST_DISCOUNT + _routine_discount(discount, edges, clearance_from)
    discount[~(discount >= least)] = 0
    discount = np.take_along_axis(discount, np.maximum(last_sale, 0), axis=0)
    discount[
        np.arange(data.periods, dtype=np.int32)[:, None] - last_sale > data.periods_in(_CARRIED_DAYS)
    ] = 0
    return Prices(edges, regular, least, has_price_list, clearance_from), discount


def _regular_prices(paid: Table, edges: Ints, list_price: Floats) -> Floats:
    """The median price of each block, with its dips filled in, so that only lasting changes remain."""
    medians = np.array([_quantile(paid[start:stop], 0.5) for start, stop in pairwise(edges)])
    ceiling = _quantile(paid[:: 1 + len(paid) // 400 | 1], 0.85)  # a few dear sales set no regular price
    medians = np.fmin(medians, ceiling, out=medians, where=~np.isnan(medians))
    for order in (range(1, len(medians)), range(len(medians) - 2, -1, -1)):
        for block in order:
            np.copyto(medians[block], medians[block - order.step], where=np.isnan(medians[block]))
    np.copyto(medians, list_price, where=np.isnan(medians))
    # A morphological closing. A dip that reaches either end of the history counts as a dip.
    before, after = (
        _running_max(medians, _LONGEST_PROMOTION),
        _running_max(medians[::-1], _LONGEST_PROMOTION)[::-1],
    )
    before[: _LONGEST_PROMOTION - 1] = after[: _LONGEST_PROMOTION - 1]
    after[1 - _LONGEST_PROMOTION :] = before[1 - _LONGEST_PROMOTION :]
    regular, highest = np.minimum(before, after), _running_max(medians, _LONGEST_CLEARANCE)
    return np.where(regular <= (1 - CLEARANCE_DISCOUNT) * highest, highest, regular)


def _quantile(table: Table | Floats, share: float) -> Floats:
    """Of each column's values that are not NaN, or NaN. `np.nanquantile` takes a Python call a column."""
    ranks = ((~np.isnan(table)).sum(axis=0) * share).astype(np.int64)
    columns = np.sort(np.ascontiguousarray(table.T), axis=1)
    return np.asarray(columns[np.arange(len(ranks)), ranks], np.float64)


def _running_max(rows: Floats, length: int) -> Floats:
    highest = rows.copy()
    for lag in range(1, length):
        np.maximum(highest[lag:], rows[:-lag], out=highest[lag:])
    return highest


def _accept_permanent_cuts(
    data: ShopData, paid: Table, regular: Floats, edges: Ints, last_sale: Ints
) -> None:
    """A lower price that has held for three weeks, and is entered as the list price, is the regular one."""
    latest = paid[last_sale, np.arange(data.products)]
    is_listed = np.abs(latest - data.list_price) <= _SAME_PRICE * data.list_price
    for product in np.flatnonzero(is_listed & (data.list_price < (1 - _SAME_PRICE) * regular[-1])):
        dearer = np.flatnonzero(paid[:, product] > (1 + _SAME_PRICE) * data.list_price[product])
        if len(dearer) and data.periods - dearer[-1] > data.periods_in(CLEARANCE_DAYS):
            regular[edges[1:] > dearer[-1] + 1, product] = data.list_price[product]


def _routine_discount(discount: Table, edges: Ints, clearance_from: Ints) -> Floats:
    """The depth that a product's discounts reach in most blocks, or that most products' do."""
    deepest = np.array([np.fmax.reduce(discount[start:stop]) for start, stop in pairwise(edges)])
    deepest[(edges[1:, None] > clearance_from) & (clearance_from != NONE)] = np.nan
    has_record = (~np.isnan(deepest)).sum(axis=0) >= _LEAST_ROUTINE_BLOCKS
    routine = np.where(has_record, np.maximum(_quantile(deepest, 0.4), 0), 0)
    return np.maximum(routine, np.median(routine[has_record]) if has_record.any() else 0)


def _clearance_from(data: ShopData, discount: Table) -> Ints:
    """A style's colour is at clearance once all its sales for three weeks have been at 30% off or more.

    A price that was often charged before is no clearance, but a second price such as that for the trade.
    Nor is an end-of-season sale that is over, if the product came back from one last year.
    """
    periods, colourway = np.arange(data.periods, dtype=np.int32)[:, None], data.groups.colourway
    last_dearer = group_extreme(
        np.maximum, np.where(discount < CLEARANCE_DISCOUNT, periods, -1).max(axis=0), colourway
    )
    since = (discount >= CLEARANCE_DISCOUNT) & (periods > last_dearer)
    marked_down = since.any(axis=0)
    first = group_extreme(np.minimum, np.where(marked_down, since.argmax(axis=0), data.periods), colourway)
    last = group_extreme(
        np.maximum, np.where(marked_down, data.periods - since[::-1].argmax(axis=0), 0), colourway
    )
    sales, cheap, dearer = (
        totals(colourway, table.sum(axis=0))[colourway]
        for table in (since, discount >= CLEARANCE_DISCOUNT, discount < CLEARANCE_DISCOUNT)
    )
    is_unusual = cheap - sales < _USUAL_SHARE * dearer
    # The cut came at some time between the last dearer sale and the first cheap one.
    began = np.maximum((last_dearer + 1 + first) // 2, first - data.periods_in(7))
    has_lasted = data.periods - began >= data.periods_in(CLEARANCE_DAYS)
    was_seen_to_last = (last - first >= data.periods_in(CLEARANCE_DAYS / 2)) & (sales > 1)
    is_clearance = has_lasted & was_seen_to_last & is_unusual
    is_over = is_clearance & (data.periods - last >= data.periods_in(CLEARANCE_DAYS))
    for group in np.unique(colourway[is_over]):
        members = np.flatnonzero(colourway == group)
        is_clearance[members] = not _came_back(data, discount[:, members], int(last[members[0]]))
    return np.where(is_clearance, first, NONE)


def _came_back(data: ShopData, discount: Table, last: int) -> bool:
    """Whether it was also marked down a year before its last sale, fell silent, and sold in full again."""
    then, slack = last - data.periods_in(364), data.periods_in(_BLOCK_DAYS)
    if then < slack:
        return False
    sale, pause, since = np.split(discount[then - slack :], [2 * slack, 4 * slack])
    return bool(
        (sale >= CLEARANCE_DISCOUNT).any() and np.isnan(pause).all() and (since < _LEAST_DISCOUNT).any()
    )
