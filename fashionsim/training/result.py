"""The result of `train`: its checkpoints, its final test, and their summary as text, JSON or a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from fashionsim.core import tasks
from fashionsim.evaluation.compare import Comparison, compare
from fashionsim.evaluation.summary import caveats, interval, verdict, with_half_width
from fashionsim.io.saving import FilePath
from fashionsim.policies.learned import LearnedPolicy
from fashionsim.reports.output import text_table

if TYPE_CHECKING:
    from fashionsim.reports.plots import Plot

TRAINED = "trained"
_BASELINES = ("heuristic", "trend")
_TEST_EPISODES, _MIN_EPISODES = 2_000, 50
NO_TEST = "Every date was used, so none is left to test on."


class Checkpoint(NamedTuple):
    """The validation result of the weights at one point in training."""

    generation: int
    seconds: float
    profit: float
    """The mean profit of an episode, averaged over the tasks."""
    gain: float
    """The gain over the initial weights, as a fraction of each task's initial profit. The best is kept."""


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """What `train` returns: the best policy, its learning curve and its final test."""

    policy: LearnedPolicy
    checkpoints: tuple[Checkpoint, ...]
    best: Checkpoint
    generations: int
    steps: int
    """The environment steps played for gradient estimates, which leaves out validation."""
    seconds: float
    cpu_seconds: float
    """The CPU time of this process, which leaves out a cluster's."""
    interrupted: bool
    tests: tuple[Comparison, ...] | None = None
    """A comparison for each task that has seeds or dates that training never used, or None if no test ran."""

    @property
    def warnings(self) -> list[str]:
        """Warns of leakage, where the start policy or another training task covered a test's dates."""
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
            own = with_half_width(table.results[TRAINED].metrics["profit"])
            for baseline in [name for name in table.results if name != TRAINED]:
                lead = table.difference(TRAINED, baseline).metrics["profit"]
                theirs = with_half_width(table.results[baseline].metrics["profit"])
                rows.append((table.task, baseline, theirs, own, interval(lead)))
        return ("task", "against", "its profit", TRAINED, "lead, 95% interval"), rows

    def test_notes(self) -> list[str]:
        """What the test was played on and, for a single task, its verdict."""
        if not self.tests:
            return []
        first = self.tests[0]
        unseen = "seeds that"
        if first.backtest:
            unseen = f"{first.backtest.span}, which" if len(self.tests) == 1 else "dates that"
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
            "validation": [checkpoint._asdict() for checkpoint in self.checkpoints],
            "tests": [table.to_json() for table in self.tests or ()],
            "warnings": self.warnings,
        }

    def to_html(self, path: FilePath) -> None:
        """Write a page with the verdict, the final test and the learning curve."""
        from fashionsim.reports.pages import write_page

        names, test = self.policy.trained.tasks, self.test_rows()
        opening, *others = *self.test_notes(), *self.summary()
        write_page(
            path,
            "train.html",
            tasks=names[0] if len(names) == 1 else f"{len(names)} tasks",
            verdict=opening,
            warnings=[line for line in others if line in self.warnings],
            small_print=[f"{line.rstrip('.')}." for line in others if line not in self.warnings],
            test=test if test[1] else None,
            curve=self._learning_curve(),
        )

    def _learning_curve(self) -> "Plot":
        import plotly.graph_objects as go

        from fashionsim.reports.plots import COLOURS, plot

        figure, best = go.Figure(), self.best
        seconds, gains = zip(*((each.seconds, each.gain) for each in self.checkpoints), strict=True)
        figure.add_scatter(x=seconds, y=gains, name="validation", mode="lines", line_color=COLOURS[0])
        marker = {"size": 11, "color": COLOURS[1]}
        figure.add_scatter(x=[best.seconds], y=[best.gain], name="kept", mode="markers", marker=marker)
        return plot(figure, "curve", "seconds of training", "gain in profit", yaxis_tickformat=".1%")

    def __repr__(self) -> str:
        parts = ["\n".join(self.summary())]
        if self.tests:
            parts += ["\n".join(self.test_notes()), text_table(*self.test_rows(), "<<>>>")]
        return "\n\n".join(parts)


def final_test(
    policy: LearnedPolicy, splits: Sequence[tasks.DataSplits], threads: int | None
) -> tuple[Comparison, ...]:
    """Compare the trained policy with the baselines on each task's test split."""
    tables = []
    for each in splits:
        assert each.test is not None
        offered = tasks.describe(each.test, **each.settings).policies
        policies = {**{name: name for name in (*_BASELINES, each.start) if name in offered}, TRAINED: policy}
        episodes = None if each.dates else max(_TEST_EPISODES // len(splits), _MIN_EPISODES)
        tables.append(compare(each.test, policies, episodes, threads=threads, **each.settings))
    return tuple(tables)
