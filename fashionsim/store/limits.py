"""How large a store's numbers may be. Within these, nothing in the kernels overflows."""

MAX_QUANTITY = 1_000_000_000
MIN_PRICE = 1e-9
MAX_PRICE = 1e9
MAX_BUDGET = 1e12
MAX_BUNDLE = 100_000
"""Entries in each list of one typed action."""
MAX_PRODUCTS = 100_000
MAX_DAYS = 3_650
"""For the horizon, the lookahead and an ETA."""
