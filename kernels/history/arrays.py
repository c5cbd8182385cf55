"""The history's arrays. Times are in periods: a `period` counts from the history's first date, and a `step`
from the episode's."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.runtime.drivers import CLOCK
from fashionsim.kernels.runtime.jit import Features, Flags, Floats, Ints, Record, record_type
from fashionsim.kernels.runtime.layout import PRODUCTS, TILE, Array, Layout

START_LUCK, LEAD_LUCK, SUPPLIER_LUCK = 1, 2, 3
"""The purposes of random draws."""

EPSILON = 1e-9
"""Units that only rounding leaves."""
WEEK = RECENT = 7
AGE_BANDS, DUE_BANDS = (0, 1, 2, 3, 4, 7), (0, 1, 2, 3, 4, 7, 14)
"""The first period of each band of `stock_by_age` and of `orders_by_due`."""
CHECKPOINT = RECENT + 1
"""Periods between the rows of `Params.memories`, so that the recent ones reach back to a row."""
ON_SHELF = NEVER = -1

MEANS = ("pace", "quick_mean", "slow_mean", "variance", "slow_variance")
PACE, QUICK, SLOW, VARIANCE, SLOW_VARIANCE = range(len(MEANS))
BOOKS = ("profit", "revenue", "units_held", "units_sold", "units_lost", "units_wasted")
"""Sums over an episode's periods."""
PROFIT, REVENUE, HELD, SOLD, LOST, WASTED = range(len(BOOKS))
PRODUCT, CATEGORY = range(2)
COMING, AFTER = range(2)
WEEKS_AFTER = 4
"""`Params.year_ago` has mean sales over the coming `season_ahead` periods, and over so many weeks after."""

TERMS = record_type(
    reliability=np.float64,
    salvage_fraction=np.float64,
    pace_share=np.float64,  # this and the next two are the least that a period moves each mean by
    quick_share=np.float64,
    slow_share=np.float64,
    first_start=np.int64,
    starts=np.int64,
    horizon=np.int64,
    first_row=np.int64,  # the period of row 0 of the history's tables
    an_order_day=np.int64,
    order_every=np.int64,
    lead_spread=np.int64,
    last_launch=np.int64,
    year=np.int64,
    first_season=np.int64,  # the period of row 0 of the yearly tables
    season_ahead=np.int64,  # the periods that one of their rows has seen
    period_days=np.int64,
    first_day=np.int64,  # since 1970
    one_lead=np.int64,  # this and the next: what the whole tile shares, or else -1
    one_launch=np.int64,
    one_life=np.int64,  # likewise, or else 0
    risky=np.bool_,  # whether an order can come early, late or never
    cancels=np.bool_,  # whether one that will never come is struck off at once
    perishes=np.bool_,  # this and the next two: for any product of the tile
    waits=np.bool_,
    tells=np.bool_,
    has_prices=np.bool_,
    has_gaps=np.bool_,
)
COUNT = record_type(units=np.float64, product=np.int32, due=np.int32)
"""Opening stock, ON_SHELF or due at a step."""
DIARY = record_type(start=np.int64)

_Row = Annotated[Floats, Array(PRODUCTS)]
_Offsets = Annotated[Ints, Array(PRODUCTS, dtype=np.int32)]
_Whole = Annotated[Ints, Array(PRODUCTS, dtype=np.int64)]
_Feature = Annotated[Features, Array(PRODUCTS)]
_Scalar = Annotated[Any, Array()]
_Count = Annotated[Any, Array(dtype=np.int64)]


