"""Purchase advice as text, as a CSV file, and as a page from which each supplier's order can be sent."""

import base64
import datetime
import math
import re
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from fashionsim.core.wording import counted
from fashionsim.io.saving import FilePath
from fashionsim.ordering.orders import (
    Advice,
    DeadStock,
    Line,
    Markdown,
    MarkdownOption,
    PurchaseOrder,
    Status,
    day_text,
    units_text,
)
from fashionsim.reports.output import csv_text, text_table, write_csv
from fashionsim.reports.pages import write_page

Rows = tuple[Sequence[str], list[list[str]]]
"""A header and its rows."""

_MAX_LISTED, _MAX_NAME_LENGTH = 10, 40
_MAX_UNFOLDED_LINES = 12
"""On the page, a longer list of products starts folded."""
_COLUMNS: dict[str, Callable[[Line], str]] = {
    "quantity": lambda line: units_text(line.quantity),
    "cost": lambda line: f"{'about ' * line.cost_assumed}{line.cost:,.2f}",
    "stock": lambda line: units_text(line.stock),
    "on order": lambda line: units_text(line.on_order or None),
    "sells a day": lambda line: f"{line.forecast:,.2f}" if line.forecast < 10 else f"{line.forecast:,.0f}",
    "would take": lambda line: units_text(line.held),
    "would cost": lambda line: f"{line.held * line.unit_cost:,.2f}",
    "why": lambda line: line.reason,
}
_ORDER_COLUMNS = ("quantity", "cost", "stock", "on order", "why")
_NOT_ORDERED: dict[Status, tuple[str, str, tuple[str, ...]]] = {
    "held": (
        "Held for you to decide",
        "To order one, add it to the file for --place.",
        ("would take", "would cost", "why"),
    ),
    "cut": ("Cut for the budget", "These earn least for their cost.", ("stock", "why")),
    "omitted": ("Left out of your file", "The advice was to order these.", ("stock", "on order", "why")),
    "low": ("Low, and not ordered", "These are expected to run short.", ("stock", "on order", "why")),
    "uncounted": ("Not counted", "Those that sell most come first.", ("sells a day",)),
}
"""Each list's title, note and columns."""
_TEXT_COLUMNS = ("product", "SKU", "location", "from", "to", "order", "why")
_SMALL_SIZES = ("xxxs", "3xs", "xxs", "2xs", "xs", "x-small", "s", "small")
_LETTER_SIZES = (
    *_SMALL_SIZES,
    "s/m",
    "m",
    "medium",
    "m/l",
    "l",
    "large",
    "l/xl",
    "xl",
    "x-large",
    "xx-large",
)
_LARGE_SIZE, _NUMBER = re.compile(r"(x{2,9})l|([2-9])xl?"), re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})?")


class _Style(NamedTuple):
    """The ordered lines of one style, and their grid of colours and sizes."""

    name: str
    totals: str
    grid: Rows
    lines: list[Line]


class _Topic(NamedTuple):
    """A list that needs the buyer's attention."""

    id: str
    title: str
    summary: str
    note: str
    table: Rows


def headline(advice: Advice) -> str:
    missing, orders = len(advice.with_status("uncounted")), advice.purchase_orders
    if missing == len(advice.lines):
        return (
            f"Count the stock first: nothing can be ordered without a count. Fill in the units in "
            f"{advice.count_sheet} (columns date, product and units), and ask again."
        )
    lines = counted(sum(len(order.lines) for order in orders), "product")
    source = f" from {counted(len(orders), 'supplier')}" if any(order.supplier for order in orders) else ""
    verb = "Ordered" if advice.numbers else "Order"
    text = (
        f"{verb} {lines}{source}, for {_money(advice, advice.total)}." if orders else "Order nothing today."
    )
    if advice.transfers:
        text += f" Move {_units(move.units for move in advice.transfers)} between locations."
    if advice.budget is not None and (cut := sum(line.cut * line.unit_cost for line in advice.lines)):
        text += f" Another {cut:,.2f} was left out, to fit the budget of {advice.budget:,.2f}."
    if missing:
        text += f" {counted(missing, 'product')} had no count in {advice.count_sheet}, and cannot be ordered."
    return text


