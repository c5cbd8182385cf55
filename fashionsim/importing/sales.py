"""Streaming sales exports, as lists of lines or as wide tables, into the ledger."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import InputError, Problems, quoted
from fashionsim.history import limits, tables
from fashionsim.history.scenario import Floats, Ints
from fashionsim.history.tables import several, some
from fashionsim.importing import headings as words
from fashionsim.importing.headings import (
    Fate,
    fate_of_event,
    fate_of_line_type,
    fate_of_status,
    has_email,
    is_week_end,
    words_of,
)
from fashionsim.importing.identity import Label, Labels, text_of
from fashionsim.importing.layout import Export, Layout, layout_of, open_sales, whole_number_columns
from fashionsim.importing.ledger import Ledger
from fashionsim.importing.manifest import Habit
from fashionsim.importing.request import SALES_ROLES, DiscreetProblems, Findings, Request
from fashionsim.io.cells import DateReader, UnknownOrder, UnsettledDates, split_time
from fashionsim.io.files import MB
from fashionsim.io.streams import ColumnReader, Rows, Stream
from fashionsim.io.tables import TableRow, flag_of, fold, is_nothing

# -- A list of lines, from the reader's blocks of text to the ledger's columns of numbers.


Entries = dict[str, NDArray[Any]]
"""Some of the ledger's columns."""

_DAY = 86_400
_UNDATED = -1
_MOST_NAMES = 1_000
_SHARE = re.compile(r"%|percent|pct|rate", re.IGNORECASE)


def unknown_order(where: str, text: str) -> InputError:
    return InputError(
        f"{where}: {quoted(text)} could be day or month first, and no other date shows which:"
        " add --day-first or --month-first"
    )


def signed_units(row: TableRow, column: str) -> float:
    return tables.count_cell(row, column, low=-limits.MAX_UNITS)


