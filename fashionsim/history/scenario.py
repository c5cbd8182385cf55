"""A shop's history in memory: its settings, its products and sales, and which periods are held out."""

import datetime
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator

from fashionsim.core.errors import InputError
from fashionsim.core.validation import NotAFlag, only_format
from fashionsim.core.wording import counted
from fashionsim.forecasting.data import ExternalForecasts, Plans, ShopData
from fashionsim.history import limits

FORMAT_VERSION = 1
_HORIZON_DAYS = 13 * 7
_WARM_UP_DAYS = 4 * 7
_MOST_VALIDATION_DAYS = 13 * 7
_LEAST_VALIDATION_WAITS = 1.5
"""Validation lasts at least so many lead times and order cycles, or no order would come in time."""

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]

_LeadDays = Annotated[float, NotAFlag, Field(ge=0, le=limits.MAX_LEAD_DAYS)]
_Share = Annotated[float, NotAFlag, Field(ge=0, le=1)]


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Supplier(_Keys):
    lead_time: _LeadDays | None = None
    minimum_value: Annotated[float, NotAFlag, Field(ge=0, le=limits.MAX_MONEY)] = 0.0


class Settings(_Keys):
    """The keys of `scenario.toml`, which are also keywords of `make` and `make_batch`.

    Lead times are in days. `order_every`, `lead_spread` and `horizon` are in periods.
    """

    format_version: Annotated[int, NotAFlag, only_format(FORMAT_VERSION)] = FORMAT_VERSION
    description: str = "A shop of your own, replayed from its sales."
    currency: Annotated[str, Field(max_length=8)] = ""
    reward: Literal["profit"] = "profit"
    period: Literal["day", "week"] = "day"
    test_from: datetime.date | None = None
    order_every: Annotated[int, NotAFlag, Field(ge=1, le=limits.MAX_ORDER_EVERY)] = 1
    lead_time: _LeadDays = 7.0
    holding_rate: Annotated[float, NotAFlag, Field(ge=0, le=10)] = 0.25
    suppliers: dict[str, Supplier] = {}
    lead_spread: Annotated[int, NotAFlag, Field(ge=0, le=limits.MAX_LEAD_SPREAD)] = 0
    reliability: _Share = 1.0
    sees_lost_orders: bool = False
    sees_lost_sales: bool = False
    salvage_fraction: _Share = 1.0
    clearance_value: _Share = 0.3
    demand: Literal["replay", "sampled", "poisson"] = "replay"
    split: Literal["train", "before_validation", "validation", "test"] = "train"
    horizon: Annotated[int, NotAFlag, Field(ge=1, le=limits.MAX_DAYS)] | None = None

    @property
    def period_days(self) -> int:
        return 7 if self.period == "week" else 1

    @field_validator("test_from", mode="before")
    @classmethod
    def _calendar_day(cls, value: object) -> object:
        """Pydantic would take a number for seconds since 1970."""
        if isinstance(value, str):
            with suppress(ValueError):
                value = datetime.datetime.fromisoformat(value.strip())
        if not isinstance(value, datetime.date | None):
            raise ValueError(f"should be a date such as 2024-10-01, not {str(value)[:40]!r}")
        return value.date() if isinstance(value, datetime.datetime) else value


class Products(NamedTuple):
    """The stocked products in file order, a column each, with defaults filled in. Times are in periods."""

    ids: tuple[str, ...]
    name: tuple[str, ...]
    category: tuple[str, ...]
    location: tuple[str, ...]
    supplier: tuple[str, ...]
    style: tuple[str, ...]
    size: tuple[str, ...]
    colour: tuple[str, ...]
    price: Floats
    cost: Floats
    lead_time: Ints
    holding_cost: Floats
    shortage_cost: Floats
    backorder_cost: Floats  # NaN where customers do not wait
    pack: Floats
    minimum: Floats
    style_minimum: Floats  # for all of a style's variants together; only advice obeys it
    shelf_life: Ints  # 0 where it does not perish
    launched: Ints  # 0 if it was on sale from the first date; may lie past the last
    ends: Ints  # the last period on sale, or `forecasting.data.NEVER`
    ends_assumed: NDArray[np.bool_]  # where the importer worked the end out, so that it was not known ahead
    like: Ints  # a product's index, or -1
    like_style: NDArray[np.bool_]  # where `like` named a style that has no variant of this size
    reorder_point: Floats  # NaN where not given
    order_up_to: Floats  # NaN where not given
    cost_assumed: NDArray[np.bool_]  # where the cost is a guess
    price_assumed: NDArray[np.bool_]


