"""What `compare` needs to know of a task whose every episode meets the same demand."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from fashionsim.kernels.runtime.jit import Floats


class Backtest(NamedTuple):
    """Seeds do not vary its demand, so intervals come from resampling the batch's `product_sums`."""

    span: str
    """What is replayed, in words."""
    certain: bool
    """Whether nothing at all is left to chance, so that one episode is enough."""
    too_short: str | None
    """Why it cannot name a winner, if so."""
    notes: tuple[str, ...]
    assumptions: tuple[str, ...]
    figures: Callable[[Mapping[str, Any]], Mapping[str, Any]]
    """Gives the totals from `product_sums`, added up over any products."""
    labels: Mapping[str, Sequence[str]]
    """Columns that describe the products: `product`, `name` and any others."""
    first_date: datetime.date
    period_days: int
    demand: Floats  # (steps, products)
    curve: tuple[str, ...]
    """Simple policies, from the least stock to the most, that a report draws as a curve."""
    caveats: tuple[str, ...] = ()
    """What makes the sums of money doubtful, to be said beside the verdict."""
    unruled: int = 0
    """How many products the shop's own rule, `current`, says nothing about."""

    @property
    def last_date(self) -> datetime.date:
        return self.first_date + datetime.timedelta(len(self.demand) * self.period_days - 1)
