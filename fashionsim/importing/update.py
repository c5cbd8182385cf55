"""`update`: newer sales, products and counts, added to a folder that its owner may have edited.

A cell of `products.csv` is replaced only while it still holds what the importer wrote there. Days of sales
that the folder has never change, except that the last day or week is completed.
"""

import datetime
import functools
import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import tomlkit

from fashionsim.core.errors import InputError, Problems
from fashionsim.core.validation import validate
from fashionsim.core.wording import counted
from fashionsim.history import tables
from fashionsim.history.engine import TABLES, is_history
from fashionsim.history.orders import OrderBook
from fashionsim.history.scenario import Scenario, Settings
from fashionsim.history.tables import PRODUCT_COLUMNS, SALES_COLUMNS, STOCK_COLUMNS, Listing, label_cell
from fashionsim.importing import products
from fashionsim.importing.catalog import DATES, Catalog, Entry
from fashionsim.importing.counts import (
    STOCK_HEADER,
    Count,
    CountSheet,
    counts_of,
    describe_counts,
    exported_incoming,
    units_by_key,
)
from fashionsim.importing.create import check_size, morning_after, open_files
from fashionsim.importing.demand import (
    SALES_HEADER,
    Context,
    Demand,
    SalesRow,
    Seller,
    date_of,
    is_weekly,
    report_silent_days,
)
from fashionsim.importing.identity import Known, Label, Usage
from fashionsim.importing.incoming import Incoming
from fashionsim.importing.layout import layout_of
from fashionsim.importing.ledger import Ledger, open_ledger
from fashionsim.importing.manifest import Manifest, read_manifest
from fashionsim.importing.products import Row
from fashionsim.importing.publishing import changing_shop, open_table
from fashionsim.importing.request import Findings, Request, some_products
from fashionsim.importing.silence import mark_silences
from fashionsim.io.files import SETTINGS_FILE, list_folder, only_file, read_text, settings_path, table_files
from fashionsim.io.saving import write_text
from fashionsim.io.streams import ColumnReader, Stream
from fashionsim.io.table_writing import Cells, amend_table, write_table
from fashionsim.io.toml import MAX_TOML_BYTES, parse_toml
from fashionsim.io.transactions import recover

_MIN_STRANGERS = 3
"""Fewer products than this may well all be new."""
_HISTORY_BLOCKS = 50
"""The folder's sales go into the ledger so many blocks at a time."""


def update_shop(folder: Path, request: Request) -> Findings:
    """Raises `InputError`, and then has changed nothing."""
    recover(folder)
    if not is_history(folder):
        raise InputError(
            f"{folder}: is not a shop's folder with a sales.csv: make one with `fashionsim new --sales`"
        )
    findings = Findings()

    def finish(shop: Scenario, drafts: Path) -> bool:
        return mark_silences(folder, manifest, findings, shop, drafts)

    with changing_shop(folder, findings, finish=finish) as drafts, open_ledger() as ledger:
        manifest = read_manifest(folder)
        _Update(folder, drafts, ledger, request, manifest, findings).run()
    return findings


