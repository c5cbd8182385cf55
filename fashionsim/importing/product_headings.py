"""Which columns of a product list are read, and what their headings mean."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from fashionsim.core.errors import InputError, quoted
from fashionsim.core.wording import listed
from fashionsim.io.cells import shown_as
from fashionsim.io.sheets import MAX_COLUMNS, Sheet
from fashionsim.io.tables import fold

# -- What a heading means. One that says anything more than is understood here means nothing.


DAYS_IN = {
    **dict.fromkeys(("hour", "hr"), 1 / 24),
    **dict.fromkeys(("calendarday", "day", "d"), 1),
    **dict.fromkeys(("businessday", "workingday", "workday"), 7 / 5),
    **dict.fromkeys(("week", "wk", "w"), 7),
    **dict.fromkeys(("month", "mth", "mo"), 30),
    **dict.fromkeys(("year", "yr"), 365),
}
_DAYS_OF = {"daily": 1, "weekly": 7, "monthly": 30, "quarterly": 91, "yearly": 365, "annual": 365}


def _spellings(text: str) -> list[str]:
    return [fold(each) for each in text.split(",")]


# Each best first. A sale's price ranks below the regular one, which lasts, and above a list price.
_SPELLINGS = {
    "name": _spellings(
        "name, product, product name, item, item name, title, product title, item title, article, sku,"
        "variant sku, item description, product description, description, item code, product code"
    ),
    "cost": _spellings(
        "cost, unit cost, cost price, cost per item, buying price, purchase price, default unit cost,"
        "variant cost, item cost, product cost, purchase cost, buy price, supplier cost, supplier price,"
        "supply price, wholesale cost, landed cost, cost of goods, average cost, avg cost, standard cost"
    ),
    "price": _spellings(
        "price, selling price, retail price, regular price, variant price, sell price, sales price,"
        "normal price, full price, item price, product price, default price, retail, sale price, unit price,"
        "special price, offer price, discounted price, list price, mrp, rrp, msrp"
    ),
    "daily sales": _spellings(
        "units sold, unit sales, sales units, sold units, quantity sold, qty sold, sold qty, sales qty,"
        "sales quantity, items sold, units, sold, demand, sales, sales velocity, sales rate, quantity, qty"
    ),
    "stock": _spellings(
        "stock, on hand, stock on hand, quantity on hand, qty on hand, on hand quantity, on hand qty,"
        "current stock, opening stock, stock level, units in stock, quantity in stock, qty in stock,"
        "stock quantity, stock qty, stock count, inventory quantity, inventory qty, variant inventory qty,"
        "inventory on hand, inventory level, inventory count, current inventory, current quantity,"
        "on hand current, closing stock, available stock, available quantity, quantity available,"
        "qty available, in stock, inventory, available, quantity, qty"
    ),
    "lead time": _spellings(
        "lead time, lead, supplier lead time, vendor lead time, supplier lead, restock time,"
        "replenishment time, reorder lead time, average lead time, avg lead time"
    ),
    "elasticity": _spellings("elasticity, price elasticity, price elasticity of demand"),
}
MAIN = ("name", "cost", "price", "daily sales", "stock", "lead time")
LABELS = {
    "sku": _spellings("sku, variant sku, item code, product code, stock code, item number, code, barcode"),
    "id": _spellings("id"),
    "handle": _spellings("handle, url handle"),
    "parent": _spellings("parent, parent sku"),
    "type": _spellings("type, product type, parentage"),
}
"""Columns that only tell rows apart."""
_OPTION = re.compile(
    r"size|colou?r|style|flavou?r|material|scent|length|(?:variant|variation)(?:name|title)?"
    r"|(?:option|attribute)\d?(?:values?)?|(?:option|attribute)value\d"
)

_CODES = "usd|eur|gbp|inr|rs|cad|aud|nzd|jpy|cny|chf|sek|nok|dkk|pln|brl|mxn|zar|aed|sgd|krw|rub"
_SIGN = re.compile(rf"[₹₨$€£¥]|(?<![a-z])(?:{_CODES})(?![a-z])", re.IGNORECASE)
_SIGNS = {"usd": "$", "cad": "$", "aud": "$", "nzd": "$", "sgd": "$", "mxn": "$", "eur": "€", "gbp": "£"}
_SIGNS |= {"inr": "₹", "rs": "₹", "₨": "₹", "jpy": "¥", "cny": "¥"}
_UNIT = "|".join(DAYS_IN)
_OF_ONE = re.compile(
    rf"(?:in)?(?:{_CODES})|per(?:unit|item|piece)|each|(?:ex|exc|excl|inc|incl)(?:uding|luding)?(?:vat|tax|gst)"
)
_COUNTED = re.compile(r"(?:in)?(?:units|pcs|pieces|items|qty)")
_LEAD_UNIT = re.compile(rf"(?:in)?({_UNIT})s?")
_AVERAGE = re.compile(r"average|avg|mean|estimated|expected|typical")
_EVERY = re.compile("|".join(_DAYS_OF))
_WINDOW = re.compile(rf"(?:in|over|per)?(?:the)?(?:last|past)?(?<!\d)([1-9]\d{{0,2}})({_UNIT})s?")
_PER = re.compile(r"(?:per|a|last)?(day|week|wk|month|year)(?=(?:units|pcs|qty)?$)")
# Square has one of these for each of a shop's locations.
_AT_A_LOCATION = re.compile(r"currentquantity.+")
_LONGEST = 80


class Meaning(NamedTuple):
    column: str
    rank: int
    """Of several headings for one column, the lowest is read."""
    days: float = 1
    """In a lead time's unit, or in the period that sales are counted over."""
    one_location: bool = False


