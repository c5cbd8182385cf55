"""Product and inventory exports, joined to the products that sold, and the rows of `products.csv`."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fashionsim.core.errors import Problems, quoted
from fashionsim.history import limits, tables
from fashionsim.history.tables import NO_DAY, OPTIONAL_CELLS, several, some
from fashionsim.importing import headings
from fashionsim.importing.demand import Seller, launch_of
from fashionsim.importing.identity import Label, text_of
from fashionsim.importing.layout import Export, open_export
from fashionsim.importing.request import CATALOG_ROLES, DiscreetProblems, Findings, Request
from fashionsim.io.cells import is_date, is_number
from fashionsim.io.sheets import MAX_COLUMNS
from fashionsim.io.streams import Stream
from fashionsim.io.table_writing import Value
from fashionsim.io.tables import TableRow, flag_of, fold

# -- Product and inventory exports, joined to the products that sold.


TERMS = ("lead_time", "pack", "minimum", "shelf_life", "reorder_point", "order_up_to")
_OPTIONS = ("variant", "option1", "option2", "option3")
_SHARED = ("name", "category", "supplier", "status")
"""Shopify writes these on the first of a product's rows only."""
_AT = "stock at "
_NO_COUNT = ("notstocked", "nottracked", "untracked", "unlimited", "parent", "no", "n")


@dataclass
class Entry:
    """What the product files say of one product."""

    name: str = ""
    category: str = ""
    supplier: str = ""
    price: float | None = None
    costs: set[float] = field(default_factory=set)
    terms: dict[str, float] = field(default_factory=dict)
    counts: dict[tuple[int, int | None], dict[str, float]] = field(default_factory=dict)
    """By day and due day, then location. The day may be `NO_DAY`; so may the due day, which is None for
    what is on the shelf. NaN where one file gives two figures."""
    oversold: bool = False
    tracked: set[bool] = field(default_factory=set)
    """What its rows say, as several may share a SKU."""
    current: set[bool] = field(default_factory=set)

    @property
    def untracked(self) -> bool:
        return self.tracked == {False}

    @property
    def tells_incoming(self) -> bool:
        return any(due is not None for _, due in self.counts)

    @property
    def archived(self) -> bool:
        return self.current == {False}


def read_catalogs(request: Request, products: Mapping[str, Label], findings: Findings) -> dict[str, Entry]:
    """By product, for those that are in any of the request's product files."""
    entries, problems, index = defaultdict[str, Entry](Entry), DiscreetProblems(), _Index(products)
    given = {role: name for role, name in request.columns.items() if role in CATALOG_ROLES}
    settled = set[str]()
    for path in request.products:
        with problems.collect():
            export = open_export(path, headings.CATALOG, given, limits.MAX_FILE_BYTES)
            chosen = {role: at for role, name in given.items() if (at := export.place_of(name)) is not None}
            settled.update(chosen)
            roles = _roles(export, chosen)
            stream = Stream(
                export.source, export.top, roles, limits.MAX_STOCK_ROWS, problems, request.date_order
            )
            _join(path, stream, index, entries, findings)
    _refuse_unused(given, settled, problems)
    problems.raise_any()
    return dict(entries)


def _refuse_unused(given: Mapping[str, str], settled: set[str], problems: Problems) -> None:
    for role in given.keys() - settled:
        problems.add(f"--column {role}: no file given to --products has a column {quoted(given[role])}")


class _Index:
    def __init__(self, products: Mapping[str, Label]) -> None:
        self.products = products
        self._by_id, self._by_name = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for product, label in products.items():
            self._by_id[product.casefold()].append(product)
            self._by_name[label.name.casefold()].append(product)

    def find(self, sku: str, name: str) -> list[str]:
        """By SKU, and by name only where one side has no SKU."""
        if sku in self.products:
            return [sku]
        by_id = self._by_id.get(sku.casefold()) or self._by_id.get(name.casefold())
        return by_id or ([] if sku or not name else self._by_name.get(name.casefold(), []))


