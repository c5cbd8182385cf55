"""How the network's dials bend the heuristic's order."""

from fashionsim.kernels.history import features
from fashionsim.kernels.history.arrays import EPSILON, PACE, Action, Params, State
from fashionsim.kernels.history.features import ORDER, RATE, VARIANCE_NOTE, NetworkParams
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.history.newsvendor import TUNING, Forecast, stakes, worth_ordering
from fashionsim.kernels.history.rules import RULES
from fashionsim.kernels.history.shelf import swept
from fashionsim.kernels.history.supply import in_packs
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import stage
from fashionsim.kernels.runtime.network import Head, Network, NetworkBuffers, scaling, share
from fashionsim.kernels.runtime.rollouts import EnvView
from fashionsim.kernels.runtime.simd import LANES, Lanes, broadcast, load_lanes, maximum, minimum, where
from fashionsim.kernels.runtime.simd import store_lanes as put

_DIALS = ("forecast", "safety", "steadiness", "rounding")
_FORECAST, _SAFETY, _STEADINESS, _ROUNDING = range(len(_DIALS))
_MOST_DEVIATIONS = 3.0
_STEADIEST = 0.9
"""So that a full enough shelf always stops an order."""
_DEAR_CYCLES = 200.0
"""Stock is dear if holding a unit for so many order cycles costs more than a missed sale."""


@stage
def decode_action(floor: EnvView, tables: NetworkParams, slate: NetworkBuffers, action: Action) -> None:
    for tile in range(floor.tiles):
        shop, store = (
            row_of(floor.params, floor.params_row + tile),
            row_of(floor.state, floor.state_row + tile),
        )
        for at in range(0, shop.tile.count, LANES):
            put(slate.scratch[ORDER], shop.tile.first + at, _order(shop, store, slate, at))
    for product in range(len(action.order_quantity)):
        action.order_quantity[product] = slate.scratch[ORDER, product]


@stage
def _order(shop: Params, store: State, slate: NetworkBuffers, at: int) -> Lanes:
    dials, column, cycle = slate.dials[0], shop.tile.first + at, shop.terms.order_every
    rate, variance = load_lanes(slate.scratch[RATE], column), load_lanes(slate.scratch[VARIANCE_NOTE], column)
    alive, (missed, too_few) = _liveliness(store, rate, at), stakes(shop, at)

    lift = scaling(_tempered(load_lanes(dials[_FORECAST], column), alive))
    outlook = Forecast(lift * rate, lift * variance)
    boldness = _MOST_DEVIATIONS * _tempered(load_lanes(dials[_SAFETY], column), alive)
    wanted = worth_ordering(shop, store, TUNING, outlook, boldness, at)

    # Where stock is dear and lost sales are not made up, even orders beat ones that chase the stock.
    dearness = share(_DEAR_CYCLES * cycle * load_lanes(shop.holding_cost, at), too_few)
    steadiness = alive * dearness * minimum(load_lanes(dials[_STEADINESS], column), _STEADIEST)
    wanted = wanted + steadiness * (outlook.rate * cycle - wanted)

    rounding = maximum(minimum(2.0 * load_lanes(dials[_ROUNDING], column), 0.0), -1.0)
    wanted = wanted + rounding * in_packs(shop, broadcast(EPSILON), at)
    return where(missed + too_few > 0.0, minimum(swept(wanted), MAX_ORDER), 0.0)


@stage
def _liveliness(store: State, rate: Lanes, at: int) -> Lanes:
    """1, falling to 0 as a product stops selling."""
    lately = minimum(2.0 * load_lanes(store.means[PACE], at) / (rate + EPSILON), 1.0)
    return lately * lately


@stage
def _tempered(dial: Lanes, alive: Lanes) -> Lanes:
    """An episode is too short to show what dead stock costs, so no dial may bet on a revival."""
    return minimum(dial, alive * dial)


NETWORK = Network(
    RULES,
    features.SHOP_FEATURES,
    (Head("products", features.PRODUCT_FEATURES, _DIALS),),
    features.featurize,
    decode_action,
    scratch_rows=features.NOTES,
    reads_state=True,
    can_act=features.is_order_day,
)
