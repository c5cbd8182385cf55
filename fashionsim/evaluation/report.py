"""A comparison as one HTML file, with Plotly's script inside it."""

import datetime
import html
import itertools
import json
from collections.abc import Sequence
from importlib import resources
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from fashionsim.batch.backtest import Backtest
from fashionsim.evaluation import summary
from fashionsim.evaluation.results import Result, Table
from fashionsim.io.saving import FilePath
from fashionsim.reports.output import html_table, section, write_page
from fashionsim.reports.plots import COLOURS, label, plot, script

# -- The parts of a report that only a replay of real sales has.


_MOST_GAINERS, _MOST_TICKS = 10, 8
_MOST_POINTS = 3_000_000
"""In the product viewer, so that the page stays one that a browser opens."""
_GREY = "#9aa3b2"


def backtest_sections(table: Table, replay: Backtest, colours: dict[str, str]) -> list[str]:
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


def assumptions_section(replay: Backtest) -> str:
    items = "".join(f"<li>{html.escape(line)}</li>" for line in (*replay.assumptions, *replay.notes))
    note = "Each name in brackets is a key of <code>scenario.toml</code> or a column that changes it."
    return section("What this assumes", note, f"<ul>{items}</ul>")


def _dates(replay: Backtest) -> list[str]:
    periods = range(len(replay.demand))
    return [str(replay.first_date + datetime.timedelta(step * replay.period_days)) for step in periods]


def _week_by_week(best: Result, second: Result, replay: Backtest) -> str:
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


def _gainers(best: Result, second: Result, gains: NDArray[np.float64], replay: Backtest) -> str:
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


def _title(replay: Backtest, at: int) -> str:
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
    ranked: list[Result], gains: NDArray[np.float64], replay: Backtest, colours: dict[str, str]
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


_SERIES = {
    "cash": ("Cash", "cash"),
    "stock": ("Stock", "units on hand"),
    "score": ("Score", "score"),
    "profit": ("Profit", "profit so far"),
}
_BINS, _SHOPS_SHOWN = 60, 40


def write_report(table: Table, path: FilePath) -> None:
    first = next(iter(table.results.values()))
    colours = dict(zip(table.results, itertools.cycle(COLOURS), strict=False))
    replay = table.replay
    played = f"Every policy played {'' if replay else 'the same '}{summary.episodes_played(first)}."
    notes = [note for note in summary.table_caveats(table) if not note.startswith("Note:")]  # those come last
    parts = [
        f'<p class="lead">{html.escape(summary.verdict(table))}</p>',
        *(f'<p class="bad">{html.escape(warning)}</p>' for warning in table.warnings),
        f'<p class="muted">{html.escape(" ".join([played, *notes]))}</p>',
        _tiles(table, colours),
        script(),
    ]
    if len(table.results) > 1:
        paired = "product by product" if replay else "seed by seed"
        note = f"Taken {paired}, so that luck which both policies met cancels out."
        parts.append(section("Differences", note, _table(*summary.difference_rows(table), numbers=(1, 2, 4))))
    if table.has_several_shops:
        parts.append(_shops_section(table, colours))
    if runs := summary.run_rows(table):
        parts.append(section("Training runs", "Each run on its own.", _table(*runs, numbers=(2,))))
    parts += backtest_sections(table, replay, colours) if replay else _episode_sections(table, colours)
    header, rows = summary.mean_rows(table)
    parts.append(
        section("All figures", _typeset(summary.LEGEND), _table(header, rows, range(1, len(header))))
    )
    if replay:
        parts.append(assumptions_section(replay))
    write_page(path, f"Policies compared on {table.task}", "\n".join(parts))


