"""The `[social]` table of a store's `scenario.toml`, and the replayed curves that it may name."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from fashionsim.core.validation import NotAFlag
from fashionsim.social_media.feed import Voice


def _path_as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Number = Annotated[float, Field(allow_inf_nan=False), NotAFlag]
Whole = Annotated[int, NotAFlag]
YEAR = 365


class SocialSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    retention: Number = Field(default=0.9, ge=0, lt=1)
    base: Number = Field(default=0.02, ge=0, le=1_000)
    viral_rate: Number = Field(default=0.012, ge=0, le=1)
    viral_size: Number = Field(default=12.0, ge=0, le=1_000)
    word_of_mouth: Number = Field(default=0.01, ge=0, le=10)
    life_floor: Number = Field(default=0.25, ge=0, le=1)
    life_width: Number = Field(default=28.0, ge=1, le=1_000_000)
    lag_days: Whole = Field(default=9, ge=0, le=60)
    elasticity: Number = Field(default=0.7, ge=0, le=2)
    posts_per_day: Number = Field(default=20.0, ge=0, le=1_000_000)
    campaign_lift: Number = Field(default=4.0, ge=0, le=1_000)
    campaign_half_budget: Number = Field(default=20_000.0, ge=1, le=1e12)
    voice: Voice = "clothes"
    """The kind of goods that the generated posts speak of. It changes no number."""
    seasons: dict[str, Annotated[Whole, Field(ge=1, le=YEAR)]] | None = None
    """The day of each year on which a topic's life cycle peaks. Other topics peak once, on a random day."""
    replay: Annotated[str | None, BeforeValidator(_path_as_text)] = None
    """A Google Trends export, relative to the scenario's folder."""
    replay_topics: dict[str, str] | None = None
    """The series that each topic follows. Left out, they are matched by name."""


class Replay(BaseModel):
    """Real search interest, which replaces the bell curve as a topic's life cycle."""

    model_config = ConfigDict(frozen=True)

    curves: dict[str, tuple[float, ...]]
    """For each mapped topic, one value a day with a maximum of 1. All have the same length, which is at
    least 14 days of history, the horizon and the lag. Other topics keep the bell."""
    # These two name a path, and are left out of dumps so that a snapshot outlives a move of the folder.
    warnings: tuple[str, ...] = Field(default=(), exclude=True)
    """The guesses that were made in pairing series with topics."""
    source: Path | None = Field(default=None, exclude=True)
    """The export's path, kept so that its series can be paired again."""
