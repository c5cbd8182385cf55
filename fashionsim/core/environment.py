"""The `Environment` interface: one episode at a time, with typed actions and observations.

The server, the agent and the tool adapters know environments only through it.
"""

import contextvars
import functools
import math
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.json_schema import JsonSchemaValue
from typing_extensions import TypeVar

from fashionsim.compact import MIN_TOKENS, CountTokens, Part, Prose, fit
from fashionsim.core.errors import InvalidAction, NoEpisode
from fashionsim.core.validation import checked_seed, explain, whole_number

if TYPE_CHECKING:
    from fashionsim.policies.lookup import PolicyLike

_being_copied: contextvars.ContextVar[object] = contextvars.ContextVar("being_copied", default=None)

FORECAST_PREFIX = "Forecast, "
"""Begins a line of an observation's text that is an estimate and not state, so resuming ignores it."""


class TaskInfo(BaseModel):
    """A task's name, description, length and built-in policies."""

    model_config = ConfigDict(frozen=True)

    name: str
    environment: str
    description: str
    horizon: int = Field(description="Days for a shop, steps for an audit.")
    max_steps: int = Field(description="Steps in an episode that runs its full length.")
    version: str = "v0"
    default_seed: int = 0
    policies: tuple[str, ...] = Field(description="The built-in policies that can play it.")


class Observation(BaseModel, ABC):
    """The base class of what `reset` and `step` return. Each environment adds its own fields."""

    reward: float | None = None
    done: bool = False
    metadata: dict[str, Any] = Field(default_factory=dict)

    shows_whole_state: ClassVar[bool] = True
    """Whether each observation makes earlier ones stale. An audit's only answers the last command."""

    @abstractmethod
    def to_text(self, catalog: bool | None = None) -> str:
        """A view for language models.

        The rules and the unchanging catalog are included in an episode's first observation, or as
        `catalog` says.
        """

    def to_compact_text(
        self, tokens: int, catalog: bool | None = None, *, count_tokens: CountTokens | None = None
    ) -> str:
        """The view in at most `tokens`: the most pressing rows, and a note of what is left out.

        `count_tokens` takes a text. Without it, the count is a high estimate. Rules are never cut, so
        this raises `InputError` if they do not fit.
        """
        return fit(self.text_parts(catalog), whole_number("tokens", tokens, least=MIN_TOKENS), count_tokens)

    def text_parts(self, catalog: bool | None = None) -> list[Part]:
        """The parts of the compact view. By default it is the whole text, which may lose its middle."""
        return [Prose(self.to_text(catalog=catalog))]

    def reward_sentences(self) -> list[str]:
        """The sentences of the rules that describe reward and score, word for word.

        An adapter that pays its own reward removes them.
        """
        return []

    def action_failed(self) -> bool:
        """Whether the last action failed under the rules, in whole or in part, and still used its step."""
        return False

    def sales_since(self, previous: Self) -> Mapping[str, float]:
        """Each product's units sold in the step after `previous`. By default, the `units_sold` metadata."""
        sold = self.metadata.get("units_sold")
        return sold if isinstance(sold, Mapping) else {}

    def questions(self) -> list[str]:
        """The problems that the observation shows, as queries for a playbook. The rarest comes first."""
        return []


class State(BaseModel):
    """An episode's identity and progress, as `env.state` gives them."""

    episode_id: str | None = None
    step_count: int = 0
    task_name: str
    seed: int | None = None
    done: bool = False


ActionT = TypeVar("ActionT", bound=BaseModel, default=Any)
ObservationT = TypeVar("ObservationT", bound=Observation, default=Any)


