"""The commands for tasks and shops: `tasks`, `new`, `update` and `check`."""

import contextlib
import datetime
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fashionsim.cli.options import progress_bar, say, show, show_json, show_table
from fashionsim.core import wording
from fashionsim.core.errors import InputError
from fashionsim.importing.headings import ROLES

if TYPE_CHECKING:
    from fashionsim.importing.request import Request


Sales = Annotated[list[Path] | None, typer.Option(metavar="FILE...", help="Exports of orders or sales.")]
Products = Annotated[
    list[Path] | None, typer.Option(metavar="FILE...", help="Exports of products, costs or stock.")
]
Period = Annotated[str | None, typer.Option(metavar="day|week", help="The step in which sales are replayed.")]
Margin = Annotated[
    str | None, typer.Option(metavar="SHARE", help="For products with no cost, such as 0.4 or 40%.")
]
LeadTime = Annotated[float | None, typer.Option(metavar="DAYS", help="From an order to its delivery.")]
OrderEvery = Annotated[int | None, typer.Option(metavar="DAYS", help="Between your orders.")]
Counted = Annotated[
    str | None, typer.Option(metavar="DATE", help="The morning of undated counts: today, or YYYY-MM-DD.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=HEADING", help=f"A column, by heading or number. Roles: {', '.join(ROLES)}."),
]
DayFirst = Annotated[bool, typer.Option("--day-first", help="03/04/2024 is the 3rd of April.")]
MonthFirst = Annotated[bool, typer.Option("--month-first", help="03/04/2024 is the 4th of March.")]
DecimalComma = Annotated[
    bool | None, typer.Option("--decimal-comma/--decimal-point", help="Whether 46.000 is 46 thousand or 46.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of files that are not Unicode, such as cp1250.")
]
TaxIncluded = Annotated[
    bool | None, typer.Option("--tax-included/--tax-added", help="Whether prices include the file's tax.")
]
Keep = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="A status, type, channel or date that is a sale.")
]
Skip = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="A status, type or channel that is not a sale.")
]
Unit = Annotated[
    list[str] | None, typer.Option(metavar="NAME=N", help="The size of a unit of measure, such as Box=12.")
]


