"""Every line of the sales as numbers in a database on disk, and the rules that settle which lines are demand.

The database keeps memory from growing with the lines. It has these views, of which the last three come
once the lines are settled:

- `lines` has each line as its file gives it.
- `settled` has each line with its product, its `LineKind` and its takings, after discounts and without tax.
- `stocked` is the same, with a kit's line replaced by a line for each of its parts.
- `sold` has those lines of `stocked` that are demand.
"""

from array import array
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import InputError
from fashionsim.importing.identity import Products, Usage
from fashionsim.importing.request import Findings
from fashionsim.importing.vocabulary import LineKind

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Columns = dict[str, NDArray[Any]]
"""Some columns of a table. NaN stands for no value."""

IS_DEMAND = f"kind <= {LineKind.PARTLY_REFUNDED}"
MIN_WEEKS = 4
"""It takes so many dates to tell weekly or monthly totals."""
_MEMORY = "128MB"
_BLOCK = 4_096
_BATCH = 122_880
"""DuckDB's row group, which it writes straight to disk."""
_COLUMNS = {
    "line": "bigint",
    "file": "integer",
    "day": "integer",
    "second": "integer default 0",
    "ticket": "bigint default 0",  # a digest of the order and its location
    "numbered": "boolean default false",  # whether it has an order
    "label": "integer",
    "kind": "tinyint default 0",
    "order_kind": "tinyint default 0",  # what it says of its whole order
    "currency": "integer default 0",
    "channel": "integer default 0",
    "units": "double",
    "price": "double",  # for one unit, before discounts
    "net": "double",  # for the line, after its own discount
    "stated": "double",  # the file's own total for the line, if that is not `net`
    "returned": "double",  # the share of the line that came back, and has been taken off its units and `net`
    "repaid": "double",  # for a refund with no quantity
    "cost": "double",
    "tax": "double",
    "tax_included": "boolean",  # if null, the order's total tells
    **dict.fromkeys(("order_discount", "order_subtotal", "order_total", "order_tax", "shipping"), "double"),
}
_SETTLED_FIGURES = ("price", "net", "cost", "stated", "tax", "order_discount", "returned")
_EMPTY_TABLES = {
    "in_weeks": "file integer, day integer, product integer, is_in_week boolean",
    "repeats": """ticket bigint, day integer, product integer, minute integer, is_return boolean,
        counted_in integer""",
    "orders": """file integer, basket bigint, day integer, direction integer, paid_in integer, stated double,
        kept double, untaxed double, adds_up boolean""",
}
"""They stay empty where there is one file, or no figure of whole orders."""
_OPEN_SALES = 1_000
"""How many equal sales back a return looks for the one that it undoes."""
_WHOLE_REFUND = 0.8
"""A refund of this share of the goods' value is for all of them, since fees may have been kept back."""
_SALE = "ticket, day, product, minute, is_return"
_ORDER = "file, basket, day"


