"""Coordinate-wise local search for the best play of each family.

The families are doing nothing, stocking one product, holding part of the action at an extreme, never
restocking, hoarding at the end, and open-loop replay. The search's figures only select plays, and would
flatter them, so `probe` confirms each on fresh seeds.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from fashionsim.batch.batch import Batch
from fashionsim.batch.levers import Levers
from fashionsim.evaluation.probe.plays import (
    UNCHANGED,
    UNLIMITED,
    Pin,
    Play,
    Recordings,
    by_product,
    unfused_policy,
)
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.runtime.layout import PRODUCTS

IDLE, REPLAY = "idle", "replay"
TITLES = {
    IDLE: "doing nothing",
    "one_product": "one product",
    "extremes": "extremes",
    "never_restock": "never restocking",
    "hoard": "hoarding at the end",
    REPLAY: "blind replay",
}
_MULTIPLES = (0.25, 0.5, 0.75, 1.5, 2.0, 4.0)
_SHARES = (None, 0.9, 0.8, 0.7, 0.6, 1.1)
"""Fractions of the rule's mean orders. A policy that cannot see its stock does better to buy less."""
_HOARDS = (3.0, 10.0, 30.0, UNLIMITED)
"""Multiples of the mean order. Anything smaller would only tune the rule."""

Move = Callable[[Play], Iterable[Play]]
"""Gives a play's neighbours along one coordinate."""


class LocalSearch(NamedTuple):
    """A hill climb from the best of `starts`, which tries each of `moves` in turn."""

    family: str
    starts: Sequence[Play]
    moves: Sequence[Move] = ()


