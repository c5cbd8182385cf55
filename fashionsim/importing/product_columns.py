"""Which columns of a product file are read, where several could be meant or a heading names a period.

Stock is added up only over columns that are known to be locations, by a till's layout or by a flag.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from fashionsim.core.errors import quoted
from fashionsim.importing import headings
from fashionsim.importing.exports import Export
from fashionsim.importing.headings import PRODUCTS
from fashionsim.io.cells import is_date, is_number, shown_as
from fashionsim.io.tables import fold

DAYS_IN = {
    **dict.fromkeys(("hour", "hr"), 1 / 24),
    **dict.fromkeys(("calendarday", "day", "d", "tage"), 1),
    **dict.fromkeys(("businessday", "workingday", "workday"), 7 / 5),
    **dict.fromkeys(("week", "wk", "w", "wochen"), 7),
    **dict.fromkeys(("month", "mth", "mo"), 30),
    **dict.fromkeys(("year", "yr"), 365),
}
FIGURES = ("cost", "price", "daily_sales", "stock", "lead_time")
NO_COUNT = ("notstocked", "nottracked", "untracked", "unlimited", "parent", "no", "n")
_DAYS_OF = {"daily": 1, "weekly": 7, "monthly": 30, "quarterly": 91, "yearly": 365, "annual": 365}
_UNIT = "|".join(DAYS_IN)
_DURATION = re.compile(rf"(.+?)(?:in)?({_UNIT})s?")
_AVERAGE = re.compile(r"average|avg|mean|estimated|expected|typical")
_EVERY = re.compile("|".join(_DAYS_OF))
_WINDOW = re.compile(rf"(?:in|over|per)?(?:the)?(?:last|past)?(?<!\d)([1-9]\d{{0,2}})({_UNIT})s?")
_PER = re.compile(r"(?:per|a|last)?(day|week|wk|month|year)(?=(?:units|pcs|qty)?$)")
_OPTION = re.compile(r"flavou?r|material|scent|length|(?:option|attribute)\d?")
_NAMED_OPTION = re.compile(r"(?:variant)?(?:option|attribute)(\d|one|two|three)(name|values?)")
_NUMBER_LAST = re.compile(r"(name|value)(\d)$")
_IN_BRACKETS = re.compile(r"(.+?) ?\[(.+)\]")
_SHOPIFY_INVENTORY = re.compile(r"handle|title|option\d(?:name|value)|sku|hscode|coo")
_YES_OR_NO = frozenset(("yes", "no", "y", "n", "true", "false", "instock", "outofstock", "backorder"))


class _Offer(NamedTuple):
    """A column that could have a role. They sort best first."""

    is_doubtful: bool
    rank: int
    at: int
    days: float = 1
    location: str = ""


@dataclass
class ProductColumns:
    places: dict[str, int] = field(default_factory=dict)
    """By role, and under the keys of `stocks`, `options` and `option_names`, and `other price`."""
    days: dict[str, float] = field(default_factory=dict)
    """By role, the days in a duration's unit, or in the period that sales are counted over."""
    stocks: dict[str, str] = field(default_factory=dict)
    """The keys of the counts that add up, each with its location if its heading names one."""
    options: list[str] = field(default_factory=list)
    """The keys of the columns that tell a product's variants apart."""
    option_names: dict[str, str] = field(default_factory=dict)
    """For an option's key, the key of the column that says whether it is a size or a colour."""
    passed_over: dict[str, list[str]] = field(default_factory=dict)
    """By role, the headings that could have had it too."""


