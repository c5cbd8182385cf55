"""How the network's dials bend the heuristic's orders, and set prices, promotions and reserves.

With every dial at 0 it is the heuristic. Each move has an amount and an urge, which is 0 for no move.
"""

from fashionsim.kernels.multichannel.arrays import (
    ALLOCATE,
    BUDGET,
    LARGEST_AMOUNT,
    LUXURY,
    ORDER,
    PROMOTE,
    Action,
    Seen,
)
from fashionsim.kernels.multichannel.features import (
    FEATURES,
    NOTES,
    SHOP_FEATURES,
    Shop,
    show_features,
    window,
)
from fashionsim.kernels.multichannel.policies import Lean, fit_to_cash, reorder, room_for, spendable_cash
from fashionsim.kernels.multichannel.rules import RULES
from fashionsim.kernels.runtime.dials import ROUNDING
from fashionsim.kernels.runtime.jit import Features, stage
from fashionsim.kernels.runtime.network import Head, Network, Slate, contrast
from fashionsim.kernels.runtime.restocking import least, most

# The first five are in the order of the kinds of entry, and so are their urges.
_MOVES = ("luxury_price", "budget_price", "forecast", "reserve", "promotion")
_URGES = ("luxury_price_urge", "budget_price_urge", "order_urge", "reserve_urge", "promotion_urge")
_DIALS = (*_MOVES, *_URGES, "safety", "batch")
_KINDS = len(_MOVES)
_SAFETY_DIAL, _BATCH_DIAL = 2 * _KINDS, 2 * _KINDS + 1

_MOST_FORECAST, _MOST_BATCH, _MOST_URGE = 3.0, 4.0, 20.0
"""Factors at a dial's top. At its bottom they divide."""
_MOST_DEVIATIONS = 3.0
_MOST_GOODWILL, _LEAST_PROMOTION = 4.0, 0.05
"""In promotion scales."""
_LEAST_PRICE_MOVE = 0.01
"""Of the price."""

Move = tuple[float, float]


@stage
def sense(obs: Seen, shop: Shop, slate: Slate) -> None:
    show_features(obs, shop, slate)
    allowed = slate.allowed[0]
    for product in range(len(obs.inventory)):
        in_time = shop.horizon - obs.day > shop.lead_mean[product]
        orders = in_time and room_for(obs, shop, product) > 0
        prices = shop.min_price[product] < shop.max_price[product]
        for kind, possible in enumerate((prices, prices, orders, obs.inventory[product] > 0, obs.cash > 0)):
            allowed[kind, product], allowed[_KINDS + kind, product] = possible, possible and not shop.bundle
        allowed[_SAFETY_DIAL, product] = allowed[_BATCH_DIAL, product] = orders


@stage
def steer(obs: Seen, shop: Shop, slate: Slate, action: Action) -> None:
    """Make every move, or with one action a day only the most urgent."""
    dials, bill = slate.dials[0], 0.0
    most_urge, best = 0.0, (0, 0, 0.0)
    for product in range(len(obs.inventory)):
        moves = (
            _reprice(shop, product, LUXURY, float(obs.prices_luxury[product]), float(dials[LUXURY, product])),
            _reprice(shop, product, BUDGET, float(obs.prices_budget[product]), float(dials[BUDGET, product])),
            _order(obs, shop, product, dials),
            _reserve(obs, shop, product, float(dials[ALLOCATE, product])),
            _promote(obs, shop, product, float(dials[PROMOTE, product])),
        )
        for kind, (amount, urge) in enumerate(moves):
            if urge > 0.0 and shop.bundle:
                bill += _write(obs, shop, kind, product, amount, action)
            elif urge > 0.0:
                urge *= _factor(float(dials[_KINDS + kind, product]), _MOST_URGE)
                if urge > most_urge:
                    most_urge, best = urge, (kind, product, amount)
    if most_urge > 0.0:
        bill = _write(obs, shop, best[0], best[1], best[2], action)
    _fit_promotions(action, fit_to_cash(obs, shop, action, bill))


