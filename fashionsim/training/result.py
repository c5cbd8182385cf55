"""What `train` returns, and how it reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fashionsim.core import tasks
from fashionsim.evaluation.compare import Comparison, compare
from fashionsim.evaluation.summary import caveats, interval, verdict, with_reach
from fashionsim.io.saving import FilePath
from fashionsim.policies.learned import LearnedPolicy
from fashionsim.reports.output import text_table

TRAINED = "trained"
_RIVALS = ("heuristic", "trend")
_TEST_EPISODES, _LEAST_EPISODES = 2_000, 50
NO_TEST = "Every date was used, so none is left to test on."


class Checkpoint(NamedTuple):
    """How the weights did on validation, so far into training."""

    generation: int
    seconds: float
    profit: float
    """The mean of an episode, over the tasks."""
    gain: float
    """Over the first weights, as a share of each task's own profit then. The best is kept."""


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    policy: LearnedPolicy
    marks: tuple[Checkpoint, ...]
    best: Checkpoint
    generations: int
    steps: int
    """Played in lessons."""
    seconds: float
    cpu_seconds: float
    """Of this process, so without a cluster's."""
    interrupted: bool
    tests: tuple[Comparison, ...] | None = None
    """For each task that has seeds or dates left which training never used. None if none was run."""

    @property
    def warnings(self) -> list[str]:
        """Where the policy that it started from, or another of its tasks, had a test's dates."""
        if not (seen := [table.task for table in self.tests or () if table.warnings]):
            return []
        return [
            f"Warning: the policy has seen sales up to {self.policy.trained.last_date}, which reach into the"
            f" test of {', '.join(seen)}. It may know the answers, so that is no fair test."
        ]

    def summary(self) -> list[str]:
        best, last = self.best, self.policy.trained.last_date
        kept = (
            f"Kept generation {best.generation:,}, which gained {best.gain:.2%} on validation."
            if best.generation
            else "Nothing did better on validation than the policy that it started from, so that is kept."
        )
        return [
            f"{'Stopped after' if self.interrupted else 'Trained for'} {self.seconds:,.1f} s"
            f" ({self.cpu_seconds:,.0f} s of CPU): {self.generations:,} generations, {self.steps:,} steps.",
            kept,
            *([f"It has seen sales up to {last}."] if last else []),
            *([NO_TEST] if self.tests == () else []),
        ]

    def test_rows(self) -> tuple[Sequence[str], list[Sequence[str]]]:
        rows: list[Sequence[str]] = []
        for table in self.tests or ():
            own = with_reach(table.results[TRAINED].metrics["profit"])
            for rival in [name for name in table.results if name != TRAINED]:
                lead = table.difference(TRAINED, rival).metrics["profit"]
                theirs = with_reach(table.results[rival].metrics["profit"])
                rows.append((table.task, rival, theirs, own, interval(lead)))
        return ("task", "against", "its profit", TRAINED, "lead, 95% interval"), rows

    def test_notes(self) -> list[str]:
        """With one task its verdict, and what the test was on."""
        if not self.tests:
            return []
        first = self.tests[0]
        unseen = "seeds that"
        if first.replay:
            unseen = f"{first.replay.span}, which" if len(self.tests) == 1 else "dates that"
        notes = self.warnings or [f"Tested on {unseen} training never used."]
        if len(self.tests) > 1 or self.warnings:
            return notes
        return [verdict(first), *notes, *caveats(first.results[TRAINED])]

    def to_json(self) -> dict[str, Any]:
        figures = ("generations", "steps", "seconds", "cpu_seconds", "interrupted")
        return {
            "environment": self.policy.environment,
            "trained": self.policy.trained.model_dump(mode="json"),
            **{name: getattr(self, name) for name in figures},
            "best": self.best._asdict(),
            "validation": [mark._asdict() for mark in self.marks],
            "tests": [table.to_json() for table in self.tests or ()],
            "warnings": self.warnings,
        }

    def to_html(self, path: FilePath) -> None:
        from fashionsim.training.report import write_report

        names = self.policy.trained.tasks
        write_report(
            path,
            names[0] if len(names) == 1 else f"{len(names)} tasks",
            [*self.test_notes(), *self.summary()],
            self.warnings,
            self.test_rows(),
            [(mark.seconds, mark.gain) for mark in self.marks],
            (self.best.seconds, self.best.gain),
        )

    def __repr__(self) -> str:
        parts = ["\n".join(self.summary())]
        if self.tests:
            parts += ["\n".join(self.test_notes()), text_table(*self.test_rows(), "<<>>>")]
        return "\n\n".join(parts)


def final_test(
    policy: LearnedPolicy, syllabuses: Sequence[tasks.DataSplits], threads: int | None
) -> tuple[Comparison, ...]:
    tables = []
    for each in syllabuses:
        assert each.test is not None
        offered = tasks.describe(each.test, **each.settings).policies
        policies = {**{name: name for name in (*_RIVALS, each.start) if name in offered}, TRAINED: policy}
        episodes = None if each.dates else max(_TEST_EPISODES // len(syllabuses), _LEAST_EPISODES)
        tables.append(compare(each.test, policies, episodes, threads=threads, **each.settings))
    return tuple(tables)
