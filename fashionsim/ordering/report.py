"""Purchase advice as text, as a CSV file and as an HTML page to print."""

from collections.abc import Callable, Sequence

from fashionsim.core.wording import and_more, counted
from fashionsim.io.saving import FilePath
from fashionsim.ordering.orders import Advice, Line, PurchaseOrder
from fashionsim.reports.output import text_table, write_csv
from fashionsim.reports.pages import write_page

_MAX_LISTED, _MAX_NAME_LENGTH = 10, 40
_COLUMNS: dict[str, Callable[[Line], str]] = {
    "quantity": lambda line: _units(line.quantity),
    "cost": lambda line: f"{'about ' * line.cost_assumed}{line.cost:,.2f}",
    "stock": lambda line: _units(line.stock),
    "on order": lambda line: _units(line.on_order),
    "sells a day": lambda line: f"{line.forecast:,.2f}" if line.forecast < 10 else f"{line.forecast:,.0f}",
    "runs out": lambda line: str(line.runs_out or ""),
    "why": lambda line: line.reason,
}
_UNCOUNTED_COLUMNS = ("sells a day",)
_CUT_COLUMNS = ("stock", "sells a day", "runs out")
_LOW_COLUMNS = ("stock", "sells a day", "why")


def headline(advice: Advice) -> str:
    missing, orders = len(advice.uncounted), advice.purchase_orders
    if missing == len(advice.lines):
        return (
            f"Count the stock first: nothing can be ordered without a count. Fill in the units in "
            f"{advice.count_sheet} (columns date, product and units), and ask again."
        )
    lines = counted(sum(len(order.lines) for order in orders), "product")
    source = f" from {counted(len(orders), 'supplier')}" if any(order.supplier for order in orders) else ""
    currency = f" {advice.currency}".rstrip()
    text = f"Order {lines}{source}, for {advice.total:,.2f}{currency}." if orders else "Order nothing today."
    if cut := sum(line.cut * line.unit_cost for line in advice.lines):
        text += f" The budget of {advice.budget:,.2f} cut {cut:,.2f}, from what earns least."
    if missing:
        text += f" {counted(missing, 'product')} had no count in {advice.count_sheet}, and cannot be ordered."
    return text


def advice_text(advice: Advice) -> str:
    parts = [headline(advice), f"{advice.shop}, {advice.date}, policy {advice.policy}"]
    for order in advice.purchase_orders:
        header, rows = _rows(order.lines, list(_COLUMNS), _MAX_NAME_LENGTH)
        parts.append(f"{_supplier(order)}: {_totals(order)}\n{text_table(header, rows, '<>>>>>')}")
    if low := advice.left_low:
        header, rows = _rows(low[:_MAX_LISTED], _LOW_COLUMNS, _MAX_NAME_LENGTH)
        most = f", the {_MAX_LISTED} that sell most of {len(low):,}" * (len(low) > _MAX_LISTED)
        parts.append(f"Low, and not ordered{most}\n{text_table(header, rows, '<>>')}")
    for title, lines in (("Cut for the budget", advice.cut_out), ("Not counted", advice.uncounted)):
        if lines:
            names = [_title(line, _MAX_NAME_LENGTH) for line in lines]
            parts.append(f"{title}: {and_more(names, _MAX_LISTED, '; ')}")
    return "\n\n".join(
        [*parts, *(["\n".join(f"Note: {note}" for note in advice.notes)] if advice.notes else [])]
    )


def write_order_csv(advice: Advice, path: FilePath) -> None:
    """Write the orders by supplier, then the products that were cut and those that were not counted."""
    lines = [
        *(line for order in advice.purchase_orders for line in order.lines),
        *advice.cut_out,
        *advice.uncounted,
    ]
    header = (
        *("supplier", "product", "name", "location", "quantity", "unit_cost", "cost"),
        *("stock", "on_order", "forecast", "runs_out", "reason", "cost_assumed"),
    )

    def cell(value: object) -> object:
        if isinstance(value, float):
            return int(value) if value.is_integer() else round(value, 4)
        return "" if value is None or value is False else str(value)

    write_csv(path, header, ([cell(getattr(line, name)) for name in header] for line in lines))


def write_order_page(advice: Advice, path: FilePath) -> None:
    orders = [
        {
            "supplier": _supplier(order),
            "totals": _totals(order),
            "below_minimum": bool(order.shortfall),
            "table": _rows(order.lines, list(_COLUMNS)),
        }
        for order in advice.purchase_orders
    ]
    write_page(
        path,
        "order.html",
        shop=advice.shop,
        date=advice.date,
        policy=advice.policy,
        headline=headline(advice),
        orders=orders,
        cut=advice.cut_out and _rows(advice.cut_out, _CUT_COLUMNS),
        low=advice.left_low and _rows(advice.left_low, _LOW_COLUMNS),
        uncounted=advice.uncounted and _rows(advice.uncounted, _UNCOUNTED_COLUMNS),
        assumptions=[*advice.notes, *advice.assumptions],
    )


def _rows(
    lines: Sequence[Line], columns: Sequence[str], max_length: int | None = None
) -> tuple[list[str], list[list[str]]]:
    return ["product", *columns], [
        [_title(line, max_length), *(_COLUMNS[name](line) for name in columns)] for line in lines
    ]


def _title(line: Line, max_length: int | None) -> str:
    name = " ".join(line.name.split())
    if max_length is not None and len(name) > max_length:  # keep the end, which names the variant
        name = f"{name[: max_length // 2]}...{name[3 - max_length // 2 :]}"
    title = line.product if line.name == line.product else f"{name} ({line.product})"
    return f"{title}, {line.location}" if line.location and line.location not in title else title


def _supplier(order: PurchaseOrder) -> str:
    return order.supplier or "No supplier named"


def _totals(order: PurchaseOrder) -> str:
    text = f"{counted(len(order.lines), 'line')}, {order.total:,.2f} in all"
    return f"{text}, which is {order.shortfall:,.2f} short of its minimum order" if order.shortfall else text


def _units(units: float | None) -> str:
    return "" if units is None else f"{round(units, 3):,.15g}"