class Environment(ABC, Generic[ActionT, ObservationT]):
    """One episode at a time, with typed actions and observations."""

    action_type: ClassVar[Any]
    """A pydantic model, or a union of models."""
    observation_type: ClassVar[type[Observation]]
    state_type: ClassVar[type[State]] = State

    def __init__(self, task: TaskInfo) -> None:
        self.task = task
        self._seed = task.default_seed
        self._episode = -1
        self._episode_id: str | None = None
        self._step_count = 0
        self._done = False

    def reset(self, seed: int | None = None, episode_id: str | None = None) -> ObservationT:
        """Start the first episode of `seed`, or with no seed the next episode of the current one."""
        seed, episode = (self._seed, self._episode + 1) if seed is None else (checked_seed(seed), 0)
        observation = self._begin(seed, episode)
        self._seed, self._episode = seed, episode
        self._episode_id = episode_id or str(uuid.uuid4())
        self._step_count, self._done = 0, observation.done
        return observation

    def step(self, action: ActionT | Mapping[str, object]) -> ObservationT:
        """Apply a model or a dict. Raises `InvalidAction`, with nothing changed, if it is rejected."""
        self._require_episode()
        if self._done:
            raise NoEpisode("the episode is over: call reset to start another")
        observation = self._play(action)
        self._step_count += 1
        self._done = observation.done
        return observation

    @classmethod
    def parse_action(cls, action: object) -> ActionT:
        """Check an action's shape, without looking at the episode."""
        try:
            parsed: ActionT = action_adapter(cls).validate_python(action)
        except ValidationError as error:
            raise InvalidAction(explain(error, whole="action")) from None
        return parsed

    @classmethod
    def action_schema(cls) -> JsonSchemaValue:
        return action_adapter(cls).json_schema()

    @property
    def state(self) -> State:
        """Where the episode stands. It holds nothing that an agent may not see."""
        return self.state_type(
            episode_id=self._episode_id,
            step_count=self._step_count,
            task_name=self.task.name,
            seed=self._seed if self._episode_id else None,
            done=self._done,
        )

    def hidden_state(self) -> dict[str, Any]:
        """Further JSON fields of `state_type` for debugging, which an agent should not see."""
        return {}

    def has_fixed_seed(self) -> bool:
        """Whether the task's contract has a server play its default seed to a client that gives none."""
        return False

    def opening_worth(self) -> float:
        """The business's net worth right after `reset`, by which a learner can normalize profit."""
        return 1.0

    def grade(self) -> dict[str, Any]:
        """The episode so far, as `{"task_name", "score", ...}`. Without a grader the score is the profit."""
        totals = {name: None if math.isnan(value) else value for name, value in self.totals().items()}
        return {"task_name": self.task.name, "score": totals.get("score", totals.get("profit")), **totals}

    @abstractmethod
    def totals(self) -> dict[str, float]:
        """The episode's figures so far: `return`, then the environment's own. Needs an episode."""

    @abstractmethod
    def pass_action(self) -> ActionT:
        """The action that changes nothing."""

    @abstractmethod
    def example_action(self) -> ActionT:
        """An action that is valid right now."""

    @abstractmethod
    def player(self, policy: "PolicyLike") -> Callable[[ObservationT], ActionT]:
        """A policy for the current episode: given the latest observation, it returns the next action.

        `policy` is one of `task.policies`, a `module:function`, or the function itself.
        """

    def play_out(self, policy: "PolicyLike", observation: ObservationT) -> dict[str, float]:
        """The totals of a clone that `policy` plays to the end, from the latest observation."""
        duplicate = self.clone()
        act = duplicate.player(policy)
        while not observation.done:
            observation = duplicate.step(act(observation))
        return duplicate.totals()

    @abstractmethod
    def clone(self) -> Self:
        """An independent copy, which gets the same random draws."""

    def __copy__(self) -> Self:
        """The same as `clone`. Within a `clone` that itself calls `copy.copy(self)`, it is a shallow copy."""
        if _being_copied.get() is self:
            return self._shallow_copy()
        before = _being_copied.set(self)
        try:
            return self.clone()
        finally:
            _being_copied.reset(before)

    def _shallow_copy(self) -> Self:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate

    @abstractmethod
    def _begin(self, seed: int, episode: int) -> ObservationT: ...

    @abstractmethod
    def _apply(self, action: ActionT) -> ObservationT: ...

    def _play(self, action: ActionT | Mapping[str, object]) -> ObservationT:
        return self._apply(self.parse_action(action))

    def _require_episode(self) -> None:
        if self._episode_id is None:
            raise NoEpisode("no episode has begun: call reset first")


def primary_metric(figures: Collection[str]) -> str:
    """The figure that ranks policies: profit for a shop, and score for an audit."""
    return next((name for name in ("profit", "score") if name in figures), "return")


@functools.cache
def action_adapter(environment: type[Environment]) -> TypeAdapter[Any]:
    """The validator of an environment's action."""
    return TypeAdapter(environment.action_type)