def advice_text(advice: Advice) -> str:
    parts = [headline(advice), f"{advice.shop}, {advice.date}, policy {advice.policy}"]
    for order in advice.purchase_orders:
        styles, others = _by_style(advice, order)
        parts.append(f"{_supplier(order)}: {_totals(advice, order)}")
        for style in styles:
            reasons = text_table(*_rows(style.lines, ("stock", "on order", "why"), _variant), "<>>")
            grid = text_table(*style.grid, "<" + ">" * len(style.grid[0]))
            parts.append(_indented(f"{style.name}: {style.totals}\n{grid}\n\n{reasons}"))
        if others:
            parts.append(_indented(text_table(*_rows(others, _ORDER_COLUMNS, _short_title), "<>>>>")))
    for topic in _topics(advice, _short_title):
        header, rows = topic.table
        more = f"\nand {len(rows) - _MAX_LISTED:,} more, which --report lists" * (len(rows) > _MAX_LISTED)
        align = "".join(">" if at in _figures(header) else "<" for at in range(len(header)))
        parts.append(f"{topic.title}: {topic.summary}\n{text_table(header, rows[:_MAX_LISTED], align)}{more}")
    if waiting := advice.open_orders:
        parts.append(
            "\n".join(["On order", *(f"{_supplier(each)}: {_totals(advice, each)}" for each in waiting)])
        )
    if advice.markdowns:
        texts = (
            f"{_markdown_title(advice, each)}: {_markdown_text(advice, each)}" for each in advice.markdowns
        )
        parts.append("\n".join(["Markdowns", *texts]))
    if advice.notes:
        parts.append("\n".join(f"Note: {note}" for note in advice.notes))
    return "\n\n".join(parts)


def write_order_csv(advice: Advice, path: FilePath) -> None:
    """Write the orders by supplier, and then the products that need a decision, with a quantity of 0."""
    lines = [
        *(line for order in advice.purchase_orders for line in _in_style_order(order.lines)),
        *(line for status in _NOT_ORDERED for line in advice.with_status(status)),
    ]
    header = (
        *("supplier", "product", "name", "location", "quantity", "unit_cost", "cost"),
        *("stock", "on_order", "forecast", "runs_out", "reason", "cost_assumed", "style", "colour", "size"),
    )
    write_csv(path, header, ([_cell(getattr(line, name)) for name in header] for line in lines))


def write_order_page(advice: Advice, path: FilePath) -> None:
    rest = [*advice.with_status("enough"), *advice.with_status("finished")]
    write_page(
        path,
        "order.html",
        shop=advice.shop,
        date=f"{advice.date.day} {advice.date:%b %Y}",
        policy=advice.policy,
        headline=headline(advice),
        orders=[_order_context(advice, order) for order in advice.purchase_orders],
        open_orders=[_order_context(advice, order) for order in advice.open_orders],
        topics=_topics(advice, _title),
        figures=_figures,
        markdowns=[
            (_markdown_title(advice, each), _markdown_text(advice, each), _option_rows(each))
            for each in advice.markdowns
        ],
        rest=_rows(_in_style_order(rest), ("stock", "on order", "why"), _title),
        max_unfolded=_MAX_UNFOLDED_LINES,
        assumptions=[*advice.notes, *advice.assumptions],
    )


def _order_context(advice: Advice, order: PurchaseOrder) -> dict[str, object]:
    styles, others = _by_style(advice, order)
    return {
        "supplier": _supplier(order),
        "totals": _totals(advice, order),
        "below_minimum": bool(order.shortfall),
        "styles": [(style, _rows(style.lines, _ORDER_COLUMNS, _variant)) for style in styles],
        "others": _rows(others, _ORDER_COLUMNS, _title),
        "sheet": _sheet(advice, order),
    }


def _sheet(advice: Advice, order: PurchaseOrder) -> dict[str, object]:
    """What the supplier gets, as a table, as text and as CSV. It has no other figure, and no guessed cost."""
    lines, dates = _in_style_order(order.lines), sorted({line.lands for line in order.lines})
    has_locations, has_dates = any(line.location for line in lines), len(dates) > 1
    saved, shown, texts = list[list[object]](), list[list[str]](), list[str]()
    for line in lines:
        labels = [_full_name(line), line.product, *[line.location] * has_locations]
        units, due = units_text(line.quantity), [str(line.lands)] * has_dates
        figures = (None, None) if line.cost_assumed else (line.unit_cost, round(line.cost, 2))
        each, cost = ("", "") if line.cost_assumed else (_unit_cost(line.unit_cost), f"{line.cost:,.2f}")
        price = f" at {each} = {cost}" if cost else ""
        saved.append([*map(_cell, [*labels, line.quantity, *figures])])
        shown.append([*labels, units, each, cost, *due])
        texts.append(", by ".join([f"{units} x {_title(line)}{price}", *due]))
    header = ["product", "sku", *["location"] * has_locations, "quantity", "unit_cost", "cost"]
    headings = [name.replace("_", " ").replace("sku", "SKU") for name in header] + ["due"] * has_dates
    names = ["Order", order.number, order.supplier and f"to {order.supplier}", f"from {advice.shop}"]
    title = " ".join(filter(None, names))
    delivery = "Delivery by the date on each line" if has_dates else f"Delivery by {dates[0]}"
    total = f"Total: {_units(line.quantity or 0 for line in lines)}"
    total += "" if any(line.cost_assumed for line in lines) else f", {_money(advice, order.total)}"
    content = base64.b64encode(csv_text(header, saved).encode("utf-8-sig")).decode()
    file = re.sub(r"\W+", "-", f"order {order.number or advice.date} {order.supplier[:60]}").strip("-")
    return {
        "title": title,
        "due": delivery,
        "total": total,
        "table": (headings, shown),
        "text": "\n".join([title, delivery, "", *texts, "", total]),
        "csv": f"data:text/csv;charset=utf-8;base64,{content}",
        "file": f"{file}.csv",
    }


