"""The `[social]` table of `scenario.toml`."""

from pydantic import BaseModel, ConfigDict


class SocialSettings(BaseModel):
    model_config = ConfigDict(frozen=True)

    retention: float = 0.9
    base: float = 0.02
    viral_rate: float = 0.012
    viral_size: float = 12.0
    word_of_mouth: float = 0.01
    life_floor: float = 0.25
    life_width: float = 28.0
    lag_days: int = 9
    elasticity: float = 0.7
    posts_per_day: float = 20.0
    campaign_lift: float = 4.0
    campaign_half_budget: float = 20_000.0


class Replay(BaseModel):
    """Real search interest, which takes the place of the bell as a topic's life."""

    model_config = ConfigDict(frozen=True)

    curves: dict[str, tuple[float, ...]]
    """For each mapped topic, one value a day with a maximum of 1. All have the same length, which is at
    least 14 days of history, the horizon and the lag. Other topics keep the bell."""
