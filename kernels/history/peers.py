"""What a product's peers tell the network: how they are growing, and how all of them sold a year ago."""

from fashionsim.kernels.history.arrays import (
    AFTER,
    COMING,
    PACE,
    QUICK,
    SLOW,
    WEEK,
    WEEKS_AFTER,
    Params,
    State,
)
from fashionsim.kernels.history.dates import season_row
from fashionsim.kernels.history.newsvendor import TUNING, usual_rate
from fashionsim.kernels.runtime.intrinsics import index, row_of
from fashionsim.kernels.runtime.jit import Floats, Ints, stage
from fashionsim.kernels.runtime.network import contrast
from fashionsim.kernels.runtime.rollouts import EnvView
from fashionsim.kernels.runtime.simd import LANES, Lanes, broadcast, gather, load_lanes, where
from fashionsim.kernels.runtime.simd import store_lanes as put

POOLS = ("item", "category", "location", "shop")
BY_CATEGORY, BY_SHOP = POOLS.index("category"), POOLS.index("shop")
GROWTH = tuple(f"{pool}_{speed}" for pool in POOLS for speed in ("quick", "trend"))
YEAR_AGO = tuple(
    f"{whose}{when}" for whose in ("", "category_", "shop_") for when in ("year_ago", "year_ago_after")
)

_MEANS = (PACE, QUICK, SLOW)
_NOW, _COMING, _AFTER = range(len(_MEANS), len(_MEANS) + 3)
_SUMS = _AFTER + 1
ROWS = len(POOLS) * _SUMS
"""Of notes. Each pool has a row for each sum, and each of its groups a column."""
_DOUBT = 2.0
"""Units added to both sides, so that a sale or two makes no trend."""
_WEEKLY_DOUBT = 1.0


@stage
def add_up(floor: EnvView, pools: Ints, sums: Floats) -> None:
    for row in range(ROWS):
        for at in range(0, sums.shape[1], LANES):
            put(sums[row], at, 0.0)
    for tile in range(floor.tiles):
        shop, store = (
            row_of(floor.params, floor.params_row + tile),
            row_of(floor.state, floor.state_row + tile),
        )
        season, means = season_row(shop, store), store.means
        for product in range(shop.tile.count):
            column = index(shop.tile.first + product)
            for pool in range(len(POOLS)):
                for mean in _MEANS:
                    sums[_SUMS * pool + mean, index(pools[pool, column])] += means[mean, product]
            if season >= 0 and shop.year_ago[season, COMING, product] >= 0.0:
                now = usual_rate(means[PACE, product], means[SLOW, product], TUNING)
                for pool in (BY_CATEGORY, BY_SHOP):
                    first, group = _SUMS * pool, index(pools[pool, column])
                    sums[first + _NOW, group] += now
                    sums[first + _COMING, group] += shop.year_ago[season, COMING, product]
                    sums[first + _AFTER, group] += shop.year_ago[season, AFTER, product]


@stage
def growth(shop: Params, store: State, pools: Ints, sums: Floats, pool: int, at: int) -> tuple[Lanes, Lanes]:
    """Of the group's other products, so that one which stands alone sees none."""
    first, groups, column = _SUMS * pool, pools[pool], shop.tile.first + at
    pace = gather(sums[first + PACE], 0, groups, column) - load_lanes(store.means[PACE], at) + _DOUBT
    quick = gather(sums[first + QUICK], 0, groups, column) - load_lanes(store.means[QUICK], at) + _DOUBT
    slow = gather(sums[first + SLOW], 0, groups, column) - load_lanes(store.means[SLOW], at) + _DOUBT
    return 6.0 * contrast(quick, pace), 4.0 * contrast(pace, slow)


@stage
def year_ago(shop: Params, store: State, pools: Ints, sums: Floats, at: int) -> tuple[Lanes, ...]:
    """The coming weeks of a year ago against today's rate, and the weeks after against those."""
    season, none = season_row(shop, store), broadcast(0.0)
    if season < 0:
        return none, none, none, none, none, none
    coming, after = (
        load_lanes(shop.year_ago[season, COMING], at),
        load_lanes(shop.year_ago[season, AFTER], at),
    )
    now = usual_rate(load_lanes(store.means[PACE], at), load_lanes(store.means[SLOW], at), TUNING)
    own, own_after = _turns(shop, store, now, coming, after)
    category = _pooled_turns(shop, store, pools, sums, BY_CATEGORY, at)
    whole = _pooled_turns(shop, store, pools, sums, BY_SHOP, at)
    return where(coming < 0.0, 0.0, own), where(coming < 0.0, 0.0, own_after), *category, *whole


@stage
def _pooled_turns(
    shop: Params, store: State, pools: Ints, sums: Floats, pool: int, at: int
) -> tuple[Lanes, Lanes]:
    first, groups, column = _SUMS * pool, pools[pool], shop.tile.first + at
    now, coming = (
        gather(sums[first + _NOW], 0, groups, column),
        gather(sums[first + _COMING], 0, groups, column),
    )
    return _turns(shop, store, now, coming, gather(sums[first + _AFTER], 0, groups, column))


@stage
def _turns(shop: Params, store: State, now: Lanes, coming: Lanes, after: Lanes) -> tuple[Lanes, Lanes]:
    terms = shop.terms
    doubt = _WEEKLY_DOUBT * terms.period_days / WEEK
    # Late in a long episode, the weeks after are the episode's own, whose demand is hidden.
    reach = terms.first_season + season_row(shop, store) + terms.season_ahead
    is_past = reach + WEEKS_AFTER * WEEK // terms.period_days <= store.diary.start
    return (
        3.0 * contrast(coming + doubt, now + doubt),
        3.0 * contrast(after + 3.0 * doubt, coming + 3.0 * doubt) if is_past else broadcast(0.0),
    )
