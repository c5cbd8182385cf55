"""The commands for a Shopify catalog: `audit` and `undo`."""

import gc
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fashionsim.cli.options import progress_bar, say, show, show_json, show_table
from fashionsim.cli.shop import (
    Columns,
    DayFirst,
    DecimalComma,
    Encoding,
    Keep,
    MonthFirst,
    Skip,
    TaxIncluded,
    Unit,
    reading_flags,
)
from fashionsim.core.errors import InputError
from fashionsim.io.saving import write_text as save_text
from fashionsim.reports.output import check_outputs, write_csv

if TYPE_CHECKING:
    from fashionsim.audit.merchant.import_file import ImportFile
    from fashionsim.audit.merchant.shop_audit import Sales, ShopAudit

_ISSUES_SHOWN = 5
_JSON_KEYS = ("rule", "category", "severity", "handle", "sku", "row", "value", "message")


def audit(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="A shop's Shopify product exports.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Drop a rule. Repeat it, or use commas.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a worklist of every issue.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every issue as JSON.")] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Read the shop at SHOPIFY_STORE_URL, in place of exports.")
    ] = False,
    include_archived: Annotated[
        bool, typer.Option("--include-archived", help="Check archived products too.")
    ] = False,
    fix: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write the sure repairs, for Shopify's import.")
    ] = None,
    write_text: Annotated[
        bool, typer.Option("--write-text", help="With --fix, also fill in blank alt text and SEO fields.")
    ] = False,
    sales: Annotated[
        list[Path] | None, typer.Option(metavar="FILE...", help="Exports of orders, to rank by revenue.")
    ] = None,
    column: Columns = None,
    day_first: DayFirst = False,
    month_first: MonthFirst = False,
    decimal_comma: DecimalComma = None,
    encoding: Encoding = None,
    tax_included: TaxIncluded = None,
    keep: Keep = None,
    skip: Skip = None,
    unit: Unit = None,
) -> None:
    """Find the faults in a Shopify shop, costliest first, and write the repairs."""
    from fashionsim.audit.merchant.repairs import offer
    from fashionsim.audit.merchant.report import write_report
    from fashionsim.audit.merchant.shop_audit import Exports, Issue, gc_paused
    from fashionsim.audit.text import split_names

    check_outputs(csv, report, fix, inputs=[*(files or ()), *(sales or ())])
    files, sales = _classify_files(files or [], sales or [], live)
    reading = reading_flags(
        column, day_first, month_first, decimal_comma, encoding, tax_included, keep, skip, unit
    )
    mistakes = {
        "give a Shopify product export, or --live": not files and not live,
        "give exports or --live, not both": files and live,
        "--fix needs an export: a live shop is repaired by `fashionsim agent --live`": fix and live,
        "--write-text goes with --fix OUT.csv": write_text and not fix,
        "flags such as --column and --day-first go with --sales": any(reading.values()) and not sales,
    }
    if problems := [problem for problem, made in mistakes.items() if made]:
        raise InputError(*problems)
    ignored = split_names(ignore or ())
    revenue = _revenue(sales, reading) if sales else None
    repairs = None
    if live:
        from fashionsim.audit.live.environment import audit_live

        shop, found = audit_live(ignored, include_archived=include_archived, sales=revenue, progress=say)
        files = [Path(shop)]
    else:
        with gc_paused():
            exports = Exports(files, ignored, include_archived=include_archived)
            found, repairs = exports.audit(revenue), exports.fix(write_text) if fix else None
            gc.freeze()  # All of it is needed until the command ends.

    for note in found.notes:
        say(f"note: {note}")
    if csv:
        write_csv(csv, Issue._fields, found.issues)
        say(f"wrote {csv}")
    if report:
        write_report(found, files, report)
        say(f"wrote {report}")
    if fix and repairs and repairs.text:
        save_text(fix, repairs.text)
    if as_json:
        keys = (*_JSON_KEYS, "file") if len(files) > 1 else _JSON_KEYS
        issues = [dict(zip(keys, issue, strict=False)) for issue in found.issues]
        show_json({"products": found.products, "variants": found.variants, "issues": issues})
    else:
        _summarise(found, several_files=len(files) > 1, listed=bool(csv or report))
        if not (live or fix) and (hint := offer({issue.rule for issue in found.issues})):
            show(hint)
    if fix and repairs:
        _list_repairs(repairs, fix, len(files) > 1, say if as_json else show)


