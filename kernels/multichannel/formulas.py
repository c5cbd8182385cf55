"""The formulas that plain Python needs too. It imports nothing, so that they never wait for Numba."""


# -- What a task's elasticity means. It imports nothing, so that making a task never waits for Numba.

ELASTIC_POWER = 1.5
"""Demand goes as the price to minus this, times the product's elasticity."""


# -- The grader's formula. It imports nothing, so that grading a summary never waits for Numba.


LOW_FILL = 0.6


def score_parts(
    profit: float, baseline: float, sales: float, demand: float, holding: float, most_holding: float
) -> tuple[float, float, float, float]:
    """The profit, fill rate and efficiency scores, and the score that they make."""
    earned = min(max(profit / baseline, 0.0), 1.0) if baseline > 0.0 else (1.0 if profit > 0.0 else 0.0)
    fill = min(max(sales / demand, 0.0), 1.0) if demand > 0.0 else 1.0
    efficiency = min(max(1.0 - holding / most_holding, 0.0), 1.0) if most_holding > 0.0 else 1.0
    score = 0.5 * earned + 0.3 * fill + 0.2 * efficiency
    return earned, fill, efficiency, score / 2.0 if fill < LOW_FILL else score
