"""What kind of sales export a file is, and which of its columns holds what."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

import numpy as np

from fashionsim.core.errors import quoted
from fashionsim.history.scenario import Floats
from fashionsim.importing import headings, vocabulary
from fashionsim.importing.exports import Export, dates_across, is_written_date
from fashionsim.importing.headings import MONEY_ROLES, SALES, Headings
from fashionsim.io.cells import DateOrder, is_date, is_number, shown_as
from fashionsim.io.tables import flag_of, fold

DATED_EXPORTS = (
    "export the lines of your orders instead (Shopify: Orders, Export. Square: Reports, Item Sales, Export,"
    " Detail CSV. Etsy: Order Items. Amazon: All Orders. Loyverse: Receipts by item)"
)
LINE_TOTALS = ("net", "gross", "amount", "subtotal", "total")
_PLAIN_LINES = "a list of lines"
_FAMILY_IDS = ("productid", "itemid", "itemnumber", "listingid")
"""All of a product's variants share these."""
_ITEM_LIST = re.compile(r"[\d.]+ ?[x×] \D", re.IGNORECASE)
_BARE = Headings(name="name, title", order="no, nr, number, ref")
"""Headings that have these roles only where the cells bear it out."""


@dataclass
class Layout:
    shape: Literal["lines", "products across", "dates across"]
    title: str
    roles: dict[str, int]
    """Each role's place. A further status or type that a flag names is keyed `status 7`, with its place."""
    chosen: Mapping[str, int] = field(default_factory=dict)
    """Those of the roles that flags gave."""
    across: list[int] = field(default_factory=list)
    """The columns of a wide table that hold units."""
    skipped: list[str] = field(default_factory=list)
    """The headings of a wide table that are not products."""
    date_order: DateOrder | None = None
    """The order of day and month, should neither a flag nor the dates show it."""

    @property
    def is_dialect(self) -> bool:
        return self.shape == "lines" and self.title != _PLAIN_LINES


def layout_of(export: Export) -> Layout:
    """Raises `InputError` if the file is not dated sales, or cannot be read without more of `--column`."""
    chosen = _chosen(export)
    if not export.has_header:
        if "date" not in chosen or chosen.keys().isdisjoint(("sku", "name")):
            raise export.refusal(f"has no header row, so number its columns from 1: {_flags_for(export)}")
        return Layout("lines", _PLAIN_LINES, dict(chosen), chosen)
    dialect = headings.dialect_of(export.headings)
    table = SALES.updated(dialect.roles) if dialect else SALES
    if "sku" in chosen and chosen["sku"] == table.find(export.headings).get("name") and "name" not in chosen:
        chosen["name"] = chosen.pop("sku")  # so that its variants are still told apart
        table = table.updated({"sku": "", "listing": ""})
    roles = (
        table.find(["" if at in chosen.values() else each for at, each in enumerate(export.headings)])
        | chosen
    )
    if (dated := dates_across(export.header)) and "date" not in chosen:
        return _with_dates_across(export, roles, dated)
    if "date" not in chosen:
        roles["date"] = _date_column(export, roles.get("date"))
    if "name" not in roles:
        roles |= _bare_name(export, roles)
    if roles.keys().isdisjoint(("sku", "name")):
        return _with_products_across(export, roles)
    export.widen_sample()
    if "sku" in roles and "sku" not in chosen and "name" in roles:
        heading = fold(export.headings[roles["sku"]])
        if heading == "listingid" or (heading in _FAMILY_IDS and "variant" in roles):
            roles["listing"] = roles.pop("sku")
    if "order" not in roles:
        roles |= _bare_order(export, roles)
    if "units" not in roles:
        roles |= _worded_units(export, roles)
    if (
        "units" not in roles
        and chosen.keys().isdisjoint(("sku", "name"))
        and _has_whole_orders(export, roles)
    ):
        raise export.refusal(f"has a row for each order, and not for each product in it: {DATED_EXPORTS}")
    roles = {role: at for role, at in roles.items() if role in chosen or _fits_role(export, roles, role)}
    if "units" not in roles and roles.keys().isdisjoint(("net", "gross")):
        _decide_units_or_money(export, roles, chosen)
    if dialect:
        return Layout("lines", dialect.title, roles, chosen, date_order=dialect.date_order)
    return Layout("lines", _PLAIN_LINES, roles | _worded_discount(export, roles), chosen)


def whole_number_columns(export: Export, roles: Mapping[str, int]) -> list[str]:
    """The unread headings under which a quantity could stand."""
    return [
        heading.strip()
        for at, heading in enumerate(export.headings)
        if heading
        and at not in roles.values()
        and not (vocabulary.is_calendar(heading) or vocabulary.is_about_people(heading))
        and export.holds(at, lambda cell: bool(re.fullmatch(r"-?\d{1,6}(?:[.,]0+)?", cell)))
    ]


def _chosen(export: Export) -> dict[str, int]:
    chosen: dict[str, int] = {}
    for role, at in export.chosen():
        key = "sku" if role == "product" else f"{role} {at}" if role in ("status", "type") else role
        if at in chosen.values() and chosen.get(key) != at:
            raise export.refusal(f"--column: column {at + 1} is given two roles")
        if role != "ignore":
            chosen[key] = at
    return chosen


