"""Every line of an export as numbers in a database on disk, and which of those lines are demand."""

from array import array
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import InputError
from fashionsim.importing.headings import Fate
from fashionsim.importing.identity import Goods, Labels, Usage
from fashionsim.importing.request import Findings

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


# -- Every line as numbers, in a database on disk, so that memory does not grow with the lines.


_MEMORY = "128MB"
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
    "units": "double",
    "price": "double",  # for one unit, before discounts
    "net": "double",  # for the line, after its own discount
    "cost": "double",
    "order_discount": "double",
    "subtotal": "double",
    "shipping": "double",
    "fate": "tinyint default 0",
    "calls_off": "boolean default false",  # whether it says that its whole order is cancelled
}


class Ledger:
    def __init__(self, database: "DuckDBPyConnection") -> None:
        self._database = database
        self._waiting: list[Mapping[str, NDArray[Any]]] = []
        self._written = 0
        self.lines = 0
        self.files = 0
        self.run(f"create table lines ({', '.join(f'{name} {kind}' for name, kind in _COLUMNS.items())})")

    def enter(self, entries: Mapping[str, NDArray[Any]]) -> None:
        """Lines of the present file, all of which come with the same columns. NaN is no value."""
        if entries:
            self._waiting.append(entries)
            self.lines += len(entries["day"])
        if self.lines - self._written >= _BATCH:
            self._flush()

    def end_file(self) -> None:
        self._flush()
        self.files += 1

    def run(self, query: str) -> list[Any]:
        return self._database.execute(query).fetchall()

    def stream(self, query: str) -> Iterator[Any]:
        """No other query may run until it ends."""
        result = self._database.execute(query)
        while rows := result.fetchmany(10_000):
            yield from rows

    def put(self, table: str, **columns: NDArray[Any]) -> None:
        self._with_batch(f"create or replace table {table} as from batch", columns)

    def _flush(self) -> None:
        if self.lines > self._written:
            batch = {
                name: np.concatenate([each[name] for each in self._waiting]) for name in self._waiting[0]
            }
            batch["line"] = np.arange(self._written, self.lines)
            self._with_batch(f"insert into lines by name select *, {self.files} as file from batch", batch)
        self._waiting, self._written = [], self.lines

    def _with_batch(self, query: str, batch: Mapping[str, NDArray[Any]]) -> None:
        self._database.register("batch", dict(batch))
        self.run(query)
        self._database.unregister("batch")


@contextmanager
def open_ledger(scratch: Path) -> Iterator[Ledger]:
    import duckdb  # large, and slow to import

    # One thread adds up in one order, so the same exports give the same folder.
    settings: dict[str, Any] = {"memory_limit": _MEMORY, "threads": 1, "preserve_insertion_order": False}
    try:
        with duckdb.connect(scratch / "ledger.duckdb", config=settings) as database:
            database.execute("set enable_progress_bar = false; pragma disable_checkpoint_on_shutdown")
            yield Ledger(database)
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    # With one connection, a commit or a checkpoint fails only for want of a disk to write on.
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise InputError(f"{scratch.parent}: cannot hold the import's working file: {error}") from None
    except RuntimeError as error:  # what DuckDB makes of Ctrl-C
        raise error.__cause__ if isinstance(error.__cause__, KeyboardInterrupt) else error from None


# -- Which of the ledger's lines are demand, and at what price. It leaves the views `settled` and `sold`.


_OPEN_SALES = 1_000
"""How many equal sales back a reversal looks."""
_STANDS = f"fate < {Fate.CANCELLED}"
_SALE = "ticket, day, product, minute, returning_"


