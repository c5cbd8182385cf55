"""A tool-calling rollout over a window of an episode's steps: its prompts, its turns and its reward."""

import copy
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from fashionsim.compact import CountTokens, Part, Prose, ShownCells, estimate_tokens, fit
from fashionsim.core.agent_memory import AgentMemory
from fashionsim.core.environment import Environment, Observation, primary_metric
from fashionsim.core.errors import InputError, InvalidAction
from fashionsim.core.validation import is_number, whole_number
from fashionsim.core.wording import plural
from fashionsim.policies.lookup import PolicyLike, name_of

OVER = "No steps are left. Make no more tool calls."
LEAST_VIEW = 256
"""The smallest token budget, which holds a step's headlines and a few rows."""
_NOTES_SHARE = 8.0
"""More than any table's, so that the model's notes are cut last."""


@dataclass(frozen=True)
class RolloutConfig:
    """How a rollout is shown to the model and rewarded, whatever its task.

    Args:
        continuation: The policy that plays on after the last turn. With `"pass"` or None nobody orders
            again, so the reward favours stocking up for the whole episode.
        max_rejections: This many rejected calls forfeit the remaining turns. A call that the model
            corrects in the same turn no longer counts.
        forfeit_cost: Subtracted from the reward when that happens.
        rejection_cost: Subtracted for each rejected call that counts.
        failure_cost: Subtracted for each action that the rules let fail, which uses up its turn.
        opening_tokens: The budget of the rules and the first view. Left out, the view is whole.
        step_tokens: The budget of each tool's answer. Left out, the answer is whole.
        count_tokens: Counts the tokens of a text. Left out, an upper estimate is used.
    """

    continuation: PolicyLike | None = "heuristic"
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
            if not (is_number(cost) and 0 <= float(cost) < math.inf):
                raise InputError(f"{name} must be a number, 0 or more, not {cost!r}")
        if self.count_tokens is not None and not callable(self.count_tokens):
            raise InputError("count_tokens must be a function from a text to its number of tokens")


