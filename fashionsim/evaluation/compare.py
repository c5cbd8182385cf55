"""`compare`: play several policies on the same episodes (common random numbers), and tabulate them."""

import contextlib
import dataclasses
import datetime
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import InputError
from fashionsim.core.tasks import DEFAULT_TASK, Task, held_out, is_recorded, is_several, members
from fashionsim.core.validation import MAX_SEED, checked_flag, checked_seed, require_memory, whole_number
from fashionsim.evaluation.results import Result, Shops, Table, unique_names
from fashionsim.evaluation.runners import (
    TRACED_EPISODES,
    Runner,
    Shard,
    ShardResult,
    concatenate_columns,
    open_runner,
    traced_steps,
)
from fashionsim.evaluation.summary import comparison_text
from fashionsim.io.saving import FilePath
from fashionsim.policies.lookup import PolicyLike, name_of

if TYPE_CHECKING:
    from fashionsim.batch.batch import Backtest
    from fashionsim.evaluation.cluster import Cluster


FIRST_SEED = 1_000_000_000
"""The first evaluation seed, which lies far from the seeds that people train on."""
MAX_EPISODES = 100_000_000
_BYTES_PER_ROW = 200
_CURVE_EPISODES = 5

Progress = Callable[[str, int, int], None]


class Comparison(Table):
    """A row for each policy and episode. Iterating gives dicts, and `table["profit"]` a column."""

    def to_html(self, path: FilePath) -> None:
        """A self-contained report. It has plots over time if `compare` was given `trace=True`."""
        from fashionsim.evaluation.report import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        return "\n\n".join([*self.warnings, comparison_text(self)])


