"""Everything that is wrong with an input, gathered so that it can be fixed in one go."""

from collections.abc import Iterator
from contextlib import contextmanager

from fashionsim.errors import InputError

MAX_LISTED = 200


class Problems:
    """One line for each problem. Past `MAX_LISTED` they are only counted."""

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
    """A user's value for a message: on one line, and cut short."""
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:56]}...{shown[-1]}"
