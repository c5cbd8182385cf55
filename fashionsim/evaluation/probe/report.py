"""The context and the figures of a probe's HTML report."""

import re
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from fashionsim.evaluation.probe import findings
from fashionsim.evaluation.probe.findings import Findings
from fashionsim.evaluation.probe.search import TITLES
from fashionsim.io.saving import FilePath
from fashionsim.policies.lookup import PLAY_PREFIX
from fashionsim.reports.pages import write_page
from fashionsim.reports.plots import COLOURS, INK, Plot, plot

_POLICY_NAME = re.compile(rf"({PLAY_PREFIX}[\w=@/:.+-]*\w)")
"""Splitting a sentence by this gives prose and policy names in turn."""
_RULE_MARKER = {"color": INK, "size": 14, "symbol": "star"}


def write_report(found: Findings, path: FilePath) -> None:
    write_page(
        path,
        "probe.html",
        task=found.task,
        passed=found.passed,
        verdict=findings.verdict(found),
        small_print=[findings.method(found), *found.notes],
        findings=[(title, [*map(_POLICY_NAME.split, lines)]) for title, lines in findings.sections(found)],
        attempts=findings.attempt_rows(found),
        profits=_profits_by_family(found),
        against_profit={measure: _against_profit(found, measure) for measure in list(found.baseline)[1:]},
    )


def _means(found: Findings, family: str, measure: str) -> Sequence[float]:
    """The mean of each policy in a family, except outliers whose losses would flatten the plot."""
    low, high = np.nanpercentile([means["profit"] for _, means in found.searched_plays], (25, 100))
    floor = low - 2 * (high - low)
    return [
        means[measure] for each, means in found.searched_plays if each == family and means["profit"] >= floor
    ]


def _marker(colour: str) -> dict[str, object]:
    return {"color": colour, "size": 7, "opacity": 0.6}


def _profits_by_family(found: Findings) -> Plot:
    figure, jitter = go.Figure(), np.random.default_rng(0)
    families = [family for family in TITLES if _means(found, family, "profit")]
    for row, family in enumerate(families):
        profits = _means(found, family, "profit")
        heights = row + jitter.uniform(-0.25, 0.25, len(profits)) * (len(profits) > 1)
        marker = _marker(COLOURS[list(TITLES).index(family)])
        figure.add_scatter(x=profits, y=heights, mode="markers", marker=marker, hoverinfo="x")
    figure.add_vline(found.rule_search_means["profit"], line_dash="dash", annotation_text=found.rule)
    names = [TITLES[family] for family in families]
    axis = {
        "tickvals": list(range(len(names))),
        "ticktext": names,
        "autorange": "reversed",
        "zeroline": False,
    }
    return plot(figure, "spread", "profit", "", yaxis=axis, showlegend=False, hovermode="closest")


def _against_profit(found: Findings, measure: str) -> Plot:
    figure, rule = go.Figure(), found.rule_search_means
    for (family, title), colour in zip(TITLES.items(), COLOURS, strict=False):
        x, y = (_means(found, family, name) for name in ("profit", measure))
        figure.add_scatter(x=x, y=y, name=title, mode="markers", marker=_marker(colour))
    figure.add_scatter(
        x=[rule["profit"]], y=[rule[measure]], name=found.rule, mode="markers", marker=_RULE_MARKER
    )
    return plot(figure, measure, "profit", measure, hovermode="closest", height=420)
