"""What the product files say, joined to the products that sold."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fashionsim.core.errors import Problems, quoted
from fashionsim.core.wording import counted, listed
from fashionsim.history import limits, tables
from fashionsim.history.tables import NO_DAY, OPTIONAL_CELLS
from fashionsim.importing import vocabulary
from fashionsim.importing.demand import is_same_currency
from fashionsim.importing.exports import Export
from fashionsim.importing.headings import PRODUCTS
from fashionsim.importing.identity import Label, sku_key, sku_of, text_of
from fashionsim.importing.manifest import Manifest, recall
from fashionsim.importing.product_columns import choose_columns, is_count
from fashionsim.importing.product_files import ProductFile, ProductRow, read_product_file
from fashionsim.importing.request import Findings, Request, some_products
from fashionsim.io.cells import is_number
from fashionsim.io.tables import flag_of, fold

TERMS = ("lead_time", "pack", "minimum", "style_minimum", "shelf_life", "reorder_point", "order_up_to")
DATES = ("launched", "ends")
_DESCRIBED = ("sku", "cost", "stock", "incoming", "date", "supplier", "style", "like", "part", *DATES, *TERMS)
_NOT_COUNTS = {"id", "code", "number", "weight", "grams", "price", "cost", "tax", "position"}
_KIT_WORDS = {
    "component",
    "components",
    "included",
    "includes",
    "contains",
    "contents",
    "kit",
    "bundle",
    "bom",
}


class CountKey(NamedTuple):
    day: int
    """`NO_DAY` if the file does not date it."""
    due: int | None
    """None for what is on the shelf, and `NO_DAY` for incoming stock with no date."""
    location: str


@dataclass
class Entry:
    """What the product files say of one product. Where several rows give a cell, the first stands."""

    label: Label
    price: float | None = None
    compare_at: float | None = None
    """The regular price, where the listed one is marked down."""
    costs: set[float] = field(default_factory=set)
    cells: dict[str, float | str] = field(default_factory=dict)
    """Further columns of `products.csv`. A date is its `toordinal()`."""
    counts: dict[CountKey, float] = field(default_factory=dict)
    """NaN where one file gives two figures."""
    is_oversold: bool = False
    tracked: set[bool] = field(default_factory=set)
    active: set[bool] = field(default_factory=set)
    """What each of its rows says, since several may share a SKU."""
    where_like: str = ""

    @property
    def is_untracked(self) -> bool:
        return self.tracked == {False}

    @property
    def is_archived(self) -> bool:
        return self.active == {False}

    @property
    def tells_incoming(self) -> bool:
        return any(key.due is not None for key in self.counts)


class Catalog:
    """The request's product files. Their kits go into the manifest, for the sales to use."""

    def __init__(
        self, request: Request, exports: Sequence[Export], manifest: Manifest, findings: Findings
    ) -> None:
        self._findings, self._files, problems = findings, list[ProductFile](), Problems()
        for export in exports:
            with problems.collect():
                recall(export, request, manifest.exports, is_sales=False)
                columns = choose_columns(export)
                if export.has_orders and "due" not in columns.places:
                    raise export.refusal("is an export of orders, not of products: give it to --sales")
                self._files.append(
                    read_product_file(export, columns, request, limits.MAX_STOCK_ROWS, findings)
                )
        problems.raise_any()
        self._labels = {row: _label(row) for file in self._files for row in file.rows}
        self.names = {label.sku: label.name for label in reversed(self._labels.values()) if label.sku}
        self._styles = _styles(self._labels)
        for file in self._files:
            self._read_kits(file, manifest.kits)
        self._kits = set(map(sku_key, manifest.kits))

    def join(self, products: Mapping[str, Sequence[Label]], last_day: int, currency: str) -> dict[str, Entry]:
        """The entries of those `products`, and of others that have stock or are launched after `last_day`."""
        index, entries, problems = _Index(products), dict[str, Entry](), Problems()
        matches = {row: index.find(label, row) for row, label in self._labels.items()}
        unsold = self._unsold(matches, index, last_day)
        for file in self._files:
            with problems.collect():
                if not is_same_currency(file.currency, currency):
                    raise file.export.refusal(
                        f"is in {file.currency}, and the sales are in {currency}: use one currency"
                    )
                self._enter_file(file, matches, index, entries)
                file.export.finish(file.table, len(file.rows), self._findings)
                self._describe(file, matches, products)
        problems.raise_any()
        if unsold := [product for product in unsold if product in entries]:
            self._findings.read.append(
                f"never sold, but with stock or a launch to come: {some_products(unsold)}"
            )
        self._translate_likes(entries, index)
        return entries

    def check_likes(
        self, entries: Mapping[str, Entry], products: Collection[str], styles: Collection[str]
    ) -> None:
        """Refuse a `like` that names none of the folder's products or styles."""
        known, problems = (
            {*map(fold, styles), *(fold(str(each.cells.get("style", ""))) for each in entries.values())},
            Problems(),
        )
        for entry in entries.values():
            like = str(entry.cells.get("like", ""))
            if like and like not in products and like not in entries and fold(like) not in known:
                problems.add(
                    f"{entry.where_like}: {quoted(like)} is no product or style that has sales or stock"
                )
        problems.raise_any()

    def _read_kits(self, file: ProductFile, kits: dict[str, dict[str, float]]) -> None:
        """A kit whose own stock is counted is assembled beforehand, and so is a product like any other."""
        export, found = file.export, defaultdict[str, dict[str, float]](dict)
        if "part" not in file.columns.places:
            for at, heading in enumerate(export.headings):
                is_unread = at not in file.columns.places.values() and _KIT_WORDS & {
                    *vocabulary.words_of(heading)
                }
                if is_unread and export.holds(at, self.names.__contains__):
                    export.questions.append(
                        f"{quoted(heading)} names other products, as a kit's parts would: add"
                        f" {export.flag('part', at)} and --column part_units=HEADING, or"
                        f" {export.flag('ignore', at)}"
                    )
            return
        for row in file.rows:
            kit = self._labels[row].sku or self._labels[row].name
            kits.pop(kit, None)
            for part in row.parts if not ("tracked" in file.columns.places and row.is_tracked) else ():
                units = tables.count_cell(part, "part_units", blank=1)
                if units > 0 and (sku := sku_of(part, "part")):
                    found[kit][sku] = units
        kits |= found

    def _unsold(self, matches: dict[ProductRow, list[str]], index: "_Index", last_day: int) -> list[str]:
        """Match the never-sold products that belong. A file with no sold product may be another shop's."""
        wanted, shared = dict[str, Label](), list[str]()
        for file in self._files:
            is_ours = any(matches[row] for row in file.rows)
            for row in (row for row in file.rows if not matches[row] and not row.is_parent):
                label = self._labels[row]
                product = label.sku or label.name
                if (
                    not product
                    or sku_key(product) in self._kits
                    or vocabulary.kind_of_name(label.name or product)
                ):
                    continue
                if "," in label.sku and any(
                    index.find(Label(sku.strip(), ""), None) for sku in label.sku.split(",")
                ):
                    shared.append(label.sku)
                    continue
                has_stock = (
                    is_ours
                    and row.is_tracked
                    and any(_is_positive(row, key) for key in (*file.columns.stocks, "incoming"))
                )
                if has_stock or tables.day_cell(row.row, "launched") > last_day:
                    wanted.setdefault(product, label)
        if shared:
            self._findings.left_out.append(
                f"the rows that list several SKUs ({listed(shared, 3)}), since their stock is not any one"
                " product's: enter those counts in stock.csv"
            )
        added = [product for product, label in wanted.items() if index.add_if_new(product, label)]
        if added:
            matches |= {
                row: index.find(self._labels[row], row) for row, found in matches.items() if not found
            }
        return added

    def _enter_file(
        self,
        file: ProductFile,
        matches: Mapping[ProductRow, list[str]],
        index: "_Index",
        entries: dict[str, Entry],
    ) -> None:
        """The counts of a product's earlier SKUs add up. Its present SKU's other cells come first."""
        counts = defaultdict[str, dict[tuple[str, CountKey], float]](dict)
        rows = [row for row in file.rows if matches[row]]
        for row in sorted(rows, key=lambda row: index.is_earlier_sku(matches[row][0], self._labels[row].sku)):
            label = self._labels[row]
            entry, row_counts = _entry(row, label, self._styles.get(row, "")), list(_counts(row))
            for product in matches[row] if row.row.line not in file.table.bad_rows else ():
                if index.is_earlier_sku(product, label.sku) and product in entries and entries[product].costs:
                    entry.costs = set()
                _merge(entries.setdefault(product, Entry(label)), entry)
                for key, units in row_counts:
                    agrees = counts[product].get((label.sku, key), units) == units and len(matches[row]) == 1
                    counts[product][label.sku, key] = units if agrees else math.nan
        for product, found in counts.items():
            totals = defaultdict[CountKey, float](float)
            for (_, key), units in found.items():
                totals[key] += units
            entries[product].counts |= totals

    def _describe(
        self, file: ProductFile, matches: Mapping[ProductRow, list[str]], sold: Collection[str]
    ) -> None:
        findings, name, headings = self._findings, file.export.name, file.table.headings
        used = [
            f"{role.replace('_', ' ')} from {quoted(heading)}"
            for key, heading in headings.items()
            if (role := key.partition(" ")[0]) in _DESCRIBED
        ]
        if "price" in headings:
            used.append(f"{quoted(headings['price'])} only where the sales do not show the regular price")
        joined = {product for row in file.rows for product in matches[row]}
        findings.read.append(
            f"{name}: joined {sum(product in sold for product in joined):,} of the"
            f" {counted(len(sold), 'product')} sold; {', '.join(used) or 'names'}"
        )
        findings.left_out += [f"{name}: {note}" for note in file.notes[:1] if note.startswith("a total")]
        if not joined:
            findings.warning.append(
                f"{name}: none of its SKUs or names is in the sales, so nothing was taken from it: is it"
                " another shop's? If not, name its product column with --column sku=HEADING"
            )
        elif unsold := sum(not matches[row] for row in file.rows):
            findings.left_out.append(
                f"{name}: {counted(unsold, 'row')} for products with no sales and no stock"
            )
        export = file.export
        unread = [at for at in range(len(export.headings)) if at not in file.columns.places.values()]
        unread = [
            at
            for at in unread
            if _may_be_stock(export.headings[at])
            and export.holds(at, lambda cell: is_count(cell) and len(cell) < 7)
        ]
        if unread and len(export.headings) < 30 and not any(each.columns.stocks for each in self._files):
            findings.warning.append(
                f"{name}: no column is known to be stock. If one of"
                f" {listed([export.headings[at] for at in unread], 8)} is, add --column stock=HEADING, once"
                " for each location"
            )

    def _translate_likes(self, entries: Mapping[str, Entry], index: "_Index") -> None:
        """A `like` may name a product by any of its SKUs, or a style by its handle."""
        handles = {row.row.text("handle"): style for row, style in self._styles.items()}
        titles = {fold(style) for style in self._styles.values()}
        for entry in entries.values():
            if like := str(entry.cells.get("like", "")):
                products = index.find(Label(like, ""), None) or (
                    [] if fold(like) in titles else index.find(Label("", like), None)
                )
                entry.cells["like"] = products[0] if len(products) == 1 else handles.get(like, like)


