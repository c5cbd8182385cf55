"""Loading Shopify product exports, with the old or the new column names, and detecting damaged rows."""

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fashionsim.audit.records import ONLY_VARIANT, Image, Product, Variant
from fashionsim.audit.rules import good_handle
from fashionsim.core.errors import InputError, Problems, quoted
from fashionsim.io.files import MB
from fashionsim.io.saving import FilePath
from fashionsim.io.sheets import HEADER_ROWS, open_source, top_of
from fashionsim.io.tables import Column, Search, Table, TableRow, flag_of, fold, read_table

OPTION_NAMES = ("Option1 Name", "Option2 Name", "Option3 Name")
OPTION_VALUES = ("Option1 Value", "Option2 Value", "Option3 Value")
OPTION_LINKS = ("Option1 Linked To", "Option2 Linked To", "Option3 Linked To")
CATEGORY = "Product Category"

_REQUIRED = {"Handle": ("URL handle",), "Title": ("Product title",), "Variant Price": ("Price",)}
_OPTIONAL = {
    "Body (HTML)": ("Description",),
    "Vendor": (),
    CATEGORY: ("Product category",),
    "Type": ("Product type",),
    "Tags": (),
    "Published": ("Published on online store",),
    "Status": (),
    **{name: (name.capitalize(),) for name in (*OPTION_NAMES, *OPTION_VALUES)},
    **dict.fromkeys(OPTION_LINKS, ()),
    "Variant SKU": ("SKU",),
    "Variant Grams": ("Weight value (grams)",),
    "Variant Inventory Tracker": ("Inventory tracker",),
    "Variant Inventory Qty": ("Inventory quantity",),
    "Variant Inventory Policy": ("Continue selling when out of stock",),
    "Variant Compare At Price": ("Compare-at price",),
    "Variant Barcode": ("Barcode", "Variant Barcodes", "Barcodes"),
    "Cost per item": (),
    "Image Src": ("Product image URL",),
    "Image Position": ("Image position",),
    "Image Alt Text": ("Image alt text",),
    "Gift Card": (),
    "SEO Title": ("SEO title",),
    "SEO Description": ("SEO description",),
}
COLUMNS = [Column(old, new, required=old in _REQUIRED) for old, new in (_REQUIRED | _OPTIONAL).items()]

_NEEDED_COLUMNS = {
    "price_below_cost": "Cost per item",
    "missing_option": "Option1 Name",
    "no_image": "Image Src",
    "missing_description": "Body (HTML)",
    "negative_stock": "Variant Inventory Qty",
    "compare_at_not_above_price": "Variant Compare At Price",
    "missing_sku": "Variant SKU",
    "barcode_exponent": "Variant Barcode",
    "no_tags": "Tags",
    "missing_seo_title": "SEO Title",
    "missing_seo_description": "SEO Description",
    "missing_alt_text": "Image Alt Text",
}
"""The column without which each rule cannot be checked."""

_TEXT_COLUMNS = ("Body (HTML)", "SEO Description", "SEO Title", "Image Alt Text", "Title", "Tags")
_WORDS = re.compile(r"[\s<>]")
_MAX_PIECES = 100
_AMOUNT = re.compile(r"\s*\d+(?:[.,]\d+)?\s*")

MAX_BYTES = 64 * MB
MAX_ROWS = 500_000
STATUSES = ("active", "draft", "archived", "unlisted")

_VARIANT_SIGNS = ("Variant Price", *OPTION_VALUES, "Variant SKU")
_UNTRACKED = frozenset(("", "-", "n/a", "no", "none", "false", "not tracked", "untracked"))
_FORMULA_ESCAPE = re.compile(r"'(?<![^ ]')(?=[-+=@])")
"""Shopify's export puts an apostrophe before what a spreadsheet would take for a formula."""
_MAX_AMOUNT = 10**12
_AMOUNTS = ("Variant Price", "Variant Compare At Price", "Cost per item")
_PRICING_COLUMNS = (*_AMOUNTS, "Variant Grams", "Variant Inventory Tracker", "Variant Inventory Policy")
_Pricing = tuple[float, float | None, float | None, float, bool]
_PricingCache = dict[tuple[object, ...], _Pricing]

