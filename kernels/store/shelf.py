"""Scoring the shelf, and sharing a day's shoppers out over it."""

from fashionsim.kernels.jit import Floats, Record, stage
from fashionsim.kernels.lanes import LANES, Lanes, lane_sum, load, spread, store, where
from fashionsim.kernels.store.arrays import Params, Shelf

DUST = 1e-9
"""A remainder under this is sold too: rounding dust would otherwise keep a whole score."""
_NO_ROW = 1e-100  # stands in for the price 0, so that nothing is divided by it


@stage
def appeal_of(demand: Lanes, basis: Lanes, price: Lanes, weight: float, floor: float) -> Lanes:
    """A row's score before attention, with its margin measured against `basis`. Takes lanes or scalars."""
    margin = 100.0 * (price - basis) / where(price > _NO_ROW, price, _NO_ROW)
    appeal = demand - weight * where(margin > floor, margin, floor)
    return where(appeal > 0.0, appeal, 0.0)


@stage
def margin_rule(shop: Params, shelf: Shelf) -> tuple[Floats, float, float]:
    """What margins are measured against, their weight in the score, and their floor."""
    terms = shop.terms
    return shop.cheapest if terms.market_rules else shelf.cost, terms.margin_weight, terms.margin_floor


@stage
def appraise(shop: Params, shelf: Shelf, appeal: Floats) -> None:
    """Fill `appeal` for every row. Only a new price or an arrival changes it afterwards."""
    basis, weight, floor = margin_rule(shop, shelf)
    for at in range(0, len(appeal), LANES):
        store(
            appeal,
            at,
            appeal_of(load(shop.demand, at), load(basis, at), load(shelf.price, at), weight, floor),
        )


@stage
def total_score(quantity: Floats, score: Floats) -> float:
    total = spread(0.0)
    for at in range(0, len(score), LANES):
        total = where(load(quantity, at) > 0.0, total + load(score, at), total)
    return lane_sum(total)


@stage
def value_of(quantity: Floats, each: Floats) -> float:
    total = spread(0.0)
    for at in range(0, len(each), LANES):
        total = total + load(quantity, at) * load(each, at)
    return lane_sum(total)


@stage
def allocate(shelf: Shelf, score: Floats, shoppers: float, walk_away: float, sales: Floats) -> float:
    """Sell each row its share of the day's shoppers, into `sales`. Returns the cost of the goods."""
    total = total_score(shelf.quantity, score)
    share, dust = (shoppers / (total + walk_away), DUST) if total > 0.0 else (0.0, 0.0)
    cost_of_goods = spread(0.0)
    for at in range(0, len(score), LANES):
        quantity, wanted = load(shelf.quantity, at), load(score, at) * share
        sold = where(quantity - wanted < dust, quantity, wanted)
        store(shelf.quantity, at, quantity - sold)
        store(shelf.sold, at, load(shelf.sold, at) + sold)
        store(sales, at, sold)
        cost_of_goods = cost_of_goods + sold * load(shelf.cost, at)
    return lane_sum(cost_of_goods)


@stage
def cash_up(shelf: Shelf, takings: Record) -> None:
    """Total the window's sales. No price changes within a window, so once is enough."""
    revenue = units = spread(0.0)
    for at in range(0, len(shelf.sold), LANES):
        sold = load(shelf.sold, at)
        revenue, units = revenue + sold * load(shelf.price, at), units + sold
    takings.revenue, takings.units_sold = lane_sum(revenue), lane_sum(units)


@stage
def copy_row(source: Floats, target: Floats) -> None:
    for at in range(0, len(target), LANES):
        store(target, at, load(source, at))


@stage
def zero_row(row: Floats) -> None:
    for at in range(0, len(row), LANES):
        store(row, at, 0.0)


@stage
def prune_sold_out(shelf: Shelf, in_transit: Floats) -> None:
    """Drop rows with nothing in stock or on order.

    The rule says daily, but nothing is ordered within a window, so its last day prunes the same rows.
    """
    for at in range(0, len(in_transit), LANES):
        kept = load(shelf.quantity, at) + load(in_transit, at) > 0.0
        store(shelf.cost, at, where(kept, load(shelf.cost, at), 0.0))
        store(shelf.price, at, where(kept, load(shelf.price, at), 0.0))
