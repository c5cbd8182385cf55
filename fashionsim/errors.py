"""The errors that a caller can put right."""

import difflib
from collections.abc import Iterable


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
