"""Streaming sales exports, as lists of lines or as wide tables, into the ledger."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np

from fashionsim.core.errors import InputError, Problems, quoted
from fashionsim.core.wording import counted, listed
from fashionsim.history import limits, tables
from fashionsim.history.scenario import Floats, Ints
from fashionsim.importing import vocabulary
from fashionsim.importing.exports import Export
from fashionsim.importing.headings import MONEY_ROLES
from fashionsim.importing.identity import Label, Labels, text_of
from fashionsim.importing.layout import Layout, layout_of, whole_number_columns
from fashionsim.importing.ledger import Columns, Ledger
from fashionsim.importing.line_kinds import KindReader
from fashionsim.importing.manifest import Remembered, flags_for, recall
from fashionsim.importing.money import Pricing, reconcile
from fashionsim.importing.request import Findings, Request
from fashionsim.importing.totals import OwnTotal
from fashionsim.importing.vocabulary import LineKind
from fashionsim.io.cells import DateReader, UnknownOrder, UnsettledDates, is_date, is_number, split_time
from fashionsim.io.files import MB
from fashionsim.io.streams import ColumnReader, Rows, Stream
from fashionsim.io.tables import TableRow, fold, is_nothing

_DAY = 86_400
_UNDATED = -1
_WEEK_END_TO_START = 6
"""Weekly totals are dated on a week's first day, which is so many days before its last."""
_MAX_LOCATIONS = 1_000
_ORDER_MARKS = "'#"
_SYMBOL = re.compile("[$€£¥₹]")
_TAX_ADDED_IN = ("USD", "CAD", "")
"""Amazon adds tax to the price in these currencies, and includes it in all others."""
_CHECKED_ONLY = ("stated", "order_subtotal", "order_total", "shipping", "tax", "cost", "line_cost")
"""A wrong cell in one of these columns does not make its row bad."""
_DESCRIBED = {"sku": "product", "price": "unit price", "gross": "line price", "net": "line total"}
_DESCRIBED |= {
    role: role.replace("_", " ")
    for role in (
        *("date", "order", "name", "variant", "listing", "units", "base_units", "status", "order_status"),
        *("type", "discount", "order_discount", "till_discount", "tax", "cost", "line_cost"),
    )
}


