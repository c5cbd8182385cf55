"""A shop's list of products, read as one line of figures for each."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fashionsim.core.errors import InputError, Problems, quoted
from fashionsim.core.wording import and_more, for_some, listed
from fashionsim.importing.product_headings import (
    DAYS_IN,
    LABELS,
    MAIN,
    Columns,
    choose_columns,
    currency_in,
    header_score,
    meaning_of,
)
from fashionsim.io.cells import DateOrder, DateReader
from fashionsim.io.sheets import HEADER_ROWS, MAX_COLUMNS, Sheet, open_source, too_many_rows, top_of
from fashionsim.io.tables import Table, TableRow, fold
from fashionsim.multichannel import limits

# -- A name of its own for each product, where variations share a title.


_NO_OPTION = ("", "defaulttitle")


def name_products(
    rows: list[TableRow], every_row: list[TableRow], options: list[str]
) -> tuple[list[str], set[str]]:
    """The names, and the columns besides the title that they needed."""
    names = _titles(rows, every_row, options)
    used: set[str] = set()
    for columns in (options, ["sku"], ["handle"]):
        # `Tee` in one size and `TEE` in another are one title, typed twice.
        titles = list(map(fold, names)) if columns is options else list(names)
        counts = Counter(titles)
        for index, row in enumerate(rows):
            if counts[titles[index]] > 1 or not names[index]:
                parts = {key: text for key in columns if fold(text := _text(row, key)) not in _NO_OPTION}
                parts = {key: text for key, text in parts.items() if text != names[index]}
                names[index] = " - ".join(filter(None, [names[index], " / ".join(parts.values())]))
                used |= parts.keys()
    return names, used


def check_name(row: TableRow, name: str, first_rows: dict[str, int]) -> None:
    if not name:
        row.complain("name", "is blank")
    elif len(name) > limits.MAX_NAME:
        row.complain("name", f"is longer than {limits.MAX_NAME} characters")
    elif first_rows.setdefault(name, row.line) != row.line:
        row.complain("name", f"{quoted(name)} is also in row {first_rows[name]}: give each its own name")


def _titles(rows: list[TableRow], every_row: list[TableRow], options: list[str]) -> list[str]:
    """A variation with no title has that of its handle's first row, or else of the row above."""
    titles, by_handle, above = {}, {"": ""}, ""
    for row in every_row:
        if title := _text(row, "name"):
            by_handle.setdefault(row.text("handle"), title)
            above = title
        elif not row.text("handle") and any(row.text(key) for key in options):
            title = above
        titles[row] = title
    return [titles[row] or by_handle.get(row.text("handle"), row.text("handle")) for row in rows]


def _text(row: TableRow, column: str) -> str:
    return row.identifier(column).replace("\xa0", " ")  # nobody could type it in an action


# -- The rows of a list that are not products: totals, headings, and the parents of variations.


FIGURES = ("cost", "price", "other price", "daily sales", "stock")

_SUM = r"totale?s?|sum|summe|gesamt|totaal|итого|всего|合計|合计|小計|小计|합계"
_SURE = r"sub[\s-]?totals?|grand\s*totals?|zwischensumme|sous[\s-]total"
_TOTAL = re.compile(rf"\W*(?:{_SUM}|average|all products|all items)\W*|.*\b(?:{_SURE})\b.*", re.I | re.S)
_MAYBE_TOTAL = re.compile(rf".*\b(?:{_SUM})\b.*", re.I | re.S)
_PARENT_TYPES = ("variable", "grouped", "configurable", "parent")
_OTHER_TYPES = ("variation", "variant", "simple", "child")
_LONGEST_LABEL = 200


