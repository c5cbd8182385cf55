"""Opening the files of an import: finding each one's header, its number format and its chosen columns."""

import hashlib
import math
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from fashionsim.core.errors import MAX_LISTED, InputError, Problems, quoted
from fashionsim.core.wording import and_more, counted, listed
from fashionsim.history import limits
from fashionsim.history.scenario import Floats
from fashionsim.importing import headings, vocabulary
from fashionsim.importing.headings import PRODUCTS, SALES, Headings
from fashionsim.importing.request import Findings, RedactedProblems, Request
from fashionsim.io.cells import NumberReader, StoredNumber, is_date, is_number, number_readings
from fashionsim.io.sheets import MAX_COLUMNS, Sheet, Source, filled, open_source, top_of
from fashionsim.io.streams import Stream
from fashionsim.io.tables import fold, is_nothing

MAX_BAD_SHARE = 0.05
"""Bad rows are left out and named, up to this share of a file's rows and `MAX_LISTED` faults."""
_TOP_ROWS, _SAMPLE_ROWS = 300, 2_000
_ROWS_FOR_A_FORM = 20
"""So many rows show that a program wrote a column, always in the same form."""
_ROLE_POINTS, _NEVER_PERFECT = 100, 10**9
_TABLE_PREFIX = re.compile(r"'?([\w ]+)'?(?:\[([^\]]+)\]|\.(\w[\w ]*))")
_PRODUCT_TABLE = re.compile(r"products?|items?", re.IGNORECASE)
_WHOLE_CURRENCIES = re.compile(r"(?<![a-z])(?:idr|rp|vnd|clp|cop|pyg|isk|huf|jpy|krw)(?![a-z])|[₫₩¥]", re.I)
_POINT_CURRENCIES = re.compile(r"(?<![a-z])(?:kwd|bhd|omr|jod|usd|gbp|inr|aud)(?![a-z])|[£₹]", re.I)