def _fits_role(export: Export, roles: Mapping[str, int], role: str) -> bool:
    """Whether a column's cells, and the other columns, bear out the role that its heading suggests."""
    at = roles[role]
    if role in (*MONEY_ROLES, "returned") and export.holds(at, _is_words):
        return False
    if role in ("base_units", "unit_size"):  # with no unit of measure, `Stock qty` is what is left
        return (
            "unit" in roles
            and export.holds(at, is_number)
            and (role == "unit_size" or _scales(export, roles))
        )
    if role in ("unit", "refunded"):
        return not export.holds(at, is_number)
    if role == "type" and " " not in export.headings[at] and len(export.headings[at]) <= 4:
        return any(map(vocabulary.is_transaction_type, set(export.column(at))))
    return True


def _scales(export: Export, roles: Mapping[str, int]) -> bool:
    """Whether `base_units` is a fixed multiple of the quantity for each product and unit of measure."""
    if "units" not in roles:
        return False
    keys = zip(
        *(export.column(roles[role]) for role in ("sku", "name", "unit") if role in roles), strict=True
    )
    figures = zip(keys, export.numbers(roles["base_units"]), export.numbers(roles["units"]), strict=True)
    ratios = {(key, round(base / units, 3)) for key, base, units in figures if abs(base * units) > 0}
    return len(ratios) <= 1.2 * len({key for key, _ in ratios})


def _date_column(export: Export, named: int | None) -> int:
    if named is not None and (export.holds(named, is_date) or len(export.top.lines) == export.top.best + 1):
        return named
    dated = [at for at in range(len(export.headings)) if export.holds(at, is_written_date)]
    plain = [at for at in dated if vocabulary.is_calendar(export.header[at]) or at == 0]
    if len(plain) == 1 and not vocabulary.is_about_people(export.header[plain[0]]):
        return plain[0]
    if named is not None and fold(export.header[named]) not in ("day", "week"):
        return named  # each of its cells will be reported
    if dated:
        flags = " or ".join(
            export.flag("date", at) for at in dated if not vocabulary.is_about_people(export.header[at])
        )
        raise export.refusal(
            f"it is not clear which column is the date of sale: add {flags or '--column date=HEADING'}"
        )
    raise export.refusal(
        f"has no dates. If it lists products, give it to --products. If it has totals, {DATED_EXPORTS}"
    )


def _bare_name(export: Export, roles: Mapping[str, int]) -> dict[str, int]:
    """A bare `Name` is the product's if it goes with a variant or SKU, or if nothing is about people."""
    at = _BARE.find(export.headings).get("name")
    if at is None or at in roles.values():
        return {}
    if roles.get("variant") == at + 1:
        return {"name": at}
    if "sku" in roles and export.values(roles["sku"]):
        skus, names = export.column(roles["sku"]), export.column(at)
        pairs = len(set(zip(skus, names, strict=True)))
        return {"name": at} if 1 < len(set(skus)) == len(set(names)) == pairs <= len(skus) / 2 else {}
    return (
        {"name": at} if "units" in roles and not any(map(vocabulary.is_about_people, export.header)) else {}
    )


def _bare_order(export: Export, roles: Mapping[str, int]) -> dict[str, int]:
    """A bare `No.` is the order's if some rows share it, and those always stand together on one date."""
    at = _BARE.find(export.headings).get("order")
    if at is None or at in roles.values():
        return {}
    numbers = export.column(at)
    runs = len([*groupby(zip(numbers, export.column(roles["date"]), strict=True))])
    return {"order": at} if len(numbers) > runs and runs <= 1.1 * len(set(numbers)) else {}


def _worded_units(export: Export, roles: Mapping[str, int]) -> dict[str, int]:
    """A quantity under a heading such as `No. of units`. Missing it would count each line as one unit."""
    found = [
        at
        for at, heading in enumerate(export.headings)
        if at not in roles.values() and vocabulary.is_about_units(heading) and export.holds(at, is_number)
    ]
    if len(found) > 1:
        flags = " or ".join(export.flag("units", at) for at in found)
        raise export.refusal(f"it is not clear which column is the quantity sold: add {flags}")
    return {"units": found[0]} if found else {}


def _worded_discount(export: Export, roles: Mapping[str, int]) -> dict[str, int]:
    """A discount under a heading such as `Promo Discount`, where no total would show that it was missed."""
    if "price" not in roles or roles.keys() & {*LINE_TOTALS, "discount", "order_discount"}:
        return {}
    found = [
        at
        for at, heading in enumerate(export.headings)
        if vocabulary.is_about_discounts(heading)
        and at not in roles.values()
        and export.holds(at, lambda cell: is_number(cell.removesuffix("%")))
    ]
    is_plain = fold(export.headings[roles["price"]]).removeprefix("unit") == "price"
    return {"discount": found[0]} if is_plain and len(found) == 1 else {}


