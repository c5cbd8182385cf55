"""Building the model's prompt within a token budget, and parsing its reply.

While the whole episode fits, the prompt is the whole episode. After that it has the rules, the compact view
of the present, and as many earlier steps as fit. The last of those keeps some rows of its tables. Older ones
keep their headlines and actions alone, since the present has made their tables stale.
"""

import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pydantic_core

from fashionsim.agent.transcript import Step
from fashionsim.compact import MIN_TOKENS, Listing, Part, Prose, fit, rough_tokens
from fashionsim.core.agent_memory import MAX_NOTES, AgentMemory
from fashionsim.core.environment import Observation
from fashionsim.core.errors import InputError, InvalidAction

Message = dict[str, str]

LEFT_OUT = "(Earlier steps are left out here.)"
MAX_LOOKUPS, MAX_PRODUCTS_LOOKED_UP = 2, 5
"""How often in a step the model may ask for past sales, and for how many products at a time."""
_TOKENS_PER_MESSAGE = 6
_HEADLINE_TOKENS = 256
_MAX_FOLLOW_UPS = 2 * (MAX_LOOKUPS + 1)
"""The messages of a step's lookups and of one correction. Each may fill an equal share of the budget."""
_NO_TIME = "No time has passed."


def instructions_for(pass_action: Mapping[str, object]) -> str:
    return (
        "You run a retail business in a simulator. The first message gives the rules, and each later one "
        "the situation after your last action. Old steps may be left out, so write what you want to remember "
        f"as <notes>...</notes>, in up to {MAX_NOTES:,} characters. That replaces your notes, which are "
        "shown at every step. To see a product's sales in each step so far, reply with only "
        f"<past_sales>NAME</past_sales>, for up to {MAX_PRODUCTS_LOOKED_UP} products and {MAX_LOOKUPS} times "
        "a step. Think briefly if you need to, then end your reply with "
        f"exactly one action as a JSON object. This action changes nothing: {as_json(pass_action)}"
    )


def as_json(action: Mapping[str, object]) -> str:
    return json.dumps(action, ensure_ascii=False, separators=(",", ":"))


def follow_up(reply: str, answer: str) -> list[Message]:
    return [chat_message("assistant", reply.strip() or "(nothing)"), chat_message("user", answer)]


def correction(reply: str, cause: str, tries_left: int) -> list[Message]:
    complaint = f"Rejected, and nothing changed: {cause}\nSend one JSON action. Tries left: {tries_left}."
    return follow_up(reply, complaint)


def chat_message(role: str, content: str) -> Message:
    return {"role": role, "content": content}


class Prompt(NamedTuple):
    messages: list[Message]
    budget: int
    kept_steps: int
    """How many earlier steps it shows."""
    compact: bool
    """Whether it shows less than the whole episode."""


