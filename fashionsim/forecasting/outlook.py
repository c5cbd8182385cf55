"""`forecast`: a shop's demand in each coming week, its accuracy, and what the model concluded."""

import datetime
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from fashionsim.core import tasks
from fashionsim.core.errors import InputError
from fashionsim.core.validation import whole_number
from fashionsim.forecasting import accuracy
from fashionsim.forecasting.data import NEVER, NONE, Ints, label_key, numbered
from fashionsim.forecasting.model import DemandModel, Prediction, fit
from fashionsim.history.loader import load_scenario
from fashionsim.history.scenario import Products, Scenario

By = Literal["product", "style", "category"]
MAX_WEEKS = 104
_RECENT_PROMOTION_DAYS = 28


class Week(NamedTuple):
    """One week's demand for a product, a style or a category."""

    product: str
    date: datetime.date
    """The week's first day."""
    mean: float
    low: float
    """The 10th percentile."""
    high: float
    """The 90th percentile."""


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    shop: Scenario
    by: By
    model: DemandModel
    group: Ints
    """Each product's index in `labels`."""
    labels: list[str]
    dates: list[datetime.date]
    by_product: Prediction
    accuracy: accuracy.Accuracy

    @property
    def prediction(self) -> Prediction:
        """(weeks, labels)."""
        return self.by_product.summed(self.group, self.model.data.groups.style)

    def weeks(self) -> Iterator[Week]:
        prediction = self.prediction
        tables = prediction.mean, prediction.quantile(accuracy.LOW), prediction.quantile(accuracy.HIGH)
        for label, figures in zip(self.labels, np.round(tables, 3).T.tolist(), strict=True):
            yield from (Week(label, date, *each) for date, each in zip(self.dates, figures, strict=True))

    def to_json(self) -> dict[str, object]:
        rows = [week._asdict() | {"date": str(week.date), self.by: week.product} for week in self.weeks()]
        return {"forecast": rows, "accuracy": self.accuracy._asdict()}


def forecast(shop: tasks.Task, weeks: int = 13, by: By = "product", **settings: object) -> Forecast:
    """Demand in each week after the last recorded period, with its 10th and 90th percentiles.

    Args:
        shop: A history's name or folder.
        weeks: How far ahead.
        by: Whether to forecast each product, or the total of each style or category.
        settings: Override the shop's settings, such as `period="week"`.
    """
    if tasks.environment_of(shop) != Scenario.environment:
        raise InputError(
            f"{shop} has no sales history to forecast: `fashionsim new --sales` makes a shop that has"
        )
    weeks = whole_number("weeks", weeks, MAX_WEEKS)
    if by not in get_args(By):
        raise InputError(f"by must be product, style or category, not {by!r}")
    scenario = load_scenario(tasks.engine_task(shop), **settings | {"split": "test"})
    data, (group, labels) = scenario.shop_data(), _grouped(scenario.products, by)
    scores, week = accuracy.score(data, weeks, group), data.periods_in(7)
    model = fit(data)
    dates = [scenario.date_of(data.periods + week * ahead) for ahead in range(weeks)]
    return Forecast(scenario, by, model, group, labels, dates, model.predict(weeks, week), scores)


def _grouped(products: Products, by: By) -> tuple[Ints, list[str]]:
    """A product without a style stands for itself."""
    if by == "product":
        return np.arange(len(products.ids)), list(products.ids)
    if by == "style":
        labels = [style or product for style, product in zip(products.style, products.ids, strict=True)]
        group = numbered(label_key(style) or at for at, style in enumerate(products.style))
    else:
        labels, group = (
            [category or "No category" for category in products.category],
            numbered(products.category),
        )
    return group, [labels[first] for first in np.unique(group, return_index=True)[1]]


def conclusion(model: DemandModel, product: int, written: Callable[[datetime.date], str] = str) -> str:
    """What the model concluded of a product from its record, in a few words, or "" if nothing is unusual."""
    data, findings, last_period = model.data, model.findings, int(model.factors.last_period[product])

    def date(period: int | np.integer, days_later: int = 0) -> str:
        return written(data.first_date + datetime.timedelta(int(period) * data.period_days + days_later))

    last_sale, today = findings.last_sale[product], data.periods
    if findings.has_ended[product]:
        return "has ended" if last_sale == NONE else f"has ended, last sold {date(last_sale)}"
    if findings.clearance_from[product] != NONE:
        return f"at clearance since {date(findings.clearance_from[product])}"
    if findings.is_out_of_season[product]:
        return "out of season"
    if findings.out_of_stock[last_sale + 1 :, product].any():
        return f"sold out since {date(last_sale + 1)}, which is not taken for low demand"
    if last_period < NEVER:
        last_day = date(last_period + 1, -1)
        return f"{'ends' if data.ends[product] < NEVER else 'is expected to end about'} {last_day}"
    if findings.last_promotion[product] >= max(today - data.periods_in(_RECENT_PROMOTION_DAYS), 0):
        return f"the promotion up to {date(findings.last_promotion[product])} is not expected to recur"
    return ""
