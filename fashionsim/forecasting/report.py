"""A forecast as text, as a CSV file and as an HTML page of plots."""

import datetime
import re

import numpy as np
import plotly.graph_objects as go

from fashionsim.core.wording import counted
from fashionsim.forecasting.accuracy import HIGH, LOW, Accuracy
from fashionsim.forecasting.data import Flags, Floats
from fashionsim.forecasting.outlook import Forecast, conclusion
from fashionsim.forecasting.pooling import block_sums
from fashionsim.io.saving import FilePath
from fashionsim.reports import plots
from fashionsim.reports.output import text_table, write_csv
from fashionsim.reports.pages import write_page

_ROWS_IN_TEXT, _ROWS_IN_PAGE, _PLOTS = 20, 500, 12
_YEAR_WEEKS = 52
_MARKED_SHARE = 0.2
"""A plot of many products marks a week in which at least this share of them was promoted or out of stock."""


def headline(forecast: Forecast) -> str:
    weeks, units = counted(len(forecast.dates), "week"), forecast.by_product.mean.sum()
    return f"Expect demand for about {units:,.0f} units in the {weeks} from {forecast.dates[0]}."


def accuracy_text(scores: Accuracy, by: str) -> str:
    if scores.wape is None or scores.bias is None:
        return "The history is too short to show how accurate the forecast is."
    return (
        f"Tried from {counted(scores.origins, 'earlier date')}, up to {counted(scores.weeks_ahead, 'week')}"
        f" ahead, a {by}'s weekly forecast was off by {scores.wape:.0%} of the units sold (WAPE), against"
        f" {scores.naive_wape:.0%} for the mean of the last four weeks. In all it was"
        f" {abs(scores.bias):.0%} too {'high' if scores.bias > 0 else 'low'}, and its 80% ranges held"
        f" {scores.coverage:.0%} of the weeks."
    )


def _small_print(forecast: Forecast) -> list[str]:
    return [accuracy_text(forecast.accuracy, forecast.by), *(f"Note: {note}" for note in forecast.shop.notes)]


def forecast_text(forecast: Forecast) -> str:
    parts = [headline(forecast), text_table(*_table(forecast, _ROWS_IN_TEXT), "<>>>")]
    if len(forecast.labels) > _ROWS_IN_TEXT:
        parts.append(
            f"These sell most of {len(forecast.labels):,}. --csv or --json gives each, week by week."
        )
    return "\n\n".join([*parts, *_small_print(forecast)])


def write_forecast_csv(forecast: Forecast, path: FilePath) -> None:
    rows = ((week.product, str(week.date), week.mean, week.low, week.high) for week in forecast.weeks())
    write_csv(path, (forecast.by, "date", "mean", "low", "high"), rows)


def write_forecast_page(forecast: Forecast, path: FilePath) -> None:
    ahead = forecast.model.factors.lift(forecast.model.data.periods, _last_period(forecast)) > 1.05
    charts = [("The whole shop", _plot(forecast, np.ones(len(forecast.group), np.bool_), ahead, "plot-shop"))]
    for rank, at in enumerate(_largest(forecast, _PLOTS) if len(forecast.labels) > 1 else []):
        charts.append((_title(forecast, at), _plot(forecast, forecast.group == at, ahead, f"plot-{rank}")))
    left_out = len(forecast.labels) > _ROWS_IN_PAGE
    write_page(
        path,
        "forecast.html",
        shop=forecast.shop.name,
        headline=headline(forecast),
        small_print=_small_print(forecast),
        charts=charts,
        heading=f"By {forecast.by}",
        note=f"The {_ROWS_IN_PAGE} that sell most, of {len(forecast.labels):,}." * left_out,
        figures=_table(forecast, _ROWS_IN_PAGE),
    )


def _last_period(forecast: Forecast) -> int:
    return forecast.model.data.periods + len(forecast.dates) * forecast.model.data.periods_in(7)


def _largest(forecast: Forecast, most: int) -> list[int]:
    return [int(at) for at in np.argsort(-forecast.prediction.mean.sum(axis=0), kind="stable")[:most]]


def _title(forecast: Forecast, at: int) -> str:
    label = forecast.labels[at]
    name = forecast.shop.products.name[at] if forecast.by == "product" else label
    return label if name == label else f"{name} ({label})"


