"""The small pieces of English that messages, reports and text views share."""

from collections.abc import Iterable, Mapping, Sequence

from fashionsim.core.errors import quoted

MAX_NAMED = 5
_MAX_NAMED_IN_QUESTION = 3


def plural(count: float, noun: str) -> str:
    """The noun alone, in the form that goes with `count`."""
    return noun if count == 1 else f"{noun}s"


def counted(count: float, noun: str) -> str:
    """The count with its noun: `1 day`, `1,200 days`, `2.5 units`."""
    return f"{count:,.15g} {plural(count, noun)}" if count % 1 == 0 else f"{count:,.10g} {noun}s"


def and_more(phrases: Sequence[str], most: int = MAX_NAMED, separator: str = ", ") -> str:
    """The first few phrases and a count of the rest: `a, b and 3 more`, or `a; b; and 3 more`."""
    shown, rest = separator.join(phrases[:most]), len(phrases) - most
    return f"{shown}{' ' if separator == ', ' else separator}and {rest:,} more" if rest > 0 else shown


def listed(names: Iterable[object], most: int | None = None) -> str:
    """Names in quotes: all of them, or the first few as in `'a', 'b' and 3 more`."""
    phrases = [quoted(name) for name in names]
    return and_more(phrases, len(phrases) if most is None else most)


def first_lines(lines: Sequence[str], most: int, rest: str = "more") -> list[str]:
    """The first lines of a list, and then a line such as `and 3 more` if any are left out."""
    return [*lines[:most], *([f"and {len(lines) - most:,} {rest}"] if len(lines) > most else [])]


def truncated(text: str, limit: int) -> str:
    """The text, or its first `limit` characters and an ellipsis."""
    return text if len(text) <= limit else f"{text[:limit]}…"


def for_some(names_by_decision: Mapping[str, Sequence[str]]) -> list[str]:
    """A line for each decision that affected any product, naming the first few."""
    return [
        f"{decision}, for {listed(names, MAX_NAMED)}"
        for decision, names in names_by_decision.items()
        if names
    ]


def about(question: str, names: Sequence[str]) -> list[str]:
    """An entry for `Observation.questions`: the question with a few of the names, or nothing without any.

    A playbook is searched with sentences, since a table of figures means nothing to an embedding model.
    """
    return [f"{question} ({', '.join(names[:_MAX_NAMED_IN_QUESTION])})"] if names else []


def sold_out(products: Sequence[str]) -> list[str]:
    """The playbook question about products that are out of stock."""
    return about("What should we do when we run out and a product is out of stock?", products)
