"""A few turns of an episode: what the model is told, what it may do, and what that earns."""

import copy
import json
import math
import numbers
from dataclasses import dataclass
from typing import Any, Self

from fashionsim.compact import CountTokens, Part, Prose, Told, fit
from fashionsim.core.environment import Environment, Observation, headline_of, whole_number
from fashionsim.core.errors import InputError, InvalidAction
from fashionsim.policies.lookup import PolicyLike, name_of

OVER = "No steps are left. Make no more tool calls."
LEAST_VIEW = 256
"""Tokens, which hold a step's headlines and a few rows."""


@dataclass(frozen=True)
class Terms:
    """How a window is shown and paid, whatever its task.

    Args:
        continuation: The policy that plays on after the last turn. Left out, every later step passes.
        max_rejections: So many rejected calls forfeit the turns that are left. A call that the model puts
            right in the same turn no longer counts.
        forfeit_cost: Taken off the reward when that happens.
        rejection_cost: Taken off for each rejected call that counts.
        failure_cost: Taken off for each action that the rules let fail, which uses up its turn.
        opening_tokens: The budget of the rules and the first view. Left out, the view is whole.
        step_tokens: Likewise for each tool's answer.
        count_tokens: Counts the tokens of a text. Left out, a high estimate does.
    """

    continuation: PolicyLike | None = None
    max_rejections: int = 10
    forfeit_cost: float = 0.1
    rejection_cost: float = 0.0
    failure_cost: float = 0.0
    opening_tokens: int | None = None
    step_tokens: int | None = None
    count_tokens: CountTokens | None = None

    def __post_init__(self) -> None:
        whole_number("max_rejections", self.max_rejections)
        for name in ("opening_tokens", "step_tokens"):
            if (tokens := getattr(self, name)) is not None:
                whole_number(name, tokens, least=LEAST_VIEW)
        for name in ("forfeit_cost", "rejection_cost", "failure_cost"):
            cost = getattr(self, name)
            if isinstance(cost, bool) or not (isinstance(cost, numbers.Real) and 0 <= float(cost) < math.inf):
                raise InputError(f"{name} must be a number, 0 or more, not {cost!r}")
        if self.count_tokens is not None and not callable(self.count_tokens):
            raise InputError("count_tokens must be a function from a text to its number of tokens")


