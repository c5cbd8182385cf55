"""Each file's own totals, and the steps from them to the units and takings that are imported."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from fashionsim.core.errors import quoted
from fashionsim.core.wording import counted
from fashionsim.importing.ledger import IS_DEMAND, Ledger
from fashionsim.importing.request import Findings
from fashionsim.importing.vocabulary import LineKind

_CENT = 0.005
_LEFT_OUT: dict[int, str] = {
    LineKind.REFUNDED: "refunded sales",
    LineKind.CANCELLED: "cancelled lines",
    LineKind.VOIDED: "voided lines",
    LineKind.MOVEMENT: "purchases, transfers and other lines that are not sales",
    LineKind.SKIPPED: "lines with a value given to --skip",
    LineKind.TIP: "tips",
    LineKind.SHIPPING: "lines of shipping",
    LineKind.FEE: "fees and gift cards",
    LineKind.DISCOUNT: "lines of discounts",
    LineKind.CORRECTION: "stock corrections",
    LineKind.OTHER_CHANNEL: "channels with no prices",
    LineKind.REPEATED: "lines counted in another file",
    LineKind.REVERSED: "sales that were returned, and their returns",
    LineKind.RETURNED: "returns that match no sale",
}
"""The kinds of line that are part of a file's totals, but are not demand."""
_NOT_IN_ORDER_TOTALS = (LineKind.TIP, LineKind.SHIPPING, LineKind.DISCOUNT)


class OwnTotal(NamedTuple):
    file: str
    heading: str
    """Empty where the total is that of quantity times price."""
    is_of_orders: bool


class _Sums(NamedTuple):
    """Of one kind of line in one file. A return counts below 0."""

    file: int
    kind: int
    units: float
    stated: float | None
    """By the file's own figures."""
    takings: float
    tax: float
    order_discounts: float
    discounts: float
    """Of lines and of orders."""
    returned_units: float
    """What a column of returned quantities has taken off `units`, and likewise off the takings."""
    returned_takings: float


_NO_SALES = _Sums(0, LineKind.SOLD, 0, None, 0, 0, 0, 0, 0, 0)


class _Step(NamedTuple):
    units: float
    money: float
    what: str


def report_totals(ledger: Ledger, own_totals: Sequence[OwnTotal], currency: int, findings: Findings) -> float:
    """Only lines in that currency have takings. Returns the share of the takings that was tax."""
    found = ledger.run(
        f"""select file, case when {IS_DEMAND} then {LineKind.SOLD}
                when kind = {LineKind.REVERSING} then {LineKind.REVERSED} else kind end as kind,
            sum(units), sum(sign(units) * coalesce(stated, net + coalesce(tax + order_discount, 0))),
            coalesce(sum(sign(units) * net), 0), coalesce(sum(sign(units) * tax), 0),
            coalesce(sum(order_discount), 0), coalesce(sum(price * units - net - coalesce(tax, 0)), 0),
            coalesce(sum(units * returned / (1 - returned)), 0),
            coalesce(sum((net + coalesce(tax + order_discount, 0)) * returned / (1 - returned)), 0)
        from settled group by 1, 2 order by 1, 2"""
    )
    sums = [each for each in map(_Sums._make, found) if each.kind in (LineKind.SOLD, *_LEFT_OUT)]
    of_orders = ledger.run(
        f"""select file, sum(direction * stated), count(*) filter (not adds_up), count(*) from orders
        where stated is not null and paid_in in (0, {currency}) group by file"""
    )
    orders = {file: rest for file, *rest in of_orders if own_totals[file].is_of_orders}
    for file, kinds in groupby(sums, attrgetter("file")):
        own, (order_total, wrong, count) = own_totals[file], orders.get(file, (None, 0, 0))
        findings.totals.append(_account(own, list(kinds), order_total))
        if wrong:
            findings.warning.append(
                f"{own.file}: the lines of {wrong:,} of {counted(count, 'order')} do not add up to"
                f" {quoted(own.heading)}, as when an order is edited or has other charges: the lines' own"
                " figures are taken"
            )
    sold = [each for each in sums if each.kind == LineKind.SOLD]
    tax = sum(each.tax for each in sold)
    return round(tax / (tax + sum(each.takings for each in sold)), 6) if tax else 0.0


def _account(own: OwnTotal, kinds: list[_Sums], order_total: float | None) -> str:
    """A sentence and, if the totals differ, a table whose rows add up from the file's to those imported."""
    sold = next((each for each in kinds if each.kind == LineKind.SOLD), _NO_SALES)
    has_money = order_total is not None or any(each.stated is not None for each in kinds)
    source = f"under {quoted(own.heading)}" if own.heading else "as quantity times price"
    money = sum(each.stated or 0 for each in kinds) if order_total is None else order_total
    own_units = sum(each.units + each.returned_units for each in kinds)
    first = _Step(own_units, money, "in the file" + f", {source}" * has_money)
    steps = [*_left_out(kinds, order_total is not None)]
    steps.append(_Step(-sold.returned_units, -sold.returned_takings, "less returned quantities"))
    steps.append(_Step(0, -sold.tax, "less the tax in the prices"))
    rest = sold.takings - money - sum(step.money for step in steps)
    steps += _other_steps(rest, sold, order_total is not None)
    steps = [step for step in steps if round(step.units, 3) or abs(step.money) >= _CENT]
    imported = counted(round(sold.units, 3), "unit") + f" and takings of {sold.takings:,.2f}" * has_money
    if not steps:
        return f"{own.file}: {imported} are imported, the same as in the file" + f", {source}" * has_money
    rows = [("units", "takings", ""), _cells(first), *(_cells(step, "+") for step in steps)]
    rows.append(_cells(_Step(sold.units, sold.takings, "imported")))
    widths = [max(len(row[at]) for row in rows) + 3 for at in (0, 1)]
    table = (
        f"{units:>{widths[0]}}{money.rjust(widths[1]) * has_money}   {what}".rstrip()
        for units, money, what in rows
    )
    return "\n".join([f"{own.file}: {imported} are imported:", *table])


def _left_out(kinds: list[_Sums], is_of_orders: bool) -> Iterator[_Step]:
    for each in kinds:
        if each.kind in _LEFT_OUT:
            of_order = (each.takings + each.tax) * (each.kind not in _NOT_IN_ORDER_TOTALS)
            money = of_order if is_of_orders else each.stated or 0
            is_negative = money <= -_CENT or (each.units < 0 and money < _CENT)
            what = f"without {_LEFT_OUT[each.kind]}" + ", which the file has below 0" * is_negative
            yield _Step(-each.units - each.returned_units, -money, what)


def _other_steps(rest: float, sold: _Sums, is_of_orders: bool) -> list[_Step]:
    """The `rest` of the way to the takings is called discounts only as far as the lines show that it is."""
    if abs(rest + sold.discounts) < _CENT:
        return [_Step(0, rest, "less discounts")]
    discounts = 0 if is_of_orders else sold.order_discounts
    rest += discounts
    total = "the orders' totals" if is_of_orders else "the lines' totals"
    what = f"less the tax, shipping or other charges in {total}" if rest < 0 else f"missing from {total}"
    return [_Step(0, -discounts, "less discounts on whole orders"), _Step(0, rest, what)]


def _cells(step: _Step, sign: str = "-") -> tuple[str, str, str]:
    """A step's 0 is left blank. `sign` is as in a format."""
    units, money = round(step.units, 3), round(step.money, 2)
    return (
        f"{units:{sign},.15g}" if units or sign == "-" else "",
        f"{money:{sign},.2f}" if money or sign == "-" else "",
        step.what,
    )