class Conversation:
    """One episode as the model has met it so far, from which each step's prompt is built.

    Roles alternate, as some chat templates require. The rules come first, so that servers can cache the
    prefix.
    """

    def __init__(self, instructions: str, opening: Observation) -> None:
        self._system = chat_message("system", instructions)
        self.now = self._previous = self._opening = opening
        self.steps: list[Step] = []
        self.memory = AgentMemory(opening)
        self._summaries: list[str] = []

    def record(self, step: Step, after: Observation) -> None:
        if self.now.shows_whole_state:
            headlines = [part for part in self.now.text_parts(catalog=False) if not isinstance(part, Listing)]
            self._summaries.append(_fitted(headlines, _HEADLINE_TOKENS))
        else:
            self._summaries.append(self.now.to_text(catalog=False))
        self.steps.append(step)
        self.memory.record(after)
        if step.own_notes is not None:
            self.memory.notes = step.own_notes
        self._previous, self.now = self.now, after

    def past_sales(self, products: Sequence[str], budget: int) -> str:
        """The answer to a lookup. Its series lose their oldest steps, so that no prompt has to cut it."""
        room = (budget // _MAX_FOLLOW_UPS - tokens_in(_NO_TIME)) // len(products)
        answers = (self.memory.past_sales(each, lambda text: rough_tokens(text) < room) for each in products)
        return "\n".join([*answers, _NO_TIME])

    def prompt(self, budget: int, playbook: Sequence[str], follow_ups: Sequence[Message] = ()) -> Prompt:
        """The messages for the present step, in about `budget` tokens unless the rules alone need more."""
        notes = self._notes(playbook)
        now = "\n\n".join([self.now.to_text(catalog=not self.steps), *notes])
        past = [message for step in self.steps for message in _exchange(step.observation, step)]
        whole = [self._system, *past, chat_message("user", now), *follow_ups]
        if _size(whole) <= budget:
            return Prompt(whole, budget, len(self.steps), compact=False)
        return self._compact_prompt(budget, notes, follow_ups)

    def shrinking_prompts(
        self, budget: int, playbook: Sequence[str], follow_ups: Sequence[Message]
    ) -> Iterator[Prompt]:
        """The prompt, and then ones that are each a quarter shorter, for when it overflows the context.

        Last, and for this request only, the rules lose up to three quarters from their end.
        """
        prompt = self.prompt(budget, playbook, follow_ups)
        while True:
            yield prompt
            shorter = self.prompt(_size(prompt.messages) * 3 // 4, playbook, follow_ups)
            if _size(shorter.messages) >= _size(prompt.messages):
                break
            prompt = shorter
        for quarters in (3, 2, 1) if self.steps else ():
            yield self._compact_prompt(prompt.budget, self._notes(playbook), follow_ups, quarters)

    def _notes(self, playbook: Sequence[str]) -> list[str]:
        return [*self.memory.reminder(), *(["From the owner's playbook:", *playbook] if playbook else [])]

    def _compact_prompt(
        self, budget: int, notes: Sequence[str], follow_ups: Sequence[Message], quarters_of_rules: int = 4
    ) -> Prompt:
        # The opening's rules, since an example among them may change, which would defeat a prefix cache.
        rules, state = _rules_and_state(self._opening)[0], _rules_and_state(self.now)[1]
        share = budget // _MAX_FOLLOW_UPS
        ending = [chat_message(each["role"], _fitted([each["content"]], share)) for each in follow_ups]
        room = budget - _size([self._system, *ending]) - sum(map(tokens_in, [*rules, LEFT_OUT, *notes]))
        for_the_past = 0
        if self.steps:
            for_the_past = min(
                max(room // 4, _size(_exchange(self._summaries[-1], self.steps[-1]))), room // 2
            )
        view = _fitted(state, room - for_the_past)
        messages = self._recent_steps(room - tokens_in(view))
        kept = len(messages) // 2
        messages.append(chat_message("user", "\n\n".join([view, *notes])))
        lines = "\n".join(rules).split("\n")
        opening = [
            "\n".join(lines[: len(lines) * quarters_of_rules // 4]),
            LEFT_OUT if kept < len(self.steps) else "",
            messages[0]["content"],
        ]
        messages[0] = chat_message("user", "\n\n".join(filter(None, opening)))
        return Prompt([self._system, *messages, *ending], budget, kept, compact=True)

    def _recent_steps(self, room: int) -> list[Message]:
        messages: list[Message] = []
        for step, summary in zip(reversed(self.steps), reversed(self._summaries), strict=True):
            exchange = _exchange(summary, step)
            if _size(exchange) > room:
                break
            if not messages and self.now.shows_whole_state:
                spare = (room - _size(exchange)) // 3
                if spare >= _HEADLINE_TOKENS:
                    parts = self._previous.text_parts(catalog=False)
                    exchange = _exchange(_fitted(parts, tokens_in(summary) + spare), step)
            room -= _size(exchange)
            messages[:0] = exchange
        return messages


def _rules_and_state(observation: Observation) -> tuple[list[str], list[Part]]:
    parts, changing = observation.text_parts(catalog=True), observation.text_parts(catalog=False)
    rules = [part for part in parts if isinstance(part, str) and part not in changing]
    return rules, [part for part in parts if part not in rules]


def _exchange(observation: str, step: Step) -> list[Message]:
    return [chat_message("user", observation), chat_message("assistant", as_json(step.action))]


def _fitted(parts: Sequence[Part], tokens: int) -> str:
    """As `fit`, but a text that may not be cut is cut too if nothing else will do."""
    tokens = max(tokens - _TOKENS_PER_MESSAGE, MIN_TOKENS)
    try:
        return fit(parts, tokens, rough_tokens)
    except InputError:
        texts = (part.text if isinstance(part, Prose) else part for part in parts)
        return fit([Prose("\n".join(text for text in texts if isinstance(text, str)))], tokens, rough_tokens)


def _size(messages: Sequence[Message]) -> int:
    return sum(tokens_in(message["content"]) for message in messages)


@functools.lru_cache(maxsize=1024)
def tokens_in(message: str) -> int:
    """An upper estimate of a message's tokens, since the model's tokenizer is unknown."""
    return rough_tokens(message) + _TOKENS_PER_MESSAGE


def tagged(reply: str, tag: str) -> list[str]:
    """What stands between `<tag>` and `</tag>`, each time, after any `<think>` block."""
    pieces = (piece.partition(f"</{tag}>") for piece in _answer_in(reply).split(f"<{tag}>")[1:])
    return [text.strip() for text, closing, _ in pieces if closing]


def _answer_in(reply: str) -> str:
    return reply.rpartition("</think>")[2].partition("<think>")[0]


_OPENING = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|\Z)""")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)


def parse_reply(reply: str) -> dict[str, Any]:
    """The last JSON object after any `<think>` block; one in a code fence wins over those in prose."""
    before, *rest = _answer_in(reply).split("<notes>")  # Notes may quote an action.
    found = list(_objects(before + "".join(piece.partition("</notes>")[2] for piece in rest)))
    if not found:
        raise InvalidAction("the reply holds no JSON object")
    fenced = [text for text, in_fence in found if in_fence]
    try:
        action: dict[str, Any] = pydantic_core.from_json(fenced[-1] if fenced else found[-1][0])
        json.dumps(action, allow_nan=False)
    except ValueError as error:
        raise InvalidAction(f"the action is not valid JSON: {error}") from None
    return action


def _objects(text: str) -> Iterator[tuple[str, bool]]:
    """Each outermost JSON object, and whether it is in a code fence.

    Nested objects are skipped, so that a fragment of a broken action is never taken for the action.
    """
    end, in_fence = 0, False
    while opening := _OPENING.search(text, end):
        start, depth = opening.start(), 0
        in_fence ^= text.count("```", end, start) % 2 == 1
        end = len(text)
        for token in _STRING_OR_BRACE.finditer(text, start):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                end = token.end()
                break
        yield text[start:end], in_fence