class Counts(NamedTuple):
    """The rows of `stock.csv` that have units, a column each. Dates are days since the first."""

    day: Ints
    product: Ints
    units: Floats
    on_order: NDArray[np.bool_]
    due_day: Ints  # where `on_order`


class OneOffs(NamedTuple):
    """The rows of `sales.csv` that are marked as one-off sales and so are not demand, a column each."""

    day: Ints
    product: Ints
    units: Floats


class OwnTerms(NamedTuple):
    """The terms given in each product's own row, or NaN, so that other defaults can be filled in later."""

    lead_days: Floats
    holding_cost: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """A shop's folder in memory. `loader.py` checks it, and nothing after that does."""

    environment: ClassVar[str] = "history"

    name: str
    settings: Settings
    first_date: datetime.date
    products: Products
    sales: Floats
    """(periods, products), as recorded, without one-off rows."""
    demand: Floats
    """`sales` with an estimate where the product was out of stock; the same array if it never was."""
    in_stock: NDArray[np.bool_] | None
    """(periods, products). None where the file has no such column."""
    prices: Floats | None
    """(periods, products), every cell filled. None where the file has no such column."""
    counts: Counts
    one_offs: OneOffs
    test_start: int
    """The first period that is held out."""
    starts: range
    """The periods on which an episode of `settings.split` may start."""
    horizon: int
    """An episode's periods, under `settings.split`."""
    notes: tuple[str, ...] = field(default=())
    """What was left out or estimated."""
    version: str = "v0"
    own_terms: OwnTerms | None = None
    varied_from: Path | None = None
    """The folder whose sales a varied shop has."""
    plans: Plans = Plans()  # noqa: RUF009 (it is immutable)
    external: ExternalForecasts = ExternalForecasts()  # noqa: RUF009

    @property
    def period_days(self) -> int:
        return self.settings.period_days

    @property
    def least_test_periods(self) -> int:
        """A shorter test cannot tell policies apart."""
        return math.ceil(2.5 * (float(np.median(self.products.lead_time)) + self.settings.order_every))

    def date_of(self, period: int) -> datetime.date:
        return self.first_date + datetime.timedelta(days=period * self.period_days)

    def shop_data(self) -> ShopData:
        """The whole history, as the demand model takes it."""
        products, counts = self.products, self.counts
        empty = ~counts.on_order & (counts.units == 0)
        data = ShopData.of(
            self.first_date,
            self.period_days,
            self.sales,
            prices=self.prices,
            in_stock=self.in_stock,
            list_price=products.price,
            style=products.style,
            colour=products.colour,
            category=products.category,
            name=products.name,
            location=products.location,
            launched=products.launched,
            ends=products.ends,
            # A count is known from the first period that starts on or after its day.
            empty_counts=(-(-counts.day[empty] // self.period_days), counts.product[empty]),
        )
        return replace(
            data,
            ends_assumed=products.ends_assumed,
            like=products.like,
            like_style=products.like_style,
            plans=self.plans,
            external=self.external,
        )


def with_episodes(scenario: Scenario, test_start: int | None = None) -> Scenario:
    """The scenario with `test_start`, `starts` and `horizon` as its settings ask. Raises `InputError`.

    Training episodes last 13 weeks by default, and leave the first four weeks as a warm-up. The two splits
    of validation give the test and the training episodes of `for_validation`.
    """
    start = _test_start(scenario) if test_start is None else test_start
    settings, days = scenario.settings, scenario.period_days
    if settings.split in ("validation", "before_validation"):
        known = for_validation(scenario, start)
        split = "test" if settings.split == "validation" else "train"
        own = known.settings.model_copy(update={"split": split, "test_from": known.date_of(known.test_start)})
        return with_episodes(replace(known, settings=own))
    if settings.split == "test":
        horizon, starts = len(scenario.sales) - start, range(start, start + 1)
    else:
        if not start:
            raise InputError(
                f"{scenario.name}: the test starts on the first date, {scenario.first_date}, so there is"
                ' nothing to train on: use split = "test", a later test_from or a longer history'
            )
        warm_up = _WARM_UP_DAYS // days
        horizon = settings.horizon or min(_HORIZON_DAYS // days, start - min(warm_up, start // 4))
        if horizon > start:
            raise InputError(
                f"{scenario.name}: horizon is {horizon:,} {settings.period}s, but only {start:,} come before"
                f" the test starts on {scenario.date_of(start)}"
            )
        starts = range(min(warm_up, start - horizon), start - horizon + 1)
    return replace(scenario, test_start=start, starts=starts, horizon=horizon)


def for_validation(shop: Scenario, end: int) -> Scenario:
    """The shop with no period from `end` on, and with the dates that `train` validates on as its test."""
    cycle = shop.settings.order_every
    wait = math.ceil(np.median(shop.products.lead_time)) + cycle  # until an order has had its effect
    least = _whole_cycles(_LEAST_VALIDATION_WAITS * wait, cycle)
    if end <= least + wait:
        raise InputError(_too_short(shop, end, least + wait + 1))
    usual = max(
        min(end // 5, _MOST_VALIDATION_DAYS // shop.period_days), min(shop.least_test_periods, end // 3)
    )
    start = end - max(min(_whole_cycles(usual, cycle), (end - wait - 1) // cycle * cycle), least)
    tables = {name: getattr(shop, name) for name in ("sales", "demand", "in_stock", "prices")}
    cut: dict[str, Any] = {name: table[:end] for name, table in tables.items() if table is not None}
    return with_episodes(
        replace(shop, settings=shop.settings.model_copy(update={"split": "test"}), **cut), start
    )


def _whole_cycles(periods: float, cycle: int) -> int:
    """Rounds up, so that validation starts on an order day, as the test does."""
    return math.ceil(periods / cycle) * cycle


def _too_short(shop: Scenario, periods: int, needed: int) -> str:
    return (
        f"{shop.name}: has too little history to train on: {counted(periods, shop.settings.period)}"
        f"{' before the test' * (periods < len(shop.sales))}, and with these lead times it needs {needed:,}."
        f"{' --all uses the test too, which would do.' * (len(shop.sales) >= needed)}"
        " The built-in policy `learned` needs none"
    )


def _test_start(scenario: Scenario) -> int:
    """By default the test is the last fifth, grown to `least_test_periods` but to no more than half."""
    periods, chosen = len(scenario.sales), scenario.settings.test_from
    if chosen is None:
        return periods - max(math.ceil(periods / 5), min(scenario.least_test_periods, periods // 2))
    # A week that holds the date is held out whole.
    start = (chosen - scenario.first_date).days // scenario.period_days
    if not 0 <= start < periods:
        raise InputError(
            f"{scenario.name}: test_from is {chosen}, and must be within the history, from"
            f" {scenario.first_date} to {scenario.date_of(periods - 1)}"
        )
    return start


def first_records(scenario: Scenario) -> Ints:
    """The period in which each product was first in stock or sold, from its launch on."""
    launched = scenario.products.launched
    if scenario.in_stock is None:
        return launched
    on_sale = np.arange(len(scenario.sales))[:, None] >= launched
    tried = on_sale & (scenario.in_stock | (scenario.sales > 0))
    return np.where(tried.any(axis=0), tried.argmax(axis=0), np.maximum(launched, len(tried)))
