"""Auditing a real shop's exports, and the page that shows the result."""

import contextlib
import gc
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from fashionsim.audit.exports import FilePath, read_exports
from fashionsim.audit.merchant.import_file import ImportFile, import_file
from fashionsim.audit.merchant.ranking import (
    ADVICE,
    STANDINGS,
    Issue,
    Sales,
    ShopAudit,
    audit_of,
    checked_rules,
)
from fashionsim.audit.merchant.repairs import offer, repairs
from fashionsim.audit.merchant.rules import SHOP_RULES, scan_shop
from fashionsim.audit.records import Store
from fashionsim.audit.rules import SEVERITIES
from fashionsim.core.validation import checked_flag

# -- The audit as a page that reads on a phone, and prints whole.


_FIRST, _SHOWN = 10, 12
_HEADINGS = {"on sale": "On sale", "draft": "Drafts", "archived": "Archived"}
# Long lists fold on a screen alone, and with no script: a closed <details> would not print.
_STYLE = f"""<style>
.audit {{ overflow-wrap: anywhere; }}
.audit .tiles {{ grid-template-columns: repeat(4, 1fr); }}
.audit h3 {{ margin: 0; font-size: 17px; }}
.audit h3 small {{ display: block; }}
.audit section > p {{ margin: 4px 0 8px; }}
.audit small {{ color: var(--muted); font-size: 13px; font-weight: 400; }}
.level {{ padding: 1px 8px; border-radius: 9px; background: #e9ecf3; color: var(--ink); font-size: 12px;
  font-weight: 600; white-space: nowrap; }}
.level.critical {{ background: var(--bad); color: #fff; }}
.level.high {{ background: #fde3df; color: var(--bad); }}
.level.medium {{ background: #fdf0cf; color: #6b4a00; }}
.first {{ margin: 0; padding-left: 26px; }}
.first li, .products > li {{ padding: 7px 0; border-top: 1px solid var(--line); break-inside: avoid; }}
.first li:first-child {{ border: 0; }}
.audit td, .audit th {{ overflow-wrap: normal; }}
.products {{ margin: 0; padding: 0; list-style: none; }}
.products > li {{ display: grid; grid-template-columns: 2fr 3fr; gap: 0 20px; }}
.brief {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(290px, 1fr)); gap: 0 20px; }}
.brief > li {{ display: block; padding: 5px 0; }}
.products b {{ font-weight: 600; }}
.more {{ position: absolute; opacity: 0; }}
.more ~ label {{ display: none; }}
@media screen {{
  .more:not(:checked) ~ ul > li:nth-child(n + {_SHOWN + 1}) {{ display: none; }}
  .more:not(:checked) ~ label {{ display: block; padding: 10px 0 0; color: var(--accent); cursor: pointer; }}
  .more:focus-visible ~ label {{ text-decoration: underline; }}
}}
@media screen and (max-width: 640px) {{
  main {{ padding: 20px 12px 0; }}
  .audit section {{ padding: 14px; }}
  .audit .tiles {{ gap: 6px; }}
  .audit .tile {{ padding: 10px 4px; font-size: 13px; text-align: center; }}
  .audit .tile b {{ font-size: 20px; }}
  .audit td, .audit th {{ padding: 7px 4px; }}
  .products > li {{ display: block; }}
  .products div + div {{ margin-top: 4px; }}
  .brief {{ grid-template-columns: 1fr; }}
  .advice {{ display: none; }}
}}
@media print {{
  body {{ font-size: 12px; }}
  .audit small {{ font-size: 10px; }}
  .audit section {{ padding: 0; border: 0; }}
  .audit h2, .audit h3, .audit section > p {{ break-after: avoid; break-inside: avoid; }}
  .audit a {{ color: inherit; text-decoration: none; }}
  .level {{ print-color-adjust: exact; }}
  .brief {{ grid-template-columns: repeat(3, 1fr); }}
  .brief > li {{ padding: 2px 0; }}
}}
</style>"""


