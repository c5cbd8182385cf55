"""A product file as `new --from` needs it: a name, a cost, a price and a rate of sales for each product."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from fashionsim.core.errors import InputError, quoted
from fashionsim.core.wording import for_some, listed
from fashionsim.importing import headings
from fashionsim.importing.exports import Export, apply_columns, dates_across, is_written_date, open_export
from fashionsim.importing.headings import PRODUCTS, SALES
from fashionsim.importing.product_columns import (
    FIGURES,
    ProductColumns,
    choose_columns,
    is_sales_without_a_period,
    sales_period,
)
from fashionsim.importing.product_files import ProductFile, ProductRow, describe_rows, read_product_file
from fashionsim.importing.request import Findings, Request
from fashionsim.io.tables import fold
from fashionsim.multichannel.scenario import (
    MAX_DAILY_DEMAND,
    MAX_ELASTICITY,
    MAX_FILE_BYTES,
    MAX_LEAD,
    MAX_NAME,
    MAX_PRICE,
    MAX_PRODUCTS,
    MAX_UNITS,
)

_REQUIRED = {
    "name": "each product's name",
    "cost": "what one unit costs the shop",
    "price": "what one unit sells for",
    "daily_sales": "the units sold a day",
}
_USE_SALES = "`fashionsim new --sales FILE FOLDER`"
_SEARCH_TERM = re.compile(r"[^:]+:\s\(.+\)")  # how Google Trends heads a column


class ListedProduct(NamedTuple):
    name: str
    cost: float
    price: float
    sales: float
    """Units a day."""
    stock: float | None
    lead: float | None
    """In days."""
    elasticity: float | None
    """The share of sales that is lost for each share of a rise in price."""


def read_product_list(source: Path, request: Request) -> tuple[list[ListedProduct], list[str]]:
    """The products, and notes on how they were read. Raises `InputError` with every problem."""
    export, findings = _open(source, request), Findings()
    columns = choose_columns(export)
    if _is_sales(export, columns):
        raise export.refusal(f"looks like sales by date, not a list of products: use {_USE_SALES}")
    _require_columns(export, columns)
    file = read_product_file(export, columns, request, MAX_PRODUCTS, findings)
    parents = [each for each in file.rows if each.is_parent]
    bare = [each for each in file.rows if not each.is_parent and not each.has_figures]
    rows = [each for each in file.rows if not each.is_parent and each.has_figures]
    names, naming = _names(rows, columns)
    decided, first_rows = defaultdict[str, list[str]](list), dict[str, int]()
    products = [_product(row, name, decided, first_rows) for row, name in zip(rows, names, strict=True)]
    export.finish(
        file.table, 0, findings
    )  # a task with a product missing would be wrong, so no row may be bad
    if not products:
        raise export.refusal("has no products under its header")
    notes = [*_column_notes(file), *findings.assumed, *findings.warning, *file.notes, *for_some(decided)]
    notes += describe_rows(
        {"left out as the parent of other rows": parents, "left out for having no figures": bare}
    )
    if naming:
        used = listed(heading for key, heading in file.table.headings.items() if key in naming)
        notes.append(f"name: products whose title is shared or blank are told apart by {used}")
    read = {
        _name_key(columns),
        *FIGURES,
        "elasticity",
        "parent",
        *columns.stocks,
        *naming,
        *(row.price_key() for row in rows),
    }
    places = {at for key, at in columns.places.items() if key in read}
    unused = [heading for at, heading in enumerate(export.headings) if heading and at not in places]
    return products, notes + [f"unused columns: {listed(unused)}"] * bool(unused)


def _open(source: Path, request: Request) -> Export:
    if source.is_file() and source.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"{source}: is larger than the limit of {MAX_FILE_BYTES / 1e6:,g} MB; for an export of"
            f" sales, use {_USE_SALES}"
        )
    export = open_export(source, PRODUCTS, request, MAX_FILE_BYTES)
    apply_columns(request, [], [export])
    return export


def _is_sales(export: Export, columns: ProductColumns) -> bool:
    """Whether its rows or its columns are dated, as more than a note on each product."""
    if dates_across(export.header):
        return "daily_sales" not in columns.places
    dated = [at for at in range(len(export.headings)) if export.holds(at, is_written_date)]
    if not dated or any(
        _SEARCH_TERM.fullmatch(cell[:200]) for _, cells in export.top.lines[:4] for cell in cells
    ):
        return False
    is_daily = any(fold(export.header[at]) in ("date", "day") for at in dated)
    if "daily_sales" in columns.places:
        keys = [
            at
            for key, at in columns.places.items()
            if key in ("name", "sku", "description", *columns.options)
        ]
        return is_daily and len(set(zip(*map(export.column, keys), strict=True))) < len(export.column(0))
    is_named = not columns.places.keys().isdisjoint(("name", "sku"))
    return is_daily or not is_named or export.has_orders or "net" in SALES.find(export.headings)


def _name_key(columns: ProductColumns) -> str:
    return next((key for key in ("name", "sku", "description") if key in columns.places), "name")


def _require_columns(export: Export, columns: ProductColumns) -> None:
    missing = [
        role for role in _REQUIRED if (_name_key(columns) if role == "name" else role) not in columns.places
    ]
    if len(missing) == len(_REQUIRED):
        raise export.refusal("no header row was found; it should name name, cost, price, daily sales")
    if missing:
        unread = [heading for at, heading in enumerate(export.headings) if at not in columns.places.values()]
        row = export.top.lines[export.top.best][0]
        raise InputError(*(f"{export.source.name}, row {row}: {_missing(role, unread)}" for role in missing))


def _missing(role: str, unread: list[str]) -> str:
    fault = f"column {role.replace('_', ' ')} is missing"
    if typos := [heading for heading in unread if _is_misspelt(heading, role)]:
        return f"{fault} (is it {quoted(typos[0])}?)"
    fault += f": add one with {_REQUIRED[role]}"
    if role != "daily_sales":
        return f"{fault}, or name it with --column {role}=HEADING"
    for heading in unread:
        in_units = re.sub(r"value|amount", "", fold(headings.without_currency(heading))).replace(
            "revenue", "sales"
        )
        if sales_period(in_units):
            return f"{fault}, since {quoted(heading)} is money"
        if is_sales_without_a_period(heading):
            return f"{fault}, or put the period in the heading {quoted(heading)}, such as 'last 30 days'"
    return f"{fault}, or give this file as --products to `fashionsim new --sales` with an export of orders"


def _is_misspelt(heading: str, role: str) -> bool:
    """Only typing slips count. Headings that merely look alike, as `COO` and `cost` do, mean other things."""
    words = fold(heading)
    for right in PRODUCTS.spellings[role] if role != "daily_sales" else ("dailysales", "salesperday"):
        swaps = (right[:at] + right[at + 1] + right[at] + right[at + 2 :] for at in range(1, len(right) - 1))
        drops = (right[:at] + right[at + 1 :] for at in range(1, len(right)) if len(right) > 7)
        doubles = (right[: at + 1] + right[at:] for at in range(len(right)))
        if words != right and words in {*swaps, *drops, *doubles}:
            return True
    return False


def _names(rows: list[ProductRow], columns: ProductColumns) -> tuple[list[str], set[str]]:
    """A distinct name for each row, and the keys of the columns besides the title that they needed."""
    key, options = _name_key(columns), [*columns.options, "style"]
    names = [
        (row.title if key == "name" else row.row.identifier(key)) or row.row.text("handle") for row in rows
    ]
    used: set[str] = set()
    for keys in (options, ["sku"], ["handle"]):
        # `Tee` in one size and `TEE` in another are one title, typed twice.
        titles = list(map(fold, names)) if keys is options else list(names)
        counts = Counter(titles)
        for index, product in enumerate(rows):
            if counts[titles[index]] > 1 or not names[index]:
                texts = {key: product.row.identifier(key).replace("\xa0", " ") for key in keys}
                parts = {
                    key: text
                    for key, text in texts.items()
                    if text != names[index] and fold(text) not in ("", "defaulttitle")
                }
                names[index] = " - ".join(filter(None, [names[index], " / ".join(parts.values())]))
                used |= parts.keys()
    return names, used


def _product(
    product: ProductRow, name: str, decided: dict[str, list[str]], first_rows: dict[str, int]
) -> ListedProduct:
    row, name_key, price_key = product.row, _name_key(product.columns), product.price_key()
    if not name:
        row.complain(name_key, "is blank")
    elif len(name) > MAX_NAME:
        row.complain(name_key, f"is longer than {MAX_NAME} characters")
    elif first_rows.setdefault(name, row.line) != row.line:
        row.complain(name_key, f"{quoted(name)} is also in row {first_rows[name]}: give each its own name")
    for role in ("cost", "lead_time"):
        if product.holder(role) is not row:
            decided[f"{role.replace('_', ' ')}: its parent's where none is given"].append(name)
    if price_key != "price":
        first, other = (quoted(row.table.headings[key]) for key in ("price", price_key))
        decided[f"price: from {other} where {first} is blank"].append(name)
    cost = product.holder("cost").number("cost", 0, MAX_PRICE)
    price, days = row.number(price_key, 0, MAX_PRICE), product.columns.days["daily_sales"]
    sales = product.count("daily_sales", 0, MAX_DAILY_DEMAND * days)
    sales = row.number("daily_sales") if sales is None else sales
    counts = [product.count(key, -math.inf, MAX_UNITS) for key in product.columns.stocks]
    stock = sum(filter(None, counts)) if any(count is not None for count in counts) else None
    elasticity = row.optional_number("elasticity", -MAX_ELASTICITY, MAX_ELASTICITY)
    lead = product.days("lead_time", MAX_LEAD)
    return ListedProduct(name, cost, price, sales / days, stock, lead, elasticity and abs(elasticity))


def _column_notes(file: ProductFile) -> list[str]:
    notes, columns = [], file.columns
    for role in ("name", *FIGURES):
        key, title = _name_key(columns) if role == "name" else role, role.replace("_", " ")
        if key not in columns.places:
            notes.append(f"no column is headed {title!r}: if one holds it, add --column {role}=HEADING")
            continue
        read = [file.table.headings[each] for each in (columns.stocks if role == "stock" else [key])]
        others, days = [] if role == "name" else columns.passed_over[role], columns.days[key]
        if fold(read[0]) != fold(role) or others:
            notes.append(
                f"{title}: from {'the sum of ' * (len(read) > 1)}{listed(read)}"
                + (f" {'times' if role == 'lead_time' else 'over'} {days:.4g} days" if days != 1 else "")
                + (f", not {listed(others)}" if others else "")
            )
    return notes
