"""The history's arrays. Times are in periods: a `date` counts from the history's first, and a `step` from the
episode's. A `slot` is an index into a flattened table or ring."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from fashionsim.kernels.forecast import Baseline, Calibration, LongRun, PeriodFactors, Windows
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.history.rules import Flows, Means, Terms
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.drivers import CLOCK
from fashionsim.kernels.runtime.jit import Features, Flags, Floats, Ints, Record, record_type
from fashionsim.kernels.runtime.layout import PRODUCTS, TILE, Array, Layout
from fashionsim.kernels.runtime.simd import Lanes
from fashionsim.kernels.runtime.wide import block_record

START_DRAWS, LEAD_DRAWS, SUPPLIER_DRAWS, LEVEL_DRAWS, DEMAND_DRAWS = 1, 2, 3, 4, 5
"""The purposes of random draws."""

WEEK = RECENT = 7
AGE_BANDS, DUE_BANDS = (0, 1, 2, 3, 4, 7), (0, 1, 2, 3, 4, 7, 14)
"""The first period of each band of `stock_by_age` and of `orders_by_due`."""
CHECKPOINT = RECENT + 1
"""Periods between the rows of `Params.checkpoints`, so that the recent ones reach back to a row."""
ON_SHELF = -1
FAR_FUTURE = 2**30

MEANS, BOOKS = Means._fields, ("profit", *Flows._fields)
PACE, QUICK, SLOW, VARIANCE, SLOW_VARIANCE = range(len(MEANS))
PROFIT, REVENUE, HELD, SOLD, LOST, WASTED = range(len(BOOKS))
BASELINE, OUTLOOK = Baseline._fields, (*PeriodFactors._fields, *Windows._fields)
OPENING = (*BASELINE, *Calibration._fields, *LongRun._fields)
FIRST_WINDOW, FIRST_CALIBRATION = len(PeriodFactors._fields), len(BASELINE)
FIRST_LONG_RUN = FIRST_CALIBRATION + len(Calibration._fields)
PRODUCT, CATEGORY = range(2)


class NewsvendorTerms(NamedTuple):
    """What the heuristic works out from a product's terms alone."""

    lost_sale_cost: Lanes
    underage_cost: Lanes  # of a unit too few, which is less where customers wait
    least_order: Lanes
    cycle_safety: Lanes  # the safety factor against holding a unit for one order cycle
    closing_safety: Lanes  # against the episode's closing write-down
    ending_safety: Lanes  # against the write-down when the product ends
    waste_safety: Lanes


SETTINGS = record_type(
    reliability=np.float64,
    salvage_fraction=np.float64,
    clearance_value=np.float64,
    recent_memory=np.float64,  # this and the next are the `Memory` of the baseline
    long_memory=np.float64,
    pace_share=np.float64,  # this and the next two are the least that a period moves each mean by
    quick_share=np.float64,
    slow_share=np.float64,
    periods_a_day=np.float64,
    period_days=np.int64,
    first_day=np.int64,  # since 1970
    first_start=np.int64,
    starts=np.int64,
    horizon=np.int64,
    first_row=np.int64,  # the date of row 0 of the history's tables
    an_order_day=np.int64,
    order_every=np.int64,
    lead_spread=np.int64,
    year=np.int64,
    first_season=np.int64,  # the date of row 0 of the yearly tables
    season_ahead=np.int64,  # the periods that one of their rows has seen
    unreliable=np.bool_,  # whether an order can come early, late or never
    sees_lost_orders=np.bool_,
    is_sampled=np.bool_,
    is_poisson=np.bool_,
    has_external=np.bool_,
    has_prices=np.bool_,
    has_gaps=np.bool_,
    has_priors=np.bool_,
    # The rest are of one tile's products, and let the kernels skip what none of them needs.
    has_backorders=np.bool_,
    perishes=np.bool_,
    first_end=np.int64,  # the earliest that is known ahead
    alike=np.bool_,  # whether all have one lead time and one shelf life
    shortest_lead=np.int64,
    longest_lead=np.int64,
    risk_window=np.int64,  # the most periods ahead that `stock_at_risk` has to look
    last_due=np.int64,  # the last step on which an opening order comes, or -1
    last_launch=np.int64,  # of a product that has a prior, or -1
    mature_from=np.int64,  # the date from which every mean moves by its usual share
    steady_from=np.int64,  # that date if they need no rare rule, or else FAR_FUTURE
)
COUNT = record_type(units=np.float64, product=np.int32, due=np.int32)
"""Opening stock, ON_SHELF or due at a step."""
DIARY = record_type(start=np.int64)

_Row = Annotated[Floats, Array(PRODUCTS)]
_Whole = Annotated[Ints, Array(PRODUCTS, dtype=np.int64)]
_Feature = Annotated[Features, Array(PRODUCTS)]
_Scalar = Annotated[Any, Array()]
_Count = Annotated[Any, Array(dtype=np.int64)]


