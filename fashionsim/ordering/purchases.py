"""Keeping the books: placing an advice as purchase orders, and recording their deliveries."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fashionsim.core import tasks
from fashionsim.core.errors import InputError, quoted
from fashionsim.core.wording import counted, listed
from fashionsim.history import limits
from fashionsim.history.loader import load_scenario, scenario_folder
from fashionsim.history.orders import OrderBook, OrderLine
from fashionsim.history.scenario import Scenario
from fashionsim.history.tables import NO_DAY, count_cell, label_cell
from fashionsim.importing.transfers import TRANSFER_PREFIX, is_transfer
from fashionsim.io.files import is_bundled
from fashionsim.io.tables import Column, TableRow, fold, read_table
from fashionsim.io.transactions import changing
from fashionsim.ordering.advise import DEFAULT_POLICY, advise
from fashionsim.ordering.orders import Advice, units_text
from fashionsim.ordering.stock import newest_counts
from fashionsim.policies.lookup import PolicyLike

_UNITS = ("quantity", "qty", "units")
_ORDERED = (*_UNITS, "order quantity", "order qty", "quantity ordered", "qty ordered", "ordered")
_DELIVERED = (
    *(
        heading
        for verb in ("received", "delivered", "shipped")
        for heading in (
            verb,
            *(f"{units} {verb}" for units in _UNITS),
            *(f"{verb} {units}" for units in _UNITS),
        )
    ),
    *_UNITS,
)
"""The headings of a file's units, best first. On a delivery note, `quantity` may be what was ordered."""


def place(
    shop: tasks.Task,
    policy: PolicyLike = DEFAULT_POLICY,
    budget: float | None = None,
    edited: Path | None = None,
) -> Advice:
    """Advise, and add the order and its transfers to `orders.csv`. An `edited` file gives the units."""
    folder = _own_folder(shop)
    if edited and budget is not None:
        raise InputError("an edited order is placed as it is: leave out --budget")
    # The advice is worked out under the lock, so that two commands cannot both order for one need.
    with changing(folder) as drafts:
        book, advice = OrderBook(folder), advise(folder, policy, budget)
        if edited:
            suppliers = {line.product: line.supplier for line in advice.lines}
            units = _read_units(edited, _ORDERED, suppliers, "a stocked product of the shop")
            advice = _as_edited(advice, units)
            _refuse_repeats(book, advice, edited)
        numbers = {
            order.supplier: f"PO-{at}" for at, order in enumerate(advice.purchase_orders, book.next_number())
        }
        advice = dataclasses.replace(advice, numbers=numbers)
        book.lines += _purchase_lines(advice)
        if advice.transfers:
            advice = dataclasses.replace(advice, transfer_number=_next_transfer_number(book))
            book.lines += _transfer_lines(advice, _count_days(load_scenario(folder, split="test")))
        book.draft(drafts)
    return advice


def _purchase_lines(advice: Advice) -> list[OrderLine]:
    return [
        OrderLine(
            order=advice.numbers[line.supplier],
            supplier=line.supplier,
            placed=advice.date.toordinal(),
            product=line.product,
            units=line.quantity,
            due=line.lands.toordinal(),
        )
        for line in sorted(advice.lines, key=lambda line: line.supplier)
        if line.quantity
    ]


def _transfer_lines(advice: Advice, count_days: Mapping[str, int]) -> list[OrderLine]:
    """The order counts on their being made at once, so they are received. Later counts have the last word."""
    today, lines = advice.date.toordinal(), []
    for source, destination, units in advice.transfers:
        lines.append(OrderLine(advice.transfer_number, source, today, destination, units, today))
        # A count of an earlier day lacks them, even if it is entered later.
        lines[-1].receive(
            units, max(count_days[source], count_days[destination], today - 1), is_counted=False
        )
    return lines


def _next_transfer_number(book: OrderBook) -> str:
    numbers = (line.order[len(TRANSFER_PREFIX) :] for line in book.lines if is_transfer(line))
    return f"{TRANSFER_PREFIX}{1 + max(map(int, filter(str.isdecimal, numbers)), default=0)}"


class Receipt(NamedTuple):
    """What `receive` recorded, in units."""

    order: str
    received: float
    cancelled: float
    open: float
    uncounted: list[str]
    """The received products that have no stock count to add to."""


def receive(
    shop: tasks.Task,
    order: str,
    delivered: Path | None = None,
    *,
    cancel: bool = False,
    is_counted: bool = False,
) -> Receipt:
    """Record a delivery: what the file lists, or else all that is open, unless `cancel` is set.

    The units add to each product's newest count, unless `is_counted` says that it has them already.
    """
    folder = _own_folder(shop)
    with changing(folder) as drafts:
        book, scenario = OrderBook(folder), load_scenario(folder, split="test")
        lines = _open_lines(book, order)
        number, waiting = lines[0].order, defaultdict[str, float](float)
        for line in lines:
            waiting[line.product] += line.open
        units = {} if cancel else dict(waiting)
        if delivered:
            units = _read_units(delivered, _DELIVERED, dict.fromkeys(waiting), f"on {number}")
            _refuse_excess(units, waiting, number, delivered)
        count_days, rest = _count_days(scenario), dict(units)
        for line in sorted(lines, key=lambda line: line.due):
            if came := min(rest.get(line.product, 0.0), line.open):
                line.receive(came, count_days.get(line.product, NO_DAY), is_counted=is_counted)
                rest[line.product] -= came
        left = sum(line.open for line in lines)
        for line in lines if cancel else ():
            line.cancel()
        book.draft(drafts)
    uncounted = [product for product, came in units.items() if came and product not in count_days]
    return Receipt(number, sum(units.values()), left * cancel, left * (not cancel), uncounted)