Rows = dict[str, list[TableRow]]
"""Each product's rows, by its id."""


def official_heading(column: str, headings: dict[str, str]) -> str:
    """Return a column's heading as Shopify spells it.

    Its import is case-sensitive, and a spreadsheet may have changed the case.
    """
    if column == "Title":
        return column
    names = [column, *(_REQUIRED | _OPTIONAL)[column]]
    if fold(headings["Handle"]) != fold("Handle"):
        names.reverse()
    return next((name for name in names if fold(name) == fold(headings.get(column, ""))), names[0])


def _intact_rows(table: Table, some_refused: bool) -> Iterator[TableRow]:
    """Yield the intact rows, and report those split by an unquoted line break or cut off with the file.

    A short row proves nothing, since some programs leave off a row's last blanks. Nor does a full one, since
    commas in the text add cells and a spreadsheet pads every piece. So the next row must also look like the
    rest of it. `some_refused` says that the table reader dropped rows, as it does a piece with too many
    commas.
    """
    rows, at = table.rows, 0
    while at < len(rows):
        row, end = rows[at], at + 1
        following = rows[end] if end < len(rows) else None
        if some_refused and _is_truncated_head(row) and (not following or following.line > row.line + 1):
            _report_split_row(row, row.line + 1)
        elif (
            following and _is_suspect(row, following) and _runs_on(row, rows[end : _split_row_end(table, at)])
        ):
            _report_split_row(row, following.line)
            end = _split_row_end(table, at)
        elif not following and _is_cut_short(table):
            row.complain(
                None,
                f"the file is cut short, after {row.width} of this row's {table.width} cells: export or"
                " download it again",
            )
        else:
            yield row
        at = end


def _is_cut_short(table: Table) -> bool:
    """Whether the file stops inside its last row, and not merely before that row's last blanks."""
    *earlier, last = table.rows
    if not table.unterminated or last.width >= table.width or any(row.width < table.width for row in earlier):
        return False
    return last.width <= table.positions["Variant Price"] or any(not row.cells[-1] for row in earlier)


def possibly_incomplete(table: Table) -> set[str]:
    """The handles of the products that would have lost rows, if the file has any sign of being cut short.

    An editor may have added a line break after the cut, and a spreadsheet the missing cells too. A missing
    line break is a weak sign, since some programs write none, so the file's other rows can outweigh it. A cut
    right after a line break leaves no sign at all.
    """
    *earlier, last = table.rows
    is_short = last.width < min((row.width for row in earlier), default=table.width)
    is_unfinished = not last.text("Variant Price") and not last.text("Image Src")
    runs = [list(rows) for _, rows in itertools.groupby(table.rows, lambda row: row.identifier("Handle"))]
    handles = [rows[0].identifier("Handle") for rows in runs]
    if is_short or is_unfinished or (table.unterminated and not _has_whole_last_cell(table)):
        # In a sorted sheet, any product may have had rows further down.
        return {handles[-1]} if len(handles) == len(set(handles)) else set(handles)
    return {handles[-1]} if table.unterminated and _may_have_more_variants(runs) else set()


def _has_whole_last_cell(table: Table) -> bool:
    """Whether the last row ends as earlier rows of its kind do, and not as one of them would if cut."""

    def kind(row: TableRow) -> tuple[bool, bool]:
        return bool(row.text("Title")), bool(row.text("Variant Price"))

    *earlier, last = table.rows
    if last.width < table.width:
        return False
    cell = last.cells[table.width - 1]
    if table.positions.get("Status") == table.width - 1:
        return cell.lower() in STATUSES or not last.text("Title")
    alike = [row for row in earlier if kind(row) == kind(last)] or earlier
    endings = {row.cells[table.width - 1] if row.width >= table.width else "" for row in alike}
    return {ending for ending in endings if ending.startswith(cell)} == {cell}


