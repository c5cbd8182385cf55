"""The colours and layout that the Plotly figures of all reports share."""

import json
from typing import NamedTuple

import plotly.graph_objects as go

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#555555")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
INK, GREY, GOOD, BAD = "#1c2330", "#9aa3b2", "#14784a", "#b3261e"


class Plot(NamedTuple):
    """A figure that is ready for the `plot` macro."""

    id: str
    figure: dict[str, object]


def plot(figure: go.Figure, element_id: str, x_title: str, y_title: str, **layout: object) -> Plot:
    """Give a figure the shared layout, which the keywords override.

    Pass names as they are: the page shows every string of a figure as text, except a `hovertemplate`.
    """
    figure.update_layout(
        template="plotly_white",
        height=340,
        margin={"l": 70, "r": 10, "t": 30, "b": 45},
        font={"family": "system-ui, sans-serif", "size": 13},
        legend={"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        showlegend=True,
        hovermode="x unified",
        xaxis_title=x_title,
        yaxis_title=y_title,
    )
    figure.update_layout(**layout)
    return Plot(element_id, json.loads(figure.to_json()))