def _own_folder(shop: tasks.Task) -> Path:
    if tasks.environment_of(shop) != Scenario.environment:
        raise InputError(f"{shop} has no sales history: `fashionsim new --sales` makes a shop that has")
    folder = scenario_folder(tasks.engine_task(shop))
    if folder is None or is_bundled(folder.resolve()):
        raise InputError(
            f"{shop} is {'bundled' if folder else 'only in memory'}, so it cannot record an order: copy it"
            f" with `fashionsim new {shop} my_shop`"
        )
    return folder


def _count_days(scenario: Scenario) -> dict[str, int]:
    first, days = scenario.first_date.toordinal(), newest_counts(scenario).tolist()
    return {
        product: first + day
        for product, day in zip(scenario.products.ids, days, strict=True)
        if first + day > 0
    }


def _open_lines(book: OrderBook, order: str) -> list[OrderLine]:
    """All the lines of an order that has something open. `3` stands for `PO-3`."""
    name = order.strip().casefold()
    by_number = defaultdict[str, list[OrderLine]](list)
    for line in book.lines:
        by_number[line.order.casefold()].append(line)
    lines = by_number.get(name) or by_number.get(f"po-{name}")
    if lines and any(line.open for line in lines):
        return lines
    if lines and is_transfer(lines[0]):
        raise InputError(
            f"{lines[0].order} is a transfer, which counts as made once it is placed. If it was not, delete"
            " its rows in orders.csv"
        )
    if lines:
        raise InputError(
            f"{lines[0].order} has nothing open: it has been received or cancelled, or an export showed"
            " that it came"
        )
    numbers = dict.fromkeys(line.order for line in book.lines if line.open)
    known = (
        f"the open ones are {listed(numbers, 10)}"
        if numbers
        else "none is open, and `advise --place` records one"
    )
    raise InputError(f"there is no order {quoted(order)}: {known}")


def _read_units(
    path: Path, headings: tuple[str, ...], suppliers: Mapping[str, str | None], where: str
) -> dict[str, float]:
    """The units of each product in a file such as `advise --csv` or the report saves. A blank is none.

    `suppliers` has the products that it may list, each with the supplier that it may name, or None for any.
    """
    columns = [
        Column("sku", ("product",)),
        Column(headings[0], headings[1:]),
        Column("supplier", required=False),
    ]
    table = read_table(path, columns, max_bytes=limits.MAX_FILE_BYTES, max_rows=limits.MAX_PRODUCTS)
    units = defaultdict[str, float](float)
    for row in table.rows:
        quantity = count_cell(row, headings[0], blank=0.0)
        if not quantity > 0 or (label_cell(row, "sku") not in suppliers and _is_total(row)):
            continue
        if not (product := label_cell(row, "sku", required=True)):
            continue
        named, supplier = label_cell(row, "supplier"), suppliers.get(product)
        if product not in suppliers:
            row.complain("sku", f"{quoted(product)} is not {where}")
        elif named and supplier is not None and fold(named) != fold(supplier):
            row.complain(
                "supplier",
                f"{quoted(named)} is not the supplier of {quoted(product)}: change that in products.csv"
                " first, since its cost and lead time go with it",
            )
        units[product] += quantity
    table.problems.raise_any()
    if not units:
        raise InputError(f"{path}: has no units under {table.headings[headings[0]]}")
    return dict(units)


def _is_total(row: TableRow) -> bool:
    return any(fold(str(cell)) in ("total", "totals", "subtotal", "grandtotal") for cell in row.cells)


def _as_edited(advice: Advice, units: dict[str, float]) -> Advice:
    lines = []
    for line in advice.lines:
        quantity = units.get(line.product, 0.0)
        if quantity != (line.quantity or 0):
            line = line._replace(
                quantity=quantity,
                cost=round(quantity * line.unit_cost, 9),
                status="order" if quantity else "omitted",
                reason=f"your figure, in place of {units_text(line.quantity or 0)}: {line.reason}",
                held=0.0,
            )
        lines.append(line)
    return dataclasses.replace(advice, lines=lines)


def _refuse_repeats(book: OrderBook, advice: Advice, edited: Path) -> None:
    """A command that is run twice must not order twice."""
    today = defaultdict[str, dict[str, float | None]](dict)
    for line in book.lines:
        if line.placed == advice.date.toordinal() and not line.cancelled and not is_transfer(line):
            today[line.order][line.product] = line.units
    for order in advice.purchase_orders:
        units = {line.product: line.quantity for line in order.lines}
        for number in (number for number, placed in today.items() if placed == units):
            raise InputError(
                f"{edited}: the same order was placed today as {number}, so nothing was recorded"
            )


def _refuse_excess(units: dict[str, float], waiting: dict[str, float], number: str, path: Path) -> None:
    if excess := [product for product, came in units.items() if came > waiting[product] + 1e-9]:
        raise InputError(
            *(
                f"{path}: has {counted(units[product], 'unit')} of {quoted(product)}, and {number} has"
                f" {units_text(waiting[product])} open"
                for product in excess[:10]
            ),
            "list only this delivery. If more came than was ordered, first raise its units in orders.csv",
        )