def _table(forecast: Forecast, most: int) -> tuple[list[str], list[list[str]]]:
    prediction, rows = forecast.prediction, []
    low, high = prediction.quantile(LOW)[0], prediction.quantile(HIGH)[0]
    for at in _largest(forecast, most):
        members = np.flatnonzero(forecast.group == at)
        said = {conclusion(forecast.model, int(each)) for each in members}
        # Sizes that differ only in a date share the note with the latest.
        note = max(said) if len({re.sub(r"\d", "", each) for each in said}) == 1 else ""
        figures = f"{prediction.mean[0, at]:,.1f}", f"{low[at]:,.0f} to {high[at]:,.0f}"
        total = f"{prediction.mean[:, at].sum():,.0f}"
        rows.append([_title(forecast, at), *figures, total, note])
    return [forecast.by, "first week", "80% range", counted(len(forecast.dates), "week"), "note"], rows


def _plot(forecast: Forecast, members: Flags, promoted_ahead: Flags, element_id: str) -> plots.Plot:
    """A year of sales, the same weeks a year earlier, and the forecast with its band."""
    data, findings = forecast.model.data, forecast.model.findings
    week, ahead = data.periods_in(7), len(forecast.dates)
    edges = np.arange(data.periods % week, data.periods + 1, week)
    sales = block_sums(data.sales[:, members], edges).sum(axis=1)
    prediction = forecast.by_product.summed((~members).astype(np.int64), data.groups.style)
    weeks = np.arange(-min(len(sales), _YEAR_WEEKS), ahead)
    dates = np.array([str(forecast.dates[0] + datetime.timedelta(weeks=int(each))) for each in weeks])
    units, is_past = np.r_[sales[max(len(sales) - _YEAR_WEEKS, 0) :], prediction.mean[:, 0]], weeks < 0

    def line(name: str, shown: Flags, values: Floats, **style: object) -> go.Scatter:
        return go.Scatter(
            name=name, x=dates[shown].tolist(), y=values.round(1).tolist(), **{"mode": "lines"} | style
        )

    band = {"line": {"width": 0}, "legendgroup": "band"}
    figure = go.Figure(
        line("10th percentile", ~is_past, prediction.quantile(LOW)[:, 0], showlegend=False, **band)
    )
    figure.add_trace(
        line(
            "80% range",
            ~is_past,
            prediction.quantile(HIGH)[:, 0],
            fill="tonexty",
            fillcolor="#0072b233",
            **band,
        )
    )
    year_ago = len(sales) + weeks - _YEAR_WEEKS
    if (has_year := (year_ago >= 0) & (year_ago < len(sales))).any():
        figure.add_trace(
            line("Last year", has_year, sales[year_ago[has_year]], line={"color": plots.GREY, "dash": "dot"})
        )
    figure.add_trace(line("Sales", is_past, units[is_past], line={"color": plots.INK}))
    figure.add_trace(line("Forecast", ~is_past, units[~is_past], line={"color": plots.COLOURS[0]}))

    out = findings.out_of_stock[:, members] | (False if data.in_stock is None else ~data.in_stock[:, members])
    periods = np.arange(_last_period(forecast))[:, None]
    factors = forecast.model.factors
    is_on_sale = (periods >= factors.first_period[members]) & (periods <= factors.last_period[members])
    marks = {
        ("Promotion", "triangle-up", plots.COLOURS[1]): (
            findings.promoted[:, members],
            promoted_ahead[:, members],
        ),
        ("Out of stock", "x", plots.BAD): (out, np.zeros_like(promoted_ahead[:, members])),
    }
    for (name, symbol, colour), tables in marks.items():
        counts = block_sums(np.vstack(tables) & is_on_sale, data.periods + week * np.r_[weeks, ahead])
        if (marked := (counts > 0).mean(axis=1) >= _MARKED_SHARE).any():
            marker = {"symbol": symbol, "color": colour, "size": 9}
            figure.add_trace(line(name, marked, units[marked], mode="markers", marker=marker))
    return plots.plot(figure, element_id, "", "Units a week", yaxis_rangemode="tozero", height=300)
