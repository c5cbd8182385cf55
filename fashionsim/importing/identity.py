"""Which lines are of the same product, however they name it.

A label is one way in which lines name what they sold. Labels become products by these rules:

- A SKU is one product, whatever its case or leading zeros. One SKU on plainly different goods is several.
- Lines with no SKU go by their name, and join the one product with a SKU that has that name.
- A listing's id joins the titles that the listing has had.
- SKUs of one name or listing are one product if each stopped selling when the next began.
- Two products that a shop's folder already has are never joined.
"""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from fashionsim.core.errors import InputError, quoted
from fashionsim.core.wording import and_more, listed
from fashionsim.history import limits
from fashionsim.history.scenario import Floats, Ints
from fashionsim.importing import vocabulary
from fashionsim.importing.request import Findings, some_products
from fashionsim.importing.vocabulary import LineKind
from fashionsim.io.streams import Rows
from fashionsim.io.tables import TableRow, fold, is_nothing

_OPTIONS = ("variant", "size", "colour")
_ROLES = ("sku", "name", "listing", *_OPTIONS, "category", "supplier", "unit")
_CACHE_SIZE = 250_000
_ROUNDED_CODE = re.compile(r"\d[.,]\d+E\+\d\d")
_PLACEHOLDER = re.compile(r"[\W_]*|no ?sku|tb[ad]|unknown|undefined|nil|nan|x{3,}", re.IGNORECASE)
_CATCH_ALL = re.compile(
    r"0+|9{3,}|misc\w*|custom|other|general|generic|various|default|sku|divers\w*|sonstig\w*"
)
_SINGLE_UNITS = ("each", "ea", "pc", "piece", "no", "unit", "item", "stk", "stück", "st")
_MAX_COMPARED = 50
_RENAMING_CHANCE = 0.01
"""SKUs count as renamed if products on sale together would sell in turn with less chance than this."""


class Label(NamedTuple):
    sku: str
    name: str
    """With its variant."""
    listing: str = ""
    """The listing's id, with its variant."""
    unit: str = ""
    category: str = ""
    supplier: str = ""
    voided: bool = False

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """The parts of the label that the manifest keeps."""
        return self.sku, self.name, self.listing, self.unit


class Usage(NamedTuple):
    """What the lines of a label, or of several, add up to. Days are `date.toordinal()`."""

    lines: int = 0
    first_day: int = 0
    last_day: int = 0
    price: float | None = None
    """The mean of the prices above 0."""
    is_free: bool = False
    """Whether every line has a price of 0."""

    def joined(self, other: "Usage") -> "Usage":
        if not self.lines or not other.lines:
            return self if self.lines else other
        days = min(self.first_day, other.first_day), max(self.last_day, other.last_day)
        larger, smaller = (self, other) if self.lines >= other.lines else (other, self)
        return Usage(self.lines + other.lines, *days, larger.price or smaller.price)

    def overlaps(self, other: "Usage") -> bool:
        return self.first_day < other.last_day and other.first_day < self.last_day

    def price_ratio(self, other: "Usage") -> float:
        return max(self.price / other.price, other.price / self.price) if self.price and other.price else 1


class Known(NamedTuple):
    """A product that the shop's folder has or has had."""

    labels: Sequence[Label]
    usage: Usage


@dataclass
class Products:
    """The products, in the order of their ids, and for each label its product, kind of line and unit size."""

    ids: list[str]
    usual: list[Label]
    """Each product's most common label."""
    labels: list[list[Label]]
    """Each product's labels, newest first."""
    product_of: Ints
    kind_of: Ints
    size_of: Floats


@dataclass(eq=False)
class _Group:
    """Labels that are one product so far. The first is the most used."""

    members: list[tuple[Label, Usage, int]] = field(default_factory=list)
    """Each with its number, which is -1 for a label of a known product."""
    usage: Usage = Usage()  # noqa: RUF009 (it is immutable)
    known: str = ""
    has_sku: bool = False
    shares_sku: bool = False

    @property
    def name(self) -> str:
        return next((label.name for label, *_ in self.members if label.name), "")

    def absorb(self, other: "_Group") -> None:
        self.members += other.members
        self.usage, self.known = self.usage.joined(other.usage), self.known or other.known
        self.has_sku, self.shares_sku = self.has_sku or other.has_sku, self.shares_sku or other.shares_sku
        other.members = []


