"""`compare`: from a task and some policies to a table."""

import contextlib
import dataclasses
import datetime
import operator
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.environment import MAX_SEED, checked_seed
from fashionsim.core.errors import InputError
from fashionsim.core.memory import require_memory
from fashionsim.core.tasks import DEFAULT_TASK, Task, held_out, is_recorded, is_several, members
from fashionsim.core.validation import checked_flag
from fashionsim.evaluation.results import Result, Shops, Table, told_apart
from fashionsim.evaluation.runners import (
    TRACED_EPISODES,
    Played,
    Runner,
    Shard,
    joined,
    open_runner,
    traced_steps,
)
from fashionsim.evaluation.summary import comparison_text
from fashionsim.io.saving import FilePath
from fashionsim.policies.lookup import PolicyLike, name_of

if TYPE_CHECKING:
    from fashionsim.batch.backtest import Backtest
    from fashionsim.evaluation.cluster import Cluster


# -- What is compared: policies under their names, and training runs grouped under their method's.


class Entry(NamedTuple):
    name: str
    runs: dict[str, PolicyLike]
    """Resolved policies by name. One that is no group has only itself."""
    is_group: bool

    def title(self, run: str) -> str:
        return f"{self.name} ({run})" if self.is_group else run


def entries(arena: Runner, policies: Mapping[str, Any] | Iterable[Any] | None) -> list[Entry]:
    """Find every policy before any plays, and report all that are wrong at once."""
    named, found = _named(arena, policies), dict[str, Entry]()
    problems = [] if named else ["give at least one policy"]
    for name, given in named:
        try:
            if name in found:
                raise InputError(f"policy {name!r} is listed twice")
            is_group = isinstance(policies, Mapping) and _is_group(given)
            found[name], runs = Entry(name, {}, is_group), _runs(name, given) if is_group else {name: given}
        except InputError as error:
            problems += error.problems
            continue
        for run, policy in runs.items():
            try:
                found[name].runs[run] = arena.resolve(policy)
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)
    return list(found.values())


def _named(arena: Runner, policies: Mapping[str, Any] | Iterable[Any] | None) -> list[tuple[str, Any]]:
    if policies is None:
        return [(name, name) for name in arena.usual_policies()]
    if isinstance(policies, Mapping):
        return [(str(name), policy) for name, policy in policies.items()]
    listed = policies if isinstance(policies, Iterable) and not isinstance(policies, str) else [policies]
    if any(map(_is_group, listed := list(listed))):
        raise InputError('a group of training runs needs a name: give a dict, such as {"mine": [a, b, c]}')
    return [(name_of(policy), policy) for policy in listed]


def _is_group(given: object) -> bool:
    return isinstance(given, list | tuple | Mapping) and not callable(given)


def _runs(method: str, given: Mapping[str, PolicyLike] | Iterable[PolicyLike]) -> dict[str, PolicyLike]:
    policies = list(given.values() if isinstance(given, Mapping) else given)
    names = [*map(str, given)] if isinstance(given, Mapping) else [*map(name_of, policies)]
    if not policies:
        raise InputError(f"group {method!r} has no policies")
    # A repeat would pass for a run that agrees with the others.
    keys = [id(policy) if callable(policy) else name_of(policy) for policy in policies]
    if len(set(keys)) < len(keys):
        repeat = next(at for at, key in enumerate(keys) if key in keys[:at])
        raise InputError(f"group {method!r} has {names[repeat]!r} twice")
    return dict(zip(told_apart(names, lambda: keys), policies, strict=True))


# -- Telling when a trained policy has seen the dates that it is judged on.


def leakage_warnings(name: str, policy: object, replays: Iterable["Backtest | None"]) -> tuple[str, ...]:
    """A warning, or none. `replays` is only gone through for a policy that has seen real sales."""
    trained = getattr(policy, "trained", None)
    last = getattr(trained, "last_date", None)
    if not isinstance(last, datetime.date):
        return ()
    first = getattr(trained, "first_date", None) or datetime.date.min
    # Whatever the shop: a copy under another name has the same sales, and a neighbour has like ones.
    for replay in filter(None, replays):
        if first <= replay.last_date and last >= replay.first_date:
            return (
                f"Warning: {name} was trained on sales up to {last}, and this test starts on"
                f" {replay.first_date}. It may have seen the answers, so its figures are no fair test.",
            )
    return ()