def meaning_of(heading: str) -> Meaning | None:
    if len(heading) > _LONGEST or "%" in heading:
        return None
    words = fold(heading)
    if found := _among("name", words) or _among("elasticity", words):
        return found
    if found := _among("cost", words, _OF_ONE) or _among("price", words, _OF_ONE):
        return found
    if currency_in(heading):
        return None
    if _AT_A_LOCATION.fullmatch(words):
        return Meaning("stock", _SPELLINGS["stock"].index("currentquantity") + 1, one_location=True)
    return _among("stock", words, _COUNTED) or _lead_time(words) or _sales(words)


def is_option(heading: str) -> bool:
    return bool(_OPTION.fullmatch(fold(heading)))


def currency_in(text: str) -> str | None:
    """Its sign, or its code where it has no sign."""
    found = _SIGN.search(text)
    return _SIGNS.get(found[0].lower(), found[0].upper()) if found else None


def is_sales_without_a_period(heading: str) -> bool:
    words = _AVERAGE.sub("", fold(heading)).removeprefix("total")
    return _among("daily sales", words, _COUNTED) is not None and ("sold" in words or "demand" in words)


def is_sales_in_money(heading: str) -> bool:
    words = re.sub(r"value|amount", "", fold(_SIGN.sub("", heading))).replace("revenue", "sales")
    return _sales(words) is not None


def is_misspelt(heading: str, column: str) -> bool:
    """Only slips of the fingers: headings that merely look alike, as `COO` and `cost`, mean other things."""
    words = fold(heading)
    for right in _SPELLINGS[column] if column != "daily sales" else ("dailysales", "salesperday"):
        swaps = (right[:at] + right[at + 1] + right[at] + right[at + 2 :] for at in range(1, len(right) - 1))
        drops = (right[:at] + right[at + 1 :] for at in range(1, len(right)) if len(right) > 7)
        doubles = (right[: at + 1] + right[at:] for at in range(len(right)))
        if words != right and words in {*swaps, *drops, *doubles}:
            return True
    return False


def _among(column: str, words: str, ending: re.Pattern[str] | None = None) -> Meaning | None:
    for rank, spelling in enumerate(_SPELLINGS[column]):
        if words.startswith(spelling):
            rest = words.removeprefix(spelling)
            if not (ending.sub("", rest) if ending else rest):
                return Meaning(column, 2 * rank + bool(rest))
    return None


def _lead_time(words: str) -> Meaning | None:
    for rank, spelling in enumerate(_SPELLINGS["lead time"]):
        if words == spelling:
            return Meaning("lead time", 2 * rank)
        if words.startswith(spelling) and (unit := _LEAD_UNIT.fullmatch(words.removeprefix(spelling))):
            return Meaning("lead time", 2 * rank + 1, DAYS_IN[unit[1]])
    return None


