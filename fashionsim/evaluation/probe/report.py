"""A probe as one HTML file, with Plotly's script inside it."""

import html
import re
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from fashionsim.evaluation.probe import findings
from fashionsim.evaluation.probe.findings import Findings
from fashionsim.evaluation.probe.search import TITLES
from fashionsim.io.saving import FilePath
from fashionsim.policies.lookup import PLAY_PREFIX
from fashionsim.reports.output import html_table, section, write_page
from fashionsim.reports.plots import COLOURS, label, plot, script

_STYLE = """<style>
code, td:nth-child(2) { overflow-wrap: anywhere; }
td:first-child { white-space: nowrap; } li + li { margin-top: 10px; } ul { margin: 0; padding-left: 20px; }
.cards td.num { grid-column: 1 / -1; }
table.cards .num + :is(td, th):not(.num):last-child { min-width: 0; }
</style>"""
_PLAY = re.compile(rf"{PLAY_PREFIX}[\w=@/:.+-]*\w")
_RULE = {"color": "#1c2330", "size": 14, "symbol": "star"}


def write_report(found: Findings, path: FilePath) -> None:
    parts = [
        _STYLE,
        script(),
        f'<p class="lead {"good" if found.passed else "bad"}">{html.escape(findings.verdict(found))}</p>',
        f'<p class="muted">{html.escape(" ".join([findings.method(found), *found.notes]))}</p>',
    ]
    for title, lines in findings.sections(found):
        items = "".join(f"<li>{_typeset(html.escape(line))}</li>" for line in lines)
        items = _PLAY.sub(lambda name: f"<code>{name[0]}</code>", items)
        parts.append(f"<section><h2>{title}</h2><ul>{items}</ul></section>")
    header, rows = findings.attempt_rows(found)
    table = html_table(header, ([*map(_typeset, row)] for row in rows), range(2, len(header) - 1), cards=True)
    note = "Means, with the reach of their 95% intervals. <code>compare</code> takes these names."
    parts.append(section("The best of each family", note, table))
    note = "Each dot is a play's mean in the search, which flatters the best. The most ruinous are left out."
    parts.append(section("Every play", note, _spread(found)))
    for measure in list(found.baseline)[1:]:
        note = "The same plays. If it ranked them as profit does, the dots would only rise to the right."
        parts.append(section(f"{measure.capitalize()} against profit", note, _against_profit(found, measure)))
    write_page(path, f"Probe of {found.task}", "\n".join(parts))


def _typeset(text: str) -> str:
    return text.replace("+/-", "±")


def _means(found: Findings, family: str, measure: str) -> Sequence[float]:
    """Without the few plays whose losses would squeeze the rest into a line."""
    low, high = np.nanpercentile([means["profit"] for _, means in found.cloud], (25, 100))
    floor = low - 2 * (high - low)
    return [means[measure] for each, means in found.cloud if each == family and means["profit"] >= floor]


def _dots(colour: str) -> dict[str, object]:
    return {"color": colour, "size": 7, "opacity": 0.6}


def _spread(found: Findings) -> str:
    figure, jitter = go.Figure(), np.random.default_rng(0)
    families = [family for family in TITLES if _means(found, family, "profit")]
    for row, family in enumerate(families):
        profits = _means(found, family, "profit")
        heights = row + jitter.uniform(-0.25, 0.25, len(profits)) * (len(profits) > 1)
        marker = _dots(COLOURS[list(TITLES).index(family)])
        figure.add_scatter(x=profits, y=heights, mode="markers", marker=marker, hoverinfo="x")
    figure.add_vline(found.searched_rule["profit"], line_dash="dash", annotation_text=label(found.rule))
    names = [TITLES[family] for family in families]
    axis = {
        "tickvals": list(range(len(names))),
        "ticktext": names,
        "autorange": "reversed",
        "zeroline": False,
    }
    return plot(figure, "spread", "profit", "", yaxis=axis, showlegend=False, hovermode="closest")


def _against_profit(found: Findings, measure: str) -> str:
    figure, rule = go.Figure(), found.searched_rule
    for (family, title), colour in zip(TITLES.items(), COLOURS, strict=False):
        x, y = (_means(found, family, name) for name in ("profit", measure))
        figure.add_scatter(x=x, y=y, name=title, mode="markers", marker=_dots(colour))
    figure.add_scatter(
        x=[rule["profit"]], y=[rule[measure]], name=label(found.rule), mode="markers", marker=_RULE
    )
    return plot(figure, measure, "profit", measure, hovermode="closest", height=420)
