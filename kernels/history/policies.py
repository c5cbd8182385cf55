"""The built-in buying rules. They read the state, and nothing of the history but its seasons."""

from fashionsim.kernels import luck
from fashionsim.kernels.history.arrays import EPSILON, PACE, Action, Params, State
from fashionsim.kernels.history.dates import today, until_order_day
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.history.newsvendor import Tuning, forecast, worth_ordering
from fashionsim.kernels.history.shelf import swept
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.runtime.simd import LANES, Lanes, load_lanes, minimum, where
from fashionsim.kernels.runtime.simd import store_lanes as put

_ORDER_CHANCE = 0.25


@stage
def _order(checked_action: Action, at: int, units: Lanes) -> None:
    put(checked_action.order_quantity, at, minimum(swept(units), MAX_ORDER))


@stage
def _may_order(shop: Params, store: State, checked_action: Action) -> bool:
    """If not, the checked_action is left empty."""
    if until_order_day(shop, today(store)) == 0:
        return True
    checked_action.order_quantity.fill(0.0)
    return False


@stage
def order_nothing(shop: Params, store: State, checked_action: Action, weights: Floats) -> None:
    checked_action.order_quantity.fill(0.0)


@stage
def order_at_random(shop: Params, store: State, checked_action: Action, weights: Floats) -> None:
    """A quarter of the products, and on average what they sell."""
    draws = luck.stream(store.clock.key, store.clock.step, luck.POLICY)
    checked_action.order_quantity.fill(0.0)
    for product in range(shop.tile.count if _may_order(shop, store, checked_action) else 0):
        roll = luck.uniform(draws, shop.tile.first + product) / _ORDER_CHANCE
        usual = store.means[PACE, product] * shop.terms.order_every / _ORDER_CHANCE
        checked_action.order_quantity[product] = min(2.0 * roll * usual, MAX_ORDER) if roll < 1.0 else 0.0


@stage
def cover(shop: Params, store: State, checked_action: Action, days: Floats) -> None:
    """Up to `days[1]` at its pace, once its position is down to `days[0]`."""
    low, high = days[0] / shop.terms.period_days, days[1] / shop.terms.period_days
    for at in range(0, shop.tile.count if _may_order(shop, store, checked_action) else 0, LANES):
        pace = load_lanes(store.means[PACE], at)
        position = (
            load_lanes(store.stock, at) + load_lanes(store.on_order, at) - load_lanes(store.waiting, at)
        )
        _order(checked_action, at, where(position > low * pace + EPSILON, 0.0, high * pace - position))


@stage
def current(shop: Params, store: State, checked_action: Action, weights: Floats) -> None:
    """By the shop's own reorder points."""
    for at in range(0, shop.tile.count if _may_order(shop, store, checked_action) else 0, LANES):
        held = load_lanes(store.stock, at) + load_lanes(store.on_order, at)
        _order(
            checked_action,
            at,
            where(
                held > load_lanes(shop.reorder_point, at) + EPSILON,
                0.0,
                load_lanes(shop.order_up_to, at) - held,
            ),
        )


@stage
def newsvendor(shop: Params, store: State, checked_action: Action, weights: Floats) -> None:
    tuning = Tuning(weights[0], weights[1], weights[2], weights[3], weights[4], weights[5])
    for at in range(0, shop.tile.count if _may_order(shop, store, checked_action) else 0, LANES):
        _order(
            checked_action,
            at,
            worth_ordering(shop, store, tuning, forecast(shop, store, tuning, at), 0.0, at),
        )
