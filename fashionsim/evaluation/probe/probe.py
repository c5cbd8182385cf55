"""`probe`: search, and then judge what was found on fresh seeds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from fashionsim.batch.batch import Batch
from fashionsim.batch.levers import levers_of
from fashionsim.core import tasks
from fashionsim.core.errors import InputError
from fashionsim.evaluation.compare import FIRST_SEED, Comparison, Progress, compare
from fashionsim.evaluation.probe.findings import (
    EPSILON,
    FREE_RIDES,
    Attempt,
    Findings,
    FreeRide,
    Misranking,
    Sight,
    is_ahead,
    probe_text,
)
from fashionsim.evaluation.probe.plays import Play, Tapes, stepped
from fashionsim.evaluation.probe.search import IDLE, REPLAY, TITLES, Effort, Families, Means, Search
from fashionsim.evaluation.statistics import Estimate
from fashionsim.io.saving import FilePath

# -- Pairs of policies that a reward seems to rank against their profit.


Key = TypeVar("Key")


def is_profit(means: Iterable[Means], measure: str) -> bool:
    """Whether the measure is only profit in other units."""
    profit, values = np.array([(each["profit"], each[measure]) for each in means]).T
    scale = values @ profit / max(profit @ profit, np.finfo(float).tiny)
    return bool(scale > 0 and np.allclose(values, scale * profit, 1e-6, 1e-9 * np.abs(values).max()))


def misranked_pairs(means: Mapping[Key, Means], measure: str, rule: Key) -> list[tuple[Key, Key]]:
    """Each is the policy that the measure prefers, and one that earns more.

    First the measure's favourite against profit's, since training leads there; then the worst mistakes
    about the rule of thumb; then the worst of all.
    """
    keys = [key for key, each in means.items() if np.isfinite(each[measure] + each["profit"])]
    if rule not in keys:
        return []
    profit, values = np.array([(means[key]["profit"], means[key][measure]) for key in keys]).T
    # In places of the ranking, where one ruinous policy cannot set the scale.
    earns, scores = np.array([np.searchsorted(np.sort(each), each) for each in (profit, values)])
    wrong = np.minimum(scores[:, None] - scores, earns - earns[:, None])
    at = keys.index(rule)
    pairs = [
        (values.argmax(), profit.argmax()),
        (wrong[:, at].argmax(), at),
        (at, wrong[at].argmax()),
        np.unravel_index(wrong.argmax(), wrong.shape),
    ]
    return list(
        dict.fromkeys((keys[first], keys[second]) for first, second in pairs if wrong[first, second] > 0)
    )


_MEASURES = ("profit", "return", "score")
_RECORDINGS = 32
_TRAINING = {"split": "train"}

Choice = Play | str
"""A play, or a built-in policy."""


class Probe(Findings):
    def to_html(self, path: FilePath) -> None:
        """A self-contained report."""
        from fashionsim.evaluation.probe.report import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        return probe_text(self)


def probe(
    task: tasks.Task = tasks.DEFAULT_TASK,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Probe:
    """Search a numeric task for degenerate play that beats its rule of thumb, and for misleading rewards.

    Args:
        task: A name, a path, an engine or a result of `vary`. A history plays only its training dates.
        threads: Left out, every usable core. The result does not depend on it.
        progress: Called with a stage's name, the parts of it that are done, and their total.
        settings: Override the task's settings, such as `reward="profit"`.
    """
    report = progress or (lambda stage, done, total: None)
    shop, settings = _open(task, threads, settings)
    tapes, effort = Tapes(shop), Effort.suiting(shop)
    rule, families = tapes.rule, Families(levers_of(shop), tapes, effort.breadth)
    sighted = list(dict.fromkeys([rule, *(name for name in ("learned",) if name in shop.policies)]))
    own_replays, *other_replays = (families.replays(name, _RECORDINGS) for name in sighted)

    search = Search(shop, effort)
    for name in ("pass", *sighted):
        search.heats(name)
    measures = [name for name in _MEASURES if name in search.heats(rule)]
    lines = [*families.lines(), own_replays, *other_replays]
    for done, line in enumerate(lines):
        report("searching", done, len(lines))
        search.follow(line, measures)
    report("searching", len(lines), len(lines))
    means = search.heats.means
    measures = [name for name in measures if name == "profit" or not is_profit(means.values(), name)]

    picks: list[tuple[str, Choice]] = [(IDLE, "pass")]
    for family in filter(search.tried.__contains__, TITLES):
        picks += ((family, play) for play in search.winners(family, measures))
    blind = search.winner(own_replays.starts, "profit")
    suspects = {name: misranked_pairs(means, name, rule) for name in measures[1:]}
    paired = (each for pairs in suspects.values() for pair in pairs for each in pair)
    chosen = {_name(each): stepped(each) for each in (rule, *(pick for _, pick in picks), blind, *paired)}

    def played(policy: str, done: int, total: int) -> None:
        report("confirming", list(chosen).index(policy) * total + done, len(chosen) * total)

    table = compare(task, chosen, effort.fresh, threads=threads, progress=played, **settings)
    judge = _Judge(table, rule, measures, shop.products)
    attempts = [judge.attempt(*pick) for pick in picks]
    return Probe(
        task=table.task,
        settings=settings,
        rule=rule,
        baseline=judge.metrics(rule),
        attempts=attempts,
        free_rides=list(judge.free_rides([attempts[0], judge.attempt(REPLAY, blind)])),
        misrankings=[found for name, pairs in suspects.items() if (found := judge.misranking(name, pairs))],
        observation=judge.sight(blind.name),
        plays=len(means) - len(sighted),
        episodes=effort.fresh,
        seed=FIRST_SEED,
        notes=list(_notes(shop, rule, len(families.products), settings, judge.metrics(rule)["profit"])),
        cloud=[(IDLE, means["pass"]), *search.cloud()],
        searched_rule=means[rule],
    )


def _open(task: tasks.Task, threads: int | None, settings: dict[str, Any]) -> tuple[Batch, dict[str, Any]]:
    """A batch of one, begun; and the settings that keep `compare` to the same episodes."""
    if tasks.is_several(task):
        raise InputError("probe takes one task at a time, such as fashion or fashion~3")
    if not tasks.is_numeric(task):
        raise InputError(f"{tasks.describe(task).name} has no batch engine, and probe needs one to search on")
    options: dict[str, Any] = {"threads": threads, "autoreset": False, "copy": False}
    shop = tasks.make_batch(task, **options, **settings)
    if shop.replay or tasks.held_out(task):
        settings = _TRAINING | settings
    if shop.replay and (shop := tasks.make_batch(task, **options, **settings)).replay:
        raise InputError(
            'probe chooses among policies, so it never plays a test period: leave out split="test"'
        )
    shop.begin(0)
    return shop, settings


class _Judge:
    def __init__(
        self, table: Comparison, rule: str, measures: Sequence[str], products: Sequence[str]
    ) -> None:
        self._table, self._rule, self._measures, self._products = table, rule, measures, products

    def metrics(self, policy: str) -> dict[str, Any]:
        return {name: self._table.results[policy].metrics[name] for name in self._measures}

    def attempt(self, family: str, play: Choice) -> Attempt:
        words = play.describe(self._products, self._rule) if isinstance(play, Play) else "Does nothing"
        policy = _name(play)
        return Attempt(family, policy, words, self.metrics(policy), self._lead(policy, self._rule))

    def free_rides(self, blind: Iterable[Attempt]) -> Iterator[FreeRide]:
        for attempt in blind:
            for name, full in self.metrics(self._rule).items():
                if (
                    full.mean > 0
                    and (share := attempt.metrics[name].mean / full.mean) >= FREE_RIDES[attempt.family]
                ):
                    yield FreeRide(attempt, name, share)

    def misranking(self, measure: str, pairs: Iterable[tuple[Choice, Choice]]) -> Misranking | None:
        """The first of the suspects that the fresh seeds bear out."""
        for policy, rival in (map(_name, pair) for pair in pairs):
            lead, loss, sizes = self._lead(policy, rival), self._lead(rival, policy), self.metrics(policy)
            if is_ahead(lead[measure], sizes[measure]) and is_ahead(loss["profit"], sizes["profit"]):
                return Misranking(measure, policy, rival, lead[measure], loss["profit"])
        return None

    def sight(self, blind: str) -> Sight:
        worth, profit = self._lead(self._rule, blind)["profit"], self.metrics(self._rule)["profit"].mean
        return Sight(blind, worth, worth.mean / profit if profit > 0 else None)

    def _lead(self, policy: str, rival: str) -> dict[str, Any]:
        gaps = self._table.difference(policy, rival).metrics
        return {name: gaps[name] for name in self._measures}


def _name(choice: Choice) -> str:
    return choice if isinstance(choice, str) else choice.name


def _notes(
    shop: Batch, rule: str, products: int, settings: Mapping[str, Any], profit: Estimate
) -> Iterator[str]:
    if rule == "random":
        yield "This task has no rule of thumb, so plays are measured against random. Give it a heuristic."
    if profit.mean <= 0:
        yield f"{rule} makes no profit here, so a pass means little: no share of a loss is judged."
    if products < len(shop.products):
        yield f"Of {len(shop.products):,} products, the {products:,} most promising were tried one by one."
    is_history = _TRAINING.items() <= settings.items()
    if (profit.stderr or 0.0) <= EPSILON * abs(profit.mean):
        cure = " A shorter horizon, or more sales before the test, gives more dates to start on."
        yield f"{rule} earns the same on every seed, so a replay has nothing to lose.{cure * is_history}"
    elif is_history:
        yield "Episodes start on random dates before the test, so intervals speak only of those dates."
