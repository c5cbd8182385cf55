"""Fitting an observation's text into a budget of tokens, and saying what did not fit."""

import json
import numbers
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fashionsim.core.errors import InputError

CountTokens = Callable[[str], int]
Told = dict[tuple[str, str], str]
"""What a reader has seen, by row and column."""

LEAST_TOKENS = 64

_TOKEN = re.compile(r"[A-Za-z]{1,4}| (?=\d)|[^ ]")
_LONGEST_TOKEN = 16
"""In characters, on average. It bounds the text that is counted, however large the shop."""


def rough_tokens(text: str) -> int:
    """Each digit and sign counts as one, and so do four letters."""
    return len(_TOKEN.findall(text))


def estimate_tokens(text: str) -> int:
    """A high estimate. A tokenizer made for English may spend one on each byte of another script."""
    return rough_tokens(text) + len(text.encode(errors="replace")) - len(text)


def cell(value: object) -> str:
    """Text is quoted if it would break a table."""
    if not isinstance(value, str):
        return f"{value:.10g}"
    return value if value.isprintable() and "|" not in value else json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Prose:
    """Text that may lose its middle."""

    text: str
    share: float = 1.0
    """Of the room, against the other parts that do not fit whole."""

    def within(self, room: int, told: Told) -> tuple[str, Told]:
        cut = len(self.text) - room
        note = f"[{cut:,} characters left out]"
        if cut <= len(note):
            return self.text, {}
        tail = room // 3
        return f"{self.text[: room - tail]}{note}{self.text[len(self.text) - tail :]}", {}


@dataclass(frozen=True)
class Listing:
    """A table that may lose its last rows. Columns that are blank throughout are not shown."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    """The most pressing first. Each starts with its name."""
    rest: str | Callable[[int], str]
    """What the rows left out are like, or how to see them. A function is given the number shown."""
    steady: int = 0
    """So many last columns seldom change, and a reader who has seen them is not told again."""
    share: float = 1.0

    def within(self, room: int, told: Told) -> tuple[str, Told]:
        shown: list[list[str]] = []
        news: Told = {}
        spared = False
        for row in self.rows:
            cells = [cell(value) for value in row]
            steady = {at: (cells[0], self.columns[at]) for at in range(len(cells) - self.steady, len(cells))}
            for at, key in steady.items():
                if told.get(key):
                    spared, cells[at] = True, "" if told[key] == cells[at] else cells[at] or "none"
            length = sum(len(each) + 1 for each in cells if each)
            if length > room:
                if not shown and room > len(cells[0]):
                    shown.append(_clipped(cells, room))
                break
            room -= length
            shown.append(cells)
            news |= {key: cell(row[at]) for at, key in steady.items()}
        return "\n".join([*self._table(shown, spared), *self._left_out(len(shown))]), news

    def _table(self, shown: list[list[str]], spared: bool) -> list[str]:
        if not shown:
            return [] if self.rows else [f"{self.title}: none"]
        filled = [at for at in range(len(self.columns)) if any(cells[at] for cells in shown)]
        legend = "|".join(self.columns[at] for at in filled)
        if spared:
            legend += f"; {self.columns[-self.steady]} and later terms are as last shown, unless given"
        lines = ("|".join(cells[at] for at in filled).rstrip("|") for cells in shown)
        return [f"{self.title} ({legend}):", *lines]

    def _left_out(self, shown: int) -> list[str]:
        if shown == len(self.rows):
            return []
        rest = self.rest if isinstance(self.rest, str) else self.rest(shown)
        return [f"{self.title}: {len(self.rows) - shown:,} of {len(self.rows):,} left out, {rest}."]


def _clipped(cells: list[str], room: int) -> list[str]:
    """One long row must not hide its whole table."""
    most = max(room // len(cells), 12)
    return [cells[0], *(Prose(each).within(most, {})[0] for each in cells[1:])]


Part = str | Prose | Listing
"""A plain string is never cut."""


def fit(
    parts: Sequence[Part], tokens: int, count: CountTokens | None = None, told: Told | None = None
) -> str:
    """As much of `parts` as `tokens` hold. `told` gains what the text tells."""
    count, told = count or estimate_tokens, {} if told is None else told

    def written(room: int) -> tuple[str, Told]:
        pieces = [
            (part, {}) if isinstance(part, str) else part.within(int(room * part.share), told)
            for part in parts
        ]
        news = {key: value for _, each in pieces for key, value in each.items()}
        return "\n".join(text for text, _ in pieces if text), news

    if not isinstance(counted := count(""), numbers.Real):
        raise InputError(f"count_tokens must return a number of tokens, not a {type(counted).__name__}")
    least_share = min((part.share for part in parts if not isinstance(part, str)), default=1.0)
    fits, too_much = 0, int(_LONGEST_TOKEN * tokens / least_share)
    best = written(too_much)
    if count(best[0]) > tokens:
        best = written(0)
        if (needed := count(best[0])) > tokens:
            raise InputError(f"this view needs at least {needed:,} tokens, and has {tokens:,}")
        while too_much - fits > 1:
            room = (fits + too_much) // 2
            trial = written(room)
            if count(trial[0]) <= tokens:
                fits, best = room, trial
            else:
                too_much = room
    told |= best[1]
    return best[0]