class LineReader:
    """`undated` counts the rows of totals or notes, and `seen` the lines of each currency and location."""

    def __init__(self, export: Export, layout: Layout, stream: Stream, labels: Labels) -> None:
        self._roles, self._stream, self._labels = layout.roles, stream, labels
        self._days: dict[str, int] = {}
        self._latest = ("", _UNDATED)
        self.undated = 0
        self.first_rows: dict[int, str] = {}
        self.weeks_end = is_week_end(stream.headings.get("date", ""))
        self.seen = {role: Counter[str]() for role in ("currency", "location") if role in layout.roles}
        self.discounts_are_shares = bool(_SHARE.search(stream.headings.get("discount", "")))
        self.discounts_are_fractions = layout.has_fractions_off
        line_types = export.column(layout.roles["line_type"]) if "line_type" in layout.roles else []
        has_sale_lines = "saleline" in map(fold, line_types)
        of_text: dict[str, Callable[[str], float]] = {
            "time": lambda text: split_time(text)[1],
            "cancelled": lambda text: Fate.CANCELLED * _is_marked(text),
            "voided": lambda text: Fate.VOIDED * _is_marked(text),
            "line_type": lambda text: fate_of_line_type(text, has_sale_lines),
            "event": fate_of_event,
            **dict.fromkeys(("status", "order_status"), fate_of_status),
        }
        of_cell: dict[str, Callable[[TableRow, str], float]] = {
            **{role: lambda row, role: of_text[role](row.text(role)) for role in of_text},
            **dict.fromkeys(("price", "net", "gross", "amount", "cost"), _money),
            **dict.fromkeys(("order_discount", "subtotal", "shipping"), _money),
            "date": self._moment,
            "units": signed_units,
            "discount": self._discount,
        }
        self._readers = {
            role: _column_reader(role, of_cell[role]) for role in layout.roles if role in of_cell
        }

    def entries(self, rows: Rows) -> Entries:
        rows, entries = self._dated(rows)
        if not rows:
            return {}
        read = {role: reader.read(rows) for role, reader in self._readers.items() if role != "date"}
        fate, units = np.zeros(len(rows)), read.get("units", np.ones(len(rows)))
        if "event" in read:  # a status says that a sale was refunded, and an event is the refund itself
            refund = read["event"] == Fate.REFUNDED
            units, fate = np.where(refund, -abs(units), units), np.where(refund, 0, read["event"])
        for role in ("status", "order_status", "voided", "cancelled", "line_type"):
            fate = np.maximum(fate, read.get(role, 0))
        fate[np.isnan(units) & (fate < Fate.CANCELLED)] = Fate.NO_UNITS
        of_order = np.maximum(read.get("cancelled", 0), read.get("order_status", np.zeros(len(rows))))
        entries |= {"fate": fate, "calls_off": of_order >= Fate.CANCELLED}
        entries |= {
            role: abs(read[role]) for role in ("order_discount", "subtotal", "shipping") if role in read
        }
        return entries | self._identities(rows) | self._takings(read, np.nan_to_num(units))

    def dates(self, rows: Rows) -> tuple[Rows, Entries]:
        """For a table with a column for each product."""
        rows, entries = self._dated(rows)
        return rows, entries | self._tickets(rows)

    def products(self, rows: Rows) -> Entries:
        """For a table with a column for each date."""
        read = {role: reader.read(rows) for role, reader in self._readers.items()}
        return read | self._identities(rows)

    def _identities(self, rows: Rows) -> Entries:
        return {"label": self._labels.read(rows)} | self._tickets(rows)

    def _dated(self, rows: Rows) -> tuple[Rows, Entries]:
        moments = self._readers["date"].read(rows).astype(np.int64)
        for index in np.flatnonzero(moments == _UNDATED).tolist():
            moments[index] = self._moment_of_order(rows, index, moments)
        self._latest = (rows.row(len(rows) - 1).text("order"), moments[-1])
        if not (dated := moments > 0).all():
            rows, moments = rows.only(np.flatnonzero(dated).tolist()), moments[dated]
        days, seconds = np.divmod(moments, _DAY)
        if "time" in self._readers:
            seconds = np.maximum(seconds, self._readers["time"].read(rows).astype(np.int64))
        return rows, {"day": days, "second": seconds}

    def _moment(self, row: TableRow, column: str) -> float:
        """Seconds since the calendar began. A day is parsed once, however many times it comes with."""
        written, second = split_time(row.raw(column))
        if written not in self._days:
            text = row.text(column)
            try:
                self._stream.dates[column].read(text)
            except UnknownOrder:
                raise unknown_order(row.where(column), text) from None
            except UnsettledDates as error:
                raise InputError(f"{row.where(column)}: {error}") from None
            except ValueError:
                return _UNDATED
            day = tables.day_cell(row, column)
            self._days[written] = day = day and day - 6 * self.weeks_end
            self.first_rows.setdefault(day, row.where(column))
        return self._days[written] * _DAY + second if self._days[written] else 0

    def _moment_of_order(self, rows: Rows, index: int, moments: Ints) -> int:
        """Of a row with no date of its own: its order's, or none if it is a total or a note."""
        row, written = rows.row(index), [cell for cell in rows.block.row(index) if cell.strip()]
        order, moment = (rows.row(index - 1).text("order"), moments[index - 1]) if index else self._latest
        first_words = (" ".join(words_of(cell)[:1]) for cell in (row.text("date"), written[0]))
        is_total = any(map(words.is_total, (*written, *first_words)))
        has_names = self._roles.keys() & {"sku", "name"}
        if is_total or len(written) == 1 or (has_names and not any(text_of(row, role) for role in has_names)):
            self.undated += 1
        elif order and order == row.text("order") and not row.text("date"):
            return int(moment)
        else:
            row.date("date", required=True)
        return 0

    def _tickets(self, rows: Rows) -> Entries:
        """A line's order and location, as a digest, so that not even an order's number is kept."""
        for role, seen in self.seen.items():
            if len(seen) < _MOST_NAMES:
                seen.update(rows.column(role))
        if self._roles.keys().isdisjoint(("order", "location")):
            return {}
        keys = rows.column("order")
        if "location" in self._roles:
            keys = list(map("\0".join, zip(keys, rows.column("location"), strict=True)))
        digests = {key: _digest(*key.split("\0")) for key in set(keys)}
        tickets = np.fromiter(map(digests.__getitem__, keys), np.int64, len(keys))
        return {"ticket": tickets, "numbered": tickets % 2 == 1}

    def _takings(self, read: Entries, units: Floats) -> Entries:
        """`price` is before discounts, as a refund would show it, and `net` is the line's after its own."""
        count = abs(units)
        totals = [read[role] for role in ("gross", "net", "amount") if role in read]
        if "price" not in read and not totals:
            return {"units": units} | {role: read[role] for role in ("cost",) if role in read}
        gross = read["price"] * count if "price" in read else totals[0]
        # Some systems write a refund as a positive quantity for a negative sum.
        units, gross = np.where(gross < 0, -count, units), abs(gross)
        discount = np.nan_to_num(read.get("discount", 0.0))
        net = (
            abs(read["net"]) if "net" in read else gross - np.where(discount < 0, -discount * gross, discount)
        )
        price = np.divide(gross, count, out=np.full(len(units), math.nan), where=count > 0)
        costs = {"cost": read["cost"]} if "cost" in read else {}
        return {"units": units, "price": price, "net": np.maximum(net, 0)} | costs

    def _discount(self, row: TableRow, column: str) -> float:
        """Money, or below 0 a share of the price."""
        if self.discounts_are_fractions:
            return -abs(row.optional_number(column, -1, 1) or 0)
        if self.discounts_are_shares or row.shows(column) == "percentage":
            return -abs(row.optional_number(column, -100, 100) or 0) / 100
        return abs(_money(row, column))


