"""An episode put into words for a person: its goal, what each step did, and what an action would cost.

None of it reaches an agent's observation, and it tells nothing that a shopkeeper would not see.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Generic, Literal

from pydantic import BaseModel, Field
from typing_extensions import TypeVar

from fashionsim.core import engines
from fashionsim.core.environment import ActionT, Environment, Observation, ObservationT, primary_metric
from fashionsim.core.validation import Mistake, Place
from fashionsim.core.wording import MAX_NAMED, and_more, counted

EnvT = TypeVar("EnvT", bound=Environment, default=Environment)

Tone = Literal["plain", "good", "bad"]
DUE_TOO_LATE, MAY_BE_LATE = "Due too late to sell", "May come too late to sell"


class News(BaseModel):
    """One sentence about what happened in a step."""

    text: str
    tone: Tone = "plain"


class Account(BaseModel):
    """What one step did."""

    lines: dict[str, float] = Field(default={}, description="They add up to the step's change in the figure.")
    news: list[News] = []
    verdict: list[str] = Field(default=[], description="At the end, whatever the result needs explaining.")


class Entry(BaseModel):
    """The cost of one part of an action, such as an order, and any note on it."""

    at: Place
    cost: float = 0.0
    note: str = ""


class Quote(BaseModel):
    """What can be said of an action before it is played. It never uses the episode's random draws."""

    mistakes: list[Mistake] = Field(default=[], description="With any, the rest is left blank.")
    entries: list[Entry] = []
    cost: float | None = None
    left: float | None = Field(default=None, description="The cash after that cost, where cash is kept.")
    warning: str | None = Field(default=None, description="Why to think again before playing it.")


class Commentator(Generic[EnvT, ActionT, ObservationT]):
    """Explains one episode in words for the web page, from its reset on.

    This base class suits any environment, and an engine may register a subclass.
    """

    def __init__(self, env: EnvT, opening: ObservationT) -> None:
        self.env, self.opening = env, opening

    def figure(self) -> str:
        """The total that counts, which is the one that `compare` ranks policies by."""
        return primary_metric(self.env.totals())

    def goal(self) -> str:
        return f"Make the {self.figure()} as high as you can in {counted(self.env.task.max_steps, 'step')}."

    def standing(self, now: ObservationT) -> float:
        """The value of that figure so far."""
        return self.env.totals()[self.figure()]

    def account(self, before: ObservationT, action: ActionT, after: ObservationT) -> Account:
        """What a step did. It is called once after each step."""
        return Account()

    def details(self, now: ObservationT) -> dict[str, Any]:
        """Any further JSON that the engine's board draws."""
        return {}

    def quote(self, action: ActionT, now: ObservationT) -> Quote:
        """What an action would cost. It must leave the episode unchanged."""
        return Quote()


def commentator_for(env: Environment, opening: Observation) -> Commentator:
    engine = engines.named(env.task.environment)
    return ((engine and engine.part("commentator")) or Commentator)(env, opening)


def headed(heading: str, names: Sequence[str], tone: Tone = "plain", then: str = "") -> list[News]:
    """One piece of news about the first few of `names`, or none if there are none."""
    separator = "; " if any(", " in name for name in names[:MAX_NAMED]) else ", "
    text = f"{heading}: {and_more(names, separator=separator)}. {then}".rstrip()
    return [News(text=text, tone=tone)] if names else []


def with_amounts(units: Iterable[tuple[str, float]]) -> list[str]:
    """Each name with its units, the largest first."""
    ranked = sorted(units, key=lambda pair: -pair[1])
    return [f"{name} ({max(round(amount, 1), 0.1):,.12g})" for name, amount in ranked]


def late_note(periods_left: int, promised: float, at_worst: float) -> str:
    """The note for an order that can first sell after `promised` periods, or `at_worst` if delayed.

    `periods_left` includes the current period. The note is empty for an order that comes in time.
    """
    if promised >= periods_left:
        return DUE_TOO_LATE
    return MAY_BE_LATE if at_worst >= periods_left else ""


def late_warning(notes: Iterable[tuple[str, str]], periods_left: int, period: str) -> str:
    """A warning made from each product's name and its `late_note`, or "" if none is late."""
    names: dict[str, dict[str, None]] = {}
    for name, note in notes:
        if note:
            names.setdefault(note, {})[name] = None
    late = " ".join(news.text for note in names for news in headed(note, list(names[note])))
    return late and f"The episode ends in {counted(periods_left, period)}. {late}"


def nonzero_lines(lines: dict[str, float]) -> dict[str, float]:
    """The lines whose amounts are larger than rounding error."""
    epsilon = 1e-9 * max(1.0, *map(abs, lines.values()))
    return {label: amount for label, amount in lines.items() if abs(amount) > epsilon}
