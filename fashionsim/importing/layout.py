"""What kind of sales export a file is, and which of its columns holds what."""

import hashlib
import math
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np

from fashionsim.core.errors import InputError, quoted
from fashionsim.history import limits
from fashionsim.history.scenario import Floats
from fashionsim.importing import headings
from fashionsim.importing.request import SALES_ROLES
from fashionsim.io.cells import NumberReader, is_date, is_number, shown_as
from fashionsim.io.saving import FilePath
from fashionsim.io.sheets import MAX_COLUMNS, Sheet, Source, open_source, top_of
from fashionsim.io.tables import flag_of, fold, is_nothing

_SAMPLE_ROWS = 300
_FAMILY_IDS = ("productid", "itemid")
"""All of a product's variants share these."""
_FRACTION = re.compile(r"-?0?[.,]\d+|-?0")
_MONEY_HEADING = re.compile(r"amount|[$€£¥₹]|\([A-Z]{3}\)", re.IGNORECASE)
_ROLE_POINTS = 100
_NEVER_PERFECT = 10**9
DATED_EXPORTS = (
    "export the lines of your orders instead (Shopify: Orders, Export. Square: Reports, Item Sales, Export,"
    " Detail CSV. Etsy: Order Items. Amazon: All Orders)"
)


@dataclass
class Export:
    """An open file, and its first rows."""

    source: Source
    top: Sheet
    has_header: bool = True

    @property
    def header(self) -> list[str]:
        return self.top.lines[self.top.best][1]

    @property
    def signature(self) -> str:
        """The same for all exports of one kind from one shop."""
        names = "|".join(fold(heading) for heading in self.header if not is_date(heading))
        return hashlib.sha256(names.encode()).hexdigest()[:16]

    @property
    def has_orders(self) -> bool:
        """Whether it is surely sales, and not dated counts."""
        roles = headings.find(headings.SALES, self.header[:MAX_COLUMNS])
        return bool(headings.dialect_of(self.header)) or {"date", "order"} <= roles.keys()

    def column(self, at: int) -> list[str]:
        """Its cells in the first rows, blank ones too."""
        return ["".join(cells[at : at + 1]).strip() for _, cells in self.top.lines[self.top.best + 1 :]]

    def numbers(self, at: int) -> Floats:
        """Its `column`, with NaN for what is no number."""
        cells = self.column(at)
        reader = NumberReader(self.source.delimiter, lambda: iter(cells))

        def read(cell: str) -> float:
            try:
                return reader.read(cell.removesuffix("%"))
            except ValueError:
                return math.nan

        return np.array([*map(read, cells)], np.float64)

    def holds(self, at: int, kind: Callable[[str], bool]) -> bool:
        """Whether the column is mostly of that kind, leaving aside totals and a few slips."""
        cells = [cell for cell in self.column(at) if not is_nothing(cell) and not headings.is_total(cell)][
            :40
        ]
        return 2 * sum(map(kind, cells)) > len(cells)

    def place_of(self, given: str) -> int | None:
        """Of a column that `--column` names, by heading or by number."""
        folded = [fold(heading) for heading in self.header]
        if given in self.header:
            return self.header.index(given)
        if fold(given) and fold(given) in folded:
            return folded.index(fold(given))
        return int(given) - 1 if given.isdecimal() and 0 < int(given[:9]) <= len(folded) else None

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.source.name}: {cause}")


@dataclass
class Layout:
    shape: Literal["lines", "products across", "dates across"]
    title: str
    roles: dict[str, int]
    across: list[int] = field(default_factory=list)
    """The columns of a wide table that hold units."""
    skipped: list[str] = field(default_factory=list)
    """The headings of a wide table that are no products."""
    has_fractions_off: bool = False
    """Whether a discount of 0.25 is a quarter off."""