def settle(ledger: Ledger, labels: Labels, findings: Findings) -> Goods:
    usage = ledger.run(
        """select label, count(*), count(*) filter (price > 0) > 0, count(*) filter (price = 0) = count(*)
        from lines group by label"""
    )
    goods = labels.goods({label: Usage(*rest) for label, *rest in usage})
    ledger.put("labels", label=np.arange(len(goods.fate_of)), product=goods.product_of, fate=goods.fate_of)
    _call_off(ledger)
    _find_repeats(ledger, findings)
    _spread_discounts(ledger)
    ledger.run(
        f"""create table priced as
        select line, day, second, ticket, named.numbered, product, units, price, cost, net * coalesce(kept, 1)
            as net,
            if(file != coalesce(counted_in, file), {Fate.REPEATED}, fate) as fate
        from named left join repeats using ({_SALE}) left join discounted using (file, ticket, day)"""
    )
    _match_reversals(ledger)
    ledger.run(
        f"""create view settled as select priced.* replace (
            coalesce(undone.fate, if(units < 0 and priced.{_STANDS}, {Fate.RETURNED}, priced.fate)) as fate
        ) from priced left join undone using (line);
        create view sold as from settled where {_STANDS}"""
    )
    return goods


def _call_off(ledger: Ledger) -> None:
    """An order's cancellation may stand on one of its lines only, or only in a later export."""
    ledger.run(
        f"""create table called_off as select distinct ticket, day, true as off from lines
            where calls_off and numbered;
        create view named as select lines.* exclude (fate), product, units < 0 as returning_,
            if(numbered, 0, second // 60) as minute,
            case when off then {Fate.CANCELLED} when lines.{_STANDS} and labels.fate > 0 then labels.fate
                else lines.fate end as fate
        from lines join labels using (label) left join called_off using (ticket, day)"""
    )


def _find_repeats(ledger: Ledger, findings: Findings) -> None:
    """A sale in several files counts in the newest. With no order, it counts where there is most of it."""
    ledger.run(
        f"""create table repeats as
        with shared as (select day from lines group by day having min(file) < max(file)),
        newest as (select file, max(day::bigint * 86400 + second) as ends from lines group by file),
        sums as (
            select {_SALE}, file, bool_or(numbered) as numbered, round(abs(sum(units)), 6) as units
            from named semi join shared using (day) group by all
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


def _spread_discounts(ledger: Ledger) -> None:
    """An order's discount includes its lines' own, and a waived shipping charge where the sums show one."""
    ledger.run(
        f"""create table discounted as
        with wanted as (select file, ticket, day from lines where order_discount > 0 and numbered),
        orders as (
            select file, ticket, day, max(order_discount) as discount, max(subtotal) as subtotal,
                max(shipping) as shipping, sum(price * units) as gross, sum(net) as net
            from (
                select * replace (if(charged, price, 0) as price, if(charged, net, 0) as net)
                from (select *, fate not in ({Fate.TIP}, {Fate.SHIPPING}) and units > 0 as charged from named)
            ) semi join wanted using (file, ticket, day) group by all
        )
        select file, ticket, day, least(1, greatest(0,
            (gross - discount + if(abs(gross - discount + shipping - subtotal) < 0.015, shipping, 0)) / net
        )) as kept from orders where net > 0"""
    )


def _match_reversals(ledger: Ledger) -> None:
    """A return undoes an earlier line of the same product, quantity and price: its order's, or the latest."""
    candidates = ledger.stream(
        f"""with keyed as (
            select *, abs(units) as size, coalesce(round(price, 2), -1) as each from priced where {_STANDS}
        )
        select product, size, each, units < 0, if(numbered, ticket, 0), line
        from keyed join (
            select product, size, each, max(day) as until from keyed where units < 0 group by all
        ) using (product, size, each) where day <= until
        order by product, size, each, day, second, units < 0, line"""
    )
    pairs = array("q")
    for _, alike in groupby(candidates, itemgetter(0, 1, 2)):
        tickets, lines = deque[int](maxlen=_OPEN_SALES), deque[int](maxlen=_OPEN_SALES)
        for _, _, _, is_return, ticket, line in alike:
            if not is_return:
                tickets.appendleft(ticket)
                lines.appendleft(line)
            elif lines:
                at = tickets.index(ticket) if ticket and ticket in tickets else 0
                pairs.extend((lines[at], line))
                del tickets[at], lines[at]
    fates = np.tile([Fate.REVERSED, Fate.REVERSING], len(pairs) // 2)
    ledger.put("undone", line=np.array(pairs, np.int64), fate=fates)