class Params(NamedTuple):
    """A table that a shop has no use for has no rows."""

    tile: Annotated[Record, Array(dtype=TILE)]
    terms: Annotated[Record, Array(dtype=TERMS)]
    price: _Row
    cost: _Row
    holding_cost: _Row
    shortage_cost: _Row
    backorder_cost: _Row
    waits: _Row  # 1 where customers do
    told: _Row  # 1 where the shop learns of demand that it did not serve
    pack: _Row
    per_pack: _Row
    minimum: _Row
    lead_time: _Row
    shelf_life: _Row  # infinite where it keeps
    spoils: _Row  # 1 where that can happen within an episode
    launched: _Row
    reorder_point: _Row  # below any stock where not given
    order_up_to: _Row
    placed_at: _Offsets  # in `State.orders`, from today's row to the order that is due
    aged_at: _Offsets  # in `State.arrivals`, to those on their last day
    demand: Annotated[Floats, Array("periods", PRODUCTS)]
    prices: Annotated[Floats, Array("periods", PRODUCTS)]
    recorded: Annotated[Floats, Array("periods", PRODUCTS)]  # where it differs from demand, for `has_gaps`
    gaps: Annotated[Features, Array("periods", PRODUCTS, dtype=np.float32)]  # 1 where not in stock
    memories: Annotated[Floats, Array("checkpoints", MEANS, PRODUCTS)]
    priors: Annotated[Floats, Array("starts", PRODUCTS)]  # the pace of a product that has no record yet
    weekdays: Annotated[Features, Array("last_weeks", 2, PRODUCTS, dtype=np.float32)]  # PRODUCT, CATEGORY
    shop_weekdays: Annotated[Floats, Array("last_weeks")]
    seasons: Annotated[Features, Array("seasons", 2, PRODUCTS, dtype=np.float32)]
    shop_seasons: Annotated[Floats, Array("seasons")]
    year_ago: Annotated[Features, Array("seasons", 2, PRODUCTS, dtype=np.float32)]  # -1 if not on sale then
    counted: Annotated[Flags, Array("starts", dtype=np.bool_)]
    counts: Annotated[Record, Array("counts", dtype=COUNT)]  # by start, then product
    first_count: Annotated[Ints, Array("starts_and_end", dtype=np.int64)]


class PublicParams(NamedTuple):
    """`sim.params`."""

    price: _Row
    cost: _Row
    holding_cost: _Row
    shortage_cost: _Row
    backorder_cost: _Row
    waits: Annotated[Flags, Array(PRODUCTS, dtype=np.bool_)]
    pack: _Row
    minimum: _Row
    lead_time: _Whole
    shelf_life: _Whole  # 0 where it keeps
    category: _Whole  # this and the next two number the distinct names, in order of first mention
    location: _Whole
    item: _Whole
    horizon: _Count
    period_days: _Count
    order_every: _Count
    lead_spread: _Count
    reliability: _Scalar
    salvage_fraction: _Scalar
    sees_lost_orders: Annotated[Any, Array(dtype=np.bool_)]
    sees_lost_sales: Annotated[Any, Array(dtype=np.bool_)]


class State(NamedTuple):
    clock: Annotated[Record, Array(dtype=CLOCK)]
    diary: Annotated[Record, Array(dtype=DIARY)]
    stock: _Row
    on_order: _Row
    waiting: _Row
    young: _Row  # what has arrived too lately to be thrown away tonight, sold or not
    orders: Annotated[Floats, Array("lead", PRODUCTS)]  # a ring by the step that placed them
    leads: Annotated[Ints, Array("risky_lead", PRODUCTS, dtype=np.int16)]  # what each will take, or NEVER
    arrivals: Annotated[Floats, Array("life", PRODUCTS)]  # a ring by step
    means: Annotated[Floats, Array(MEANS, PRODUCTS)]
    recent_sales: Annotated[Floats, Array(RECENT, PRODUCTS)]  # a ring by period
    recent_sold_out: Annotated[Floats, Array(RECENT, PRODUCTS)]  # likewise
    reward: _Row  # of the last step, even once the next episode has begun
    books: Annotated[Floats, Array(BOOKS, PRODUCTS)]


class Observation(NamedTuple):
    """`sim.split(obs)`."""

    day: _Scalar  # steps taken
    periods_left: _Scalar
    periods_to_order_day: _Scalar
    weekday: _Scalar  # 0 is Monday
    day_of_year: _Scalar  # from 1
    shop_weekdays: Annotated[Features, Array(WEEK)]  # from today
    shop_season: _Scalar
    stock: _Feature
    on_order: _Feature
    waiting: _Feature
    expiring: _Feature  # within the lead time and one order cycle, unless sold
    pace: _Feature
    quick_mean: _Feature
    slow_mean: _Feature
    spread: _Feature
    slow_spread: _Feature
    periods_on_sale: _Feature  # negative before its launch
    product_weekday: _Feature  # of the day on which today's order would come
    category_weekday: _Feature
    product_season: _Feature
    category_season: _Feature
    stock_by_age: Annotated[Features, Array(AGE_BANDS, PRODUCTS)]
    orders_by_due: Annotated[Features, Array(DUE_BANDS, PRODUCTS)]
    recent_sales: Annotated[Features, Array(range(-RECENT, 0), PRODUCTS)]
    recent_sold_out: Annotated[Features, Array(range(-RECENT, 0), PRODUCTS)]


class Action(NamedTuple):
    order_quantity: Annotated[Floats, Array(PRODUCTS, high=MAX_ORDER)]


class Scratch(NamedTuple):
    arrived: _Row


# A tile's rows fit in the first-level cache.
LAYOUT = Layout(Params, State, Action, known=PublicParams, seen=Observation, scratch=Scratch, tile=72)
