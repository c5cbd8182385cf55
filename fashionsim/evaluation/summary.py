"""Results as plain text, rounded to the precision that their confidence intervals support."""

import itertools
import math
from collections.abc import Sequence

from fashionsim.core.wording import counted
from fashionsim.evaluation.results import Difference, Result, Table
from fashionsim.evaluation.statistics import Estimate
from fashionsim.reports.output import text_table

LEGEND = "Means, with the reach of their 95% intervals after +/-."
RESAMPLED = (
    "These sales happened once, so the intervals come from resampling products. Another season may differ."
)
BY_SHOP = "Each shop counts once, and the intervals come from the spread between the shops."
SAME_SALES = (
    "A history's sales happened once, and the intervals leave out their luck: varied copies of it all meet"
    " the same sales. Another season may differ."
)
OWN_RULE = "current"
_BACKTEST_POLICIES = {
    OWN_RULE: "your own rule, from reorder_point and order_up_to in products.csv",
    "cover": "tops stock and open orders up to {} days of recent sales",
    "minmax": "waits until stock and open orders fall to {} days of recent sales, then tops up to {}",
    "basestock": "tops stock and open orders up to {} units",
    "capped": "tops stock and open orders up to {} units, but orders at most {} at a time",
    "heuristic": "orders the forecast demand, and as much safety stock as each product's margin pays for",
    "learned": "the heuristic's order, adjusted by a small network that was trained on other shops",
    "pass": "never orders",
    "random": "orders at random",
}
_LARGE_CLOSING_SHARE = 0.5
"""Closing stock is mentioned beside the verdict from this share of the profit."""
_MAX_SHOPS_SHOWN = 40
"""The most rows by shop in a terminal."""


def result_text(result: Result) -> str:
    metrics = sorted(result.metrics.items(), key=lambda item: item[0] != "profit")
    rows = [(name, _number(e.mean, e), interval(e)) for name, e in metrics]
    table = "\n".join([text_table(("per episode", "mean", "95% interval"), rows, "<>>"), *caveats(result)])
    if result.has_several_shops:
        table = f"{_shops_text(Table([result]))}\n\n{table}"
    warning = f"{result.backtest.too_short}\n\n" if result.backtest and result.backtest.too_short else ""
    return (
        f"{warning}{result.task}, policy {result.policy}: {episodes_played(result)}\n\n{table}\n\n"
        f"{result.steps:,} steps in {result.seconds:,.2f} s: {result.steps_per_second:,.0f} steps a second"
    )


def comparison_text(table: Table) -> str:
    first = next(iter(table.results.values()))
    header, rows = mean_rows(table)
    parts = [f"{table.task}: {episodes_played(first)}", text_table(header, rows, "<" + ">" * len(header))]
    if first.episodes > 1 or first.backtest:
        parts[-1] += "\n" + "\n".join([LEGEND, *table_caveats(table)])
    if table.has_several_shops:
        parts.append(_shops_text(table))
    if runs := run_rows(table):
        parts.append(text_table(*runs, "<<>"))
    if len(table.results) > 1:
        header, rows = difference_rows(table)
        parts.append(text_table(header, rows, "<>><>"))
    if (len(table.results) > 1 and (table.backtest or table.has_several_shops or runs)) or (
        table.backtest and table.backtest.too_short
    ):
        parts.insert(0, "\n".join([verdict(table), *verdict_caveats(table)]))
    if glossary := policy_meanings(table):
        parts.append("\n".join(f"{name}: {meaning}" for name, meaning in glossary.items()))
    return "\n\n".join(parts)


def _shops_text(table: Table) -> str:
    header, rows = shop_rows(table, _MAX_SHOPS_SHOWN)
    rest = len(table.by_shop) - len(rows)
    more = f"\nand {rest:,} more, which the JSON has" * (rest > 0)
    return text_table(header, rows, "<" + ">" * len(header)) + more


def caveats(result: Result) -> list[str]:
    """Notes on what a result's intervals do and do not cover."""
    notes = [RESAMPLED, *(f"Note: {note}" for note in result.backtest.notes)] if result.backtest else []
    if result.shops and result.has_several_shops:
        notes += [BY_SHOP, *[SAME_SALES] * result.shops.recorded]
    if len(result.runs) == 1:
        notes.append(f"{result.policy} has one training run, so nothing is known of the spread between runs.")
    elif result.runs:
        notes.append(
            f"{result.policy} is the mean of {len(result.runs):,} training runs, and its intervals count the"
            " spread between them."
        )
    return notes