def _column_reader(role: str, parse: Callable[[TableRow, str], float]) -> ColumnReader:
    return ColumnReader(role, lambda row: parse(row, role), np.float64)


def _money(row: TableRow, column: str) -> float:
    value = row.optional_number(column, -limits.MAX_PRICE, limits.MAX_PRICE)
    return math.nan if value is None else value


def _is_marked(text: str) -> bool:
    return not is_nothing(text) and flag_of(text) is not False and fold(text) not in ("nein", "non")


def _digest(order: str, location: str = "") -> int:
    """Odd if there is an order."""
    number = order.strip().lstrip("'#")
    digest = hashlib.blake2b(f"{number}\n{location.strip()}".encode(), digest_size=7).digest()
    return 2 * int.from_bytes(digest) + bool(number) if number or location.strip() else 0


# -- A wide table's cells, each as a line.


def column_names(layout: Layout) -> dict[str, int]:
    return {f"column {at + 1}": at for at in layout.across}


def wide_entries(
    export: Export, layout: Layout, stream: Stream, reader: LineReader, labels: Labels, dates: DateReader
) -> Iterator[Entries]:
    """`dates` reads the headings, where those are dates."""
    names = list(column_names(layout))
    readers = [_units_reader(name) for name in names]
    if layout.shape == "dates across":
        across = {"day": _days(export, layout, dates)}
    else:
        header = TableRow(stream, *stream.header_line)
        products = (" ".join(header.identifier(name).split())[: limits.MAX_NAME] for name in names)
        products = ("" if has_email(product) else product for product in products)
        across = {"label": np.array([labels.number(Label("", product)) for product in products])}
    for rows in stream:
        rows, down = (rows, reader.products(rows)) if "day" in across else reader.dates(rows)
        cells = np.column_stack([each.read(rows) for each in readers])
        row, column = np.nonzero(np.nan_to_num(cells))
        units = cells[row, column]
        # A 0 for each row and each column shows which dates and products there are.
        filled = np.flatnonzero(~np.isnan(cells).all(axis=1))
        columns = np.arange(len(names) * bool(len(filled)))
        row = np.r_[row, filled, np.repeat(filled[:1], len(names))]
        column = np.r_[column, np.zeros_like(filled), columns]
        entries = {name: values[row] for name, values in down.items()}
        entries |= {name: values[column] for name, values in across.items()}
        entries["units"] = np.pad(units, (0, len(row) - len(units)))
        entries["fate"] = np.where(entries["units"] < 0, Fate.RETURNED, Fate.SOLD)
        if "price" in entries:
            entries["net"] = abs(entries["price"] * entries["units"])
        yield entries


def _units_reader(name: str) -> ColumnReader:
    return ColumnReader(name, lambda row: signed_units(row, name), np.float64)


def _days(export: Export, layout: Layout, dates: DateReader) -> Ints:
    days = []
    for at in layout.across:
        where = f"{export.source.name}, row {export.top.lines[export.top.best][0]}, column {at + 1}"
        try:
            date = dates.read(export.header[at].strip())
        except UnknownOrder:
            raise unknown_order(where, export.header[at]) from None
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        if not limits.FIRST_YEAR <= date.year <= limits.LAST_YEAR:
            raise InputError(f"{where}: {date} is not from {limits.FIRST_YEAR} to {limits.LAST_YEAR}")
        days.append(date.toordinal())
    return np.array(days)


# -- Streaming the sales exports into the ledger, and saying what was read.


_SYMBOL = re.compile("[$€£¥₹]")
_TOLD = """date order sku name variant units price net gross amount discount order_discount cost status
    order_status"""


