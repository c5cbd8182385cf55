"""How large a store's numbers may be. Within these, nothing in the kernels overflows."""

MAX_BUNDLE = 100_000
"""Entries in each list of one typed action."""
MAX_PRODUCTS = 100_000
MAX_DAYS = 3_650
"""For the horizon, the lookahead and an ETA."""
MAX_MONEY = 1e15
"""For a balance, an expense or an upgrade's cost."""
MAX_CAPACITY = 1e9
MAX_DEMAND_SCORE = 10_000
MAX_UPGRADES = 1_000
MAX_ACTION_ID = 1_000_000_000
MAX_PENDING_ORDERS = 100_000
MAX_TOPICS = 1_000
MAX_POSTS = 1e15
"""For a topic's mean posts in a day, at the highest buzz that the settings allow."""
MAX_FILE_BYTES = 32_000_000
