"""The commands for buying: `advise` and `receive`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from fashionsim.cli import options
from fashionsim.cli.options import say, show, show_json
from fashionsim.core.errors import InputError
from fashionsim.core.wording import counted, listed
from fashionsim.reports.output import check_outputs

Shop = Annotated[str, typer.Argument(help="A shop's folder, as `fashionsim new --sales` writes it.")]


def advise(
    shop: Shop,
    file: Annotated[
        str | None,
        typer.Argument(help="After --place: an order that you edited, with products and quantities."),
    ] = None,
    policy: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="A built-in policy such as heuristic or cover:14, a policy file (.json) or module:function.",
        ),
    ] = "learned",
    budget: Annotated[
        float | None, typer.Option(metavar="MONEY", help="The most that the order may cost.")
    ] = None,
    place: Annotated[
        bool, typer.Option("--place", help="Record the order, or the FILE that follows, in orders.csv.")
    ] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the order as a spreadsheet.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page from which to send each order.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Say what to order today and what to mark down, from a shop's sales and its newest stock counts."""
    from fashionsim.core.tasks import files_of
    from fashionsim.ordering import advise as advice
    from fashionsim.ordering import purchases
    from fashionsim.ordering.report import advice_text, headline, write_order_csv, write_order_page

    if file is not None and not place:
        raise InputError(f"advise takes one shop. To record an edited order, give --place {file}")
    if file is not None and Path(shop).is_file():  # as in `advise --place order.csv my_shop`
        shop, file = file, shop
    edited, files = Path(file) if file is not None else None, files_of(shop)
    books = [path.with_name(f"orders{suffix}") for path in files[:1] for suffix in (".csv", ".xlsx")]
    check_outputs(
        csv, report, inputs=[shop, *files, *books, *filter(None, [edited]), *options.policy_files(policy)]
    )
    # What a user's policy prints must not land in the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        given = (
            purchases.place(shop, policy, budget, edited) if place else advice.advise(shop, policy, budget)
        )
    if as_json:
        if all(line.quantity is None for line in given.lines):
            say(headline(given))
        show_json(given.to_json())
    else:
        show(advice_text(given))
    if given.numbers:
        say(f"Recorded {', '.join(given.numbers.values())}. When one comes, run `fashionsim receive`.")
    if given.transfer_number:
        say(f"Recorded the moves between locations as {given.transfer_number}. They count as made today.")
    for path, write in ((csv, write_order_csv), (report, write_order_page)):
        if path is not None:
            write(given, path)
            say(f"Wrote {path}")


def receive(
    shop: Shop,
    order: Annotated[str, typer.Argument(help="A purchase order's number, such as PO-3.")],
    file: Annotated[
        Path | None, typer.Argument(help="The products and quantities that came, if not all of them did.")
    ] = None,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Strike off the rest: all that is open, if there is no FILE.")
    ] = False,
    already_counted: Annotated[
        bool, typer.Option("--already-counted", help="It came before the newest count, so do not add it.")
    ] = False,
) -> None:
    """Record the delivery of a purchase order, whole or in part. It adds to the newest stock count."""
    from fashionsim.ordering import purchases

    receipt = purchases.receive(shop, order, file, cancel=cancel, is_counted=already_counted)
    added = "which the newest count includes" if already_counted else "added to the newest count"
    parts = (
        (receipt.received, f"received, {added}"),
        (receipt.cancelled, "cancelled"),
        (receipt.open, "still to come"),
    )
    told = "; ".join(f"{counted(round(units, 6), 'unit')} {words}" for units, words in parts if units)
    show(f"{receipt.order}: {told}.{'' if receipt.open else ' It is closed.'}")
    if receipt.uncounted:
        say(f"There is no count to add to for {listed(receipt.uncounted, 5)}: enter one in stock.csv.")
