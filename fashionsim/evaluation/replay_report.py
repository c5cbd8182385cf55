"""The parts of a report that only a replay of real sales has."""

import datetime
import html
import json
from importlib import resources
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from fashionsim.batch.replay import Replay
from fashionsim.evaluation.results import Result
from fashionsim.evaluation.table import Table
from fashionsim.plots import label, plot
from fashionsim.reports import html_table, section

_MOST_GAINERS, _MOST_TICKS = 10, 8
_MOST_POINTS = 3_000_000
"""In the product viewer, so that the page stays one that a browser opens."""
_GREY = "#9aa3b2"


def replay_sections(table: Table, replay: Replay, colours: dict[str, str]) -> list[str]:
    ranked = [table.results[name] for name in table.ranking]
    gains = ranked[0].products["profit"] - (ranked[1].products["profit"] if len(ranked) > 1 else 0)
    parts = []
    if len(ranked) > 1 and ranked[0].diary:
        parts.append(_week_by_week(ranked[0], ranked[1], replay))
    if len(ranked) > 1:
        parts.append(_gainers(ranked[0], ranked[1], gains, replay))
    parts.append(_service_against_stock(table, colours))
    if ranked[0].diary:
        parts.append(_product_viewer(ranked, gains, replay, colours))
    return parts


def assumptions_section(replay: Replay) -> str:
    items = "".join(f"<li>{html.escape(line)}</li>" for line in (*replay.assumptions, *replay.notes))
    note = "Each name in brackets is a key of <code>scenario.toml</code> or a column that changes it."
    return section("What this assumes", note, f"<ul>{items}</ul>")


def _dates(replay: Replay) -> list[str]:
    periods = range(len(replay.demand))
    return [str(replay.first_date + datetime.timedelta(step * replay.period_days)) for step in periods]


