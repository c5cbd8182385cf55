"""A shop's product list, turned into a task."""

import math
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from fashionsim.errors import InputError
from fashionsim.multichannel import limits
from fashionsim.multichannel.scenario import Scenario
from fashionsim.multichannel.tasks import as_toml, require_toml_name
from fashionsim.tables import Column, TableRow, fold, quoted, read_table
from fashionsim.toml_files import validate

_STOCK_HEADINGS = (
    *("in stock", "on hand", "stock on hand", "quantity on hand", "current stock", "opening stock"),
    *("stock units", "stock level", "units in stock", "inventory", "quantity", "qty"),
)
_COLUMNS = (
    Column("name", ("product", "product name", "item", "item name", "title", "sku")),
    Column("cost", ("unit cost", "cost price", "cost per item", "buying price", "purchase price")),
    Column("price", ("selling price", "retail price", "sale price", "unit price")),
    Column("daily sales", ("sales per day", "units per day", "daily demand", "average daily sales")),
    Column("stock", _STOCK_HEADINGS, required=False),
    Column("lead time", ("lead time days", "lead time in days", "lead days", "lead"), required=False),
)
_TOTALS = ("total", "totals", "grandtotal")

_HORIZON = 90
_LEAD = 7
_YEARLY_HOLDING = 0.25
_PRICE_RANGE = 0.2
_STORAGE_DAYS = 60
_LEAST_STORAGE = 20
_CASH_DAYS = 30


class _Line(NamedTuple):
    name: str
    cost: float
    price: float
    sales: float
    stock: float | None
    lead: float | None


def task_from_spreadsheet(source: Path, destination: Path) -> list[str]:
    """Write a task from a CSV or xlsx product list, and return what had to be assumed.

    Raises `InputError`, with every problem, and writes nothing, if the list is wrong or `destination` exists.
    """
    source, destination = Path(source), Path(destination)
    require_toml_name(destination)
    lines, assumed = _read(source)
    leads = [line.lead for line in lines if line.lead is not None]
    usual_lead = statistics.median_low(leads) if leads else _LEAD
    horizon = max(_HORIZON, 4 * math.ceil(max([usual_lead, *leads])))
    stocking = sum(line.cost * line.sales * (_lead_of(line, usual_lead) + _CASH_DAYS) for line in lines)
    cash = min(math.ceil(stocking + max(line.cost for line in lines)), limits.MAX_MONEY)
    assumed += [
        *_gaps(lines, usual_lead),
        f"horizon: {horizon} days, and stock left at the end is worth nothing",
        f"cash: {cash:,.0f}, enough to buy each product's sales for its lead time and {_CASH_DAYS} days more",
        "cash_floor: the shop may run as far into the red",
        f"holding_cost: {_YEARLY_HOLDING:.0%} of a product's cost a year",
        f"max_inventory: sales for the lead time and {_STORAGE_DAYS} days more, "
        f"and at least the stock or {_LEAST_STORAGE} units",
        "demand_budget: daily sales are the mean of Poisson demand from one segment, with none lost so far",
        f"elasticity: 1, so 10% dearer sells 13% fewer; prices may move {_PRICE_RANGE:.0%} either way",
        "promotion: spending 10 lifts a product's demand by 38%, in any currency, so distrust gains from it",
        "reliability: every order comes, on time, with no fee, and there are no disruptions",
        "reward: profit, with no penalty for a lost sale beyond its margin",
        "bundle: any number of actions a day",
    ]
    keys = {
        "name": destination.stem,
        "description": f"A shop of {len(lines):,} product{'s' * (len(lines) > 1)}, from a spreadsheet.",
        "horizon": horizon,
        "cash": cash,
        "cash_floor": -cash,
        "reward": "profit",
        "stockout_penalty": 0,
        "bundle": True,
        "lead_mean": usual_lead,
        "products": [_product(line, usual_lead) for line in lines],
    }
    notes = "".join(f"#   {assumption}\n" for assumption in assumed)
    task = as_toml(validate(Scenario, keys, str(source)))
    _write_new(destination, f"# Made from a spreadsheet, with these assumptions:\n{notes}\n{task}")
    return assumed