def table_caveats(table: Table) -> list[str]:
    return list(dict.fromkeys(note for result in table.results.values() for note in caveats(result)))


def warnings_of(table: Table) -> list[str]:
    """The caveats to print beside output that has only figures."""
    short = [table.backtest.too_short] if table.backtest and table.backtest.too_short else []
    return [*short, *table_caveats(table)]


def verdict(table: Table) -> str:
    """Who won, by how much and how surely, or why that cannot be said."""
    if table.backtest and table.backtest.too_short:
        return table.backtest.too_short
    if len(table.results) < 2:
        return "Only one policy played, so there is no winner to name."
    figure = table.headline
    best, second = leaders(table)
    difference, base = (
        table.difference(best, second).metrics[figure],
        table.results[second].metrics[figure].mean,
    )
    share = f" ({difference.mean / base:.1%})" if base > 0 else ""
    lead = f"{best} made {_number(difference.mean, difference)}{share} more {figure} than {second}"
    if difference.mean == 0 and not difference.stderr:
        opening = "Keep your rule" if has_own_rule(table) else "No winner"
        return f"{opening}: {best} and {second} made the same {figure}."
    if difference.stderr is None:
        sample = "product" if table.results[best].backtest else "episode"
        return f"No winner can be named: {lead}, but one {sample} says nothing of luck."
    grounds = f"95% interval {interval(difference)}"
    if table.has_several_shops:
        grounds += f"; ahead in {_shops_ahead(table, best, second)} shops"
    if not difference.excludes_zero:
        opening = "Keep your rule for now" if has_own_rule(table) else "No clear winner"
        return f"{opening}: {lead}, which is within luck ({grounds})."
    if has_own_rule(table):
        return f"{'Keep' if best == OWN_RULE else 'Change'} your rule: {lead} ({grounds})."
    return f"{lead}, and wins ({grounds})."


def has_own_rule(table: Table) -> bool:
    return table.backtest is not None and OWN_RULE in table.results


def verdict_caveats(table: Table) -> list[str]:
    """What a backtest's verdict rests on that could overturn it."""
    if not table.backtest:
        return []
    caveats = list(table.backtest.caveats)
    if has_own_rule(table) and table.backtest.unruled:
        caveats.append(
            f"{OWN_RULE} never orders the {counted(table.backtest.unruled, 'product')} without a"
            " reorder_point and order_up_to, which counts against it."
        )
    results = [table.results[name] for name in (leaders(table) if len(table.results) > 1 else table.results)]
    closing = [float(result.product_sums["closing_value"].sum()) for result in results]
    if any(
        value > _LARGE_CLOSING_SHARE * abs(result.metrics["profit"].mean)
        for value, result in zip(closing, results, strict=True)
    ):
        values = " and ".join(
            f"{value:,.0f} under {result.policy}" for value, result in zip(closing, results, strict=True)
        )
        caveats.append(
            f"Much of the result is unsold: the closing stock and open orders cost {values}. The profit holds"
            " only if they are worth what is assumed (salvage_fraction)."
        )
    return caveats


def policy_meanings(table: Table) -> dict[str, str]:
    """A line on each built-in policy of a backtest, whose reader may have met none of them."""
    meanings = {}
    for name in table.results if table.backtest else ():
        family, *numbers = name.split(":")
        if (meaning := _BACKTEST_POLICIES.get(family)) and meaning.count("{}") == len(numbers):
            meanings[name] = meaning.format(*numbers)
    return meanings


def leaders(table: Table) -> tuple[str, str]:
    """The pair that the verdict is about, better first.

    It is the shop's own rule and its strongest challenger, or else the best and its nearest competitor.
    """
    best, *rest = table.ranking
    if has_own_rule(table) and best != OWN_RULE:
        ahead = table.ranking[: table.ranking.index(OWN_RULE)]
        clearly = (
            name for name in ahead if table.difference(name, OWN_RULE).metrics[table.headline].excludes_zero
        )
        return next(clearly, best), OWN_RULE
    # Policies that play alike have a narrow interval, so a clear lead over the runner-up is not enough.
    unbeaten = (
        name for name in rest if not table.difference(best, name).metrics[table.headline].excludes_zero
    )
    return best, next(unbeaten, rest[0])