@dataclass
class Export:
    """An open file with a sample of its first rows. A place is a column's index."""

    source: Source
    top: Sheet
    has_header: bool = True
    given: list[tuple[str, str]] = field(default_factory=list)
    """The `--column` flags that apply to it."""
    decimal_mark: str | None = None
    questions: list[str] = field(default_factory=list)
    """What only a flag can settle. They are asked together, once the file has been read."""
    _infer_mark: Callable[[], str | None] | None = None

    @cached_property
    def name(self) -> str:
        return Path(self.source.name).name

    @property
    def header(self) -> list[str]:
        return self.top.lines[self.top.best][1]

    @cached_property
    def headings(self) -> list[str]:
        """The header as it is matched against roles, with a blank for each column that is to be ignored."""
        ignored = [at for role, at in self.chosen() if role == "ignore"]
        plain = _without_table_prefix(self.header[:MAX_COLUMNS])
        return ["" if at in ignored else " ".join(heading.split()) for at, heading in enumerate(plain)]

    @property
    def signature(self) -> str:
        """A digest that is the same for all exports of one kind from one shop."""
        return _digest("|".join(fold(heading) for heading in self.header if not is_date(heading)))

    @property
    def heading_digests(self) -> list[str]:
        """By these, an export is known again when it has gained or lost a column."""
        headings = (fold(heading) for heading in self.header[:MAX_COLUMNS] if not is_date(heading))
        return sorted({_digest(heading)[:6] for heading in headings if heading and self.has_header})

    @property
    def has_orders(self) -> bool:
        """Whether it is surely sales, and not dated counts."""
        return (
            bool(headings.dialect_of(self.headings)) or {"date", "order"} <= SALES.find(self.headings).keys()
        )

    def chosen(self) -> list[tuple[str, int]]:
        """The roles and places that flags give."""
        return [(role, at) for role, name in self.given if (at := self.place_of(name)) is not None]

    def place_of(self, name: str) -> int | None:
        """The place of a column that `--column` names, by heading or by number."""
        if name in self.header:
            return self.header.index(name)
        folded = [fold(heading) for heading in self.header]
        if fold(name) and fold(name) in folded:
            return folded.index(fold(name))
        return int(name) - 1 if name.isdecimal() and 0 < int(name[:9]) <= len(folded) else None

    def flag(self, role: str, at: int) -> str:
        """The flag that gives a column a role, as it would be typed."""
        heading = self.header[at].strip()
        return f"--column {role}={shlex.quote(heading if self.place_of(heading) == at else str(at + 1))}"

    def widen_sample(self) -> None:
        """Hold more rows, which a table with thousands of columns could not afford."""
        if len(self.top.lines) >= _TOP_ROWS - 1:
            last = self.top.lines[-1][0]
            more = [line for line in self.source.lines(_SAMPLE_ROWS) if line[0] > last]
            self.top = replace(self.top, lines=self.top.lines + more)

    def column(self, at: int) -> list[str]:
        """A column's cells in the sample, blank ones too."""
        cells = (row[at] if at < len(row) else "" for _, row in self.top.lines[self.top.best + 1 :])
        return [cell if isinstance(cell, StoredNumber) else cell.strip() for cell in cells]

    def values(self, at: int) -> set[str]:
        """A column's distinct cells in the sample, without blank ones."""
        cells = {row[at] for _, row in self.top.lines[self.top.best + 1 :] if at < len(row)}
        return set(map(str.strip, cells)) - {""}

    def numbers(self, at: int) -> Floats:
        """A column's numbers in the sample, with NaN for any other cell."""
        cells = self.column(at)
        reader = self._configured(NumberReader(self.source.delimiter, lambda: iter(cells)))

        @cache
        def read(cell: str) -> float:
            try:
                return reader.read(cell.removesuffix("%").strip() if "%" in cell else cell)
            except ValueError:
                return math.nan

        return np.array([*map(read, cells)], np.float64)

    def holds(self, at: int, kind: Callable[[str], bool]) -> bool:
        """Whether a column is mostly of that kind, apart from blanks and totals."""
        written = (cell for cell in self.column(at) if not is_nothing(cell) and not vocabulary.is_total(cell))
        cells = list(islice(written, 40))
        return 2 * sum(map(kind, cells)) > len(cells)

    def all_rows(self) -> Iterator[list[str]]:
        header_row = self.top.lines[self.top.best][0]
        with closing(self.source.blocks()) as blocks:
            yield from (cells for number, cells in chain.from_iterable(blocks) if number > header_row)

    def expect_numbers(self, roles: Mapping[str, int]) -> None:
        """Say which columns can settle the decimal mark, should a cell such as `46.000` be met."""
        self._infer_mark = cache(lambda: self._decimal_mark(roles))

    def stream(self, positions: Mapping[str, int], max_rows: int, request: Request) -> Stream:
        problems = RedactedProblems() if request.sales or request.products else Problems()
        stream = Stream(self.source, self.top, positions, max_rows, problems, request.date_order)
        stream.problems.raise_any()
        self._configured(stream.numbers)
        return stream

    def finish(self, stream: Stream, rows: int, findings: Findings) -> None:
        """After reading `rows`, ask the open questions, and name the bad rows or refuse the file."""
        if self.questions:
            raise InputError(*(f"{self.source.name}: {question}" for question in self.questions))
        try:
            stream.problems.raise_any()
        except InputError as error:
            bad = len(stream.bad_rows)
            if not 0 < bad <= MAX_BAD_SHARE * rows or len(stream.problems) > MAX_LISTED:
                raise
            causes = [problem.removeprefix(f"{self.source.name}, ") for problem in error.problems]
            findings.left_out.append(
                f"{self.name}: {counted(bad, 'row')} that cannot be read: {and_more(causes, separator='; ')}"
            )
        if self.source.similar_worksheets:
            findings.warning.append(
                f"{self.name}: only the worksheet {quoted(self.source.worksheet)} was read, and not"
                f" {listed(self.source.similar_worksheets, 3)}: save each as a file of its own, and give them"
                " all"
            )

    def describe_encoding(self, names: Sequence[str]) -> list[str]:
        """A line about the code page, if the file is not Unicode, with one of `names` to check it by."""
        if not self.source.code_page:
            return []
        sample = next(
            (f", as in {quoted(name)}" for name in chain(names, self.header) if not name.isascii()), ""
        )
        return [
            f"{self.name}: the encoding is {self.source.code_page}{sample}. If that is garbled, name the"
            " right one, such as --encoding cp1250"
        ]

    def refuse_if_cut(self, stream: Stream, key_roles: Sequence[str], findings: Findings) -> None:
        """Refuse a file that stops inside its last row, as a broken download does.

        Such a file has no final line break. Its last row is shorter than all others, or ends in the start of
        what other rows have in that column. A quantity of 1 after one of 12 proves nothing.
        """
        if not stream.unterminated:
            return
        lines = dict(filled(chain(self.top.lines[self.top.best + 1 :], *stream.last_blocks)))
        number = max(lines, default=0)
        last, others = lines.pop(number, []), [cells for cells in lines.values() if len(cells) > 1]
        if not others or any(map(vocabulary.is_total, last)):
            return
        if len(last) == 1 and len(lines[max(lines)]) < stream.width:  # the end of a footer
            return
        is_cut: bool | None
        if len(last) < min(stream.width, *map(len, others)):
            places = [stream.positions[role] for role in key_roles if role in stream.positions]
            is_cut = (len(last) > 1 and any(at < len(last) and last[at].strip() for at in places)) or None
        else:
            is_cut = len(last) == stream.width and _last_cell_is_cut(last, others, stream.positions)
        cause = f"row {number} has no line break at its end, and looks cut short"
        if is_cut:
            raise self.refusal(f"{cause}: export the file again or, if it is whole, add the line break")
        if is_cut is None:
            findings.warning.append(f"{self.name}: {cause}: if it is, export the file again")

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.source.name}: {cause}")

    def _configured(self, reader: NumberReader) -> NumberReader:
        reader.mark, reader.infer_mark = self.decimal_mark, None if self.decimal_mark else self._infer_mark
        reader.remedy = "add --decimal-comma if the file writes a half as 0,5, or --decimal-point if as 0.5"
        return reader

    def _decimal_mark(self, roles: Mapping[str, int]) -> str | None:
        """The mark that other figures or the currency show. None leaves it to the reader's usual rule."""
        money = {at for role, at in roles.items() if role in headings.MONEY_ROLES}
        places, marks = money | {at for role, at in roles.items() if role == "units"}, list[str]()
        doubtful, has_hundreds = dict[str, None](), False
        cells = ((at, row[at]) for row in self.all_rows() for at in places if at < len(row))
        for at, cell in cells:
            readings = {} if isinstance(cell, StoredNumber) else number_readings(cell.strip())
            if len(readings) == 1 and not cell.endswith(".0"):
                marks += readings
                if len(marks) > 20:
                    break
            elif at in money and len(set(readings.values())) > 1:
                doubtful[cell.strip()] = None
            elif at in money and readings:
                has_hundreds |= abs(readings["."]) >= 100
        if marks or not doubtful:
            return marks[0] if len(set(marks)) == 1 else None
        first = next(iter(doubtful))
        written, other = (".", ",") if re.search(r"\d\.\d", first) else (",", ".")
        currency = " ".join([first, *self.column(roles["currency"])[:9]] if "currency" in roles else [first])
        dialect = headings.dialect_of(self.headings)
        currency += " ".join(["", dialect.currency if dialect else "", *(self.header[at] for at in money)])
        # A file with a fixed three decimals would not write a bare 500 beside 46.000.
        has_zeros = any(re.search(r"0\D*$", cell) for cell in doubtful)
        if _WHOLE_CURRENCIES.search(currency) or (has_hundreds and has_zeros):
            return other
        if _POINT_CURRENCIES.search(currency):
            return "."
        if self.source.delimiter in ((",", ";") if written == "," else (",",) * (not has_zeros)):
            return None
        readings = number_readings(first)
        self.questions.append(
            f"{quoted(first)} could be {readings[',']:g} or {readings['.']:g}: add --decimal-comma for the"
            " first, or --decimal-point for the second"
        )
        return "."