def report_html(audit: ShopAudit, paths: Sequence[FilePath]) -> str:
    """The body of the page, for these exports or this shop's name. Every piece of catalog text is escaped."""
    sources = escape(", ".join(Path(path).name for path in paths))
    size = f"{_many(audit.products, 'product')}, {_many(audit.variants, 'variant')}"
    tiles = "".join(
        f'<div class="tile"><b><span{_alarm(name, count)}>{count:,}</span></b>{name}</div>'
        for name, count in audit.by_severity(STANDINGS[0]).items()
    )
    parts = [
        f'<p class="muted">{sources}: {size}</p>',
        f'<p class="lead">{_verdict(audit)}</p><div class="tiles">{tiles}</div>',
    ]
    several = len(paths) > 1
    groups = {standing: rules for standing in STANDINGS if (rules := audit.by_rule(standing))}
    if audit.issues:
        first = "".join(_first(issue, more, several) for issue, more in audit.first(_FIRST))
        parts.append(f'<section><h2>Fix first</h2><ol class="first">{first}</ol></section>')
        parts.append(f"<section><h2>All issues</h2>{_overview(audit, groups)}</section>")
        if audit.issues[0].file and (further := offer({issue.rule for issue in audit.issues})):
            parts.append(f"<p>fashionsim audit {further}</p>")
    parts += [f'<p class="muted">{escape(note)}.</p>' for note in audit.notes]
    for standing, rules in groups.items():
        parts.append(f"<h2>{_HEADINGS[standing]}</h2>")
        parts += [_section(standing, rule, issues, several) for rule, issues in rules.items()]
    return "\n".join([_STYLE, '<div class="audit">', *parts, "</div>"])


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _alarm(severity: str, count: int) -> str:
    return ' class="bad"' if count and severity in SEVERITIES[:2] else ""


def _verdict(audit: ShopAudit) -> str:
    if not audit.issues:
        return '<span class="good">No issues found.</span>'
    counts = audit.by_severity(STANDINGS[0])
    urgent, total = counts["critical"] + counts["high"], sum(counts.values())
    verdict = f"What is on sale has {_many(total, 'issue') if total else 'no issues'}"
    verdict += f", and <b>{urgent:,}</b> of them can cost a sale today." if urgent else "."
    rest = len(audit.issues) - total
    return verdict + (f" Products that are not on sale have {rest:,}, listed last." if rest else "")


def _level(severity: str) -> str:
    return f'<span class="level {severity}">{severity}</span>'


def _anchor(standing: str, rule: str) -> str:
    return rule if standing == STANDINGS[0] else f"{standing}-{rule}"


def _place(issue: Issue, several_files: bool, more_rows: Sequence[int] = ()) -> str:
    rows = ", ".join(map(str, (issue.row, *more_rows)))
    place = (
        f"{Path(issue.file).name}, " * several_files + f"row{'s' * bool(more_rows)}\N{NO-BREAK SPACE}{rows}"
    )
    return place if issue.row else ""


def _aside(*facts: str) -> str:
    return f" <small>{escape(' · '.join(filter(None, facts)))}</small>" if any(facts) else ""


def _sold(issue: Issue) -> str:
    return f"recent sales {issue.revenue:,.0f}" if issue.revenue else ""


def _sentence(message: str) -> str:
    return escape(f"{message[:1].upper()}{message[1:]}.")


def _first(issue: Issue, more: int, several_files: bool) -> str:
    which = f" ({issue.variant}{f', and {more:,} more' if more else ''})" if issue.variant else ""
    standing = "" if issue.standing == STANDINGS[0] else issue.standing
    return (
        f"<li>{_level(issue.severity)} <b>{escape(issue.title)}</b>{escape(which)}"
        f"{_aside(standing, _place(issue, several_files), _sold(issue))}<br>"
        f'{_sentence(issue.message)} <span class="muted">{escape(issue.action)}</span></li>'
    )


