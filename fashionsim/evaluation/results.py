"""What was played: one policy's episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fashionsim.errors import InputError
from fashionsim.evaluation.shops import Shops
from fashionsim.evaluation.statistics import (
    Estimate,
    across_runs,
    estimate,
    estimate_by_resampling,
    estimate_by_shop,
    resample,
)

if TYPE_CHECKING:
    from fashionsim.batch.replay import Replay

Columns = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Result:
    """One policy's episodes on one task, or on several in turn."""

    task: str
    policy: str
    seeds: NDArray[np.int64] = field(repr=False)
    figures: Columns = field(repr=False)
    """One value for each episode: `steps`, `return`, then the environment's own."""
    seconds: float
    """Spent playing, without compiling."""
    traces: Columns = field(default_factory=dict, repr=False)
    """For the report: `step`, and series of shape (first episodes, steps)."""
    replay: "Replay | None" = field(default=None, repr=False)
    """Where every episode met the same demand. Intervals then come from resampling `product_sums`."""
    product_sums: Columns = field(default_factory=dict, repr=False)
    """Each product's mean over the episodes."""
    diary: Columns = field(default_factory=dict, repr=False)
    """For a replay's report: the `reward` of each step, and the first episode's `stock` and `orders`."""
    warnings: tuple[str, ...] = ()
    """Why the figures may flatter the policy, such as its training on the dates that were played."""
    shops: Shops | None = field(default=None, repr=False)
    """Where the task was a list or a set. With several, intervals come from the shops' means."""
    runs: tuple["Result", ...] = field(default=(), repr=False)
    """Where the policy is a method that was trained several times. `figures` are then their means."""

    @classmethod
    def from_episodes(
        cls,
        task: str,
        policy: str,
        seeds: Sequence[int],
        episodes: Sequence[Mapping[str, float]],
        seconds: float,
    ) -> Self:
        """From episodes played elsewhere, each as `{"steps": ..., **env.totals()}`."""
        return cls(task, policy, np.array(seeds, np.int64), as_columns(episodes), seconds)

    @classmethod
    def from_runs(cls, method: str, runs: Sequence["Result"]) -> "Result":
        """One entry for several training runs of a method, which played the same episodes."""
        require_same_episodes(runs)
        first = runs[0]
        traces = {name: np.concatenate([run.traces[name] for run in runs]) for name in first.traces}
        traces |= {"step": first.traces["step"]} if traces else {}
        rewards = _means([{"reward": run.diary["reward"]} for run in runs]) if first.diary else {}
        return replace(
            first,
            policy=method,
            figures=_means([run.figures for run in runs]),
            seconds=sum(run.seconds for run in runs),
            traces=traces,
            product_sums=_means([run.product_sums for run in runs]),
            diary={**first.diary, **rewards},
            warnings=tuple(warning for run in runs for warning in run.warnings),
            runs=tuple(runs),
        )

    @property
    def episodes(self) -> int:
        return len(self.seeds)

    @property
    def steps(self) -> int:
        return sum(int(run.figures["steps"].sum()) for run in self.runs or [self])

    @property
    def steps_per_second(self) -> float:
        return self.steps / max(self.seconds, 1e-9)

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        figures = {name: values for name, values in self.figures.items() if name != "steps"}
        return {
            name: across_runs(self.estimate(values, self.resampled.get(name)), self.run_means(name))
            for name, values in figures.items()
        }

    def run_means(self, figure: str) -> list[float]:
        return [run.metrics[figure].mean for run in self.runs]

    @property
    def has_several_shops(self) -> bool:
        return self.shops is not None and len(self.shops.names) > 1

    @cached_property
    def by_shop(self) -> dict[str, "Result"]:
        """Each shop's episodes on their own."""
        if not (self.shops and self.has_several_shops):
            return {self.shops.names[0] if self.shops else self.task: self}
        return {
            shop: Result(
                shop,
                self.policy,
                self.seeds[played],
                {name: values[played] for name, values in self.figures.items()},
                self.seconds * len(played) / self.episodes,
                runs=tuple(run.by_shop[shop] for run in self.runs),
            )
            for shop, played in self.shops.episodes().items()
        }

    @cached_property
    def products(self) -> Columns:
        """Each figure by product, for a replay."""
        return self.replay.figures(self.product_sums) if self.replay else {}

    @cached_property
    def resampled(self) -> Columns:
        return self.replay.figures(resample(self.product_sums)) if self.replay else {}

    def estimate(self, by_episode: NDArray[Any], resampled: NDArray[Any] | None) -> Estimate:
        if self.shops and self.has_several_shops:
            return estimate_by_shop(by_episode, self.shops.number)
        if resampled is None:
            return estimate(by_episode)
        return estimate_by_resampling(estimate(by_episode).mean, resampled, len(self.product_sums["profit"]))

    def to_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "policy": self.policy,
            "episodes": self.episodes,
            "steps": self.steps,
            "steps_per_second": self.steps_per_second,
            "metrics": self.metrics_json(),
            **if_any(warnings=list(self.warnings)),
            **if_any(runs=[{"run": run.policy, "metrics": run.metrics_json()} for run in self.runs]),
            **if_any(
                shops=[
                    {"shop": shop, "episodes": result.episodes, "metrics": result.metrics_json()}
                    for shop, result in (self.by_shop if self.shops else {}).items()
                ]
            ),
        }

    def metrics_json(self) -> dict[str, Any]:
        return {name: {"mean": e.to_json()["mean"], "stderr": e.stderr} for name, e in self.metrics.items()}


class Difference(NamedTuple):
    """`policy` minus `baseline`, seed by seed."""

    policy: str
    baseline: str
    metrics: dict[str, Estimate]

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"metrics": {name: e.to_json() for name, e in self.metrics.items()}}


def require_same_episodes(results: Sequence[Result]) -> None:
    if not results:
        raise InputError("give at least one policy")
    first = results[0]
    if not all(np.array_equal(result.seeds, first.seeds) for result in results):
        raise InputError("policies are compared on the same seeds, in the same order")
    dealt = [result.shops for result in results if result.shops]
    if not all(shops.are(dealt[0]) for shops in dealt):
        raise InputError("policies are compared in the same shops, in the same order")


def if_any(**lists: list[Any]) -> dict[str, list[Any]]:
    """For JSON keys that are left out when they would be empty."""
    return {key: items for key, items in lists.items() if items}


def _means(runs: Sequence[Columns]) -> dict[str, NDArray[Any]]:
    shared = (name for name in runs[0] if all(name in run for run in runs))
    return {name: np.mean([run[name] for run in runs], axis=0) for name in shared}


def as_columns(episodes: Sequence[Mapping[str, float]]) -> dict[str, NDArray[Any]]:
    return {
        name: np.array([episode.get(name, np.nan) for episode in episodes], np.float64)
        for name in episodes[0]
    }