class Window:
    """It takes over `env`, whose latest observation is `observation`. `worth` is the scale of profit."""

    def __init__(
        self,
        env: Environment[Any, Any],
        observation: Observation,
        turns: int | None,
        worth: float,
        terms: Terms,
    ) -> None:
        self.env, self.observation, self._terms, self._worth = env, observation, terms, max(worth, 1.0)
        self._in_episode = 0 if observation.done else env.task.max_steps - env.state.step_count
        self.turns = self.turns_left = min(turns or self._in_episode, self._in_episode)
        self._figure = headline_of(env.totals())
        self._ends_at = env.state.step_count + self.turns
        self._failures = self._rejections = self._rejections_before_this_turn = 0
        self._told: Told = {}

    def opening(self, call: str) -> str:
        """The rules, the terms and the first view. `call` says how an action is passed to `act`."""
        terms = self._terms_in_words(call)
        unpaid = self.observation.reward_sentences()

        def paid_for(text: str) -> str:
            for sentence in unpaid:
                text = text.replace(sentence, "", 1)
            return text

        if (tokens := self._terms.opening_tokens) is None:
            return f"{paid_for(self.observation.to_text(catalog=True))}\n{terms}"
        parts = [*self.observation.text_parts(catalog=True), terms]
        try:
            return paid_for(self._fitted(parts, tokens))
        except InputError as error:
            raise InputError(
                f"opening_tokens is too few for the rules of {self.env.task.name}: {error}"
            ) from None

    def act(self, action: Any) -> str:
        if not self.turns_left:
            return OVER
        try:
            action = _parsed(action)
            waits = self.env.parse_action(action) == self.env.pass_action()
            self.observation = self.env.step(action)
        except InvalidAction as error:
            return self.reject(str(error))
        if self.observation.action_failed():
            self._failures += 1
        elif not waits:
            self._rejections = self._rejections_before_this_turn
        self._rejections_before_this_turn = self._rejections
        self.turns_left = 0 if self.observation.done else self.turns_left - 1
        if self._terms.step_tokens is None:
            return self._answer([self.observation.to_text(catalog=False)])
        return self._answer(self.observation.text_parts(catalog=False))

    def reject(self, cause: str) -> str:
        if not self.turns_left:
            return OVER
        self._rejections += 1
        if self._rejections >= self._terms.max_rejections:
            self.turns_left = 0
        text = f"Rejected, and no time passed: {cause}"
        return self._answer([text if self._terms.step_tokens is None else Prose(text)])

    def gain_over(self, baseline: float) -> float:
        """The reward, where `baseline` was the `outcome` as the window opened."""
        return (self.outcome() - baseline) / self._worth - self._charges()

    def outcome(self) -> float:
        """The final figure if the model does no more: its turns pass, and the continuation plays on."""
        if self._terms.continuation is None:
            return self._passed_until(math.inf)[0].totals()[self._figure]
        twin, observation = self._passed_until(self._ends_at)
        continued = twin.play_out(self._terms.continuation, observation)[self._figure]
        if self._figure != "score":
            return continued
        # A score has a ceiling, which a good continuation reaches whatever the model did.
        return (continued + self._passed_until(math.inf)[0].totals()[self._figure]) / 2

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), env=copy.copy(self.env), _told=dict(self._told))
        return twin

    def _charges(self) -> float:
        terms = self._terms
        forfeit = terms.forfeit_cost if self._rejections >= terms.max_rejections else 0.0
        return forfeit + terms.rejection_cost * self._rejections + terms.failure_cost * self._failures

    def _passed_until(self, step: float) -> tuple[Environment[Any, Any], Observation]:
        twin, observation = self.env.clone(), self.observation
        while not observation.done and twin.state.step_count < step:
            observation = twin.step(twin.pass_action())
        return twin, observation

    def _answer(self, parts: list[Part]) -> str:
        ending = [] if self.turns_left else [OVER]
        if (tokens := self._terms.step_tokens) is None:
            return "\n".join(map(str, [*parts, *ending]))
        try:
            return self._fitted([*parts, *ending], tokens)
        except InputError:  # The step is taken, so it must be answered even if its headlines do not fit.
            return self._fitted([Prose(self.observation.to_text(catalog=False)), *ending], tokens)

    def _fitted(self, parts: list[Part], tokens: int) -> str:
        return fit(parts, tokens, self._terms.count_tokens, self._told)

    def _terms_in_words(self, call: str) -> str:
        terms, later = self._terms, self._in_episode - self.turns
        turns = (
            f"You have {self.turns} turn{'s' * (self.turns != 1)} of one step each. "
            f"In a turn, call `act` {call}, or `wait`. Turns that you do not take pass."
        )
        reward = (
            f"Your only reward is how much your turns add to the episode's final {self._figure}, over waiting"
        )
        if self._worth != 1:
            reward += f", divided by {self._worth:,.0f}"
        steps = f"the {later} later step{'s' * (later != 1)}"
        if not later:
            after = "The episode ends with your last turn."
        elif terms.continuation is None:
            after = f"Nothing is done in {steps}."
        else:
            after = f"The policy {name_of(terms.continuation)!r} plays {steps}."
            if self._figure == "score":
                reward += ": the mean of that with the policy's help and without it"
        return f"{turns} {after}\n{reward}. {_charges_in_words(terms)}"


def _charges_in_words(terms: Terms) -> str:
    text = "A rejected call takes no turn, and counts against you until you put it right: "
    if terms.rejection_cost:
        text += f"each costs {terms.rejection_cost:g}, and "
    text += f"reaching {terms.max_rejections} ends your turns"
    text += f" and costs {terms.forfeit_cost:g}." if terms.forfeit_cost else "."
    if terms.failure_cost:
        text += f" An action that fails or is skipped costs {terms.failure_cost:g}."
    return text


def _parsed(action: Any) -> Any:
    """Models often send an object as a string of JSON."""
    if not isinstance(action, str):
        return action
    try:
        return json.loads(action)
    except (ValueError, RecursionError) as error:
        raise InvalidAction(f"the action is not JSON: {error}") from None
