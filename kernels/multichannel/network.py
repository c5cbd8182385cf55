"""The retailer's side of the policy network: its input features, and the decoding of its outputs.

The features are ratios of observed values, so none depends on the shop's size or currency. The outputs adjust
the heuristic's orders, and set prices, promotions and reservations. With every output at 0 the policy is the
heuristic.
"""

from collections import namedtuple
from typing import TYPE_CHECKING, Any

from fashionsim.kernels.multichannel.arrays import (
    AGES,
    ALLOCATE,
    BUDGET,
    LUXURY,
    MAX_AMOUNT,
    ORDER,
    PROMOTE,
    Action,
    Observation,
    PublicParams,
)
from fashionsim.kernels.multichannel.demand import GOODWILL_RETENTION, MAX_LIFT
from fashionsim.kernels.multichannel.policies import (
    OrderAdjustment,
    days_between_orders,
    fit_to_cash,
    luxury_share,
    mean_price,
    reorder,
    spendable_cash,
    storage_left,
)
from fashionsim.kernels.multichannel.rules import RULES
from fashionsim.kernels.runtime.arithmetic import least, most
from fashionsim.kernels.runtime.flat_action import ROUNDING
from fashionsim.kernels.runtime.jit import Features, Floats, stage
from fashionsim.kernels.runtime.network import Head, Network, NetworkBuffers, contrast, share, store_column

if TYPE_CHECKING:

    class NetworkParams(PublicParams):
        """The fields of `sim.params`, and the two constants that only a typed observation shows."""

        promotion_scale: Floats
        stock_at_cost: Any

else:  # a named tuple cannot inherit fields
    NetworkParams = namedtuple("NetworkParams", (*PublicParams._fields, "promotion_scale", "stock_at_cost"))

_CALENDAR = ("first_day", "youth", "progress", "closing")
_SHOP_STATUS = ("cash", "cover", "disruption", "unreliability", "bundle", "queue", "stock_at_cost")
SHOP_FEATURES = (*_CALENDAR, *_SHOP_STATUS)

_STOCK = ("stock", "on_order", "just_ordered", "long_on_order", "stock_to_end", "supply_to_end", "fullness")
_DEMAND = ("volume", "trend", "luxury_share", "sold_out", "importance")
_TERMS = ("lead", "lead_spread", "last_call", "holding", "order_fee")
_PRICING = tuple(
    f"{segment}_{name}" for segment in ("luxury", "budget") for name in ("margin", "headroom", "price")
)
_SELLING = ("goodwill", "promotion_return", "reserved")
FEATURES = (*_STOCK, *_DEMAND, *_TERMS, *_PRICING, *_SELLING)
"""Policy files record these names. A product's window is given by `_protection_days`.

- `first_day`, `youth`, `progress` and `closing` place the day in the episode. `cash` and `cover` compare the
  cash and the stock with a window's demand. `queue` grows with the products that share one action a day.
- `stock`, `on_order`, `just_ordered` and `long_on_order` are relative to a window's demand, `stock_to_end`
  and `supply_to_end` to the demand still to come, and `fullness` to the storage.
- `volume` is units a day, `trend` is recent over average demand, `sold_out` is the share of days with lost
  sales, and `importance` is the daily margin over the mean product's.
- `last_call` is the lead time over the days left. `holding` is relative to the unit cost, and `order_fee` to
  a day's margin.
- A segment's `margin` compares its opening price with cost, `headroom` compares `max_price` with the opening
  price, and `price` compares today's price with it.
- `goodwill` and `promotion_return`, the margin that a promotion could add, are relative to the promotion
  scale. `reserved` is the share of the stock that is reserved.
"""
_AT_DEMAND = len(_STOCK)
_AT_TERMS = _AT_DEMAND + len(_DEMAND)
_AT_PRICING = _AT_TERMS + len(_TERMS)
_AT_SELLING = _AT_PRICING + len(_PRICING)

_RATE, _EARNINGS, _SCRATCH_ROWS = range(3)
_PSEUDOCOUNT = 0.1
"""Units added to a mean, so that a sale or two does not make a trend."""


