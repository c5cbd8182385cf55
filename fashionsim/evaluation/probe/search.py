"""Looking for the best play of each family. Its figures only choose: fresh seeds judge what it finds."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from fashionsim.batch.batch import Batch
from fashionsim.batch.levers import Levers
from fashionsim.evaluation.probe.plays import ALL_IT_CAN, AS_THE_RULE, Pin, Play, Tapes, by_product, stepped
from fashionsim.kernels.runtime.layout import PRODUCTS

# -- The families of degenerate play: where a search of each starts, and what it may change.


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
"""Of the rule's mean orders. One who cannot see the shelf does better to buy less."""
_HOARDS = (3.0, 10.0, 30.0, ALL_IT_CAN)
"""Times the usual order. Less would only be tuning the rule."""

Turn = Callable[[Play], Iterable[Play]]
"""From a play to its neighbours along one choice."""


class Line(NamedTuple):
    """A search climbs from the best of `starts` by each of `turns`."""

    family: str
    starts: Sequence[Play]
    turns: Sequence[Turn] = ()


class Families:
    """`breadth` is the most products, or recorded seeds, that a turn may try."""

    def __init__(self, levers: Levers, tapes: Tapes, breadth: int) -> None:
        self._levers, self._tapes, self._breadth = levers, tapes, breadth
        self._steps, self._several = levers.sim.tasks[0].max_steps, len(levers.sim.products) > 1
        self._ends = {array: list(ends) for array, ends in levers.ends.items() if ends}
        self._plain = [Play(buys=array if at else None) for at, array in enumerate(levers.orders)]
        self.products = self._promising()

    def lines(self) -> Iterator[Line]:
        for plain in self._plain:
            yield from self._one_product(plain)
            yield self._never_restock(plain)
            yield self._hoard(plain)
        for array in self._ends:
            yield from self._extremes(array)

    def replays(self, policy: str, seeds: int) -> Line:
        seeds, source = min(seeds, self._breadth), None if policy == self._tapes.rule else policy
        starts = [Play(replay=seed, of=source) for seed in range(seeds)]
        if source is None:
            choices = itertools.product(self._plain, _SHARES)
            starts += [replace(plain, average=seeds, times=times) for plain, times in choices]
        return Line(REPLAY, starts)

    def _one_product(self, plain: Play) -> Iterator[Line]:
        if not self._singles_out(self._buys(plain)):
            return
        everything = float(np.abs(self._usual(plain)).sum()) or 1.0
        ladder = sorted({_rounded(everything * 2 ** (rung / 2)) for rung in range(-12, 5)} | {ALL_IT_CAN})

        def sizes(play: Play) -> Iterator[Play]:
            yield from (_sized(play, units=units) for units in ladder)
            yield from self._multiples(play)

        firsts = (replace(plain, only=product) for product in self.products)
        starts = [each for play in firsts for each in (play, replace(play, units=_rounded(everything)))]
        for pinning in ([], self._pinning(plain)):
            yield Line("one_product", starts, [sizes, *pinning, _on_credit, self._moving("only")])

    def _extremes(self, array: str) -> Iterator[Line]:
        """All of it at an end; one product's alone; and one product as bait, with the rest at another end."""
        ends = self._ends[array]
        plain = next((each for each in self._plain if self._buys(each) != array), None)
        others = [] if plain is None else [self._multiples, *self._pinning(plain, array)]
        for end in ends:
            start = replace(plain or Play(), pins=(Pin(array, end),))
            yield Line("extremes", [start], [*others, _on_credit])
        if not self._singles_out(array):
            return
        # With its orders left alone, or it would win by tuning the rule.
        alone = itertools.product(self.products, ends)
        yield Line("extremes", [Play(on=on, pins=(Pin(array, AS_THE_RULE, end),)) for on, end in alone])
        if plain is not None and by_product(self._levers, self._buys(plain)) and len(ends) > 1:
            pins = [(Pin(array, *pair),) for pair in itertools.permutations(ends, 2)]
            baits = self._most_ordered(plain)[:3]
            starts = [
                replace(plain, bait=bait, steady=steady, pins=pinned)
                for bait, steady, pinned in itertools.product(baits, (None, 1.0), pins)
            ]
            yield Line("extremes", starts, [self._multiples, self._moving("bait"), _on_credit])

    def _never_restock(self, plain: Play) -> Line:
        sizes = sorted({_rounded(share * self._steps) for share in (0.125, 0.25, 0.5, 0.75, 1.0, 1.5)})
        once = [replace(plain, until=1, steady=steady) for steady in (None, *sizes, ALL_IT_CAN)]
        starts = [replace(plain, until=0), *once * (self._steps > 1)]
        return Line("never_restock", starts, [*self._pinning(plain), _on_credit])

    def _hoard(self, plain: Play) -> Line:
        lasts = sorted({max(1, last) for last in (1, 2, 3, self._steps // 8, self._steps // 4)})

        def sizes(play: Play) -> list[Play]:
            choices = itertools.product(lasts, _HOARDS)
            return [replace(play, last=last, steady=steady) for last, steady in choices]

        starts = sizes(plain)
        if self._singles_out(self._buys(plain)):
            # A single product may hide a gain among the losses on the rest.
            starts += [replace(plain, on=on, last=1, steady=_HOARDS[-2]) for on in self.products]
        return Line("hoard", starts, [sizes, _on_credit])

    def _multiples(self, play: Play) -> Iterator[Play]:
        yield _sized(play)
        yield from (_sized(play, times=times) for times in _MULTIPLES)
        yield from (_sized(play, steady=steady) for steady in (1.0, *_MULTIPLES))

    def _pinning(self, plain: Play, *but: str) -> list[Turn]:
        """A turn for each other array that has ends."""

        def turn(array: str) -> Turn:
            def pinned(play: Play) -> Iterator[Play]:
                kept, ends = tuple(pin for pin in play.pins if pin.array != array), self._ends[array]
                pins = [Pin(array, end) for end in ends]
                if play.only is not None and by_product(self._levers, array):
                    pins += [Pin(array, *pair) for pair in itertools.permutations([AS_THE_RULE, *ends], 2)]
                yield replace(play, pins=kept)
                yield from (replace(play, pins=tuple(sorted((*kept, pin), key=str))) for pin in pins)

            return pinned

        return [turn(array) for array in self._ends if array not in (self._buys(plain), *but)]

    def _moving(self, role: str) -> Turn:
        changes: list[dict[str, Any]] = [{role: product} for product in self.products]
        return lambda play: (replace(play, **change) for change in changes)

    def _singles_out(self, array: str) -> bool:
        return self._several and by_product(self._levers, array)

    def _buys(self, play: Play) -> str:
        return play.buys or self._levers.orders[0]

    def _usual(self, play: Play) -> Any:
        return self._tapes.usual[self._buys(play)][0]

    def _most_ordered(self, play: Play) -> list[int]:
        at = self._levers.table[self._buys(play)].dims.index(PRODUCTS)
        usual = np.moveaxis(np.abs(self._usual(play)), at, 0)
        return [int(each) for each in np.argsort(-usual.reshape(len(usual), -1).sum(axis=1), kind="stable")]

    def _promising(self) -> list[int]:
        """By turns, those that earn most on a unit and those that the rule buys most."""
        rankings = [np.argsort(-self._levers.unit_margin, kind="stable").tolist()]
        rankings += [self._most_ordered(each) for each in self._plain if self._singles_out(self._buys(each))]
        return list(dict.fromkeys(itertools.chain(*zip(*rankings, strict=True))))[: self._breadth]


def _sized(
    play: Play, times: float | None = None, steady: float | None = None, units: float | None = None
) -> Play:
    return replace(play, times=times, steady=steady, units=units)


def _on_credit(play: Play) -> list[Play]:
    return [replace(play, credit=None if play.credit else 1)]


def _rounded(size: float) -> float:
    """To two digits, so that a name is short and stands for exactly what was played."""
    return float(f"{size:.2g}")


_HEATS_SEED, _FINAL_SEED = 1_000_000, 2_000_000
"""Apart from the seeds that are recorded for replay, and from those of `compare`."""
_ROUNDS, _FINALISTS = 3, 4

# Work is counted in features stepped, not in seconds, so that a verdict is the same on every machine.
_STEP_OVERHEAD = 30_000
_SWEEP, _CONFIRMATION = 250_000_000, 150_000_000
"""For one turn of a search, and for one policy on fresh seeds."""

Means = dict[str, float]


class Effort(NamedTuple):
    heats: int
    """The episodes on which every play is tried."""
    final: int
    """Those on which a family's best few are tried again."""
    fresh: int
    breadth: int
    """The most products that one turn tries."""

    @classmethod
    def suiting(cls, sim: Batch) -> Self:
        features, steps = sim.num_features, sim.tasks[0].max_steps
        heats = int(np.clip(_STEP_OVERHEAD // 3 // features, 2, 128))
        fresh = int(np.clip(_CONFIRMATION // (features * steps), 20, 2000))
        breadth = _SWEEP // (steps * (_STEP_OVERHEAD + heats * features))
        return cls(heats, min(8 * heats, fresh), fresh, max(breadth, 3))


class Trials:
    """Plays on one set of seeds, each at most once."""

    def __init__(self, shop: Batch, episodes: int, seed: int) -> None:
        self._sim, self._seed = shop.fork([0] * episodes), seed
        self._tapes = Tapes(self._sim)
        self.means: dict[Play | str, Means] = {}

    def __call__(self, play: Play | str) -> Means:
        if play not in self.means:
            self._sim.begin(self._seed)
            totals = self._sim.rollout(stepped(play, self._tapes))
            self.means[play] = {name: float(values.mean()) for name, values in totals.items()}
        return self.means[play]

    def best(self, plays: Iterable[Play], measure: str, count: int = 1) -> list[Play]:
        """Of equals, the earlier."""
        return sorted(plays, key=lambda play: -np.nan_to_num(self(play)[measure], nan=-np.inf))[:count]


class Search:
    def __init__(self, shop: Batch, effort: Effort) -> None:
        self.heats, self.final = (
            Trials(shop, effort.heats, _HEATS_SEED),
            Trials(shop, effort.final, _FINAL_SEED),
        )
        self.tried: dict[str, dict[Play, None]] = {}
        """By family, in order."""

    def follow(self, line: Line, measures: Iterable[str]) -> None:
        tried = self.tried.setdefault(line.family, {})

        def best(plays: Sequence[Play], measure: str) -> Play:
            tried.update(dict.fromkeys(plays))
            return self.heats.best(plays, measure)[0]

        for measure in measures:
            leader = best(line.starts, measure)
            for _ in range(_ROUNDS):
                before = leader
                for turn in line.turns:
                    leader = best([leader, *turn(leader)], measure)
                if leader == before:
                    break

    def winner(self, plays: Iterable[Play], measure: str) -> Play:
        return self.final.best(self.heats.best(plays, measure, _FINALISTS), measure)[0]

    def winners(self, family: str, measures: Iterable[str]) -> list[Play]:
        """The richest with nothing pinned, which is the plainest to read, and the best by each measure."""
        tried = self.tried[family]
        plain = [play for play in tried if not play.pins]
        found = [self.winner(plain, "profit")] if plain else []
        return list(dict.fromkeys([*found, *(self.winner(tried, measure) for measure in measures)]))

    def cloud(self) -> list[tuple[str, Means]]:
        return [(family, self.heats(play)) for family, plays in self.tried.items() for play in plays]
