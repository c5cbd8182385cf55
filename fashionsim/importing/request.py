"""What the user asks of an import, and what they are told about it."""

import codecs
import datetime
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fashionsim.core.errors import InputError, Problems, did_you_mean, quoted
from fashionsim.core.wording import counted, listed
from fashionsim.history import limits
from fashionsim.importing.headings import ROLES
from fashionsim.io.cells import DateOrder

_QUOTED_CELL = re.compile(r"""(?<=: )(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?= is | could )""")
_DATE_OR_FIGURE = re.compile(
    r"'(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|[-$€£]?[\d.,]{1,4}(?:[.,]\d{1,3})?(?:%| ?€)?)'"
)


@dataclass(frozen=True)
class Request:
    """The files and flags of `new --sales` and `update`."""

    sales: Sequence[Path] = ()
    products: Sequence[Path] = ()
    period: str | None = None
    margin: float | None = None
    """The share of the price that is not cost, for products with no cost."""
    lead_time: float | None = None
    order_every: int | None = None
    """The days between orders."""
    counted: datetime.date | None = None
    """The morning of the counts that have no date of their own."""
    columns: Sequence[tuple[str, str]] = ()
    """Pairs of a role and a heading or a column's number."""
    date_order: DateOrder | None = None
    decimal_mark: Literal[".", ","] | None = None
    encoding: str | None = None
    """The code page of the files that are not Unicode."""
    tax_included: bool | None = None
    keep: Sequence[str] = ()
    """The statuses, types, channels and dates whose lines are sales."""
    skip: Sequence[str] = ()
    """The statuses, types and channels whose lines are not sales."""
    unit_sizes: Mapping[str, float] = field(default_factory=dict)
    """For a unit of measure such as a box, the stock units in it."""
    progress: Callable[[str, int, int], None] = lambda file, megabytes_read, megabytes: None

    def __post_init__(self) -> None:
        problems = [
            f"--column: {quoted(role)} is not a role{did_you_mean(role, ROLES)}. The roles are"
            f" {', '.join(ROLES)}"
            for role, _ in self.columns
            if role not in ROLES
        ]
        if self.period not in (None, "day", "week"):
            problems.append(f"--period is day or week, not {quoted(self.period)}")
        if self.margin is not None and not 0 <= self.margin < 1:
            problems.append("--margin is a share of the price, from 0 to under 100%, such as 0.4 or 40%")
        if self.lead_time is not None and not 0 <= self.lead_time <= limits.MAX_LEAD_DAYS:
            problems.append(f"--lead-time is in days, from 0 to {limits.MAX_LEAD_DAYS}")
        if self.order_every is not None and not 1 <= self.order_every <= limits.MAX_ORDER_EVERY:
            problems.append(f"--order-every is in days, from 1 to {limits.MAX_ORDER_EVERY}")
        if not all(0 < size <= limits.MAX_UNITS for size in self.unit_sizes.values()):
            problems.append("--unit takes a number above 0, as in --unit Box=12")
        if self.counted and not limits.FIRST_YEAR <= self.counted.year <= limits.LAST_YEAR:
            problems.append(f"--counted must be from the years {limits.FIRST_YEAR} to {limits.LAST_YEAR}")
        try:
            "a".encode(codecs.lookup(self.encoding or "utf-8").name)
        except (LookupError, ValueError):
            problems.append(f"--encoding: {quoted(self.encoding)} is unknown: try one such as cp1250 or big5")
        if problems:
            raise InputError(*problems)


@dataclass
class Findings:
    """What an import did. Iterating gives the lines to print."""

    read: list[str] = field(default_factory=list)
    totals: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    warning: list[str] = field(default_factory=list)
    wrote: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[str]:
        for kind, lines in vars(self).items():
            for line in dict.fromkeys(lines):
                yield from f"{kind.replace('_', ' ')}: {line}".split("\n")


class RedactedProblems(Problems):
    """A misplaced cell may be a customer's name, so a cell is quoted only if it is a date or a figure."""

    def add(self, *lines: str) -> None:
        super().add(*(_QUOTED_CELL.sub(self._shown, line) for line in lines))

    @staticmethod
    def _shown(cell: re.Match[str]) -> str:
        return cell[0] if _DATE_OR_FIGURE.fullmatch(cell[0]) else "the cell"


def some_products(products: Sequence[str]) -> str:
    """For a message: `5 products ('a', 'b', 'c' and 2 more)`."""
    return f"{counted(len(products), 'product')} ({listed(products, 3)})"
