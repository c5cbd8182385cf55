"""The errors that a caller can fix, and a collector that reports all of an input's problems at once."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

MAX_LISTED = 200


class InputError(ValueError):
    """A task, file or setting is wrong. `problems` has one line for each thing to fix."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class InvalidAction(ValueError):
    """The action was rejected, and nothing changed."""


class NoEpisode(InvalidAction):
    """There is nothing to step: the episode has not begun, or it is over."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A suggestion to append to a message about an unknown name, or "" if nothing is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:200].casefold(), by_folded, n=1, cutoff=0.5)
    return f" (did you mean {by_folded[nearest[0]]!r}?)" if nearest else ""


class Problems:
    """Collects a line for each problem. Past `MAX_LISTED`, problems are only counted."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, *lines: str) -> None:
        self._count += len(lines)
        self._lines += lines[: MAX_LISTED - len(self._lines)]

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Note an `InputError` from the block, and carry on after it."""
        try:
            yield
        except InputError as error:
            self.add(*error.problems)

    def raise_any(self) -> None:
        if self._count:
            unlisted = self._count - len(self._lines)
            raise InputError(*self._lines, *([f"and {unlisted:,} more problems"] if unlisted else []))


def quoted(value: object) -> str:
    """A user's value for a message: quoted, on one line, and cut short if long."""
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:56]}...{shown[-1]}"
