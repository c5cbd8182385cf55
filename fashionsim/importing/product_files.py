"""The one reader of product files, for `--products` and for `--from`.

A variant takes what it lacks from its handle's first row or from its parent. Rows that only add a picture are
left out, and so are totals. A name such as `Colgate Total` is a total only if it has no SKU, cost or price,
or if its units add up the rows beside it. The regular price comes before a sale price, and a blank takes the
next.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, field

from fashionsim.core.errors import InputError, quoted
from fashionsim.core.wording import and_more
from fashionsim.importing import headings, vocabulary
from fashionsim.importing.exports import Export
from fashionsim.importing.headings import PRODUCTS
from fashionsim.importing.identity import sku_of, text_of
from fashionsim.importing.product_columns import DAYS_IN, NO_COUNT, ProductColumns
from fashionsim.importing.request import Findings, Request
from fashionsim.io.streams import Stream
from fashionsim.io.tables import TableRow, flag_of, fold

_FIGURES = ("cost", "price", "other price", "daily_sales", "stock")
_OTHER_TOTALS = re.compile(
    r"\W*(?:average|all products|all items)\W*|.*\b(?:sub[\s-]?|grand\s*)totals?\b.*", re.I | re.S
)
_PARENT_TYPES = ("variable", "grouped", "configurable", "parent")
_CHILD_TYPES = ("variation", "variant", "simple", "child")
_WITH_UNIT = re.compile(r"(\d{1,4}(?:[.,]\d\d?)?)\s*([a-z ]{1,20}?)s?\.?", re.IGNORECASE)
_MAX_LABEL = 200


@dataclass(slots=True, eq=False)
class ProductRow:
    """A row that describes a product. A method that meets a wrong cell notes it in the table's problems."""

    row: TableRow
    columns: ProductColumns
    title: str
    """The row's own title, or else that of its handle or of the row above."""
    source: TableRow
    """The row from which it takes what it lacks: its handle's first, its parent, or itself."""
    is_parent: bool = False
    is_variant: bool = False
    parts: tuple[TableRow, ...] = ()
    """For a kit, the rows that name its parts."""

    @property
    def sku(self) -> str:
        return sku_of(self.row)

    @property
    def has_figures(self) -> bool:
        return any(map(self.row.text, _FIGURES))

    @property
    def is_tracked(self) -> bool:
        """Whether its stock is counted. Shopify names the service that does so, and others say yes."""
        tracker = self.row.text("tracked") if "tracked" in self.columns.places else "yes"
        return bool(tracker) and flag_of(tracker) is not False

    def text(self, role: str) -> str:
        return text_of(self.row, role) or text_of(self.source, role)

    def option(self, role: str) -> str:
        """Its `size` or `colour`, from that column or from an option of that name."""
        for key, name in self.columns.option_names.items():
            if role in dict(PRODUCTS.matches(self.text(name))):
                return text_of(self.row, key)
        return text_of(self.row, role)

    def holder(self, role: str) -> TableRow:
        """The row that has its figure: its own, or its parent's where its own is blank."""
        inherits = self.row.text("parent") and not self.row.text(role) and self.source.text(role)
        return self.source if inherits else self.row

    def price_key(self) -> str:
        return "price" if self.row.text("price") or not self.row.text("other price") else "other price"

    def count(self, key: str, low: float, high: float) -> float | None:
        """A number of units or days, or None for a blank or for words such as `not stocked`."""
        row = self.holder(key) if key in ("lead_time", "shelf_life") else self.row
        if row.shows(key) == "money":
            row.complain(key, f"{quoted(row.text(key))} is money, and this column counts")
            return math.nan
        return None if fold(row.text(key)) in NO_COUNT else row.optional_number(key, low, high)

    def days(self, role: str, most: float) -> float | None:
        """A duration, in the unit of its cell, as in `6 weeks`, or else in that of its heading."""
        written = _WITH_UNIT.fullmatch(self.holder(role).text(role))
        if written and (unit := DAYS_IN.get(fold(written[2]))):
            days = float(written[1].replace(",", ".")) * unit
            if days > most:
                self.row.complain(role, f"must be at most {most:,} days, not {written[0]}")
            return days
        unit = self.columns.days.get(role, 1)
        number = self.count(role, 0, math.floor(most / unit))
        return number and number * unit


