"""Fitting an observation's text into a budget of tokens, and saying what did not fit.

Rules are never cut. Prose loses its middle, and a table loses its last rows, so each engine sorts its rows
with the most urgent first. Without a tokenizer, tokens are counted by an upper estimate.
"""

import json
import numbers
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fashionsim.core.errors import InputError

CountTokens = Callable[[str], int]
ShownCells = dict[tuple[str, str], str]
"""The cells that the reader has already seen, by row name and column."""

MIN_TOKENS = 64

_TOKEN = re.compile(r"[A-Za-z]{1,4}| (?=\d)|[^ ]")
_MAX_CHARS_PER_TOKEN = 16
"""An upper bound on the average. It limits the text that is counted, however large the shop."""


def rough_tokens(text: str) -> int:
    """A token count in which each digit and sign is one token, and so is each run of up to four letters."""
    return len(_TOKEN.findall(text))


def estimate_tokens(text: str) -> int:
    """An upper estimate. A tokenizer made for English may spend a token on each byte of another script."""
    return rough_tokens(text) + len(text.encode(errors="replace")) - len(text)


def cell(value: object) -> str:
    """A table's cell as text. A string is quoted if it would break the table."""
    if not isinstance(value, str):
        return f"{value:.10g}"
    return value if value.isprintable() and "|" not in value else json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Prose:
    """Text that may lose its middle."""

    text: str
    share: float = 1.0
    """Its weight in dividing the room among the parts that do not fit whole."""

    def within(self, room: int, seen: ShownCells) -> tuple[str, ShownCells]:
        """The text in about `room` characters, and the cells that it newly shows, which are none."""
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
    """Sorted with the most urgent first. Each starts with its name."""
    rest: str | Callable[[int], str]
    """What the rows left out are like, or how to see them. A function is given the number shown."""
    steady: int = 0
    """How many of the last columns seldom change. Their cells are shown again only when they do."""
    share: float = 1.0

    def within(self, room: int, seen: ShownCells) -> tuple[str, ShownCells]:
        """The rows that fit in `room` characters, and the steady cells that they show."""
        shown: list[list[str]] = []
        newly_seen: ShownCells = {}
        omitted = False
        for row in self.rows:
            cells = [cell(value) for value in row]
            steady = {at: (cells[0], self.columns[at]) for at in range(len(cells) - self.steady, len(cells))}
            for at, key in steady.items():
                if seen.get(key):
                    omitted, cells[at] = True, "" if seen[key] == cells[at] else cells[at] or "none"
            length = sum(len(each) + 1 for each in cells if each)
            if length > room:
                if not shown and room > len(cells[0]):
                    shown.append(_clipped(cells, room))
                break
            room -= length
            shown.append(cells)
            newly_seen |= {key: cell(row[at]) for at, key in steady.items()}
        return "\n".join([*self._table(shown, omitted), *self._left_out(len(shown))]), newly_seen

    def _table(self, shown: list[list[str]], omitted: bool) -> list[str]:
        if not shown:
            return [] if self.rows else [f"{self.title}: none"]
        filled = [at for at in range(len(self.columns)) if any(cells[at] for cells in shown)]
        legend = "|".join(self.columns[at] for at in filled)
        if omitted:
            legend += f"; {self.columns[-self.steady]} and later terms are as last shown, unless given"
        lines = ("|".join(cells[at] for at in filled).rstrip("|") for cells in shown)
        return [f"{self.title} ({legend}):", *lines]

    def _left_out(self, shown: int) -> list[str]:
        if shown == len(self.rows):
            return []
        rest = self.rest if isinstance(self.rest, str) else self.rest(shown)
        return [f"{self.title}: {len(self.rows) - shown:,} of {len(self.rows):,} left out, {rest}."]


def _clipped(cells: list[str], room: int) -> list[str]:
    """Shorten a row's cells, so that one long row does not hide its whole table."""
    most = max(room // len(cells), 12)
    return [cells[0], *(Prose(each).within(most, {})[0] for each in cells[1:])]


Part = str | Prose | Listing
"""A plain string is never cut."""


def fit(
    parts: Sequence[Part], tokens: int, count: CountTokens | None = None, seen: ShownCells | None = None
) -> str:
    """As much of `parts` as fits in `tokens`, found by bisection. `seen` gains the cells that are shown."""
    count, seen = count or estimate_tokens, {} if seen is None else seen

    def render(room: int) -> tuple[str, ShownCells]:
        pieces = [
            (part, {}) if isinstance(part, str) else part.within(int(room * part.share), seen)
            for part in parts
        ]
        newly_seen = {key: value for _, each in pieces for key, value in each.items()}
        return "\n".join(text for text, _ in pieces if text), newly_seen

    if not isinstance(trial_count := count(""), numbers.Real):
        raise InputError(f"count_tokens must return a number of tokens, not a {type(trial_count).__name__}")
    least_share = min((part.share for part in parts if not isinstance(part, str)), default=1.0)
    fits, too_large = 0, int(_MAX_CHARS_PER_TOKEN * tokens / least_share)
    best = render(too_large)
    if count(best[0]) > tokens:
        best = render(0)
        if (needed := count(best[0])) > tokens:
            raise InputError(f"this view needs at least {needed:,} tokens, and has {tokens:,}")
        while too_large - fits > 1:
            room = (fits + too_large) // 2
            trial = render(room)
            if count(trial[0]) <= tokens:
                fits, best = room, trial
            else:
                too_large = room
    seen |= best[1]
    return best[0]