class ToolRollout:
    """A model's turns in one episode: it plays each tool call, words the result and computes the reward.

    It takes over `env`, whose latest observation is `observation`. Profit is divided by `worth`.
    """

    def __init__(
        self,
        env: Environment,
        observation: Observation,
        turns: int | None,
        worth: float,
        config: RolloutConfig,
        memory: AgentMemory,
    ) -> None:
        self.env, self.observation = env, observation
        self._config, self._reward_scale = config, max(worth, 1.0)
        self._steps_left = 0 if observation.done else env.task.max_steps - env.state.step_count
        self.turns = self.turns_left = min(turns or self._steps_left, self._steps_left)
        self._metric = primary_metric(env.totals())
        self._ends_at = env.state.step_count + self.turns
        self._failures = self._rejections = self._rejections_before_this_turn = 0
        self.memory, self._continuation = memory, config.continuation
        if self._continuation == "heuristic" and "heuristic" not in env.task.policies:
            if self.turns < self._steps_left:
                raise InputError(
                    f"{env.task.name} has no heuristic to play on after the last turn: give continuation="
                    "a policy, or leave out max_steps"
                )
            self._continuation = None
        self._already_shown: ShownCells = {}

    def opening(self, call: str) -> str:
        """The rules, the first view and the instructions. `call` says how to pass an action to `act`."""
        instructions = self._instructions(call)
        reward_rules = self.observation.reward_sentences()

        def without_reward_rules(text: str) -> str:
            for sentence in reward_rules:
                text = text.replace(sentence, "", 1)
            return text

        if (tokens := self._config.opening_tokens) is None:
            return f"{without_reward_rules(self.observation.to_text(catalog=True))}\n{instructions}"
        parts = [*self.observation.text_parts(catalog=True), instructions]
        try:
            return without_reward_rules(self._fitted(parts, tokens))
        except InputError as error:
            raise InputError(
                f"opening_tokens is too few for the rules of {self.env.task.name}: {error}"
            ) from None

    def act(self, action: object) -> str:
        if not self.turns_left:
            return OVER
        try:
            action = _parsed(action)
            waits = self.env.parse_action(action) == self.env.pass_action()
            self.observation = self.env.step(action)
        except InvalidAction as error:
            return self.reject(str(error))
        self.memory.record(self.observation)
        if self.observation.action_failed():
            self._failures += 1
        elif not waits:
            self._rejections = self._rejections_before_this_turn
        self._rejections_before_this_turn = self._rejections
        self.turns_left = 0 if self.observation.done else self.turns_left - 1
        if self._config.step_tokens is None:
            return self._tool_result([self.observation.to_text(catalog=False), *self.memory.reminder()])
        notes = (Prose(each, share=_NOTES_SHARE) for each in self.memory.reminder())
        return self._tool_result([*self.observation.text_parts(catalog=False), *notes])

    def consult(self, method: Callable[[AgentMemory], str]) -> str:
        """Answer a call that uses the memory, which takes no turn."""
        if not self.turns_left:
            return OVER
        try:
            text = method(self.memory)
        except InvalidAction as error:
            return self.reject(str(error))
        return self._tool_result([text if self._config.step_tokens is None else Prose(text)])

    def fits(self, text: str) -> bool:
        """Whether a tool's answer is within its budget."""
        tokens, count = self._config.step_tokens, self._config.count_tokens or estimate_tokens
        return tokens is None or count(text) <= tokens

    def reject(self, cause: str) -> str:
        if not self.turns_left:
            return OVER
        self._rejections += 1
        if self._rejections >= self._config.max_rejections:
            self.turns_left = 0
        text = f"Rejected, and no time passed: {cause}"
        return self._tool_result([text if self._config.step_tokens is None else Prose(text)])

    def gain_over(self, baseline: float) -> float:
        """The reward: the scaled gain over `baseline`, the `outcome` at the start, less penalties."""
        return (self.outcome() - baseline) / self._reward_scale - self._penalties()

    def outcome(self) -> float:
        """The final figure if the model does no more: its turns pass, and the continuation plays on."""
        if self._continuation is None:
            return self._pass_until(math.inf)[0].totals()[self._metric]
        clone, observation = self._pass_until(self._ends_at)
        continued = clone.play_out(self._continuation, observation)[self._metric]
        if self._metric != "score":
            return continued
        # A score has a ceiling, which a good continuation reaches whatever the model did.
        return (continued + self._pass_until(math.inf)[0].totals()[self._metric]) / 2

    def __copy__(self) -> Self:
        clone = object.__new__(type(self))
        vars(clone).update(vars(self), env=copy.copy(self.env), _already_shown=dict(self._already_shown))
        clone.memory = copy.deepcopy(self.memory)
        return clone

    def _penalties(self) -> float:
        config = self._config
        forfeit = config.forfeit_cost if self._rejections >= config.max_rejections else 0.0
        return forfeit + config.rejection_cost * self._rejections + config.failure_cost * self._failures

    def _pass_until(self, step: float) -> tuple[Environment, Observation]:
        clone, observation = self.env.clone(), self.observation
        while not observation.done and clone.state.step_count < step:
            observation = clone.step(clone.pass_action())
        return clone, observation

    def _tool_result(self, parts: list[Part]) -> str:
        ending = [] if self.turns_left else [OVER]
        if (tokens := self._config.step_tokens) is None:
            return "\n".join(map(str, [*parts, *ending]))
        try:
            return self._fitted([*parts, *ending], tokens)
        except InputError:  # The step is taken, so it must be answered even if its headlines do not fit.
            return self._fitted([Prose(self.observation.to_text(catalog=False)), *ending], tokens)

    def _fitted(self, parts: list[Part], tokens: int) -> str:
        return fit(parts, tokens, self._config.count_tokens, self._already_shown)

    def _instructions(self, call: str) -> str:
        config, later = self._config, self._steps_left - self.turns
        turns = (
            f"You have {self.turns} {plural(self.turns, 'turn')} of one step each. "
            f"In a turn, call `act` {call}, or `wait`. Turns that you do not take pass."
        )
        reward = (
            f"Your only reward is how much your turns add to the episode's final {self._metric}, over waiting"
        )
        if self._reward_scale != 1:
            reward += f", divided by {self._reward_scale:,.0f}"
        steps = f"the {later} later {plural(later, 'step')}"
        if not later:
            after = "The episode ends with your last turn."
        elif self._continuation is None:
            after = f"Nothing is done in {steps}."
        else:
            after = f"The policy {name_of(self._continuation)!r} plays {steps}."
            if self._metric == "score":
                reward += ": the mean of that with the policy's help and without it"
        return f"{turns} {after}\n{reward}. {_penalties_in_words(config)}"


def _penalties_in_words(config: RolloutConfig) -> str:
    text = "A rejected call takes no turn, and counts against you until you put it right: "
    if config.rejection_cost:
        text += f"each costs {config.rejection_cost:g}, and "
    text += f"reaching {config.max_rejections} ends your turns"
    text += f" and costs {config.forfeit_cost:g}." if config.forfeit_cost else "."
    if config.failure_cost:
        text += f" An action that fails or is skipped costs {config.failure_cost:g}."
    return text


def _parsed(action: object) -> Any:
    """Models often send an object as a string of JSON."""
    if not isinstance(action, str):
        return action
    try:
        return json.loads(action)
    except (ValueError, RecursionError) as error:
        raise InvalidAction(f"the action is not JSON: {error}") from None