def sift(
    rows: list[TableRow], cells: Mapping[int, list[str]], options: list[str]
) -> tuple[list[TableRow], list[str]]:
    """The products, and notes on the rest. `cells` has each whole row by its number."""
    wanted = {fold(row.identifier("parent")) for row in rows} - {""}
    # Elsewhere the column is a category, and a baby shop may well have one for parents.
    parent_types = _PARENT_TYPES if any(_type(row) in _OTHER_TYPES for row in rows) else ()
    products: list[TableRow] = []
    parents, bare, doubtful, labelled = [], [], [], []
    for row in rows:
        if _type(row) in parent_types or (wanted & keys_of(row) and _type(row) not in _OTHER_TYPES):
            parents.append(row)
        elif _is_surely_a_total(row, cells[row.line]):
            labelled.append(row)
        elif not any(row.text(column) for column in FIGURES):
            bare.append(row)
        else:
            products.append(row)
            if not any(map(row.text, options)) and _may_be_a_total(row, cells[row.line]):
                doubtful.append(row)
    summed = _sums(products, doubtful)
    found = {
        "a total, not a product": sorted([*labelled, *summed], key=lambda row: row.line),
        "left out as the parent of other rows": parents,
        "left out for having no figures": bare,
        "a product, since its figures add up no other rows": [
            row for row in doubtful if row not in summed and row.text("name")
        ],
    }
    notes = [f"{what}: {and_more([_place(row) for row in some])}" for what, some in found.items() if some]
    return [row for row in products if row not in summed], notes


def keys_of(row: TableRow) -> set[str]:
    """What its variations may call it in their parent column."""
    if "parent" not in row.table.positions or row.text("parent"):
        return set()
    keys = (row.identifier("sku"), row.text("name"), row.text("id"), f"id:{row.text('id')}")
    return set(map(fold, keys)) - {"", "id"}


def _type(row: TableRow) -> str:
    return fold(row.text("type").partition(",")[0])


def _place(row: TableRow) -> str:
    return f"row {row.line}" + (f" {quoted(row.text('name'))}" if row.text("name") else "")


def _says(label: re.Pattern[str], cells: list[str]) -> bool:
    return any(label.fullmatch(cell.strip()[:_LONGEST_LABEL]) for cell in cells)


def _is_surely_a_total(row: TableRow, cells: list[str]) -> bool:
    """The label may stand in any column, if the row has no name."""
    name = row.text("name")
    return not row.text("handle") and _says(_TOTAL, [name] if name else cells)


def _may_be_a_total(row: TableRow, cells: list[str]) -> bool:
    """A yoghurt and a toothpaste are called Total, so only the figures can tell."""
    if row.text("handle"):
        return False
    return not (row.text("name") or row.text("sku")) or _says(_MAYBE_TOTAL, [row.text("name"), cells[0]])


def _sums(rows: list[TableRow], doubtful: list[TableRow]) -> set[TableRow]:
    """Those of `doubtful` that have no money, or whose units sum the rows just above or below."""
    suspects = set(doubtful)
    sums = {row for row in doubtful if row.text("name") and not (row.text("cost") or row.text("price"))}
    for ordered in (rows, rows[::-1]) if suspects else ():
        # Each running total so far, with how many rows made it: a sum is the gap back to one of them.
        stock = sales = 0.0
        marks, count, last = {(0.0, 0.0): 0}, 0, None
        for row in ordered:
            if row in sums:
                continue
            own_stock, own_sales = _amount(row, "stock"), _amount(row, "daily sales")
            start = marks.get((round(stock - own_stock, 4), round(sales - own_sales, 4)), count)
            # One row's units are too easily alike, so its money must be the same too.
            alike = last is not None and all(_amount(row, key) == _amount(last, key) for key in FIGURES)
            # So are small sales with no stock beside them, unless they are the whole list's.
            adds_up = count - start > 1 and (own_stock > 0 or start == 0)
            if row in suspects and (alike or adds_up):
                sums.add(row)
                continue
            stock, sales, count, last = stock + own_stock, sales + own_sales, count + 1, row
            marks[round(stock, 4), round(sales, 4)] = count
    return sums


def _amount(row: TableRow, column: str) -> float:
    try:
        return row.parse_number(column) or 0.0
    except ValueError:
        return 0.0  # it is complained of if the row is a product


# -- Telling a record of sales from a list of products.


