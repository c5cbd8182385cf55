"""Finding the action in what a model wrote."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pydantic_core

from fashionsim.errors import InvalidAction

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
