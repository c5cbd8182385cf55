"""`new --from`: a shop's product list, turned into a task of the multichannel environment."""

import math
import statistics
from pathlib import Path

from fashionsim.core.errors import InputError, quoted
from fashionsim.core.validation import validate
from fashionsim.core.wording import and_more, counted, for_some
from fashionsim.importing.product_list import ListedProduct, read_product_list
from fashionsim.importing.request import Request
from fashionsim.io.saving import making, write_bytes
from fashionsim.kernels.multichannel.formulas import ELASTIC_POWER
from fashionsim.multichannel.scenario import (
    MAX_FILE_BYTES,
    MAX_MONEY,
    MAX_PRICE,
    MAX_UNITS,
    MIN_PROMOTION_SCALE,
    Scenario,
)
from fashionsim.multichannel.tasks import as_toml, require_toml_name

_HORIZON = 90
_LEAD = 7
_YEARLY_HOLDING = 0.25
_PRICE_RANGE = 0.2
_STORAGE_DAYS = 60
_LEAST_STORAGE = 20
_CASH_DAYS = 30


def task_from_spreadsheet(source: Path, destination: Path, request: Request | None = None) -> list[str]:
    """Write a task from a CSV or xlsx product list, and return what had to be assumed.

    `request` has the flags that say how to read it.
    Raises `InputError`, with every problem, and writes nothing, if the list is wrong or `destination` exists.
    """
    source, destination = Path(source), Path(destination)
    require_toml_name(destination)
    products, assumed = read_product_list(source, request or Request())
    leads = [product.lead for product in products if product.lead is not None]
    usual_lead = statistics.median_low(leads) if leads else _LEAD
    horizon = max(_HORIZON, 4 * math.ceil(max([usual_lead, *leads])))
    stocking = sum(
        product.cost * product.sales * (_lead_of(product, usual_lead) + _CASH_DAYS) for product in products
    )
    holding = sum(_stock_of(product) * product.cost for product in products) * _YEARLY_HOLDING * horizon / 365
    cash = min(math.ceil(stocking + holding + max(product.cost for product in products)), MAX_MONEY)
    assumed += [
        *_describe_losses(products),
        *_describe_gaps(products, usual_lead),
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
        *_describe_elasticities(products),
        "promotion_scale: spending a day's takings of a product lifts its demand by 38%, which soon fades",
        "reliability: every order comes, on time, with no fee, and there are no disruptions",
        "reward: profit, with no penalty for a lost sale beyond its margin",
        "bundle: any number of actions a day",
    ]
    keys = {
        "name": destination.stem,
        "description": f"A shop of {counted(len(products), 'product')}, from a spreadsheet.",
        "horizon": horizon,
        "cash": cash,
        "cash_floor": -cash,
        "reward": "profit",
        "stock_at_cost": True,
        "stockout_penalty": 0,
        "bundle": True,
        "lead_mean": usual_lead,
        "products": [_product_keys(product, usual_lead) for product in products],
    }
    notes = "".join(f"#   {assumption}\n" for assumption in assumed)
    task = as_toml(validate(Scenario, keys, str(source)))
    _write_new(destination, f"# Made from a spreadsheet, with these assumptions:\n{notes}\n{task}")
    return assumed


def _describe_gaps(products: list[ListedProduct], usual_lead: float) -> list[str]:
    """What was put in place of blank or unusable cells."""
    stocks = [(product.name, product.stock) for product in products if product.stock is not None]
    leads = [(product.name, product.lead) for product in products if product.lead is not None]
    found = {
        "stock: 0 where none is given": [product.name for product in products if product.stock is None],
        "stock: 0 where it is negative": [name for name, stock in stocks if stock < 0],
        "stock: rounded down to whole units": [name for name, stock in stocks if stock > 0 and stock % 1],
        f"lead_mean: {usual_lead:g} days where none is given": [
            product.name for product in products if product.lead is None
        ],
        "lead_mean: orders come after the nearest whole number of days": [
            name for name, lead in leads if lead % 1
        ],
    }
    return for_some(found)


def _describe_losses(products: list[ListedProduct]) -> list[str]:
    losing = [
        f"{quoted(product.name)} sells below cost ({product.price:.10g} against {product.cost:.10g})"
        for product in products
        if product.price < product.cost
    ]
    return [f"the figures are right, with a warning: {and_more(losing)}"] if losing else []


def _describe_elasticities(products: list[ListedProduct]) -> list[str]:
    usual = "1, so 10% dearer sells 13% fewer"
    if all(product.elasticity is None for product in products):
        return [f"elasticity: {usual}"]
    return [
        "elasticity: the list gives the % of sales lost for each 1% dearer, "
        f"and the task's key is that over {ELASTIC_POWER:g}",
        *for_some(
            {f"elasticity: {usual}": [product.name for product in products if product.elasticity is None]}
        ),
    ]


def _stock_of(product: ListedProduct) -> int:
    return min(max(math.floor(product.stock or 0), 0), MAX_UNITS)


def _lead_of(product: ListedProduct, usual_lead: float) -> float:
    return usual_lead if product.lead is None else product.lead


def _product_keys(product: ListedProduct, usual_lead: float) -> dict[str, str | float | None]:
    stock = _stock_of(product)
    storage = math.ceil(product.sales * (_lead_of(product, usual_lead) + _STORAGE_DAYS))
    return {
        "name": product.name,
        "stock": stock,
        "max_inventory": min(max(storage, stock, _LEAST_STORAGE), MAX_UNITS),
        "cost": product.cost,
        "holding_cost": _rounded(product.cost * _YEARLY_HOLDING / 365),
        "demand_budget": product.sales,
        "price_budget": product.price,
        "min_price": _rounded(product.price * (1 - _PRICE_RANGE)),
        "max_price": min(_rounded(product.price * (1 + _PRICE_RANGE)), MAX_PRICE),
        "elasticity": 1 if product.elasticity is None else _rounded(product.elasticity / ELASTIC_POWER),
        "promotion_scale": max(
            _rounded(product.price * product.sales or product.price or 1), MIN_PROMOTION_SCALE
        ),
        "lead_mean": product.lead,
    }


def _rounded(number: float) -> float:
    return float(f"{number:.6g}")


def _write_new(destination: Path, text: str) -> None:
    content = text.encode()
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"the task would be over {MAX_FILE_BYTES:,} bytes: shorten the product names")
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