class SalesReader:
    """`habits` is how exports like these were read before, and gains how these were."""

    def __init__(
        self, request: Request, ledger: Ledger, habits: dict[str, Habit], findings: Findings
    ) -> None:
        self._request, self._ledger, self._habits, self._findings = request, ledger, habits, findings
        self._currencies = Counter[str]()
        self._symbol = ""
        self.labels = Labels()
        self.first_rows: dict[int, str] = {}
        """Where each day is first written, for messages."""

    def read_all(self) -> str:
        """Returns the currency, if the exports name one. Raises `InputError` with every file's problems."""
        problems = DiscreetProblems()
        for path in self._request.sales:
            with problems.collect():
                self._read(path, problems)
            self._ledger.end_file()
        problems.raise_any()
        codes = [code for code, _ in self._currencies.most_common()]
        if len(codes) > 1:
            self._findings.warning.append(
                f"prices are in {some(codes)}, and are taken as they stand: export one currency at a time"
            )
        return codes[0] if codes else self._symbol

    def _read(self, path: Path, problems: Problems) -> None:
        request, given = self._request, self._request.columns
        export = open_sales(path, given)
        habit = self._habits.get(export.signature, Habit())
        given = habit.columns | {role: name for role, name in given.items() if role in SALES_ROLES}
        layout = layout_of(export, given)
        positions = layout.roles | column_names(layout)
        stream = Stream(
            export.source, export.top, positions, limits.MAX_SALES_ROWS, problems, request.date_order
        )
        headings = DateReader(lambda: export.header, request.date_order, not export.source.delimiter)
        dates = stream.dates.get("date", headings)
        dates.fallback = habit.date_order
        reader, before = LineReader(export, layout, stream, self.labels), self._ledger.lines
        megabytes = path.stat().st_size // MB
        wide = wide_entries(export, layout, stream, reader, self.labels, dates)
        for entries in map(reader.entries, stream) if layout.shape == "lines" else wide:
            self._ledger.enter(entries)
            if self._ledger.lines > limits.MAX_SALES_ROWS:
                raise InputError(f"{path}: the sales pass the limit of {limits.MAX_SALES_ROWS:,} lines")
            if megabytes > 1:
                request.progress(path.name, min(export.source.bytes_read() // MB, megabytes - 1), megabytes)
        if megabytes > 1:
            request.progress(path.name, megabytes, megabytes)
        self._habits[export.signature] = Habit(columns=given, date_order=dates.order_used or habit.date_order)
        self.first_rows = reader.first_rows | self.first_rows
        self._describe(path.name, export, layout, stream, self._ledger.lines - before)
        self._note(path.name, export, layout, reader)
        if dates.order_used:
            self._findings.read.append(f"{path.name}: dates have the {dates.order_used} first")

    def _describe(self, name: str, export: Export, layout: Layout, stream: Stream, lines: int) -> None:
        roles = [
            f"{role.replace('sku', 'product').replace('_', ' ')} from {quoted(stream.headings[role])}"
            for role in _TOLD.split()
            if role in layout.roles
        ]
        size = several(lines, "line") if layout.shape == "lines" else several(len(layout.across), "column")
        self._findings.read.append(f"{name}: {layout.title}, {size}; {', '.join(roles)}")
        if layout.skipped:
            self._findings.left_out.append(f"{name}: columns that are not sales: {some(layout.skipped, 12)}")
        if export.source.similar_worksheets:
            self._findings.warning.append(
                f"{name}: only the worksheet {quoted(export.source.worksheet)} was read, and not"
                f" {some(list(export.source.similar_worksheets))}: save each as a file of its own"
            )

    def _note(self, name: str, export: Export, layout: Layout, reader: LineReader) -> None:
        findings, roles = self._findings, layout.roles
        if reader.undated:
            findings.left_out.append(f"{name}: {several(reader.undated, 'row')} of totals or notes")
        if marks := [each for each in export.header if fold(each) in ("instock", "oneoff")]:
            findings.left_out.append(
                f"{name}: the columns {some(marks)}: give them in the folder's sales.csv"
            )
        if layout.shape == "lines" and "units" not in roles:
            findings.assumed.append(f"{name}: each line is one unit (--column units=HEADING changes that)")
            if counts := whole_number_columns(export, roles):
                findings.warning.append(
                    f"{name}: columns of whole numbers are not read ({some(counts, 12)}): if one is the"
                    " quantity, import again with --column units=HEADING"
                )
        if reader.weeks_end:
            findings.read.append(f"{name}: each date ends a week, whose sales are dated 6 days earlier")
        if layout.has_fractions_off:
            findings.assumed.append(
                f"{name}: every discount is below 1, so 0.25 is 25% off (head the column 'Discount amount'"
                " if it is money)"
            )
        elif "discount" in roles and not reader.discounts_are_shares and layout.title == "a list of lines":
            findings.assumed.append(
                f"{name}: a discount is money off its whole line (put % in its heading if it is a percentage)"
            )
        if len(places := {place.strip() for place in reader.seen.get("location", ())} - {""}) > 1:
            findings.assumed.append(
                f"{name}: {len(places):,} locations are added together (export each one for a folder of its"
                f" own)"
            )
        for code, lines in reader.seen.get("currency", Counter()).items():
            if re.fullmatch("[A-Za-z]{3}", code.strip()):
                self._currencies[code.strip().upper()] += lines
        money = [at for role, at in roles.items() if role in ("price", "net", "gross", "amount")]
        if symbol := _SYMBOL.search("".join(cell for at in money for cell in export.column(at))):
            self._symbol = symbol[0]