class Params(NamedTuple):
    """One tile of a scenario. A table that the shop has no use for has no rows, unless it says otherwise."""

    tile: Annotated[Record, Array(dtype=TILE)]
    settings: Annotated[Record, Array(dtype=SETTINGS)]
    terms: Annotated[Record, Array("blocks", dtype=block_record(Terms._fields))]
    newsvendor: Annotated[Record, Array("blocks", dtype=block_record(NewsvendorTerms._fields))]
    # For each row of a ring, the slot of each product's order that is due, and of its arrival that expires.
    due_slots: Annotated[Ints, Array("lead", PRODUCTS, dtype=np.int32)]
    aged_slots: Annotated[Ints, Array("life", PRODUCTS, dtype=np.int32)]
    # For each day of a week of `weekdays`, the slot of the day on which an order would come.
    weekday_slots: Annotated[Ints, Array(WEEK, PRODUCTS, dtype=np.int32)]
    reorder_point: _Row  # below any stock where not given
    order_up_to: _Row
    demand: Annotated[Floats, Array("periods", PRODUCTS)]
    prices: Annotated[Floats, Array("periods", PRODUCTS)]  # one row without `has_prices`
    gaps: Annotated[Features, Array("periods", PRODUCTS, dtype=np.float32)]  # 1 if out of stock; or one row
    recorded: Annotated[Floats, Array("periods", PRODUCTS)]  # sales, which differ from demand in gaps
    checkpoints: Annotated[Floats, Array("checkpoints", MEANS, PRODUCTS)]
    priors: Annotated[Floats, Array("starts", PRODUCTS)]  # the pace of a product that has no record yet
    # These four are the demand model: see `history.forecast_tables`. An episode reads its rows in order.
    outlook: Annotated[Features, Array("blocks", "outlook_rows", OUTLOOK, BLOCK, dtype=np.float32)]
    external: Annotated[Features, Array("blocks", "outlook_rows", Windows._fields, BLOCK, dtype=np.float32)]
    outlook_row: Annotated[Ints, Array("starts", dtype=np.int64)]
    opening: Annotated[Features, Array("starts", OPENING, PRODUCTS, dtype=np.float32)]
    weekdays: Annotated[Features, Array(2, "last_weeks", PRODUCTS, dtype=np.float32)]  # PRODUCT, CATEGORY
    shop_weekdays: Annotated[Floats, Array("last_weeks")]
    seasons: Annotated[Features, Array("seasons", 2, PRODUCTS, dtype=np.float32)]
    shop_seasons: Annotated[Floats, Array("seasons")]
    counted: Annotated[Flags, Array("starts", dtype=np.bool_)]
    counts: Annotated[Record, Array("counts", dtype=COUNT)]  # by start, then product
    first_count: Annotated[Ints, Array("starts", "blocks_and_end", dtype=np.int64)]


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
    """The names and shapes are those of stored snapshots."""

    clock: Annotated[Record, Array(dtype=CLOCK)]
    diary: Annotated[Record, Array(dtype=DIARY)]
    stock: _Row
    on_order: _Row
    waiting: _Row
    young: _Row
    orders: Annotated[Floats, Array("lead", PRODUCTS)]  # a ring by the step that placed them
    leads: Annotated[Ints, Array("risky_lead", PRODUCTS, dtype=np.int16)]  # what each will take, or NEVER
    arrivals: Annotated[Floats, Array("life", PRODUCTS)]  # a ring by step
    means: Annotated[Floats, Array(MEANS, PRODUCTS)]
    baseline: Annotated[Floats, Array(BASELINE, PRODUCTS)]  # 0 once the episode is over
    recent_sales: Annotated[Floats, Array(RECENT, PRODUCTS)]  # a ring by date
    recent_sold_out: Annotated[Flags, Array(RECENT, PRODUCTS, dtype=np.bool_, stored_as=np.float64)]
    reward: _Row  # of the last step, even once the next episode has begun
    books: Annotated[Floats, Array(BOOKS, PRODUCTS)]  # sums over the episode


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
    lead_demand: _Feature  # the forecast until an order placed today would come
    cycle_demand: _Feature  # from then until the next order would, and 0 for what is not to be bought again
    demand_spread: _Feature  # the standard deviation of their sum


class Action(NamedTuple):
    order_quantity: Annotated[Floats, Array(PRODUCTS, high=MAX_ORDER)]


# A tile's rows fit in the second-level cache. Its size is an odd number of blocks, so that they do not all
# fall in the same few sets of the first.
LAYOUT = Layout(Params, State, Action, public_params=PublicParams, observation=Observation, tile=208)
