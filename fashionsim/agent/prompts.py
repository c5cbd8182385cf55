"""Building the model's prompt within a token budget, and parsing the action from its reply.

The prompt always has the opening observation, with its rules, and then as many recent steps as fit.
"""

import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pydantic_core

from fashionsim.agent.transcript import Step
from fashionsim.compact import rough_tokens
from fashionsim.core.errors import InvalidAction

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
    return [chat_message("assistant", reply.strip() or "(nothing)"), chat_message("user", complaint)]


def chat_message(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def conversation(
    instructions: str, past: Sequence[Step], now: str, budget: int, retry: Sequence[Message] = ()
) -> list[Message]:
    """The messages for one step, in about `budget` tokens. Only past steps are dropped, oldest first.

    Roles alternate, as some chat templates require. The opening comes first, so that servers can cache the
    prefix.
    """
    opening = [past[0].observation, LEFT_OUT] if past else []
    room = budget - sum(map(tokens_in, [instructions, *opening, now, *(each["content"] for each in retry)]))
    recent = [chat_message("user", now)]
    for step in reversed(past):
        action = as_json(step.action)
        room -= tokens_in(action) + (0 if step is past[0] else tokens_in(step.observation))
        if room < 0:
            recent[0] = chat_message("user", "\n\n".join([*opening, recent[0]["content"]]))
            break
        recent[:0] = [chat_message("user", step.observation), chat_message("assistant", action)]
    return [chat_message("system", instructions), *recent, *retry]


def shrinking_conversations(
    instructions: str, past: Sequence[Step], now: str, budget: int, retry: Sequence[Message]
) -> Iterator[tuple[list[Message], int]]:
    """The conversation and its budget, and then shorter ones for when it overflows the context.

    Past steps are dropped first, a quarter of the prompt at a time. Then goes a rejected reply, and last up
    to three quarters of the opening, from its end, since its start has the rules.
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
        retry = [chat_message("assistant", "(left out)"), *retry[1:]]
        yield conversation(instructions, past, now, 0, retry), budget
    for quarters in (3, 2, 1) if past else ():
        lines = past[0].observation.splitlines()
        opening = past[0].model_copy(update={"observation": "\n".join(lines[: len(lines) * quarters // 4])})
        yield conversation(instructions, [opening], now, 0, retry), budget


def _size(messages: Sequence[Message]) -> int:
    return sum(tokens_in(message["content"]) for message in messages)


@functools.lru_cache(maxsize=1024)
def tokens_in(message: str) -> int:
    """An upper estimate of a message's tokens, since the model's tokenizer is unknown."""
    return rough_tokens(message) + _TOKENS_PER_MESSAGE


_OPENING = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|\Z)""")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)


def parse_reply(reply: str) -> dict[str, Any]:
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
