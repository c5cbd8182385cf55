"""A training run as a self-contained page."""

import html
from collections.abc import Sequence

import plotly.graph_objects as go

from fashionsim.io.saving import FilePath
from fashionsim.reports.output import html_table, section, write_page
from fashionsim.reports.plots import COLOURS, plot, script

Point = tuple[float, float]
"""Seconds, and the gain on validation."""

# A figure with its interval is too wide for half of a phone.
_ONE_FIGURE_A_LINE = "<style>.cards td.num { grid-column: 1 / -1; }</style>"


def write_report(
    path: FilePath,
    tasks: str,
    sentences: Sequence[str],
    warnings: Sequence[str],
    test: tuple[Sequence[str], Sequence[Sequence[str]]],
    curve: Sequence[Point],
    kept: Point,
) -> None:
    """The first of the sentences leads, and those that are warnings stand out."""
    (lead, *rest), (header, rows) = sentences, test
    parts = [_ONE_FIGURE_A_LINE, script(), f'<p class="lead">{html.escape(lead)}</p>']
    parts += [f'<p class="bad">{html.escape(line)}</p>' for line in rest if line in warnings]
    plain = " ".join(f"{line.rstrip('.')}." for line in rest if line not in warnings)
    parts.append(f'<p class="muted">{html.escape(plain)}</p>')
    if rows:
        cells = ([*row[:2], *(cell.replace("+/-", "±") for cell in row[2:])] for row in rows)
        note = "Mean profit, with the reach of its 95% interval after ±."
        parts.append(section("The test", note, html_table(header, cells, (2, 3, 4), cards=True)))
    note = "Against the first weights. These episodes chose the policy, so they flatter it."
    parts.append(section("Validation", note, _chart(curve, kept)))
    write_page(path, f"Training on {tasks}", "\n".join(parts))


def _chart(curve: Sequence[Point], kept: Point) -> str:
    figure, (seconds, gains) = go.Figure(), zip(*curve, strict=True)
    figure.add_scatter(x=seconds, y=gains, name="validation", mode="lines", line_color=COLOURS[0])
    dot = {"size": 11, "color": COLOURS[1]}
    figure.add_scatter(x=kept[:1], y=kept[1:], name="kept", mode="markers", marker=dot)
    return plot(figure, "curve", "seconds of training", "gain in profit", yaxis_tickformat=".1%")