def choose_columns(export: Export) -> ProductColumns:
    """Raises `InputError` if a figure's heading is there twice."""
    chosen = [("sku" if role == "product" else role, at) for role, at in export.chosen() if role != "ignore"]
    locations = _shopify_locations(export)
    taken = {*locations, *(at for _, at in chosen)}
    offers, columns = _offers(export, taken), ProductColumns()
    if locations:
        offers["stock"] = [_Offer(False, 0, at, location=export.headings[at]) for at in locations]
    for role in dict(chosen):
        places = [at for each, at in chosen if each == role]
        offers[role] = [_chosen_offer(export, role, at, len(places) > 1) for at in places]
    if "handle" in offers and "type" in offers and "parent" not in offers and "category" not in dict(chosen):
        offers["category"] = offers.pop("type")  # Shopify's `Type` is the shop's own category
    for role in PRODUCTS.spellings:
        if free := [offer for offer in offers.get(role, ()) if offer.at not in columns.places.values()]:
            _take(export, columns, role, free)
    if "order_up_to" not in columns.places:  # half a rule orders nothing
        columns.places.pop("reorder_point", None)
    _add_options(export, columns)
    return columns


def sales_period(heading: str) -> tuple[int, float] | None:
    """For a heading such as `Units sold (last 30 days)`, its rank and its period's days."""
    words, averaged = _AVERAGE.subn("", fold(heading))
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
    # A daily rate comes first, and then the longest period, which has the least noise.
    ranks = [rank for role, rank in PRODUCTS.matches(words) if role == "daily_sales"]
    return (ranks[0] + (0 if days == 1 else 100_000_000 // round(days + 1)), days) if ranks else None


def is_sales_without_a_period(heading: str) -> bool:
    words = _AVERAGE.sub("", fold(heading)).removeprefix("total")
    return "daily_sales" in dict(PRODUCTS.matches(words)) and ("sold" in words or "demand" in words)


def is_count(cell: str) -> bool:
    return is_number(cell) or fold(cell) in NO_COUNT


def _meanings(heading: str) -> list[tuple[str, int, float]]:
    """Each role that a heading could have, with its rank and its days."""
    found = [(role, rank, 1.0) for role, rank in PRODUCTS.matches(heading) if role != "daily_sales"]
    if found or len(heading) > 80 or "%" in heading or headings.currency_in(heading):
        return found
    if duration := _DURATION.fullmatch(fold(heading)):
        matches = PRODUCTS.matches(duration[1])
        found = [
            (role, rank + 1, DAYS_IN[duration[2]])
            for role, rank in matches
            if role in ("lead_time", "shelf_life")
        ]
    period = None if found else sales_period(heading)
    return [("daily_sales", *period)] if period else found


def _offers(export: Export, taken: set[int]) -> dict[str, list[_Offer]]:
    offers = defaultdict[str, list[_Offer]](list)
    located = _located_headings(export)
    for at, heading in enumerate(export.headings):
        stem, location = located.get(at, (heading, ""))
        for role, rank, days in _meanings(stem) if at not in taken else ():
            is_doubtful = _is_doubtful(export, at, role)
            if is_doubtful is not None and (not location or role in ("stock", "price")):
                offers[role].append(_Offer(is_doubtful, rank, at, days, location))
    return {role: sorted(each) for role, each in offers.items()}


def _chosen_offer(export: Export, role: str, at: int, is_one_of_several: bool) -> _Offer:
    heading = export.headings[at]
    days = next((days for each, _, days in _meanings(heading) if each == role), 1)
    return _Offer(False, 0, at, days, heading if is_one_of_several else "")


def _located_headings(export: Export) -> dict[int, tuple[str, str]]:
    """The headings that name a location, each as the rest of it and that location.

    Square has `Current Quantity X`, Lightspeed `inventory_X`, and Loyverse `In stock [X]` beside `Price [X]`.
    """
    parts = {at: found for at, each in enumerate(export.headings) if (found := _IN_BRACKETS.fullmatch(each))}
    shops = {
        each[2]
        for each in parts.values()
        if fold(each[1]) == "instock" or "price" in dict(PRODUCTS.matches(each[1]))
    }
    located = {
        at: (each[1], each[2])
        for at, each in parts.items()
        if each[2] in shops and not headings.currency_in(each[2])
    }
    is_lightspeed = {"handle", "supplyprice"} <= set(map(fold, export.headings))
    for at, heading in enumerate(export.headings):
        for prefix in ("current quantity ", "inventory_")[: 1 + is_lightspeed]:
            if heading.lower().startswith(prefix) and not PRODUCTS.matches(heading):
                located[at] = "stock", heading[len(prefix) :]
    return located


def _shopify_locations(export: Export) -> list[int]:
    """Shopify's inventory export ends in a column for each location, headed only by its name."""
    keys = [fold(heading) for heading in export.header]
    fixed = next((at for at, key in enumerate(keys) if not _SHOPIFY_INVENTORY.fullmatch(key)), len(keys))
    if (
        keys[:1] != ["handle"]
        or "sku" not in keys[:fixed]
        or {"coo", "option3value"}.isdisjoint(keys[:fixed])
    ):
        return []
    rest = range(fixed, len(export.headings))
    has_figures = any(dict(PRODUCTS.matches(export.headings[at])).keys() & {"price", "cost"} for at in rest)
    if has_figures or not all(is_count(cell) for at in rest for cell in export.column(at) if cell):
        return []
    return [at for at in rest if export.headings[at]]


def _is_doubtful(export: Export, at: int, role: str) -> bool | None:
    """Whether a column's cells are unlike those of its role. None if they rule the role out."""
    heading = export.headings[at]
    written = [cell for cell in export.column(at) if cell and cell != heading]
    if fold(heading) == "enddate" and "startdate" in map(fold, export.headings):
        return None  # the term of an offer, or of a listing that renews itself
    if role in ("date", "due", "launched", "ends"):
        # A spreadsheet's day number is refused later, which is better than losing the date.
        return (
            False
            if export.holds(at, lambda cell: is_date(cell) or (is_number(cell) and len(cell) > 4))
            else None
        )
    if role not in FIGURES:
        return role in ("name", "sku") and not written
    is_doubtful = not any(map(str.isdigit, "".join(written)))
    if role == "stock":
        values = {cell.lower().replace(" ", "") for cell in written}
        if (values and values <= _YES_OR_NO) or (heading.endswith("?") and values <= _YES_OR_NO | {"0", "1"}):
            return None
        if written and is_doubtful and not export.holds(at, is_count):
            return None
        is_doubtful |= values <= {"0", "1", "0.0", "1.0"} and fold(heading) in ("instock", "available")
    return is_doubtful or (role in ("stock", "daily_sales") and any(map(shown_as, written)))


def _take(export: Export, columns: ProductColumns, role: str, offers: list[_Offer]) -> None:
    located = [offer for offer in offers if offer.location and role == "stock"]
    best, *rest = read = located or offers[:1]
    others = [offer.at for offer in offers if offer not in read]
    if role in FIGURES and (
        twins := [at for at in others if fold(export.headings[at]) == fold(export.headings[best.at])]
    ):
        raise export.refusal(
            f"the column {quoted(export.headings[best.at])} is there twice, as columns {best.at + 1} and"
            f" {twins[0] + 1}: remove one, or add --column {role}={best.at + 1}"
        )
    columns.places[role], columns.days[role] = best.at, best.days
    columns.passed_over[role] = [export.headings[at] for at in others]
    if role == "stock":
        columns.places |= {f"stock {offer.at}": offer.at for offer in rest}
        columns.stocks = {"stock": best.location} | {f"stock {offer.at}": offer.location for offer in rest}
    elif role == "price" and others:
        columns.places["other price"] = others[0]


def _add_options(export: Export, columns: ProductColumns) -> None:
    """In the order in which a sales export puts them into a product's name."""
    named = {
        at: found
        for at, each in enumerate(export.headings)
        if (found := _NAMED_OPTION.fullmatch(_NUMBER_LAST.sub(r"\2\1", fold(each))))
    }
    numbered = {f"option {each[1]}": at for at, each in named.items() if each[2] != "name"}
    names = {f"option {each[1]}": at for at, each in named.items() if each[2] == "name"}
    others = {
        f"other option {at}": at for at, each in enumerate(export.headings) if _OPTION.fullmatch(fold(each))
    }
    columns.option_names = {key: f"{key} name" for key in numbered if key in names}
    columns.places |= numbered | others | {name: names[key] for key, name in columns.option_names.items()}
    columns.options = [
        key for key in ("variant", *numbered, "size", "colour", *others) if key in columns.places
    ]