def _read(source: Path) -> tuple[list[_Line], list[str]]:
    table = read_table(source, _COLUMNS, max_bytes=limits.MAX_FILE_BYTES, max_rows=limits.MAX_PRODUCTS)
    rows, assumed = table.rows, []
    assumed += [
        f"no column is headed {column.name!r}: if one holds it, rename it and start again"
        for column in _COLUMNS
        if column.name not in table.headings
    ]
    if len(rows) > 1 and fold(rows[-1].text("name")) in _TOTALS:
        assumed.append(f"row {rows.pop().line} is a total, not a product")
    if not rows:
        raise InputError(f"{table.name}: has no products under its header")
    first_rows: dict[str, int] = {}
    lines = [_line(row, first_rows) for row in rows]
    table.problems.raise_any()
    return lines, assumed


def _line(row: TableRow, first_rows: dict[str, int]) -> _Line:
    name = row.identifier("name", required=True).replace("\xa0", " ")  # nobody could type it in an action
    if len(name) > limits.MAX_NAME:
        row.complain("name", f"is longer than {limits.MAX_NAME} characters")
    elif name and first_rows.setdefault(name, row.line) != row.line:
        row.complain("name", f"{quoted(name)} is also in row {first_rows[name]}: give each its own name")
    return _Line(
        name,
        cost=row.number("cost", 0, limits.MAX_PRICE),
        price=row.number("price", 0, limits.MAX_PRICE),
        sales=row.number("daily sales", 0, limits.MAX_DAILY_DEMAND),
        stock=row.optional_number("stock", high=limits.MAX_UNITS),
        lead=row.optional_number("lead time", 0, limits.MAX_LEAD),
    )


def _gaps(lines: list[_Line], usual_lead: float) -> list[str]:
    """What was put in place of blank or unusable cells."""
    stocks = [(line.name, line.stock) for line in lines if line.stock is not None]
    leads = [(line.name, line.lead) for line in lines if line.lead is not None]
    found = {
        "stock: 0 where none is given": [line.name for line in lines if line.stock is None],
        "stock: 0 where it is negative": [name for name, stock in stocks if stock < 0],
        "stock: rounded down to whole units": [name for name, stock in stocks if stock > 0 and stock % 1],
        f"lead_mean: {usual_lead:g} days where none is given": [
            line.name for line in lines if line.lead is None
        ],
        "lead_mean: orders come after the nearest whole number of days": [
            name for name, lead in leads if lead % 1
        ],
    }
    return [
        f"{what}, for {quoted(names[0])}" + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
        for what, names in found.items()
        if names
    ]


def _lead_of(line: _Line, usual_lead: float) -> float:
    return usual_lead if line.lead is None else line.lead


def _product(line: _Line, usual_lead: float) -> dict[str, Any]:
    stock = max(math.floor(line.stock or 0), 0)
    storage = math.ceil(line.sales * (_lead_of(line, usual_lead) + _STORAGE_DAYS))
    return {
        "name": line.name,
        "stock": stock,
        "max_inventory": min(max(storage, stock, _LEAST_STORAGE), limits.MAX_UNITS),
        "cost": line.cost,
        "holding_cost": _tidy(line.cost * _YEARLY_HOLDING / 365),
        "demand_budget": line.sales,
        "price_budget": line.price,
        "min_price": _tidy(line.price * (1 - _PRICE_RANGE)),
        "max_price": min(_tidy(line.price * (1 + _PRICE_RANGE)), limits.MAX_PRICE),
        "lead_mean": line.lead,
    }


def _tidy(number: float) -> float:
    return float(f"{number:.6g}")


def _write_new(destination: Path, text: str) -> None:
    content = text.encode()
    if len(content) > limits.MAX_FILE_BYTES:
        raise InputError(f"the task would be over {limits.MAX_FILE_BYTES:,} bytes: shorten the product names")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("xb") as file:
            file.write(content)
    except OSError as error:
        cause = (
            "already exists: choose a new path"
            if destination.exists()
            else f"cannot be written: {error.strerror}"
        )
        raise InputError(f"{destination} {cause}") from None
