"""Evaluation results: one policy's episodes, and a table of several policies on the same seeds."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.environment import primary_metric
from fashionsim.core.errors import InputError, did_you_mean
from fashionsim.evaluation.statistics import (
    Estimate,
    across_runs,
    estimate,
    estimate_by_resampling,
    estimate_by_shop,
    resample,
)
from fashionsim.io.saving import FilePath
from fashionsim.reports.output import write_csv

if TYPE_CHECKING:
    from fashionsim.batch.batch import Backtest


Columns = Mapping[str, NDArray[Any]]
NO_PRODUCTS = "figures by product are for the test of one history, such as supermarket"


class Shops(NamedTuple):
    """Which shop each episode was played in."""

    names: tuple[str, ...]
    """The distinct shops that were played."""
    number: NDArray[np.int32]
    """Each episode's index into `names`."""
    recorded: bool = False
    """Whether any of them replays recorded sales."""

    @classmethod
    def round_robin(cls, listed: Sequence[str], episodes: int, recorded: bool = False) -> Self:
        """The assignment in which the episodes take each shop of the list in turn."""
        places = {name: at for at, name in enumerate(dict.fromkeys(listed[:episodes]))}
        return cls(
            tuple(places),
            np.resize(np.array([places[name] for name in listed[:episodes]], np.int32), episodes),
            recorded,
        )

    def matches(self, other: "Shops") -> bool:
        return self.names == other.names and np.array_equal(self.number, other.number)

    def column(self) -> NDArray[Any]:
        return np.array(self.names, object)[self.number]

    def episodes(self) -> dict[str, NDArray[np.intp]]:
        ends = np.cumsum(np.bincount(self.number))[:-1]
        return dict(zip(self.names, np.split(np.argsort(self.number, kind="stable"), ends), strict=True))


def unique_names(names: Sequence[str], contents: Callable[[], Sequence[Hashable]]) -> list[str]:
    """Number repeated names, as in `shop (2)`, unless their contents are the same too."""
    if len(set(names)) == len(names):
        return list(names)
    labels: dict[Hashable, str] = {}
    keys, count, taken = list(zip(names, contents(), strict=True)), Counter[str](), set(names)
    for name, content in dict.fromkeys(keys):
        count[name] += 1
        while count[name] > 1 and f"{name} ({count[name]})" in taken:
            count[name] += 1
        labels[name, content] = name if count[name] == 1 else f"{name} ({count[name]})"
    return [labels[key] for key in keys]


@dataclass(frozen=True, eq=False)
class Result:
    """One policy's episodes on one task, or on several in turn."""

    task: str
    policy: str
    seeds: NDArray[np.int64] = field(repr=False)
    figures: Columns = field(repr=False)
    """One value for each episode: `steps`, `return`, then the environment's own."""
    seconds: float
    """The time spent playing, without compiling."""
    traces: Columns = field(default_factory=dict, repr=False)
    """For the report: `step`, and series of shape (first episodes, steps)."""
    backtest: "Backtest | None" = field(default=None, repr=False)
    """Set for a backtest, whose episodes all meet the same demand.

    Intervals then come from a bootstrap over `product_sums`.
    """
    product_sums: Columns = field(default_factory=dict, repr=False)
    """Each product's mean over the episodes."""
    step_log: Columns = field(default_factory=dict, repr=False)
    """For a backtest's report: each step's `reward`, and the first episode's `stock` and `orders`."""
    warnings: tuple[str, ...] = ()
    """Why the figures may flatter the policy, such as its training on the dates that were played."""
    shops: Shops | None = field(default=None, repr=False)
    """Set if the task was a list or a set. With several shops, intervals come from the shops' means."""
    runs: tuple["Result", ...] = field(default=(), repr=False)
    """Set if the policy is a method that was trained several times. `figures` are then the runs' means."""

    @classmethod
    def from_episodes(
        cls,
        task: str,
        policy: str,
        seeds: Sequence[int],
        episodes: Sequence[Mapping[str, float]],
        seconds: float,
    ) -> Self:
        """The result of episodes played elsewhere, each given as `{"steps": ..., **env.totals()}`."""
        return cls(task, policy, np.array(seeds, np.int64), as_columns(episodes), seconds)

    @classmethod
    def from_runs(cls, method: str, runs: Sequence["Result"]) -> "Result":
        """One entry for several training runs of a method, which played the same episodes."""
        _require_same_episodes(runs)
        first = runs[0]
        traces = {name: np.concatenate([run.traces[name] for run in runs]) for name in first.traces}
        traces |= {"step": first.traces["step"]} if traces else {}
        rewards = _means([{"reward": run.step_log["reward"]} for run in runs]) if first.step_log else {}
        return replace(
            first,
            policy=method,
            figures=_means([run.figures for run in runs]),
            seconds=sum(run.seconds for run in runs),
            traces=traces,
            product_sums=_means([run.product_sums for run in runs]),
            step_log={**first.step_log, **rewards},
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
        """For a backtest: each metric by product."""
        return self.backtest.figures(self.product_sums) if self.backtest else {}

    @cached_property
    def resampled(self) -> Columns:
        """For a backtest: each metric's bootstrap samples."""
        return self.backtest.figures(resample(self.product_sums)) if self.backtest else {}

    def estimate(self, by_episode: NDArray[Any], resampled: NDArray[Any] | None) -> Estimate:
        """A mean with its interval, from the shops, the bootstrap or the episodes, whichever applies."""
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
            **_nonempty(warnings=list(self.warnings)),
            **_nonempty(runs=[{"run": run.policy, "metrics": run.metrics_json()} for run in self.runs]),
            **_nonempty(
                shops=[
                    {"shop": shop, "episodes": result.episodes, "metrics": result.metrics_json()}
                    for shop, result in (self.by_shop if self.shops else {}).items()
                ]
            ),
        }

    def metrics_json(self) -> dict[str, Any]:
        return {name: {"mean": e.to_json()["mean"], "stderr": e.stderr} for name, e in self.metrics.items()}


