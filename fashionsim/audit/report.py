"""Auditing a real shop's exports: its issues, costliest first, as a worklist or a page."""

import html
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fashionsim.audit.exports import FilePath, load_exports
from fashionsim.audit.records import Product, Store
from fashionsim.audit.rules import RULES, SEVERITIES, Finding, scan
from fashionsim.errors import InputError, did_you_mean

EXPORT_RULES = [
    name for name, rule in RULES.items() if rule.category in ("listing", "seo", "pricing", "inventory")
]
"""An export has no collections or orders, and each shop requires its own metafields."""
MAX_VALUE_CHARS = 200
MAX_PAGE_ROWS = 500
_HEADINGS = ("Row", "Handle", "SKU", "Value", "Problem")


class Issue(NamedTuple):
    rule: str
    category: str
    severity: str
    handle: str
    sku: str
    row: int
    value: str | float
    message: str
    file: str


class ShopAudit(NamedTuple):
    products: int
    variants: int
    issues: list[Issue]
    notes: list[str]
    """What could not be checked, for want of a column."""

    def by_rule(self) -> dict[str, list[Issue]]:
        return {rule: list(group) for rule, group in itertools.groupby(self.issues, lambda each: each.rule)}

    def by_severity(self) -> dict[str, int]:
        return {name: sum(issue.severity == name for issue in self.issues) for name in SEVERITIES}


def audit_exports(paths: Sequence[FilePath], ignore: Iterable[str] = ()) -> ShopAudit:
    ignored = dict.fromkeys(ignore)
    if unknown := [name for name in ignored if name not in RULES]:
        raise InputError(
            *(f"there is no rule {name!r}{did_you_mean(name, EXPORT_RULES)}" for name in unknown),
            f"the rules are {', '.join(EXPORT_RULES)}",
        )
    catalog = load_exports(paths)
    products = {product.id: product for product in catalog.products}
    ranks = {name: rank for rank, name in enumerate(EXPORT_RULES) if name not in ignored}
    files = {name: rank for rank, name in enumerate(catalog.unchecked)}
    issues = [
        _issue(finding, product)
        for finding in scan(Store(products, {}, {})).values()
        if finding.rule in ranks
        and finding.rule not in catalog.unchecked[(product := products[finding.slot.record]).file]
    ]
    issues.sort(key=lambda issue: (ranks[issue.rule], files[issue.file], issue.row))
    notes = [
        f"{Path(file).name} has no {column} column, so {rule} was not checked"
        for file, unchecked in catalog.unchecked.items()
        for rule, column in unchecked.items()
        if rule in ranks
    ]
    return ShopAudit(len(products), sum(len(each.variants) for each in products.values()), issues, notes)


def _issue(finding: Finding, product: Product) -> Issue:
    part, rule = finding.slot.part, RULES[finding.rule]
    sku, row = "", product.row
    if finding.slot.field == "alt_text":
        row = next(image.row for image in product.images if image.id == part)
    elif part:
        sku, row = next((variant.sku, variant.row) for variant in product.variants if variant.id == part)
    value = _cell(finding.value)
    return Issue(
        finding.rule,
        rule.category,
        rule.severity,
        product.handle,
        sku,
        row,
        value,
        finding.message,
        product.file,
    )


def _cell(value: object) -> str | float:
    if isinstance(value, tuple):  # The one stock level, or an empty list of tags or images.
        value = value[0] if value else ""
    if isinstance(value, int | float):
        return value
    text = str(value)
    return text if len(text) <= MAX_VALUE_CHARS else f"{text[:MAX_VALUE_CHARS]}…"


def report_html(audit: ShopAudit, paths: Sequence[FilePath]) -> str:
    """The body of the page. Every piece of catalog text is escaped."""
    figures = {"products": audit.products, "variants": audit.variants, **audit.by_severity()}
    tiles = "".join(
        f'<div class="tile"><b><span{_alarm(label, count)}>{count:,}</span></b>{label}</div>'
        for label, count in figures.items()
    )
    parts = [
        f'<p class="muted">{html.escape(", ".join(Path(path).name for path in paths))}</p>',
        f'<div class="tiles" style="grid-template-columns:repeat(auto-fit,minmax(120px,1fr))">{tiles}</div>',
    ]
    groups = audit.by_rule()
    summary = [
        f"<tr><td{_alarm(RULES[rule].severity, 1)}>{RULES[rule].severity}</td>"
        f'<td><a href="#{rule}">{rule}</a></td><td>{html.escape(RULES[rule].meaning)}</td>'
        f'<td class="num">{len(issues):,}</td></tr>'
        for rule, issues in groups.items()
    ]
    header = '<th>Severity</th><th>Rule</th><th>Meaning</th><th class="num">Issues</th>'
    overview = _table(header, summary) if summary else '<p class="good">No issues found.</p>'
    notes = "".join(f'<p class="muted">{html.escape(note)}.</p>' for note in audit.notes)
    parts.append(f"<section><h2>What to fix first</h2>{overview}{notes}</section>")
    parts += [_section(rule, issues, several_files=len(paths) > 1) for rule, issues in groups.items()]
    return "\n".join(parts)


def _alarm(severity: str, count: int) -> str:
    return ' class="bad"' if count and severity in SEVERITIES[:2] else ""


def _table(header: str, rows: list[str]) -> str:
    return f"<table><thead><tr>{header}</tr></thead><tbody>{''.join(rows)}</tbody></table>"


def _section(rule: str, issues: list[Issue], several_files: bool) -> str:
    listed = []
    for issue in issues[:MAX_PAGE_ROWS]:
        place = f"{Path(issue.file).name}: {issue.row}" if several_files else issue.row
        value = f"{issue.value:.2f}" if isinstance(issue.value, float) else issue.value
        cells = (place, issue.handle, issue.sku, value, issue.message)
        listed.append({name: html.escape(str(cell)) for name, cell in zip(_HEADINGS, cells, strict=True)})
    filled = [name for name in _HEADINGS if any(row[name] for row in listed)]
    rows = [f"<tr>{''.join(f'<td>{row[name]}</td>' for name in filled)}</tr>" for row in listed]
    table = _table("".join(f"<th>{name}</th>" for name in filled), rows)
    if unlisted := len(issues) - len(rows):
        table += f'<p class="muted">And {unlisted:,} more, all in the worklist that --csv writes.</p>'
    opened = " open" if len(issues) <= 10 or RULES[rule].severity == "critical" else ""
    heading = f'<b>{rule}</b> <span class="muted">{RULES[rule].severity}, {len(issues):,}</span>'
    return f'<section id="{rule}"><details{opened}><summary>{heading}</summary>{table}</details></section>'
