"""Reading catalog text as a shopper sees it, and formatting values for messages."""

import functools
import html
import re
import unicodedata
from collections.abc import Iterable

from fashionsim.core.wording import truncated

NAME_CHARS = 50
"""A product's name is the start of its title, so that it always fits in an SEO title."""
_LONG_TEXT, _CONTEXT = 200, 30

# Each alternative consumes what it scans, so unclosed tags cannot make the search quadratic.
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1\s*>|\Z)|</?[a-z!?][^<>]*>", re.IGNORECASE | re.DOTALL
)
_DEBRIS = re.compile(
    r"<(?:meta|style|script|font|xml|o:p)\b|&lt;/?(?:p|br|div|span|ul|li|strong)\b|&amp;(?:nbsp|amp|quot);"
    r"|mso-[a-z-]{1,30}(?=:)|data-mce-[a-z]{1,20}(?==)"
)
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_STOP_WORDS = frozenset({"a", "an", "and", "by", "for", "in", "of", "on", "the", "to", "with"})


def visible_text(markup: str) -> str:
    return " ".join(html.unescape(_MARKUP.sub(" ", markup)).replace("\u200b", "").split())


@functools.lru_cache(maxsize=4096)
def read_description(markup: str) -> tuple[int, str]:
    """Return how many characters a shopper sees, and the first piece of stray markup or ""."""
    debris = _DEBRIS.search(markup.lower())
    return len(visible_text(markup)), debris.group() if debris else ""


def _tokens(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).lower()
    return _WORD.findall(folded.replace("'", "").replace("’", ""))


def words(text: str) -> frozenset[str]:
    """Return the words that carry meaning, ignoring case, order and plurals."""
    return frozenset(word.removesuffix("s") or word for word in _tokens(text) if word not in _STOP_WORDS)


def slug(text: str) -> str:
    return "-".join(_tokens(text))


def clip_words(text: str, limit: int) -> str:
    """Cut to at most `limit` characters, between words where there is a space."""
    return text if len(text) <= limit else text[: limit + 1].rsplit(" ", 1)[0][:limit]


def name_of(title: str) -> str:
    return clip_words(title, NAME_CHARS)


def split_names(names: Iterable[str] | str) -> list[str]:
    """Split the values of a flag that may be repeated or hold commas."""
    joined = names if isinstance(names, str) else ",".join(names)
    return [name.strip() for name in joined.split(",") if name.strip()]


def format_money(money: float) -> str:
    """Format money as Shopify takes it. A few currencies have three decimals."""
    return f"{money:.3f}".removesuffix("0")


def before_and_after(old: str, new: str) -> str:
    """Show a change. For a long text, show only the stretch that changed."""
    if len(old) > _LONG_TEXT:
        start = max(_common_prefix_length(old, new) - _CONTEXT, 0)
        end = max(_common_prefix_length(old[start:][::-1], new[start:][::-1]) - _CONTEXT, 0)
        old, new = (
            "…" * bool(start) + text[start : len(text) - end] + "…" * bool(end) for text in (old, new)
        )
    return f"{old!r} -> {new!r}"


def _common_prefix_length(one: str, other: str) -> int:
    differing = (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


def quote_value(value: object, limit: int = 60) -> str:
    """Quote a value for a message, cut short if it is long."""
    text = ", ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    return repr(truncated(text, limit))
