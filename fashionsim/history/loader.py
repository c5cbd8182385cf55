"""From a shop's folder to a checked `Scenario`. The kernels rely on these checks and repeat none."""

import datetime
import math
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import InputError, Problems
from fashionsim.core.loading import files_stamp, read_settings
from fashionsim.core.validation import validate
from fashionsim.core.wording import counted
from fashionsim.forecasting.data import NEVER, ExternalForecasts, Plans
from fashionsim.history import limits
from fashionsim.history.engine import ENGINE, TABLES, table_paths
from fashionsim.history.plans import check_plans_size, read_forecasts, read_plans
from fashionsim.history.scenario import (
    Counts,
    Floats,
    Ints,
    OwnTerms,
    Products,
    Scenario,
    Settings,
    with_episodes,
)
from fashionsim.history.tables import (
    LEFT_OUT,
    NO_DAY,
    Catalog,
    Listing,
    Sales,
    Stock,
    mean_prices,
    read_products,
    read_sales,
    read_stock,
)
from fashionsim.io.files import (
    SETTINGS_FILE,
    SUFFIXES,
    list_folder,
    only_file,
    table_files,
    task_folder,
)
from fashionsim.io.transactions import read_folder

_DAYS_A_YEAR = 365
_DEFAULTS_FOR_PRODUCTS = ("lead_time", "holding_rate", "suppliers")
_SMOOTHING = {1: 1 / 14, 7: 0.4}
"""The weight of a day or a week in the running mean that stands in for demand during a stock-out."""


class _Periods(NamedTuple):
    """The history's tables by day or by week, as in `Scenario`."""

    sales: Floats
    demand: Floats
    in_stock: NDArray[np.bool_] | None
    prices: Floats | None
    notes: tuple[str, ...]


def _by_period(sales: Sales, period_days: int, list_prices: Floats, launched: Ints) -> _Periods:
    offsets = sales.days - sales.days[0]
    # Dates a whole number of weeks apart are weekly totals, so the last one is a full week.
    days = int(offsets[-1]) + (1 if (offsets % period_days).any() else period_days)
    count, spare = divmod(days, period_days)
    _check_size(sales, count)
    notes = []
    if spare:
        date = datetime.date.fromordinal(sales.days[0] + count * period_days)
        notes.append(f"the last week, from {date}, has only {spare} of its days and is left out")
    period = offsets // period_days

    def gather(values: NDArray[Any], combine: np.ufunc, missing: Any) -> NDArray[Any]:
        if len(period) == count and period[-1] == count - 1 and (np.diff(period) == 1).all():
            return values
        gathered = np.empty((count, values.shape[1]), values.dtype)
        gathered[:] = missing
        starts = np.searchsorted(period, np.arange(count + 1))
        for at in np.flatnonzero(np.diff(starts)):
            gathered[at] = combine.reduce(values[starts[at] : starts[at + 1]])
        return gathered

    units = demand = gather(sales.units, np.add, 0.0)
    prices = in_stock = None
    if sales.prices is not None:
        prices = gather(sales.prices, np.maximum, list_prices)
        if period_days > 1 and prices is not sales.prices:
            # The days without a sale must not hide that the others had one price.
            sold_at = gather(np.where(sales.units > 0, sales.prices, 0.0), np.maximum, 0.0)
            revenue = gather(sales.units * sales.prices, np.add, 0.0)
            prices = mean_prices(revenue, units, np.where(units > 0, sold_at, prices))
    if sales.in_stock is not None:
        in_stock = gather(sales.in_stock, np.logical_and, True)
        unknown = ~in_stock & (np.arange(count)[:, None] >= launched)
        if unknown.any():
            demand = _estimate(units, in_stock, launched, _SMOOTHING[period_days])
            periods = counted(unknown.sum(), f"out-of-stock {'week' if period_days > 1 else 'day'}")
            products = counted(unknown.any(axis=0).sum(), "product")
            notes.append(f"demand is estimated from earlier sales for {periods} of {products}")
    return _Periods(units, demand, in_stock, prices, tuple(notes))