class _Index:
    """Finds the products that a row of a product file is about."""

    def __init__(self, products: Mapping[str, Sequence[Label]]) -> None:
        self._products = dict[str, Sequence[Label]]()
        self._by_sku, self._by_key, self._by_name = (
            defaultdict[str, dict[str, None]](dict) for _ in range(3)
        )
        for product, labels in products.items():
            self._add(product, labels)

    def add_if_new(self, product: str, label: Label) -> bool:
        is_new = product not in self._products and not self.find(label, None)
        if is_new:
            self._add(product, [label])
        return is_new

    def is_earlier_sku(self, product: str, sku: str) -> bool:
        present = next((label.sku for label in self._products[product] if label.sku), "")
        return bool(sku and present) and sku_key(sku) != sku_key(present)

    def find(self, label: Label, row: ProductRow | None) -> list[str]:
        """By SKU, and by name only where one side has no SKU or a SKU is on several products."""
        named = self._by_name.get(label.name.casefold(), {})
        if row and not named and not row.is_variant:  # the sales may not name its size
            named = self._by_name.get(" ".join(row.title.split()).casefold(), {})
        coded = list(self._by_sku.get(label.sku) or self._by_key.get(sku_key(label.sku), {}))
        if len(coded) > 1:
            return [each for each in coded if each in named] or [each for each in coded if each == label.sku]
        if coded or (row and row.is_parent):
            return coded
        uncoded = [each for each in named if not any(one.sku for one in self._products[each])]
        return (
            list(self._by_key.get(sku_key(label.name), {})) or uncoded or ([] if label.sku else list(named))
        )

    def _add(self, product: str, labels: Sequence[Label]) -> None:
        self._products[product] = labels
        for label in (*labels, Label(product, "")):
            if label.sku:
                self._by_sku[label.sku][product] = self._by_key[sku_key(label.sku)][product] = None
            if label.name:
                self._by_name[label.name.casefold()][product] = None