def open_export(path: Path, table: Headings, request: Request, max_bytes: int) -> Export:
    """The header is the row with the most known headings or, failing that, the first of the widest."""
    given = {fold(name): role for role, name in request.columns if not name.isdecimal()}

    @cache
    def roles_of(cell: str) -> list[str]:
        return [match.role for match in table.matches(cell)[:1]]

    def score(cells: list[str]) -> int:
        texts = [cell for cell in _without_table_prefix(cells) if cell and not cell[0].isdigit()]
        named = {role for cell in texts for role in roles_of(cell)}
        named |= {given[key] for cell in cells if given and (key := fold(cell)) in given}
        named |= {"date", "units"} if dates_across(cells) else set()
        width = max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)
        return _ROLE_POINTS * len(named) + min(width, _ROLE_POINTS - 1)

    source = open_source(
        path, score, _NEVER_PERFECT, max_bytes, limits.MAX_WIDE_COLUMNS + 1, request.encoding
    )
    top = top_of(source, score, _NEVER_PERFECT, _TOP_ROWS)
    best, has_header = top.lines[top.best][1], True
    if len(best) > limits.MAX_WIDE_COLUMNS:
        raise InputError(f"{path}: has more than the limit of {limits.MAX_WIDE_COLUMNS:,} columns")
    if score(best) < 3 * _ROLE_POINTS and _is_dated_row(best):
        first = next(at for at, (_, cells) in enumerate(top.lines) if len(cells) >= len(best) - 1)
        if not _is_dated_row(top.lines[first][1]) and first < top.best:
            top = replace(top, best=first)
        elif score(best) < 2 * _ROLE_POINTS or sum(map(is_number, best)):
            rows, numbers = top.lines[first:], [str(at + 1) for at in range(len(best))]
            top, has_header = replace(top, lines=[(rows[0][0] - 1, numbers), *rows], best=0), False
    return Export(source, top, has_header, decimal_mark=request.decimal_mark)