def _may_have_more_variants(runs: list[list[TableRow]]) -> bool:
    """Whether the last product could go on. `runs` has each product's consecutive rows.

    Sizes S, M and L are taken as complete if another product has exactly those, and none goes on to XL.
    """

    def variants(rows: list[TableRow]) -> tuple[tuple[str, ...], ...]:
        return tuple(filter(any, (tuple(map(row.text, OPTION_VALUES)) for row in rows)))

    own, last = variants(runs[-1]), runs[-1][-1]
    # Rows that hold only an image come after the last variant.
    if not any(map(last.text, OPTION_VALUES)) or own[-1][0] == ONLY_VARIANT:
        return False
    alike = [other for other in map(variants, runs[:-1]) if other[: len(own)] == own]
    return set(alike) != {own} or len(alike) * len(own) < 2  # One shared variant may be a coincidence.


def _report_split_row(row: TableRow, line: int) -> None:
    stops = f"stops after {row.width} of its {row.table.width} cells and " * (row.width < row.table.width)
    row.complain(
        None, f"{stops}runs on in row {line}: quotes are missing around a cell that holds a line break"
    )


def _is_suspect(row: TableRow, following: TableRow) -> bool:
    """A quick test that spares nearly every row of a valid file the slower `_runs_on`."""
    if (handle := following.raw("Handle").strip()) == row.raw("Handle").strip():
        return False
    is_whole = row.width == following.width == row.table.width
    return not is_whole or not good_handle(handle) or "<" in following.cells[0]


def _split_row_end(table: Table, at: int) -> int:
    """Return the index after the pieces that would make up one whole row.

    Each line break splits one cell in two.
    """
    rows, end = table.rows, at + 2
    cells = rows[at].width + rows[at + 1].width - 1
    while end < min(len(rows), at + _MAX_PIECES) and cells < table.width:
        cells, end = cells + rows[end].width - 1, end + 1
    return end


def _runs_on(row: TableRow, rest: list[TableRow]) -> bool:
    """Whether the rows in `rest` look like the continuation of `row`."""
    following, width = rest[0], row.table.width
    is_short, has_markup = row.width < width, "<" in following.cells[0]
    is_odd, is_wordy = not good_handle(handle := following.text("Handle")), bool(_WORDS.search(handle))
    if _is_priced(following):  # By chance, if commas have moved its cells back to their columns.
        return _is_truncated_head(row) and is_odd and (is_short or has_markup)
    spare = row.width + sum(each.width - 1 for each in rest) - width  # From commas in the text.
    return (
        (_is_truncated_head(row) and (is_odd or has_markup))
        or (is_short and spare == 0 and _stops_in_prose(row, row.width))
        or (is_short and spare >= 0 and (is_wordy or not handle))
        or (
            following.width < width
            and (has_markup or (is_wordy and _stops_in_prose(row, _filled_width(row))))
        )
        or (spare >= 0 and (is_odd or not spare) and _ends_as_if_priced(rest[-1]))
    )


def _filled_width(row: TableRow) -> int:
    """Return the row's width without the blank cells at its end."""
    return max((at for at, cell in enumerate(row.cells, 1) if cell.strip()), default=0)


def _stops_in_prose(row: TableRow, width: int) -> bool:
    return any(row.table.positions.get(column) == width - 1 for column in _TEXT_COLUMNS)


def _is_truncated_head(row: TableRow) -> bool:
    """Whether this is a product's first row, has no price, and is short or ends before the price column."""
    if not row.text("Title") or _is_priced(row):
        return False
    body, price = row.table.positions.get("Body (HTML)", row.width), row.table.positions["Variant Price"]
    return row.width < row.table.width or body < _filled_width(row) <= price + 1


def _is_priced(row: TableRow) -> bool:
    with contextlib.suppress(ValueError):
        return row.parse_number("Variant Price") is not None
    return False


def _ends_as_if_priced(row: TableRow) -> bool:
    """Whether the row's cells, aligned to the right, put a number in the price column."""
    at = row.table.positions["Variant Price"] - (row.table.width - row.width)
    return row.width < row.table.width and at > 0 and bool(_AMOUNT.fullmatch(row.cells[at]))