def open_export(path: FilePath, roles: headings.Names, given: Mapping[str, str], max_bytes: int) -> Export:
    """The header is the row with the most known headings or, failing that, the first of the widest."""
    known = headings.roles_by_name(roles)
    known |= {fold(name): role for role, name in given.items() if not name.isdecimal()}

    def score(cells: list[str]) -> int:
        named = {known[key] for cell in cells if (key := fold(cell)) in known}
        width = max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)
        if _dates_across(cells):
            named |= {"date", "units"}
        return _ROLE_POINTS * len(named) + min(width, _ROLE_POINTS - 1)

    source = open_source(path, score, _NEVER_PERFECT, max_bytes, limits.MAX_WIDE_COLUMNS + 1)
    top = top_of(source, score, _NEVER_PERFECT, _SAMPLE_ROWS)
    best = top.lines[top.best][1]
    if len(best) > limits.MAX_WIDE_COLUMNS:
        raise InputError(f"{path}: has more than the limit of {limits.MAX_WIDE_COLUMNS:,} columns")
    if score(best) >= 2 * _ROLE_POINTS or not _is_dated_row(best):
        return Export(source, top)
    first = next(at for at, (_, cells) in enumerate(top.lines) if len(cells) >= len(best) - 1)
    if not _is_dated_row(top.lines[first][1]) and first < top.best:
        return Export(source, replace(top, best=first))
    rows = top.lines[first:]
    numbers = [str(at + 1) for at in range(len(best))]
    return Export(source, replace(top, lines=[(rows[0][0] - 1, numbers), *rows], best=0), has_header=False)


def open_sales(path: FilePath, given: Mapping[str, str]) -> Export:
    return open_export(path, headings.SALES, given, limits.MAX_SALES_BYTES)


def recognise_sales(path: FilePath) -> bool:
    """Whether a file's first rows are dated sales, and so no list of products. It never raises."""
    try:
        export = open_sales(Path(path), {})
        layout = layout_of(export, {}) if export.has_header else None
    except InputError:
        return False
    if layout is None or layout.shape != "lines" or "order" in layout.roles:
        return True
    # A product list may have a date and a quantity too, but has each product once.
    products = export.column(layout.roles.get("sku", layout.roles.get("name", 0)))
    return len(set(products)) < len(products) and len(set(export.column(layout.roles["date"]))) > 1


def sort_exports(
    sales: list[Path], products: list[Path], others: list[Path]
) -> tuple[list[Path], list[Path]]:
    """The sales and product files, with `others`, which a command line gave after either flag."""
    if others and not sales and not products:
        raise InputError(f"{others[0]}: put --sales or --products before it")
    if not (others and sales and products):
        return (sales + others, products) if sales else (sales, products + others)
    sales, products = list(sales), list(products)
    for path in others:
        export = open_sales(path, {})
        is_alike = any(export.signature == open_sales(each, {}).signature for each in sales)
        dated = (export.holds(at, _is_written_date) for at in range(len(export.header)))
        if is_alike or export.has_orders:
            sales.append(path)
        elif _dates_across(export.header) or any(dated):
            raise InputError(f"{path}: could be sales or counts: put --sales or --products before it")
        else:
            products.append(path)
    return sales, products


def layout_of(export: Export, given: Mapping[str, str]) -> Layout:
    """Raises `InputError` if it is not dated sales, or cannot be told without more of `--column`."""
    chosen = _chosen(export, given)
    if not export.has_header:
        if "date" not in chosen or chosen.keys().isdisjoint(("sku", "name")):
            raise export.refusal(f"has no header row, so number its columns from 1: {_flags_for(export)}")
        return Layout("lines", "a list of lines", chosen)
    dialect = headings.dialect_of(export.header)
    roles = headings.find(headings.SALES | (dialect.roles if dialect else {}), export.header[:MAX_COLUMNS])
    roles = _overridden(roles, chosen)
    if (dated := _dates_across(export.header)) and "date" not in chosen:
        return _with_dates_across(export, roles, dated)
    if "date" not in chosen:
        roles["date"] = _date_column(export, roles.get("date"))
    if "name" not in roles:
        roles |= _plain_name(export, roles)
    if roles.keys().isdisjoint(("sku", "name")):
        return _with_products_across(export, roles)
    if {"sku", "name", "variant"} <= roles.keys() - chosen.keys() and fold(
        export.header[roles["sku"]]
    ) in _FAMILY_IDS:
        del roles["sku"]
    if "units" not in roles:
        roles |= _worded_units(export, roles)
    _settle_money(export, roles, chosen)
    fractions = not dialect and "discount" in roles and _holds_fractions(export, roles["discount"])
    return Layout(
        "lines", dialect.title if dialect else "a list of lines", roles, has_fractions_off=fractions
    )


