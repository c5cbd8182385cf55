"""The store's bounds on actions. The typed models and the loader use them, so this imports no Numba."""

MAX_QUANTITY = 1_000_000_000
MIN_PRICE, MAX_PRICE = 1e-9, 1e9
MAX_BUDGET = 1e12
HISTORY_DAYS = 14
"""How many days of posts an observation shows."""
