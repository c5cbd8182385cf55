"""The playbook's router: the trouble that an observation shows, as questions for the notes.

A table of figures means nothing to an embedding model, so each sign is put into words. A step that shows
none needs no notes.
"""

from collections.abc import Iterator, Sequence

from fashionsim.environment import Observation
from fashionsim.social_media.feed import tone_of

_MOST_NAMED = 3


def questions_raised(obs: Observation) -> list[str]:
    """Rarer trouble comes first, since only so many notes are shown."""
    return [question for sign in (_disruption, _trends, _stockouts, _faults) for question in sign(obs)]


def _disruption(obs: Observation) -> Iterator[str]:
    if getattr(obs, "disruption_active", False):
        yield "What should we do during a supply disruption, when deliveries are delayed?"


def _trends(obs: Observation) -> Iterator[str]:
    tones = {feed.topic: tone_of(feed.daily_posts) for feed in getattr(obs, "social", None) or ()}
    if rising := [topic for topic, tone in tones.items() if tone in ("surging", "rising")]:
        yield f"What should we do when a trend takes off or goes viral on social media? {_some(rising)}"
    if fading := [topic for topic, tone in tones.items() if tone == "fading"]:
        yield f"What should we do when a trend is fading or dying down? {_some(fading)}"


def _stockouts(obs: Observation) -> Iterator[str]:
    empty = [row.product_name for row in getattr(obs, "stock", ()) if row.quantity_on_hand < 1]
    empty += [name for name, units in getattr(obs, "inventory", {}).items() if units < 1]
    if empty:
        yield f"What should we do when we run out and a product is out of stock? {_some(empty)}"


def _faults(obs: Observation) -> Iterator[str]:
    if obs.metadata.get("regressions"):
        yield "What should we do when an edit causes a new issue in the catalog?"
    for category in getattr(obs, "data", {}).get("counts", ()):
        yield f"How should we fix {category} issues in the catalog?"


def _some(names: Sequence[str]) -> str:
    return f"({', '.join(names[:_MOST_NAMED])})"