class Catalog(NamedTuple):
    products: list[Product]
    unchecked: dict[str, dict[str, str]]
    """For each file, the rules that it cannot show and the column that each one lacks."""


def load_exports(paths: Sequence[FilePath]) -> Catalog:
    """Load the products of one shop from one file or several. Raises `InputError` with every problem."""
    return read_exports(paths)[0]


def read_exports(paths: Sequence[FilePath]) -> tuple[Catalog, Rows]:
    """Load the products as `load_exports` does, and also return the rows that each came from."""
    if not paths:
        raise InputError("a catalog needs at least one Shopify product export")
    problems, unchecked = Problems(), {}
    groups: list[tuple[str, TableRow, list[TableRow]]] = []
    for path in {os.path.realpath(path): path for path in paths}.values():
        with problems.collect():
            earlier = len(problems)
            table = read_table(path, COLUMNS, max_bytes=MAX_BYTES, max_rows=MAX_ROWS, problems=problems)
            unchecked[table.name] = {
                rule: each for rule, each in _NEEDED_COLUMNS.items() if each not in table.headings
            }
            groups += _grouped(_intact_rows(table, some_refused=len(problems) > earlier))
            if not table.rows:
                problems.add(f"{table.name}: has a header but no products")
    variant_ids, image_ids, cache = _ids("V"), _ids("I"), _PricingCache()
    products, rows_of, heads = [], {}, dict[tuple[str, str], TableRow]()
    for product_id, (handle, head, rows) in zip(_ids("P"), groups, strict=False):
        products.append(product := _product(product_id, handle, head, rows, variant_ids, image_ids, cache))
        rows_of[product_id] = rows
        if (first := heads.setdefault((handle, product.title), head)) is not head:  # The files overlap.
            head.complain("Handle", f"{quoted(handle)} is already the product at {first.where()}")
    problems.raise_any()
    return Catalog(products, unchecked), rows_of


def is_export(path: FilePath) -> bool:
    """Whether a file has a handle column, as no export of sales has. An unreadable one may have."""
    search = Search([column for column in COLUMNS if column.name == "Handle"])
    try:
        sheet = top_of(open_source(path, search.score, 1, sys.maxsize), search.score, 1, HEADER_ROWS)
    except InputError:
        return True
    return search.score(sheet.lines[sheet.best][1]) > 0


def _ids(prefix: str) -> Iterator[str]:
    return (f"{prefix}{number}" for number in itertools.count(1))


def _grouped(rows: Iterator[TableRow]) -> Iterator[tuple[str, TableRow, list[TableRow]]]:
    """Yield each product's handle, first row and rows.

    Another title under one handle starts another product.
    """
    by_handle: dict[str, list[TableRow]] = {}
    for row in rows:
        if handle := row.identifier("Handle", required=True):
            by_handle.setdefault(handle, []).append(row)
    for handle, shared in by_handle.items():
        # Sorting a sheet can move the row with the title from the top of its product.
        current: list[TableRow] = []
        titled: dict[str, tuple[TableRow, list[TableRow]]] = {}
        for row in shared:
            if title := " ".join(row.text("Title").split()):
                current = titled.setdefault(title, (row, [] if titled else current))[1]
            current.append(row)
        for head, own in titled.values() or [(shared[0], shared)]:
            yield handle, head, own


def _product(
    product_id: str,
    handle: str,
    head: TableRow,
    rows: list[TableRow],
    variant_ids: Iterator[str],
    image_ids: Iterator[str],
    cache: _PricingCache,
) -> Product:
    variant_rows = [row for row in rows if any(map(row.text, _VARIANT_SIGNS))] or [head]
    names, options = _options(head, variant_rows)
    images: dict[str, Image] = {}
    for row in rows:
        if (url := row.text("Image Src")) and url not in images:
            images[url] = Image(next(image_ids), url, row.text("Image Alt Text"), row.line)
    published = head.flag("Published", blank=True) if not head.text("Status") else _is_published(head)
    return Product(
        id=product_id,
        handle=handle,
        title=" ".join(head.text("Title", required=True).split()),
        description=head.text("Body (HTML)"),
        vendor=head.text("Vendor"),
        product_type=head.text("Type"),
        tags=split_tags(head.text("Tags")),
        status=_status(head, published),
        seo_title=head.text("SEO Title"),
        seo_description=head.text("SEO Description"),
        variants=tuple(map(_variant, variant_rows, options, variant_ids, itertools.repeat(cache))),
        images=tuple(images.values()),
        metafields={},
        gift_card=head.flag("Gift Card", blank=False),
        file=head.table.name,
        row=head.line,
        published=published,
        option_names=names,
    )