def _week_by_week(best: Result, second: Result, replay: Replay) -> str:
    firsts = np.arange(0, len(replay.demand), 7 // replay.period_days)
    gains = np.add.reduceat(best.diary["reward"] - second.diary["reward"], firsts)
    weeks, figure = [_dates(replay)[step] for step in firsts], go.Figure()
    tones = ["#14784a" if gain >= 0 else "#b3261e" for gain in gains]
    figure.add_bar(x=weeks, y=gains.tolist(), name="in the week", marker_color=tones, showlegend=False)
    figure.add_scatter(x=weeks, y=gains.cumsum().tolist(), name="so far", line_color="#1c2330", mode="lines")
    note = f"{best.policy} was ahead of {second.policy} in {(gains > 0).sum()} of {len(gains)} weeks."
    note += " This is the mean of the episodes that were traced." * (best.episodes > 1)
    ticks: dict[str, Any] = {"xaxis_tickvals": weeks[:: -(-len(weeks) // _MOST_TICKS)]}
    chart = plot(figure, "weeks", "week beginning", "gain in profit", yaxis_hoverformat=",.2f", **ticks)
    return section("The gain, week by week", html.escape(note), chart)


def _gainers(best: Result, second: Result, gains: NDArray[np.float64], replay: Replay) -> str:
    top = [at for at in np.argsort(-gains, kind="stable")[:_MOST_GAINERS] if gains[at] > 0]
    worst = [at for at in np.argsort(gains, kind="stable")[:3] if gains[at] < 0]
    note = (
        f"{best.policy} did better than {second.policy} on {(gains > 0).sum():,} products, and worse on "
        f"{(gains < 0).sum():,}. The {len(top)} that gained most add {gains[top].sum():,.0f} "
        f"to a net gain of {gains.sum():,.0f}." + " Those that lost most come last." * bool(worst)
    )
    note += f" Each pair of figures is {second.policy} → {best.policy}."
    figures = {"fill_rate": "{:.0%}", "units_wasted": "{:,.0f}", "mean_stock_value": "{:,.0f}"}
    rows = [
        [
            _title(replay, at),
            f"{gains[at]:+,.2f}",
            *(
                " → ".join(form.format(result.products[name][at]) for result in (second, best))
                for name, form in figures.items()
            ),
        ]
        for at in (*top, *reversed(worst))
    ]
    header = ("product", "gain", "fill rate", "units wasted", "money in stock")
    return section("Where the gain comes from", html.escape(note), html_table(header, rows, range(1, 5)))


def _title(replay: Replay, at: int) -> str:
    product, name = replay.labels["product"][at], replay.labels["name"][at]
    return product if name == product else f"{name} ({product})"


def _service_against_stock(table: Table, colours: dict[str, str]) -> str:
    def points(results: list[Result], **style: Any) -> None:
        x, y, profit = (
            [float(result.figures[name].mean()) for result in results]
            for name in ("mean_stock_value", "fill_rate", "profit")
        )
        hover = "%{text}: %{y:.1%} served, %{x:,.0f} in stock, profit %{customdata:,.0f}<extra></extra>"
        names = [label(result.policy) for result in results]
        figure.add_scatter(x=x, y=y, text=names, customdata=profit, hovertemplate=hover, **style)

    figure, curve = go.Figure(), list(table.curve)
    # Far beyond the policies compared, the curve would squeeze them into a corner.
    reach = 3 * max(result.metrics["mean_stock_value"].mean for result in table.results.values())
    curve = curve[: max(4, sum(result.figures["mean_stock_value"].mean() <= reach for result in curve))]
    if curve:
        family = f"{curve[0].policy} to {curve[-1].policy}"
        points(curve, name=family, mode="lines+markers", line_color=_GREY, marker_size=5)
    for name, result in table.results.items():
        points([result], name=label(name), mode="markers", marker={"color": colours[name], "size": 14})
    note = "Higher and further left is better. Waste does not show here: hover over a point for its profit."
    layout = {"hovermode": "closest", "yaxis_tickformat": ".0%", "xaxis_rangemode": "tozero"}
    return section(
        "Fill rate against money tied up in stock",
        note,
        plot(figure, "service", "mean stock, at cost", "fill rate", **layout),
    )


def _product_viewer(
    ranked: list[Result], gains: NDArray[np.float64], replay: Replay, colours: dict[str, str]
) -> str:
    room = max(_MOST_POINTS // (len(replay.demand) * (1 + 2 * len(ranked))), 1)
    shown = np.argsort(-np.abs(gains), kind="stable")[:room]

    def packed(table: NDArray[np.float64]) -> list[str]:
        """Text that is parsed only when its product is picked."""
        return [",".join(f"{value:.6g}" if value else "" for value in row) for row in table.T[shown].tolist()]

    data = {
        "dates": _dates(replay),
        "titles": [_title(replay, at) for at in shown],
        "demand": packed(replay.demand),
        "policies": [
            {
                "name": label(each.policy),
                "colour": colours[each.policy],
                "stock": packed(each.diary["stock"]),
                "orders": packed(each.diary["orders"]),
            }
            for each in ranked
        ],
    }
    note = "Stock is at the close, and each order is marked on the day that it was placed."
    note += " A group of training runs shows its first." * any(each.runs for each in ranked)
    if len(shown) < len(gains):
        note += f" This has the {len(shown):,} products that differ most, of {len(gains):,}."
    picker = (
        '<p class="picker">'
        '<input id="product-search" type="search" placeholder="Search" aria-label="Search products">'
        '<select id="product-choice" aria-label="Product"></select></p>'
    )
    chart = plot(go.Figure(), "product", "", "units")
    # Escaped, so that no product's name can end the element.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    code = resources.files(__package__).joinpath("product_viewer.js").read_text(encoding="utf-8")
    scripts = f'<script id="product-data" type="application/json">{embedded}</script><script>{code}</script>'
    return section("One product", note, picker + chart + scripts)