# Both lists follow the order of the kinds of entry. Policy files record these names.
_MOVES = ("luxury_price", "budget_price", "forecast", "reserve", "promotion")
_PRIORITIES = ("luxury_price_urge", "budget_price_urge", "order_urge", "reserve_urge", "promotion_urge")
_OUTPUTS = (*_MOVES, *_PRIORITIES, "safety", "batch")
_KINDS = len(_MOVES)
_SAFETY_OUTPUT, _BATCH_OUTPUT = 2 * _KINDS, 2 * _KINDS + 1

_MAX_FORECAST, _MAX_BATCH, _MAX_PRIORITY = 3.0, 4.0, 20.0
"""An output of 1 multiplies by these factors, and an output of -1 divides by them."""
_MAX_DEVIATIONS = 3.0
_MAX_GOODWILL, _MIN_PROMOTION = 4.0, 0.05
"""These are multiples of the product's promotion scale."""
_MIN_PRICE_MOVE = 0.01
"""A smaller relative change of a price is not made."""

Move = tuple[float, float]
"""An amount and a priority, which is 0 for no move."""


@stage
def featurize(obs: Observation, params: NetworkParams, buffers: NetworkBuffers) -> None:
    """Write the network's input features, and a mask of the outputs that can have an effect."""
    _write_features(obs, params, buffers)
    allowed = buffers.allowed[0]
    for product in range(len(obs.inventory)):
        in_time = params.horizon - obs.day > params.lead_mean[product]
        orders = in_time and storage_left(obs, params, product) > 0
        prices = params.min_price[product] < params.max_price[product]
        for kind, possible in enumerate((prices, prices, orders, obs.inventory[product] > 0, obs.cash > 0)):
            allowed[kind, product], allowed[_KINDS + kind, product] = possible, possible and not params.bundle
        allowed[_SAFETY_OUTPUT, product] = allowed[_BATCH_OUTPUT, product] = orders


@stage
def _write_features(obs: Observation, params: NetworkParams, buffers: NetworkBuffers) -> None:
    products, features, scratch = len(obs.inventory), buffers.features[0], buffers.scratch
    earnings = outlay = cover = 0.0
    for product in range(products):
        scratch[_RATE, product] = rate = _daily_demand(obs, params, product)
        cost, demand = params.unit_cost[product], rate * _protection_days(params, product)
        scratch[_EARNINGS, product] = rate * most(mean_price(obs, product) - cost, 0.0)
        earnings, outlay = earnings + scratch[_EARNINGS, product], outlay + demand * cost
        cover += contrast(float(obs.inventory[product]) + obs.pending[product], demand)
    _shop_features(obs, params, outlay, cover / products, buffers.shop_features)
    for product in range(products):
        rate, own = scratch[_RATE, product], scratch[_EARNINGS, product]
        store_column(features, 0, product, _stock_features(obs, params, product, rate))
        store_column(
            features,
            _AT_DEMAND,
            product,
            _demand_features(obs, product, rate, contrast(own * products, earnings)),
        )
        store_column(features, _AT_TERMS, product, _supply_features(obs, params, product, own))
        luxury, budget = float(obs.prices_luxury[product]), float(obs.prices_budget[product])
        pricing = _price_features(params, product, LUXURY, luxury) + _price_features(
            params, product, BUDGET, budget
        )
        store_column(features, _AT_PRICING, product, pricing)
        store_column(features, _AT_SELLING, product, _promotion_features(obs, params, product, own))


@stage
def _protection_days(params: NetworkParams, product: int) -> float:
    """Return the days that today's order must cover: the lead time plus the review period."""
    return float(params.lead_mean[product] + days_between_orders(params))


@stage
def _daily_demand(obs: Observation, params: NetworkParams, product: int) -> float:
    """Estimate the daily demand. On the first day, the opening stock is the only evidence."""
    if obs.day > 0:
        return float(obs.average_demand[product]) + _PSEUDOCOUNT
    return float(obs.inventory[product] / (params.lead_mean[product] + 1.0)) + _PSEUDOCOUNT


@stage
def _shop_features(
    obs: Observation, params: NetworkParams, outlay: float, cover: float, features: Features
) -> None:
    day = float(obs.day)
    values = (
        1.0 * (day == 0.0),
        2.0 * share(2.0, day) - 0.5,
        2.0 * day / params.horizon - 1.0,
        3.0 * share(3.0, params.horizon - day) - 0.7,
        contrast(most(float(obs.cash), 0.0), outlay),
        2.0 * cover,
        1.0 * float(obs.disruption_severity),
        3.0 * (1.0 - params.reliability),
        1.0 * params.bundle,
        share(days_between_orders(params) - 1.0, 2.0),
        1.0 * params.stock_at_cost,
    )
    for place, value in enumerate(values):
        features[place] = value