FIRST_SEED = 1_000_000_000
"""Far from the seeds that people train on."""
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
    arena = open_runner(listed, threads if ray is None or threads is not None else 1, **settings)
    players = entries(arena, policies)
    runs = [policy for entry in players for policy in entry.runs.values()]
    if episodes is None:
        episodes = max(min(map(arena.default_episodes, runs)), len(listed))
    count = _checked_episodes(episodes, first_seed, len(runs))
    seeds = first_seed + np.arange(count, dtype=np.int64)
    names = told_apart(arena.names, arena.contents)
    shops = Shops.dealt(names, count, any(map(is_recorded, listed))) if is_several(task) else None
    unplayed = _unplayed(shops, names) if shops else ()
    with contextlib.ExitStack() as stack:
        cluster = None
        if ray is not None:
            from fashionsim.evaluation.cluster import connect

            cluster = stack.enter_context(connect(ray, threads or 1))

        def play(name: str, run: str, policy: PolicyLike) -> Result:
            warnings = (
                *unplayed,
                *leakage_warnings(name, arena.function(policy), _replays(arena, listed, settings)),
            )
            played = _play(arena, cluster, name, policy, seeds, trace, progress)
            return dataclasses.replace(
                played, task=_title(task, names), policy=run, shops=shops, warnings=warnings
            )

        results = []
        for entry in players:
            played = [play(entry.title(run), run, policy) for run, policy in entry.runs.items()]
            results.append(Result.from_runs(entry.name, played) if entry.is_group else played[0])
    curve = arena.replay.curve if trace and arena.replay else ()
    return Comparison(
        results, [_play(arena, None, name, name, seeds[:_CURVE_EPISODES], False, None) for name in curve]
    )


def _title(task: Any, names: Sequence[str]) -> str:
    if len(names) == 1:
        return names[0]
    return os.fspath(task) if isinstance(task, str | os.PathLike) else f"{len(names)} tasks"


def _unplayed(shops: Shops, names: Sequence[str]) -> tuple[str, ...]:
    if len(shops.names) == (given := len(set(names))):
        return ()
    return (
        f"Warning: only {len(shops.names):,} of the {given:,} shops had a turn:"
        f" play at least {len(names):,} episodes.",
    )


def _replays(
    arena: Runner, shops: Sequence[Task], settings: Mapping[str, Any]
) -> Iterator["Backtest | None"]:
    """Several histories have no replay, and yet each plays its test."""
    yield arena.replay
    if len(shops) > 1:
        yield from (open_runner(each, 1, **settings).replay for each in shops if held_out(each))


def _play(
    arena: Runner,
    cluster: "Cluster | None",
    name: str,
    policy: PolicyLike,
    seeds: NDArray[np.int64],
    trace: bool,
    progress: Progress | None,
) -> Result:
    count, start = len(seeds), time.perf_counter()
    size = min(arena.shard_size(policy), cluster.fair_share(count) if cluster else count)
    traced = min(size, TRACED_EPISODES) if arena.replay else TRACED_EPISODES  # a diary is of one shard
    shards = _shards(count, size, int(seeds[0]), traced if trace else 0)
    if cluster:
        playing = cluster.play(arena, name, policy, shards)
    else:
        playing = (arena.play(name, policy, shard) for shard in shards)
    played = list(_reporting(playing, name, count, progress))
    seconds = time.perf_counter() - start if cluster else sum(part.seconds for part in played)
    figures, traces = joined(part.figures for part in played), joined(part.traces for part in played)
    if arena.replay:
        sums = {
            key: np.sum([part.product_sums[key] for part in played], axis=0) / count
            for key in played[0].product_sums
        }
        return Result(arena.task.name, name, seeds, figures, seconds, {}, arena.replay, sums, traces)
    if traces:
        traces["step"] = traced_steps(arena.traced_length)
    return Result(arena.task.name, name, seeds, figures, seconds, traces)


def _checked_episodes(episodes: SupportsIndex, first_seed: int, policies: int) -> int:
    whole = hasattr(episodes, "__index__") and not isinstance(episodes, bool)
    count = operator.index(episodes) if whole else 0
    if not 1 <= count <= MAX_EPISODES:
        raise InputError(f"episodes must be a whole number from 1 to {MAX_EPISODES:,}, not {episodes!r}")
    if first_seed + count - 1 > MAX_SEED:
        raise InputError(f"seed {first_seed} is too large for {count:,} episodes: the last may be {MAX_SEED}")
    require_memory(count * policies * _BYTES_PER_ROW, f"the results of {count:,} episodes")
    return count


def _shards(count: int, size: int, first_seed: int, traced: int) -> Iterator[Shard]:
    edge = min(traced, count)
    for part, trace in ((range(edge), True), (range(edge, count), False)):
        for start in range(0, len(part), size):
            yield Shard(part[start : start + size], first_seed, trace)


def _reporting(
    playing: Iterable[Played], name: str, count: int, progress: Progress | None
) -> Iterator[Played]:
    done = 0
    for part in playing:
        done += len(part.figures["steps"])
        if progress:
            progress(name, done, count)
        yield part
