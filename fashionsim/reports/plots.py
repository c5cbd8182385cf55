"""Plotly figures for a self-contained page."""

import html
from typing import Any

from plotly.offline import get_plotlyjs

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#555555")
_CONFIG = {"displayModeBar": False, "responsive": True}


def script() -> str:
    return f"<script>{get_plotlyjs()}</script>"


def plot(figure: Any, name: str, x_title: str, y_title: str, **layout: Any) -> str:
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
    return str(figure.to_html(full_html=False, include_plotlyjs=False, div_id=name, config=_CONFIG))


def label(name: str) -> str:
    """Plotly reads tags in a label."""
    return html.escape(name, quote=False)