_SAMPLE = 40
_OF_A_SALE = re.compile(
    r"(?:order|invoice|transaction|receipt|sale)(?:id|no|number|date)?|lineitem.*|customer(?:id|name)?"
    r"|(?:gross|net)sales"
)
_SEARCH_TERM = re.compile(r"[^:]+:\s\(.+\)")  # how Google Trends heads a column
_ORDERS: tuple[DateOrder, ...] = ("day", "month")
_READERS = [DateReader(list, order, in_workbook=False) for order in _ORDERS]


def is_sales_export(sheet: Sheet) -> bool:
    """Whether its rows or its columns are dated, as more than a note on each product."""
    header, *rows = (cells[:MAX_COLUMNS] for _, cells in sheet.lines[sheet.best :][: _SAMPLE + 1])
    places = {found.column: at for at, cell in enumerate(header) if (found := meaning_of(cell))}
    if sum(map(_is_date, header)) > 2:
        return "daily sales" not in places
    columns = [[cells[at] if at < len(cells) else "" for cells in rows] for at in range(len(header))]
    dated = [at for at, cells in enumerate(columns) if 2 * sum(map(_is_date, cells)) > len(rows)]
    if not dated or any(
        map(_SEARCH_TERM.fullmatch, (cell[:200] for row in (header, *rows[:1]) for cell in row))
    ):
        return False
    by_the_day = any(fold(header[at]) in ("date", "day") for at in dated)
    if "daily sales" in places:
        others = (
            cells for at, cells in enumerate(columns) if at == places.get("name") or not _has_digits(cells)
        )
        return by_the_day and len(set(zip(*others, strict=True))) < len(rows)
    return by_the_day or "name" not in places or any(_OF_A_SALE.fullmatch(fold(cell)) for cell in header)


def _has_digits(cells: list[str]) -> bool:
    return any(letter.isdigit() for cell in cells for letter in cell[:20])


def _is_date(cell: str) -> bool:
    for reader in _READERS:
        try:
            # Eight digits could as well be a product's code.
            return bool(reader.read(cell.strip())) and not cell.strip().isdigit()
        except ValueError:
            continue
    return False


# -- From the file to one line of figures for each product.


_USE_SALES = "`fashionsim new --sales FILE FOLDER`"
_WITH_UNIT = re.compile(r"(\d{1,4}(?:[.,]\d\d?)?)\s*([a-z ]{1,20}?)s?\.?", re.IGNORECASE)


class Line(NamedTuple):
    name: str
    cost: float
    price: float
    sales: float
    """Units a day."""
    stock: float | None
    lead: float | None
    """In days."""
    elasticity: float | None
    """As economists give it: the share of sales lost for each share of a rise in price."""


def read_product_list(source: Path) -> tuple[list[Line], list[str]]:
    """The products, and what was decided on the way. Raises `InputError` with every problem."""
    sheet = _sheet(source)
    columns = choose_columns(sheet)
    table = Table(sheet, sheet.best, columns.positions, Problems())
    rows, left_out = sift(table.rows, dict(sheet.lines), columns.options)
    names, naming = name_products(rows, table.rows, columns.options)
    figures = _Figures(table, columns)
    lines = [figures.line(row, name) for row, name in zip(rows, names, strict=True)]
    _require_one_currency(table, rows)
    table.problems.raise_any()
    if not lines:
        raise InputError(f"{table.name}: has no products under its header")
    notes = [*columns.notes, *left_out, *for_some(figures.decided)]
    if naming:
        used = listed(heading for key, heading in table.headings.items() if key in naming)
        notes.append(f"name: products whose title is shared or blank are told apart by {used}")
    return lines, notes + _unused(sheet, table, columns, naming | figures.used)


def _sheet(source: Path) -> Sheet:
    try:
        opened = open_source(source, header_score, len(MAIN), limits.MAX_FILE_BYTES)
    except InputError as error:
        if source.is_file() and source.stat().st_size > limits.MAX_FILE_BYTES:
            raise InputError(f"{error.problems[0]}; for an export of sales, use {_USE_SALES}") from None
        raise
    sheet = top_of(opened, header_score, len(MAIN), limits.MAX_PRODUCTS + HEADER_ROWS + 1)
    if is_sales_export(sheet):
        raise InputError(f"{sheet.name}: looks like sales by date, not a list of products: use {_USE_SALES}")
    if len(sheet.lines) - sheet.best - 1 > limits.MAX_PRODUCTS:
        raise too_many_rows(sheet.name, limits.MAX_PRODUCTS)
    return sheet