def _label(row: ProductRow) -> Label:
    title = " ".join(row.title.split()) or text_of(row.row, "description")
    options = (
        []
        if row.row.text("parent") and row.title != row.source.text("name")
        else [
            text_of(row.row, key) for key in (["variant"] if row.row.text("variant") else row.columns.options)
        ]
    )
    name = "" if vocabulary.has_email(title) else vocabulary.full_name(title, options)
    return Label(row.sku, name[: limits.MAX_NAME].strip())


def _styles(rows: Collection[ProductRow]) -> dict[ProductRow, str]:
    """A variant's style is its product's title, with its handle if another product has that title too."""
    titles = {
        row: row.text("style") or (text_of(row.source, "name") or row.title) * row.is_variant for row in rows
    }
    pairs = {(fold(title), row.row.text("handle")) for row, title in titles.items() if row.row.text("handle")}
    handles = Counter(title for title, _ in pairs)
    styles = {}
    for row, title in titles.items():
        is_shared = handles[fold(title)] > 1 and row.row.text("handle") and not row.text("style")
        if title:
            styles[row] = " ".join((f"{title} ({row.row.text('handle')})" if is_shared else title).split())[
                : limits.MAX_NAME
            ]
    return styles


def _may_be_stock(heading: str) -> bool:
    return (
        bool(heading) and not PRODUCTS.matches(heading) and not _NOT_COUNTS & {*vocabulary.words_of(heading)}
    )


