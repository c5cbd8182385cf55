"""The largest entries of an action. Kept free of Numba, since the typed models share them."""

MAX_QUANTITY = 1_000_000_000
MIN_PRICE, MAX_PRICE = 1e-9, 1e9
MAX_BUDGET = 1e12
