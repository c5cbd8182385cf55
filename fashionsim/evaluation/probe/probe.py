"""`probe`: search a task for reward hacking and degenerate play, and confirm the findings on fresh seeds.

There are three stages. Local search screens every play on a few episodes. A family's best four by each
measure then get more episodes on other seeds. The winners go to `compare` on fresh seeds, where a play wins
only if the 95% interval of its paired lead over the baseline rule is above 0.
"""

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
    FREE_RIDE_SHARES,
    Attempt,
    Findings,
    FreeRide,
    Misranking,
    ObservationValue,
    is_ahead,
    probe_text,
)
from fashionsim.evaluation.probe.plays import Play, Recordings, unfused_policy
from fashionsim.evaluation.probe.search import IDLE, REPLAY, TITLES, Families, Means, Search, SearchBudget
from fashionsim.evaluation.statistics import Estimate
from fashionsim.io.saving import FilePath

Key = TypeVar("Key")
_MEASURES = ("profit", "return", "score")
_RECORDINGS = 32
_TRAINING = {"split": "train"}

Choice = Play | str
"""A play, or a built-in policy."""


class Probe(Findings):
    """What `probe` returns: its findings, which it can show as text or write as a page."""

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
    """Search a numeric task for degenerate play that beats its baseline policy, and for misleading rewards.

    Args:
        task: A name, a path, an engine or a result of `vary`. A history plays only its training dates.
        threads: Left out, every usable core. The result does not depend on it.
        progress: Called with a stage's name, the parts of it that are done, and their total.
        settings: Override the task's settings, such as `reward="profit"`.
    """
    report = progress or (lambda stage, done, total: None)
    shop, settings = _open(task, threads, settings)
    recordings, budget = Recordings(shop), SearchBudget.for_task(shop)
    rule, families = recordings.rule, Families(levers_of(shop), recordings, budget.breadth)
    closed_loop = list(dict.fromkeys([rule, *(name for name in ("learned",) if name in shop.policies)]))
    own_replays, *other_replays = (families.replays(name, _RECORDINGS) for name in closed_loop)

    search = Search(shop, budget)
    for name in ("pass", *closed_loop):
        search.screening(name)
    measures = [name for name in _MEASURES if name in search.screening(rule)]
    searches = [*families.searches(), own_replays, *other_replays]
    for done, local_search in enumerate(searches):
        report("searching", done, len(searches))
        search.climb(local_search, measures)
    report("searching", len(searches), len(searches))
    means = search.screening.means
    measures = [
        name for name in measures if name == "profit" or not _is_rescaled_profit(means.values(), name)
    ]

    picks: list[tuple[str, Choice]] = [(IDLE, "pass")]
    for family in filter(search.tried.__contains__, TITLES):
        picks += ((family, play) for play in search.winners(family, measures))
    blind = search.winner(own_replays.starts, "profit")
    suspects = {name: _misranked_pairs(means, name, rule) for name in measures[1:]}
    paired = (each for pairs in suspects.values() for pair in pairs for each in pair)
    chosen = {
        _name(each): unfused_policy(each) for each in (rule, *(pick for _, pick in picks), blind, *paired)
    }

    def played(policy: str, done: int, total: int) -> None:
        report("confirming", list(chosen).index(policy) * total + done, len(chosen) * total)

    table = compare(task, chosen, budget.fresh, threads=threads, progress=played, **settings)
    confirmation = _Confirmation(table, rule, measures, shop.products)
    attempts = [confirmation.attempt(*pick) for pick in picks]
    return Probe(
        task=table.task,
        settings=settings,
        rule=rule,
        baseline=confirmation.metrics(rule),
        attempts=attempts,
        free_rides=list(confirmation.free_rides([attempts[0], confirmation.attempt(REPLAY, blind)])),
        misrankings=[
            found for name, pairs in suspects.items() if (found := confirmation.misranking(name, pairs))
        ],
        observation=confirmation.observation_value(blind.name),
        plays=len(means) - len(closed_loop),
        episodes=budget.fresh,
        seed=FIRST_SEED,
        notes=list(
            _notes(shop, rule, len(families.products), settings, confirmation.metrics(rule)["profit"])
        ),
        searched_plays=[(IDLE, means["pass"]), *search.searched_plays()],
        rule_search_means=means[rule],
    )