def _shops_ahead(table: Table, policy: str, baseline: str) -> str:
    ours, theirs = (table.results[name].by_shop.values() for name in (policy, baseline))
    figure = table.headline
    ahead = sum(
        a.figures[figure].mean() > b.figures[figure].mean() for a, b in zip(ours, theirs, strict=True)
    )
    return f"{ahead:,} of {len(ours):,}"


def shop_rows(table: Table, most: int | None = None) -> tuple[Sequence[str], list[Sequence[str]]]:
    """Each policy's figure in each shop, and the difference between the two that lead overall."""
    pairs, figure = [leaders(table)] if len(table.results) > 1 else [], table.headline
    rows: list[Sequence[str]] = [
        (
            shop,
            *(with_half_width(result.metrics[figure]) for result in own.results.values()),
            *(with_half_width(own.difference(*pair).metrics[figure], "+") for pair in pairs),
        )
        for shop, own in itertools.islice(table.by_shop.items(), most)
    ]
    return (f"{figure} by shop", *table.results, *map(" - ".join, pairs)), rows


def run_rows(table: Table) -> tuple[Sequence[str], list[Sequence[str]]] | None:
    rows: list[Sequence[str]] = [
        (name, run.policy, with_half_width(run.metrics[table.headline]))
        for name, result in table.results.items()
        for run in result.runs
    ]
    return (("method", "training run", table.headline), rows) if rows else None


def mean_rows(table: Table) -> tuple[Sequence[str], list[Sequence[str]]]:
    """A column for each policy, so that a terminal holds any number of metrics."""
    results = table.results.values()
    rows: list[Sequence[str]] = [
        (name, *(with_half_width(result.metrics[name]) for result in results)) for name in table.metric_names
    ]
    return ("figure" if table.backtest else "per episode", *table.results), rows


def difference_rows(table: Table) -> tuple[Sequence[str], list[Sequence[str]]]:
    rows: list[Sequence[str]] = []
    for each in table.differences:
        difference = each.metrics[table.headline]
        pair = f"{each.policy} - {each.baseline}"
        rows.append(
            (
                pair,
                _number(difference.mean, difference, "+"),
                interval(difference),
                "unclear" if table.backtest and table.backtest.too_short else _ahead(each, difference),
                *([_shops_ahead(table, each.policy, each.baseline)] if table.has_several_shops else []),
            )
        )
    return (
        "on the same sales" if table.backtest else "on the same seeds",
        table.headline,
        "95% interval",
        "ahead",
        *["shops above 0"] * table.has_several_shops,
    ), rows


def episodes_played(result: Result) -> str:
    if result.backtest:
        return result.backtest.span + (f", {result.episodes:,} times" if result.episodes > 1 else "")
    if result.episodes == 1:
        return f"1 episode, seed {result.seeds[0]}"
    shops = f" in {len(result.by_shop):,} shops" * result.has_several_shops
    return f"{result.episodes:,} episodes{shops}, seeds {result.seeds[0]} to {result.seeds[-1]}"


def with_half_width(figure: Estimate, sign: str = "") -> str:
    """A mean and the half-width of its interval, as in `120 +/- 4`."""
    mean = _number(figure.mean, figure, sign)
    return f"{mean} +/- {_number(_half_width(figure), figure)}" if _half_width(figure) else mean


def interval(figure: Estimate) -> str:
    if figure.low is None or figure.high is None:
        return "unknown"
    return f"{_number(figure.low, figure)} to {_number(figure.high, figure)}"


def _ahead(pair: Difference, difference: Estimate) -> str:
    if difference.excludes_zero:
        return pair.policy if difference.mean > 0 else pair.baseline
    return "neither" if difference.stderr == 0 else "unclear"


def _half_width(figure: Estimate) -> float:
    return 0.0 if figure.high is None else figure.high - figure.mean


def _number(value: float, figure: Estimate, sign: str = "") -> str:
    """Round to the half-width's second digit, within five significant digits and four decimals."""
    if math.isnan(value):
        return "none"
    finest = max(_half_width(figure) / 10, abs(figure.mean) / (1e4 if _half_width(figure) else 1e3))
    decimals = min(4, max(0, -math.floor(math.log10(finest)))) if finest else 0
    return f"{value:{sign}z,.{decimals}f}"
