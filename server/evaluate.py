"""Scoring multi-channel episodes from their summaries, wherever they were played."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fashionsim.errors import InputError
from fashionsim.multichannel import grader
from fashionsim.server.routing import new_router

router = new_router("evaluate")

_EXAMPLE: dict[str, Any] = {"profit": 40, "baseline_profit": 50, "total_sales": 27, "total_demand": 30}


class EvaluateRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [
                {"summary": _EXAMPLE},
                {"summaries": [_EXAMPLE, _EXAMPLE | {"profit": 10}], "variance_penalty": 0.25},
            ]
        },
    )

    summary: grader.Summary | None = None
    summaries: list[grader.Summary] | None = Field(default=None, description="One for each seed.")
    variance_penalty: float = Field(default=grader.DEFAULT_VARIANCE_PENALTY, ge=0, strict=True)


class Evaluation(BaseModel):
    mode: Literal["single", "multi_seed"]
    result: dict[str, Any]


@router.post("/evaluate")
def evaluate(body: EvaluateRequest) -> Evaluation:
    """Grade one `summary`, or several `summaries` together. An episode's last `metadata` has its own."""
    if body.summary is not None and body.summaries is None:
        return Evaluation(mode="single", result=grader.grade(body.summary))
    if body.summaries is not None and body.summary is None:
        return Evaluation(mode="multi_seed", result=grader.aggregate(body.summaries, body.variance_penalty))
    raise InputError('give either "summary" or "summaries"')
