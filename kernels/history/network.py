"""How the network's dials bend the heuristic's order."""

from fashionsim.kernels.history import features
from fashionsim.kernels.history.arrays import DUST, PACE, Action, Params, State
from fashionsim.kernels.history.features import ORDER, RATE, VARIANCE_NOTE, Shop
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.history.newsvendor import TUNING, Forecast, stakes, worth_ordering
from fashionsim.kernels.history.rules import RULES
from fashionsim.kernels.history.shelf import swept
from fashionsim.kernels.history.supply import in_packs
from fashionsim.kernels.runtime.jit import stage
from fashionsim.kernels.runtime.lanes import LANES, Lanes, greater, lesser, load, spread, where
from fashionsim.kernels.runtime.lanes import store as put
from fashionsim.kernels.runtime.network import Head, Network, Slate, scaling, share
from fashionsim.kernels.runtime.rollouts import Floor
from fashionsim.kernels.runtime.views import row_of

_DIALS = ("forecast", "safety", "steadiness", "rounding")
_FORECAST, _SAFETY, _STEADINESS, _ROUNDING = range(len(_DIALS))
_MOST_DEVIATIONS = 3.0
_STEADIEST = 0.9
"""So that a full enough shelf always stops an order."""
_DEAR_CYCLES = 200.0
"""Stock is dear if holding a unit for so many order cycles costs more than a missed sale."""


@stage
def steer(floor: Floor, tables: Shop, slate: Slate, action: Action) -> None:
    for aisle in range(floor.aisles):
        shop, store = (
            row_of(floor.params, floor.params_row + aisle),
            row_of(floor.state, floor.state_row + aisle),
        )
        for at in range(0, shop.aisle.count, LANES):
            put(slate.scratch[ORDER], shop.aisle.first + at, _order(shop, store, slate, at))
    for product in range(len(action.order_quantity)):
        action.order_quantity[product] = slate.scratch[ORDER, product]


@stage
def _order(shop: Params, store: State, slate: Slate, at: int) -> Lanes:
    dials, column, cycle = slate.dials[0], shop.aisle.first + at, shop.terms.order_every
    rate, variance = load(slate.scratch[RATE], column), load(slate.scratch[VARIANCE_NOTE], column)
    alive, (missed, too_few) = _liveliness(store, rate, at), stakes(shop, at)

    lift = scaling(_tempered(load(dials[_FORECAST], column), alive))
    outlook = Forecast(lift * rate, lift * variance)
    boldness = _MOST_DEVIATIONS * _tempered(load(dials[_SAFETY], column), alive)
    wanted = worth_ordering(shop, store, TUNING, outlook, boldness, at)

    # Where stock is dear and lost sales are not made up, even orders beat ones that chase the stock.
    dearness = share(_DEAR_CYCLES * cycle * load(shop.holding_cost, at), too_few)
    steadiness = alive * dearness * lesser(load(dials[_STEADINESS], column), _STEADIEST)
    wanted = wanted + steadiness * (outlook.rate * cycle - wanted)

    rounding = greater(lesser(2.0 * load(dials[_ROUNDING], column), 0.0), -1.0)
    wanted = wanted + rounding * in_packs(shop, spread(DUST), at)
    return where(missed + too_few > 0.0, lesser(swept(wanted), MAX_ORDER), 0.0)


@stage
def _liveliness(store: State, rate: Lanes, at: int) -> Lanes:
    """1, falling to 0 as a product stops selling."""
    lately = lesser(2.0 * load(store.means[PACE], at) / (rate + DUST), 1.0)
    return lately * lately


@stage
def _tempered(dial: Lanes, alive: Lanes) -> Lanes:
    """An episode is too short to show what dead stock costs, so no dial may bet on a revival."""
    return lesser(dial, alive * dial)


NETWORK = Network(
    RULES,
    features.SHOP_FEATURES,
    (Head("products", features.PRODUCT_FEATURES, _DIALS),),
    features.sense,
    steer,
    scratch_rows=features.NOTES,
    reads_state=True,
    can_act=features.is_order_day,
)
