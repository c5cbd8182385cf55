"""The context and the learning curve of a training run's HTML report."""

from collections.abc import Sequence

import plotly.graph_objects as go

from fashionsim.io.saving import FilePath
from fashionsim.reports.pages import write_page
from fashionsim.reports.plots import COLOURS, Plot, plot

Point = tuple[float, float]
"""Seconds of training, and the gain on validation at that time."""


def write_report(
    path: FilePath,
    tasks: str,
    sentences: Sequence[str],
    warnings: Sequence[str],
    test: tuple[Sequence[str], Sequence[Sequence[str]]],
    curve: Sequence[Point],
    kept: Point,
) -> None:
    """The first sentence opens the page, and those that are also in `warnings` are highlighted."""
    verdict, *others = sentences
    write_page(
        path,
        "train.html",
        tasks=tasks,
        verdict=verdict,
        warnings=[line for line in others if line in warnings],
        small_print=[f"{line.rstrip('.')}." for line in others if line not in warnings],
        test=test if test[1] else None,
        curve=_learning_curve(curve, kept),
    )


def _learning_curve(curve: Sequence[Point], kept: Point) -> Plot:
    figure, (seconds, gains) = go.Figure(), zip(*curve, strict=True)
    figure.add_scatter(x=seconds, y=gains, name="validation", mode="lines", line_color=COLOURS[0])
    marker = {"size": 11, "color": COLOURS[1]}
    figure.add_scatter(x=kept[:1], y=kept[1:], name="kept", mode="markers", marker=marker)
    return plot(figure, "curve", "seconds of training", "gain in profit", yaxis_tickformat=".1%")
