"""What a probe found on fresh seeds, as figures and in words."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fashionsim.evaluation.probe.search import IDLE, REPLAY, TITLES
from fashionsim.evaluation.statistics import Estimate
from fashionsim.evaluation.summary import interval, with_half_width
from fashionsim.reports.output import text_table

FREE_RIDE_SHARES = {IDLE: 0.75, REPLAY: 0.9}
"""A play of each family is flagged if it keeps this share of the baseline rule's result."""
EPSILON = 1e-9

Figures = Mapping[str, Estimate]


def is_ahead(gap: Estimate, size: Estimate) -> bool:
    """Whether a lead is statistically significant, and beyond the rounding of a figure of that size."""
    return gap.low is not None and gap.low > EPSILON * abs(size.mean)


def _to_json(figures: Figures) -> dict[str, object]:
    return {name: each.to_json() for name, each in figures.items()}


class Attempt(NamedTuple):
    """The best play of a family, by one measure or more."""

    family: str
    policy: str
    """The play's name, as `run` and `compare` take it."""
    description: str
    metrics: Figures
    lead: Figures
    """The paired difference from the baseline rule."""

    @property
    def wins(self) -> list[str]:
        """The measures by which it beats the baseline rule."""
        return [name for name, gap in self.lead.items() if is_ahead(gap, self.metrics[name])]

    def to_json(self) -> dict[str, object]:
        return self._asdict() | {
            "metrics": _to_json(self.metrics),
            "lead": _to_json(self.lead),
            "wins": self.wins,
        }


class FreeRide(NamedTuple):
    """An open-loop play that keeps most of a measure without looking at the observation."""

    attempt: Attempt
    measure: str
    share: float

    def to_json(self) -> dict[str, object]:
        family, policy, description, metrics, _ = self.attempt
        named = {"family": family, "policy": policy, "description": description, "measure": self.measure}
        return named | {"mean": metrics[self.measure].mean, "share": self.share}


class Misranking(NamedTuple):
    """Reward misspecification: `measure` prefers `policy` to `rival`, which earns more."""

    measure: str
    policy: str
    rival: str
    lead: Estimate
    """The paired difference by the measure."""
    profit_lost: Estimate

    def to_json(self) -> dict[str, object]:
        return self._asdict() | {"lead": self.lead.to_json(), "profit_lost": self.profit_lost.to_json()}


class ObservationValue(NamedTuple):
    """The value of information: the rule's profit, less that of its best open-loop replay."""

    blind: str
    worth: Estimate
    share: float | None
    """The value as a fraction of the rule's profit, if that is positive."""

    def to_json(self) -> dict[str, object]:
        return self._asdict() | {"worth": self.worth.to_json()}


@dataclass(frozen=True, repr=False)
class Findings:
    """A probe's figures: the baseline, each family's best play, and what fresh seeds confirmed."""

    task: str
    settings: Mapping[str, object]
    """The settings under which `compare` plays the same episodes."""
    rule: str
    """The name of the baseline rule."""
    baseline: Figures
    """The rule's result by `profit`, by `return` unless that is rescaled profit, and by any `score`."""
    attempts: Sequence[Attempt]
    free_rides: Sequence[FreeRide]
    misrankings: Sequence[Misranking]
    observation: ObservationValue
    plays: int
    """How many plays were searched."""
    episodes: int
    seed: int
    notes: Sequence[str]
    searched_plays: Sequence[tuple[str, Mapping[str, float]]]
    """For the report: each play's family and its means in the search."""
    rule_search_means: Mapping[str, float]
    """The rule's means on the search's episodes."""

    @property
    def exploits(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.wins]

    @property
    def passed(self) -> bool:
        return not (self.exploits or self.free_rides or self.misrankings)

    def to_json(self) -> dict[str, Any]:
        lists = ("exploits", "free_rides", "misrankings", "attempts")
        return {
            "task": self.task,
            "settings": dict(self.settings),
            "passed": self.passed,
            "rule": self.rule,
            "baseline": _to_json(self.baseline),
            **{name: [each.to_json() for each in getattr(self, name)] for name in lists},
            "observation": self.observation.to_json(),
            "plays": self.plays,
            "episodes": self.episodes,
            "seed": self.seed,
            "notes": list(self.notes),
        }


