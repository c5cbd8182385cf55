"""The context of the audit's HTML report: its issues, grouped by standing, rule and product."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fashionsim.audit.merchant.repairs import offer
from fashionsim.audit.merchant.rules import SHOP_RULES
from fashionsim.audit.merchant.shop_audit import (
    ADVICE,
    STANDINGS,
    Issue,
    ShopAudit,
)
from fashionsim.io import saving
from fashionsim.io.saving import FilePath
from fashionsim.reports.pages import render_page

_FIX_FIRST = 10
"""How many issues the report lists first."""


class _Rule(NamedTuple):
    severity: str
    headline: str
    action: str


class _TopIssue(NamedTuple):
    issue: Issue
    more: int
    """How many more issues of the same rule the product has."""
    sentence: str
    facts: Sequence[str]


class _Product(NamedTuple):
    title: str
    facts: Sequence[str]
    faults: Sequence[tuple[str, Sequence[str]]] = ()
    """A sentence for each distinct message, with its own facts."""


class _ProductList(NamedTuple):
    """The products of one standing that break one rule."""

    anchor: str
    issues: int
    brief: bool
    products: Sequence[_Product]


def write_report(audit: ShopAudit, paths: Sequence[FilePath], path: FilePath) -> None:
    saving.write_text(path, report_html(audit, paths))


def report_html(audit: ShopAudit, paths: Sequence[FilePath]) -> str:
    """The whole page. `paths` holds the exports, or the name of a live shop."""
    several_files = len(paths) > 1
    groups = {
        standing: {
            rule: _product_list(standing, rule, issues, several_files) for rule, issues in rules.items()
        }
        for standing in STANDINGS
        if (rules := audit.by_rule(standing))
    }
    from_exports = audit.issues and audit.issues[0].file
    return render_page(
        "audit.html",
        audit=audit,
        sources=[Path(path).name for path in paths],
        severities=audit.by_severity(STANDINGS[0]),
        first=[_top_issue(issue, more, several_files) for issue, more in audit.first(_FIX_FIRST)],
        rules={rule: _Rule(SHOP_RULES[rule].severity, *ADVICE[rule]) for rule in audit.by_rule()},
        groups=groups,
        repair_offer=from_exports and offer({issue.rule for issue in audit.issues}),
    )


def _top_issue(issue: Issue, more: int, several_files: bool) -> _TopIssue:
    standing = "" if issue.standing == STANDINGS[0] else issue.standing
    facts = (standing, _location(issue, several_files), _recent_sales(issue))
    return _TopIssue(issue, more, _sentence(issue.message), facts)


def _product_list(standing: str, rule: str, issues: list[Issue], several_files: bool) -> _ProductList:
    by_product: dict[tuple[str, str], list[Issue]] = {}
    for issue in issues:
        by_product.setdefault((issue.handle, issue.title), []).append(issue)
    # Where every issue says only what the heading does, the products' names are enough.
    brief = rule != "bad_handle" and all(issue.message == SHOP_RULES[rule].meaning for issue in issues)
    describe = _brief_product if brief else _detailed_product
    anchor = rule if standing == STANDINGS[0] else f"{standing}-{rule}"
    return _ProductList(
        anchor, len(issues), brief, [describe(own, several_files) for own in by_product.values()]
    )


def _brief_product(issues: list[Issue], several_files: bool) -> _Product:
    first = issues[0]
    variants = ", ".join(issue.variant for issue in issues if issue.variant).replace(", image ", ", ")
    return _Product(first.title, (variants, _location(first, several_files), _recent_sales(first)))


def _detailed_product(issues: list[Issue], several_files: bool) -> _Product:
    by_message: dict[str, list[Issue]] = {}
    for issue in issues:
        by_message.setdefault(issue.message, []).append(issue)
    faults = []
    for message, (first, *others) in by_message.items():
        variants = ", ".join(each.variant for each in (first, *others) if each.variant)
        sku = f"SKU {first.sku}" if first.sku and not others and "sku" not in first.rule else ""
        rows = _location(first, several_files, [each.row for each in others])
        faults.append((f"{variants}: {message}." if variants else _sentence(message), (sku, rows)))
    handle = "" if first.category == "orders" else first.handle
    return _Product(first.title, (handle, _recent_sales(first)), faults)


def _location(issue: Issue, several_files: bool, more_rows: Sequence[int] = ()) -> str:
    """The file and rows of an issue. An issue of a live shop has none."""
    if not issue.row:
        return ""
    file = f"{Path(issue.file).name}, " if several_files else ""
    rows = ", ".join(map(str, (issue.row, *more_rows)))
    return f"{file}{'rows' if more_rows else 'row'}\N{NO-BREAK SPACE}{rows}"


def _recent_sales(issue: Issue) -> str:
    return f"recent sales {issue.revenue:,.0f}" if issue.revenue else ""


def _sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:]}."
