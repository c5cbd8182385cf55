"""From the network's dials to a bundle. Stock is paid for first, then upgrades, then campaigns."""

from fashionsim.kernels.runtime.dials import ROUNDING
from fashionsim.kernels.runtime.jit import Features, Floats, stage
from fashionsim.kernels.runtime.lanes import (
    LANES,
    Lanes,
    greater,
    lane_sum,
    lesser,
    load,
    round_up,
    spread,
    where,
)
from fashionsim.kernels.runtime.lanes import store as put
from fashionsim.kernels.runtime.network import Slate, contrast, scaling
from fashionsim.kernels.store import outlook as noted
from fashionsim.kernels.store import sensing
from fashionsim.kernels.store.arrays import MARKET_MARGIN_FLOOR, Action, Seen
from fashionsim.kernels.store.limits import MAX_BUDGET, MAX_QUANTITY
from fashionsim.kernels.store.outlook import CHEAPEST, FASTEST, TINY, Shop, best_score, days_left, share_of
from fashionsim.kernels.store.policies import legal_price, order, outgoings_of, spare_cash
from fashionsim.kernels.store.sensing import upgrade_books
from fashionsim.kernels.store.shoppers import price_for

_SAFETY_DAYS = 3.0
_RATIONED_WINDOWS = 2.0
"""For which prices try to make the shelf last."""
_RUSH_GAP = 0.6
"""The share of the sales before a slow delivery that must stand to be lost for an order to be rushed."""
_PRICE_STEP, _LEAST_MARGIN = 0.3, 0.02
"""Under the classic rules: the most that a margin moves in a step, and the least that it is taken to be."""
_CAMPAIGN_SLACK = 0.05
"""Small, so that training stumbles on campaigns."""
_USUAL_BUDGET = 1.2
"""Times the half budget: a little above where money buys the most buzz."""


@stage
def steer(obs: Seen, shop: Shop, slate: Slate, action: Action) -> None:
    notes, dials = slate.scratch, slate.dials[sensing.PRODUCTS]
    _set_prices(obs, shop, notes, dials, action)
    cash = _order(obs, shop, notes, dials, action, _cash_to_spend(obs, shop, notes))
    cash = _buy_upgrades(obs, shop, notes, slate.dials[sensing.UPGRADES, sensing.BUY], action, cash)
    _run_campaigns(shop, slate.dials[sensing.TOPICS], slate.allowed[sensing.TOPICS], action, cash)


@stage
def _set_prices(obs: Seen, shop: Shop, notes: Floats, dials: Features, action: Action) -> None:
    left = days_left(obs, shop)
    for at in range(0, len(action.price), LANES):
        if shop.market_rules:
            price = _market_price(shop, notes, load(dials[sensing.PRICE], at), left, at)
        else:
            price = _classic_price(notes, load(dials[sensing.REPRICE], at), at)
        put(notes[noted.NEW_PRICE], at, price)
    for sku in range(len(action.price)):
        standing, wanted = notes[noted.STANDING, sku], notes[noted.NEW_PRICE, sku]
        if standing > 0.0 and wanted != standing:
            action.price[sku] = legal_price(wanted)


@stage
def _market_price(shop: Shop, notes: Floats, dial: Lanes, left: float, at: int) -> Lanes:
    """Mark down what would be left at the end, and mark up what would run out."""
    demand, cost, position = load(shop.demand, at), load(shop.cost, at), load(notes[noted.POSITION], at)
    per_score = 1.0 / (notes[noted.TOTALS, noted.SHARE_NOW] * load(notes[noted.NOW], at) + TINY)
    _, keenest = best_score(shop, shop.salvage_fraction * cost + notes[noted.TOTALS, noted.PER_SHOPPER], at)
    score = greater(load(notes[noted.SCORE], at), lesser(keenest, position * per_score * (1.0 / left)))
    rationed = min(_RATIONED_WINDOWS * shop.commit_days, left)
    lasting = (load(notes[noted.HELD], at) + position) * per_score * (0.5 / rationed)
    most = demand - shop.margin_weight * MARKET_MARGIN_FLOOR
    return price_for(
        lesser(lesser(score, lasting) * scaling(0.0 - dial), most), demand, cost, shop.margin_weight
    )


@stage
def _classic_price(notes: Floats, dial: Lanes, at: int) -> Lanes:
    """A step from the standing price, since each change moves satisfaction."""
    standing = load(notes[noted.STANDING], at)
    margin = greater(standing - load(notes[noted.PAID], at), _LEAST_MARGIN * standing)
    return standing + _PRICE_STEP * dial * margin


@stage
def _cash_to_spend(obs: Seen, shop: Shop, notes: Floats) -> float:
    """Keep this window's outgoings, and up to half the rest for those that the shelf will not meet."""
    wait, takings = min(shop.usual_wait, days_left(obs, shop) - shop.commit_days), spread(0.0)
    for at in range(0, len(obs.quantity), LANES):
        wanted = (
            load(notes[noted.SCORE], at) * load(notes[noted.NOW], at) * notes[noted.TOTALS, noted.SHARE_NOW]
        )
        takings = takings + lesser(load(notes[noted.HELD], at), wanted * wait) * load(notes[noted.PRICE], at)
    cash = max(spare_cash(obs, shop.commit_days) - 2.0 * ROUNDING * float(obs.bank), 0.0)
    return cash - min(max(wait * outgoings_of(obs) - lane_sum(takings), 0.0), 0.5 * cash)