def _classify_files(files: list[Path], sales: list[Path], live: bool) -> tuple[list[Path], list[Path]]:
    """Separate exports from sales. `--sales` takes one file, so further ones arrive among the exports."""
    if not sales:
        return files, sales
    from fashionsim.audit.exports import is_export

    exports = [] if live else [path for path in files if len(files) == 1 or is_export(path)]
    return exports, sales + [path for path in files if path not in exports]


def _revenue(sales: list[Path], reading: dict[str, Any]) -> "Sales":
    from fashionsim.importing.demand import recent_revenue
    from fashionsim.importing.request import Request

    with progress_bar("MB") as progress:
        return recent_revenue(Request(sales, progress=progress, **reading))


def _location(file: str, row: int, several_files: bool) -> str:
    return "" if not row else f", {Path(file).name} row {row}" if several_files else f", row {row}"


def _summarise(found: "ShopAudit", several_files: bool, listed: bool) -> None:
    from fashionsim.audit.merchant.shop_audit import ADVICE, STANDINGS

    counts = ", ".join(f"{count:,} {name}" for name, count in found.by_severity().items() if count)
    show(f"Products: {found.products:,}. Variants: {found.variants:,}. Issues: {counts or 'none'}.")
    if not found.issues:
        return
    groups = {standing: rules for standing in STANDINGS if (rules := found.by_rule(standing))}
    rows = [
        (
            issues[0].severity,
            rule,
            *(f"{len(rules[rule]):,}" if rule in rules else "" for rules in groups.values()),
            ADVICE[rule].headline,
        )
        for rule, issues in found.by_rule().items()
    ]
    show()
    show_table(("severity", "rule", *groups, "what is wrong"), rows, "<<" + ">" * len(groups))
    show("\nFix first:")
    first = found.first(_ISSUES_SHOWN)
    for number, (issue, more) in enumerate(first, 1):
        which = f" ({issue.variant}{f', and {more:,} more' if more else ''})" if issue.variant else ""
        about = _location(issue.file, issue.row, several_files)
        about += f", {issue.standing}" * (issue.standing != STANDINGS[0])
        about += f", recent sales {issue.revenue:,.0f}" if issue.revenue else ""
        show(f"  {number}. {' '.join(f'{issue.title}{which}{about}: {issue.message}.'.split())}")
        show(f"     {issue.action}")
    if len(found.issues) > len(first) and not listed:
        show("--csv FILE, --report FILE.html or --json lists them all.")


def _list_repairs(
    repairs: "ImportFile", path: Path, several_files: bool, write: Callable[[str], None]
) -> None:
    from fashionsim.audit.text import before_and_after

    write("\nChanged cells:" if repairs.text else "")
    for each in repairs.repairs:
        name = f"{each.product.title} ({each.variant})" if each.variant else each.product.title
        place = _location(each.product.file, each.row, several_files)
        write(
            f"  {' '.join(name.split())}{place}, {each.column}: {before_and_after(each.before, each.after)}"
        )
    for note in repairs.notes:
        say(f"note: {note}")
    if not repairs.text:
        stale = " The file that is there is an older one." * path.exists()
        write(f"Nothing has one right repair, so {path} was not written.{stale}")
        return
    products = len({each.product.id for each in repairs.repairs})
    write(f"Wrote {path}. Cells changed: {len(repairs.repairs):,}. Products: {products:,}.")
    write('Import it as it is, with "Overwrite products with matching handles" ticked.')


def undo(
    journal: Annotated[Path, typer.Argument(metavar="JOURNAL", help="Written by `agent --live --apply`.")],
) -> None:
    """Put back what an agent changed in a live shop, unless someone has changed it since."""
    from fashionsim.audit.live import edits

    counts = Counter[str]()
    for each in edits.undo(journal):
        counts[each.result] += 1
        show(" ".join(str(each).splitlines()))
    show(f"Edits: {', '.join(f'{count:,} {result}' for result, count in counts.items()) or 'none'}.")
