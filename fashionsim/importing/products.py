"""The rows of `products.csv`: what the exports give, and what must be assumed.

The price that is written is the regular one, without tax. It is what customers usually paid, unless that has
moved for good. A cut is for good only if the product files list the lower price as the regular one, or if
they list none and a cut of under 30% has held for four weeks. Any other is a promotion or a clearance.
"""

import datetime
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from fashionsim.core.errors import quoted
from fashionsim.core.wording import and_more, counted
from fashionsim.history.tables import Listing
from fashionsim.importing.catalog import DATES, Entry
from fashionsim.importing.demand import Seller
from fashionsim.importing.identity import Label
from fashionsim.importing.manifest import Manifest
from fashionsim.importing.request import Findings, some_products
from fashionsim.io.table_writing import Value

Row = dict[str, float | str]
"""The cells of a product that are not blank. A date is its `toordinal()`, and a flag is True."""

DEFAULT_MARGIN = 0.5
STAND_IN_PRICE = 1.0
_USUAL_COLUMNS = ("product", "name", "category", "supplier", "price", "cost", "cost_assumed", "launched")
_NOT_RECORDED = ("product", "name", "stocked", "cost_assumed", "price_assumed")
_MOVED, _CLEARANCE, _LATEST_DAYS = 0.04, 0.3, 5


class Margin(NamedTuple):
    share: float
    source: str

    def cost_at(self, price: float, entry: Entry | None) -> float:
        """The cost at this margin, kept within the costs that the product files give if they give several."""
        cost = round(price * (1 - self.share), 4)
        return min(max(cost, min(entry.costs)), max(entry.costs)) if entry and entry.costs else cost


def known_cost(seller: Seller | None, entry: Entry | None) -> float | None:
    """None if there is none, or if the product files give several."""
    if entry and entry.costs:
        return min(entry.costs) if len(entry.costs) == 1 else None
    return seller.cost if seller else None


def listed_price(entry: Entry | None, tax_share: float) -> float | None:
    """The regular price in the product files, without the tax that the sales show it to include."""
    price = max(entry.price or 0, entry.compare_at or 0) if entry and entry.price else 0
    return round(price * (1 - tax_share), 4) or None


def moved_price(usual: float, seller: Seller, listed: float | None) -> float | None:
    """The mean of the latest prices, if they show that the regular one is no longer `usual`."""
    if len(seller.latest) < _LATEST_DAYS:
        return None
    latest = round(statistics.fmean(seller.latest), 4)
    if min(seller.latest) > usual * (1 + _MOVED):
        return latest
    if max(seller.latest) < usual * (1 - _MOVED):
        has_held = seller.month_high is not None and seller.month_high < usual * (1 - _MOVED)
        if listed <= latest * (1 + _MOVED) if listed else has_held and latest > usual * (1 - _CLEARANCE):
            return latest
    return None


def regular_price(seller: Seller | None, entry: Entry | None, tax_share: float) -> float | None:
    """The listed price stands in if what was paid is nothing, a long markdown, or below today's cost."""
    listed, cost = listed_price(entry, tax_share), known_cost(seller, entry)
    if seller is None or not seller.price:
        # A price to compare with may be one that was never charged.
        return listed_price(entry and Entry(entry.label, entry.price), tax_share) or (seller and seller.price)
    price = moved_price(seller.price, seller, listed) or seller.price
    was_charged = listed and seller.highest and seller.highest >= listed * (1 - _MOVED)
    if (
        listed
        and was_charged
        and len(seller.latest) == _LATEST_DAYS
        and max(price, *seller.latest) < 0.85 * listed
    ):
        return listed
    is_outdated = listed and cost and max(price, (seller.asked or 0) * (1 - tax_share)) <= cost < listed
    return listed if is_outdated else price


def usual_margin(given: float | None, known: Iterable[tuple[float | None, float | None]]) -> Margin:
    """`known` has products' prices and costs."""
    if given is not None:
        return Margin(given, "as given")
    shares = [1 - cost / price for price, cost in known if price and cost]
    if shares and statistics.median(shares) > 0:
        return Margin(round(statistics.median(shares), 4), "the shop's usual one")
    return Margin(DEFAULT_MARGIN, "for want of costs to go by")


def given_cells(seller: Seller | None, entry: Entry | None) -> Row:
    """A product's cells other than its id, name, price and cost."""
    label = seller.label if seller else Label("", "")
    cells = {"category": label.category, "supplier": label.supplier, "pack": seller and seller.pack}
    return {column: value for column, value in cells.items() if value} | (entry.cells if entry else {})


