"""Results as Markdown tables and a plot."""

import re

from matplotlib.figure import Figure

COLOURS = {"passing": "#2a9d8f", "sparse": "#264f9e", "dense": "#d1622b"}


def markdown(result):
    if isinstance(result, str):
        return f"```\n{result.rstrip()}\n```"
    names = list(dict.fromkeys(name for row in result for name in row))
    rule = ["---" if isinstance(result[0].get(name), str) else "--:" for name in names]
    lines = [names, rule, *([_cell(row.get(name, "")) for name in names] for row in result)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value):
    """Three significant figures are more than the noise allows."""
    if isinstance(value, float):
        return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"
    return value if isinstance(value, str) else f"{value:,}"


def fill_page(page, results):
    """Put each result between its `<!-- name -->` and `<!-- end -->` marks."""
    text = page.read_text(encoding="utf-8")
    for name, result in results.items():
        section = f"<!-- {name} -->\n{markdown(result)}\n<!-- end -->"
        pattern = rf"<!-- {name} -->.*?<!-- end -->"
        text, found = re.subn(pattern, section.replace("\\", r"\\"), text, flags=re.DOTALL)
        if found != 1:
            raise ValueError(f"{page} needs one place for {name!r}, and has {found}")
    page.write_text(text, encoding="utf-8")


def plot(grid, path):
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    sizes = sorted({row["SKUs"] for row in grid})
    for axes, skus in zip(figure.subplots(1, len(sizes), sharey=True), sizes, strict=True):
        for actions, colour in COLOURS.items():
            rows = [row for row in grid if (row["SKUs"], row["actions"]) == (skus, actions)]
            for runner, style in (("all threads", "o-"), ("one thread", ":"), ("JAX", "s--")):
                points = [(row["envs"], row[runner]) for row in rows if runner in row]
                if points:
                    ink, label = "#666666" if runner == "JAX" else colour, f"{actions}, {runner}"
                    axes.loglog(*zip(*points, strict=True), style, color=ink, label=label, markersize=4)
        ticks = sorted({row["envs"] for row in grid if row["SKUs"] == skus})
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks], rotation=35)
        axes.set_xticks([], minor=True)
        axes.set(title=f"{skus:,} SKUs", xlabel="Envs in the batch")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Steps a second")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)