def _overview(audit: ShopAudit, groups: dict[str, dict[str, list[Issue]]]) -> str:
    header = "".join(f'<th class="num">{_HEADINGS[standing]}</th>' for standing in groups)
    rows = []
    for rule in audit.by_rule():
        counts = "".join(
            f'<td class="num"><a href="#{_anchor(standing, rule)}">{len(rules[rule]):,}</a></td>'
            if rule in rules
            else '<td class="num"></td>'
            for standing, rules in groups.items()
        )
        headline, action = map(escape, ADVICE[rule])
        rows.append(
            f"<tr><td>{_level(SHOP_RULES[rule].severity)} {headline}</td>"
            f'<td class="advice muted">{action}</td>{counts}</tr>'
        )
    return (
        f'<table><thead><tr><th>Issue</th><th class="advice">What to do</th>{header}</tr>'
        f"</thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _section(standing: str, rule: str, issues: list[Issue], several_files: bool) -> str:
    products: dict[tuple[str, str], list[Issue]] = {}
    for issue in issues:
        products.setdefault((issue.handle, issue.title), []).append(issue)
    # Where every issue says only what the heading does, the names are enough.
    brief = rule != "bad_handle" and all(issue.message == SHOP_RULES[rule].meaning for issue in issues)
    items = "".join((_named if brief else _detailed)(own, several_files) for own in products.values())
    anchor, (headline, action) = _anchor(standing, rule), ADVICE[rule]
    listing = f'<ul class="products{" brief" * brief}">{items}</ul>'
    if len(products) > _SHOWN:
        listing = (
            f'<input class="more" type="checkbox" id="all-{anchor}">{listing}'
            f'<label for="all-{anchor}">Show all {len(products):,}</label>'
        )
    return (
        f'<section id="{anchor}"><h3>{escape(headline)} {_level(SHOP_RULES[rule].severity)}'
        f"{_aside(_many(len(issues), 'issue'), rule)}</h3><p>{escape(action)}</p>{listing}</section>"
    )


def _named(issues: list[Issue], several_files: bool) -> str:
    first = issues[0]
    parts = ", ".join(issue.variant for issue in issues if issue.variant).replace(", image ", ", ")
    return f"<li><b>{escape(first.title)}</b>{_aside(parts, _place(first, several_files), _sold(first))}</li>"


def _detailed(issues: list[Issue], several_files: bool) -> str:
    alike: dict[str, list[Issue]] = {}
    for issue in issues:
        alike.setdefault(issue.message, []).append(issue)
    lines = ""
    for message, (first, *others) in alike.items():
        variants = ", ".join(each.variant for each in (first, *others) if each.variant)
        fault = escape(f"{variants}: {message}.") if variants else _sentence(message)
        sku = f"SKU {first.sku}" if first.sku and not others and "sku" not in first.rule else ""
        rows = _place(first, several_files, [each.row for each in others])
        lines += f"<div>{fault}{_aside(sku, rows)}</div>"
    about = _aside(first.handle * (first.category != "orders"), _sold(first))
    return f"<li><div><b>{escape(first.title)}</b><br>{about}</div><div>{lines}</div></li>"


# -- Auditing a real shop's exports: its issues, costliest first, and the repairs to import.


EXPORT_RULES = [name for name, rule in SHOP_RULES.items() if rule.category not in ("collections", "orders")]
"""An export has no collections or orders."""


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """Nearly all that is read stays in use, and looking for garbage in it took a third of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Exports:
    """A shop's exports, read and checked once."""

    @uncollected()
    def __init__(
        self, paths: Sequence[FilePath], ignore: Iterable[str] = (), *, include_archived: bool = False
    ) -> None:
        include_archived = checked_flag("include_archived", include_archived)
        rules, self._include_archived = checked_rules(ignore), include_archived
        (products, unchecked), self._rows = read_exports(paths)
        self._store = Store({product.id: product for product in products}, {}, {})
        self._all = [
            finding
            for finding in scan_shop(self._store, include_archived)
            if finding.rule not in unchecked[self._store.products[finding.slot.record].file]
        ]
        self._wanted = [finding for finding in self._all if finding.rule in rules]
        self._notes = []
        for file, lacking in unchecked.items():
            if skipped := {rule: column for rule, column in lacking.items() if rule in rules}:
                self._notes.append(
                    f"{Path(file).name} has no {' column, no '.join(skipped.values())} column, so"
                    f" {', '.join(skipped)} {'was' if len(skipped) == 1 else 'were'} not checked"
                )

    @uncollected()
    def audit(self, sales: Sales | None = None) -> ShopAudit:
        return audit_of(self._store, self._wanted, self._notes, self._include_archived, sales)

    def fix(self, write_text: bool = False) -> ImportFile:
        write_text = checked_flag("write_text", write_text)
        found = repairs(self._store, self._wanted, {each.slot for each in self._all}, write_text)
        return import_file(self._store, self._rows, list(found), self._all)


def audit_exports(
    paths: Sequence[FilePath],
    ignore: Iterable[str] = (),
    *,
    include_archived: bool = False,
    sales: Sales | None = None,
) -> ShopAudit:
    return Exports(paths, ignore, include_archived=include_archived).audit(sales)