def whole_number_columns(export: Export, roles: Mapping[str, int]) -> list[str]:
    """The unread headings under which a quantity could stand."""
    return [
        heading.strip()
        for at, heading in enumerate(export.header[:MAX_COLUMNS])
        if at not in roles.values()
        and not (headings.is_calendar(heading) or headings.is_about_people(heading))
        and export.holds(at, lambda cell: bool(re.fullmatch(r"-?\d{1,6}(?:[.,]0+)?", cell)))
    ]


def _chosen(export: Export, given: Mapping[str, str]) -> dict[str, int]:
    chosen: dict[str, int] = {}
    for role, name in given.items():
        if role not in SALES_ROLES:
            continue
        at = export.place_of(name)
        if at is None:
            hint = ": check its spelling, or give its number" if export.has_header else ": give its number"
            raise export.refusal(f"--column {role}: has no column {quoted(name)}{hint}")
        if at in chosen.values():
            raise export.refusal(f"--column: column {at + 1} is given two roles")
        chosen["sku" if role == "product" else role] = at
    return chosen


def _overridden(roles: dict[str, int], chosen: dict[str, int]) -> dict[str, int]:
    if "sku" in chosen and chosen["sku"] == roles.get("name") and "name" not in chosen:
        chosen["name"] = chosen.pop("sku")  # so that its variants are still told apart
        roles.pop("sku", None)
    rivals = ("price", "net", "gross", "amount") if chosen.keys() & {"price", "amount"} else ()
    return {
        role: at for role, at in roles.items() if at not in chosen.values() and role not in rivals
    } | chosen


def _is_dated_row(cells: list[str]) -> bool:
    return any(_is_written_date(cell) for cell in cells) and not _dates_across(cells)


def _is_written_date(cell: str) -> bool:
    """Eight digits are more often a code."""
    return is_date(cell) and (not cell.strip().isdecimal() or cell.strip().startswith("20"))


