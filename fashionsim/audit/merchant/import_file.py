"""Writing repairs as a file for Shopify's product import.

An import overwrites every column that the file has, blank cells too, so the file has only the products and
columns that need a repair, and never stock, prices or SKUs. An import replaces the variants if option columns
are missing or changed, so the file has every variant as exported. It makes a product active if there is no
status, and may delete a linked option's data without its metafield and category, so the file carries those. A
product that could still be damaged is left out.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fashionsim.audit.exports import (
    CATEGORY,
    COLUMNS,
    OPTION_LINKS,
    OPTION_NAMES,
    OPTION_VALUES,
    Rows,
    official_heading,
    possibly_incomplete,
)
from fashionsim.audit.merchant.repairs import Repair
from fashionsim.audit.records import ONLY_VARIANT, Product, Store
from fashionsim.audit.rules import Finding
from fashionsim.audit.text import format_money
from fashionsim.core.wording import and_more
from fashionsim.io.files import MB
from fashionsim.io.tables import Header, Table, TableRow

MAX_IMPORT_BYTES = 15 * MB

_OPTIONS = [column for each in zip(OPTION_NAMES, OPTION_VALUES, OPTION_LINKS, strict=True) for column in each]
# Left out, the status would become active and the options a single default variant.
_ALWAYS_WRITTEN = {"Handle", "Title", "Published", "Status", *_OPTIONS}
_ORDER = list(
    dict.fromkeys(["Handle", "Title", "Published", "Status", *_OPTIONS, *(c.name for c in COLUMNS)])
)
_PRODUCT_COLUMNS = {
    "Title",
    "Body (HTML)",
    "Published",
    "Status",
    "SEO Title",
    "SEO Description",
    *OPTION_NAMES,
}
_PRODUCT_COLUMNS |= {*OPTION_LINKS, CATEGORY}
_IMAGE_COLUMNS = {"Image Src", "Image Position", "Image Alt Text"}
_NO_OPTIONS = {OPTION_NAMES[0]: "Title", OPTION_VALUES[0]: ONLY_VARIANT}
_PLAIN = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_METAFIELD = re.compile(r"product\.metafields\.[\w$:-]+\.[\w-]+", re.IGNORECASE)


class ImportFile(NamedTuple):
    text: str
    """The CSV, or "" if there is nothing to repair."""
    repairs: list[Repair]
    """The repairs written, each with its column named as the file's heading."""
    notes: list[str]


class _Layout(NamedTuple):
    """What is worked out once for each export."""

    metafields: dict[str, int]
    """The index of each metafield's column, by a name such as `product.metafields.shopify.size`."""
    incomplete: set[str]
    """The handles of the products that may lack rows."""


class _Source(NamedTuple):
    """A product's first row, and the layout of the export that it came from."""

    head: TableRow
    layout: _Layout

    def has(self, column: str) -> bool:
        return column in self.head.table.positions or column in self.layout.metafields

    def links(self) -> list[str]:
        """The metafields that its options are linked to."""
        return [link.lower() for link in map(self.head.text, OPTION_LINKS) if link]

    def metafield(self, name: str) -> str:
        at = self.layout.metafields.get(name, self.head.width)
        return self.head.cells[at].strip() if at < self.head.width else ""

    def metafield_heading(self, name: str) -> str:
        heading = self.head.table.header_cells[self.layout.metafields[name]].strip()
        return _METAFIELD.sub(name, heading)

    def has_companions(self) -> bool:
        """Whether the export holds all that its linked options depend on."""
        return all(self.has(CATEGORY) and self.metafield(link) for link in self.links())


def _layout(table: Table) -> _Layout:
    names = map(_METAFIELD.search, table.header_cells)
    return _Layout({name[0].lower(): at for at, name in enumerate(names) if name}, possibly_incomplete(table))


def import_file(
    store: Store, rows: Rows, repairs: Sequence[Repair], findings: Iterable[Finding]
) -> ImportFile:
    """Build the file of repairs that Shopify's product import takes."""
    faults: dict[str, set[str]] = {}
    for finding in findings:
        faults.setdefault(finding.slot.record, set()).add(finding.rule)
    shared = {store.products[key].handle.lower() for key, rules in faults.items() if "shared_handle" in rules}
    products = {each.product.id: each.product for each in repairs}
    tables = {rows[key][0].table for key in products}
    layouts: dict[Header, _Layout] = {table: _layout(table) for table in tables if isinstance(table, Table)}
    sources = {
        key: _Source(next(row for row in rows[key] if row.line == product.row), layouts[rows[key][0].table])
        for key, product in products.items()
    }
    columns, held_back = _columns(repairs, sources), dict[str, list[str]]()
    safe = {}
    for key, product in products.items():
        rules = faults[key] | ({"shared_handle"} if product.handle.lower() in shared else set())
        if risk := _import_risk(product, rules, columns, sources[key]):
            held_back.setdefault(risk, []).append(product.title)
        else:
            safe[key] = product
    notes = [f"left out of the import, as {risk}: {and_more(titles)}" for risk, titles in held_back.items()]
    if not (made := [each for each in repairs if each.product.id in safe]):
        return ImportFile("", [], notes)

    columns, first = _columns(made, sources), sources[made[0].product.id]
    headings = first.head.table.headings
    names = {
        column: official_heading(column, headings) if column in _ORDER else first.metafield_heading(column)
        for column in columns
    }
    cells = {(each.product.id, each.row, each.column): each.after for each in made}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(names.values())
    for key, product in store.products.items():
        if key in safe:
            writer.writerows(_product_rows(product, rows[key], sources[key], columns, cells))
    if any(not product.option_names for product in safe.values()):
        notes.append(
            "the export has no option columns, so each product is written as one without options: if any has"
            " some, do not import this file, and run --fix on a whole export"
        )
    if "Status" not in columns and (
        "Published" not in columns or any(not each.published for each in safe.values())
    ):
        notes.append(
            "the export has no Status column, so an import makes each of these products active: if any is a"
            " draft or archived, do not import this file, and run --fix on a new, whole export"
        )
    if len(text.getvalue().encode(errors="replace")) > MAX_IMPORT_BYTES:
        notes.append(
            f"Shopify imports at most {MAX_IMPORT_BYTES // MB} MB: run --fix on one export at a time"
        )
    return ImportFile(text.getvalue(), [each._replace(column=names[each.column]) for each in made], notes)


