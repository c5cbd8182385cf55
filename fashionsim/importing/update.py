"""Newer sales and counts, added to a folder that its owner may have edited."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fashionsim.core.errors import InputError, Problems
from fashionsim.core.validation import validate
from fashionsim.history import limits
from fashionsim.history.engine import TABLES, is_history
from fashionsim.history.scenario import Settings
from fashionsim.history.tables import (
    PRODUCT_COLUMNS,
    SALES_COLUMNS,
    STOCK_COLUMNS,
    count_cell,
    day_cell,
    expect_count_sheet,
    label_cell,
    next_morning,
    read_products,
    read_stock,
    several,
    some,
)
from fashionsim.importing import products as listings
from fashionsim.importing.counts import STOCK_HEADER, CountSheet, counts_of
from fashionsim.importing.create import check_size, describe_counts, is_weekly
from fashionsim.importing.demand import SALES_HEADER, Demand, SalesRow, Seller, date_of, report_silent_days
from fashionsim.importing.identity import Label
from fashionsim.importing.manifest import read_manifest
from fashionsim.importing.products import (
    Entry,
    Row,
    assumed_costs,
    columns_of,
    known_cost,
    known_price,
    read_catalogs,
    report_assumed_costs,
    usual_margin,
)
from fashionsim.importing.publishing import changing_shop, scratch_ledger
from fashionsim.importing.request import Findings, Request
from fashionsim.io.files import SETTINGS_FILE, list_folder, only_file, read_text, settings_path, table_files
from fashionsim.io.saving import write_text
from fashionsim.io.streams import ColumnReader, Stream, stream_table
from fashionsim.io.table_writing import Cells, amend_table, write_table
from fashionsim.io.tables import Column
from fashionsim.io.toml import MAX_TOML_BYTES, parse_toml
from fashionsim.io.transactions import recover


def update_shop(folder: Path, request: Request) -> Findings:
    """Raises `InputError`, and then has changed nothing."""
    recover(folder)
    if not is_history(folder):
        raise InputError(
            f"{folder}: is not a shop's folder with a sales.csv: make one with `fashionsim new --sales`"
        )
    findings = Findings()
    with changing_shop(folder, findings) as drafts, scratch_ledger() as ledger:
        update = _Update(folder, drafts, request, findings)
        update.run(Demand(request, ledger, update.memo.habits, findings) if request.sales else None)
    return findings


class _Update:
    def __init__(self, folder: Path, drafts: Path, request: Request, findings: Findings) -> None:
        self._folder, self._drafts, self._request = folder, drafts, request
        self._files, self._problems = list_folder(folder), Problems()
        self.findings, self.memo = findings, read_manifest(folder)
        self._settings = self._update_settings()
        self._catalog = read_products(self._path("products"), self._problems, [])
        self._products = self._open("products", PRODUCT_COLUMNS)
        self._listed = {label_cell(row, "product"): row for row in self._products.rows()}
        self._sales = self._open("sales", SALES_COLUMNS)
        self._days, last_units = _days_and_last_units(self._sales)
        self._stock = self._open("stock", STOCK_COLUMNS) if table_files("stock", self._files) else None
        if self._stock:
            read_stock(self._path("stock"), self._catalog, self._days, self._problems, [], room=2)
            expect_count_sheet(self._stock, self._days)
        self._problems.raise_any()
        self._last = self._days[-1]
        if self.memo.last_date != date_of(self._last):  # the user has added or removed days
            self.memo.last_date, self.memo.last_units, self.memo.last_tickets = (
                date_of(self._last),
                last_units,
                [],
            )

    def run(self, demand: Demand | None) -> None:
        request, memo = self._request, self.memo
        memo.margin = memo.margin if request.margin is None else request.margin
        days = self._missing_days(demand) if demand else []
        late, new = self._newer(demand, days) if demand else ([], {})
        labels = {each: Label(each, label_cell(row, "name")) for each, row in self._listed.items()}
        labels |= {each: seller.label for each, seller in new.items()}
        entries = read_catalogs(request, labels, self.findings)
        trading_days = sorted({*self._days, *(demand.trading_days if demand else ())})
        rows = self._update_products(new, demand.sellers if demand else {}, entries, trading_days)
        if demand:
            self._update_sales(demand, days, late, set(labels))
        check_size(self._days, len(self._catalog.stocked) + len(new), self._settings.period_days)
        self._update_stock(rows, entries)
        memo.write(self._drafts)

    def _path(self, stem: str) -> Path:
        return only_file(self._folder, stem, self._files, TABLES)

    def _open(self, stem: str, columns: Sequence[Column]) -> Stream:
        most = {"max_bytes": limits.MAX_SALES_BYTES, "max_rows": limits.MAX_SALES_ROWS}
        return stream_table(self._path(stem), columns, problems=self._problems, date_order=None, **most)

    def _draft_of(self, table: Stream) -> Path:
        return self._drafts / Path(table.name).name

    def _update_settings(self) -> Settings:
        """A key that a flag gives is rewritten in place, so that comments stay."""
        path = settings_path(self._folder, self._files)
        text = before = read_text(path, MAX_TOML_BYTES) if path else ""
        path = path or self._folder / SETTINGS_FILE
        given: dict[str, Any] = {"lead_time": self._request.lead_time, "period": self._request.period}
        for key, value in given.items():
            if value is not None:
                line = f'{key} = "{value}"' if isinstance(value, str) else f"{key} = {value:g}"
                top, *tables = re.split(r"(?m)^(?=\s*\[)", text, maxsplit=1)
                rewritten, found = re.subn(rf"(?m)^[ \t]*{key}[ \t]*=[ \t]*[^\s#]+", line, top)
                text = "".join(["" if found else f"{line}\n", rewritten, *tables])
                if not found or rewritten != top:
                    self.findings.wrote.append(f"{line} in {path.name}")
        if text != before:
            write_text(self._drafts / path.name, text)
        return validate(Settings, parse_toml(text, path), str(path))

    def _missing_days(self, demand: Demand) -> list[int]:
        """Those after the folder's last, and those in its gaps that the user did not take out."""
        demand.refuse_strays(self._days)
        had = {*self._days, *self.memo.days}
        gaps = [day for day in demand.trading_days if self._days[0] < day < self._last and day not in had]
        if is_weekly(self._days) and not is_weekly(self._days + demand.days):
            gaps = []  # the days between weekly totals are in those totals
        return gaps + [day for day in demand.days if day > self._last]

    def _newer(self, demand: Demand, days: list[int]) -> tuple[list[SalesRow], dict[str, Seller]]:
        """What the folder lacks of its last day, which an export may have cut short, and the new products."""
        memo, late = self.memo, list[SalesRow]()
        by_order = bool(memo.last_tickets and demand.tickets(self._last))
        for product, (units, price) in demand.of_day(
            self._last, memo.last_tickets if by_order else ()
        ).items():
            if (more := round(units - (0 if by_order else memo.last_units.get(product, 0)), 9)) > 0:
                late.append((date_of(self._last), product, more, price, None))
        unlisted = ({row[1] for row in late} | demand.sold_on(days)) - self._listed.keys()
        if removed := sorted(unlisted.intersection(memo.products)):
            self.findings.left_out.append(
                f"the sales of {several(len(removed), 'product')} that you took out of products.csv"
                f" ({some(removed)}): put a row back there to have them"
            )
        return late, {each: demand.sellers[each] for each in sorted(unlisted.difference(removed))}

    def _update_sales(
        self, demand: Demand, days: list[int], late: list[SalesRow], products: set[str]
    ) -> None:
        findings, memo, last = self.findings, self.memo, self._last
        if earlier := demand.lines_on(sorted(set(demand.days) - {last, *days})):
            findings.left_out.append(
                f"{several(earlier, 'line')} of days that the folder has had already, or from before its"
                " first: to change those days, edit sales.csv or make a new folder from all the exports"
            )
        if undone := demand.undone_on(self._days):
            findings.warning.append(
                f"lines of days that the folder already has are cancelled or reversed, led by"
                f" {', '.join(undone)}: if that happened after their import, take them off in sales.csv"
            )
        late = [row for row in late if row[1] in products]
        if not days and not late:
            findings.warning.append(f"no sales are newer than the folder's, which end on {date_of(last)}")
            return
        demand.report_bulk(days)
        step = 7 if is_weekly(self._days + days) else 1
        report_silent_days([last, *(day for day in demand.trading_days if day > last)], step, findings)
        width = 4 if any(seller.price is not None for seller in demand.sellers.values()) else 3
        rows = (row[:width] for row in chain(late, demand.rows(days)) if row[1] in products)
        amend_table(self._sales, self._draft_of(self._sales), {}, SALES_HEADER[:width], rows)
        self._days, memo.days = sorted(self._days + days), sorted({*memo.days, *days})
        if gaps := [day for day in days if day < last]:
            findings.wrote.append(
                f"{several(len(gaps), 'day')} of sales that the folder lacked, from {date_of(gaps[0])} to"
                f" {date_of(gaps[-1])}"
            )
        if self._days[-1] > last:
            memo.last_date, memo.last_tickets = date_of(days[-1]), demand.tickets(days[-1])
            memo.last_units = {each: units for each, (units, _) in demand.of_day(days[-1]).items()}
        elif not late:
            return
        else:
            memo.last_tickets = sorted({*memo.last_tickets, *demand.tickets(last)})
            memo.last_units |= {row[1]: memo.last_units.get(row[1], 0) + row[2] for row in late}
        rest = f", and the rest of {date_of(last)}" if late else ""
        findings.wrote.append(
            f"{several(self._days[-1] - last, 'more day')} of sales, to {memo.last_date}{rest}"
        )

    def _update_products(
        self,
        new: Mapping[str, Seller],
        sellers: Mapping[str, Seller],
        entries: Mapping[str, Entry],
        trading_days: Sequence[int],
    ) -> list[Row]:
        """Only a figure that was assumed, and still stands as it was written, is ever replaced."""
        memo, changes, reassumed = self.memo, dict[int, Cells](), []
        known = list[tuple[float | None, float | None]]()
        guesses, outdated = dict[str, float | None](), list[str]()
        for listing in self._catalog.stocked:
            product = listing.product
            cost = known_cost(sellers.get(product), entries.get(product))
            written = memo.assumed_costs.get(product, math.nan)
            if listing.cost_assumed and math.isclose(listing.cost, written, abs_tol=1e-9):
                guesses[product] = cost
            known.append((listing.price, cost if product in guesses else listing.cost))
        known += [(seller.price, known_cost(seller, entries.get(each))) for each, seller in new.items()]
        margin = usual_margin(memo.margin, known)
        for listing in self._catalog.stocked:
            product, change, price = listing.product, dict[str, Any](), listing.price
            entry, cost = entries.get(product), guesses.get(product)
            offered = known_price(sellers.get(product, Seller(Label(product, ""))), entry)
            if offered and memo.assumed_prices.get(product) == price:
                change |= {"price": (price := offered), "price_assumed": None}
                del memo.assumed_prices[product]
            elif offered and price <= listing.cost < offered:
                outdated.append(product)
            if cost is not None:
                change |= {"cost": cost, "cost_assumed": None}
                del memo.assumed_costs[product]
            elif product in guesses and (change or self._request.margin is not None):
                change["cost"] = memo.assumed_costs[product] = margin.cost_at(price, entry)
                reassumed.append(product)
            if change:
                changes[self._listed[product].line] = change
        report_assumed_costs(reassumed, margin, self.findings)
        self._report_other_costs(entries, set(guesses))
        if outdated:
            self.findings.warning.append(
                f"the price in products.csv does not cover the cost, though that in the exports does, for"
                f" {several(len(outdated), 'product')} ({some(outdated)}): enter today's"
            )
        rows, unpriced = listings.listings(new, entries, margin, trading_days, self.findings)
        if rows or changes:
            columns = [
                name for name in columns_of(rows) if any(row.get(name) not in (None, "") for row in rows)
            ]
            added = ([*map(row.get, columns)] for row in rows)
            amend_table(self._products, self._draft_of(self._products), changes, columns, added)
            self.findings.wrote.append(
                f"{several(len(rows), 'new product')} in products.csv, and new figures in place of assumed"
                f" ones for {len(changes):,}"
            )
        memo.products += new
        memo.assumed_costs |= assumed_costs(rows)
        memo.assumed_prices |= unpriced
        return rows

    def _report_other_costs(self, entries: Mapping[str, Entry], guessed: set[str]) -> None:
        differing = [
            listing.product
            for listing in self._catalog.stocked
            if listing.product not in guessed
            and known_cost(None, entries.get(listing.product)) not in (None, listing.cost)
        ]
        if differing:
            self.findings.left_out.append(
                f"the product files' other costs for {several(len(differing), 'product')}"
                f" ({some(differing)}): products.csv keeps its own"
            )

    def _update_stock(self, new: list[Row], entries: Mapping[str, Entry]) -> None:
        names, leads = {}, defaultdict[str, float](lambda: self._settings.lead_time)
        for listing in self._catalog.stocked:
            names[listing.product] = listing.name
            supplier = self._settings.suppliers.get(listing.supplier)
            if not math.isnan(listing.lead_time):
                leads[listing.product] = listing.lead_time
            elif supplier and supplier.lead_time is not None:
                leads[listing.product] = supplier.lead_time
        names |= {str(row["product"]): str(row["name"]) for row in new}
        morning = next_morning(self._days, self._settings.period_days)
        counts = counts_of(names, leads, entries, morning, self.findings)
        table = self._stock
        sheet = CountSheet(table, morning)
        kept = [count.product for count in counts if not sheet.enter(count, self.memo.counts)]
        told = {product for product, entry in entries.items() if entry.tells_incoming}
        sheet.drop_arrived([count for count in counts if count.product in told], self.memo.counts)
        if carried := sheet.carry_orders(counts, self.memo.counts, told):
            self.findings.assumed.append(
                f"the orders in stock.csv that are not yet due are still open, and are listed again with the"
                f" new count, for {several(len(carried), 'product')} ({some(carried)}): delete any that came"
            )
        blanks = sheet.add_blanks(names)
        if table is None:
            write_table(self._drafts / "stock.csv", STOCK_HEADER, sheet.additions)
        elif sheet.changes or sheet.additions:
            amend_table(table, self._draft_of(table), sheet.changes, STOCK_HEADER, sheet.additions)
        if kept:
            self.findings.left_out.append(
                f"the product files' counts of {several(len(kept), 'product')} ({some(kept)}): stock.csv has"
                " your own for that morning"
            )
        if counts:
            self.memo.counts = {count.key: count.units or 0 for count in counts}
        counted = len({each.product for each in counts if not each.due})
        if (sheet.changes or sheet.additions) and (counted or table is None):
            self.findings.wrote.append(describe_counts(counted, blanks))
        elif sheet.additions:
            self.findings.wrote.append(
                f"stock.csv with blank units to fill in for {several(blanks, 'product')}"
            )


def _days_and_last_units(sales: Stream) -> tuple[list[int], dict[str, float]]:
    """A row with no units, which only says that something was out of stock, does not end the sales."""
    dates = ColumnReader("date", lambda row: day_cell(row, "date", required=True), np.int64)
    amounts = ColumnReader("units", lambda row: count_cell(row, "units"), np.float64)
    days, last, last_units = set[int](), 0, defaultdict[str, float](float)
    for rows in sales:
        units = amounts.read(rows)
        day = np.where(np.isnan(units), 0, dates.read(rows))
        days.update(day.tolist())
        if day.max() > last:
            last = day.max()
            last_units.clear()
        for index in np.flatnonzero((day == last) & (day > 0)).tolist():
            last_units[label_cell(rows.row(index), "product")] += float(units[index])
    if not last:
        sales.problems.add(f"{sales.name}: has no sales under its header")
    return sorted(days - {0}), dict(last_units)