class Labels:
    """Numbers the labels of the lines as they are read."""

    def __init__(self) -> None:
        self.numbers: dict[Label, int] = {}
        self._by_cells: dict[tuple[str, ...], int] = {}
        self._roles: list[str] = []

    def number(self, label: Label) -> int:
        if len(self.numbers) > 10 * limits.MAX_PRODUCTS:
            raise too_many_products()
        return self.numbers.setdefault(label, len(self.numbers))

    def names(self) -> list[str]:
        return [label.name or label.sku for label in reversed(self.numbers)]

    def read(self, rows: Rows) -> Ints:
        positions, cache = rows.header.positions, self._by_cells
        is_scaled = "base_units" in positions or "unit_size" in positions
        roles = [role for role in _ROLES if role in positions and not (role == "unit" and is_scaled)]
        if roles != self._roles or len(cache) > _CACHE_SIZE:
            self._roles = roles
            cache.clear()
        columns = [*map(rows.column, roles)]
        keys = zip(*columns, strict=True)  # left lazy, so that one tuple serves every row
        numbers = np.fromiter(map(cache.get, keys, repeat(-1)), np.int32, len(rows))
        for index in np.flatnonzero(numbers < 0).tolist():
            if (key := tuple(column[index] for column in columns)) not in cache:
                cache[key] = self.number(_label(rows.row(index), "unit" in roles))
            numbers[index] = cache[key]
        return numbers


def text_of(row: TableRow, role: str) -> str:
    """A cell that names something. It is blank if it is a placeholder or holds an email address."""
    if not row.raw(role):
        return ""
    text = " ".join(vocabulary.without_entities(row.identifier(role)).split())
    return "" if is_nothing(text) or vocabulary.has_email(text) else text[: limits.MAX_NAME].strip()


def sku_of(row: TableRow, role: str = "sku") -> str:
    sku = text_of(row, role)
    return "" if _PLACEHOLDER.fullmatch(sku) else sku


def sku_key(sku: str) -> str:
    """What a SKU keeps when it is retyped or passes through a spreadsheet."""
    digits = sku.removesuffix(".0")
    return digits.lstrip("0") or "0" if digits.isdecimal() else vocabulary.without_entities(sku).casefold()


def too_many_products() -> InputError:
    return InputError(
        f"the sales name more than the limit of {limits.MAX_PRODUCTS:,} products: if the wrong column was"
        " taken for the product, add --column product=HEADING"
    )


def identify(
    labels: Labels,
    usage: Mapping[int, Usage],
    known: Mapping[str, Known],
    listed_skus: Collection[str],
    unit_sizes: Mapping[str, float],
    findings: Findings,
) -> Products:
    """Group the labels that have a usage. `listed_skus` are those of the product files."""
    groups = [
        _Group(
            [(label, each.usage, -1) for label in each.labels],
            each.usage,
            product,
            any(label.sku for label in each.labels),
        )
        for product, each in known.items()
    ]
    used = sorted((-usage[at].lines, at, label) for label, at in labels.numbers.items() if at in usage)
    groups += [_Group([(label, usage[at], at)], usage[at], "", bool(label.sku)) for _, at, label in used]
    _join_by_sku(groups, {*listed_skus, *known})
    for key, belongs in ((lambda label: label.name.casefold(), _is_same_name), (_listing_key, _is_retitled)):
        for alike in _buckets(groups, key).values():
            _join_alike(alike, belongs)
    by_id = _with_ids([group for group in groups if group.members], set(listed_skus))
    by_id = {
        product: group for product, group in sorted(by_id.items()) if any(at >= 0 for *_, at in group.members)
    }
    _report(by_id, findings)
    count = len(labels.numbers)
    products = Products(
        list(by_id), [], [], np.zeros(count, np.int64), np.zeros(count, np.int64), np.ones(count)
    )
    for index, group in enumerate(by_id.values()):
        _describe(products, index, group)
    _size_units(products, by_id, unit_sizes)
    return products


