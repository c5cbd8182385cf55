import shlex
from pathlib import Path
from typing import Annotated

import typer

from fashionsim.cli.console import say, show
from fashionsim.errors import InputError


def new(
    task: Annotated[str | None, typer.Argument(help="The task to copy. Leave it out with --from.")] = None,
    path: Annotated[str | None, typer.Argument(help="A new folder for a store, or else a new file.")] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Build a .toml task from a product list.")
    ] = None,
) -> None:
    """Copy a task to edit, or build one from a spreadsheet."""
    given = [each for each in (task, path) if each]
    if source is None and len(given) == 2:
        from fashionsim.tasks import copy_task

        copy_task(*given)
    elif source is not None and len(given) == 1:
        from fashionsim.multichannel.spreadsheet import task_from_spreadsheet

        for assumption in task_from_spreadsheet(source, Path(given[0])):
            show(f"assumed: {assumption}")
    else:
        raise InputError("give `fashionsim new TASK PATH`, or `fashionsim new --from products.csv shop.toml`")
    show(f"Wrote {given[-1]}")
    # A bundled name wins over a path spelled alike.
    from fashionsim.tasks import BUNDLED

    made = shlex.quote(f"./{given[-1]}" if given[-1] in BUNDLED else given[-1])
    say(f"Edit it, then try `fashionsim check {made}` and `fashionsim compare {made}`.")