def _is_published(head: TableRow) -> bool:
    return flag_of(head.text("Published")) is not False


def split_tags(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def _options(head: TableRow, variant_rows: list[TableRow]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """Return the names of the options in use, which may be blank, and each variant's values."""
    names, columns, present = [], [], head.table.positions
    for name_column, column in zip(OPTION_NAMES, OPTION_VALUES, strict=True):
        if column in present:
            name, values = head.text(name_column), [row.text(column) for row in variant_rows]
            if any(values) or (name and (name != "Title" or len(variant_rows) > 1)):
                is_nameless = name_column in present and set(values) != {ONLY_VARIANT}
                names.append(name or ("" if is_nameless else column.removesuffix(" Value")))
                columns.append(values)
    if columns:
        return tuple(names), list(zip(*columns, strict=True))
    has_options = OPTION_NAMES[0] in present and OPTION_VALUES[0] in present
    return ("Title",) * has_options, [(ONLY_VARIANT,) * has_options] * len(variant_rows)


def _variant(row: TableRow, options: tuple[str, ...], variant_id: str, cache: _PricingCache) -> Variant:
    price, compare_at_price, cost, grams, counted = _pricing(row, cache)
    return Variant(
        variant_id,
        _FORMULA_ESCAPE.sub("", " / ".join(filter(None, options))) or ONLY_VARIANT,
        row.identifier("Variant SKU"),
        price,
        compare_at_price,
        cost,
        row.identifier("Variant Barcode"),
        (row.optional_integer("Variant Inventory Qty") or 0,),
        row.line,
        options,
        grams,
        counted,
    )


def _pricing(row: TableRow, cache: _PricingCache) -> _Pricing:
    """Parse a variant's prices, weight and stock tracking. Most variants share them, hence the cache."""
    if (pricing := cache.get(cells := (row.table, *map(row.raw, _PRICING_COLUMNS)))) is None:
        problems = len(row.table.problems)
        price, compare_at_price, cost = (_money(row, column) for column in _AMOUNTS)
        pricing = price or 0.0, compare_at_price, cost, _grams(row), _is_tracked(row)
        if len(row.table.problems) == problems:  # Not cached otherwise, so that each wrong cell is reported.
            cache[cells] = pricing
    return pricing


def _money(row: TableRow, column: str) -> float | None:
    # Shopify writes 0.00 for a compare-at price or a cost that is not set.
    return (row.optional_number(column, -_MAX_AMOUNT, _MAX_AMOUNT) or None) if row.raw(column) else None


def _grams(row: TableRow) -> float:
    """Parse the weight.

    It only serves to explain a price, so an unreadable one is no reason to refuse the file.
    """
    try:
        return max(row.parse_number("Variant Grams") or 0.0, 0.0) if row.raw("Variant Grams") else 0.0
    except ValueError:
        return 0.0


def _is_tracked(row: TableRow) -> bool:
    tracker = "Variant Inventory Tracker"
    if tracker in row.table.positions and row.text(tracker).lower() in _UNTRACKED:
        return False
    policy = row.text("Variant Inventory Policy").lower()
    return policy == "deny" or not (policy == "continue" or flag_of(policy))


def _status(row: TableRow, published: bool) -> str:
    status = row.text("Status").lower()
    if not status:  # Exports from before the Status column mark a draft as unpublished.
        return "active" if published else "draft"
    if status not in STATUSES:
        row.complain("Status", f"{quoted(row.text('Status'))} is not one of {', '.join(STATUSES)}")
    return status
