"""An advice as text, as a spreadsheet and as a page to print."""

import html
from collections.abc import Callable, Sequence

from fashionsim.history.tables import several
from fashionsim.io.saving import FilePath
from fashionsim.ordering.orders import Advice, Line, PurchaseOrder
from fashionsim.reports.output import html_table, section, text_table, write_csv, write_page

_MOST_NAMED, _LONGEST_NAME = 10, 40
_COLUMNS: dict[str, Callable[[Line], str]] = {
    "quantity": lambda line: _units(line.quantity),
    "cost": lambda line: f"{'about ' * line.cost_assumed}{line.cost:,.2f}",
    "stock": lambda line: _units(line.stock),
    "on order": lambda line: _units(line.on_order),
    "sells a day": lambda line: f"{line.forecast:,.2f}" if line.forecast < 10 else f"{line.forecast:,.0f}",
    "runs out": lambda line: str(line.runs_out or ""),
    "why": lambda line: line.reason,
}
_UNCOUNTED, _CUT = ("sells a day",), ("stock", "sells a day", "runs out")
_LOW = ("stock", "sells a day", "why")


def headline(advice: Advice) -> str:
    missing, orders = len(advice.uncounted), advice.purchase_orders
    if missing == len(advice.lines):
        return (
            f"Count the stock first: nothing can be ordered without a count. Fill in the units in "
            f"{advice.count_sheet} (columns date, product and units), and ask again."
        )
    lines = several(sum(len(order.lines) for order in orders), "product")
    source = f" from {several(len(orders), 'supplier')}" if any(order.supplier for order in orders) else ""
    currency = f" {advice.currency}".rstrip()
    text = f"Order {lines}{source}, for {advice.total:,.2f}{currency}." if orders else "Order nothing today."
    if cut := sum(line.cut * line.unit_cost for line in advice.lines):
        text += f" The budget of {advice.budget:,.2f} cut {cut:,.2f}, from what earns least."
    if missing:
        text += f" {several(missing, 'product')} had no count in {advice.count_sheet}, and cannot be ordered."
    return text


def advice_text(advice: Advice) -> str:
    parts = [headline(advice), f"{advice.shop}, {advice.date}, policy {advice.policy}"]
    for order in advice.purchase_orders:
        header, rows = _rows(order.lines, list(_COLUMNS), _LONGEST_NAME)
        parts.append(f"{_supplier(order)}: {_totals(order)}\n{text_table(header, rows, '<>>>>>')}")
    if low := advice.left_low:
        header, rows = _rows(low[:_MOST_NAMED], _LOW, _LONGEST_NAME)
        most = f", the {_MOST_NAMED} that sell most of {len(low):,}" * (len(low) > _MOST_NAMED)
        parts.append(f"Low, and not ordered{most}\n{text_table(header, rows, '<>>')}")
    for title, lines in (("Cut for the budget", advice.cut_out), ("Not counted", advice.uncounted)):
        if lines:
            more = f"; and {len(lines) - _MOST_NAMED:,} more" if len(lines) > _MOST_NAMED else ""
            parts.append(
                f"{title}: {'; '.join(_title(line, _LONGEST_NAME) for line in lines[:_MOST_NAMED])}{more}"
            )
    return "\n\n".join(
        [*parts, *(["\n".join(f"Note: {note}" for note in advice.notes)] if advice.notes else [])]
    )


def write_order_csv(advice: Advice, path: FilePath) -> None:
    """The orders by supplier, then what was cut and what was not counted."""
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
    def table(lines: Sequence[Line], columns: Sequence[str]) -> str:
        header, rows = _rows(lines, columns)
        return html_table(
            header, rows, [at for at, name in enumerate(header) if at and name != "why"], cards=True
        )

    parts = [
        f'<p class="lead">{html.escape(headline(advice))}</p>',
        f'<p class="muted">By the policy {html.escape(advice.policy)}. "Runs out" is without this order.</p>',
    ]
    for order in advice.purchase_orders:
        totals = f'<span class="{"bad" if order.shortfall else ""}">{_totals(order)}</span>'
        parts.append(section(_supplier(order), totals, table(order.lines, list(_COLUMNS))))
    if advice.cut_out:
        parts.append(
            section("Cut for the budget", "These earn least for their cost.", table(advice.cut_out, _CUT))
        )
    if advice.left_low:
        note = "The policy does not expect another unit of these to pay."
        parts.append(section("Low, and not ordered", note, table(advice.left_low, _LOW)))
    if advice.uncounted:
        parts.append(
            section("Not counted", "Those that sell most come first.", table(advice.uncounted, _UNCOUNTED))
        )
    items = "".join(f"<li>{html.escape(line)}</li>" for line in (*advice.notes, *advice.assumptions))
    parts.append(section("What this assumes", "", f"<ul>{items}</ul>"))
    write_page(path, f"Order for {advice.shop}, {advice.date}", "\n".join(parts))


def _rows(
    lines: Sequence[Line], columns: Sequence[str], longest: int | None = None
) -> tuple[list[str], list[list[str]]]:
    return ["product", *columns], [
        [_title(line, longest), *(_COLUMNS[name](line) for name in columns)] for line in lines
    ]


def _title(line: Line, longest: int | None) -> str:
    name = " ".join(line.name.split())
    if longest is not None and len(name) > longest:  # a variant is named last
        name = f"{name[: longest // 2]}...{name[3 - longest // 2 :]}"
    title = line.product if line.name == line.product else f"{name} ({line.product})"
    return f"{title}, {line.location}" if line.location and line.location not in title else title


def _supplier(order: PurchaseOrder) -> str:
    return order.supplier or "No supplier named"


def _totals(order: PurchaseOrder) -> str:
    text = f"{several(len(order.lines), 'line')}, {order.total:,.2f} in all"
    return f"{text}, which is {order.shortfall:,.2f} short of its minimum order" if order.shortfall else text


def _units(units: float | None) -> str:
    return "" if units is None else f"{round(units, 3):,.15g}"