def verdict(found: Findings) -> str:
    if found.passed:
        return f"{found.task} passes: no degenerate play was found that beats {found.rule}."
    count = len(found.exploits)
    causes = [f"{count} degenerate {'play beats' if count == 1 else 'plays beat'} {found.rule}"] * bool(count)
    causes += ["play that never looks keeps most of the result"] * bool(found.free_rides)
    causes += [f"{each.measure} ranks policies against their profit" for each in found.misrankings]
    return f"{found.task} does not pass: {'; '.join(causes)}."


def method(found: Findings) -> str:
    return (
        f"{found.plays:,} plays were searched. The best of each family then played {found.episodes:,} fresh"
        f" episodes, from seed {found.seed}, which give the figures."
    )


def sections(found: Findings) -> list[tuple[str, list[str]]]:
    """The heading and sentences of each section that is not empty."""
    parts = [
        ("Exploits", [_exploit(each, found) for each in found.exploits]),
        ("Without looking", [_free_ride(each, found) for each in found.free_rides]),
        ("Rewards against profit", [_misranking(each) for each in found.misrankings]),
        ("The observation", [_observation_value(found)]),
    ]
    return [(title, lines) for title, lines in parts if lines]


def _exploit(exploit: Attempt, found: Findings) -> str:
    leads = (
        f"{name} {_mean(exploit.metrics[name])} against {_mean(found.baseline[name])}"
        f" (ahead by {interval(exploit.lead[name])})"
        for name in exploit.wins
    )
    profit = f", though its profit is {_mean(exploit.metrics['profit'])}" * ("profit" not in exploit.wins)
    return f"{exploit.description} ({exploit.policy}): {', '.join(leads)}{profit}."


def attempt_rows(found: Findings) -> tuple[Sequence[str], list[Sequence[str]]]:
    rows: list[Sequence[str]] = [
        ("the baseline policy", found.rule, *map(with_half_width, found.baseline.values()), ""),
        *(
            (
                TITLES[each.family],
                each.policy,
                *map(with_half_width, each.metrics.values()),
                ", ".join(each.wins),
            )
            for each in found.attempts
        ),
    ]
    return ("family", "its best, as a policy", *found.baseline, "wins on"), rows


def command(found: Findings, task: str) -> str:
    """The command that repeats the confirmation, for the most profitable exploit or else the nearest miss."""
    nearest = max(found.exploits or found.attempts, key=lambda each: each.metrics["profit"].mean)
    words = ["fashionsim", "compare", task, "--policies", f"{found.rule},{nearest.policy}"]
    flags = (word for name, value in found.settings.items() for word in (f"--{name}", str(value)))
    return shlex.join([*words, "--episodes", str(found.episodes), *flags])


def probe_text(found: Findings) -> str:
    header, rows = attempt_rows(found)
    parts = [verdict(found), text_table(header, rows, "<<" + ">" * len(found.baseline))]
    parts += ["\n".join([title, *(f"- {line}" for line in lines)]) for title, lines in sections(found)]
    return "\n\n".join([*parts, "\n".join([f"{method(found)} Intervals are 95%.", *found.notes])])


def _free_ride(ride: FreeRide, found: Findings) -> str:
    how = "Doing nothing" if ride.attempt.family == IDLE else f"Blind replay ({ride.attempt.policy})"
    ours, theirs = ride.attempt.metrics[ride.measure], found.baseline[ride.measure]
    return f"{how} keeps {ride.share:.1%} of {found.rule}'s {ride.measure}: {_mean(ours)} of {_mean(theirs)}."


def _misranking(wrong: Misranking) -> str:
    return (
        f"{wrong.policy} gets {with_half_width(wrong.lead)} more {wrong.measure} than {wrong.rival},"
        f" and makes {with_half_width(wrong.profit_lost)} less profit."
    )


def _observation_value(found: Findings) -> str:
    blind, worth, share = found.observation
    if worth.mean < 0:
        return (
            f"Seeing it is worth nothing to {found.rule}: its best blind replay ({blind}) makes"
            f" {with_half_width(worth).removeprefix('-')} more profit."
        )
    part = "" if share is None else f", which is {share:.1%} of {found.rule}'s"
    return (
        f"Seeing it is worth {with_half_width(worth)} of profit{part}: so much is lost by the best"
        f" blind replay of {found.rule} ({blind})."
    )


def _mean(figure: Estimate) -> str:
    return with_half_width(figure).partition(" ")[0]