def _by_style(advice: Advice, order: PurchaseOrder) -> tuple[list[_Style], list[Line]]:
    """The styles that come in sizes, and the other lines. A grid also has the sizes that are not ordered."""
    styles: dict[str, list[Line]] = {}
    for line in _in_style_order(order.lines):
        styles.setdefault(line.style if line.size else "", []).append(line)
    styles.pop("", None)
    grids = []
    for name, lines in styles.items():
        sizes = dict.fromkeys(line.size for line in advice.by_style[name] if line.size)
        grids.append(_Style(name, _style_totals(lines), _grid(lines, sorted(sizes, key=_size_rank)), lines))
    grids.sort(key=lambda style: -sum(line.cost for line in style.lines))
    return grids, [line for line in order.lines if not (line.style and line.size)]


def _grid(lines: Sequence[Line], sizes: Sequence[str]) -> Rows:
    rows: dict[str, dict[str, float]] = {}
    for line in lines:
        row = rows.setdefault(
            ", ".join(filter(None, (line.colour, line.location))), dict.fromkeys(sizes, 0.0)
        )
        row[line.size] += line.quantity or 0
    return ["", *sizes, "all"], [
        [
            label,
            *(units_text(units) if units else "-" for units in row.values()),
            units_text(sum(row.values())),
        ]
        for label, row in rows.items()
    ]


def _style_totals(lines: Sequence[Line]) -> str:
    units = _units(line.quantity or 0 for line in lines)
    about = "about " * any(line.cost_assumed for line in lines)
    return f"{units}, {about}{sum(line.cost for line in lines):,.2f}"


def _in_style_order(lines: Iterable[Line]) -> list[Line]:
    return sorted(
        lines, key=lambda line: (line.style or line.name, line.colour, line.location, _size_rank(line.size))
    )


def _size_rank(size: str) -> tuple[int, list[float]]:
    """From small to large, for letters and for numbers. Other sizes keep their order."""
    key = size.casefold()
    if key in _LETTER_SIZES:
        return 0, [_LETTER_SIZES.index(key)]
    if large := _LARGE_SIZE.fullmatch(key):
        return 1, [len(large[1]) if large[1] else int(large[2])]
    return 2, [float(number) for number in _NUMBER.findall(key)] or [math.inf]


def _topics(advice: Advice, title: Callable[[Line], str]) -> list[_Topic]:
    line_of, topics = advice.by_product, []

    def day(date: datetime.date | None) -> str:
        return day_text(date, advice.date) if date else "never"

    if overdue := advice.overdue:
        rows = [
            [title(line_of[each.product]), each.order or "stock.csv", units_text(each.units), day(each.due)]
            for each in overdue
        ]
        note = (
            "These still count as on order. Chase them, correct their due dates, or use `fashionsim receive`."
        )
        summary = _units(each.units for each in overdue)
        topics.append(
            _Topic("overdue", "Overdue", summary, note, (("product", "order", "units", "due"), rows))
        )
    if moves := advice.transfers:
        rows = [
            [_full_name(line_of[to]), line_of[source].location, line_of[to].location, units_text(units)]
            for source, to, units in moves
        ]
        recorded = f"orders.csv has them as {number}," if (number := advice.transfer_number) else ""
        note = f"The order counts on these. {recorded or '--place records them as'} made today."
        summary = _units(move.units for move in moves)
        topics.append(
            _Topic("moves", "Move first", summary, note, (("product", "from", "to", "units"), rows))
        )
    for status, (heading, note, columns) in _NOT_ORDERED.items():
        if lines := advice.with_status(status):
            lines = _in_style_order(lines) if status == "held" else lines
            topics.append(
                _Topic(status, heading, counted(len(lines), "product"), note, _rows(lines, columns, title))
            )
    if dead := advice.dead_stock:
        rows = [
            [
                title(line_of[each.product]),
                units_text(each.stock),
                f"{each.value:,.2f}",
                day(each.last_sale),
                _cover(each),
            ]
            for each in dead
        ]
        value = _money(advice, sum(each.value for each in dead))
        summary = f"{counted(len(dead), 'product')}, {value} at cost"
        note = "These have ended, or have more than a year's stock."
        header = ("product", "stock", "value", "last sale", "cover")
        topics.append(_Topic("dead", "Dead stock", summary, note, (header, rows)))
    return topics