@stage
def _stock_features(obs: Observation, params: NetworkParams, product: int, rate: float) -> tuple[float, ...]:
    stock, coming, ages = float(obs.inventory[product]), float(obs.pending[product]), obs.pending_by_age
    demand, to_end = 0.5 * rate * _protection_days(params, product), rate * (params.horizon - float(obs.day))
    return (
        1.5 * contrast(stock, demand),
        contrast(coming, demand),
        2.0 * share(float(ages[product, 0]), demand),
        2.0 * share(float(ages[product, AGES - 1]), demand),
        2.0 * contrast(stock, 0.5 * to_end),
        2.0 * contrast(stock + params.reliability * coming, to_end),
        2.0 * (stock + coming) / most(params.max_inventory[product], 1.0) - 1.0,
    )


@stage
def _demand_features(obs: Observation, product: int, rate: float, importance: float) -> tuple[float, ...]:
    recent = float(obs.recent_demand_luxury[product]) + obs.recent_demand_budget[product]
    return (
        contrast(rate, 4.0),
        3.0 * contrast(recent + _PSEUDOCOUNT, obs.average_demand[product] + _PSEUDOCOUNT),
        2.0 * luxury_share(obs, product) - 0.7,
        2.0 * obs.recent_stockouts[product] / (obs.day + 1.0),
        2.0 * importance,
    )


@stage
def _supply_features(
    obs: Observation, params: NetworkParams, product: int, earnings: float
) -> tuple[float, ...]:
    lead, lead_deviation = params.lead_mean[product], params.lead_spread[product]
    return (
        contrast(lead, 3.0),
        2.0 * share(lead_deviation, lead + 1.0) - 0.5,
        4.0 * share(lead + lead_deviation, params.horizon - float(obs.day)) - 1.0,
        contrast(
            10.0 * params.holding_cost[product] * _protection_days(params, product), params.unit_cost[product]
        ),
        2.0 * share(params.order_fee, earnings),
    )


@stage
def _price_features(
    params: NetworkParams, product: int, segment: int, price: float
) -> tuple[float, float, float]:
    """Describe a segment's price. Margin and headroom use the opening price, which avoids a feedback loop."""
    opening = params.opening_price[product, segment]
    return (
        4.0 * contrast(opening * params.reliability, 1.5 * params.unit_cost[product]),
        4.0 * contrast(params.max_price[product], opening) - 0.7,
        5.0 * contrast(price, opening),
    )


@stage
def _promotion_features(
    obs: Observation, params: NetworkParams, product: int, earnings: float
) -> tuple[float, ...]:
    scale, days = (
        params.promotion_scale[product],
        least(1.0 / (1.0 - GOODWILL_RETENTION), params.horizon - obs.day),
    )
    reserved = float(obs.reserved_luxury[product]) + obs.reserved_budget[product]
    return (
        2.0 * share(float(obs.goodwill[product]), scale),
        2.0 * contrast(MAX_LIFT * earnings * days, 2.0 * scale),
        reserved / most(float(obs.inventory[product]), 1.0),
    )


@stage
def decode_action(obs: Observation, params: NetworkParams, buffers: NetworkBuffers, action: Action) -> None:
    """Make every move, or with one action a day only that of the highest priority."""
    outputs, bill = buffers.outputs[0], 0.0
    best_priority, best = 0.0, (0, 0, 0.0)
    for product in range(len(obs.inventory)):
        moves = (
            _reprice(
                params, product, LUXURY, float(obs.prices_luxury[product]), float(outputs[LUXURY, product])
            ),
            _reprice(
                params, product, BUDGET, float(obs.prices_budget[product]), float(outputs[BUDGET, product])
            ),
            _order(obs, params, product, outputs),
            _reserve(obs, params, product, float(outputs[ALLOCATE, product])),
            _promote(obs, params, product, float(outputs[PROMOTE, product])),
        )
        for kind, (amount, priority) in enumerate(moves):
            if priority > 0.0 and params.bundle:
                bill += _write(obs, params, kind, product, amount, action)
            elif priority > 0.0:
                priority *= _factor(float(outputs[_KINDS + kind, product]), _MAX_PRIORITY)
                if priority > best_priority:
                    best_priority, best = priority, (kind, product, amount)
    if best_priority > 0.0:
        bill = _write(obs, params, best[0], best[1], best[2], action)
    _fit_promotions(action, fit_to_cash(obs, params, action, bill))


