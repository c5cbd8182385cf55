"""What the user asks of an import, and what they are told of it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fashionsim.core.errors import InputError, Problems, did_you_mean, quoted
from fashionsim.history import limits
from fashionsim.io.cells import DateOrder

SALES_ROLES = ("date", "product", "units", "price", "amount", "name", "order")
CATALOG_ROLES = ("sku", "cost", "stock")


@dataclass(frozen=True)
class Request:
    sales: Sequence[Path] = ()
    products: Sequence[Path] = ()
    period: str | None = None
    margin: float | None = None
    """The share of the price that is not cost, for products with no cost."""
    lead_time: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """For a role, a heading or a column's number."""
    date_order: DateOrder | None = None
    progress: Callable[[str, int, int], None] = lambda file, megabytes_read, megabytes: None

    def __post_init__(self) -> None:
        roles = (*SALES_ROLES, *CATALOG_ROLES)
        problems = [
            f"--column: {quoted(role)} is not one of {', '.join(roles)}{did_you_mean(role, roles)}"
            for role in self.columns
            if role not in roles
        ]
        if self.period not in (None, "day", "week"):
            problems.append(f"--period is day or week, not {quoted(self.period)}")
        if self.margin is not None and not 0 <= self.margin < 1:
            problems.append("--margin is a share of the price, from 0 to under 100%, such as 0.4 or 40%")
        if self.lead_time is not None and not 0 <= self.lead_time <= limits.MAX_LEAD_DAYS:
            problems.append(f"--lead-time is in days, from 0 to {limits.MAX_LEAD_DAYS}")
        if problems:
            raise InputError(*problems)


@dataclass
class Findings:
    """Iterates over lines to print."""

    read: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    warning: list[str] = field(default_factory=list)
    wrote: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[str]:
        for kind, lines in vars(self).items():
            yield from (f"{kind.replace('_', ' ')}: {line}" for line in dict.fromkeys(lines))


# -- Keeping customers out of messages.


_QUOTED_CELL = re.compile(r"""(?<=: )(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?= is | could )""")
_HARMLESS = re.compile(r"'(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|[-$€£]?[\d.,]{1,4}(?:[.,]\d{1,3})?(?:%| ?€)?)'")


class DiscreetProblems(Problems):
    """A cell that is out of place may be a customer's, so it is shown only if it is a date or a figure."""

    def add(self, *lines: str) -> None:
        super().add(*(_QUOTED_CELL.sub(self._shown, line) for line in lines))

    @staticmethod
    def _shown(cell: re.Match[str]) -> str:
        return cell[0] if _HARMLESS.fullmatch(cell[0]) else "the cell"