def _check_size(sales: Sales, count: int) -> None:
    if not count:
        raise InputError(f'{sales.file}: has less than one week: use period = "day"')
    products = sales.units.shape[1]
    if count * products > limits.MAX_PRODUCT_PERIODS:
        first, last = (datetime.date.fromordinal(day) for day in sales.days[[0, -1]])
        raise InputError(
            f"{sales.file}: {count:,} periods ({first} to {last}) of {products:,} products pass the limit of"
            f" {limits.MAX_PRODUCT_PERIODS:,} product-periods"
        )


def _estimate(sales: Floats, in_stock: NDArray[np.bool_], launched: Ints, smoothing: float) -> Floats:
    """Demand in a stock-out is a running mean of earlier in-stock periods, or the sales if more."""
    demand = sales.copy()
    mean, seen = np.zeros(sales.shape[1]), np.zeros(sales.shape[1])
    for period, (sold, stocked) in enumerate(zip(sales, in_stock, strict=True)):
        np.maximum(sold, mean, out=demand[period], where=~stocked)
        known = stocked & (period >= launched)
        seen += known
        mean += known * np.maximum(1 / np.maximum(seen, 1), smoothing) * (sold - mean)
    return demand


@dataclass
class Records:
    """A folder's tables in memory, which make a `Scenario` under any settings."""

    name: str
    catalog: Catalog
    sales: Sales
    stock: Stock
    plans: Plans
    external: ExternalForecasts
    notes: list[str]
    _scenarios: dict[str, Scenario] = field(default_factory=dict)

    def scenario(self, settings: Settings) -> Scenario:
        """A scenario whose episodes are yet to be chosen. Scenarios of one period share their tables."""
        if settings.period not in self._scenarios:
            self._scenarios[settings.period] = self._scenario(settings)
        return with_defaults(self._scenarios[settings.period], settings)

    def _scenario(self, settings: Settings) -> Scenario:
        first_day, days = int(self.sales.days[0]), settings.period_days
        listed: dict[str, Any] = dict(
            zip(Listing._fields, zip(*self.catalog.stocked, strict=True), strict=True)
        )

        def filled(column: str, blank: float = math.nan) -> Floats:
            return np.nan_to_num(np.array(listed[column], np.float64), nan=blank)

        ends = np.array(listed["ends"], np.int64)
        likes = [self.catalog.likes.get(place, (LEFT_OUT, False)) for place in range(len(ends))]
        check_plans_size(self.plans, "plans.csv", days)
        products = Products(
            ids=listed["product"],
            name=tuple(listing.name or listing.product for listing in self.catalog.stocked),
            category=listed["category"],
            location=listed["location"],
            supplier=listed["supplier"],
            style=listed["style"],
            size=listed["size"],
            colour=listed["colour"],
            price=filled("price"),
            cost=filled("cost"),
            lead_time=np.zeros(0, np.int64),  # this and holding_cost come from `with_defaults`
            holding_cost=np.zeros(0),
            shortage_cost=filled("shortage_cost", 0),
            backorder_cost=filled("backorder_cost"),
            pack=filled("pack", 1),
            minimum=filled("minimum", 0),
            style_minimum=filled("style_minimum", 0),
            shelf_life=_periods(filled("shelf_life", 0), days),
            launched=np.maximum(np.array(listed["launched"], np.int64) - first_day, 0) // days,
            ends=np.where(ends == NO_DAY, NEVER, (ends - first_day) // days),
            ends_assumed=np.array(listed["ends_assumed"], np.bool_) & (ends != NO_DAY),
            like=np.array([place for place, _ in likes], np.int64),
            like_style=np.array([whole_style for _, whole_style in likes], np.bool_),
            reorder_point=filled("reorder_point"),
            order_up_to=filled("order_up_to"),
            cost_assumed=np.array(listed["cost_assumed"], np.bool_),
            price_assumed=np.array(listed["price_assumed"], np.bool_),
        )
        history = _by_period(self.sales, days, products.price, products.launched)
        day, product, due = np.array(list(self.stock), np.int64).reshape(-1, 3).T.copy()
        units, on_order = np.array(list(self.stock.values()), np.float64), due != NO_DAY
        counts = Counts(day - first_day, product, units, on_order, np.where(on_order, due - first_day, 0))
        own_terms = OwnTerms(filled("lead_time"), filled("holding_cost"))
        _freeze([*products, *history, *counts, *own_terms])
        return Scenario(
            name=self.name,
            settings=settings,
            first_date=datetime.date.fromordinal(first_day),
            products=products,
            sales=history.sales,
            demand=history.demand,
            in_stock=history.in_stock,
            prices=history.prices,
            counts=counts,
            one_offs=self.sales.one_offs._replace(day=self.sales.one_offs.day - first_day),
            test_start=0,
            starts=range(0),
            horizon=0,
            notes=(*self.notes, *history.notes),
            own_terms=own_terms,
            plans=self.plans._replace(
                first_day=self.plans.first_day - first_day, last_day=self.plans.last_day - first_day
            ),
            external=self.external._replace(
                first_day=self.external.first_day - first_day,
                made_day=np.where(self.external.made_day == NEVER, NEVER, self.external.made_day - first_day),
                days=np.where(self.external.days > 0, self.external.days, days),
            ),
        )


def read_records(folder: Path, name: str) -> Records:
    """Raises `InputError` with the problems of all the tables."""
    entries, problems = list_folder(folder), Problems()
    catalog, sales, stock, notes = Catalog(), None, Stock(), list[str]()
    with problems.collect():
        catalog = read_products(only_file(folder, "products", entries, TABLES), problems, notes)
    with problems.collect():
        sales = read_sales(only_file(folder, "sales", entries, TABLES), catalog, problems, notes)
    with problems.collect():
        if table_files("stock", entries):
            days = sales.days.tolist() if sales else []
            stock = read_stock(only_file(folder, "stock", entries, TABLES), catalog, days, problems, notes)
    plans, external = Plans(), ExternalForecasts()
    with problems.collect():
        if table_files("plans", entries):
            plans = read_plans(only_file(folder, "plans", entries, TABLES), catalog, problems, notes)
    with problems.collect():
        if table_files("forecasts", entries):
            external = read_forecasts(
                only_file(folder, "forecasts", entries, TABLES), catalog, problems, notes
            )
    problems.raise_any()
    assert sales is not None
    return Records(name, catalog, sales, stock, plans, external, notes)


def with_defaults(scenario: Scenario, settings: Settings) -> Scenario:
    """The scenario with these settings' lead time and holding cost for the products that give none."""
    products, own, days = scenario.products, scenario.own_terms, settings.period_days
    assert own is not None
    leads = {
        name: terms.lead_time for name, terms in settings.suppliers.items() if terms.lead_time is not None
    }
    usual_lead = np.array([leads.get(supplier, settings.lead_time) for supplier in products.supplier])
    usual_holding = products.cost * settings.holding_rate * days / _DAYS_A_YEAR
    products = products._replace(
        lead_time=_periods(np.where(np.isnan(own.lead_days), usual_lead, own.lead_days), days),
        holding_cost=np.where(np.isnan(own.holding_cost), usual_holding, own.holding_cost),
    )
    _freeze([products.lead_time, products.holding_cost])
    return replace(scenario, settings=settings, products=products)


def _periods(days: Floats, period_days: int) -> Ints:
    return np.ceil(days / period_days).astype(np.int64)


def _freeze(parts: Iterable[object]) -> None:
    for part in parts:
        if isinstance(part, np.ndarray):
            part.flags.writeable = False


def scenario_folder(task: object) -> Path | None:
    """Where a task's files are; None for a scenario in memory."""
    return None if isinstance(task, Scenario) else task_folder(task, ENGINE.bundled, "shop")


def load_scenario(task: object, /, **keywords: object) -> Scenario:
    """A bundled shop, a folder or a loaded `Scenario`, with keywords overriding its settings.

    Raises `InputError` with every problem found.
    """
    folder = scenario_folder(task)
    if folder is None:
        assert isinstance(task, Scenario)
        return _with_keywords(task, keywords) if keywords else task
    return read_folder(folder, lambda: _load(folder, keywords, _cached_records))


def load_together(task: object, *variants: Mapping[str, object]) -> list[Scenario]:
    """The task under each set of keywords, all from one state of its files even if an update is running."""
    folder = scenario_folder(task)
    if folder is None:
        return [load_scenario(task, **keywords) for keywords in variants]
    return read_folder(folder, lambda: [_load(folder, keywords, _cached_records) for keywords in variants])


def load_unsaved(folder: Path) -> Scenario:
    """A folder of drafts, as `check` would load it. Its tables are not kept in memory for another load."""
    keywords = {} if written_split(folder) else {"split": "test"}
    return _load(folder, keywords, lambda folder: read_records(folder, str(folder)))


def _load(folder: Path, keywords: Mapping[str, object], read: Callable[[Path], Records]) -> Scenario:
    problems = Problems()
    settings = records = None
    with problems.collect():
        written, source = read_settings(folder)
        settings = validate(Settings, {**written, **keywords}, source, keywords)
    with problems.collect():
        records = read(folder)
    problems.raise_any()
    assert settings is not None and records is not None
    return with_episodes(records.scenario(settings))


def scenario_files(task: object) -> list[Path]:
    """The files that a task is read from, and those that would clash with them if written."""
    folder = scenario_folder(task)
    if folder is None:
        return []
    entries = list_folder(folder)
    names = [SETTINGS_FILE, *(stem + suffix for stem in TABLES for suffix in SUFFIXES)]
    return [folder / entries.get(name, name) for name in names]


def scenario_stamp(task: object, /, **keywords: object) -> Hashable:
    """Changes when the task's files do. It never raises: loading says why. Take it before loading."""
    try:
        return files_stamp(scenario_files(task))
    except InputError as error:
        return str(error)


def written_split(task: object) -> str | None:
    """The split that the task itself chooses, if it does. It never raises: loading says why."""
    try:
        folder = scenario_folder(task)
        if folder is None:
            assert isinstance(task, Scenario)
            return task.settings.split if "split" in task.settings.model_fields_set else None
        split = read_folder(folder, lambda: read_settings(folder)[0]).get("split")
    except InputError:
        return None
    return None if split is None else str(split)


def _cached_records(folder: Path) -> Records:
    home = Path(os.path.abspath(folder))  # noqa: PTH100 (resolve would follow a link)
    return _records(folder, home, _tables_stamp(folder))


@lru_cache(maxsize=4)
def _records(folder: Path, home: Path, stamp: Hashable) -> Records:
    records = read_records(folder, home.name)
    if _tables_stamp(folder) != stamp:  # they must not be cached under the old stamp
        raise InputError(f"{folder}: changed while it was being read: try again")
    return records


def _tables_stamp(folder: Path) -> Hashable:
    return files_stamp(table_paths(folder, list_folder(folder)))


def _with_keywords(scenario: Scenario, keywords: Mapping[str, object]) -> Scenario:
    before = scenario.settings
    settings = validate(
        Settings, {**before.model_dump(exclude_unset=True), **keywords}, scenario.name, keywords
    )
    changed = {key for key in keywords if getattr(settings, key) != getattr(before, key)}
    fixed = ["period", *(() if scenario.own_terms else _DEFAULTS_FOR_PRODUCTS)]
    if refused := [key for key in fixed if key in changed]:
        raise InputError(
            *(
                f"keyword {key}: cannot change in a loaded scenario: pass it with the folder"
                for key in refused
            )
        )
    if not changed.isdisjoint(_DEFAULTS_FOR_PRODUCTS):
        scenario = with_defaults(scenario, settings)
    moves_test = not changed.isdisjoint(("test_from", "order_every", "lead_time", "suppliers"))
    return with_episodes(replace(scenario, settings=settings), None if moves_test else scenario.test_start)