class Ledger:
    """A query's rows are tuples of whatever it selects."""

    def __init__(self, database: "DuckDBPyConnection") -> None:
        self._database = database
        self._waiting: list[Columns] = []
        self._written = 0
        self.lines = 0
        self.files = 0
        self.filled = set[str]()
        """The columns that any file has given."""
        self._stored = {"line", "file", "day"}
        self.run("create table entered (line bigint, file integer, day integer)")
        # The rows of the folder's own sales.csv, for `update`.
        self.run("create table history (day integer, product integer, units double, price double)")

    def enter(self, entries: Columns) -> None:
        """Add lines of the present file, all of which come with the same columns."""
        if entries:
            self._waiting.append(entries)
            self.lines += len(entries["day"])
            self.filled.update(entries)
        if self.lines - self._written >= _BATCH:
            self._flush()

    def end_file(self) -> None:
        self._flush()
        self.files += 1
        self.widen(
            "entered", "lines", {name: _COLUMNS[name] for name in _COLUMNS if name not in self._stored}
        )

    def drop_day(self, day: int) -> int:
        """Returns the number of its lines."""
        return int(self.run(f"delete from entered where day = {day}")[0][0])

    def widen(self, table: str, view: str, columns: Mapping[str, str]) -> None:
        """A view of the table with more columns, at their defaults. Even an empty one is slow to store."""
        parts = ((name, *kind.partition(" default ")) for name, kind in columns.items())
        constants = "".join(f", {default or 'null'}::{kind} as {name}" for name, kind, _, default in parts)
        self.run(f"create or replace view {view} as select *{constants} from {table}")

    def run(self, query: str) -> list[Any]:
        return self._database.execute(query).fetchall()

    def blocks(self, query: str) -> Iterator[list[list[Any]]]:
        """A long result, some rows at a time, with a list for each column. It is held meanwhile as arrays."""
        columns = list(self._database.execute(query).fetchnumpy().values())
        for start in range(0, len(columns[0]), _BLOCK):
            yield [column[start : start + _BLOCK].tolist() for column in columns]

    def stream(self, query: str) -> Iterator[Any]:
        """A query's rows, in memory that does not grow with them. No other query may run until they end."""
        result = self._database.execute(query)
        while rows := result.fetchmany(_BLOCK):
            yield from rows

    def put(self, table: str, **columns: NDArray[Any]) -> None:
        self._with_batch(f"create or replace table {table} as from batch", columns)

    def append(self, table: str, **columns: NDArray[Any]) -> None:
        self._with_batch(f"insert into {table} by name from batch", columns)

    def _flush(self) -> None:
        if self.lines > self._written:
            batch = {
                name: np.concatenate([each[name] for each in self._waiting]) for name in self._waiting[0]
            }
            batch["line"] = np.arange(self._written, self.lines)
            for name in sorted(batch.keys() - self._stored):
                self.run(f"alter table entered add column {name} {_COLUMNS[name]}")
                self._stored.add(name)
            self._with_batch(f"insert into entered by name select *, {self.files} as file from batch", batch)
        self._waiting, self._written = [], self.lines

    def _with_batch(self, query: str, batch: Columns) -> None:
        self._database.register("batch", batch)
        self.run(query)
        self._database.unregister("batch")


@contextmanager
def open_ledger() -> Iterator[Ledger]:
    """An empty ledger in a temporary folder."""
    import duckdb  # large, and slow to import

    # One thread adds up in one order, so the same exports give the same folder.
    settings: dict[str, Any] = {"memory_limit": _MEMORY, "threads": 1, "preserve_insertion_order": False}
    with TemporaryDirectory(prefix="fashionsim-") as scratch:
        try:
            with duckdb.connect(Path(scratch, "ledger.duckdb"), config=settings) as database:
                database.execute("set enable_progress_bar = false; pragma disable_checkpoint_on_shutdown")
                yield Ledger(database)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        # With one connection, a commit or a checkpoint fails only for want of a disk to write on.
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
            raise InputError(
                f"{Path(scratch).parent}: cannot hold the import's working file: {error}"
            ) from None
        except RuntimeError as error:  # what DuckDB makes of Ctrl-C
            raise error.__cause__ if isinstance(error.__cause__, KeyboardInterrupt) else error from None


def label_usage(ledger: Ledger) -> dict[int, Usage]:
    found = ledger.run(
        """select label, count(*) filter (units != 0), coalesce(min(day) filter (units > 0), min(day)),
            coalesce(max(day) filter (units > 0), min(day)), avg(price) filter (price > 0),
            count(*) filter (price = 0) = count(*)
        from lines group by label"""
    )
    return {label: Usage(*rest) for label, *rest in found}


