"""Checking a tile's part of an action."""

from fashionsim.kernels.history.arrays import Action, Params, State
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.runtime.drivers import ACCEPTED, fault
from fashionsim.kernels.runtime.intrinsics import columns, index, lowest_bit
from fashionsim.kernels.runtime.jit import stage
from fashionsim.kernels.runtime.simd import SCAN, bits_outside


@stage
def accept(shop: Params, store: State, action: Action, checked_action: Action) -> int:
    wanted = columns(action.order_quantity, shop.tile.first, (shop.tile.count,))
    for at in range(0, len(wanted), SCAN):
        wrong = bits_outside(wanted, at, int(MAX_ORDER))
        if wrong:
            return fault(0, shop.tile.first + at + lowest_bit(wrong))
    for product in range(len(wanted)):
        checked_action.order_quantity[index(product)] = wanted[index(product)]
    # The checked_action may last have served a fuller tile.
    for product in range(len(wanted), len(checked_action.order_quantity)):
        checked_action.order_quantity[product] = 0.0
    return ACCEPTED


@stage
def post(shop: Params, store: State, checked_action: Action, action: Action) -> None:
    for product in range(shop.tile.count):
        action.order_quantity[shop.tile.first + product] = checked_action.order_quantity[product]