def _sales(words: str) -> Meaning | None:
    words, averaged = _AVERAGE.subn("", words)
    days: float
    if period := _EVERY.search(words) or _PER.search(_WINDOW.sub("", words)):
        # In "daily sales, last 30 days" the 30 days are only where the rate was measured.
        days = _DAYS_OF.get(period[0]) or DAYS_IN[period[1]]
        words = _WINDOW.sub("", words).replace(period[0], "", 1)
    elif (window := _WINDOW.search(words)) and not averaged:
        days = int(window[1]) * DAYS_IN[window[2]]
        words = words.replace(window[0], "", 1).removeprefix("total")
    else:
        return None
    found = _among("daily sales", words, _COUNTED)
    # A daily rate comes first, and then the longest period, which has the least noise.
    return found and found._replace(
        rank=found.rank + (0 if days == 1 else 100_000_000 // round(days + 1)), days=days
    )


# -- Which of a list's columns are read, where several could be meant or none is.


_REQUIRED = {
    "name": "each product's name",
    "cost": "what one unit costs the shop",
    "price": "what one unit sells for",
    "daily sales": "the units sold a day",
}
_DIGIT = re.compile(r"\d")
_FLAGS = frozenset(("yes", "no", "y", "n", "true", "false", "instock", "outofstock", "backorder"))


@dataclass
class Columns:
    positions: dict[str, int] = field(default_factory=dict)
    days: dict[str, float] = field(default_factory=dict)
    """In the unit of the lead time, and in the period of the sales."""
    locations: list[str] = field(default_factory=list)
    """The keys of `positions` whose stocks add up."""
    options: list[str] = field(default_factory=list)
    """Those that hold a size, a colour or the like."""
    notes: list[str] = field(default_factory=list)


def header_score(cells: list[str]) -> int:
    return len({found.column for cell in cells if (found := meaning_of(cell)) and found.column in MAIN})


def choose_columns(sheet: Sheet) -> Columns:
    """Raises `InputError` if one is missing or given twice."""
    line, header = sheet.lines[sheet.best]
    header = [" ".join(heading.split()) for heading in header[:MAX_COLUMNS]]
    offers = _offers(sheet, header)
    if not offers:
        raise InputError(f"{sheet.name}: no header row was found; it should name {', '.join(_REQUIRED)}")
    faults = [_missing(column, header) for column in _REQUIRED if column not in offers]
    chosen = Columns()
    for column, ((meaning, at), *others) in offers.items():
        chosen.positions[column], chosen.days[column] = at, meaning.days
        twins = [place for _, place in others if fold(header[place]) == fold(header[at])]
        if twins:
            faults.append(f"column {column} is there twice, as columns {at + 1} and {twins[0] + 1}")
        if column == "stock":
            places = [place for each, place in others if each.one_location and meaning.one_location]
            chosen.positions |= {f"stock {place}": place for place in places}
            chosen.locations = ["stock", *(f"stock {place}" for place in places)]
        elif column == "price" and others:
            chosen.positions["other price"] = others[0][1]
    if faults:
        raise InputError(*(f"{sheet.name}, row {line}: {fault}" for fault in faults))
    chosen.notes = _notes(chosen, header, offers)
    _add_labels(chosen, header)
    return chosen


def _offers(sheet: Sheet, header: list[str]) -> dict[str, list[tuple[Meaning, int]]]:
    """For each column, the headings that could be it, best first, each with its place."""
    offers = defaultdict(list)
    for at, heading in enumerate(header):
        if not (meaning := meaning_of(heading)):
            continue
        body = (cells[at] for _, cells in sheet.lines[sheet.best + 1 :] if at < len(cells))
        written = [cell for cell in body if cell.strip() and cell != sheet.lines[sheet.best][1][at]]
        doubtful = not (written if meaning.column == "name" else any(map(_DIGIT.search, written)))
        if meaning.column == "stock":
            values = {cell.strip().lower().replace(" ", "") for cell in written}
            is_bits = values <= {"0", "1", "0.0", "1.0"}
            if (values and values <= _FLAGS) or (heading.endswith("?") and values <= _FLAGS | {"0", "1"}):
                continue
            doubtful |= is_bits and fold(heading) in ("instock", "available")
        if meaning.column in ("stock", "daily sales"):
            doubtful |= any(map(shown_as, written))
        offers[meaning.column].append((doubtful, meaning.rank, at, meaning))
    return {column: [(meaning, at) for *_, at, meaning in sorted(each)] for column, each in offers.items()}


def _missing(column: str, header: list[str]) -> str:
    fault = f"column {column} is missing"
    for heading in header:
        if not meaning_of(heading) and is_misspelt(heading, column):
            return f"{fault} (is it {quoted(heading)}?)"
    fault += f": add one with {_REQUIRED[column]}"
    if column != "daily sales":
        return fault
    for heading in header:
        if is_sales_in_money(heading):
            return f"{fault}, since {quoted(heading)} is money"
        if is_sales_without_a_period(heading):
            return f"{fault}, or put the period in the heading {quoted(heading)}, such as 'last 30 days'"
    return f"{fault}, or give this file as --products to `fashionsim new --sales` with an export of orders"


def _notes(chosen: Columns, header: list[str], offers: dict[str, list[tuple[Meaning, int]]]) -> list[str]:
    notes = []
    for column in MAIN:
        if column not in offers:
            notes.append(f"no column is headed {column!r}: if one holds it, rename it and start again")
            continue
        read = [
            header[chosen.positions[key]] for key in (chosen.locations if column == "stock" else [column])
        ]
        rivals = [header[at] for _, at in offers[column] if header[at] not in read and column != "name"]
        days = chosen.days[column]
        if fold(read[0]) != fold(column) or rivals:
            notes.append(
                f"{column}: from {'the sum of ' * (len(read) > 1)}{listed(read)}"
                + (f" {'times' if column == 'lead time' else 'over'} {days:.4g} days" if days != 1 else "")
                + (f", not {listed(rivals)}" if rivals else "")
            )
    return notes


def _add_labels(chosen: Columns, header: list[str]) -> None:
    folded = [fold(heading) for heading in header]
    for label, spellings in LABELS.items():
        if present := [spelling for spelling in spellings if spelling in folded]:
            chosen.positions[label] = folded.index(present[0])
    options = {f"option {at}": at for at, heading in enumerate(header) if is_option(heading)}
    chosen.positions |= options
    chosen.options = list(options)