def settle(ledger: Ledger, products: Products, currency: int, findings: Findings) -> list[int]:
    """Make `settled`, where only lines in that currency have prices. Returns the files of weekly totals."""
    labels = np.arange(len(products.kind_of))
    ledger.put(
        "labels", label=labels, product=products.product_of, kind=products.kind_of, size=products.size_of
    )
    _name_lines(ledger)
    ledger.run("; ".join(f"create table {table} ({columns})" for table, columns in _EMPTY_TABLES.items()))
    weekly = _find_repeats(ledger, findings) if ledger.files > 1 else []
    has_figures = ledger.filled & {"order_discount", "order_subtotal", "order_total", "order_tax", "tax"}
    has_orders = bool(has_figures) or (LineKind.DISCOUNT in products.kind_of and _has_discount_lines(ledger))
    if has_orders:
        _reconcile_orders(ledger)
    money: dict[str, str]
    money = {name: f"named.{name}" for name in ("price", "net", "cost", "stated") if name in ledger.filled}
    if has_orders:
        money |= {"net": "net * coalesce(kept * untaxed, 1)", "tax": "net * kept * (1 - untaxed)"}
        money |= {"order_discount": "net * (1 - kept)"}
    figures = {name: f"if(currency in (0, {currency}), {value}, null)" for name, value in money.items()}
    figures |= {"returned": "returned"} if "returned" in ledger.filled else {}
    ledger.run(
        f"""create table judged as
        select line, file, day, second, ticket, named.numbered, product, units,
            {"".join(f"{value} as {name}, " for name, value in figures.items())}
            if(file != coalesce(counted_in, file) or is_in_week, {LineKind.REPEATED}, kind) as kind
        from named left join repeats using ({_SALE}) left join orders using ({_ORDER})
            left join in_weeks using (file, day, product)"""
    )
    ledger.widen("judged", "settled", {name: "double" for name in _SETTLED_FIGURES if name not in figures})
    if ledger.run("select 1 from settled where units < 0 limit 1"):
        _match_returns(ledger)
    if "repaid" in ledger.filled:
        _match_repayments(ledger)
    return weekly


def expand_kits(ledger: Ledger, kits: Mapping[int, Mapping[int, float]]) -> None:
    """Make the views `stocked` and `sold`. A kit's takings are shared among its parts by their own prices."""
    if not kits:
        ledger.run(f"create view stocked as from settled; create view sold as from stocked where {IS_DEMAND}")
        return
    kit, part, quantity = zip(
        *((kit, *each) for kit, parts in kits.items() for each in parts.items()), strict=True
    )
    ledger.put("parts", product=np.array(kit), part=np.array(part), quantity=np.array(quantity, np.float64))
    ledger.run(
        f"""create table shares as
        with own as (select product as part, avg(price) as price from settled where price > 0 group by all),
        worth as (
            select *, quantity * coalesce(price, avg(price) over (partition by product), 1) as worth
            from parts left join own using (part)
        )
        select product, part, quantity, worth / sum(worth) over (partition by product) as share from worth;
        create view stocked as select settled.* replace (
            coalesce(part, product) as product, units * coalesce(quantity, 1) as units,
            price * coalesce(share / quantity, 1) as price, net * coalesce(share, 1) as net,
            if(part is null, cost, null) as cost
        ) from settled left join shares using (product);
        create view sold as from stocked where {IS_DEMAND}"""
    )


def _name_lines(ledger: Ledger) -> None:
    """Give each line its product and its kind.

    An order's cancellation or refund may stand on one of its lines only, or only in a later export. A channel
    with no prices at all, beside channels with prices, is another shop's orders or a removal of stock.
    """
    ledger.run(
        f"""create table undone_orders as
            select ticket, day, max(order_kind) as undone from lines where order_kind > 0 and numbered
            group by all;
        create table unpriced as select file, channel, true as is_unpriced from (
            select file, channel, count(price) as prices,
                sum(count(price)) over (partition by file) as all_prices
            from lines where channel > 0 group by file, channel
        ) where prices = 0 and all_prices > 0;
        create view named as select
            lines.* exclude (kind) replace (units * size as units, price / size as price,
                cost / size as cost),
            product, units < 0 as is_return, if(numbered, 0, second // 60) as minute,
            if(numbered, ticket, -1 - line) as basket,
            case when undone > {LineKind.REFUNDED} and lines.kind != {LineKind.SUMMARY} then undone
                when lines.kind <= {LineKind.REFUNDED} and labels.kind > 0 then labels.kind
                when lines.{IS_DEMAND} and is_unpriced then {LineKind.OTHER_CHANNEL}
                when lines.{IS_DEMAND} and undone > 0 and units > 0 then undone
                else lines.kind end as kind
        from lines join labels using (label) left join undone_orders using (ticket, day)
            left join unpriced using (file, channel)"""
    )