class Difference(NamedTuple):
    """The paired difference of `policy` minus `baseline`, seed by seed."""

    policy: str
    baseline: str
    metrics: dict[str, Estimate]

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"metrics": {name: e.to_json() for name, e in self.metrics.items()}}


def _require_same_episodes(results: Sequence[Result]) -> None:
    if not results:
        raise InputError("give at least one policy")
    first = results[0]
    if not all(np.array_equal(result.seeds, first.seeds) for result in results):
        raise InputError("policies are compared on the same seeds, in the same order")
    assignments = [result.shops for result in results if result.shops]
    if not all(shops.matches(assignments[0]) for shops in assignments):
        raise InputError("policies are compared in the same shops, in the same order")


def _nonempty(**lists: list[Any]) -> dict[str, list[Any]]:
    """The lists that are not empty, for JSON keys that are otherwise left out."""
    return {key: items for key, items in lists.items() if items}


def _means(runs: Sequence[Columns]) -> dict[str, NDArray[Any]]:
    shared = (name for name in runs[0] if all(name in run for run in runs))
    return {name: np.mean([run[name] for run in runs], axis=0) for name in shared}


def as_columns(episodes: Sequence[Mapping[str, float]]) -> dict[str, NDArray[Any]]:
    return {
        name: np.array([episode.get(name, np.nan) for episode in episodes], np.float64)
        for name in episodes[0]
    }


