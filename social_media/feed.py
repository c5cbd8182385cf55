"""Generates short posts for language models to read. They reveal nothing that the post counts do not."""

from collections.abc import Sequence
from typing import Literal
from zlib import crc32

Tone = Literal["surging", "rising", "steady", "fading", "quiet"]
Voice = Literal["clothes", "groceries"]

_RECENT_DAYS = 4
_QUIET_POSTS = 4
"""A topic with fewer posts than this a day is quiet, unless it has only just fallen."""

# Each tone has seven templates. That is a prime, so that any stride through them never repeats one.
_CLOTHES_POSTS: dict[Tone, tuple[str, ...]] = {
    "surging": (
        "My whole feed turned into {} overnight. What happened?",
        "{} is EVERYWHERE this week and I am not immune",
        "Five {} reels in a row. Fine. I give in.",
        "If you want anything {}, hurry. This has blown up.",
        "The group chat has discussed nothing but {} for three days",
        "Last week nobody mentioned {}. Now it's all anyone posts.",
        "Okay, the {} obsession is officially out of control",
    ),
    "rising": (
        "Is it just me, or is {} popping up more lately?",
        "Calling it now: {} is about to have a moment",
        "Saved three {} looks this week. I sense a phase coming.",
        "Wasn't sure about {} at first, but it's growing on me",
        "More {} on my feed every day. Where do I start?",
        "Thinking of trying {} for the next family function",
        "Started a {} mood board and it's filling up fast",
    ),
    "steady": (
        "{} again today. It just works.",
        "Weekend outfit sorted: {}, as usual",
        "Still seeing about as much {} as ever, and no complaints",
        "Any tips for styling {} for the office?",
        "Not new, not over. {} is simply part of the rotation.",
        "Reached for my old {} favourite this morning",
        "The usual handful of {} looks on my feed, all rather nice",
    ),
    "fading": (
        "Are we done with {}? Feels like we're done.",
        "Moved my {} pieces to the back of the cupboard",
        "Seeing a lot less {} than a couple of weeks ago",
        "{} was fun while it lasted",
        "Might wait for the sales before buying any more {}",
        "I think I've scrolled past enough {} for one season",
        "The {} buzz is cooling off. What's next?",
    ),
    "quiet": (
        "Does anyone here wear {}? Asking into the void.",
        "Searched for {} ideas and found almost nothing new",
        "Lonely out here in the {} corner",
        "Can't remember the last {} post I saw",
        "Nobody is talking about {}, but I like it",
        "The {} tag is a ghost town",
        "Tried to start a {} thread. No takers.",
    ),
}
_GROCERY_POSTS: dict[Tone, tuple[str, ...]] = {
    "surging": (
        "The whole building is stocking up on {}. Did I miss something?",
        "Forty messages about {} in the colony group since breakfast",
        "If you need {} next week, do not leave it late",
        "Every list I have seen today starts with {}",
        "Three neighbours have asked me where to get {}",
        "Nobody mentioned {} last week. Now it is all we hear.",
        "We are all buying {} at once, it seems",
    ),
    "rising": (
        "Is it just me, or is everyone asking about {} lately?",
        "Guests are coming, so {} goes on next week's list",
        "We are getting through {} faster than we used to",
        "More talk of {} in the group every day",
        "Who has a good price on {}? I will need some soon.",
        "My sister says to stock up on {}, and she is usually right",
        "Making room in the cupboard for more {}",
    ),
    "steady": (
        "{} on the list again, same as every week",
        "Picked up the usual {} on the way home",
        "No more and no less {} than last month",
        "Any tips for storing {}?",
        "Nothing new to report on {}",
        "The weekly run: {}, and home before the rain",
        "The usual few questions about {} in the group",
    ),
    "fading": (
        "We have enough {} to last a while",
        "Crossed {} off the list for now",
        "Hearing a lot less about {} than a fortnight ago",
        "The rush for {} seems to be over",
        "Bought too much {} last time, so I am skipping it",
        "The guests have gone, and with them our need for {}",
        "The group has moved on from {}",
    ),
    "quiet": (
        "Is anyone buying {} these days?",
        "Asked the group about {} and nobody answered",
        "Had the {} aisle all to myself",
        "Can't remember when I last ran out of {}",
        "Not a word about {} all week",
        "{} is on nobody's list",
        "Offered to fetch {} for the neighbours. No takers.",
    ),
}
_TEMPLATE_PARTS = {
    voice: {tone: [line.split("{}") for line in lines] for tone, lines in posts.items()}
    for voice, posts in (("clothes", _CLOTHES_POSTS), ("groceries", _GROCERY_POSTS))
}


def tone_of(daily_posts: Sequence[int]) -> Tone:
    """Classify a topic's trend by comparing its last four days of posts with the days before them."""
    latest, earlier = daily_posts[-_RECENT_DAYS:], daily_posts[:-_RECENT_DAYS]
    now = sum(latest) / max(len(latest), 1)
    before = sum(earlier) / len(earlier) if earlier else now
    if now < _QUIET_POSTS:
        return "fading" if before >= 2 * _QUIET_POSTS else "quiet"
    # Counts are noisy: a change under two standard errors is no change.
    if earlier and (now - before) ** 2 > 4 * (now / len(latest) + before / len(earlier)):
        if now >= 1.8 * before:
            return "surging"
        if now >= 1.15 * before:
            return "rising"
        if now <= 0.85 * before:
            return "fading"
    return "steady"


def write_posts(topic: str, daily_posts: Sequence[int], voice: Voice = "clothes") -> list[str]:
    """Return two or three posts in the tone of `daily_posts` (oldest first), the same for equal inputs."""
    tone = tone_of(daily_posts)
    lines = _TEMPLATE_PARTS[voice][tone]
    # The hash of a tuple of integers is the same in every process, unlike the hash of a string.
    stride, start = divmod(hash((crc32(topic.encode(errors="replace")), *daily_posts)), len(lines))
    stride = 1 + stride % (len(lines) - 1)
    count = 3 if tone in ("surging", "rising") else 2
    return [topic.join(lines[(start + stride * post) % len(lines)]) for post in range(count)]
