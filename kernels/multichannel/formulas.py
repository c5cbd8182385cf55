"""The formulas that plain Python needs too. This imports nothing, so loading and grading never load Numba."""

ELASTIC_POWER = 1.5
"""Demand is proportional to `price ** (-ELASTIC_POWER * elasticity)`."""


MIN_FILL_RATE = 0.6
"""Below this fill rate the score is halved."""


def score_parts(
    profit: float, baseline: float, sales: float, demand: float, holding: float, max_holding: float
) -> tuple[float, float, float, float]:
    """Return the profit, fill rate and efficiency scores, and the overall score."""
    earned = min(max(profit / baseline, 0.0), 1.0) if baseline > 0.0 else (1.0 if profit > 0.0 else 0.0)
    fill = min(max(sales / demand, 0.0), 1.0) if demand > 0.0 else 1.0
    efficiency = min(max(1.0 - holding / max_holding, 0.0), 1.0) if max_holding > 0.0 else 1.0
    score = 0.5 * earned + 0.3 * fill + 0.2 * efficiency
    return earned, fill, efficiency, score / 2.0 if fill < MIN_FILL_RATE else score