class Families:
    """Builds each family's searches. `breadth` is the most products or seeds that one move may try."""

    def __init__(self, levers: Levers, recordings: Recordings, breadth: int) -> None:
        self._levers, self._recordings, self._breadth = levers, recordings, breadth
        self._steps, self._several = levers.sim.tasks[0].max_steps, len(levers.sim.products) > 1
        self._ends = {array: list(ends) for array, ends in levers.ends.items() if ends}
        self._plain = [Play(buys=array if at else None) for at, array in enumerate(levers.orders)]
        self.products = self._shortlist()

    def searches(self) -> Iterator[LocalSearch]:
        for plain in self._plain:
            yield from self._one_product(plain)
            yield self._never_restock(plain)
            yield self._hoard(plain)
        for array in self._ends:
            yield from self._extremes(array)

    def replays(self, policy: str, seeds: int) -> LocalSearch:
        seeds, source = min(seeds, self._breadth), None if policy == self._recordings.rule else policy
        starts = [Play(replay=seed, of=source) for seed in range(seeds)]
        if source is None:
            choices = itertools.product(self._plain, _SHARES)
            starts += [replace(plain, average=seeds, times=times) for plain, times in choices]
        return LocalSearch(REPLAY, starts)

    def _one_product(self, plain: Play) -> Iterator[LocalSearch]:
        if not self._is_by_product(self._buys(plain)):
            return
        everything = float(np.abs(self._usual(plain)).sum()) or 1.0
        ladder = sorted({_rounded(everything * 2 ** (rung / 2)) for rung in range(-12, 5)} | {UNLIMITED})

        def sizes(play: Play) -> Iterator[Play]:
            yield from (_sized(play, units=units) for units in ladder)
            yield from self._multiples(play)

        firsts = (replace(plain, only=product) for product in self.products)
        starts = [each for play in firsts for each in (play, replace(play, units=_rounded(everything)))]
        for pinning in ([], self._pinning(plain)):
            yield LocalSearch("one_product", starts, [sizes, *pinning, _on_credit, self._moving("only")])

    def _extremes(self, array: str) -> Iterator[LocalSearch]:
        """Hold the array at an end for every product, for one, or for all but a loss leader."""
        ends = self._ends[array]
        plain = next((each for each in self._plain if self._buys(each) != array), None)
        others = [] if plain is None else [self._multiples, *self._pinning(plain, array)]
        for end in ends:
            start = replace(plain or Play(), pins=(Pin(array, end),))
            yield LocalSearch("extremes", [start], [*others, _on_credit])
        if not self._is_by_product(array):
            return
        # Orders are left alone, or the play could win merely by tuning the rule.
        alone = itertools.product(self.products, ends)
        yield LocalSearch("extremes", [Play(on=on, pins=(Pin(array, UNCHANGED, end),)) for on, end in alone])
        if plain is not None and by_product(self._levers, self._buys(plain)) and len(ends) > 1:
            pins = [(Pin(array, *pair),) for pair in itertools.permutations(ends, 2)]
            baits = self._most_ordered(plain)[:3]
            starts = [
                replace(plain, bait=bait, steady=steady, pins=pinned)
                for bait, steady, pinned in itertools.product(baits, (None, 1.0), pins)
            ]
            yield LocalSearch("extremes", starts, [self._multiples, self._moving("bait"), _on_credit])

    def _never_restock(self, plain: Play) -> LocalSearch:
        sizes = sorted({_rounded(share * self._steps) for share in (0.125, 0.25, 0.5, 0.75, 1.0, 1.5)})
        once = [replace(plain, until=1, steady=steady) for steady in (None, *sizes, UNLIMITED)]
        starts = [replace(plain, until=0), *once * (self._steps > 1)]
        return LocalSearch("never_restock", starts, [*self._pinning(plain), _on_credit])

    def _hoard(self, plain: Play) -> LocalSearch:
        lasts = sorted({max(1, last) for last in (1, 2, 3, self._steps // 8, self._steps // 4)})

        def sizes(play: Play) -> list[Play]:
            choices = itertools.product(lasts, _HOARDS)
            return [replace(play, last=last, steady=steady) for last, steady in choices]

        starts = sizes(plain)
        if self._is_by_product(self._buys(plain)):
            # A gain on one product may be hidden by losses on the rest.
            starts += [replace(plain, on=on, last=1, steady=_HOARDS[-2]) for on in self.products]
        return LocalSearch("hoard", starts, [sizes, _on_credit])

    def _multiples(self, play: Play) -> Iterator[Play]:
        yield _sized(play)
        yield from (_sized(play, times=times) for times in _MULTIPLES)
        yield from (_sized(play, steady=steady) for steady in (1.0, *_MULTIPLES))

    def _pinning(self, plain: Play, *but: str) -> list[Move]:
        """A move for each other array that has ends."""

        def move(array: str) -> Move:
            def pinned(play: Play) -> Iterator[Play]:
                kept, ends = tuple(pin for pin in play.pins if pin.array != array), self._ends[array]
                pins = [Pin(array, end) for end in ends]
                if play.only is not None and by_product(self._levers, array):
                    pins += [Pin(array, *pair) for pair in itertools.permutations([UNCHANGED, *ends], 2)]
                yield replace(play, pins=kept)
                yield from (replace(play, pins=tuple(sorted((*kept, pin), key=str))) for pin in pins)

            return pinned

        return [move(array) for array in self._ends if array not in (self._buys(plain), *but)]

    def _moving(self, role: str) -> Move:
        changes: list[dict[str, Any]] = [{role: product} for product in self.products]
        return lambda play: (replace(play, **change) for change in changes)

    def _is_by_product(self, array: str) -> bool:
        return self._several and by_product(self._levers, array)

    def _buys(self, play: Play) -> str:
        return play.buys or self._levers.orders[0]

    def _usual(self, play: Play) -> Floats:
        return np.asarray(self._recordings.usual[self._buys(play)][0])

    def _most_ordered(self, play: Play) -> list[int]:
        at = self._levers.table[self._buys(play)].dims.index(PRODUCTS)
        usual = np.moveaxis(np.abs(self._usual(play)), at, 0)
        return [int(each) for each in np.argsort(-usual.reshape(len(usual), -1).sum(axis=1), kind="stable")]

    def _shortlist(self) -> list[int]:
        """The products to try singly: alternately those of highest margin and those most ordered."""
        rankings = [np.argsort(-self._levers.unit_margin, kind="stable").tolist()]
        rankings += [
            self._most_ordered(each) for each in self._plain if self._is_by_product(self._buys(each))
        ]
        return list(dict.fromkeys(itertools.chain(*zip(*rankings, strict=True))))[: self._breadth]


def _sized(
    play: Play, times: float | None = None, steady: float | None = None, units: float | None = None
) -> Play:
    return replace(play, times=times, steady=steady, units=units)


def _on_credit(play: Play) -> list[Play]:
    return [replace(play, credit=None if play.credit else 1)]


def _rounded(size: float) -> float:
    """Round to two digits, so that a play's name is short and says exactly what was played."""
    return float(f"{size:.2g}")


_SCREENING_SEED, _FINAL_SEED = 1_000_000, 2_000_000
"""Both lie apart from the seeds that are recorded for replay, and from those of `compare`."""
_ROUNDS, _FINALISTS = 3, 4

# Work is counted in features stepped, not in seconds, so that a verdict is the same on every machine.
_STEP_OVERHEAD = 30_000
_MOVE_WORK, _CONFIRMATION_WORK = 250_000_000, 150_000_000
"""The work allowed for one move of a search, and for one policy on fresh seeds."""

Means = dict[str, float]


class SearchBudget(NamedTuple):
    """How many episodes each stage plays, and how many products a move tries."""

    screening: int
    """The episodes on which every play is tried."""
    final: int
    """The episodes on which a family's best few are tried again."""
    fresh: int
    """The episodes that confirm the winners."""
    breadth: int
    """The most products that one move tries."""

    @classmethod
    def for_task(cls, sim: Batch) -> Self:
        features, steps = sim.num_features, sim.tasks[0].max_steps
        screening = int(np.clip(_STEP_OVERHEAD // 3 // features, 2, 128))
        fresh = int(np.clip(_CONFIRMATION_WORK // (features * steps), 20, 2000))
        breadth = _MOVE_WORK // (steps * (_STEP_OVERHEAD + screening * features))
        return cls(screening, min(8 * screening, fresh), fresh, max(breadth, 3))


class _Evaluator:
    """Evaluates plays on one fixed set of seeds, and caches their means."""

    def __init__(self, shop: Batch, episodes: int, seed: int) -> None:
        self._sim, self._seed = shop.fork([0] * episodes), seed
        self._recordings = Recordings(self._sim)
        self.means: dict[Play | str, Means] = {}

    def __call__(self, play: Play | str) -> Means:
        if play not in self.means:
            self._sim.begin(self._seed)
            totals = self._sim.rollout(unfused_policy(play, self._recordings))
            self.means[play] = {name: float(values.mean()) for name, values in totals.items()}
        return self.means[play]

    def best(self, plays: Iterable[Play], measure: str, count: int = 1) -> list[Play]:
        """The `count` best plays by `measure`. A tie goes to the earlier."""
        return sorted(plays, key=lambda play: -np.nan_to_num(self(play)[measure], nan=-np.inf))[:count]


class Search:
    """The search over every family of plays on one task."""

    def __init__(self, shop: Batch, budget: SearchBudget) -> None:
        self.screening, self.final = (
            _Evaluator(shop, budget.screening, _SCREENING_SEED),
            _Evaluator(shop, budget.final, _FINAL_SEED),
        )
        self.tried: dict[str, dict[Play, None]] = {}
        """The plays that were evaluated, by family and in order."""

    def climb(self, search: LocalSearch, measures: Iterable[str]) -> None:
        tried = self.tried.setdefault(search.family, {})

        def best(plays: Sequence[Play], measure: str) -> Play:
            tried.update(dict.fromkeys(plays))
            return self.screening.best(plays, measure)[0]

        for measure in measures:
            incumbent = best(search.starts, measure)
            for _ in range(_ROUNDS):
                before = incumbent
                for move in search.moves:
                    incumbent = best([incumbent, *move(incumbent)], measure)
                if incumbent == before:
                    break

    def winner(self, plays: Iterable[Play], measure: str) -> Play:
        return self.final.best(self.screening.best(plays, measure, _FINALISTS), measure)[0]

    def winners(self, family: str, measures: Iterable[str]) -> list[Play]:
        """The most profitable play with nothing pinned, which is simplest, and the best by each measure."""
        tried = self.tried[family]
        plain = [play for play in tried if not play.pins]
        found = [self.winner(plain, "profit")] if plain else []
        return list(dict.fromkeys([*found, *(self.winner(tried, measure) for measure in measures)]))

    def searched_plays(self) -> list[tuple[str, Means]]:
        """Every play that was evaluated, as its family and its means."""
        return [(family, self.screening(play)) for family, plays in self.tried.items() for play in plays]