class SalesReader:
    """Reads sales exports into a ledger.

    Attributes:
        labels: The ways in which the lines name their products.
        first_rows: Where each day is first written, for messages.
        names: A number for each currency and channel, where 0 stands for none.
        own_totals: For each file, the column that its takings are checked against.
        new_layouts: The files whose headings are unlike those of the folder's earlier exports.
        symbol: The currency sign that the figures have, if any.
        unit_sizes: The sizes of units of measure that flags have given, now or earlier.
    """

    def __init__(
        self, request: Request, ledger: Ledger, remembered: dict[str, Remembered], findings: Findings
    ) -> None:
        """`remembered` is how each kind of export was read before, and gains how these are."""
        self._request, self._ledger, self._remembered, self._findings = request, ledger, remembered, findings
        self.new_layouts: list[Export] = []
        self.labels = Labels()
        self.first_rows: dict[int, str] = {}
        self.names = {"": 0}
        self.own_totals: list[OwnTotal] = []
        self.symbol = ""
        self.unit_sizes: dict[str, float] = {}

    def read_all(self, exports: Sequence[Export]) -> None:
        """Raises `InputError` with every file's problems."""
        problems = Problems()
        self.new_layouts = [each for each in exports if not flags_for(each, self._remembered, is_sales=True)]
        for export in exports:
            with problems.collect():
                self._read(export)
            self._ledger.end_file()
        problems.raise_any()

    def _read(self, export: Export) -> None:
        flags = recall(export, self._request, self._remembered, is_sales=True)
        request = replace(self._request, keep=flags.keep, skip=flags.skip)
        self.unit_sizes |= flags.unit_sizes
        layout = layout_of(export)
        export.expect_numbers(layout.roles)
        pricing, kinds = reconcile(export, layout, flags.tax_included), KindReader(export, layout, request)
        positions = {role: at for role, at in layout.roles.items() if role not in MONEY_ROLES}
        positions |= pricing.places | kinds.places | _column_names(layout)
        stream = export.stream(positions, limits.MAX_SALES_ROWS, request)
        header_dates = DateReader(lambda: export.header, request.date_order, not export.source.delimiter)
        dates = stream.dates.get("date", header_dates)
        dates.fallback = flags.date_order or layout.date_order
        reader, before = _LineReader(stream, pricing, kinds, self.labels, self.names), self._ledger.lines
        megabytes = Path(export.source.name).stat().st_size // MB
        wide = _wide_entries(export, layout, stream, reader, self.labels, dates)
        for entries in map(reader.entries, stream) if layout.shape == "lines" else wide:
            self._ledger.enter(entries)
            if self._ledger.lines > limits.MAX_SALES_ROWS:
                raise export.refusal(f"the sales pass the limit of {limits.MAX_SALES_ROWS:,} lines")
            if megabytes > 1:
                request.progress(export.name, min(export.source.bytes_read() // MB, megabytes - 1), megabytes)
        if megabytes > 1:
            request.progress(export.name, megabytes, megabytes)
        export.refuse_if_cut(stream, ("date", "sku", "name"), self._findings)
        export.questions += kinds.questions()
        export.finish(stream, reader.rows, self._findings)
        flags.date_order = dates.order_used or flags.date_order
        self.first_rows = reader.first_rows | self.first_rows
        totals = (
            ("order_subtotal", "order_total") if pricing.is_checked_by_order else ("stated", "net", "gross")
        )
        heading = next((stream.headings[key] for key in totals if key in positions), "")
        self.own_totals.append(OwnTotal(export.name, heading, pricing.is_checked_by_order))
        self._describe(export, layout, stream, self._ledger.lines - before)
        self._note(export, layout, reader)
        self._findings.assumed += [f"{export.name}: {assumption}" for assumption in pricing.assumed]
        if dates.order_used:
            self._findings.read.append(f"{export.name}: dates have the {dates.order_used} first")

    def _describe(self, export: Export, layout: Layout, stream: Stream, lines: int) -> None:
        roles = [
            f"{_DESCRIBED[role]} from {quoted(heading)}"
            for key, heading in stream.headings.items()
            if (role := key.partition(" ")[0]) in _DESCRIBED
        ]
        size = counted(lines, "line") if layout.shape == "lines" else counted(len(layout.across), "column")
        self._findings.read.append(f"{export.name}: {layout.title}, {size}; {', '.join(roles)}")
        self._findings.assumed += export.describe_encoding(self.labels.names())
        if layout.skipped:
            self._findings.left_out.append(
                f"{export.name}: columns that are not sales: {listed(layout.skipped, 12)}"
            )

    def _note(self, export: Export, layout: Layout, reader: "_LineReader") -> None:
        findings, roles, name = self._findings, layout.roles, export.name
        if reader.notes:
            findings.left_out.append(f"{name}: {counted(reader.notes, 'row')} of totals or notes")
        if marks := [each for each in export.header if fold(each) in ("instock", "oneoff")]:
            findings.left_out.append(
                f"{name}: the columns {listed(marks)}: give them in the folder's sales.csv"
            )
        if layout.shape == "lines" and "units" not in roles:
            findings.assumed.append(f"{name}: each line is one unit (--column units=HEADING changes that)")
            if counts := whole_number_columns(export, roles):
                findings.warning.append(
                    f"{name}: columns of whole numbers are not read ({listed(counts, 12)}): if one is the"
                    " quantity, import again with --column units=HEADING"
                )
        if reader.weeks_end:
            findings.read.append(f"{name}: each date ends a week, whose sales are dated 6 days earlier")
        if len(places := {place.strip() for place in reader.locations} - {""}) > 1:
            findings.assumed.append(
                f"{name}: {len(places):,} locations are added together (export each one for a folder of its"
                " own)"
            )
        money = [at for role, at in roles.items() if role in MONEY_ROLES]
        if symbol := _SYMBOL.search("".join(cell for at in money for cell in export.column(at))):
            self.symbol = symbol[0]


class _LineReader:
    """Turns a file's rows into the ledger's columns. It counts the `rows`, and the `notes` among them."""

    def __init__(
        self, stream: Stream, pricing: Pricing, kinds: KindReader, labels: Labels, names: dict[str, int]
    ) -> None:
        self._stream, self._pricing, self._kinds, self._labels, self._names = (
            stream,
            pricing,
            kinds,
            labels,
            names,
        )
        self._days: dict[str, int] = {}
        self._latest = ("", _UNDATED)
        self.rows = self.notes = 0
        self.first_rows: dict[int, str] = {}
        self.weeks_end = vocabulary.is_week_end(stream.headings.get("date", ""))
        self.locations = set[str]()
        parsers: dict[str, Callable[[TableRow, str], float]] = {
            **dict.fromkeys(
                ("price", "list_price", "gross", "net", "order_discount", "till_discount"), _money
            ),
            **dict.fromkeys(_CHECKED_ONLY, _money_or_nothing),
            **dict.fromkeys(("units", "base_units", "unit_size", "returned"), _signed_units),
            "discount": self._discount,
            "currency": self._currency,
            "channel": self._channel,
        }
        self._readers = {
            role: _column_reader(role, parsers[role]) for role in stream.positions if role in parsers
        }
        self._moments = _column_reader("date", self._moment)
        self._times = _column_reader("time", lambda row, role: split_time(row.text(role))[1])

    def entries(self, rows: Rows) -> Columns:
        """The lines of a list of lines."""
        rows, entries = self._dated(rows)
        if not rows:
            return {}
        read = {role: reader.read(rows) for role, reader in self._readers.items()}
        if "list_price" in read and "price" in read:
            read["price"] = np.where(np.isnan(read["price"]), read["list_price"], read["price"])
        if "till_discount" in read:
            in_person = read["till_discount"]
            read["order_discount"] = np.fmax(abs(in_person), abs(read.get("order_discount", in_person)))
        kinds = self._kinds.read(rows, read.get("units", np.ones(len(rows))))
        entries |= {"kind": kinds.of_line, "order_kind": kinds.of_order, "label": self._labels.read(rows)}
        entries |= self._tickets(rows) | self._figures(read, _or_zero(kinds.units))
        entries |= {role: read[role] for role in ("currency", "channel") if role in read}
        if "returned" in read and not self._kinds.keeps_refunded:
            _take_off_returns(
                entries, np.nan_to_num(abs(read["returned"] / np.where(kinds.units, kinds.units, 1)))
            )
        if any(key.startswith("type") for key in self._kinds.places):
            entries["repaid"] = np.full(len(rows), math.nan)
            for index in np.flatnonzero(kinds.of_line == LineKind.REPAYMENT).tolist():
                entries["repaid"][index] = self._repaid(rows.row(index))
        is_return = entries["units"] < 0
        for key in ("kind", "order_kind"):  # a return that is marked as refunded is still the return
            entries[key] = entries[key].astype(np.int8)
            entries[key][is_return & (entries[key] <= LineKind.REFUNDED)] = LineKind.SOLD
        return self._without_bad_rows(rows, entries)

    def dates(self, rows: Rows) -> tuple[Rows, Columns]:
        """The rows of a table with a column for each product."""
        rows, entries = self._dated(rows)
        return rows, entries | self._tickets(rows)

    def products(self, rows: Rows) -> Columns:
        """The rows of a table with a column for each date."""
        self.rows += len(rows)
        read = {role: reader.read(rows) for role, reader in self._readers.items()}
        return read | {"label": self._labels.read(rows)} | self._tickets(rows)

    def _repaid(self, row: TableRow) -> float:
        """A refund's sum, which may stand under any heading: the largest of its debits and amounts."""
        sums = [abs(_money_or_nothing(row, role)) for role in ("net", "gross", "price", "stated")]
        for heading, cell in zip(self._stream.header_cells, row.cells, strict=True):
            with suppress(ValueError):
                number = self._stream.numbers.read(cell.strip()) if is_number(cell) else math.nan
                sums.append(abs(number) if vocabulary.is_about_sums(heading) else -number)
        return max((each for each in sums if each >= 0), default=math.nan)

    def _without_bad_rows(self, rows: Rows, entries: Columns) -> Columns:
        if not self._stream.bad_rows:
            return entries
        is_good = ~np.isin(rows.block.numbers, list(self._stream.bad_rows))
        return {name: values[is_good] for name, values in entries.items()}

    def _dated(self, rows: Rows) -> tuple[Rows, Columns]:
        self.rows += len(rows)
        moments = self._moments.read(rows).astype(np.int64)
        for index in np.flatnonzero(moments == _UNDATED).tolist():
            moments[index] = self._moment_of_order(rows, index, moments)
        self._latest = (rows.row(len(rows) - 1).text("order"), moments[-1])
        if not (dated := moments > 0).all():
            rows, moments = rows.only(np.flatnonzero(dated).tolist()), moments[dated]
        days, seconds = np.divmod(moments, _DAY)
        if "time" in self._stream.positions:
            seconds = np.maximum(seconds, self._times.read(rows).astype(np.int64))
        return rows, {"day": days, "second": seconds}

    def _moment(self, row: TableRow, column: str) -> float:
        """Seconds since the calendar began. A day is parsed once, however many times of day it comes with."""
        written, second = split_time(row.raw(column))
        if written not in self._days:
            text = row.text(column)
            try:
                self._stream.dates[column].read(text)
            except UnknownOrder:
                raise _unknown_order(row.where(column), text) from None
            except ValueError as error:
                # A date in the other order casts doubt on every date that could be read both ways.
                if isinstance(error, UnsettledDates) or is_date(text):
                    raise InputError(f"{row.where(column)}: {error}") from None
                return _UNDATED
            if not (day := tables.day_cell(row, column)):
                return 0
            self._days[written] = day = day - _WEEK_END_TO_START * self.weeks_end
            self.first_rows.setdefault(day, row.where(column))
        return self._days[written] * _DAY + second

    def _moment_of_order(self, rows: Rows, index: int, moments: Ints) -> int:
        """For a row with no date of its own, its order's. It is 0 for a total, a note or a bad row."""
        row, written = rows.row(index), [cell for cell in rows.block.row(index) if cell.strip()]
        order, moment = (rows.row(index - 1).text("order"), moments[index - 1]) if index else self._latest
        first_words = (" ".join(vocabulary.words_of(cell)[:1]) for cell in (row.text("date"), written[0]))
        is_total = any(map(vocabulary.is_total, (*written, *first_words)))
        naming = self._stream.positions.keys() & {"sku", "name"}
        is_nameless = naming and not any(text_of(row, role) for role in naming)
        # Some marketplaces explain each heading in a row under it.
        is_legend = (
            self.rows == len(rows) and not index and row.text("date") and not any(map(is_number, written))
        )
        if is_total or len(written) == 1 or is_nameless or (is_legend and not row.text("date")[0].isdigit()):
            self.notes += 1
        elif order and order == row.text("order") and not row.text("date") and moment > 0:
            return int(moment)
        else:
            row.date("date", required=True)
        return 0

    def _tickets(self, rows: Rows) -> Columns:
        """A ticket is a digest of a line's order and location, so that not even an order's number is kept."""
        positions = self._stream.positions
        if positions.keys().isdisjoint(("order", "location")):
            return {}
        keys = rows.column("order")
        if "location" in positions:
            locations = rows.column("location")
            self.locations.update(locations if len(self.locations) < _MAX_LOCATIONS else ())
            keys = list(map("\0".join, zip(keys, locations, strict=True)))
        distinct = list(dict.fromkeys(keys))
        places = dict(zip(distinct, range(len(distinct)), strict=True))
        tickets = _digests(distinct)[np.fromiter(map(places.__getitem__, keys), np.int64, len(keys))]
        return {"ticket": tickets, "numbered": tickets % 2 == 1}

    def _figures(self, read: Mapping[str, Floats], units: Floats) -> Columns:
        """The units, the price before discounts, as a refund would show it, and the line's takings."""
        count, figures = abs(units), dict[str, Floats]()
        if "base_units" in read or "unit_size" in read:
            scaled = abs(read["base_units"] if "base_units" in read else read["unit_size"] * count)
            units = np.where(scaled > 0, np.sign(units) * scaled, units)

        def per_unit(values: Floats) -> Floats:
            return abs(values) / np.where(units, abs(units), math.nan)

        if "cost" in read or "line_cost" in read:
            figures["cost"] = per_unit(read["cost"] * count if "cost" in read else read["line_cost"])
        if "price" not in read and "gross" not in read:
            return figures | {"units": units}
        gross = read["price"] * count if "price" in read else read["gross"]
        net = abs(gross)
        if "discount" in read:
            discount = _or_zero(read["discount"]) * (count if self._pricing.discount == "unit" else 1)
            net = np.maximum(net - np.where(discount < 0, -discount * net, discount), 0)
        net = np.where(np.isnan(read["net"]), net, abs(read["net"])) if "net" in read else net
        # Some systems write a refund as a positive quantity for a negative sum.
        is_refund = (gross < 0) | (read.get("net", gross) < 0)
        figures |= {"units": np.where(is_refund, -abs(units), units), "price": per_unit(gross), "net": net}
        if read.keys() & {"stated", "returned", "net"} or ("gross" in read and "discount" in read):
            figures["stated"] = abs(read.get("stated", read.get("net", gross)))
        of_order = ("order_discount", "order_subtotal", "order_total", "shipping")
        return figures | {key: abs(read[key]) for key in of_order if key in read} | self._tax(read)

    def _tax(self, read: Mapping[str, Floats]) -> Columns:
        if "tax" not in read:
            return {}
        columns: Columns = {"order_tax" if self._pricing.is_tax_of_order else "tax": abs(read["tax"])}
        if self._pricing.tax == "by currency":
            added = [self._names[code] for code in _TAX_ADDED_IN if code in self._names]
            columns["tax_included"] = ~np.isin(read.get("currency", np.zeros(len(read["tax"]))), added)
        elif self._pricing.tax == "included":
            columns["tax_included"] = np.ones(len(read["tax"]), np.bool_)
        return columns

    def _discount(self, row: TableRow, column: str) -> float:
        """Money, or below 0 a share of the price."""
        if self._pricing.discount == "fraction":
            return -abs(row.optional_number(column, -1, 1) or 0)
        if self._pricing.discount == "percent" or row.shows(column) == "percentage":
            return -abs(row.optional_number(column, -100, 100) or 0) / 100
        return abs(_money(row, column))

    def _currency(self, row: TableRow, column: str) -> float:
        code = row.text(column).upper()
        return self._names.setdefault(code, len(self._names)) if re.fullmatch("[A-Z]{3}", code) else 0

    def _channel(self, row: TableRow, column: str) -> float:
        name = text_of(row, column)
        return 0 if self._kinds.is_kept(name) else self._names.setdefault(name, len(self._names))


def _take_off_returns(entries: Columns, share: Floats) -> None:
    """`share` is how much of each line a column of returned quantities says came back."""
    is_whole = share >= 1
    entries["kind"] = np.maximum(entries["kind"], is_whole * LineKind.REFUNDED)
    entries["returned"] = np.where(is_whole, 0, share)
    for name in entries.keys() & {"units", "net", "tax"}:
        entries[name] = entries[name] * (1 - entries["returned"])


def _or_zero(values: Floats) -> Floats:
    """Replace NaN with 0. `np.nan_to_num` is too slow to call on every block."""
    return np.where(np.isnan(values), 0, values)


def _column_reader(role: str, parse: Callable[[TableRow, str], float]) -> ColumnReader:
    return ColumnReader(role, lambda row: parse(row, role), np.float64)


def _signed_units(row: TableRow, column: str) -> float:
    return tables.count_cell(row, column, low=-limits.MAX_UNITS)


def _money(row: TableRow, column: str) -> float:
    value = row.optional_number(column, -limits.MAX_PRICE, limits.MAX_PRICE)
    return math.nan if value is None else value


def _money_or_nothing(row: TableRow, column: str) -> float:
    try:
        value = row.parse_number(column)
    except ValueError:
        return math.nan
    return math.nan if value is None or abs(value) > limits.MAX_PRICE else value


def _digests(keys: list[str]) -> Ints:
    """A key is an order and a location with a NUL between. Its digest is odd if there is an order."""
    texts = [
        f"{'' if is_nothing(order) else order.strip().lstrip(_ORDER_MARKS)}\n{location.strip()}".encode()
        for order, _, location in map(str.partition, keys, repeat("\0"))
    ]
    hashed = b"\0".join([b"", *(hashlib.blake2b(text, digest_size=7).digest() for text in texts)])
    heads = np.array(texts, "S2")
    has_order = heads.astype("S1") != b"\n"
    return np.where(heads == b"\n", 0, 2 * np.frombuffer(hashed, ">i8") + has_order)


def _unknown_order(where: str, text: str) -> InputError:
    return InputError(
        f"{where}: {quoted(text)} could be day or month first, and no other date shows which:"
        " add --day-first or --month-first"
    )


def _column_names(layout: Layout) -> dict[str, int]:
    return {f"column {at + 1}": at for at in layout.across}


def _wide_entries(
    export: Export, layout: Layout, stream: Stream, reader: _LineReader, labels: Labels, dates: DateReader
) -> Iterator[Columns]:
    """Each cell of a wide table as a line, unless it is unreadable. `dates` reads headings that are dates."""
    names = list(_column_names(layout))
    readers = [_column_reader(name, _signed_units) for name in names]
    if layout.shape == "dates across":
        across = {"day": _heading_days(export, layout, dates)}
    else:
        header = TableRow(stream, *stream.header_line)
        products = (" ".join(header.identifier(name).split())[: limits.MAX_NAME] for name in names)
        products = ("" if vocabulary.has_email(product) else product for product in products)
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
        entries["kind"] = np.where(entries["units"] < 0, LineKind.RETURNED, LineKind.SOLD)
        if "price" in entries:
            entries["net"] = abs(entries["price"] * entries["units"])
        yield entries


def _heading_days(export: Export, layout: Layout, dates: DateReader) -> Ints:
    days = []
    for at in layout.across:
        where = f"{export.source.name}, row {export.top.lines[export.top.best][0]}, column {at + 1}"
        try:
            date = dates.read(export.header[at].strip())
        except UnknownOrder:
            raise _unknown_order(where, export.header[at]) from None
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        if not limits.FIRST_YEAR <= date.year <= limits.LAST_YEAR:
            raise InputError(f"{where}: {date} is not from {limits.FIRST_YEAR} to {limits.LAST_YEAR}")
        days.append(date.toordinal())
    return np.array(days)