class _Figures:
    def __init__(self, table: Table, columns: Columns) -> None:
        self._columns, self._headings = columns, table.headings
        self._by_key = {key: row for row in table.rows for key in keys_of(row)}
        self.decided: dict[str, list[str]] = defaultdict(list)
        self.used = {"parent"}
        self._first_rows: dict[str, int] = {}

    def line(self, row: TableRow, name: str) -> Line:
        check_name(row, name, self._first_rows)
        days, most_elastic = self._columns.days["daily sales"], limits.MAX_ELASTICITY
        cost = self._or_parent(row, name, "cost").number("cost", 0, limits.MAX_PRICE)
        price = row.number(self._price_column(row, name), 0, limits.MAX_PRICE)
        sales = math.nan
        if _is_a_count(row, "daily sales", "units sold"):
            sales = row.number("daily sales", 0, limits.MAX_DAILY_DEMAND * days) / days
        stock, lead = self._stock(row), self._lead(self._or_parent(row, name, "lead time"))
        elasticity = row.optional_number("elasticity", -most_elastic, most_elastic)
        return Line(name, cost, price, sales, stock, lead, elasticity and abs(elasticity))

    def _or_parent(self, row: TableRow, name: str, column: str) -> TableRow:
        parent = self._by_key.get(fold(row.identifier("parent")))
        if parent is None or row.text(column) or not parent.text(column):
            return row
        self.decided[f"{column}: its parent's where none is given"].append(name)
        return parent

    def _price_column(self, row: TableRow, name: str) -> str:
        if row.text("price") or not row.text("other price"):
            return "price"
        first, other = (quoted(self._headings[key]) for key in ("price", "other price"))
        self.decided[f"price: from {other} where {first} is blank"].append(name)
        self.used.add("other price")
        return "other price"

    def _stock(self, row: TableRow) -> float | None:
        counts = [
            row.optional_number(key, high=limits.MAX_UNITS)
            for key in self._columns.locations
            if _is_a_count(row, key, "units in stock")
        ]
        given = [count for count in counts if count is not None]
        return sum(given) if given else None

    def _lead(self, row: TableRow) -> float | None:
        written = _WITH_UNIT.fullmatch(row.text("lead time"))
        if written and (days := DAYS_IN.get(fold(written[2]))):
            lead = float(written[1].replace(",", ".")) * days
            if lead > limits.MAX_LEAD:
                row.complain("lead time", f"must be at most {limits.MAX_LEAD:,} days, not {written[0]}")
            return lead
        days = self._columns.days.get("lead time", 1)
        if not _is_a_count(row, "lead time", "days"):
            return None
        number = row.optional_number("lead time", 0, math.floor(limits.MAX_LEAD / days))
        return number and number * days


def _is_a_count(row: TableRow, column: str, of: str) -> bool:
    if row.shows(column) != "money":
        return True
    row.complain(column, f"{quoted(row.text(column))} is money, not a count of {of}")
    return False


def _require_one_currency(table: Table, rows: list[TableRow]) -> None:
    money = ("cost", "price")
    headed = {column: currency_in(table.headings[column]) for column in money}
    first = None
    for row in rows:
        for column in money:
            if currency := currency_in(row.text(column)) or headed[column]:
                first = first or (currency, f"row {row.line}'s {column}")
                if currency != first[0]:
                    row.complain(column, f"is in {currency}, and {first[1]} in {first[0]}: use one currency")
                    return


def _unused(sheet: Sheet, table: Table, columns: Columns, needed: set[str]) -> list[str]:
    spare = {*LABELS, *columns.options, "other price"} - needed
    read = {at for key, at in table.positions.items() if key not in spare}
    header = sheet.lines[sheet.best][1]
    unused = [
        " ".join(cell.split())
        for at, cell in enumerate(header[:MAX_COLUMNS])
        if cell.strip() and at not in read
    ]
    return [f"unused columns: {listed(unused)}"] if unused else []