def _is_positive(row: ProductRow, key: str) -> bool:
    text = row.row.text(key)
    return is_number(text) and not text.startswith(("-", "(")) and any(digit in text for digit in "123456789")


def _entry(product: ProductRow, label: Label, style: str) -> Entry:
    row, entry, places = product.row, Entry(label), product.columns.places
    texts: dict[str, str] = {
        role: product.text(role) for role in ("category", "supplier", "like") if role in places
    }
    texts |= {"style": style, "size": product.option("size"), "colour": product.option("colour")}
    entry.cells |= {role: text for role, text in texts.items() if text}
    entry.where_like = row.where("like") if "like" in entry.cells else ""
    if status := product.text("status") or product.text("archived"):
        entry.active.add(
            fold(status) not in ("archived", "discontinued") and not flag_of(product.text("archived"))
        )
    if is_number(
        row.raw(key := product.price_key())
    ):  # Square writes `variable` for a price that is keyed in
        entry.price = tables.money_cell(row, key)
    if is_number(row.raw("compare_at")):
        entry.compare_at = tables.money_cell(row, "compare_at")
    if (
        cost := tables.money_cell(product.holder("cost"), "cost")
    ) > 0:  # exports write 0 for one never entered
        entry.costs.add(cost)
    readers: dict[str, Callable[[], float | None]] = {
        "lead_time": lambda: product.days("lead_time", limits.MAX_LEAD_DAYS),
        "shelf_life": lambda: product.days("shelf_life", limits.MAX_DAYS),
    }
    for role in (role for role in (*TERMS, *DATES) if role in places):
        holder = product.source if role in DATES and not row.text(role) else row
        if role == "lead_time" or holder.text(role).strip("0.,"):
            value = readers[role]() if role in readers else OPTIONAL_CELLS[role](holder, role)
            if value is not None and not math.isnan(value) and (value or role == "lead_time"):
                entry.cells[role] = value
    if float(entry.cells.get("ends", math.inf)) < float(entry.cells.get("launched", 0)):
        row.complain("ends", "is before the product's launch")
    if "tracked" in places:
        entry.tracked.add(product.is_tracked)
    entry.is_oversold = fold(row.text("oversold")) in ("continue", "notify") or bool(
        flag_of(row.text("oversold"))
    )
    return entry


def _merge(entry: Entry, more: Entry) -> None:
    entry.label = entry.label if entry.label.name else more.label
    if not entry.price:
        entry.price, entry.compare_at = more.price, more.compare_at
    entry.cells = more.cells | entry.cells
    entry.costs |= more.costs
    entry.tracked |= more.tracked
    entry.active |= more.active
    entry.is_oversold |= more.is_oversold
    entry.where_like = entry.where_like or more.where_like


def _counts(product: ProductRow) -> Iterator[tuple[CountKey, float]]:
    row, columns = product.row, product.columns
    day, due, location = tables.day_cell(row, "date"), tables.day_cell(row, "due"), fold(row.text("location"))
    has_incoming = "incoming" in columns.places
    for key in (*columns.stocks, *["incoming"] * has_incoming) if product.is_tracked else ():
        units = product.count(key, -limits.MAX_UNITS, limits.MAX_UNITS)
        if units is not None and not math.isnan(units):
            is_on_order = key == "incoming" or (due != NO_DAY and not has_incoming)
            yield (
                CountKey(day, due if is_on_order else None, fold(columns.stocks.get(key, "")) or location),
                units,
            )