def open_exports(request: Request) -> tuple[list[Export], list[Export]]:
    """The sales files and the product files."""
    problems, sales, products = Problems(), list[Export](), list[Export]()
    for opened, paths, table, max_bytes in (
        (sales, request.sales, SALES, limits.MAX_SALES_BYTES),
        (products, request.products, PRODUCTS, limits.MAX_FILE_BYTES),
    ):
        for path in paths:
            with problems.collect():
                opened.append(open_export(path, table, request, max_bytes))
    problems.raise_any()
    apply_columns(request, sales, products)
    return sales, products


def apply_columns(request: Request, sales: list[Export], products: list[Export]) -> None:
    """Give each file the `--column` flags that apply to it.

    A heading applies to every file that has it. A number applies to the sales files if they have that role,
    except that a `sku` or a `cost` goes to the product files if there are any.
    """
    problems = Problems()
    for role, name in request.columns:
        takers = [
            files if role in (*table.spellings, "product", "ignore") else []
            for files, table in ((sales, SALES), (products, PRODUCTS))
        ]
        if name.isdecimal() and all(takers):
            takers = takers[1:] if role in ("sku", "cost") else takers[:1]
        exports = [export for export in chain(*takers) if export.place_of(name) is not None]
        for export in exports:
            export.given.append((role, name))
        if not exports:
            problems.add(
                f"--column {role}: no file with that role has a column {quoted(name)}: check its spelling, or"
                " give its number"
            )
    problems.raise_any()