class _Update:
    def __init__(
        self,
        folder: Path,
        drafts: Path,
        ledger: Ledger,
        request: Request,
        manifest: Manifest,
        findings: Findings,
    ) -> None:
        self._folder, self._drafts, self._ledger, self._request = folder, drafts, ledger, request
        self._manifest, self._findings, problems = manifest, findings, Problems()
        self._files = list_folder(folder)
        self._settings = self._update_settings()
        self._catalog = tables.read_products(self._path("products"), problems, [])
        self._products = open_table(self._path("products"), PRODUCT_COLUMNS, problems)
        self._listed = {label_cell(row, "product"): row for row in self._products.rows()}
        self._ids = [*dict.fromkeys([*self._listed, *manifest.labels])]
        self._sales = open_table(self._path("sales"), SALES_COLUMNS, problems)
        self._days = _load_history(self._sales, self._ids, ledger)
        self._added: tuple[Demand, list[int], list[SalesRow]] | None = None
        self._stock = None
        if table_files("stock", self._files):
            self._stock = open_table(self._path("stock"), STOCK_COLUMNS, problems)
            tables.read_stock(self._path("stock"), self._catalog, self._days, problems, [], room=2)
            tables.expect_count_sheet(self._stock, self._days)
        problems.raise_any()
        self._last = self._days[-1]
        are_totals = self._settings.period_days == 7 and not any((day - self._last) % 7 for day in self._days)
        weeks = (
            self._days
            if are_totals or is_weekly(self._days)
            else [day for day in manifest.weeks if day <= self._last]
        )
        manifest.weeks = list(weeks)
        if manifest.last_date != date_of(self._last):  # the user has added or removed days
            manifest.last_date, manifest.last_tickets = date_of(self._last), []
            manifest.last_units = self._units_between(self._last, self._last)

    def run(self) -> None:
        request, manifest, findings = self._request, self._manifest, self._findings
        manifest.margin = manifest.margin if request.margin is None else request.margin
        sales, catalogs = open_files(request, manifest)
        catalog, known, currency = (
            Catalog(request, catalogs, manifest, findings),
            self._known(),
            self._settings.currency,
        )
        labels = {product: each.labels for product, each in known.items()}
        sellers: Mapping[str, Seller] = {}
        kits, is_newer = dict[str, str](), False
        if sales:
            demand = Demand(
                request,
                sales,
                self._ledger,
                manifest,
                Context(catalog.names, known, self._days, currency),
                findings,
            )
            self._require_known_products(demand, known)
            sold, is_newer = self._update_sales(demand)
            sellers = {product: seller for product, seller in demand.sellers.items() if product in sold}
            kits = {product: name for product, name in demand.kits.items() if product not in known}
            changed = {
                each: found
                for each, found in demand.labels.items()
                if each in known or each in sellers or each in kits
            }
            labels |= changed
            manifest.labels |= {
                product: [label.identity for label in found] for product, found in changed.items()
            }
            manifest.tax_share = demand.tax_share if is_newer else manifest.tax_share
        entries = catalog.join(labels, self._days[-1], currency)
        entries = {
            each: entry for each, entry in entries.items() if each in self._listed or each not in known
        }
        new = sorted({*sellers, *entries} - known.keys() - kits.keys())
        catalog.check_likes(entries, {*self._listed, *new}, [each.style for each in self._catalog.stocked])
        check_size(self._days, len(self._catalog.stocked) + len(new), self._settings.period_days)
        rows = self._update_products(new, sellers, entries, kits, is_newer)
        products.remember_entries(manifest, entries)
        self._update_stock(rows, entries, is_newer)

    def _path(self, stem: str) -> Path:
        return only_file(self._folder, stem, self._files, TABLES)

    def _draft_of(self, table: Stream) -> Path:
        return self._drafts / Path(table.name).name

    def _update_settings(self) -> Settings:
        """A key that a flag gives is rewritten in place, so that comments stay."""
        path = settings_path(self._folder, self._files)
        text = read_text(path, MAX_TOML_BYTES) if path else ""
        path = path or self._folder / SETTINGS_FILE
        keys = parse_toml(text, path)
        request = self._request
        period_days = 7 if (request.period or keys.get("period")) == "week" else 1
        order_every = request.order_every and math.ceil(request.order_every / period_days)
        if not order_every and request.period and isinstance(keys.get("order_every"), int):
            days = keys["order_every"] * (7 if keys.get("period") == "week" else 1)
            order_every = math.ceil(days / period_days)  # the cycle keeps its length under a new period
        given = {"lead_time": request.lead_time, "period": request.period, "order_every": order_every}
        if changed := {key: value for key, value in given.items() if value not in (None, keys.get(key))}:
            document = tomlkit.parse(text)
            document.update(changed)
            write_text(self._drafts / path.name, tomlkit.dumps(document))
            self._findings.wrote += [f"{key} = {value} in {path.name}" for key, value in changed.items()]
        return validate(Settings, keys | changed, str(path))

    def _known(self) -> dict[str, Known]:
        """A product with no labels on record goes by its row, whose name may be edited and splits no SKU."""
        found = self._ledger.run(
            """select product, count(*), min(day), max(day), arg_max(price, day) filter (price > 0)
            from history where units > 0 and product >= 0 group by product"""
        )
        usage, known = {self._ids[at]: Usage(*rest) for at, *rest in found}, {}
        for product in self._ids:
            labels, used = (
                [Label(*each) for each in self._manifest.labels.get(product, ())],
                usage.get(product, Usage()),
            )
            if not labels:
                name = label_cell(self._listed[product], "name") if product in self._listed else ""
                labels, used = [Label("" if name == product else product, name)], used._replace(price=None)
            known[product] = Known(labels, used)
        return known

    def _units_between(self, first: int, last: int) -> dict[str, float]:
        query = f"""select product, sum(units) from history
            where day between {first} and {last} and product >= 0 group by product"""
        return {self._ids[at]: units for at, units in self._ledger.run(query)}

    def _weeks_of(self, demand: Demand) -> list[int]:
        """The export's days that stand for weeks. A short one is weekly if it keeps to the folder's weeks."""
        ours = self._manifest.weeks
        is_aligned = self._last in ours and not any((day - self._last) % 7 for day in demand.days)
        weeks = demand.days if is_aligned else demand.weeks
        if weeks and not ours and self._settings.period_days == 1:
            raise InputError(
                f"{self._request.sales[0]}: has weekly totals, and the folder has days: give daily sales, or"
                " add --period week"
            )
        if weeks and self._last in ours and (weeks[0] - self._last) % 7 and weeks[0] <= self._last + 6:
            raise InputError(
                f"{self._request.sales[0]}: its weeks start on another weekday than the folder's, so the two"
                " cannot be joined: give daily sales, or make a new folder"
            )
        return weeks

    def _missing_days(self, demand: Demand, weeks: list[int]) -> list[int]:
        """The export's days that the folder lacks, from the first that it has ever had."""
        had = {*self._days, *(week + step for week in self._manifest.weeks for step in range(7))}
        first, spans = min(self._days[0], self._manifest.first_day or self._days[0]), dict.fromkeys(weeks, 7)
        days = sorted({*demand.trading_days, *(day for day in demand.days if day > self._last)})
        return [day for day in days if day >= first and had.isdisjoint(range(day, day + spans.get(day, 1)))]

    def _rest_of_last(self, demand: Demand, weeks: list[int]) -> list[SalesRow]:
        """What the folder lacks of its last day or week, which an earlier export may have cut short."""
        manifest, last = self._manifest, self._last
        week = next((day for day in (*manifest.weeks, *weeks) if day <= last <= day + 6), None)
        if week is not None:
            date = last if last in manifest.weeks else week + 6
            sums, had = demand.sums(range(week, week + 7)), self._units_between(week, week + 6)
        elif manifest.last_tickets and self._numbers_orders_alike(demand):
            date, sums, had = last, demand.sums([last], manifest.last_tickets), {}
        else:
            date, sums, had = last, demand.sums([last]), manifest.last_units
        rows = (
            (product, round(units - had.get(product, 0), 9), price)
            for product, (units, price) in sums.items()
        )
        return [(date_of(date), product, more, price, None) for product, more, price in rows if more > 0]

    def _numbers_orders_alike(self, demand: Demand) -> bool:
        """Another kind of export may give the last day's orders other numbers."""
        tickets = demand.tickets(self._last)
        is_known = not set(tickets).isdisjoint(self._manifest.last_tickets)
        return bool(tickets) and (is_known or not demand.new_layouts)

    def _require_known_products(self, demand: Demand, known: Container[str]) -> None:
        """Another kind of export may name the same goods by other codes, which would double them all."""
        if len(demand.sellers) < _MIN_STRANGERS or any(each in known for each in demand.sellers):
            return
        for export in demand.new_layouts[:1]:
            roles = layout_of(export).roles
            at = roles.get("sku", roles.get("name"))
            if at is not None and {"product", "sku", "name"}.isdisjoint(dict(export.given)):
                raise export.refusal(
                    f"the folder has none of its {some_products(list(demand.sellers))}: add --column"
                    " product=HEADING for the column that names them as products.csv does, or"
                    f" {export.flag('sku' if 'sku' in roles else 'name', at)} if they are all new"
                )

    def _update_sales(self, demand: Demand) -> tuple[set[str], bool]:
        """Returns the products of the rows that it adds, and whether those extend the folder's end."""
        findings, manifest, last = self._findings, self._manifest, self._last
        weeks = self._weeks_of(demand)
        days, rest = self._missing_days(demand, weeks), self._rest_of_last(demand, weeks)
        sold = {row[1] for row in rest} | demand.sold_on(days)
        if removed := sorted(sold.intersection(manifest.labels) - self._listed.keys()):
            findings.left_out.append(
                f"the sales of {some_products(removed)} that you took out of products.csv: put a row back"
                " there to have them"
            )
        sold, rest = sold.difference(removed), [row for row in rest if row[1] not in removed]
        if earlier := demand.lines_on(sorted(set(demand.days) - {last, *days})):
            findings.left_out.append(
                f"{counted(earlier, 'line')} of days that the folder already has, or from before its first:"
                " to change those days, edit sales.csv or make a new folder from all the exports"
            )
        if undone := demand.undone_on(self._days):
            findings.warning.append(
                f"lines of days that the folder already has are cancelled, refunded or reversed, led by"
                f" {', '.join(undone)}: if that happened after their import, take them off in sales.csv"
            )
        if not days and not rest:
            findings.warning.append(f"no sales are newer than the folder's, which end on {date_of(last)}")
            return sold, False
        demand.report_bulk(days)
        self._added = demand, days, rest
        width = 4 if any(seller.price is not None for seller in demand.sellers.values()) else 3
        added = (row for block in demand.blocks(days) for row in zip(*block, strict=True))
        rows = (row[:width] for row in chain(rest, added) if row[1] in sold)
        amend_table(self._sales, self._draft_of(self._sales), {}, SALES_HEADER[:width], rows)
        self._days = sorted({*self._days, *days, *(row[0].toordinal() for row in rest)})
        manifest.weeks = sorted(
            {*manifest.weeks, *(day for day in weeks if day in days or day <= last <= day + 6)}
        )
        report_silent_days(
            [last, *(day for day in demand.trading_days if day > last)], manifest.weeks, findings
        )
        if gaps := [day for day in days if day < last]:
            findings.wrote.append(
                f"{counted(len(gaps), 'day')} of sales that the folder lacked, from {date_of(gaps[0])} to"
                f" {date_of(gaps[-1])}"
            )
        end = self._days[-1]
        if end > last:
            manifest.last_date, manifest.last_tickets = date_of(end), demand.tickets(end)
            manifest.last_units = {each: units for each, (units, _) in demand.sums([end]).items()}
        elif rest:
            manifest.last_tickets = sorted({*manifest.last_tickets, *demand.tickets(last)})
            manifest.last_units |= {row[1]: manifest.last_units.get(row[1], 0) + row[2] for row in rest}
        else:
            return sold, False
        completed = f", and the rest of {date_of(last)}" if rest else ""
        findings.wrote.append(f"{counted(end - last, 'more day')} of sales, to {date_of(end)}{completed}")
        return sold, True

    def _update_products(
        self,
        new: list[str],
        sellers: Mapping[str, Seller],
        entries: Mapping[str, Entry],
        kits: Mapping[str, str],
        is_newer: bool,
    ) -> list[Row]:
        manifest, findings, stocked = self._manifest, self._findings, self._catalog.stocked
        offers = {
            each.product: self._offer(
                each, sellers.get(each.product) if is_newer else None, entries.get(each.product)
            )
            for each in stocked
        }
        known = [self._price_and_cost(each, offers[each.product]) for each in stocked]
        margin = products.usual_margin(manifest.margin, known)
        changes, replaced, kept, reassumed = (
            dict[int, Cells | None](),
            defaultdict[str, list[str]](list),
            defaultdict[str, list[str]](list),
            [],
        )
        for listing in stocked:
            product, cells = listing.product, dict[str, float | str]()
            for column, value in offers[product].items():
                if _is_same(getattr(listing, column), value) and not getattr(
                    listing, f"{column}_assumed", False
                ):
                    products.record(manifest, product, {column: value})
                elif self._is_ours(listing, column):
                    cells[column] = value
                    replaced[column].append(product)
                elif column in ("price", "cost"):
                    kept[column].append(product)
            cleared = {
                f"{column}_assumed": None for column in cells if getattr(listing, f"{column}_assumed", False)
            }
            is_guess = listing.cost_assumed and "cost" not in cells and self._is_ours(listing, "cost")
            if is_guess and ("price" in cells or self._request.margin is not None):
                cells["cost"] = margin.cost_at(float(cells.get("price", listing.price)), entries.get(product))
                reassumed.append(product)
            if cells:
                products.record(manifest, product, cells)
                changes[self._listed[product].line] = {
                    column: products.cell_of(column, value) for column, value in cells.items()
                } | cleared
        products.report_assumed_costs(reassumed, margin, findings)
        findings.left_out += [
            f"the exports' other {column} for {some_products(found)}: products.csv keeps yours. To take"
            " theirs, enter it there once"
            for column, found in kept.items()
        ]
        findings.wrote += [
            f"a new {column} in products.csv for {some_products(found)}" for column, found in replaced.items()
        ]
        findings.wrote += [f"a new assumed cost in products.csv for {some_products(reassumed)}"] * bool(
            reassumed
        )
        rows = products.new_rows(new, sellers, entries, known, manifest, findings)
        if rows or changes or kits:
            amend_table(
                self._products,
                self._draft_of(self._products),
                changes,
                *products.table_of(rows + products.kit_rows(kits), whole=False),
            )
        findings.wrote += [f"{some_products(new)} more in products.csv"] * bool(new)
        return rows

    def _offer(self, listing: Listing, seller: Seller | None, entry: Entry | None) -> Row:
        """The cells that the exports now give a product. A price must have changed for good."""
        manifest, product = self._manifest, listing.product
        cells = products.given_cells(None, entry)
        if cost := products.known_cost(seller, entry):
            cells["cost"] = cost
        was_listed, now_listed = manifest.listed_prices.get(product), products.listed_price(entry, 0)
        listed = (now_listed or was_listed or 0) * (1 - manifest.tax_share) or None
        if listing.price_assumed:
            price = products.regular_price(seller, entry, manifest.tax_share)
        elif (
            listed
            and now_listed
            and (now_listed != was_listed if was_listed else listing.price <= (cost or listing.cost) < listed)
        ):
            price = round(listed, 4)
        else:
            price = seller and products.moved_price(listing.price, seller, listed)
        return cells | ({"price": price} if price else {})

    def _price_and_cost(self, listing: Listing, offer: Row) -> tuple[float, float | None]:
        """The product's price and cost after this update. An assumed cost is None."""
        price = offer.get("price", listing.price) if self._is_ours(listing, "price") else listing.price
        if not self._is_ours(listing, "cost"):
            return float(price), listing.cost
        return float(price), float(offer.get("cost", 0 if listing.cost_assumed else listing.cost)) or None

    def _is_ours(self, listing: Listing, column: str) -> bool:
        """Whether a cell is as the importer left it, which may be blank."""
        value, written = getattr(listing, column), self._manifest.written.get(column, {}).get(listing.product)
        if written is None:
            return column not in ("price", "cost") and (
                value == "" or (value == 0 and column in DATES) or value != value
            )
        return _is_same(value, written)

    def _update_stock(self, new: list[Row], entries: Mapping[str, Entry], is_newer: bool) -> None:
        settings, manifest, findings = self._settings, self._manifest, self._findings
        names = {listing.product: listing.name for listing in self._catalog.stocked}
        names |= {str(row["product"]): str(row["name"]) for row in new}
        leads = defaultdict[str, float](lambda: settings.lead_time)
        for listing in self._catalog.stocked:
            supplier = settings.suppliers.get(listing.supplier)
            if not math.isnan(listing.lead_time):
                leads[listing.product] = listing.lead_time
            elif supplier and supplier.lead_time is not None:
                leads[listing.product] = supplier.lead_time
        leads |= {
            each: float(entry.cells["lead_time"])
            for each, entry in entries.items()
            if "lead_time" in entry.cells
        }
        morning = morning_after(self._days, manifest.weeks, settings.period_days)
        counts = counts_of(names, leads, entries, morning, self._request.counted, findings)
        table, sheet = self._stock, CountSheet(self._stock, morning)
        if self._request.counted is None:
            undated = [
                each
                for each in counts
                if not each.due and any(not key.day for key in entries[each.product].counts)
            ]
            self._require_date(sheet, undated, morning, is_newer)
        newest = self._newest_dates(sheet, counts, entries, names, self._request.counted or morning)
        # The newest incoming stock is not entered as it stands, since some of it may be known orders.
        kept = sheet.enter(
            [each for each in counts if not each.due or each.date != newest.get(each.product)],
            manifest.counts,
        )
        shelf = {
            each.product: each for each in counts if not each.due and each.date == newest.get(each.product)
        }
        book = OrderBook(self._folder)
        incoming = Incoming(sheet, book, manifest, functools.cache(self._sold_between))
        for product, date in newest.items():
            units = shelf[product].units if product in shelf and sheet.has_entered(shelf[product]) else None
            incoming.reconcile(Count(date, product, names[product], units), entries[product], leads[product])
        incoming.report(findings)
        if book.draft(self._drafts):
            findings.wrote.append("orders.csv, in line with the new counts")
        blanks = sheet.add_blanks(names)
        if table is None:
            write_table(self._drafts / "stock.csv", STOCK_HEADER, sheet.additions)
        elif sheet.changes or sheet.additions:
            amend_table(table, self._draft_of(table), sheet.changes, STOCK_HEADER, sheet.additions)
        if kept:
            findings.left_out.append(
                f"the product files' counts of {some_products(kept)}: stock.csv has your own for that morning"
            )
        if counts:
            manifest.counts = units_by_key(counts)
        on_shelf = len({each.product for each in counts if not each.due})
        if (sheet.changes or sheet.additions) and (on_shelf or table is None):
            findings.wrote.append(describe_counts(on_shelf, blanks))
        elif sheet.additions:
            findings.wrote.append(f"stock.csv with blank units to fill in for {counted(blanks, 'product')}")

    @staticmethod
    def _newest_dates(
        sheet: CountSheet,
        counts: list[Count],
        entries: Mapping[str, Entry],
        stocked: Container[str],
        undated: datetime.date,
    ) -> dict[str, datetime.date]:
        """The date of each product's newest figures in the exports, unless the folder has later ones."""
        newest = {
            product: undated
            for product, entry in entries.items()
            if product in stocked and exported_incoming(entry) == []
        }
        newest |= {count.product: count.date for count in sorted(counts, key=lambda count: count.date)}
        return {
            product: date
            for product, date in newest.items()
            if all(row.date <= date for _, row in sheet.rows_of(product))
        }

    def _sold_between(self, first: int, stop: int) -> dict[str, float]:
        """With the sales that this update adds."""
        sold = defaultdict(float, self._units_between(first, stop - 1))
        if self._added:
            demand, days, rest = self._added
            if within := [day for day in days if first <= day < stop]:
                for product, (units, _) in demand.sums(within).items():
                    sold[product] += units
            for date, product, units, *_ in rest:
                sold[product] += units * (first <= date.toordinal() < stop)
        return sold

    def _require_date(
        self, sheet: CountSheet, undated: list[Count], morning: datetime.date, is_newer: bool
    ) -> None:
        """Undated counts are of the morning after the sales only if those are new, and no count is later."""
        if not sheet.is_new(undated):
            return
        if not is_newer:
            raise InputError(
                f"the counts have no date, and come with no sales after {date_of(self._days[-1])}: give the"
                " sales up to the count with --sales, or date it with --counted today or --counted YYYY-MM-DD"
            )
        for line, count in sheet.later_than(undated)[:1]:
            raise InputError(
                f"{self._path('stock')}, row {line}: is dated {count.date}, so it would win over the new"
                f" counts, which are of {morning}: correct its date, or date them with --counted today or"
                " --counted YYYY-MM-DD"
            )