def _dates_across(cells: list[str]) -> list[int]:
    """The places of dates that are headings: a run of them, which is most of the row."""
    if len(cells) < 3 or not any(map(_is_written_date, cells[len(cells) // 2 :][:3])):
        return []
    dated = [at for at, cell in enumerate(cells) if _is_written_date(cell)]
    others = [cell for at, cell in enumerate(cells) if cell.strip() and not dated[0] <= at <= dated[-1]]
    is_run = len(dated) >= max(2, 0.7 * (dated[-1] - dated[0] + 1)) and dated[0] > 0
    return dated if is_run and not any(map(is_number, others)) else []


def _date_column(export: Export, named: int | None) -> int:
    if named is not None and (export.holds(named, is_date) or len(export.top.lines) == export.top.best + 1):
        return named
    dated = [at for at in range(len(export.header[:MAX_COLUMNS])) if export.holds(at, _is_written_date)]
    plain = [at for at in dated if headings.is_calendar(export.header[at]) or at == 0]
    if len(plain) == 1 and not headings.is_about_people(export.header[plain[0]]):
        return plain[0]
    if named is not None and fold(export.header[named]) not in ("day", "week"):
        return named  # its cells will each be complained of
    if dated:
        raise export.refusal("it is not clear which column is the date of sale: add --column date=HEADING")
    raise export.refusal(
        f"has no dates. If it lists products, give it to --products. If it has totals, {DATED_EXPORTS}"
    )


def _plain_name(export: Export, roles: Mapping[str, int]) -> dict[str, int]:
    """A bare `Name` is the product's if it goes with the SKU, or if nothing else is about people."""
    found = headings.find({"name": ("name", "title")}, export.header[:MAX_COLUMNS])
    if not found or found["name"] in roles.values():
        return {}
    if "sku" in roles:
        skus, names = export.column(roles["sku"]), export.column(found["name"])
        pairs = len(set(zip(skus, names, strict=True)))
        return found if 1 < len(set(skus)) == len(set(names)) == pairs <= len(skus) / 2 else {}
    return found if "units" in roles and not any(map(headings.is_about_people, export.header)) else {}


def _worded_units(export: Export, roles: Mapping[str, int]) -> dict[str, int]:
    """Such as `No. of units`. To pass it over would count each line as one."""
    found = [
        at
        for at, heading in enumerate(export.header[:MAX_COLUMNS])
        if at not in roles.values() and headings.is_about_units(heading) and export.holds(at, is_number)
    ]
    if len(found) > 1:
        raise export.refusal("it is not clear which column is the quantity sold: add --column units=HEADING")
    return {"units": found[0]} if found else {}


def _with_dates_across(export: Export, roles: dict[str, int], dated: list[int]) -> Layout:
    kept = ("sku", "name", "variant", "size", "colour", "category", "supplier", "price", "cost", "location")
    roles = headings.find({"cost": ("cost",), "name": ("name", "title")}, export.header) | roles
    roles = {role: at for role, at in roles.items() if role in kept}
    if roles.keys().isdisjoint(("sku", "name")):
        if dated[0] != 1 or headings.is_about_people(export.header[0]) or roles:
            raise export.refusal("it is not clear which column is the product: add --column product=HEADING")
        roles["name"] = 0
    others = set(range(len(export.header))) - {*dated, *roles.values()}
    skipped = [export.header[at] for at in sorted(others) if export.header[at].strip()]
    return Layout("dates across", "a wide table with a column for each date", roles, dated, skipped)


def _with_products_across(export: Export, roles: dict[str, int]) -> Layout:
    header, dates = export.header, [cell for cell in export.column(roles["date"]) if cell]
    others = [at for at in range(len(header)) if at not in roles.values()]
    calendar = [at for at in others if headings.is_calendar(header[at])]
    across = [
        at
        for at in others
        if at not in calendar
        and not headings.is_no_product(
            header[at], set(export.column(at)[:-1]) <= {"", "0", "1", "0.0", "1.0"}
        )
        and not export.holds(at, lambda cell: flag_of(cell) is not None and not is_number(cell))
    ]
    texts = [at for at in across if export.holds(at, lambda cell: not is_number(cell))]
    across = [at for at in across if at not in texts]
    across = [
        at for at in across if not (headings.mentions_total(header[at]) and _is_sum(export, at, across))
    ]
    finer = calendar or roles.keys() & {"time", "location"}
    repeats = len(set(dates)) < 0.9 * len(dates) and not finer
    people = (at for at, heading in enumerate(header) if headings.is_about_people(heading))
    is_takings = roles.keys() & {"order", "units"} or {"gross", "net"} <= roles.keys()
    is_takings = is_takings or any(export.holds(at, _is_name) for at in people)
    if not across or repeats or is_takings or len(texts) >= len(across):
        raise export.refusal(
            f"no column names the product: add --column product=HEADING or, if it has none, {DATED_EXPORTS}"
        )
    used = {*across, roles["date"]}
    skipped = [heading for at, heading in enumerate(header) if heading.strip() and at not in used]
    roles = {role: at for role, at in roles.items() if role in ("date", "time", "location")}
    return Layout("products across", "a wide table with a column for each product", roles, across, skipped)


def _is_sum(export: Export, at: int, across: list[int]) -> bool:
    """Whether a column adds up all the products, or a run of them on either side of it."""
    plain = [each for each in across if not headings.mentions_total(export.header[each])]
    others = [each for each in across if each != at]
    values = {each: np.nan_to_num(export.numbers(each)) for each in across}

    def matches(sums: Floats) -> bool:
        is_same = np.isclose(sums, values[at], rtol=0, atol=0.011)[(sums != 0) | (values[at] != 0)]
        return bool(is_same.size and is_same.mean() >= 0.9)

    for places in filter(None, (plain, others)):
        if matches(np.sum([values[each] for each in places], axis=0)):
            return True
        for run in ([each for each in places if each < at][::-1], [each for each in places if each > at]):
            if any(map(matches, np.cumsum([values[each] for each in run], axis=0))):
                return True
    return False


def _settle_money(export: Export, roles: dict[str, int], chosen: Mapping[str, int]) -> None:
    """Leaves at most one source of prices, and only the discounts that it does not already include."""
    for role in ("price", "net", "gross", "amount", "discount", "cost"):
        if role in roles and role not in chosen and _is_wordy(export, roles[role]):
            del roles[role]
    if "amount" in roles and "amount" not in chosen:
        if "units" not in roles:
            _settle_units_or_money(export, roles)
        elif _repeats_within_orders(export, roles):
            del roles["amount"]
    if "price" in roles and roles.keys().isdisjoint(("net", "gross", "amount", "cost")):
        roles.update(headings.find({"cost": ("cost",)}, export.header))
    if _is_after_discount(export, roles):
        roles["net"] = roles.pop("amount")
    if "price" in roles:
        roles.pop("gross", None)
    if roles.keys() & {"price", "gross", "net"}:
        roles.pop("amount", None)
    if roles.keys() & {"net", "amount"} or roles.keys().isdisjoint(("price", "gross")):
        for role in ("discount", "order_discount"):
            roles.pop(role, None)


def _is_after_discount(export: Export, roles: Mapping[str, int]) -> bool:
    """Whether a line's total is its price less its discount, be that money or a share, and nothing else."""
    if not {"price", "discount", "amount"} <= roles.keys() or roles.keys() & {"net", "order_discount"}:
        return False
    price, off, total = (abs(export.numbers(roles[role])) for role in ("price", "discount", "amount"))
    units = abs(export.numbers(roles["units"])) if "units" in roles else 1.0
    gross = price * units
    nets = np.array([gross - off, gross - off * units, gross * (1 - off), gross * (1 - off / 100)])
    fits = (abs(nets - total) <= 0.011 * units)[:, (off > 0) & (gross > 0)].any(axis=0)
    return bool(fits.size and np.mean(fits) >= 0.9)


def _holds_fractions(export: Export, at: int) -> bool:
    """Whether the whole column is below 1, and not all 0, with no sign of being money."""
    if _MONEY_HEADING.search(export.header[at]):
        return False
    header_row, found = export.top.lines[export.top.best][0], False
    with closing(export.source.blocks()) as blocks:
        for number, cells in chain.from_iterable(blocks):
            cell = cells[at] if number > header_row and at < len(cells) else ""
            if cell == "0" or not any(map(str.isdigit, cell)):
                continue
            if not _FRACTION.fullmatch(cell.strip()) or shown_as(cell):
                if any(digit in cell for digit in "123456789") and not any(map(headings.is_total, cells)):
                    return False
            else:
                found = found or bool(cell.strip("-0., "))
    return found


def _is_wordy(export: Export, at: int) -> bool:
    return export.holds(at, lambda cell: not any(map(str.isdigit, cell)) or cell[:4].isalpha())


def _settle_units_or_money(export: Export, roles: dict[str, int]) -> None:
    heading, cells = export.header[roles["amount"]].strip(), export.column(roles["amount"])
    if any(shown_as(cell) == "money" for cell in cells):
        return
    whole = all(cell.lstrip("-").removesuffix(".0").isdecimal() for cell in cells if is_number(cell))
    if whole and fold(heading) == "sales":
        roles["units"] = roles.pop("amount")
    elif "order" not in roles or (whole and fold(heading) == "amount"):
        flag = shlex.quote(heading)
        raise export.refusal(
            f"has no quantity, and {quoted(heading)} could be units or money: add --column units={flag}, or"
            f" --column amount={flag} if it is money and each line is one unit"
        )


def _repeats_within_orders(export: Export, roles: Mapping[str, int]) -> bool:
    """Whether `Total` is the order's and not the line's."""
    if "order" not in roles:
        return False
    totals = defaultdict(list)
    for order, total in zip(export.column(roles["order"]), export.column(roles["amount"]), strict=True):
        totals[order].append(total)
    longer = [each for order, each in totals.items() if order and len(each) > 1]
    return len(longer) > 1 and all(len(set(each) - {""}) == 1 for each in longer)


def _flags_for(export: Export) -> str:
    """With a column's number only where no other column could be meant."""
    places = range(len(export.header))
    dates = [at for at in places if export.holds(at, _is_written_date)]
    texts = [at for at in places if at not in dates and export.holds(at, _is_name)]
    date, product = (found[0] + 1 if len(found) == 1 else "N" for found in (dates, texts))
    return (
        f"--column date={date} --column product={product}, and --column units=N and --column price=N if it"
        " has those. Without units, each line is one unit"
    )


def _is_name(cell: str) -> bool:
    return sum(map(str.isalpha, cell)) > 2 and "@" not in cell
