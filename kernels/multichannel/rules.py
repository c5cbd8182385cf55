"""A day in the shop, and the rules as the shared drivers take them."""

from fashionsim.kernels.multichannel.actions import accept, apply, has_room
from fashionsim.kernels.multichannel.arrays import LAYOUT, RECENT_DAYS, Inbox, Params, State
from fashionsim.kernels.multichannel.customers import GOODWILL_KEPT, reprice_demand, trade
from fashionsim.kernels.multichannel.observation import observe
from fashionsim.kernels.multichannel.score import score_parts
from fashionsim.kernels.multichannel.supply import disrupt, receive
from fashionsim.kernels.runtime.episodes import BANKRUPT, HORIZON, Rules
from fashionsim.kernels.runtime.jit import Floats, stage

FIGURES = (
    "profit",
    "score",
    "fill_rate",
    "revenue",
    "holding_cost",
    "units_sold",
    "units_lost",
    "invalid_actions",
)
# Arithmetic on subnormal numbers is slow, and goodwill this small has long stopped moving demand.
_FORGOTTEN = 1e-30
_score_parts = stage(score_parts)


@stage
def advance(shop: Params, store: State, inbox: Inbox, scratch: object) -> None:
    clock, ledger, terms = store.clock, store.ledger, shop.terms
    morning_cash, morning_goods = ledger.cash, _goods_gained(shop, store)
    disrupt(shop, store)
    invalid = apply(shop, store, inbox)
    receive(store)
    revenue, lost = trade(shop, store)
    holding = _close(shop, store)

    ledger.invalid_actions += invalid
    if terms.rewards_profit:
        clock.reward = ledger.cash - morning_cash + (_goods_gained(shop, store) - morning_goods)
    else:
        clock.reward = revenue - terms.stockout_penalty * lost - holding - invalid
    if ledger.cash < terms.cash_floor:
        clock.ending = BANKRUPT
    elif clock.step + 1 >= terms.horizon:
        clock.ending = HORIZON


@stage
def _close(shop: Params, store: State) -> float:
    """Pay for the stock left overnight, and let goodwill fade. Returns the holding cost."""
    holding = 0.0
    for product in range(len(store.inventory)):
        holding += store.inventory[product] * shop.holding_cost[product]
        goodwill = store.goodwill[product] * GOODWILL_KEPT
        store.goodwill[product] = goodwill if goodwill > _FORGOTTEN else 0.0
    store.ledger.cash -= holding
    store.ledger.holding_cost += holding
    return holding


@stage
def _goods_gained(shop: Params, store: State) -> float:
    """What stock and open orders are worth beyond the opening stock. A lost order counts until it is due."""
    gain = 0.0
    if shop.terms.stock_at_cost:
        for product in range(len(store.inventory)):
            units = store.inventory[product] + store.pending[product] - shop.opening_stock[product]
            gain += units * shop.unit_cost[product]
    return gain


@stage
def profit_so_far(shop: Params, store: State) -> float:
    return float(store.ledger.cash - shop.terms.opening_cash + _goods_gained(shop, store))


@stage
def begin(shop: Params, store: State, scratch: object) -> None:
    ledger = store.ledger
    ledger.cash = shop.terms.opening_cash
    ledger.revenue = ledger.purchases = ledger.promotions = ledger.holding_cost = 0.0
    ledger.sold = ledger.lost = 0.0
    ledger.invalid_actions = ledger.order_count = ledger.disruption_count = 0
    for product in range(len(store.inventory)):
        store.inventory[product] = shop.opening_stock[product]
        store.pending[product] = store.goodwill[product] = 0.0
        store.stockout_days[product] = store.refused[product] = 0
        for segment in range(2):
            store.price[product, segment] = shop.opening_price[product, segment]
            store.priced_demand[product, segment] = shop.base_demand[product, segment]
            store.reserved[product, segment] = store.sold[product, segment] = store.lost[product, segment] = (
                0.0
            )
            for slot in range(RECENT_DAYS):
                store.recent_demand[product, segment, slot] = 0


@stage
def tally(shop: Params, store: State, totals: Floats) -> None:
    """Write `FIGURES`."""
    ledger, terms = store.ledger, shop.terms
    profit, demand = profit_so_far(shop, store), ledger.sold + ledger.lost
    _, fill_rate, _, score = _score_parts(
        profit, terms.baseline_profit, ledger.sold, demand, ledger.holding_cost, terms.most_holding_cost
    )
    totals[0], totals[1], totals[2] = profit, score, fill_rate
    totals[3], totals[4] = ledger.revenue, ledger.holding_cost
    totals[5], totals[6], totals[7] = ledger.sold, ledger.lost, ledger.invalid_actions


@stage
def refresh(shop: Params, store: State) -> None:
    for product in range(len(store.inventory)):
        store.pending[product] = 0.0
        for segment in range(2):
            reprice_demand(shop, store, product, segment)
    for index in range(store.ledger.order_count):
        store.pending[store.orders[index].product] += store.orders[index].quantity


RULES = Rules("multichannel", LAYOUT, FIGURES, begin, accept, advance, observe, tally, has_room, refresh)