def update(
    paths: Annotated[list[str], typer.Argument(metavar="SHOP", help="A shop's folder.")],
    sales: Sales = None,
    products: Products = None,
    period: Period = None,
    margin: Margin = None,
    lead_time: LeadTime = None,
    order_every: OrderEvery = None,
    counted: Counted = None,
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
    """Add newer sales and counts to a shop's folder, keeping your edits."""
    from fashionsim.importing.update import update_shop

    if not (sales or products or period or margin or order_every) and lead_time is None:
        raise InputError("give newer exports: `fashionsim update SHOP --sales FILE --products FILE`")
    reading = reading_flags(
        column, day_first, month_first, decimal_comma, encoding, tax_included, keep, skip, unit
    )
    flags = (sales, products, period, margin, lead_time, order_every, counted)
    with _import_request(paths, *flags, reading) as (folder, request):
        findings = update_shop(folder, request)
    for line in findings:
        show(line)
    show(f"Updated {folder}" if findings.wrote else f"Nothing changed in {folder}")


@contextlib.contextmanager
def _import_request(
    paths: list[str],
    sales: list[Path] | None,
    products: list[Path] | None,
    period: str | None,
    margin: str | None,
    lead_time: float | None,
    order_every: int | None,
    counted: str | None,
    reading: dict[str, Any],
) -> Iterator[tuple[Path, "Request"]]:
    """The folder and the request. `paths` has the folder, first or last, and a flag's further files."""
    from fashionsim.importing.exports import sort_exports
    from fashionsim.importing.request import Request

    places = [Path(path) for path in paths]
    if not places or (places[-1].is_file() and places[0].is_file()):
        raise InputError("name the shop's folder too, as in `--sales orders.csv my_shop`")
    folder = places.pop(0 if places[0].is_dir() or places[-1].is_file() else -1)
    with progress_bar("MB") as progress:
        request = Request(
            *sort_exports(sales or [], products or [], places),
            period=period,
            margin=None if margin is None else _share(margin),
            lead_time=lead_time,
            order_every=order_every,
            counted=None if counted is None else _date(counted),
            progress=progress,
            **reading,
        )
        yield folder, request


def reading_flags(
    columns: list[str] | None,
    day_first: bool,
    month_first: bool,
    decimal_comma: bool | None,
    encoding: str | None,
    tax_included: bool | None,
    keep: list[str] | None,
    skip: list[str] | None,
    units: list[str] | None,
) -> dict[str, Any]:
    """The fields of a request that say how to read its files."""
    if day_first and month_first:
        raise InputError("give --day-first or --month-first, not both")
    if wrong := [each for each in columns or () if not each.partition("=")[2].strip()]:
        raise InputError(
            *(f"--column {each}: write it as ROLE=HEADING, such as date=Sold or date=1" for each in wrong)
        )
    try:
        sizes = {name: float(size) for name, _, size in (each.rpartition("=") for each in units or ())}
    except ValueError:
        raise InputError("--unit: write it as NAME=N, such as Box=12") from None
    pairs = (each.partition("=") for each in columns or ())
    return {
        "columns": [(role.strip().lower().replace("-", "_"), heading.strip()) for role, _, heading in pairs],
        "date_order": "day" if day_first else "month" if month_first else None,
        "decimal_mark": None if decimal_comma is None else "," if decimal_comma else ".",
        "encoding": encoding,
        "tax_included": tax_included,
        "keep": keep or [],
        "skip": skip or [],
        "unit_sizes": sizes,
    }


def _date(text: str) -> datetime.date:
    try:
        return (
            datetime.date.today()
            if text.strip().lower() == "today"
            else datetime.date.fromisoformat(text.strip())
        )
    except ValueError:
        raise InputError(f"--counted is today, or a date written as YYYY-MM-DD, not {text!r}") from None


def _share(text: str) -> float:
    """A share such as 0.4 or 40%. A number above 1 can only be a percentage."""
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        raise InputError(f"--margin is a share of the price, such as 0.4 or 40%, not {text!r}") from None
    return number / 100 if "%" in text or number > 1 else number


def new(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TASK] PATH",
            help="The task to copy, such as fashion or the varied fashion~3, unless a file is given;"
            " then a new folder or file.",
        ),
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Build a .toml task from a product list.")
    ] = None,
    sales: Sales = None,
    products: Products = None,
    period: Period = None,
    margin: Margin = None,
    lead_time: LeadTime = None,
    order_every: OrderEvery = None,
    counted: Counted = None,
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
    """Copy a task to edit, or build one from your shop's exports or a spreadsheet."""
    given = [each for each in paths or () if each]
    reading = reading_flags(
        column, day_first, month_first, decimal_comma, encoding, tax_included, keep, skip, unit
    )
    flags = (sales, products, period, margin, lead_time, order_every, counted)
    if sales and source is None:
        from fashionsim.importing.create import create_shop

        with _import_request(given, *flags, reading) as (folder, request):
            findings = create_shop(folder, request)
        for line in findings:
            show(line)
        given = [str(folder)]
    elif any(flags) or lead_time is not None or (source is None and any(reading.values())):
        raise InputError(
            "those flags go with `fashionsim new --sales orders.csv my_shop`, and not with --from"
        )
    elif source is None and len(given) == 2:
        from fashionsim.core.tasks import copy_task

        copy_task(*given)
    elif source is not None and len(given) == 1:
        from fashionsim.importing.request import Request
        from fashionsim.importing.retailer import task_from_spreadsheet

        for assumption in task_from_spreadsheet(source, Path(given[0]), Request(**reading)):
            show(f"assumed: {assumption}")
    else:
        raise InputError(
            "give `fashionsim new TASK PATH`, `fashionsim new --sales orders.csv my_shop`, or"
            " `fashionsim new --from products.csv shop.toml`"
        )
    show(f"Wrote {given[-1]}")
    # A bare name that is also a bundled task's would be refused.
    from fashionsim.core.tasks import BUNDLED

    made = shlex.quote(f"./{given[-1]}" if given[-1] in BUNDLED else given[-1])
    say(f"Edit it, then try `fashionsim check {made}` and `fashionsim compare {made}`.")


def check(
    path: Annotated[str, typer.Argument(help="A shop's folder, a .toml task or a Shopify export.")],
) -> None:
    """Load a task, and list what is wrong or doubtful in it."""
    from fashionsim.core import tasks

    for task in tasks.members(path):
        warnings, info = tasks.check(task), tasks.describe(task, **tasks.held_out(task))
        for warning in warnings:
            say(f"warning: {warning}")
        doubts = f", with {wording.counted(len(warnings), 'warning')}" if warnings else ""
        name = path if task is path else info.name
        show(f"{name} is a valid {info.environment} task of {info.max_steps} steps{doubts}.")


def tasks(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the bundled tasks and their built-in policies."""
    from fashionsim.core.tasks import list_tasks

    found = list_tasks()
    if as_json:
        show_json([task.model_dump(mode="json") for task in found])
        return
    rows = [
        (task.name, task.environment, task.version, str(task.max_steps), task.description) for task in found
    ]
    show_table(("task", "environment", "version", "steps", "description"), rows, "<<<>")
    by_policies: dict[tuple[str, ...], list[str]] = {}
    for task in found:
        by_policies.setdefault(task.policies, []).append(task.name)
    print()
    show_table(
        ("policies", "for"), [(", ".join(key), ", ".join(names)) for key, names in by_policies.items()]
    )