def _find_repeats(ledger: Ledger, findings: Findings) -> list[int]:
    """A sale in several files counts in the newest. With no order, it counts where there is most of it."""
    weekly = _find_days_in_weeks(ledger)
    ledger.run(
        f"""create or replace table repeats as
        with others as not materialized (from named anti join in_weeks using (file, day, product)),
        shared as (select day from lines group by day having min(file) < max(file)),
        newest as (select file, max(day::bigint * 86400 + second) as ends from lines group by file),
        sums as (
            select {_SALE}, file, bool_or(numbered) as numbered, round(abs(sum(units)), 6) as units
            from others semi join shared using (day) group by all
        )
        select {_SALE}, bool_or(numbered) as numbered, min(units) = max(units) as agree,
            arg_max(file, (if(numbered, 0, units), ends, file)) as counted_in
        from sums join newest using (file) group by all having count(*) > 1"""
    )
    [(shared, differing, days)] = ledger.run(
        """select count(*), count(*) filter (not agree), count(distinct day) filter (not agree)
        from repeats where not numbered"""
    )
    # Two exports of the same sales differ only on a day that one of them cuts short.
    if days > 2 and 4 * differing > shared:
        ledger.run("delete from repeats where not numbered")
        findings.assumed.append(
            "the files share dates but not figures, and have no order numbers, so they are added up as"
            " different sales: if one corrects another, give only that one"
        )
    elif shared:
        findings.assumed.append(
            "the files have no order numbers, so a product at the same date and time in several is one sale:"
            " if they are different tills, paste them into one file"
        )
    return weekly


def _find_days_in_weeks(ledger: Ledger) -> list[int]:
    """A daily file's lines are already in another's weekly totals, unless their whole weeks disagree."""
    weekly = ledger.run(
        f"""select file from lines group by file having count(distinct day) >= {MIN_WEEKS}
        and min(day % 7) = max(day % 7) and max(second) = 0"""
    )
    files = [file for (file,) in weekly]
    if not 0 < len(files) < ledger.files:
        return files
    ledger.run(
        f"""create view overlap as
        with totals as (select file, day, product, sum(units) as units from named group by all)
        select days.*, weeks.day as week, weeks.units as total,
            week >= min(days.day) over (partition by days.file) and week + 6 <= last as is_whole
        from (
            select *, max(day) over (partition by file) as last from totals where file not in {files}
        ) as days
        join (from totals where file in {files}) as weeks
            on days.product = weeks.product and days.day between weeks.day and weeks.day + 6"""
    )
    [(agreement,)] = ledger.run(
        """select avg(agrees::integer) from (
            select abs(sum(units) - max(total)) < 1e-6 as agrees from overlap where is_whole
            group by file, week, product
        )"""
    )
    if agreement is not None and agreement < 0.5:
        return []
    ledger.run("insert into in_weeks select distinct file, day, product, true from overlap")
    return files


def _has_discount_lines(ledger: Ledger) -> bool:
    """Whether any order that sells something has its discount on a line of its own."""
    ledger.run(
        f"""create table discounted as select distinct ticket from lines join labels using (label)
        where labels.kind = {LineKind.DISCOUNT} and numbered"""
    )
    return bool(ledger.run("select 1 from lines join discounted using (ticket) where units > 0 limit 1"))


def _reconcile_orders(ledger: Ledger) -> None:
    """For each order, the shares of its lines' takings that are `kept` after its discount, and `untaxed`.

    An order's discount is spread over its lines by their value. It includes the lines' own discounts unless
    its totals say otherwise, and they may show that it was a waived shipping charge. Prices include the tax
    if the goods and the shipping already make the total. A line with no order is an order of its own.
    """
    others = [LineKind.TIP, LineKind.SHIPPING, LineKind.SUMMARY, LineKind.NO_PRODUCT]
    others += [LineKind.DISCOUNT, LineKind.REPAYMENT]
    is_goods = f"kind not in {tuple(map(int, others))}"
    values = ("goods", "net", "gross", "goods + shipping", "goods + tax", "goods + shipping + tax")
    gaps = ", ".join(f"abs({value} - stated), abs({value} + charges - stated)" for value in values)
    ledger.run(
        f"""create or replace table orders as
        with sums as (
            select {_ORDER}, coalesce(max(order_discount), 0) as discount, max(order_subtotal) as subtotal,
                coalesce(sum(net) filter (kind = {LineKind.DISCOUNT} and units < 0), 0) as discount_lines,
                max(order_total) as total, coalesce(max(shipping), 0) as shipping,
                coalesce(max(order_tax), sum(tax), 0) as tax, bool_or(tax_included) as included,
                coalesce(sum(net) filter (kind in ({LineKind.TIP}, {LineKind.SHIPPING})), 0) as charges,
                sum(price * abs(units)) filter ({is_goods}) as gross, sum(net) filter ({is_goods}) as net,
                0.015 + 0.005 * sum(abs(units)) as tolerance, max(order_tax) is not null as is_tax_of_order,
                if(sum(units) filter ({is_goods}) < 0, -1, 1) as direction, max(currency) as paid_in
            from named group by all
        ),
        goods as (
            select *, greatest(0, case
                when discount = 0 then net - discount_lines
                when abs(gross - discount + shipping - subtotal) < 0.015
                    then least(net, gross - discount + shipping)
                when abs(net - discount - subtotal) < 0.015 then net - discount
                when abs(net - discount + shipping + tax - total) < 0.015 then net - discount
                else least(net, gross - discount) end) as goods
            from sums
        )
        select {_ORDER}, direction, paid_in, coalesce(subtotal, total) as stated,
            if(net > 0, goods / net, 1) as kept,
            tax > 0 and coalesce(
                included,
                abs(goods + charges + shipping - total) < least(tolerance, tax / 2)
                    or abs(subtotal + shipping - total) < 0.005
                        and abs(goods + charges - subtotal) < tolerance,
                false
            ) as has_tax,
            if(has_tax and goods > 0, greatest(0, 1 - tax / (goods + if(is_tax_of_order, shipping, 0))),
                1) as untaxed,
            least({gaps}) < tolerance as adds_up
        from goods"""
    )