@stage
def _carried(shop: Shop, notes: Floats, dials: Features, at: int) -> Lanes:
    """Above 0 if the product is to be restocked."""
    return load(notes[noted.KEENNESS], at) + (1.0 - shop.market_rules) * load(dials[sensing.CARRY], at)


@stage
def _order(obs: Seen, shop: Shop, notes: Floats, dials: Features, action: Action, cash: float) -> float:
    """When the cash is short, every order shrinks alike. Returns what is left."""
    skus, drawn, bill = len(action.seller), spread(0.0), spread(0.0)
    for at in range(0, skus, LANES):
        on_sale = greater(_carried(shop, notes, dials, at), load(notes[noted.POSITION], at)) > 0.0
        drawn = drawn + where(on_sale, load(notes[noted.SCORE], at) * load(notes[noted.LATER], at), 0.0)
    per_score, left = share_of(obs, shop, drawn), days_left(obs, shop)
    for at in range(0, skus, LANES):
        units, way, offer = _wanted(shop, notes, dials, per_score, left, at)
        put(notes[noted.ORDER], at, units)
        put(notes[noted.WAY], at, way)
        bill = bill + units * offer
    afforded = cash / lane_sum(bill) if lane_sum(bill) > cash else 1.0
    for sku in range(skus):
        if notes[noted.ORDER, sku] > 0.0:
            way = int(notes[noted.WAY, sku])
            cash -= order(
                action, sku, shop.seller[way, sku], afforded * notes[noted.ORDER, sku], shop.offer[way, sku]
            )
    return max(cash, 0.0)


@stage
def _wanted(
    shop: Shop, notes: Floats, dials: Features, per_score: float, left: float, at: int
) -> tuple[Lanes, Lanes, Lanes]:
    """Whole units to last until the next slow order could come, which seller, and at what price."""
    daily = per_score * load(notes[noted.SCORE], at) * scaling(load(dials[sensing.COVER], at))
    later, position = daily * load(notes[noted.LATER], at), load(notes[noted.POSITION], at)
    soon = 0.5 * (daily * load(notes[noted.NOW], at) + later)
    slow, fast, dear = (
        load(shop.eta[CHEAPEST], at),
        load(shop.eta[FASTEST], at),
        load(shop.offer[FASTEST], at),
    )
    enough = soon * lesser(slow, left) * (1.0 - _RUSH_GAP + load(dials[sensing.RUSH], at))
    # A shopper who finds the shelf bare still leaves something elsewhere, so that much is not lost.
    pays = dear + notes[noted.TOTALS, noted.PER_SHOPPER] < load(notes[noted.PRICE], at)
    rush = (position < enough) & (fast < slow) & pays
    eta = where(rush, fast, slow)
    # Stock that is left over keeps its salvage value, so the last orders may run over by as much.
    last_day = left + shop.salvage_fraction * _SAFETY_DAYS
    days = lesser(slow + shop.commit_days + where(rush, 0.0, _SAFETY_DAYS), last_day) - eta
    short = soon * eta + later * days - greater(position, soon * eta)
    units = lesser(greater(round_up(short - 0.5), 0.0), MAX_QUANTITY)
    return (
        where((_carried(shop, notes, dials, at) > 0.0) & (eta < left), units, 0.0),
        where(rush, FASTEST, CHEAPEST),
        where(rush, dear, load(shop.offer[CHEAPEST], at)),
    )


@stage
def _buy_upgrades(
    obs: Seen, shop: Shop, notes: Floats, dials: Features, action: Action, cash: float
) -> float:
    """The best first, since each changes what the next is worth. Returns the cash left."""
    capacity, satisfaction = float(obs.capacity), float(obs.satisfaction)
    while True:
        best, best_merit, best_outlay = -1, 0.0, 0.0
        for upgrade in range(len(obs.active)):
            outlay = shop.upgrade_cost[upgrade] + shop.commit_days * shop.upgrade_upkeep[upgrade]
            if outlay <= cash and not (obs.active[upgrade] or action.activate[upgrade]):
                takings, bill = upgrade_books(obs, shop, notes, upgrade, capacity, satisfaction)
                merit = contrast(takings, bill) + dials[upgrade]
                if takings > 0.0 and merit > best_merit:
                    best, best_merit, best_outlay = upgrade, merit, outlay
        if best < 0:
            return cash
        action.activate[best], cash = True, cash - best_outlay
        capacity += shop.upgrade_capacity[best]
        satisfaction = min(satisfaction + shop.upgrade_satisfaction[best], 100.0)


@stage
def _run_campaigns(shop: Shop, dials: Features, allowed: Features, action: Action, cash: float) -> None:
    """A small budget buys next to nothing, so a campaign is run in full or not at all, the keenest first."""
    budgets = action.campaign_budget
    while True:
        best, keenest = -1, _CAMPAIGN_SLACK
        for topic in range(len(budgets)):
            if (
                dials[sensing.CAMPAIGN, topic] > keenest
                and allowed[sensing.CAMPAIGN, topic]
                and not budgets[topic]
            ):
                best, keenest = topic, float(dials[sensing.CAMPAIGN, topic])
        if best < 0:
            return
        budget = min(
            _USUAL_BUDGET * shop.half_budget * scaling(float(dials[sensing.BUDGET, best])), MAX_BUDGET
        )
        if not 0.0 < budget <= cash:
            return
        budgets[best], cash = budget, cash - budget
