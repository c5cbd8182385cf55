"""Domain randomization: the names of varied shops, such as `fashion~3`, and the draws that make them."""

import random
import re
from decimal import Decimal
from typing import NamedTuple

from fashionsim.core.errors import InputError
from fashionsim.core.validation import checked_seed, is_number

MAX_STRENGTH = 4
"""At this strength costs move by up to 80%, and so stay positive."""
MAX_SHOPS = 1024
"""The most shops in a set, since all are in memory at once."""
_ENDING = re.compile(r"([0-9]{1,30})(?:\.\.([0-9]{1,30}))?(?:@([0-9]+(?:\.[0-9]+)?|\.[0-9]+))?")


class Variation(NamedTuple):
    """What follows the `~` of a name: `3`, or `0..31` for a set, and then perhaps a strength, as `@0.5`."""

    first: int
    last: int | None
    strength: float

    @property
    def seeds(self) -> range:
        return range(self.first, (self.first if self.last is None else self.last) + 1)

    def seed(self, name: str) -> int:
        """The seed of a single varied shop. Raises `InputError` if `name` is a set."""
        if self.last is not None:
            one = varied_name(name.rpartition("~")[0], self.first, self.strength)
            raise InputError(f"{name} is a set of shops, and this takes one, such as {one}")
        return self.first


def variation_in(name: str) -> Variation:
    """Parse what follows the last `~` of a name."""
    base, _, ending = name.rpartition("~")
    if not (found := _ENDING.fullmatch(ending)):
        raise InputError(
            f"{name!r} names no varied shop: write {base}~3, or {base}~3@0.5 with a strength,"
            f" or {base}~0..31 for a set"
        )
    first = checked_seed(int(found[1]), f"the seed in {name}")
    last = checked_seed(int(found[2]), f"the seed in {name}") if found[2] else None
    if last is not None and last < first:
        raise InputError(f"{name} is an empty set: put the lower seed first")
    if last is not None and last - first >= MAX_SHOPS:
        raise InputError(f"{name} has {last - first + 1:,} shops, and a set may have {MAX_SHOPS:,}")
    return Variation(first, last, checked_strength(float(found[3] or 1), f"the strength in {name}"))


def varied_name(base: str, seed: int, strength: float) -> str:
    return f"{base}~{seed}" + ("" if strength == 1 else f"@{Decimal(repr(strength)).normalize():f}")


def checked_strength(strength: float, name: str = "strength") -> float:
    if not (is_number(strength) and 0 <= strength <= MAX_STRENGTH):
        raise InputError(f"{name} must be a number from 0 to {MAX_STRENGTH}, not {strength!r}")
    return abs(float(strength))


class VariationRng:
    """The draws for one varied shop. The seed sets which way each figure moves, and the strength how far."""

    def __init__(self, seed: int, strength: float) -> None:
        self.seed, self.strength = checked_seed(seed), checked_strength(strength)
        # `random()` is the one method whose sequence Python promises to keep.
        self.draw = random.Random(self.seed).random

    def name(self, base: str) -> str:
        return varied_name(base, self.seed, self.strength)

    def uniform_shift(self) -> float:
        """A uniform draw between minus and plus the strength."""
        return self.strength * (2 * self.draw() - 1)

    def factor(self, spread: float) -> float:
        """A multiplier within `spread` times the strength of 1, and never negative."""
        return max(1 + spread * self.uniform_shift(), 0.0)

    def periods(self) -> int:
        """A shift in whole periods. At a strength of 1 it is -1, 0 or 1, each as likely."""
        return int((self.strength * (3 * self.draw() - 1.5) + 0.5) // 1)
