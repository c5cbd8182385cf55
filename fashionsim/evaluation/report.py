"""The context and the figures of a comparison's HTML report, with the further sections of a backtest."""

import datetime
import itertools

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from fashionsim.batch.batch import Backtest
from fashionsim.evaluation import summary
from fashionsim.evaluation.results import Result, Table
from fashionsim.io.saving import FilePath
from fashionsim.reports.pages import write_page
from fashionsim.reports.plots import BAD, COLOURS, GOOD, GREY, INK, Plot, plot

Context = dict[str, object]
"""The values that one part of a template reads."""

_SERIES = {
    "cash": ("Cash", "cash"),
    "stock": ("Stock", "units on hand"),
    "score": ("Score", "score"),
    "profit": ("Profit", "profit so far"),
}
"""The title and the axis label of each series that an engine may trace."""
_BINS, _MAX_TICKS = 60, 8
_TOP_GAINS, _TOP_LOSSES = 10, 3
_MAX_VIEWER_POINTS = 3_000_000
"""The product viewer holds no more values than this, so that a browser can still open the page."""


def write_report(table: Table, path: FilePath) -> None:
    first = next(iter(table.results.values()))
    colours = dict(zip(table.results, itertools.cycle(COLOURS), strict=False))
    backtest = table.backtest
    played = f"Every policy played {'' if backtest else 'the same '}{summary.episodes_played(first)}."
    # A backtest's notes are listed with its assumptions, at the end of the page.
    caveats = [caveat for caveat in summary.table_caveats(table) if not caveat.startswith("Note:")]
    write_page(
        path,
        "compare.html",
        task=table.task,
        metric=table.headline,
        verdict=summary.verdict(table),
        warnings=[*table.warnings, *summary.verdict_caveats(table)],
        small_print=[played, *caveats],
        tiles=[_tile(table, name, colours[name]) for name in table.ranking],
        differences=summary.difference_rows(table) if len(table.results) > 1 else None,
        shops=_shops(table, colours) if table.has_several_shops else None,
        runs=summary.run_rows(table),
        backtest=_backtest(table, backtest, colours) if backtest else None,
        histograms=None if backtest else _histograms(table, colours),
        time_series=None if backtest else _time_series(table, colours),
        legend=summary.LEGEND,
        means=summary.mean_rows(table),
    )


def _tile(table: Table, policy: str, colour: str) -> Context:
    mean, _, margin = summary.with_half_width(table.results[policy].metrics[table.headline]).partition(" ")
    meaning = summary.policy_meanings(table).get(policy, "")
    return {"policy": policy, "colour": colour, "mean": mean, "margin": margin, "meaning": meaning}


def _shops(table: Table, colours: dict[str, str]) -> Context:
    figure, shops = go.Figure(), list(table.by_shop)
    for name, result in table.results.items():
        means = [own.metrics[table.headline].mean for own in result.by_shop.values()]
        marker = {"color": colours[name], "size": 9 if len(shops) < 100 else 4}
        figure.add_scatter(x=shops, y=means, name=name, mode="markers", marker=marker)
    chart = plot(figure, "shops", "", table.headline, xaxis_type="category", yaxis_hoverformat=",.2f")
    return {"plot": chart, "table": summary.shop_rows(table)}


def _histograms(table: Table, colours: dict[str, str]) -> Plot:
    """A histogram for each policy. It is binned here, so that the file does not grow with the episodes."""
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
            name=name,
            marker={"color": colours[name], "line_width": 0},
        )
    rows = {"tickvals": [-row for row in range(len(table.results))], "showticklabels": False}
    figure.update_layout(barmode="overlay", bargap=0.05, yaxis={**rows, "zeroline": False})
    return plot(figure, "spread", table.headline, "episodes")


def _time_series(table: Table, colours: dict[str, str]) -> list[Context]:
    runs = [run for result in table.results.values() for run in result.runs or [result]]
    return [
        {"title": title, "episodes": len(traces[0]), "plot": _over_time(table, series, unit, colours)}
        for series, (title, unit) in _SERIES.items()
        if (traces := [run.traces[series] for run in runs if series in run.traces])
    ]


def _over_time(table: Table, series: str, unit: str, colours: dict[str, str]) -> Plot:
    figure = go.Figure()
    for name, result in table.results.items():
        if series not in result.traces:
            continue
        steps, values = result.traces["step"].tolist(), result.traces[series]
        low, high = np.quantile(values, [0.1, 0.9], axis=0).tolist()
        shared = {"name": name, "legendgroup": name, "mode": "lines"}
        band = {"fill": "toself", "fillcolor": colours[name], "opacity": 0.15, "line_width": 0}
        figure.add_scatter(
            x=steps + steps[::-1], y=low + high[::-1], showlegend=False, hoverinfo="skip", **band, **shared
        )
        line = {"color": colours[name], "width": 2.5}
        figure.add_scatter(x=steps, y=values.mean(axis=0).tolist(), line=line, **shared)
    return plot(figure, series, "steps taken", unit)


def _backtest(table: Table, backtest: Backtest, colours: dict[str, str]) -> Context:
    ranked = [table.results[name] for name in table.ranking]
    pair = [table.results[name] for name in summary.leaders(table)] if len(ranked) > 1 else ranked
    best, second = pair[0], pair[1] if len(pair) > 1 else None
    gains = best.products["profit"] - (0 if second is None else second.products["profit"])
    return {
        "best": best.policy,
        "second": None if second is None else second.policy,
        "weekly": _weekly_gain(best, second, backtest) if second is not None and best.step_log else None,
        "products": None if second is None else _gain_by_product(best, second, gains, backtest),
        "fill_rate": _fill_rate_against_stock(table, colours),
        "viewer": _product_viewer(ranked, gains, backtest, colours) if best.step_log else None,
        "assumptions": [*backtest.assumptions, *backtest.notes],
    }


