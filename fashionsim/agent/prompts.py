"""What the model is shown, and finding the action in its reply."""

import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pydantic_core

from fashionsim.agent.transcript import Step
from fashionsim.compact import rough_tokens
from fashionsim.core.errors import InvalidAction

# -- What the model is shown: the opening for good, then as many recent steps as fit.


Message = dict[str, str]

LEFT_OUT = "(That was the opening. Some steps are left out here.)"
_TOKENS_PER_MESSAGE = 6


def instructions_for(pass_action: Mapping[str, Any]) -> str:
    return (
        "You run a retail business in a simulator. The first message gives the rules, and each later one "
        "the situation after your last action. Think briefly if you need to, then end your reply with "
        f"exactly one action as a JSON object. This action changes nothing: {as_json(pass_action)}"
    )


def as_json(action: Mapping[str, Any]) -> str:
    return json.dumps(action, ensure_ascii=False, separators=(",", ":"))


def with_notes(observation: str, notes: Sequence[str]) -> str:
    return "\n\n".join([observation, "From the owner's playbook:", *notes]) if notes else observation


def correction(reply: str, cause: str, tries_left: int) -> list[Message]:
    complaint = f"Rejected, and nothing changed: {cause}\nSend one JSON action. Tries left: {tries_left}."
    return [said("assistant", reply.strip() or "(nothing)"), said("user", complaint)]


def said(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def conversation(
    instructions: str, past: Sequence[Step], now: str, budget: int, retry: Sequence[Message] = ()
) -> list[Message]:
    """Messages of about `budget` tokens at most. Only past steps give way, oldest first.

    Roles alternate, as some chat templates insist, and the opening leads, so that servers can cache it.
    """
    opening = [past[0].observation, LEFT_OUT] if past else []
    room = budget - sum(map(tokens_in, [instructions, *opening, now, *(each["content"] for each in retry)]))
    recent = [said("user", now)]
    for step in reversed(past):
        action = as_json(step.action)
        room -= tokens_in(action) + (0 if step is past[0] else tokens_in(step.observation))
        if room < 0:
            recent[0] = said("user", "\n\n".join([*opening, recent[0]["content"]]))
            break
        recent[:0] = [said("user", step.observation), said("assistant", action)]
    return [said("system", instructions), *recent, *retry]


def ever_shorter(
    instructions: str, past: Sequence[Step], now: str, budget: int, retry: Sequence[Message]
) -> Iterator[tuple[list[Message], int]]:
    """The conversation and its budget, then shorter ones for a model that cannot hold it.

    Past steps go first, then a rejected reply, and last the end of the opening, whose start has the rules.
    """
    messages = conversation(instructions, past, now, budget, retry)
    yield messages, budget
    while True:
        less = _size(messages) * 3 // 4
        shorter = conversation(instructions, past, now, less, retry)
        if _size(shorter) >= _size(messages):
            break
        messages, budget = shorter, less
        yield messages, budget
    if retry:
        retry = [said("assistant", "(left out)"), *retry[1:]]
        yield conversation(instructions, past, now, 0, retry), budget
    for quarters in (3, 2, 1) if past else ():
        lines = past[0].observation.splitlines()
        opening = past[0].model_copy(update={"observation": "\n".join(lines[: len(lines) * quarters // 4])})
        yield conversation(instructions, [opening], now, 0, retry), budget


def _size(messages: Sequence[Message]) -> int:
    return sum(tokens_in(message["content"]) for message in messages)


@functools.lru_cache(maxsize=1024)
def tokens_in(message: str) -> int:
    """A high estimate, as the model's tokenizer is unknown."""
    return rough_tokens(message) + _TOKENS_PER_MESSAGE


# -- Finding the action in what a model wrote.


_OPENING = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|\Z)""")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)


def action_in(reply: str) -> dict[str, Any]:
    """The last JSON object after any `<think>` block; one in a code fence wins over those in prose."""
    answer = reply.rpartition("</think>")[2].partition("<think>")[0]
    found = list(_objects(answer))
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
    """Outermost braces only: a piece of a broken or unfinished action must not be taken for the action."""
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