def _roles(export: Export, chosen: dict[str, int]) -> dict[str, int]:
    header = [
        "" if heading.strip().lower() == "in stock?" else heading for heading in export.header[:MAX_COLUMNS]
    ]
    roles = headings.find(headings.CATALOG, header)
    if "handle" in roles and "option1" in roles:
        roles |= headings.find(headings.SHOPIFY_CATALOG, header)
    for role, kind in (("date", is_date), ("due", is_date), ("stock", _is_count)):
        if role in roles and not export.holds(roles[role], kind):
            del roles[role]
    roles = {role: at for role, at in roles.items() if at not in chosen.values()} | chosen
    if "order_up_to" not in roles:  # half a rule orders nothing
        roles.pop("reorder_point", None)
    if export.has_orders and "due" not in roles:
        raise export.refusal("is an export of orders, not of products: give it to --sales")
    if roles.keys().isdisjoint(("sku", "name")):
        raise export.refusal("no column names the product, such as SKU or Name: add --column sku=HEADING")
    places = [at for at, name in enumerate(header) if name.lower().startswith(headings.STOCK_AT_A_LOCATION)]
    if "stock" not in roles and {"handle", "sku"} <= roles.keys() and "price" not in roles and not places:
        # Shopify's inventory export ends in a column for each location, under its name.
        after = range(roles["sku"] + 1, len(header))
        places = [at for at in after if fold(header[at]) not in ("hscode", "coo", "binname", "onhandnew")]
    places = [at for at in places if at not in roles.values() and export.holds(at, _is_count)]
    if (
        places
        and "stock" not in chosen
        and not header[roles.get("stock", 0)].lower().startswith("in stock [")
    ):
        roles.pop("stock", None)
    return roles | {_AT + header[at]: at for at in places if "stock" not in chosen}


def _is_count(cell: str) -> bool:
    return is_number(cell) or fold(cell) in _NO_COUNT


def _variants(stream: Stream) -> Iterator[tuple[TableRow, str, dict[str, str]]]:
    """Each row that is something to sell, with its SKU and its `_SHARED` cells."""
    heads: dict[str, dict[str, str]] = {}
    signs = [role for role in ("sku", "price", *_OPTIONS) if role in stream.positions]
    for row in stream.rows():
        shared = {role: text_of(row, role) for role in _SHARED}
        if handle := row.text("handle"):
            head = heads.setdefault(handle, shared)
            shared = {role: text or head[role] for role, text in shared.items()}
            if signs and not any(map(row.text, signs)):  # one more picture
                continue
        shared["name"] = headings.full_name(shared["name"], [text_of(row, role) for role in _OPTIONS])
        yield row, text_of(row, "sku"), shared


def _join(path: Path, stream: Stream, index: _Index, entries: dict[str, Entry], findings: Findings) -> None:
    counts = defaultdict[str, dict[Any, float]](dict)
    unsold = 0
    for row, sku, shared in _variants(stream):
        products = index.find(sku, shared["name"])
        unsold += not products
        for product in products:
            _enter(entries[product], row, shared)
            for key, units in _counts(row) if _is_tracked(row) else ():
                agrees = counts[product].get(key, units) == units and len(products) == 1
                counts[product][key] = units if agrees else math.nan
            counts.setdefault(product, {})
    for product, found in counts.items():
        for (day, due, location), units in found.items():
            entries[product].counts.setdefault((day, due), {})[location] = units
    used = [
        f"{role.partition(' ')[0].replace('_', ' ')} from {quoted(heading)}"
        for role, heading in stream.headings.items()
        if role.startswith(("sku", "cost", "stock", "incoming", "date", "supplier", *TERMS))
    ]
    if "price" in stream.headings:
        used.append(f"{quoted(stream.headings['price'])} only where the sales show no price above the cost")
    sold = several(len(index.products), "product")
    findings.read.append(
        f"{path.name}: joined {len(counts):,} of the {sold} sold; {', '.join(used) or 'names'}"
    )
    if not counts:
        findings.warning.append(
            f"{path.name}: none of its SKUs or names is in the sales, so nothing was taken from it: is it"
            " another shop's? If not, name its product column with --column sku=HEADING"
        )
    elif unsold:
        findings.left_out.append(f"{path.name}: {several(unsold, 'row')} for products with no sales")


