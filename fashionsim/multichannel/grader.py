"""The retailer's grader: an episode's score, and the score over several seeds."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fashionsim.core.errors import InputError
from fashionsim.core.validation import explain
from fashionsim.kernels.multichannel.formulas import score_parts

MAX_SUMMARIES = 100_000

__all__ = ["DEFAULT_VARIANCE_PENALTY", "Summary", "aggregate", "grade"]

DEFAULT_VARIANCE_PENALTY = 0.25
EXAMPLE = {"profit": 40, "baseline_profit": 50, "total_sales": 27, "total_demand": 30}
_LARGEST = 1e100
_Amount = Annotated[float, Field(ge=0, le=_LARGEST, strict=True)]
_Model = TypeVar("_Model", bound=BaseModel)


class Summary(BaseModel):
    """The grader's inputs. Other keys, such as those in an episode's own summary, are ignored."""

    model_config = ConfigDict(allow_inf_nan=False)

    profit: float = Field(
        ge=-_LARGEST,
        le=_LARGEST,
        strict=True,
        description="Final less opening cash, and goods too with `stock_at_cost`.",
    )
    baseline_profit: _Amount = Field(description="The profit that earns the full profit score.")
    total_sales: _Amount = Field(description="Units sold.")
    total_demand: _Amount = Field(description="Units sold and lost.")
    total_holding_cost: _Amount = 0.0
    max_possible_holding_cost: _Amount | None = Field(None, description="Full storage for the whole horizon.")


class Aggregate(TypedDict):
    mean_score: float
    variance: float
    adjusted_score: float
    mean_profit: float
    scores: list[float]


class _Seeds(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    summaries: list[Summary] = Field(min_length=1, max_length=MAX_SUMMARIES, fail_fast=True)
    variance_penalty: _Amount


def grade(summary: Summary | Mapping[str, object]) -> dict[str, float]:
    """Return `score` and its three parts, with the `profit` that should be read beside it.

    Raises `InputError` if the summary is invalid.
    """
    episode = _checked(Summary, summary)
    parts = score_parts(
        episode.profit,
        episode.baseline_profit,
        episode.total_sales,
        episode.total_demand,
        episode.total_holding_cost,
        episode.max_possible_holding_cost or 0.0,
    )
    names = ("profit_score", "fill_rate_score", "efficiency_score", "score")
    return dict(zip(names, parts, strict=True), profit=episode.profit)


def aggregate(
    summaries: Sequence[Summary | Mapping[str, object]], variance_penalty: float = DEFAULT_VARIANCE_PENALTY
) -> Aggregate:
    """Score several seeds. `adjusted_score` is `mean_score` less `variance_penalty` times the `variance`.

    The variance is the population variance of the scores.
    """
    seeds = _checked(_Seeds, {"summaries": summaries, "variance_penalty": variance_penalty})
    scores = [grade(summary)["score"] for summary in seeds.summaries]
    mean, variance = statistics.fmean(scores), statistics.pvariance(scores)
    return {
        "mean_score": mean,
        "variance": variance,
        "adjusted_score": mean - seeds.variance_penalty * variance,
        "mean_profit": statistics.fmean(summary.profit for summary in seeds.summaries),
        "scores": scores,
    }


def _checked(model: type[_Model], values: object) -> _Model:
    if not isinstance(values, Mapping | model):
        raise InputError(f"a summary is an object with the grader's inputs, not {type(values).__name__}")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(explain(error)) from None