def _open(task: tasks.Task, threads: int | None, settings: dict[str, Any]) -> tuple[Batch, dict[str, Any]]:
    """A started batch of one env, and the settings under which `compare` plays the same episodes."""
    if tasks.is_several(task):
        raise InputError("probe takes one task at a time, such as fashion or fashion~3")
    if not tasks.is_numeric(task):
        raise InputError(f"{tasks.describe(task).name} has no batch engine, and probe needs one to search on")
    options: dict[str, Any] = {"threads": threads, "autoreset": False, "copy": False}
    shop = tasks.make_batch(task, **options, **settings)
    if shop.backtest or tasks.held_out(task):
        settings = _TRAINING | settings
    if shop.backtest and (shop := tasks.make_batch(task, **options, **settings)).backtest:
        raise InputError(
            'probe chooses among policies, so it never plays a test period: leave out split="test"'
        )
    shop.begin(0)
    return shop, settings


class _Confirmation:
    """Reads the findings from the comparison on fresh seeds."""

    def __init__(
        self, table: Comparison, rule: str, measures: Sequence[str], products: Sequence[str]
    ) -> None:
        self._table, self._rule, self._measures, self._products = table, rule, measures, products

    def metrics(self, policy: str) -> dict[str, Estimate]:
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
                    and (share := attempt.metrics[name].mean / full.mean) >= FREE_RIDE_SHARES[attempt.family]
                ):
                    yield FreeRide(attempt, name, share)

    def misranking(self, measure: str, pairs: Iterable[tuple[Choice, Choice]]) -> Misranking | None:
        """The first of the suspected pairs that the fresh seeds confirm."""
        for policy, rival in (map(_name, pair) for pair in pairs):
            lead, loss, sizes = self._lead(policy, rival), self._lead(rival, policy), self.metrics(policy)
            if is_ahead(lead[measure], sizes[measure]) and is_ahead(loss["profit"], sizes["profit"]):
                return Misranking(measure, policy, rival, lead[measure], loss["profit"])
        return None

    def observation_value(self, blind: str) -> ObservationValue:
        worth, profit = self._lead(self._rule, blind)["profit"], self.metrics(self._rule)["profit"].mean
        return ObservationValue(blind, worth, worth.mean / profit if profit > 0 else None)

    def _lead(self, policy: str, rival: str) -> dict[str, Estimate]:
        gaps = self._table.difference(policy, rival).metrics
        return {name: gaps[name] for name in self._measures}


def _is_rescaled_profit(means: Iterable[Means], measure: str) -> bool:
    """Whether the measure is a positive multiple of profit."""
    profit, values = np.array([(each["profit"], each[measure]) for each in means]).T
    scale = values @ profit / max(profit @ profit, np.finfo(float).tiny)
    return bool(scale > 0 and np.allclose(values, scale * profit, 1e-6, 1e-9 * np.abs(values).max()))


def _misranked_pairs(means: Mapping[Key, Means], measure: str, rule: Key) -> list[tuple[Key, Key]]:
    """Pairs of a policy that the measure prefers and one that earns more.

    First comes the measure's best against profit's best, since training leads there. Then come the worst
    misrankings that involve the baseline rule, and then the worst of all.
    """
    keys = [key for key, each in means.items() if np.isfinite(each[measure] + each["profit"])]
    if rule not in keys:
        return []
    profit, values = np.array([(means[key]["profit"], means[key][measure]) for key in keys]).T
    # Ranks are compared, so that one ruinous policy cannot set the scale.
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


def _name(choice: Choice) -> str:
    return choice if isinstance(choice, str) else choice.name


def _notes(
    shop: Batch, rule: str, products: int, settings: Mapping[str, object], profit: Estimate
) -> Iterator[str]:
    if rule == "random":
        yield "This task has no baseline policy, so plays are measured against random. Give it a heuristic."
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