def _shops_section(table: Table, colours: dict[str, str]) -> str:
    figure, shops = go.Figure(), list(table.by_shop)
    for name, result in table.results.items():
        means = [own.metrics[table.headline].mean for own in result.by_shop.values()]
        marker = {"color": colours[name], "size": 9 if len(shops) < 100 else 4}
        figure.add_scatter(x=[*map(label, shops)], y=means, name=label(name), mode="markers", marker=marker)
    chart = plot(figure, "shops", "", table.headline, xaxis_type="category", yaxis_hoverformat=",.2f")
    header, rows = summary.shop_rows(table)
    listing = _table(header, rows, range(1, len(header)))
    if len(rows) > _SHOPS_SHOWN:
        listing = f"<details><summary>All {len(rows):,} shops</summary>{listing}</details>"
    note = "Each shop's mean. The intervals in this table are of that shop alone."
    return section("Shop by shop", note, chart + listing)


def _episode_sections(table: Table, colours: dict[str, str]) -> list[str]:
    note = "How the episodes turned out. Each policy has a row, scaled to its tallest bar."
    parts = [section(f"{table.headline.capitalize()} per episode", note, _spread(table, colours))]
    for series, (title, unit) in _SERIES.items():
        runs = (run for result in table.results.values() for run in result.runs or [result])
        traced = [run.traces[series] for run in runs if series in run.traces]
        if traced:
            note = (
                f"The mean of the first {len(traced[0])} episodes, in a band that holds 80% of them. "
                "An episode that has ended keeps its last value."
            )
            parts.append(section(f"{title} over time", note, _over_time(table, series, unit, colours)))
    return parts


def _tiles(table: Table, colours: dict[str, str]) -> str:
    tiles = []
    for name in table.ranking:
        result = table.results[name]
        mean, _, reach = _typeset(summary.with_reach(result.metrics[table.headline])).partition(" ")
        tiles.append(
            f'<div class="tile" style="border-top: 4px solid {colours[name]}">'
            f"{html.escape(name)}<b>{mean}</b>{'' if table.replay else 'mean '}{table.headline} {reach}</div>"
        )
    return f'<div class="tiles">{"".join(tiles)}</div>'


def _spread(table: Table, colours: dict[str, str]) -> str:
    """A row of bars for each policy, binned here so that the file does not grow with the episodes."""
    values = table[table.headline]
    padding = 0.01 * max(float(np.ptp(values)), 1e-3 * float(np.abs(values).max()), 1e-3)
    edges = np.linspace(values.min() - padding, values.max() + padding, _BINS + 1)
    figure = go.Figure()
    for row, (name, result) in enumerate(table.results.items()):
        counts = np.histogram([run.figures[table.headline] for run in result.runs or [result]], edges)[0]
        figure.add_bar(
            x=((edges[:-1] + edges[1:]) / 2).tolist(),
            y=(0.85 * counts / counts.max()).tolist(),
            base=-row,
            customdata=(counts / counts.sum()).tolist(),
            hovertemplate="%{customdata:.1%} of episodes",
            name=label(name),
            marker={"color": colours[name], "line_width": 0},
        )
    rows = {"tickvals": [-row for row in range(len(table.results))], "showticklabels": False}
    figure.update_layout(barmode="overlay", bargap=0.05, yaxis={**rows, "zeroline": False})
    return plot(figure, "spread", table.headline, "episodes")


def _over_time(table: Table, series: str, unit: str, colours: dict[str, str]) -> str:
    figure = go.Figure()
    for name, result in table.results.items():
        if series not in result.traces:
            continue
        steps, values = result.traces["step"].tolist(), result.traces[series]
        low, high = np.quantile(values, [0.1, 0.9], axis=0).tolist()
        shared: dict[str, Any] = {"name": label(name), "legendgroup": label(name), "mode": "lines"}
        band = {"fill": "toself", "fillcolor": colours[name], "opacity": 0.15, "line_width": 0}
        figure.add_scatter(
            x=steps + steps[::-1], y=low + high[::-1], showlegend=False, hoverinfo="skip", **band, **shared
        )
        line = {"color": colours[name], "width": 2.5}
        figure.add_scatter(x=steps, y=values.mean(axis=0).tolist(), line=line, **shared)
    return plot(figure, series, "steps taken", unit)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], numbers: Sequence[int]) -> str:
    return html_table(
        header,
        ([_typeset(cell) if at in numbers else cell for at, cell in enumerate(row)] for row in rows),
        numbers,
    )


def _typeset(text: str) -> str:
    return text.replace("+/-", "±")