def compare(
    task: Task | Sequence[Task] = DEFAULT_TASK,
    policies: Mapping[str, Any] | Iterable[Any] | None = None,
    episodes: int | None = None,
    seed: int = FIRST_SEED,
    *,
    threads: int | None = None,
    ray: str | None = None,
    trace: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> Comparison:
    """Play each policy on the same episodes, and return a row for each policy and episode.

    Args:
        task: A name, a path or a result of `vary`. Of a list, or a set such as `fashion~0..31`, the
            episodes take each in turn, and intervals come from the spread between the shops.
        policies: Built-in names, policy files, trained policies, `module:function`s or functions; in a
            dict, under names of your own. There a list is several training runs of one method, and its
            intervals count the spread between them.
        episodes: Left out, as many as the slowest policy plays in a short while.
        seed: Episode `k` is the first episode of `seed + k`.
        threads: Left out, every usable core, or on a cluster one for each shard.
        ray: The address of a running Ray cluster to play on.
        trace: Keep cash and stock over time in the first episodes, for `to_html`.
        progress: Called with a policy's name, the episodes that it has played, and their total.
        settings: Override the task's settings, such as `reward="profit"`. A history plays its test
            period unless given `split="train"`.
    """
    first_seed, trace = checked_seed(seed), checked_flag("trace", trace)
    listed = members(task)
    runner = open_runner(listed, threads if ray is None or threads is not None else 1, **settings)
    compared = _resolve_entries(runner, policies)
    runs = [policy for entry in compared for policy in entry.runs.values()]
    if episodes is None:
        episodes = max(min(map(runner.default_episodes, runs)), len(listed))
    count = _checked_episodes(episodes, first_seed, len(runs))
    seeds = first_seed + np.arange(count, dtype=np.int64)
    names = unique_names(runner.names, runner.contents)
    shops = Shops.round_robin(names, count, any(map(is_recorded, listed))) if is_several(task) else None
    unplayed = _unplayed_shop_warnings(shops, names) if shops else ()
    with contextlib.ExitStack() as stack:
        cluster = None
        if ray is not None:
            from fashionsim.evaluation.cluster import connect

            cluster = stack.enter_context(connect(ray, threads or 1))

        def play(name: str, run: str, policy: PolicyLike) -> Result:
            warnings = (
                *unplayed,
                *leakage_warnings(name, runner.function(policy), _backtests(runner, listed, settings)),
            )
            played = _play(runner, cluster, name, policy, seeds, trace, progress)
            return dataclasses.replace(
                played, task=_title(task, names), policy=run, shops=shops, warnings=warnings
            )

        results = []
        for entry in compared:
            played = [play(entry.title(run), run, policy) for run, policy in entry.runs.items()]
            results.append(Result.from_runs(entry.name, played) if entry.is_group else played[0])
    curve = runner.backtest.curve if trace and runner.backtest else ()
    return Comparison(
        results, [_play(runner, None, name, name, seeds[:_CURVE_EPISODES], False, None) for name in curve]
    )


def leakage_warnings(name: str, policy: object, backtests: Iterable["Backtest | None"]) -> tuple[str, ...]:
    """A warning if the policy was trained on dates that a backtest covers, and otherwise none.

    `backtests` is iterated only for a policy that has seen real sales.
    """
    trained = getattr(policy, "trained", None)
    last = getattr(trained, "last_date", None)
    if not isinstance(last, datetime.date):
        return ()
    first = getattr(trained, "first_date", None) or datetime.date.min
    # The shop's name is ignored: a renamed copy has the same sales, and a neighbour has similar ones.
    for backtest in filter(None, backtests):
        if first <= backtest.last_date and last >= backtest.first_date:
            return (
                f"Warning: {name} was trained on sales up to {last}, and this test starts on"
                f" {backtest.first_date}. It may have seen the answers, so its figures are no fair test.",
            )
    return ()


class _Entry(NamedTuple):
    """One column of a comparison: a policy, or a group of training runs of one method."""

    name: str
    runs: dict[str, PolicyLike]
    """The resolved policies by name. An entry that is not a group has only itself."""
    is_group: bool

    def title(self, run: str) -> str:
        return f"{self.name} ({run})" if self.is_group else run


def _resolve_entries(runner: Runner, policies: Mapping[str, Any] | Iterable[Any] | None) -> list[_Entry]:
    """Resolve every policy before any plays, and report all that are wrong at once."""
    named, found = _named_policies(runner, policies), dict[str, _Entry]()
    problems = [] if named else ["give at least one policy"]
    for name, given in named:
        try:
            if name in found:
                raise InputError(f"policy {name!r} is listed twice")
            is_group = isinstance(policies, Mapping) and _is_group(given)
            found[name], runs = (
                _Entry(name, {}, is_group),
                _group_runs(name, given) if is_group else {name: given},
            )
        except InputError as error:
            problems += error.problems
            continue
        for run, policy in runs.items():
            try:
                found[name].runs[run] = runner.resolve(policy)
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)
    return list(found.values())


def _named_policies(
    runner: Runner, policies: Mapping[str, Any] | Iterable[Any] | None
) -> list[tuple[str, Any]]:
    if policies is None:
        return [(name, name) for name in runner.default_policies()]
    if isinstance(policies, Mapping):
        return [(str(name), policy) for name, policy in policies.items()]
    listed = policies if isinstance(policies, Iterable) and not isinstance(policies, str) else [policies]
    if any(map(_is_group, listed := list(listed))):
        raise InputError('a group of training runs needs a name: give a dict, such as {"mine": [a, b, c]}')
    return [(name_of(policy), policy) for policy in listed]


def _is_group(given: object) -> bool:
    return isinstance(given, list | tuple | Mapping) and not callable(given)