def _enter(entry: Entry, row: TableRow, shared: Mapping[str, str]) -> None:
    entry.name = entry.name or shared["name"][: limits.MAX_NAME]
    entry.category = entry.category or shared["category"]
    entry.supplier = entry.supplier or shared["supplier"]
    if shared["status"]:
        entry.current.add(fold(shared["status"]) not in ("archived", "discontinued"))
    if is_number(row.raw("price")):  # Square writes `variable` for one that is keyed in
        entry.price = entry.price or tables.money_cell(row, "price")
    if (cost := tables.money_cell(row, "cost")) > 0:  # exports write 0 for one that was never entered
        entry.costs.add(cost)
    for term in TERMS:
        value = (
            OPTIONAL_CELLS[term](row, term)
            if row.text(term).strip("0.,") or term == "lead_time"
            else math.nan
        )
        if not math.isnan(value):
            entry.terms.setdefault(term, value)
    if "tracked" in row.table.positions:
        entry.tracked.add(_is_tracked(row))
    entry.oversold |= fold(row.text("oversold")) in ("continue", "notify") or bool(
        flag_of(row.text("oversold"))
    )


def _is_tracked(row: TableRow) -> bool:
    """Shopify names the service that tracks it, and others say yes or no."""
    tracker = row.text("tracked") if "tracked" in row.table.positions else "yes"
    return bool(tracker) and flag_of(tracker) is not False


def _counts(row: TableRow) -> Iterator[tuple[tuple[int, int | None, str], float]]:
    day, due, location = tables.day_cell(row, "date"), tables.day_cell(row, "due"), fold(row.text("location"))
    for role in row.table.positions:
        if (role == "incoming" or role.startswith("stock")) and fold(row.text(role)) not in _NO_COUNT:
            units = tables.count_cell(row, role, low=-limits.MAX_UNITS)
            on_order = role == "incoming" or (due != NO_DAY and "incoming" not in row.table.positions)
            if not math.isnan(units):
                place = fold(role.removeprefix(_AT)) if role.startswith(_AT) else location
                yield (day, due if on_order else None, place), units


# -- The rows of `products.csv`: what the exports give, and what must be assumed.


PRODUCTS_HEADER = ("product", "name", "category", "supplier", "price", "cost", "cost_assumed", "launched")
DEFAULT_MARGIN = 0.5
STAND_IN_PRICE = 1.0
_NAMED = 5

Row = dict[str, Value]


class Margin(NamedTuple):
    share: float
    source: str

    def cost_at(self, price: float, entry: Entry | None) -> float:
        """Within the costs that the product files give, if they give several."""
        cost = round(price * (1 - self.share), 4)
        return min(max(cost, min(entry.costs)), max(entry.costs)) if entry and entry.costs else cost


def known_cost(seller: Seller | None, entry: Entry | None) -> float | None:
    """None if there is none, or if the product files give several."""
    if entry and entry.costs:
        return min(entry.costs) if len(entry.costs) == 1 else None
    return seller.cost if seller else None


def known_price(seller: Seller, entry: Entry | None) -> float | None:
    """What was paid, unless it was only ever given away, or only the listed price covers today's cost."""
    listed, cost = entry.price if entry else None, known_cost(seller, entry)
    if listed and (not seller.price or (cost and max(seller.price, seller.asked or 0) <= cost < listed)):
        return listed
    return seller.price


def usual_margin(given: float | None, known: Iterable[tuple[float | None, float | None]]) -> Margin:
    """`known` has products' prices and costs."""
    if given is not None:
        return Margin(given, "as given")
    shares = [1 - cost / price for price, cost in known if price and cost]
    if shares and statistics.median(shares) > 0:
        return Margin(round(statistics.median(shares), 4), "the shop's usual one")
    return Margin(DEFAULT_MARGIN, "for want of costs to go by")


def listings(
    sellers: Mapping[str, Seller],
    entries: Mapping[str, Entry],
    margin: Margin,
    trading_days: Sequence[int],
    findings: Findings,
) -> tuple[list[Row], dict[str, float]]:
    """A row for each seller, and the prices that are stand-ins."""
    rows, unpriced = list[Row](), {}
    prices = {product: known_price(seller, entries.get(product)) for product, seller in sellers.items()}
    usual_price = statistics.median([price for price in prices.values() if price] or [STAND_IN_PRICE])
    for product, seller in sellers.items():
        entry, label, price = entries.get(product, Entry()), seller.label, prices[product]
        cost = known_cost(seller, entry)
        if price is None:
            price = round(usual_price if cost is None else cost / (1 - margin.share), 4)
            unpriced[product] = price
        rows.append(
            {
                "product": product,
                "name": label.name or entry.name,
                "category": entry.category or label.category,
                "supplier": entry.supplier or label.supplier,
                "price": price,
                "cost": margin.cost_at(price, entry) if cost is None else cost,
                "cost_assumed": cost is None or None,
                "launched": launch_of(seller, trading_days),
                **({"price_assumed": True} if product in unpriced else {}),
                **entry.terms,
            }
        )
    _report_prices(sellers, prices, findings)
    _report(rows, list(unpriced), entries, margin, findings)
    return rows, unpriced


