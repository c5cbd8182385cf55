"""What the commands share: their common arguments, and how they print.

Results go to stdout, and messages and progress to stderr. Nothing here reads markup, and control characters
are shown escaped, so that users' text stays text.
"""

import contextlib
import glob
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fashionsim.core.errors import InputError
from fashionsim.policies.lookup import is_policy_file
from fashionsim.reports.output import text_table

if TYPE_CHECKING:
    from fashionsim.evaluation.compare import Comparison


MISTAKE, INTERRUPTED = 2, 130
"""Exit statuses."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BAR_WIDTH = 24
_SECONDS_BETWEEN_DRAWS, _SECONDS_BETWEEN_LINES = 0.1, 2.0


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def show(text: str = "") -> None:
    """Print a result to stdout."""
    print(printable(text))


def say(text: str) -> None:
    """Print a message to stderr."""
    print(printable(text), file=sys.stderr, flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str = "") -> None:
    show(text_table(header, rows, align))


@contextlib.contextmanager
def progress_bar(unit: str | None = "episodes") -> Iterator[Callable[[str, int, int], None]]:
    """Yield `report(label, done, total)`, which draws a bar in a terminal and occasional lines in a log.

    With no unit, it shows a percentage.
    """
    live = sys.stderr.isatty()
    pause = _SECONDS_BETWEEN_DRAWS if live else _SECONDS_BETWEEN_LINES
    last, open_line = -pause, False

    def report(label: str, done: int, total: int) -> None:
        nonlocal last, open_line
        if done < total and time.monotonic() - last < pause:
            return
        last, open_line = time.monotonic(), live and done < total
        count = f"{done:,}/{total:,} {unit}" if unit else f"{100 * done // total}% done"
        if live:
            bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, ".")
            sys.stderr.write(f"\r{printable(label)[-28:]} [{bar}] {count}" + ("" if open_line else "\n"))
            sys.stderr.flush()
        else:
            say(f"{label}: {count}")

    try:
        yield report
    finally:
        if open_line:
            say("")


Task = Annotated[str, typer.Argument(help="A bundled task's name, or the path of your own.")]
Tasks = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[TASK]...",
        help="Bundled names, paths, varied shops such as fashion~3, or sets such as fashion~0..31."
        "  [default: kirana]",
    ),
]
Episodes = Annotated[
    int | None,
    typer.Option(metavar="N", help="Left out, as many as the task and policy play in a short while."),
]
Seed = Annotated[
    int | None, typer.Option(metavar="S", help="Episode k plays seed S + k.  [default: 1000000000]")
]
Threads = Annotated[int | None, typer.Option(metavar="T", min=1, help="Left out, every usable core.")]
Reward = Annotated[
    str | None, typer.Option(metavar="NAME", help="What `return` sums, such as profit. Left out, the task's.")
]
Split = Annotated[
    str | None,
    typer.Option(
        metavar="test|validation|train",
        help="For a history: its held-out dates, the validation dates of `train`, or earlier episodes."
        "  [default: test]",
    ),
]
Catalog = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A Shopify export for an audit task; may repeat.")
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Play on a running Ray cluster.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def split_policies(lists: Iterable[str]) -> list[str]:
    """Split each `A,B` into names, and expand `~`, which no shell does after a comma.

    The name of an existing policy file is kept whole, even if it has a comma.
    """
    names: list[str] = []
    for given in lists:
        whole = is_policy_file(given) and os.path.isfile(given)  # noqa: PTH113 (Path raises on a long name)
        names += [given] if whole else filter(None, map(str.strip, given.split(",")))
    return [os.path.expanduser(name) if is_policy_file(name) else name for name in names]  # noqa: PTH111


def policy_files(*policies: str | None) -> list[str]:
    """The policies that are files, which no output may overwrite."""
    return [policy for policy in policies if policy and is_policy_file(policy)]


def split_group(group: str) -> tuple[str, list[str]]:
    """Split `NAME=A,B` into a name and its runs, and expand patterns, which no shell does after `=`."""
    name, _, listed = group.partition("=")
    if not name.strip() or not listed.strip():
        raise InputError(f"--group takes NAME=A,B,C, such as mine=run*.json, not {group!r}")
    runs = []
    for run in split_policies([listed]):
        is_pattern = is_policy_file(run) and glob.escape(run) != run and not os.path.exists(run)  # noqa: PTH110
        found = sorted(glob.glob(run)) if is_pattern else [run]  # noqa: PTH207 (Path.glob takes no absolute pattern)
        if not found:
            raise InputError(f"--group {name}: no file matches {run}")
        runs += found
    return name.strip(), runs


def one_or_all(tasks: list[str] | None) -> str | list[str]:
    return (tasks[0] if len(tasks) == 1 else tasks) if tasks else "kirana"


def play(task: str | list[str], policies: Iterable[str] | None, **options: Any) -> "Comparison":
    """`compare` with progress, and without the flags that were left out."""
    from fashionsim.evaluation.compare import compare

    given = {name: value for name, value in options.items() if value is not None}
    # What a user's policy prints must not land in the JSON.
    with progress_bar() as progress, contextlib.redirect_stdout(sys.stderr):
        return compare(task, policies, progress=progress, **given)