@stage
def _factor(output: float, top: float) -> float:
    """Approximate `top ** output` without computing a power."""
    bend = output * contrast(top, 1.0)
    return float((1.0 + bend) / (1.0 - bend))


@stage
def _reprice(params: NetworkParams, product: int, segment: int, price: float, output: float) -> Move:
    """Target the price that lies the share `output` of the way from the opening price to a bound."""
    opening, low, high = (
        params.opening_price[product, segment],
        params.min_price[product],
        params.max_price[product],
    )
    wanted = opening + most(output, 0.0) * (high - opening) + least(output, 0.0) * (opening - low)
    wanted = least(most(wanted, low), high)
    gap = 2.0 * abs(contrast(wanted, price))
    return wanted, gap if gap > _MIN_PRICE_MOVE and wanted > 0.0 else 0.0  # a price of 0 means no change


@stage
def _order(obs: Observation, params: NetworkParams, product: int, outputs: Features) -> Move:
    adjustment = OrderAdjustment(
        _factor(float(outputs[ORDER, product]), _MAX_FORECAST),
        _MAX_DEVIATIONS * outputs[_SAFETY_OUTPUT, product],
        _factor(float(outputs[_BATCH_OUTPUT, product]), _MAX_BATCH),
    )
    quantity, urgency = reorder(obs, params, product, params.stock_at_cost, adjustment)
    return float(quantity), urgency if quantity > 0 else 0.0


@stage
def _reserve(obs: Observation, params: NetworkParams, product: int, output: float) -> Move:
    """Reserve for the higher-priced segment up to twice what it would buy before an order could arrive."""
    stock, luxury = float(obs.inventory[product]), _luxury_pays_more(obs, product)
    rate = float(obs.recent_demand_luxury[product] if luxury else obs.recent_demand_budget[product])
    units = float(
        int(
            least(
                2.0 * most(output, 0.0) * rate * _protection_days(params, product),
                stock - int(stock * ROUNDING),
            )
        )
    )
    held = float(obs.reserved_luxury[product] if luxury else obs.reserved_budget[product])
    other_reserved = float(obs.reserved_budget[product] if luxury else obs.reserved_luxury[product])
    return units, 0.05 * (abs(units - held) + other_reserved) / (stock + 1.0)


@stage
def _luxury_pays_more(obs: Observation, product: int) -> bool:
    return bool(obs.prices_luxury[product] >= obs.prices_budget[product])


@stage
def _promote(obs: Observation, params: NetworkParams, product: int, output: float) -> Move:
    """Top the goodwill up to a level in proportion to `output`."""
    scale = params.promotion_scale[product]
    spend = least(_MAX_GOODWILL * output * scale - obs.goodwill[product], spendable_cash(obs))
    return least(spend, MAX_AMOUNT), 0.2 * spend / scale if spend > _MIN_PROMOTION * scale else 0.0


@stage
def _write(
    obs: Observation, params: NetworkParams, kind: int, product: int, amount: float, action: Action
) -> float:
    """Write one move into the action, and return its cost if it is an order."""
    if kind == ORDER:
        action.order_quantity[product] = int(amount)
        return float(amount * params.unit_cost[product] + params.order_fee)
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
    """Scale the promotions down to the cash that the orders leave."""
    wanted = 0.0
    for product in range(len(action.promotion)):
        wanted += action.promotion[product]
    if wanted > cash:
        for product in range(len(action.promotion)):
            action.promotion[product] *= most(cash, 0.0) / most(wanted, 1e-300)


NETWORK = Network(
    RULES,
    SHOP_FEATURES,
    (Head("products", FEATURES, _OUTPUTS),),
    featurize,
    decode_action,
    scratch_rows=_SCRATCH_ROWS,
)