def _match_repayments(ledger: Ledger) -> None:
    """A refund with no quantity undoes its order, or its product in that order, if its sum covers them.

    One with no sum is taken as whole.
    """
    ledger.run(
        f"""create table repaid as
        with repayments as (
            select settled.ticket, product, coalesce(repaid, 'infinity') as repaid
            from settled join lines using (line)
            where settled.kind = {LineKind.REPAYMENT} and settled.numbered
        ),
        goods as (select line, ticket, product, net from settled where {IS_DEMAND} and ticket in (
            select ticket from repayments
        )),
        by_order as (select ticket, sum(repaid) as of_order from repayments group by all),
        by_product as (select ticket, product, sum(repaid) as of_product from repayments group by all)
        select line, if(
            of_product >= {_WHOLE_REFUND} * coalesce(sum(net) over (partition by ticket, product), 0)
                or of_order >= {_WHOLE_REFUND} * coalesce(sum(net) over (partition by ticket), 0)
                    and (isfinite(of_order) or count(of_product) over (partition by ticket) = 0),
            {LineKind.REFUNDED}, {LineKind.PARTLY_REFUNDED}
        ) as kind
        from goods join by_order using (ticket) left join by_product using (ticket, product);
        update judged set kind = repaid.kind from repaid where judged.line = repaid.line"""
    )


def _match_returns(ledger: Ledger) -> None:
    """A return undoes an earlier line of the same product, quantity and price: its order's, or the latest."""
    candidates = ledger.stream(
        f"""with keyed as not materialized (
            select *, abs(units) as size, coalesce(round(price, 2), -1) as each
            from settled where kind <= {LineKind.REFUNDED}
        ),
        returned as (
            select product, size, each, max(day) as until, min(line) as alike
            from keyed where units < 0 group by all
        )
        select alike, units < 0, if(numbered, ticket, 0), line
        from keyed join returned using (product, size, each) where day <= until
        order by alike, day, second, units < 0, line"""
    )
    pairs = array("q")
    for _, alike in groupby(candidates, itemgetter(0)):
        tickets, lines = deque[int](maxlen=_OPEN_SALES), deque[int](maxlen=_OPEN_SALES)
        for _, is_return, ticket, line in alike:
            if not is_return:
                tickets.appendleft(ticket)
                lines.appendleft(line)
            elif lines:
                at = tickets.index(ticket) if ticket and ticket in tickets else 0
                pairs.extend((lines[at], line))
                del tickets[at], lines[at]
    kinds = np.tile([LineKind.REVERSED, LineKind.REVERSING], len(pairs) // 2)
    ledger.put("undone", line=np.array(pairs, np.int64), kind=kinds)
    ledger.run(
        f"""update judged set kind = undone.kind from undone where judged.line = undone.line;
        update judged set kind = {LineKind.RETURNED} where units < 0 and {IS_DEMAND}"""
    )