def _with_dates_across(export: Export, roles: dict[str, int], dated: list[int]) -> Layout:
    kept = ("sku", "name", "variant", "size", "colour", "category", "supplier", "price", "cost", "location")
    roles = _BARE.find(export.headings) | roles
    roles = {role: at for role, at in roles.items() if role in kept}
    if roles.keys().isdisjoint(("sku", "name")):
        if dated[0] != 1 or vocabulary.is_about_people(export.header[0]) or roles:
            raise export.refusal("it is not clear which column is the product: add --column product=HEADING")
        roles["name"] = 0
    others = set(range(len(export.header))) - {*dated, *roles.values()}
    skipped = [export.header[at] for at in sorted(others) if export.header[at].strip()]
    return Layout("dates across", "a wide table with a column for each date", roles, {}, dated, skipped)


def _with_products_across(export: Export, roles: dict[str, int]) -> Layout:
    header, dates = export.header, [cell for cell in export.column(roles["date"]) if cell]
    ignored = {at for role, at in export.chosen() if role == "ignore"}
    others = [at for at in range(len(header)) if at not in roles.values() and at not in ignored]
    calendar = [at for at in others if vocabulary.is_calendar(header[at])]
    across = [
        at
        for at in others
        if at not in calendar
        and not vocabulary.is_no_product(
            header[at], set(export.column(at)[:-1]) <= {"", "0", "1", "0.0", "1.0"}
        )
        and not export.holds(at, lambda cell: flag_of(cell) is not None and not is_number(cell))
    ]
    texts = [at for at in across if export.holds(at, lambda cell: not is_number(cell))]
    across = [at for at in across if at not in texts]
    across = [
        at for at in across if not (vocabulary.mentions_total(header[at]) and _is_sum(export, at, across))
    ]
    hours = [at for at in calendar if {"hour", "time"} & {*vocabulary.words_of(header[at])}]
    finer = hours or roles.keys() & {"time", "location"}
    repeats = len(set(dates)) < 0.9 * len(dates) and not finer
    people = (at for at, heading in enumerate(header) if vocabulary.is_about_people(heading))
    is_takings = roles.keys() & {"order", "units"} or {"gross", "net"} <= roles.keys()
    is_takings = is_takings or any(export.holds(at, _is_name) for at in people)
    if not across or repeats or is_takings or len(texts) >= len(across):
        raise export.refusal(
            "no column names the product: add --column product=HEADING, with --column units=HEADING and"
            " --column price=HEADING (for one unit) or amount=HEADING (for the line). If it has none,"
            f" {DATED_EXPORTS}"
        )
    used = {*across, roles["date"]}
    skipped = [heading for at, heading in enumerate(header) if heading.strip() and at not in used]
    roles = {role: at for role, at in roles.items() if role in ("date", "time", "location")}
    return Layout(
        "products across", "a wide table with a column for each product", roles, {}, across, skipped
    )


def _is_sum(export: Export, at: int, across: list[int]) -> bool:
    """Whether a column adds up all the products, or a run of them on either side of it."""
    plain = [each for each in across if not vocabulary.mentions_total(export.header[each])]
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


def _has_whole_orders(export: Export, roles: Mapping[str, int]) -> bool:
    """Whether a row counts its items, or lists them as in `2 x Tea, 1 x Bun`."""
    is_listed = "name" in roles and export.holds(roles["name"], lambda cell: bool(_ITEM_LIST.match(cell)))
    return "order" in roles and (is_listed or "numberofitems" in map(fold, export.headings))


def _is_words(cell: str) -> bool:
    return not is_number(cell) and (not any(map(str.isdigit, cell)) or cell[:4].isalpha())


def _decide_units_or_money(export: Export, roles: dict[str, int], chosen: Mapping[str, int]) -> None:
    """In a file with no quantity, a lone `Sales` or `Amount` may be one."""
    role = next((role for role in LINE_TOTALS if role in roles), None)
    if role is None or role in chosen:
        return
    at = roles[role]
    heading, cells = export.headings[at], export.column(at)
    if any(shown_as(cell) == "money" for cell in cells):
        return
    whole = all(cell.lstrip("-").removesuffix(".0").isdecimal() for cell in cells if is_number(cell))
    if whole and fold(heading) == "sales":
        roles["units"] = roles.pop(role)
    elif "order" not in roles or (whole and fold(heading) == "amount"):
        raise export.refusal(
            f"has no quantity, and {quoted(heading)} could be units or money: add {export.flag('units', at)},"
            f" or {export.flag('amount', at)} if it is money and each line is one unit"
        )


def _flags_for(export: Export) -> str:
    """The flags for a file with no header. A number is filled in where no other column could be meant."""
    places = range(len(export.header))
    dates = [at for at in places if export.holds(at, is_written_date)]
    texts = [at for at in places if at not in dates and export.holds(at, _is_name)]
    date, product = (found[0] + 1 if len(found) == 1 else "N" for found in (dates, texts))
    return (
        f"--column date={date} --column product={product}, and --column units=N and --column price=N (for one"
        " unit) or amount=N (for the line) if it has those. Without units, each line is one unit"
    )


def _is_name(cell: str) -> bool:
    return sum(map(str.isalpha, cell)) > 2 and "@" not in cell
