"""The language-model agent.

Each step asks the model, and returns errors to it until an action is accepted.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fashionsim.agent import prompts
from fashionsim.agent.endpoint import Completion, Endpoint, Guard, PromptTooLong
from fashionsim.agent.handles import EnvHandle
from fashionsim.agent.playbook import Playbook
from fashionsim.agent.prompts import (
    MAX_LOOKUPS,
    MAX_PRODUCTS_LOOKED_UP,
    Conversation,
    Prompt,
    parse_reply,
    tagged,
)
from fashionsim.agent.transcript import Attempt, Step
from fashionsim.core.environment import Observation
from fashionsim.core.errors import InputError, InvalidAction, NoEpisode

CONTEXT, MAX_TOKENS, CORRECTIONS = 16_384, 2048, 2
_MAX_ERROR_CHARS = 800


class Turn(NamedTuple):
    """A step's record for the transcript, and the observation that followed it."""

    step: Step
    after: Observation


def make_turn(past: Sequence[Step], before: Observation, after: Observation, **fields: Any) -> Turn:
    text = before.to_text(catalog=not past)
    return Turn(Step(step=len(past), observation=text, reward=after.reward, done=after.done, **fields), after)


class Agent:
    """A chat model that plays any task.

    Args:
        model: Its name at the endpoint.
        endpoint: Left out, the one that the environment variables name.
        context: The tokens that a prompt and its reply may fill. The prompt is made compact to fit.
        max_tokens: The longest reply.
        corrections: How often a rejected reply goes back to the model before the step passes.
        temperature: A model that refuses 0 plays at its own.
        playbook: Notes to draw on when the situation calls for them.
        guard_model: A Llama Guard-style model at the same endpoint, to screen notes and replies.
    """

    def __init__(
        self,
        model: str,
        endpoint: Endpoint | None = None,
        *,
        context: int = CONTEXT,
        max_tokens: int = MAX_TOKENS,
        corrections: int = CORRECTIONS,
        temperature: float = 0.0,
        playbook: Playbook | None = None,
        guard_model: str | None = None,
    ) -> None:
        checks = {
            "no model is named: give --model or set MODEL_NAME": model.strip(),
            f"max_tokens must be at least 1 and below the context of {context:,}": 0 < max_tokens < context,
            "corrections must be 0 or more": corrections >= 0,
            "temperature must be from 0 to 2": 0 <= temperature <= 2,
        }
        if problems := [problem for problem, holds in checks.items() if not holds]:
            raise InputError(*problems)
        self.model, self._endpoint = model.strip(), endpoint or Endpoint()
        self._budget, self._max_tokens = context - max_tokens, max_tokens
        self._corrections, self._temperature, self._playbook = corrections, temperature, playbook
        self._guard = Guard(self._endpoint, guard_model) if guard_model else None
        self.settings = {
            "context": context,
            "max_tokens": max_tokens,
            "corrections": corrections,
            "temperature": temperature,
            "playbook": playbook.fingerprint if playbook else None,
            "guard_model": guard_model or None,
        }
        """Everything that affects its play, which a resumed run must match."""

    def take_turn(self, handle: EnvHandle, conversation: Conversation) -> Turn:
        obs, past, memory = conversation.now, conversation.steps, conversation.memory
        found = self._playbook.notes_for(obs) if self._playbook else []
        notes = [note for note in found if not (self._guard and self._guard.screen_note(note))]
        attempts: list[Attempt] = []
        fields: dict[str, Any] = {
            "notes": notes,
            "blocked_notes": len(found) - len(notes),
            "attempts": attempts,
        }
        lookups: list[prompts.Message] = []
        retry: list[prompts.Message] = []
        # Kept in the transcript, so that neither a resume nor another episode changes a prompt.
        budget = past[-1].shortened_to or self._budget if past else self._budget
        tries_left = self._corrections + 1
        while tries_left:
            reply, prompt = self._ask(conversation.shrinking_prompts(budget, notes, [*lookups, *retry]))
            budget = prompt.budget
            fields["shortened_to"] = budget if budget < self._budget else None
            fields["kept_steps"] = prompt.kept_steps if prompt.compact else None
            attempts.append(attempt := self._screened(reply))
            if not attempt.blocked:
                try:
                    if written := tagged(reply.text, "notes"):
                        memory.write_notes(written[-1])
                        fields["own_notes"] = memory.notes
                    if (products := tagged(reply.text, "past_sales")) and len(lookups) < 2 * MAX_LOOKUPS:
                        attempt.past_sales = products[:MAX_PRODUCTS_LOOKED_UP]
                        answer = conversation.past_sales(attempt.past_sales, budget)
                        lookups, retry = [*lookups, *prompts.follow_up(reply.text, answer)], []
                        continue
                    if products and "{" not in reply.text:
                        raise InvalidAction(f"past sales can be asked for only {MAX_LOOKUPS} times a step")
                    action = parse_reply(reply.text)
                    return make_turn(past, obs, handle.step(action), action=action, **fields)
                except NoEpisode:
                    raise
                except InvalidAction as error:
                    cut = f" (the reply was cut off at {self._max_tokens} tokens)" if reply.cut_off else ""
                    attempt.error = str(error)[:_MAX_ERROR_CHARS] + cut
            tries_left -= 1
            retry = prompts.correction(attempt.reply, attempt.error or "", tries_left)
        action = handle.pass_action()
        return make_turn(past, obs, handle.step(action), action=action, forced_pass=True, **fields)

    def _ask(self, candidates: Iterable[Prompt]) -> tuple[Completion, Prompt]:
        """The first prompt that fits the model's context, after the reply to it."""
        for prompt in candidates:
            try:
                reply = self._endpoint.complete(
                    self.model, prompt.messages, self._max_tokens, self._temperature
                )
                return reply, prompt
            except PromptTooLong as error:
                problem = str(error)
        raise ConnectionError(
            f"{problem}; nothing more can be left out: serve a longer context, or lower --max-tokens"
        )

    def _screened(self, reply: Completion) -> Attempt:
        attempt = Attempt(
            reply=reply.text, prompt_tokens=reply.prompt_tokens, reply_tokens=reply.reply_tokens
        )
        if self._guard and reply.text.strip() and (objection := self._guard.screen_reply(reply.text)):
            attempt.reply, attempt.blocked = "(withheld)", True
            attempt.error = f"the safety screen blocked the reply ({objection})"
        return attempt
