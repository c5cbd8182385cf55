"""The small pieces of English that messages, reports and text views share."""

from collections.abc import Iterable, Mapping, Sequence

from fashionsim.core.errors import quoted

# -- Wording for `Observation.questions`, which put trouble into words for a playbook.
#
# A table of figures means nothing to an embedding model. A step that shows no trouble needs no notes.


_MOST_NAMED = 3


def about(question: str, names: Sequence[str]) -> list[str]:
    """The question with a few of the names, or nothing if there are none."""
    return [f"{question} ({', '.join(names[:_MOST_NAMED])})"] if names else []


def sold_out(products: Sequence[str]) -> list[str]:
    return about("What should we do when we run out and a product is out of stock?", products)


# -- Wording for what the reader decided.


_NOTES_MOST_NAMED = 5


def listed(texts: Iterable[str]) -> str:
    return ", ".join(map(quoted, texts))


def and_more(phrases: Sequence[str], most: int = _NOTES_MOST_NAMED) -> str:
    return ", ".join(phrases[:most]) + (f" and {len(phrases) - most:,} more" if len(phrases) > most else "")


def for_some(names_by_decision: Mapping[str, Sequence[str]]) -> list[str]:
    """A line for each decision that touched any product."""
    return [
        f"{decision}, for {and_more([quoted(name) for name in names])}"
        for decision, names in names_by_decision.items()
        if names
    ]