def _label(row: TableRow, has_unit: bool) -> Label:
    sku, marked, listing = sku_of(row), text_of(row, "name"), sku_of(row, "listing")
    if _ROUNDED_CODE.fullmatch(sku):
        raise InputError(
            f"{row.where('sku')}: a spreadsheet has rounded this code to a power of ten: use the file as"
            " exported"
        )
    name, options = vocabulary.without_void_mark(marked), [text_of(row, role) for role in _OPTIONS]
    listing = (
        "" if _ROUNDED_CODE.fullmatch(listing) or listing == "0" else vocabulary.full_name(listing, options)
    )
    whole = vocabulary.full_name(name, options)[: limits.MAX_NAME].strip()
    details = text_of(row, "unit") if has_unit else "", text_of(row, "category"), text_of(row, "supplier")
    return Label(sku, whole, listing, *details, name != marked)


def _listing_key(label: Label) -> str:
    return label.listing


def _buckets(groups: Iterable[_Group], key: Callable[[Label], Hashable]) -> dict[Hashable, list[_Group]]:
    """The groups that share a key, for each key that several have."""
    buckets = defaultdict[Hashable, dict[_Group, None]](dict)
    for group in groups:
        for label, *_ in group.members:
            buckets[key(label)][group] = None
    return {each: list(found) for each, found in buckets.items() if each and len(found) > 1}


def _join_by_sku(groups: list[_Group], distinct: Collection[str]) -> None:
    """SKUs that differ only in spelling stay apart if both are `distinct`. A bare name may be a SKU too."""
    for key, alike in _buckets(groups, lambda label: sku_key(label.sku or label.name)).items():
        spellings = {label.sku for group in alike for label, *_ in group.members if sku_key(label.sku) == key}
        by_spelling = defaultdict[str, list[_Group]](list)
        is_exact = sum(sku in distinct for sku in spellings) > 1
        for group in filter(lambda group: group.members, alike):
            by_spelling[(group.known or group.members[0][0].sku) if is_exact else ""].append(group)
        for same in by_spelling.values():
            _split(same, bool(_CATCH_ALL.fullmatch(str(key))))


def _split(groups: list[_Group], is_catch_all: bool) -> None:
    """Join the groups of one SKU, except those that are plainly different goods."""
    heads, by_name = list[_Group](), dict[str, _Group]()
    for group in sorted(groups, key=lambda group: (not group.known, group.usage.is_free)):
        names = [label.name.casefold() for label, *_ in group.members]
        others = (head for head in heads[:_MAX_COMPARED] if not _is_other_goods(head, group, is_catch_all))
        if not group.known and (head := by_name.get(names[0]) or next(others, None)):
            head.absorb(group)
        else:
            heads.append(head := group)
        by_name = dict.fromkeys(names, head) | by_name if len(names) > 1 else by_name
        by_name.setdefault(names[0], head)
    for head in heads:
        head.shares_sku = len(heads) > 1


def _is_other_goods(one: _Group, other: _Group, is_catch_all: bool) -> bool:
    """A new title or a translation keeps its price, and a new price keeps its title."""
    if not one.name or not other.name or other.usage.is_free:
        return False
    shared, ratio = _shared_words(one.name, other.name), one.usage.price_ratio(other.usage)
    if is_catch_all:
        return shared < 1
    return (
        ratio > (1.1 if one.usage.overlaps(other.usage) else 1.5)
        if not shared
        else shared < 0.5 and ratio > 4
    )


def _shared_words(name: str, other: str) -> float:
    """The Jaccard similarity of two names' words."""
    first, second = set(vocabulary.words_of(name)), set(vocabulary.words_of(other))
    return len(first & second) / len(first | second) if first or second else 1