def _cover(dead: DeadStock) -> str:
    if dead.has_ended:
        return "ended"
    return "no sales" if dead.weeks_of_cover is None else f"{dead.weeks_of_cover:,.0f} weeks"


def _markdown_title(advice: Advice, markdown: Markdown) -> str:
    """The style, with the colours and locations that are meant where it has others."""
    lines, names = [advice.by_product[product] for product in markdown.products], [markdown.style]
    for label in (attrgetter("colour"), attrgetter("location")):
        meant = dict.fromkeys(map(label, lines))
        if any(label(line) not in meant for line in advice.by_style.get(markdown.style, ())):
            names += meant
    return ", ".join(filter(None, names))


def _markdown_text(advice: Advice, markdown: Markdown) -> str:
    ends = day_text(markdown.ends, advice.date)
    left = f"At today's price, {markdown.leftover:,.0f} of {markdown.stock:,.0f} will be left on {ends}."
    action = "Keep the price, since no markdown earns more."
    if markdown.discount:
        action = f"Take {markdown.discount:.0%} off, to {markdown.price:,.2f}, and gain {markdown.gain:,.0f}."
    source = "measured in your sales" if markdown.price_response == "measured" else "assumed"
    return f"{action} {left} The price response is {source} (elasticity {markdown.elasticity:.1f})."


def _option_rows(markdown: Markdown) -> Rows:
    """The usual discounts, and the advised one in its place among them."""
    best = MarkdownOption(
        markdown.discount, markdown.price, markdown.sold, markdown.stock - markdown.sold, 0.0, markdown.gain
    )
    options = {each.discount: each for each in (best, *markdown.options)}
    return ("off", "price", "sold", "left", "gain"), [
        [
            f"{each.discount:.0%}",
            f"{each.price:,.2f}",
            f"{each.sold:,.0f}",
            f"{each.leftover:,.0f}",
            f"{each.gain:z,.0f}",
        ]
        for each in sorted(options.values())
    ]


def _rows(lines: Sequence[Line], columns: Sequence[str], title: Callable[[Line], str]) -> Rows:
    return ["product", *columns], [
        [title(line), *(_COLUMNS[name](line) for name in columns)] for line in lines
    ]


def _figures(header: Sequence[str]) -> list[int]:
    """The columns that are aligned to the right."""
    return [at for at, name in enumerate(header) if name not in _TEXT_COLUMNS]


def _full_name(line: Line) -> str:
    """The name, with the colour and size if it lacks them."""
    name = " ".join(line.name.split())
    if name == line.product and line.style:
        name = line.style
    extras = (
        each
        for each in (line.colour, line.size)
        if each and not re.search(rf"(?<!\w){re.escape(each)}(?!\w)", name)
    )
    return ", ".join([name, *extras])


def _title(line: Line, max_length: int | None = None) -> str:
    name = _full_name(line)
    if max_length is not None and len(name) > max_length:  # keep the end, which names the variant
        name = f"{name[: max_length // 2]}...{name[3 - max_length // 2 :]}"
    title = line.product if _full_name(line) == line.product else f"{name} ({line.product})"
    return f"{title}, {line.location}" if line.location and line.location not in title else title


def _short_title(line: Line) -> str:
    return _title(line, _MAX_NAME_LENGTH)


def _variant(line: Line) -> str:
    return f"{', '.join(filter(None, (line.colour, line.size, line.location)))} ({line.product})"


def _supplier(order: PurchaseOrder) -> str:
    return ", ".join(filter(None, (order.supplier or "No supplier named", order.number)))


def _totals(advice: Advice, order: PurchaseOrder) -> str:
    first, last = (day_text(pick(line.lands for line in order.lines), advice.date) for pick in (min, max))
    due = first if first == last else f"{first} to {last}"
    text = f"{counted(len(order.lines), 'line')}, {order.total:,.2f} in all, due {due}"
    return f"{text}, and {order.shortfall:,.2f} short of its minimum order" if order.shortfall else text


def _units(quantities: Iterable[float]) -> str:
    return counted(round(sum(quantities), 6), "unit")


def _money(advice: Advice, amount: float) -> str:
    return f"{amount:,.2f} {advice.currency}".rstrip()


def _unit_cost(cost: float) -> str:
    return f"{cost:,.2f}" if round(cost, 2) == round(cost, 4) else f"{cost:,.4f}"


def _cell(value: object) -> object:
    if isinstance(value, float):
        return int(value) if value.is_integer() else round(value, 4)
    return "" if value is None or value is False else str(value)


def _indented(text: str) -> str:
    return "\n".join(f"  {line}".rstrip() for line in text.split("\n"))