def _group_runs(method: str, given: Mapping[str, PolicyLike] | Iterable[PolicyLike]) -> dict[str, PolicyLike]:
    policies = list(given.values() if isinstance(given, Mapping) else given)
    names = [*map(str, given)] if isinstance(given, Mapping) else [*map(name_of, policies)]
    if not policies:
        raise InputError(f"group {method!r} has no policies")
    # A repeated run would narrow the interval between runs.
    keys = [id(policy) if callable(policy) else name_of(policy) for policy in policies]
    if len(set(keys)) < len(keys):
        repeat = next(at for at, key in enumerate(keys) if key in keys[:at])
        raise InputError(f"group {method!r} has {names[repeat]!r} twice")
    return dict(zip(unique_names(names, lambda: keys), policies, strict=True))


def _title(task: Any, names: Sequence[str]) -> str:
    if len(names) == 1:
        return names[0]
    return os.fspath(task) if isinstance(task, str | os.PathLike) else f"{len(names)} tasks"


def _unplayed_shop_warnings(shops: Shops, names: Sequence[str]) -> tuple[str, ...]:
    if len(shops.names) == (given := len(set(names))):
        return ()
    return (
        f"Warning: only {len(shops.names):,} of the {given:,} shops had a turn:"
        f" play at least {len(names):,} episodes.",
    )


def _backtests(
    runner: Runner, shops: Sequence[Task], settings: Mapping[str, Any]
) -> Iterator["Backtest | None"]:
    """The backtests that are played. A runner of several histories has none itself, though each plays one."""
    yield runner.backtest
    if len(shops) > 1:
        yield from (open_runner(each, 1, **settings).backtest for each in shops if held_out(each))


def _play(
    runner: Runner,
    cluster: "Cluster | None",
    name: str,
    policy: PolicyLike,
    seeds: NDArray[np.int64],
    trace: bool,
    progress: Progress | None,
) -> Result:
    """One policy's episodes, played in shards here or on the cluster."""
    count, start = len(seeds), time.perf_counter()
    size = min(runner.shard_size(policy), cluster.shard_size(count) if cluster else count)
    traced = min(size, TRACED_EPISODES) if runner.backtest else TRACED_EPISODES  # a backtest traces one shard
    shards = _shards(count, size, int(seeds[0]), traced if trace else 0)
    if cluster:
        playing = cluster.play(runner, name, policy, shards)
    else:
        playing = (runner.play(name, policy, shard) for shard in shards)
    played = list(_with_progress(playing, name, count, progress))
    seconds = time.perf_counter() - start if cluster else sum(part.seconds for part in played)
    figures, traces = (
        concatenate_columns(part.figures for part in played),
        concatenate_columns(part.traces for part in played),
    )
    if runner.backtest:
        sums = {
            key: np.sum([part.product_sums[key] for part in played], axis=0) / count
            for key in played[0].product_sums
        }
        return Result(runner.task.name, name, seeds, figures, seconds, {}, runner.backtest, sums, traces)
    if traces:
        traces["step"] = traced_steps(runner.traced_length)
    return Result(runner.task.name, name, seeds, figures, seconds, traces)


def _checked_episodes(episodes: SupportsIndex, first_seed: int, policies: int) -> int:
    count = whole_number("episodes", episodes, MAX_EPISODES)
    if first_seed + count - 1 > MAX_SEED:
        raise InputError(f"seed {first_seed} is too large for {count:,} episodes: the last may be {MAX_SEED}")
    require_memory(count * policies * _BYTES_PER_ROW, f"the results of {count:,} episodes")
    return count


def _shards(count: int, size: int, first_seed: int, traced: int) -> Iterator[Shard]:
    """Split `count` episodes into shards of at most `size`. The first `traced` episodes are traced."""
    edge = min(traced, count)
    for part, trace in ((range(edge), True), (range(edge, count), False)):
        for start in range(0, len(part), size):
            yield Shard(part[start : start + size], first_seed, trace)


def _with_progress(
    playing: Iterable[ShardResult], name: str, count: int, progress: Progress | None
) -> Iterator[ShardResult]:
    done = 0
    for part in playing:
        done += len(part.figures["steps"])
        if progress:
            progress(name, done, count)
        yield part