def _columns(repairs: Sequence[Repair], sources: dict[str, _Source]) -> list[str]:
    own = [sources[key] for key in dict.fromkeys(each.product.id for each in repairs)]
    metafields = dict.fromkeys(link for source in own if source.has_companions() for link in source.links())
    wanted = _ALWAYS_WRITTEN | {each.column for each in repairs}
    wanted |= _IMAGE_COLUMNS if "Image Alt Text" in wanted else set()
    wanted |= {CATEGORY} if metafields else set()
    present = {column for table in {source.head.table for source in own} for column in table.positions}
    return [
        *(each for each in _ORDER if each in wanted and (each in present or each in _NO_OPTIONS)),
        *metafields,
    ]


def _import_risk(product: Product, rules: set[str], columns: Sequence[str], source: _Source) -> str:
    """Say why importing this product could damage it, or return "" if it is safe."""
    present = source.head.table.positions
    if product.handle in source.layout.incomplete:
        return (
            "the export may be cut short (its last row is unfinished, or has no line break after it), and an"
            " import would delete the variants that it lacks"
        )
    if not source.has_companions():
        return "the export lacks the category or the metafield that their options are linked to"
    if "shared_handle" in rules:
        return "two products have the handle"
    if not rules.isdisjoint(("missing_option", "duplicate_variant")):
        return "their variants' options are blank or repeated"
    if "barcode_exponent" in rules and "Variant Barcode" in columns:
        return "it would write a ruined barcode over the shop's"
    pairs = zip(OPTION_NAMES, OPTION_VALUES, strict=True)
    unnamed = any(value in present and name not in present for name, value in pairs)
    if unnamed or (not product.option_names and len(product.variants) > 1):
        return "the export does not name their options"
    if lacking := [each for each in columns if not source.has(each) and each not in _OPTIONS]:
        return f"their export has no {lacking[0]} column, which would be blanked"
    return ""


def _product_rows(
    product: Product,
    rows: list[TableRow],
    source: _Source,
    columns: Sequence[str],
    repaired: dict[tuple[str, int, str], str],
) -> Iterator[list[str]]:
    """Yield a product's rows. Its own cells go on the first, wherever sorting the export had put them."""
    by_line = {row.line: row for row in rows}
    variants = {each.row: each for each in product.variants}
    images = {each.row for each in product.images} if "Image Src" in columns else set()

    def cell(line: int, column: str) -> str:
        row = by_line[line]
        if (after := repaired.get((product.id, line, column))) is not None:
            # Shopify's own exports put an apostrophe before a barcode.
            return "'" * (column == "Variant Barcode" and row.text(column).startswith("'")) + after
        if column == "Variant Compare At Price":
            return _plain_amount(row.text(column), variants[line].compare_at_price)
        if column == "Variant Barcode":
            return "'" * row.text(column).startswith("'") + variants[line].barcode
        if column in _NO_OPTIONS and product.option_names in ((), ("Title",)):
            return row.text(column) or _NO_OPTIONS[column]
        known = {
            "Handle": product.handle,
            "Status": product.status,
            "Published": str(product.published).lower(),
        }
        return known[column] if column in known else row.raw(column) if row.text(column) else ""

    for at, line in enumerate([*variants, *sorted(images - variants.keys())]):
        cells = dict.fromkeys(columns, "")
        for column in columns:
            if column in source.layout.metafields:
                cells[column] = "" if at else source.metafield(column)
            elif column in _PRODUCT_COLUMNS:
                cells[column] = "" if at else cell(product.row, column)
            elif column == "Handle" or line in (images if column in _IMAGE_COLUMNS else variants):
                cells[column] = cell(line, column)
        yield list(cells.values())


def _plain_amount(text: str, value: float | None) -> str:
    """Keep an amount as it was written, unless a spreadsheet has formatted it."""
    if _PLAIN.fullmatch(text) and float(text) == (value or 0):
        return text
    return "" if value is None else format_money(value)
