"""Retrieving advice from the user's notes, by semantic chunking, embedding search and reranking."""

import bisect
import contextlib
import functools
import hashlib
import itertools
import json
import os
import re
import sys
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.environment import Observation
from fashionsim.core.errors import InputError
from fashionsim.io.files import MB, read_text

ModelT = TypeVar("ModelT")

SUFFIXES = (".md", ".markdown", ".txt")
MAX_BYTES = 1 * MB
MAX_PASSAGE = 800
"""In characters. With its heading, it fits the 256 tokens that the default embedding model reads."""
_MERGE_SIMILARITY = 0.45
"""The cosine similarity from which a paragraph continues the one before."""
_HEADING = re.compile(r"^#{1,6}[ \t]+(.*)$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?।])\s+|\n(?=\s*(?:[-*•]|\d+[.)])\s)")

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""Maps texts to unit vectors."""

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RERANK_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
_CANDIDATES, _MAX_NOTES = 8, 3
_MIN_RELEVANCE = -7.0
"""The reranker's logit below which a passage is irrelevant. Paraphrases score well below 0.

It was set for the default reranker, on the few notes in the tests.
"""


class Playbook:
    """A folder of Markdown or text notes. Each model is a Hugging Face name or a folder."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        embedding_model: str = EMBEDDING_MODEL,
        rerank_model: str = RERANK_MODEL,
    ) -> None:
        texts, self.skipped = read_notes(Path(folder))
        identity = json.dumps([texts, embedding_model, rerank_model])
        self.fingerprint = hashlib.sha256(identity.encode()).hexdigest()[:16]

        with _checkout_hidden():
            from sentence_transformers import CrossEncoder, SentenceTransformer

            self._embedder = _load(SentenceTransformer, embedding_model)
            self._reranker = _load(CrossEncoder, rerank_model)
        self.passages = list(
            dict.fromkeys(passage for text in texts for passage in split_passages(text, self._embed))
        )
        self._vectors = self._embed(self.passages)
        self._answer = functools.lru_cache(maxsize=4096)(self._best_passage)
        self._lock = threading.Lock()  # Tokenizers cannot be shared between threads.

    def notes_for(self, obs: Observation) -> list[str]:
        """The best passage for each of the observation's questions."""
        with self._lock:
            answers = [self._answer(question) for question in obs.questions()]
        return [passage for passage in dict.fromkeys(answers) if passage][:_MAX_NOTES]

    def _best_passage(self, question: str) -> str | None:
        import torch

        nearest = np.argsort(-(self._vectors @ self._embed([question])[0]), kind="stable")[:_CANDIDATES]
        pairs = [(question, self.passages[index]) for index in nearest]
        scores = self._reranker.predict(pairs, activation_fn=torch.nn.Identity(), show_progress_bar=False)
        return pairs[int(scores.argmax())][1] if scores.max() >= _MIN_RELEVANCE else None

    def _embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = self._embedder.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)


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


def split_passages(text: str, embed: Embed) -> Iterator[str]:
    """Split a text where its subject changes. A passage never spans a heading, and starts with its own."""
    for heading, body in _sections(text):
        paragraphs = [paragraph for paragraph in re.split(r"\n\s*\n", body) if paragraph.strip()]
        pieces = [piece for paragraph in paragraphs for piece in _split_paragraph(paragraph, embed)]
        if not pieces:
            continue
        passages = pieces[:1]
        for piece, similarity in zip(pieces[1:], _adjacent_similarity(pieces, embed), strict=True):
            continues = similarity >= _MERGE_SIMILARITY or passages[-1].endswith(":")
            if continues and len(passages[-1]) + len(piece) < MAX_PASSAGE:
                passages[-1] += f" {piece}"
            else:
                passages.append(piece)
        yield from (f"{heading}: {passage}" if heading else passage for passage in passages)


def _sections(text: str) -> Iterator[tuple[str, str]]:
    parts = ["", *_HEADING.split(text)]
    return zip((heading.strip("# \t")[:100] for heading in parts[::2]), parts[1::2], strict=True)


def _split_paragraph(paragraph: str, embed: Embed) -> list[str]:
    """Cut a long paragraph between its least similar sentences, until each piece is short enough."""
    sentences = [
        part
        for sentence in _SENTENCE_END.split(paragraph)
        for part in textwrap.wrap(" ".join(sentence.split()), MAX_PASSAGE)
    ]
    if len(whole := " ".join(sentences)) <= MAX_PASSAGE:
        return [whole]
    # Merging the most similar sentences first leaves the cuts between the least similar.
    starts = list(itertools.accumulate((len(sentence) + 1 for sentence in sentences), initial=0))
    cuts = list(range(len(sentences) + 1))
    for gap in np.argsort(-_adjacent_similarity(sentences, embed), kind="stable") + 1:
        place = bisect.bisect_left(cuts, gap)
        if starts[cuts[place + 1]] - starts[cuts[place - 1]] <= MAX_PASSAGE:
            del cuts[place]
    return [" ".join(sentences[start:end]) for start, end in itertools.pairwise(cuts)]


def _adjacent_similarity(texts: Sequence[str], embed: Embed) -> NDArray[np.float32]:
    """The cosine similarity of each text to the next."""
    if len(texts) < 2:
        return np.empty(0, np.float32)
    vectors = embed(texts)
    return np.asarray((vectors[:-1] * vectors[1:]).sum(axis=1))


@contextlib.contextmanager
def _checkout_hidden() -> Iterator[None]:
    """Hide a source checkout from imports, or Transformers would take our `kernels` for its own."""
    checkout, saved = Path(__file__).resolve().parents[2], list(sys.path)
    if (checkout / "kernels" / "luck.py").exists():
        sys.path[:] = [entry for entry in saved if Path(entry).resolve() != checkout]
    try:
        yield
    finally:
        sys.path[:] = saved


def _load(kind: Callable[..., ModelT], name: str) -> ModelT:
    try:
        return kind(name, device="cpu")
    except (OSError, ValueError) as error:
        raise InputError(f"model {name!r} cannot be loaded: {str(error).strip().splitlines()[0]}") from None