@dataclass
class ProductFile:
    export: Export
    table: Stream
    columns: ProductColumns
    rows: list[ProductRow]
    """In the file's order, with the parents of variants but without totals."""
    currency: str | None = None
    notes: list[str] = field(default_factory=list)
    """About the rows that are totals, or only look like them."""


def read_product_file(
    export: Export, columns: ProductColumns, request: Request, max_rows: int, findings: Findings
) -> ProductFile:
    """The caller reads the figures that it needs, and then looks at the table's problems."""
    if columns.places.keys().isdisjoint(("sku", "name", "description")):
        raise export.refusal("no column names the product, such as SKU or Name: add --column sku=HEADING")
    export.expect_numbers(columns.places)
    table = export.stream(columns.places, max_rows, request)
    rows = _products([_trimmed(row) for row in table.rows()], columns)
    export.refuse_if_cut(table, ("sku", "name", "handle"), findings)
    findings.assumed += export.describe_encoding([product.title for product in rows])
    _link_parents(rows)
    totals, doubtful = _totals([product for product in rows if not product.is_parent])
    rows = [product for product in rows if product not in totals]
    titles = Counter(product.title for product in rows)
    for product in rows:
        product.is_variant |= titles[product.title] > 1 and any(map(product.row.text, columns.options))
    notes = {
        "a total, not a product": list(totals),
        "a product, since its figures add up no other rows": doubtful,
    }
    return ProductFile(export, table, columns, rows, _currency(table, rows), describe_rows(notes))


def describe_rows(rows_by_decision: dict[str, list[ProductRow]]) -> list[str]:
    def place(row: TableRow) -> str:
        return f"row {row.line}" + (f" {quoted(row.text('name'))}" if row.text("name") else "")

    return [
        f"{decision}: {and_more([place(each.row) for each in sorted(rows, key=lambda each: each.row.line)])}"
        for decision, rows in rows_by_decision.items()
        if rows
    ]


def _trimmed(row: TableRow) -> TableRow:
    """Drop the cells that are not read, which are most of an export. A nameless row may be a total."""
    if not (row.raw("name") or row.raw("handle")):
        return row
    cells = [row.cells[0]] + [""] * max(row.table.positions.values())
    for at in row.table.positions.values():
        cells[at] = row.cells[at]
    return TableRow(row.table, row.line, cells)


def _products(rows: list[TableRow], columns: ProductColumns) -> list[ProductRow]:
    products, heads, above = list[ProductRow](), dict[str, TableRow](), ""
    signs = [key for key in ("sku", "price", *columns.options) if key in columns.places]
    for row in rows:
        title, handle = _title(row), row.text("handle")
        head = heads.setdefault(handle, row) if handle else row
        is_named = title or any(map(row.text, signs))
        if row.text("part") and not is_named and products:
            products[-1].parts += (row,)
        elif is_named or not handle or not signs:  # any other row only adds a picture
            is_under = not handle and any(map(row.text, columns.options))
            above = title = title or _title(head) or (above if is_under else "")
            products.append(
                ProductRow(
                    row, columns, title, head, is_variant=bool(handle), parts=(row,) * bool(row.text("part"))
                )
            )
    return products


def _title(row: TableRow) -> str:
    title = vocabulary.without_entities(row.identifier("name"))
    return title.replace("\xa0", " ")  # nobody could type a non-breaking space in an action