def columns_of(rows: Sequence[Row]) -> list[str]:
    return [
        *PRODUCTS_HEADER,
        *(name for name in ("price_assumed", *TERMS) if any(name in row for row in rows)),
    ]


def assumed_costs(rows: Iterable[Row]) -> dict[str, float]:
    return {str(row["product"]): float(str(row["cost"])) for row in rows if row["cost_assumed"]}


def report_assumed_costs(products: list[str], margin: Margin, findings: Findings) -> None:
    if products:
        findings.assumed.append(
            f"a margin of {margin.share:.0%} ({margin.source}) for {several(len(products), 'product')} with"
            f" no cost ({some(products)}), marked cost_assumed in products.csv: change it with --margin, or"
            " give costs with --products"
        )


def _report_prices(
    sellers: Mapping[str, Seller], prices: Mapping[str, float | None], findings: Findings
) -> None:
    listed = [each for each, seller in sellers.items() if seller.price and prices[each] != seller.price]
    moved = [each for each, seller in sellers.items() if seller.moved and prices[each] == seller.price]
    for found, source in (
        (moved, "the mean paid in the last four weeks of its sales, since it has moved"),
        (listed, "the product files', since what was paid does not cover today's cost"),
    ):
        if found:
            findings.assumed.append(
                f"today's price is {source}, for {several(len(found), 'product')} ({some(found)}): change it"
                " in products.csv"
            )


def _report(
    rows: list[Row], unpriced: list[str], entries: Mapping[str, Entry], margin: Margin, findings: Findings
) -> None:
    if unpriced:
        findings.assumed.append(
            f"a stand-in price for {several(len(unpriced), 'product')} with none ({some(unpriced)}), so their"
            " profit is not real money, marked price_assumed in products.csv: enter prices there, or give"
            " them with --products or --column price=HEADING"
        )
    report_assumed_costs(list(assumed_costs(rows)), margin, findings)
    if launched := [str(row["product"]) for row in rows if row["launched"]]:
        findings.assumed.append(
            f"a launch at the first sale for {several(len(launched), 'product')} whose wait for it was too"
            f" long for their pace ({some(launched)}): clear launched in products.csv if it was on sale"
            f" before"
        )
    listed = {product: entries[product] for row in rows if (product := str(row["product"])) in entries}
    if torn := {product: sorted(entry.costs) for product, entry in listed.items() if len(entry.costs) > 1}:
        named = ", ".join(
            f"{quoted(product)} from {costs[0]:,.10g} to {costs[-1]:,.10g}"
            for product, costs in islice(torn.items(), _NAMED)
        )
        more = f" and {len(torn) - _NAMED:,} more" if len(torn) > _NAMED else ""
        findings.warning.append(
            f"the product files give several costs, so one in their range is assumed, for"
            f" {several(len(torn), 'product')} ({named}{more}): enter the right one in products.csv"
        )
    doubts: dict[str, Callable[[Entry], bool]] = {
        "stock is untracked for {}: set stocked to false in products.csv for what is made to order, and count"
        " the rest in stock.csv": lambda entry: entry.untracked,
        "stock may be oversold for {}: if customers wait for it, give a backorder_cost in products.csv": (
            lambda entry: entry.oversold and not entry.untracked
        ),
        "the product files have archived {}: set stocked to false in products.csv so as not to reorder": (
            lambda entry: entry.archived
        ),
    }
    for doubt, applies in doubts.items():
        if found := [product for product, entry in listed.items() if applies(entry)]:
            findings.warning.append(doubt.format(f"{several(len(found), 'product')} ({some(found)})"))
