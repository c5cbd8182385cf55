"""What the demand model is given: a shop's sales, its products, its plans and forecasts from elsewhere.

Tables are (periods, products). A period is a day or a week, counted from the shop's first date, and a
"day" is counted from that date too.
"""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fashionsim.io.tables import fold

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Table = NDArray[np.float32]
"""The model's own large tables are in single precision, which halves their memory."""

NEVER = 10**9
"""The last period or day of something that has no known end."""
NONE = -1
"""In place of an index."""

_NO_INTS, _NO_FLOATS = np.zeros(0, np.int64), np.zeros(0)


class Plans(NamedTuple):
    """The rows of `plans.csv`, a column each. A number that a row does not give is NaN."""

    first_day: Ints = _NO_INTS
    last_day: Ints = _NO_INTS
    scope: Ints = _NO_INTS
    """An index into `scopes`."""
    price: Floats = _NO_FLOATS
    discount: Floats = _NO_FLOATS
    lift: Floats = _NO_FLOATS
    event: Ints = _NO_INTS
    """An index into `event_names`, or `NONE`."""
    scopes: Sequence[Ints] = ()
    """Each distinct set of products that a row concerns."""
    event_names: Sequence[str] = ()


class ExternalForecasts(NamedTuple):
    """The rows of `forecasts.csv`, a column each, in the order in which they were made."""

    first_day: Ints = _NO_INTS
    product: Ints = _NO_INTS
    units: Floats = _NO_FLOATS
    made_day: Ints = _NO_INTS
    """`NEVER` where the row does not say, so that no backtest can use it."""
    days: Ints = _NO_INTS
    """How many days the row's units are for."""


class Groups(NamedTuple):
    """Each product's groups, numbered from 0."""

    style: Ints
    """Without a style, products of one name are a style, as one item is in several locations."""
    colourway: Ints
    """The sizes of one style and colour in one location. A product without a style is alone in its own."""
    category: Ints
    has_category: Flags
    shelf: Ints
    """The products of one category in one location, which compete on price."""


@dataclass(frozen=True, eq=False, repr=False)
class ShopData:
    """Everything that a fit may read. `before` cuts it off at a date, so a fit cannot see the future."""

    first_date: datetime.date
    period_days: int
    sales: Floats
    prices: Floats | None
    """Read only where there is a sale."""
    in_stock: Flags | None
    groups: Groups
    list_price: Floats
    launched: Ints
    ends: Ints
    """The last period on sale, or `NEVER`."""
    ends_assumed: Flags
    like: Ints
    like_style: Flags
    """Where `like` stands for its whole style, since the style has no variant of the product's size."""
    empty_counts: tuple[Ints, Ints]
    """The periods on whose mornings a product was counted at 0, and those products."""
    plans: Plans = Plans()  # noqa: RUF009 (it is immutable)
    external: ExternalForecasts = ExternalForecasts()  # noqa: RUF009
    is_current: bool = True
    """Whether the sales run up to today, so that the list prices and undated forecasts are no look-ahead."""

    @classmethod
    def of(
        cls,
        first_date: datetime.date,
        period_days: int,
        sales: Floats,
        *,
        prices: Floats | None = None,
        in_stock: Flags | None = None,
        list_price: Floats | None = None,
        style: Sequence[str] = (),
        colour: Sequence[str] = (),
        category: Sequence[str] = (),
        name: Sequence[str] = (),
        location: Sequence[str] = (),
        launched: Ints | None = None,
        ends: Ints | None = None,
        empty_counts: tuple[Ints, Ints] = (_NO_INTS, _NO_INTS),
    ) -> Self:
        """From a table of sales and whichever of the products' columns are known."""
        count = sales.shape[1]
        labels = (
            column if len(column) else [""] * count for column in (style, colour, category, name, location)
        )
        return cls(
            first_date=first_date,
            period_days=period_days,
            sales=sales,
            prices=prices,
            in_stock=in_stock,
            groups=_groups(*labels),
            list_price=np.zeros(count) if list_price is None else list_price,
            launched=np.zeros(count, np.int64) if launched is None else launched,
            ends=np.full(count, NEVER) if ends is None else ends,
            ends_assumed=np.zeros(count, np.bool_),
            like=np.full(count, NONE),
            like_style=np.zeros(count, np.bool_),
            empty_counts=empty_counts,
        )

    @property
    def periods(self) -> int:
        return len(self.sales)

    @property
    def products(self) -> int:
        return int(self.sales.shape[1])

    def periods_in(self, days: float) -> int:
        """The whole number of periods nearest to so many days, and at least one."""
        return max(round(days / self.period_days), 1)

    def before(self, origin: int) -> Self:
        """What was known on the morning of period `origin`. Plans, launches and given ends are kept."""
        counted_on, counted = self.empty_counts
        return replace(
            self,
            sales=self.sales[:origin],
            prices=None if self.prices is None else self.prices[:origin],
            in_stock=None if self.in_stock is None else self.in_stock[:origin],
            ends=np.where(self.ends_assumed, NEVER, self.ends),
            ends_assumed=np.zeros_like(self.ends_assumed),
            empty_counts=(counted_on[counted_on <= origin], counted[counted_on <= origin]),
            is_current=False,
        )


def numbered(labels: Iterable[object]) -> Ints:
    """A number for each distinct label, from 0, in order of first mention."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)


def label_key(label: str) -> str:
    """What two spellings of one style, category or event share: `Old knit` and `old-knit` are the same."""
    return fold(label) or label


def size_key(size: str) -> str:
    """A size keeps its punctuation, since 10.5 is not 105."""
    return size.casefold()


def _groups(
    style: Sequence[str],
    colour: Sequence[str],
    category: Sequence[str],
    name: Sequence[str],
    location: Sequence[str],
) -> Groups:
    styles, everyone = [label_key(each) for each in style], range(len(style))
    return Groups(
        style=numbered(styles[at] or (name[at] or at, category[at]) for at in everyone),
        colourway=numbered((styles[at], colour[at], location[at]) if styles[at] else at for at in everyone),
        category=numbered(category),
        shelf=numbered(zip(category, location, strict=True)),
        has_category=np.array([bool(each) for each in category], np.bool_),
    )