class Table:
    """Several policies' results on the same seeds, with their rows and paired differences."""

    def __init__(self, results: Iterable[Result], curve: Iterable[Result] = ()) -> None:
        self.curve = tuple(curve)
        """For a backtest's report: simple policies that were played only to be plotted."""
        given = list(results)
        if not given or len({result.policy for result in given}) < len(given):
            raise InputError("a comparison needs at least one policy, and another name for each")
        _require_same_episodes(given)
        self.task, self.seeds, self.backtest = given[0].task, given[0].seeds, given[0].backtest
        self.shops = next((result.shops for result in given if result.shops), None)
        if self.shops:  # Episodes that were played elsewhere name no shop.
            given = [result if result.shops else _with_shops(result, self.shops) for result in given]
        self.results = {result.policy: result for result in given}
        self._runs = [(result.policy, run) for result in given for run in result.runs or [result]]
        shared = [name for name in given[0].metrics if all(name in result.figures for result in given)]
        self.metric_names = tuple(sorted(shared, key=lambda name: name != "profit"))
        self.headline = primary_metric(shared)
        labels = ["shop"] * bool(self.shops) + ["run"] * any(result.runs for result in given)
        self.columns = ("policy", "episode", "seed", "steps", *self.metric_names, *labels)

    @property
    def warnings(self) -> list[str]:
        """The warnings of every result, each once."""
        return list(dict.fromkeys(warning for result in self.results.values() for warning in result.warnings))

    @property
    def has_several_shops(self) -> bool:
        return next(iter(self.results.values())).has_several_shops

    @cached_property
    def by_shop(self) -> dict[str, Self]:
        """A table for each shop, whose intervals cover the randomness of that shop's episodes."""
        parts = [result.by_shop for result in self.results.values()]
        if not self.has_several_shops:
            return dict.fromkeys(parts[0], self)
        return {shop: type(self)(part[shop] for part in parts) for shop in parts[0]}

    @property
    def ranking(self) -> list[str]:
        """The policies, best first."""
        return sorted(self.results, key=lambda name: -self.results[name].metrics[self.headline].mean)

    def difference(self, policy: str, baseline: str) -> Difference:
        ours, theirs, metrics = self._result(policy), self._result(baseline), {}
        for name in self.metric_names:
            gaps = (
                ours.resampled[name] - theirs.resampled[name] if ours.backtest and theirs.backtest else None
            )
            gap = ours.estimate(ours.figures[name] - theirs.figures[name], gaps)
            metrics[name] = across_runs(gap, ours.run_means(name), theirs.run_means(name))
        return Difference(policy, baseline, metrics)

    @property
    def differences(self) -> list[Difference]:
        """Every policy against each one listed before it."""
        return [self.difference(later, earlier) for earlier, later in itertools.combinations(self.results, 2)]

    def to_json(self) -> dict[str, Any]:
        return {
            "results": [result.to_json() for result in self.results.values()],
            "differences": [
                difference.to_json() | self._shops_json(difference) for difference in self.differences
            ],
            **_nonempty(warnings=self.warnings),
        }

    def _shops_json(self, pair: Difference) -> dict[str, Any]:
        return _nonempty(
            shops=[
                {"shop": shop, "metrics": table.difference(pair.policy, pair.baseline).to_json()["metrics"]}
                for shop, table in (self.by_shop if self.shops else {}).items()
            ]
        )

    def to_csv(self, path: FilePath) -> None:
        write_csv(path, self.columns, map(_blank_nans, self._rows()))

    def products_to_csv(self, path: FilePath) -> None:
        """A row for each policy and product. Only a history's test has them."""
        if not self.backtest:
            raise InputError(NO_PRODUCTS)
        labels, names = self.backtest.labels, [name for name in self.metric_names if name != "return"]
        rows = (
            (policy, *row)
            for policy, result in self.results.items()
            for row in zip(
                *labels.values(), *(result.products[name].round(6).tolist() for name in names), strict=True
            )
        )
        write_csv(path, ("policy", *labels, *names), map(_blank_nans, rows))

    def __len__(self) -> int:
        return len(self._runs) * len(self.seeds)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self._rows())

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: int) -> dict[str, Any]: ...
    def __getitem__(self, key: str | int) -> NDArray[Any] | dict[str, Any]:
        if isinstance(key, str):
            if key not in (*self.columns, "shop", "run"):
                raise KeyError(f"no column {key!r}: there are {', '.join(self.columns)}")
            return np.concatenate([self._column(*run, key) for run in self._runs])
        if not -len(self) <= key < len(self):
            raise IndexError(f"there is no row {key} in a table of {len(self)}")
        which, episode = divmod(key % len(self), len(self.seeds))
        policy, run = self._runs[which]
        return {name: self._column(policy, run, name).item(episode) for name in self.columns}

    def _result(self, policy: str) -> Result:
        if policy not in self.results:
            raise KeyError(f"no policy {policy!r} was played{did_you_mean(policy, self.results)}")
        return self.results[policy]

    def _column(self, policy: str, result: Result, name: str) -> NDArray[Any]:
        if name == "shop" and self.shops:
            return self.shops.column()
        if name in (labels := {"policy": policy, "run": result.policy, "shop": self.task}):
            return np.broadcast_to(np.array(labels[name]), result.episodes)
        if name == "episode":
            return np.arange(result.episodes)
        if name == "steps":
            return result.figures[name].astype(np.int64)
        return result.seeds if name == "seed" else result.figures[name]

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        for policy, result in self._runs:
            columns = [self._column(policy, result, name) for name in self.columns]
            for start in range(0, result.episodes, 10_000):  # Python's numbers are four times the size
                yield from zip(*(column[start : start + 10_000].tolist() for column in columns), strict=True)


def _with_shops(result: Result, shops: Shops) -> Result:
    return replace(result, shops=shops, runs=tuple(_with_shops(run, shops) for run in result.runs))


def _blank_nans(row: Iterable[Any]) -> list[Any]:
    return ["" if isinstance(cell, float) and math.isnan(cell) else cell for cell in row]