def _is_same(value: float | str, other: float | str) -> bool:
    if isinstance(value, str) or isinstance(other, str):
        return value == other
    return math.isclose(value, other, rel_tol=0, abs_tol=1e-8)


def _load_history(sales: Stream, ids: Sequence[str], ledger: Ledger) -> list[int]:
    """Copy the folder's sales into the ledger, and return their days. A stock-out's mark is no sale."""
    places = {product: at for at, product in enumerate(ids)}
    readers = {
        "day": ColumnReader("date", lambda row: tables.day_cell(row, "date", required=True), np.int32),
        "product": ColumnReader("product", lambda row: places.get(label_cell(row, "product"), -1), np.int32),
        "units": ColumnReader("units", lambda row: tables.count_cell(row, "units"), np.float64),
        "price": ColumnReader("price", lambda row: tables.money_cell(row, "price"), np.float64),
    }
    blocks = ({name: reader.read(rows) for name, reader in readers.items()} for rows in sales)
    while some := list(islice(blocks, _HISTORY_BLOCKS)):
        ledger.append("history", **{name: np.concatenate([each[name] for each in some]) for name in readers})
    ledger.run("delete from history where units is null or day = 0")
    days = [day for (day,) in ledger.run("select distinct day from history order by day")]
    if not days:
        sales.problems.add(f"{sales.name}: has no sales under its header")
    return days