def _link_parents(products: list[ProductRow]) -> None:
    types = [
        fold((each.row.text("type") or each.row.text("category")).partition(",")[0]) for each in products
    ]
    # Elsewhere the column is a category, and a baby shop may well have one for parents.
    has_children = any(kind in _CHILD_TYPES for kind in types)
    parents: dict[str, ProductRow] = {}
    for product, kind in zip(products, types, strict=True):
        row = product.row
        product.is_parent = has_children and kind in _PARENT_TYPES
        if "parent" in row.table.positions and not row.text("parent") and kind not in _CHILD_TYPES:
            keys = (row.identifier("sku"), row.text("name"), row.text("id"), f"id:{row.text('id')}")
            parents |= dict.fromkeys({*map(fold, keys)} - {"", "id"}, product)
    for product in products if parents else ():
        if parent := parents.get(fold(product.row.identifier("parent"))):
            parent.is_parent = product.is_variant = True
            product.source = parent.row


def _totals(products: list[ProductRow]) -> tuple[set[ProductRow], list[ProductRow]]:
    """The rows that are totals, and the named ones that only look like it."""
    labelled, suspects = set[ProductRow](), list[ProductRow]()
    for product in products:
        row, name = product.row, product.row.text("name")
        if row.text("handle"):
            continue
        labels = [
            cell.strip()[:_MAX_LABEL]
            for cell in ([name] if name else [row.text("sku")] if row.text("sku") else row.cells)
        ]
        if any(vocabulary.is_total(label) or _OTHER_TOTALS.fullmatch(label) for label in labels):
            labelled.add(product)
        elif product.has_figures and not any(map(row.text, product.columns.options)):
            is_nameless = not (name or row.text("sku") or row.text("description"))
            if is_nameless or any(map(vocabulary.mentions_total, {name, row.cells[0]})):
                suspects.append(product)
    summed = (
        _sums([each for each in products if each.has_figures and each not in labelled], suspects)
        if suspects
        else set()
    )
    return labelled | summed, [each for each in suspects if each not in summed and each.row.text("name")]


def _sums(products: list[ProductRow], doubtful: list[ProductRow]) -> set[ProductRow]:
    """Those of `doubtful` that have no money, or whose units sum the rows just above or below."""
    suspects, has_money = set(doubtful), not doubtful[0].columns.places.keys().isdisjoint(("cost", "price"))
    sums = {
        each
        for each in doubtful
        if has_money and each.title and not any(map(each.row.text, ("sku", "cost", "price")))
    }
    for ordered in (products, products[::-1]):
        # Each running total so far, with how many rows made it. A sum is the distance back to one of them.
        stock = sales = 0.0
        marks, count, last = {(0.0, 0.0): 0}, 0, None
        for product in (each for each in ordered if each not in sums):
            own_stock, own_sales = _amount(product, "stock"), _amount(product, "daily_sales")
            start = marks.get((round(stock - own_stock, 4), round(sales - own_sales, 4)), count)
            # One row's units are too easily alike, so its money must be the same too.
            is_alike = last is not None and all(
                _amount(product, key) == _amount(last, key) for key in _FIGURES
            )
            # So are small sales with no stock beside them, unless they are the whole list's.
            adds_up = count - start > 1 and (own_stock > 0 or (start == 0 and own_sales > 0))
            if product in suspects and not product.sku and (is_alike or adds_up):
                sums.add(product)
                continue
            stock, sales, count, last = stock + own_stock, sales + own_sales, count + 1, product
            marks[round(stock, 4), round(sales, 4)] = count
    return sums


def _amount(product: ProductRow, key: str) -> float:
    try:
        return product.row.parse_number(key) or 0.0
    except ValueError:
        return 0.0  # it is reported if the row is a product


def _currency(table: Stream, products: list[ProductRow]) -> str | None:
    """The one currency that the costs and prices show. Raises `InputError` if they show two."""
    headed = {
        role: headings.currency_in(table.headings[role])
        for role in ("cost", "price")
        if role in table.headings
    }
    first = None
    for row in (product.row for product in products):
        for role in headed:
            shown = row.raw(role).strip("0123456789.,") or row.raw("currency")
            if currency := (shown and headings.currency_in(shown)) or headed[role]:
                first = first or (currency, f"row {row.line}'s {role}")
                if currency != first[0]:
                    raise InputError(
                        f"{row.where(role)}: is in {currency}, and {first[1]} in {first[0]}: use one currency"
                    )
    return first and first[0]