def sort_exports(
    sales: list[Path], products: list[Path], others: list[Path]
) -> tuple[list[Path], list[Path]]:
    """The sales and product files, with `others`, which a command line gave after either flag."""
    if others and not sales and not products:
        raise InputError(f"{others[0]}: put --sales or --products before it")
    if not (others and sales and products):
        return (sales + others, products) if sales else (sales, products + others)

    def opened(path: Path) -> Export:
        return open_export(path, SALES, Request(), limits.MAX_SALES_BYTES)

    sales, products, signatures = list(sales), list(products), {opened(path).signature for path in sales}
    for path in others:
        export = opened(path)
        dated = (export.holds(at, is_written_date) for at in range(len(export.header)))
        is_catalog = PRODUCTS.find(export.headings).keys() & {"launched", "ends", "handle"}
        if export.signature in signatures or export.has_orders:
            sales.append(path)
        elif dates_across(export.header) or (any(dated) and not is_catalog):
            raise InputError(f"{path}: could be sales or counts: put --sales or --products before it")
        else:
            products.append(path)
    return sales, products


def is_written_date(cell: str) -> bool:
    """Whether a cell is a date. Eight digits are more often a code."""
    return is_date(cell) and (not cell.strip().isdecimal() or cell.strip().startswith("20"))


def dates_across(cells: list[str]) -> list[int]:
    """The places of dates that are headings: a run of them, which is most of the row."""
    if len(cells) < 3 or not any(map(is_written_date, cells[len(cells) // 2 :][:3])):
        return []
    dated = [at for at, cell in enumerate(cells) if is_written_date(cell)]
    others = [cell for at, cell in enumerate(cells) if cell.strip() and not dated[0] <= at <= dated[-1]]
    is_run = len(dated) >= max(2, 0.7 * (dated[-1] - dated[0] + 1)) and dated[0] > 0
    return dated if is_run and not any(map(is_number, others)) else []


def _is_dated_row(cells: list[str]) -> bool:
    return any(map(is_written_date, cells)) and not dates_across(cells)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _last_cell_is_cut(last: list[str], others: list[list[str]], positions: Mapping[str, int]) -> bool | None:
    """Whether a row of full width ends in part of a cell. None if it may, and the other rows cannot tell."""
    end, cell = len(last) - 1, last[-1]
    role = next((role for role, at in positions.items() if at == end), "")
    rows = [row for row in others if len(row) > end]
    if role in ("", "order") or not rows:
        return False
    keys = [at for key, at in positions.items() if key in ("sku", "name", "units") and at != end]
    usual = {row[end] for row in rows if all(row[at] == last[at] for at in keys)}
    if cell in usual:
        return False
    if any(_is_cut_from(each, cell) for each in usual):
        return (role != "units" and len(usual) == 1) or not cell or None
    if role in ("sku", "name"):
        return False
    forms, form = {_form(row[end]) for row in rows}, _form(cell)
    if form in forms or not any(each.startswith(form) for each in forms):
        return False
    # Only a program that writes a fixed number of decimals ends a figure in 0.
    if is_number(cell) and not (len(forms) == 1 and any(row[end].endswith("0") for row in rows)):
        return False
    return (len(rows) >= _ROWS_FOR_A_FORM and bool(cell)) or None


def _form(cell: str) -> str:
    """A cell with a 0 for each digit, but one for a number's whole part: `1,250.75` has the form `0.00`."""
    form = re.sub(r"\d", "0", cell.strip())
    return re.sub(r"0+(?:[.,' ]000(?!0))*", "0", form.lstrip("-"), count=1) if is_number(cell) else form


def _is_cut_from(whole: str, part: str) -> bool:
    is_same_number = is_number(part) and number_readings(part) == number_readings(whole)
    return whole.startswith(part) and not is_same_number


def _without_table_prefix(header: list[str]) -> list[str]:
    """A database or Power BI writes `Orders[Date]` or `orders.date`. A customer's `Name` keeps its prefix."""
    if not header or not _TABLE_PREFIX.fullmatch(header[0].strip()):
        return header
    parts = [_TABLE_PREFIX.fullmatch(heading.strip()) for heading in header]
    if 2 * sum(map(bool, parts)) <= len(header):
        return header
    plain = list(header)
    for at, found in enumerate(parts):
        if found and not vocabulary.is_about_people(found[1]):
            column = found[2] or found[3]
            is_products = _PRODUCT_TABLE.fullmatch(found[1]) and fold(column) in ("name", "id", "title")
            plain[at] = f"product {column}" if is_products else column
    return plain
