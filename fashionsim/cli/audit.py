from pathlib import Path
from typing import Annotated

import typer

from fashionsim.cli.console import say, show, show_json, show_table
from fashionsim.reports import check_outputs, write_csv, write_page

_FIRST = 5


def audit(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="A shop's Shopify product exports.")],
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Drop a rule. Repeat it, or use commas.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a worklist of every issue.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every issue as JSON.")] = False,
) -> None:
    """Find the faults in Shopify product exports, costliest first."""
    from fashionsim.audit.report import Issue, audit_exports, report_html
    from fashionsim.audit.rules import RULES

    check_outputs(csv, report, inputs=files)
    found = audit_exports(files, [name.strip() for names in ignore or () for name in names.split(",")])
    for note in found.notes:
        say(f"note: {note}")
    if csv:
        write_csv(csv, Issue._fields, found.issues)
        say(f"wrote {csv}")
    if report:
        write_page(report, "Shopify store audit", report_html(found, files))
        say(f"wrote {report}")
    if as_json:
        fields = [field for field in Issue._fields if field != "file" or len(files) > 1]
        issues = [dict(zip(fields, issue, strict=False)) for issue in found.issues]
        show_json({"products": found.products, "variants": found.variants, "issues": issues})
        return

    counts = ", ".join(f"{count:,} {name}" for name, count in found.by_severity().items() if count)
    show(f"Products: {found.products:,}. Variants: {found.variants:,}. Issues: {counts or 'none'}.")
    if not found.issues:
        return
    show()
    rows = [
        (RULES[rule].severity, rule, f"{len(issues):,}", RULES[rule].meaning)
        for rule, issues in found.by_rule().items()
    ]
    show_table(("severity", "rule", "issues", "meaning"), rows, "<<>")
    show("\nFix first:")
    for issue in found.issues[:_FIRST]:
        line = f"{issue.file}, row {issue.row}, {issue.handle}: {issue.message}"
        show(f"  {' '.join(line.split())}")
    if len(found.issues) > _FIRST and not (csv or report):
        show("--csv FILE, --report FILE.html or --json lists them all.")