@stage
def _factor(dial: float, top: float) -> float:
    """Close to `top ** dial`, without the power."""
    bend = dial * contrast(top, 1.0)
    return float((1.0 + bend) / (1.0 - bend))


@stage
def _reprice(shop: Shop, product: int, segment: int, price: float, dial: float) -> Move:
    """The dial is the share of the way from the opening price to a bound."""
    opening, low, high = (
        shop.opening_price[product, segment],
        shop.min_price[product],
        shop.max_price[product],
    )
    wanted = opening + most(dial, 0.0) * (high - opening) + least(dial, 0.0) * (opening - low)
    wanted = least(most(wanted, low), high)
    gap = 2.0 * abs(contrast(wanted, price))
    return wanted, gap if gap > _LEAST_PRICE_MOVE and wanted > 0.0 else 0.0  # a price of 0 means no change


@stage
def _order(obs: Seen, shop: Shop, product: int, dials: Features) -> Move:
    lean = Lean(
        _factor(float(dials[ORDER, product]), _MOST_FORECAST),
        _MOST_DEVIATIONS * dials[_SAFETY_DIAL, product],
        _factor(float(dials[_BATCH_DIAL, product]), _MOST_BATCH),
    )
    quantity, urgency = reorder(obs, shop, product, shop.stock_at_cost, lean)
    return float(quantity), urgency if quantity > 0 else 0.0


@stage
def _reserve(obs: Seen, shop: Shop, product: int, dial: float) -> Move:
    """Keep the dearer segment up to twice what it would buy before an order could come."""
    stock, luxury = float(obs.inventory[product]), _luxury_pays_more(obs, product)
    rate = float(obs.recent_demand_luxury[product] if luxury else obs.recent_demand_budget[product])
    units = float(
        int(least(2.0 * most(dial, 0.0) * rate * window(shop, product), stock - int(stock * ROUNDING)))
    )
    held = float(obs.reserved_luxury[product] if luxury else obs.reserved_budget[product])
    stray = float(obs.reserved_budget[product] if luxury else obs.reserved_luxury[product])
    return units, 0.05 * (abs(units - held) + stray) / (stock + 1.0)


@stage
def _luxury_pays_more(obs: Seen, product: int) -> bool:
    return bool(obs.prices_luxury[product] >= obs.prices_budget[product])


@stage
def _promote(obs: Seen, shop: Shop, product: int, dial: float) -> Move:
    """The dial is the goodwill to top up to."""
    scale = shop.promotion_scale[product]
    spend = least(_MOST_GOODWILL * dial * scale - obs.goodwill[product], spendable_cash(obs))
    return least(spend, LARGEST_AMOUNT), 0.2 * spend / scale if spend > _LEAST_PROMOTION * scale else 0.0


@stage
def _write(obs: Seen, shop: Shop, kind: int, product: int, amount: float, action: Action) -> float:
    """Returns the supplier's bill."""
    if kind == ORDER:
        action.order_quantity[product] = int(amount)
        return float(amount * shop.unit_cost[product] + shop.order_fee)
    if kind == PROMOTE:
        action.promotion[product] = amount
    elif kind == ALLOCATE:
        for_luxury = int(amount) if _luxury_pays_more(obs, product) else 0
        action.reserve[product, LUXURY], action.reserve[product, BUDGET] = (
            for_luxury,
            int(amount) - for_luxury,
        )
    else:
        action.price[product, kind] = amount
    return 0.0


@stage
def _fit_promotions(action: Action, cash: float) -> None:
    """They share what the orders leave."""
    wanted = 0.0
    for product in range(len(action.promotion)):
        wanted += action.promotion[product]
    if wanted > cash:
        for product in range(len(action.promotion)):
            action.promotion[product] *= most(cash, 0.0) / most(wanted, 1e-300)


NETWORK = Network(
    RULES, SHOP_FEATURES, (Head("products", FEATURES, _DIALS),), sense, steer, scratch_rows=NOTES
)