def _weekly_gain(best: Result, second: Result, backtest: Backtest) -> Context:
    week_starts = np.arange(0, len(backtest.demand), 7 // backtest.period_days)
    gains = np.add.reduceat(best.step_log["reward"] - second.step_log["reward"], week_starts)
    weeks, figure = _dates(backtest)[:: 7 // backtest.period_days], go.Figure()
    colours = [GOOD if gain >= 0 else BAD for gain in gains]
    figure.add_bar(x=weeks, y=gains.tolist(), name="in the week", marker_color=colours, showlegend=False)
    figure.add_scatter(x=weeks, y=gains.cumsum().tolist(), name="so far", line_color=INK, mode="lines")
    layout = {"xaxis_tickvals": weeks[:: -(-len(weeks) // _MAX_TICKS)], "yaxis_hoverformat": ",.2f"}
    return {
        "weeks": len(gains),
        "weeks_ahead": (gains > 0).sum(),
        "is_mean": best.episodes > 1,
        "plot": plot(figure, "weeks", "week beginning", "gain in profit", **layout),
    }


def _gain_by_product(best: Result, second: Result, gains: NDArray[np.float64], backtest: Backtest) -> Context:
    top = [index for index in np.argsort(-gains, kind="stable")[:_TOP_GAINS] if gains[index] > 0]
    worst = [index for index in np.argsort(gains, kind="stable")[:_TOP_LOSSES] if gains[index] < 0]
    formats = {"fill_rate": "{:.0%}", "units_wasted": "{:,.0f}", "mean_stock_value": "{:,.0f}"}
    rows = [
        [
            _product_title(backtest, index),
            f"{gains[index]:+,.2f}",
            *(
                " → ".join(form.format(result.products[name][index]) for result in (second, best))
                for name, form in formats.items()
            ),
        ]
        for index in (*top, *reversed(worst))
    ]
    return {
        "better": (gains > 0).sum(),
        "worse": (gains < 0).sum(),
        "top_count": len(top),
        "top_gain": gains[top].sum(),
        "net_gain": gains.sum(),
        "table": (("product", "gain", "fill rate", "units wasted", "money in stock"), rows),
    }


def _fill_rate_against_stock(table: Table, colours: dict[str, str]) -> Plot:
    def add_points(results: list[Result], **style: object) -> None:
        x, y, profit = (
            [float(result.figures[name].mean()) for result in results]
            for name in ("mean_stock_value", "fill_rate", "profit")
        )
        hover = "%{text}: %{y:.1%} served, %{x:,.0f} in stock, profit %{customdata:,.0f}<extra></extra>"
        names = [result.policy for result in results]
        figure.add_scatter(x=x, y=y, text=names, customdata=profit, hovertemplate=hover, **style)

    figure, curve = go.Figure(), list(table.curve)
    # Far beyond the policies compared, the curve would squeeze them into a corner.
    max_stock = 3 * max(result.metrics["mean_stock_value"].mean for result in table.results.values())
    curve = curve[: max(4, sum(result.figures["mean_stock_value"].mean() <= max_stock for result in curve))]
    if curve:
        family = f"{curve[0].policy} to {curve[-1].policy}"
        add_points(curve, name=family, mode="lines+markers", line_color=GREY, marker_size=5)
    for name, result in table.results.items():
        add_points([result], name=name, mode="markers", marker={"color": colours[name], "size": 14})
    layout = {"hovermode": "closest", "yaxis_tickformat": ".0%", "xaxis_rangemode": "tozero"}
    return plot(figure, "service", "mean stock, at cost", "fill rate", **layout)


def _product_viewer(
    ranked: list[Result], gains: NDArray[np.float64], backtest: Backtest, colours: dict[str, str]
) -> Context:
    """The data that static/product_viewer.js plots, for the products whose profits differ most."""
    max_products = max(_MAX_VIEWER_POINTS // (len(backtest.demand) * (1 + 2 * len(ranked))), 1)
    shown = np.argsort(-np.abs(gains), kind="stable")[:max_products]

    def packed(table: NDArray[np.float64]) -> list[str]:
        """Each product's values as one string, which is parsed only when the product is picked."""
        return [",".join(f"{value:.6g}" if value else "" for value in row) for row in table.T[shown].tolist()]

    data = {
        "dates": _dates(backtest),
        "titles": [_product_title(backtest, index) for index in shown],
        "demand": packed(backtest.demand),
        "policies": [
            {
                "name": result.policy,
                "colour": colours[result.policy],
                "stock": packed(result.step_log["stock"]),
                "orders": packed(result.step_log["orders"]),
            }
            for result in ranked
        ],
    }
    return {
        "data": data,
        "products": len(gains),
        "has_groups": any(result.runs for result in ranked),
        "plot": plot(go.Figure(), "product", "", "units"),
    }


def _dates(backtest: Backtest) -> list[str]:
    periods = range(len(backtest.demand))
    return [str(backtest.first_date + datetime.timedelta(step * backtest.period_days)) for step in periods]


def _product_title(backtest: Backtest, index: int) -> str:
    product, name = backtest.labels["product"][index], backtest.labels["name"][index]
    return product if name == product else f"{name} ({product})"