def _join_alike(groups: list[_Group], belongs: Callable[[_Group, _Group], bool]) -> None:
    """Join groups of one name or one listing: renamed SKUs, and then those with no SKU that `belong`."""
    groups = [group for group in groups if group.members]
    coded = sorted((group for group in groups if group.has_sku), key=lambda group: group.usage.first_day)
    if len(coded) > 1:
        if sum(bool(group.known) for group in coded) > 1 or not all(
            _is_renamed(*pair) for pair in pairwise(coded)
        ):
            return
        for group in coded[1:]:
            coded[0].absorb(group)
    bare = [group for group in groups if group.members and not group.has_sku]
    head, *rest = coded[:1] + sorted(bare, key=lambda group: group.usage.first_day) or [_Group()]
    for group in rest:
        if not (head.known and group.known) and belongs(head, group):
            head.absorb(group)


def _is_renamed(old: _Group, new: _Group) -> bool:
    before, after = old.usage.lines, new.usage.lines
    ways = math.lgamma(before + after + 1) - math.lgamma(before + 1) - math.lgamma(after + 1)
    is_in_turn = old.usage.last_day <= new.usage.first_day and 2 * math.exp(-ways) < _RENAMING_CHANCE
    return is_in_turn and old.usage.price_ratio(new.usage) < 1.5 and not _are_variants(old.name, new.name)


def _is_same_name(one: _Group, other: _Group) -> bool:
    return one.usage.price_ratio(other.usage) < 4


def _is_retitled(one: _Group, other: _Group) -> bool:
    """The column may only number an order's lines, or be shared by variants, so it does not suffice alone."""
    shared, is_same_price = _shared_words(one.name, other.name), one.usage.price_ratio(other.usage) < 1.25
    if _are_variants(one.name, other.name):
        return False
    return (
        shared >= 0.5 and is_same_price if one.usage.overlaps(other.usage) else bool(shared) or is_same_price
    )


def _are_variants(name: str, other: str) -> bool:
    title, _, option = name.rpartition(" - ")
    return bool(title) and title == other.rpartition(" - ")[0] and option != other.rpartition(" - ")[2]


def _with_ids(groups: list[_Group], listed_skus: set[str]) -> dict[str, _Group]:
    """A product keeps its id in the folder. A new one takes its newest SKU, or else its newest name."""
    by_id = {group.known: group for group in groups if group.known}
    for group in sorted((group for group in groups if not group.known), key=lambda group: -group.usage.lines):
        named = [each for each in group.members if each[0].sku or each[0].name] or group.members
        newest = max(named, key=lambda each: (bool(each[0].sku), each[1].last_day, each[1].first_day))[0]
        spellings = [label.sku for label, *_ in group.members if sku_key(label.sku) == sku_key(newest.sku)]
        sku = max(spellings, key=lambda sku: (sku in listed_skus, not sku.endswith(".0"), len(sku)))
        product = sku or newest.name
        is_shared = group.shares_sku and sku and (product in by_id or _CATCH_ALL.fullmatch(sku_key(sku)))
        product = f"{group.name[: limits.MAX_NAME // 2]} ({sku[:99]})" if is_shared else product
        if product in by_id:
            by_id[product].absorb(group)
        else:
            by_id[product] = group
    return by_id