def new_rows(
    products: Sequence[str],
    sellers: Mapping[str, Seller],
    entries: Mapping[str, Entry],
    others: Iterable[tuple[float | None, float | None]],
    manifest: Manifest,
    findings: Findings,
) -> list[Row]:
    """A row for each product, recorded in the manifest. `others` has the folder's prices and costs."""
    prices = {
        each: regular_price(sellers.get(each), entries.get(each), manifest.tax_share) for each in products
    }
    costs = {each: known_cost(sellers.get(each), entries.get(each)) for each in products}
    margin = usual_margin(manifest.margin, [*others, *zip(prices.values(), costs.values(), strict=True)])
    usual_price = statistics.median([price for price in prices.values() if price] or [STAND_IN_PRICE])
    rows = []
    for product in products:
        seller, entry, price, cost = (
            sellers.get(product),
            entries.get(product),
            prices[product],
            costs[product],
        )
        name = (seller and seller.label.name) or (entry.label.name if entry else "")
        row: Row = {"product": product, "name": name} | given_cells(seller, entry)
        if price is None:
            price, row["price_assumed"] = (
                round(usual_price if cost is None else cost / (1 - margin.share), 4),
                True,
            )
        if cost is None:
            cost, row["cost_assumed"] = margin.cost_at(price, entry), True
        rows.append(row | {"price": price, "cost": cost})
        record(manifest, product, rows[-1])
    _report(rows, sellers, margin, findings)
    _report_entries({each: entries[each] for each in products if each in entries}, findings)
    return rows


def kit_rows(kits: Mapping[str, str]) -> list[Row]:
    return [{"product": product, "name": name, "stocked": False} for product, name in kits.items()]


def record(manifest: Manifest, product: str, cells: Row) -> None:
    """Note that the importer wrote these cells, and so may replace them for as long as they stand."""
    for column, value in cells.items():
        if column not in _NOT_RECORDED:
            manifest.written.setdefault(column, {})[product] = value


def remember_entries(manifest: Manifest, entries: Mapping[str, Entry]) -> None:
    """Note what a later `update` needs of the product files, even if it is given none."""
    archived = set(manifest.archived)
    for product, entry in entries.items():
        manifest.labels.setdefault(product, [entry.label.identity])
        if listed := listed_price(entry, 0):
            manifest.listed_prices[product] = listed
        if entry.active:
            (archived.add if entry.is_archived else archived.discard)(product)
    manifest.archived = sorted(archived)


def table_of(rows: Sequence[Row], *, whole: bool) -> tuple[list[str], list[list[Value]]]:
    """The columns that the rows fill, and their cells. A `whole` table also has the usual columns."""
    filled = {column for row in rows for column, value in row.items() if value != ""}
    usual = [column for column in _USUAL_COLUMNS if whole or column in filled]
    columns = usual + [column for column in Listing._fields if column in filled and column not in usual]
    return columns, [[cell_of(column, row.get(column)) for column in columns] for row in rows]


def cell_of(column: str, value: float | str | None) -> Value:
    return datetime.date.fromordinal(int(value)) if value and column in DATES else value


def report_assumed_costs(products: list[str], margin: Margin, findings: Findings) -> None:
    if products:
        findings.assumed.append(
            f"a margin of {margin.share:.0%} ({margin.source}) for {some_products(products)} with no cost,"
            " marked cost_assumed in products.csv: change it with --margin, or give costs with --products"
        )


def _report(rows: Sequence[Row], sellers: Mapping[str, Seller], margin: Margin, findings: Findings) -> None:
    def having(column: str) -> list[str]:
        return [str(row["product"]) for row in rows if column in row]

    by_product = {product: row for row in rows if (product := str(row["product"])) in sellers}
    if changed := [
        each for each, row in by_product.items() if sellers[each].price not in (None, 0, row["price"])
    ]:
        findings.assumed.append(
            "the regular price is the latest one paid or listed, and not the usual one, for"
            f" {some_products(changed)}: change it in products.csv"
        )
    if unpriced := having("price_assumed"):
        findings.assumed.append(
            f"a stand-in price for {some_products(unpriced)} with none, so their profit is not real money,"
            " marked price_assumed in products.csv: enter prices there, or give them with --products,"
            " --column price=HEADING (for one unit) or --column amount=HEADING (for the line)"
        )
    report_assumed_costs(having("cost_assumed"), margin, findings)
    if weighed := [each for each, row in by_product.items() if row.get("pack", 0) == sellers[each].pack]:
        findings.assumed.append(
            f"a pack of less than one unit for {some_products(weighed)} that sell in fractions: change it in"
            " products.csv"
        )


def _report_entries(entries: Mapping[str, Entry], findings: Findings) -> None:
    ranges = [
        f"{quoted(product)} from {min(entry.costs):,.10g} to {max(entry.costs):,.10g}"
        for product, entry in entries.items()
        if len(entry.costs) > 1
    ]
    if ranges:
        findings.warning.append(
            f"the product files give several costs, so one in their range is assumed, for"
            f" {counted(len(ranges), 'product')} ({and_more(ranges)}): enter the right one in products.csv"
        )
    warnings: dict[str, Callable[[Entry], bool]] = {
        "stock is untracked for {}: set stocked to false in products.csv for what is made to order, and count"
        " the rest in stock.csv": lambda entry: entry.is_untracked,
        "stock may be oversold for {}: if customers wait for it, give a backorder_cost in products.csv": (
            lambda entry: entry.is_oversold and not entry.is_untracked
        ),
    }
    for warning, applies in warnings.items():
        if found := [product for product, entry in entries.items() if applies(entry)]:
            findings.warning.append(warning.format(some_products(found)))
