"""Results as plain text, with as many digits as their intervals deserve."""

import math
from collections.abc import Sequence

from fashionsim.evaluation.results import Comparison, Difference, Result
from fashionsim.evaluation.statistics import Estimate
from fashionsim.reports import text_table

LEGEND = "Means, with the reach of their 95% intervals after +/-."


def result_text(result: Result) -> str:
    metrics = sorted(result.metrics.items(), key=lambda item: item[0] != "profit")
    rows = [(name, _number(e.mean, e), interval(e)) for name, e in metrics]
    return (
        f"{result.task}, policy {result.policy}: {episodes_played(result)}\n\n"
        f"{text_table(('per episode', 'mean', '95% interval'), rows, '<>>')}\n\n"
        f"{result.steps:,} steps in {result.seconds:,.2f} s: {result.steps_per_second:,.0f} steps a second"
    )


def comparison_text(table: Comparison) -> str:
    first = next(iter(table.results.values()))
    header, rows = mean_rows(table)
    parts = [f"{table.task}: {episodes_played(first)}", text_table(header, rows, "<" + ">" * len(header))]
    if first.episodes > 1:
        parts[-1] += f"\n{LEGEND}"
    if len(table.results) > 1:
        header, rows = difference_rows(table)
        parts.append(text_table(header, rows, "<>>"))
    return "\n\n".join(parts)


def mean_rows(table: Comparison) -> tuple[Sequence[str], list[Sequence[str]]]:
    """A column for each policy, so that a terminal holds any number of metrics."""
    results = table.results.values()
    rows: list[Sequence[str]] = [
        (name, *(with_reach(result.metrics[name]) for result in results)) for name in table.metric_names
    ]
    return ("per episode", *table.results), rows


def difference_rows(table: Comparison) -> tuple[Sequence[str], list[Sequence[str]]]:
    rows: list[Sequence[str]] = []
    for each in table.differences:
        gap = each.metrics[table.headline]
        pair = f"{each.policy} - {each.baseline}"
        rows.append((pair, _number(gap.mean, gap, "+"), interval(gap), _verdict(each, gap)))
    return ("on the same seeds", table.headline, "95% interval", "ahead"), rows


def episodes_played(result: Result) -> str:
    if result.episodes == 1:
        return f"1 episode, seed {result.seeds[0]}"
    return f"{result.episodes:,} episodes, seeds {result.seeds[0]} to {result.seeds[-1]}"


def with_reach(figure: Estimate) -> str:
    mean = _number(figure.mean, figure)
    return f"{mean} +/- {_number(_reach(figure), figure)}" if _reach(figure) else mean


def interval(figure: Estimate) -> str:
    if figure.low is None or figure.high is None:
        return "unknown"
    return f"{_number(figure.low, figure)} to {_number(figure.high, figure)}"


def _verdict(pair: Difference, gap: Estimate) -> str:
    if gap.excludes_zero:
        return pair.policy if gap.mean > 0 else pair.baseline
    return "neither" if gap.stderr == 0 else "unclear"


def _reach(figure: Estimate) -> float:
    return 0.0 if figure.high is None else figure.high - figure.mean


def _number(value: float, figure: Estimate, sign: str = "") -> str:
    """Down to the second digit of the interval's reach, within five significant digits and four decimals."""
    finest = max(_reach(figure) / 10, abs(figure.mean) / (1e4 if _reach(figure) else 1e3))
    decimals = min(4, max(0, -math.floor(math.log10(finest)))) if finest else 0
    return f"{value:{sign}z,.{decimals}f}"
