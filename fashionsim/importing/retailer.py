"""A shop's product list, turned into a task."""

import math
import statistics
from pathlib import Path
from typing import Any

from fashionsim.core.errors import InputError, quoted
from fashionsim.core.validation import validate
from fashionsim.core.wording import and_more, for_some
from fashionsim.importing.product_list import Line, read_product_list
from fashionsim.io.saving import making, write_bytes
from fashionsim.kernels.multichannel.formulas import ELASTIC_POWER
from fashionsim.multichannel import limits
from fashionsim.multichannel.scenario import Scenario
from fashionsim.multichannel.tasks import as_toml, require_toml_name

_HORIZON = 90
_LEAD = 7
_YEARLY_HOLDING = 0.25
_PRICE_RANGE = 0.2
_STORAGE_DAYS = 60
_LEAST_STORAGE = 20
_CASH_DAYS = 30


def task_from_spreadsheet(source: Path, destination: Path) -> list[str]:
    """Write a task from a CSV or xlsx product list, and return what had to be assumed.

    Raises `InputError`, with every problem, and writes nothing, if the list is wrong or `destination` exists.
    """
    source, destination = Path(source), Path(destination)
    require_toml_name(destination)
    lines, assumed = read_product_list(source)
    leads = [line.lead for line in lines if line.lead is not None]
    usual_lead = statistics.median_low(leads) if leads else _LEAD
    horizon = max(_HORIZON, 4 * math.ceil(max([usual_lead, *leads])))
    stocking = sum(line.cost * line.sales * (_lead_of(line, usual_lead) + _CASH_DAYS) for line in lines)
    holding = sum(_stock_of(line) * line.cost for line in lines) * _YEARLY_HOLDING * horizon / 365
    cash = min(math.ceil(stocking + holding + max(line.cost for line in lines)), limits.MAX_MONEY)
    assumed += [
        *_losses(lines),
        *_gaps(lines, usual_lead),
        f"horizon: {horizon} days",
        "stock_at_cost: opening and closing stock both count at cost, so running it down is no profit",
        f"cash: {cash:,.0f}, enough to buy each product's sales for its lead time and {_CASH_DAYS} days more,"
        " and to hold the opening stock",
        "cash_floor: the shop may run as far into the red",
        f"holding_cost: {_YEARLY_HOLDING:.0%} of a product's cost a year",
        f"max_inventory: sales for the lead time and {_STORAGE_DAYS} days more, "
        f"and at least the stock or {_LEAST_STORAGE} units",
        "demand_budget: daily sales are the mean of Poisson demand from one segment, with none lost so far",
        f"min_price, max_price: prices may move {_PRICE_RANGE:.0%} either way",
        *_elasticities(lines),
        "promotion_scale: spending a day's takings of a product lifts its demand by 38%, which soon fades",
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
        "stock_at_cost": True,
        "stockout_penalty": 0,
        "bundle": True,
        "lead_mean": usual_lead,
        "products": [_product(line, usual_lead) for line in lines],
    }
    notes = "".join(f"#   {assumption}\n" for assumption in assumed)
    task = as_toml(validate(Scenario, keys, str(source)))
    _write_new(destination, f"# Made from a spreadsheet, with these assumptions:\n{notes}\n{task}")
    return assumed


def _gaps(lines: list[Line], usual_lead: float) -> list[str]:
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
    return for_some(found)


def _losses(lines: list[Line]) -> list[str]:
    losing = [
        f"{quoted(line.name)} sells below cost ({line.price:.10g} against {line.cost:.10g})"
        for line in lines
        if line.price < line.cost
    ]
    return [f"the figures are right, with a warning: {and_more(losing)}"] if losing else []


def _elasticities(lines: list[Line]) -> list[str]:
    usual = "1, so 10% dearer sells 13% fewer"
    if all(line.elasticity is None for line in lines):
        return [f"elasticity: {usual}"]
    return [
        "elasticity: the list gives the % of sales lost for each 1% dearer, "
        f"and the task's key is that over {ELASTIC_POWER:g}",
        *for_some({f"elasticity: {usual}": [line.name for line in lines if line.elasticity is None]}),
    ]


def _stock_of(line: Line) -> int:
    return min(max(math.floor(line.stock or 0), 0), limits.MAX_UNITS)


def _lead_of(line: Line, usual_lead: float) -> float:
    return usual_lead if line.lead is None else line.lead


def _product(line: Line, usual_lead: float) -> dict[str, Any]:
    stock = _stock_of(line)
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
        "elasticity": 1 if line.elasticity is None else _tidy(line.elasticity / ELASTIC_POWER),
        "promotion_scale": max(_tidy(line.price * line.sales or line.price or 1), limits.MIN_PROMOTION_SCALE),
        "lead_mean": line.lead,
    }


def _tidy(number: float) -> float:
    return float(f"{number:.6g}")


def _write_new(destination: Path, text: str) -> None:
    content = text.encode()
    if len(content) > limits.MAX_FILE_BYTES:
        raise InputError(f"the task would be over {limits.MAX_FILE_BYTES:,} bytes: shorten the product names")
    try:
        with making(destination.parent):
            write_bytes(destination, content, new=True)
    except OSError as error:
        cause = (
            "already exists: choose a new path"
            if destination.exists()
            else f"cannot be written: {error.strerror}"
        )
        raise InputError(f"{destination} {cause}") from None