def _describe(products: Products, index: int, group: _Group) -> None:
    members = [member for member in group.members if member[2] >= 0]
    label, usual, _ = max(members, key=lambda each: (bool(each[0].name), bool(each[1].price), each[1].lines))
    label = label._replace(
        name=label.name if group.has_sku else products.ids[index],
        category=next(filter(None, (label.category, *(each.category for each, *_ in members))), ""),
        supplier=next(filter(None, (label.supplier, *(each.supplier for each, *_ in members))), ""),
    )
    # Only the usual name of each SKU is kept, since a rare one may be a note about a customer.
    by_use = sorted(group.members, key=lambda each: (each[2] < 0, each[1].lines))
    kept = {(each.sku or each.name, each.unit): (each, usage, at) for each, usage, at in by_use}
    last_days = {
        each.sku: usage.last_day
        for each, usage, _ in sorted(group.members, key=lambda each: each[1].last_day)
    }
    newest_first = sorted(kept.values(), key=lambda each: (-last_days[each[0].sku], -each[2]))
    products.usual.append(label)
    products.labels.append([*dict.fromkeys(Label(*each.identity) for each, *_ in newest_first)])
    kind = _kind_of(label)
    for each, usage, at in members:
        is_correction = usage.is_free and bool(usual.price) and _is_remark(each.name, label.name)
        products.product_of[at] = index
        products.kind_of[at] = LineKind.VOIDED if each.voided else kind or LineKind.CORRECTION * is_correction


def _kind_of(label: Label) -> LineKind:
    if not label.sku and not label.name:
        return LineKind.NO_PRODUCT
    if vocabulary.is_total(label.sku or label.name):
        return LineKind.SUMMARY
    return vocabulary.kind_of_name(label.name or label.sku)


def _is_remark(name: str, usual: str) -> bool:
    """A stock correction is booked at no price, with `found` or `damaged` in place of the product's name."""
    return bool(usual) and name != usual and not _shared_words(name, usual)


def _size_units(products: Products, groups: Mapping[str, _Group], unit_sizes: Mapping[str, float]) -> None:
    """A product that is sold in several units of measure is counted in the one that has no size."""

    def key(unit: str) -> str:
        singular = re.sub(r"(?<=x)es$|(?<=\w\w)s$", "", fold(unit))
        return "each" if singular in _SINGLE_UNITS else singular

    sizes, unclear = {key(unit): size for unit, size in unit_sizes.items()}, dict[str, list[str]]()
    for product, group in groups.items():
        sold = sorted((usage.price or 0, label.unit, at) for label, usage, at in group.members if label.unit)
        units = {key(unit): unit for _, unit, at in sold if at < 0 or not products.kind_of[at]}
        if len(units) > 1 and len(units.keys() - sizes.keys()) > 1:
            unclear[product] = [unit for each, unit in units.items() if each not in sizes]
        for unit, at in ((unit, at) for _, unit, at in sold if at >= 0 and len(units) > 1):
            products.size_of[at] = sizes.get(key(unit), 1)
    for smallest, *larger in list(unclear.values())[:1]:
        flags = " ".join(f"--unit {shlex.quote(unit)}=N" for unit in larger)
        raise InputError(
            f"the sales count {some_products(list(unclear))} in several units of measure, such as"
            f" {listed([smallest, *larger])}: add {flags}, where N is how many of {quoted(smallest)} it"
            " holds, or --column base_units=HEADING for a column with each line's quantity in one unit"
        )


def _report(groups: Mapping[str, _Group], findings: Findings) -> None:
    joined, split, merged = [], [], []
    for product, group in groups.items():
        earlier = {label.sku or label.name for label, _, at in group.members if at < 0}
        new = {label.sku or label.name for label, _, at in group.members if at >= 0} - earlier
        if group.shares_sku and product not in new | earlier:
            split += [product] * (not group.known)
        elif others := sorted(new - {product, ""}):
            joined.append(f"{listed(others, 2)} with {quoted(product)}")
        sold = [(label.name, usage) for label, usage, at in group.members[:_MAX_COMPARED] if at >= 0]
        if any(_are_variants(sold[0][0], name) and sold[0][1].overlaps(usage) for name, usage in sold[1:]):
            merged.append(product)
    if joined:
        findings.assumed.append(
            "one product under several SKUs or titles, so these are joined:"
            f" {and_more(joined, separator='; ')}"
        )
    if merged:
        findings.assumed.append(
            f"variants that share a SKU are one product, for {some_products(merged)}: if they are stocked"
            " apart, add --column product=HEADING with the heading of the names"
        )
    if split:
        findings.assumed.append(
            f"a SKU is on plainly different goods, so it is split off for {some_products(split)}"
        )
