"""A folder of notes, cut into passages where the subject changes."""

import bisect
import itertools
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fashionsim.errors import InputError
from fashionsim.tables.files import MB, read_text

SUFFIXES = (".md", ".markdown", ".txt")
MAX_BYTES = 1 * MB
MAX_PASSAGE = 800
"""In characters. With its heading, it fits the 256 tokens that the default embedding model reads."""
_SAME_SUBJECT = 0.45
"""The cosine similarity from which a paragraph continues the one before."""
_HEADING = re.compile(r"^#{1,6}[ \t]+(.*)$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?।])\s+|\n(?=\s*(?:[-*•]|\d+[.)])\s)")

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""Texts to unit vectors."""


def read_notes(folder: Path) -> tuple[list[str], list[Path]]:
    """The text of each file of notes, and the files that are not notes."""
    if not folder.exists():
        raise InputError(f"{folder}: no such folder")
    inside = [path for path in folder.rglob("*") if path.is_file()] if folder.is_dir() else [folder]
    files = sorted(path for path in inside if not any(p[0] == "." for p in path.relative_to(folder).parts))
    notes = [path for path in files if path.suffix.lower() in SUFFIXES]
    if sum(path.stat().st_size for path in notes) > MAX_BYTES:
        raise InputError(f"{folder}: its notes are larger than the limit of {MAX_BYTES / MB:g} MB")
    texts = [read_text(path, MAX_BYTES) for path in notes]
    if not any(body.strip() for text in texts for _, body in _sections(text)):
        raise InputError(f"{folder}: holds no notes; they are text files that end in {', '.join(SUFFIXES)}")
    return texts, [path for path in files if path.suffix.lower() not in SUFFIXES]


def cut(text: str, embed: Embed) -> Iterator[str]:
    """Passages never span a heading, and each carries its own."""
    for heading, body in _sections(text):
        paragraphs = [paragraph for paragraph in re.split(r"\n\s*\n", body) if paragraph.strip()]
        pieces = [piece for paragraph in paragraphs for piece in _fitting(paragraph, embed)]
        if not pieces:
            continue
        passages = pieces[:1]
        for piece, likeness in zip(pieces[1:], _likeness(pieces, embed), strict=True):
            continues = likeness >= _SAME_SUBJECT or passages[-1].endswith(":")
            if continues and len(passages[-1]) + len(piece) < MAX_PASSAGE:
                passages[-1] += f" {piece}"
            else:
                passages.append(piece)
        yield from (f"{heading}: {passage}" if heading else passage for passage in passages)


def _sections(text: str) -> Iterator[tuple[str, str]]:
    parts = ["", *_HEADING.split(text)]
    return zip((heading.strip("# \t")[:100] for heading in parts[::2]), parts[1::2], strict=True)


def _fitting(paragraph: str, embed: Embed) -> list[str]:
    """A long paragraph is cut between its least alike sentences, until each piece is short enough."""
    sentences = [
        part
        for sentence in _SENTENCE_END.split(paragraph)
        for part in textwrap.wrap(" ".join(sentence.split()), MAX_PASSAGE)
    ]
    if len(whole := " ".join(sentences)) <= MAX_PASSAGE:
        return [whole]
    # Joining the most alike first leaves the cuts at the least alike.
    starts = list(itertools.accumulate((len(sentence) + 1 for sentence in sentences), initial=0))
    cuts = list(range(len(sentences) + 1))
    for gap in np.argsort(-_likeness(sentences, embed), kind="stable") + 1:
        place = bisect.bisect_left(cuts, gap)
        if starts[cuts[place + 1]] - starts[cuts[place - 1]] <= MAX_PASSAGE:
            del cuts[place]
    return [" ".join(sentences[start:end]) for start, end in itertools.pairwise(cuts)]


def _likeness(texts: Sequence[str], embed: Embed) -> NDArray[np.float32]:
    """Of each text to the next."""
    if len(texts) < 2:
        return np.empty(0, np.float32)
    vectors = embed(texts)
    return np.asarray((vectors[:-1] * vectors[1:]).sum(axis=1))
