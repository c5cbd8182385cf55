"""How large a shop's folder may be. Within these, nothing in the kernels overflows."""

MAX_SALES_BYTES = 1_000_000_000
"""For `sales.csv`, `plans.csv` and `forecasts.csv`."""
MAX_SALES_ROWS = 20_000_000
MAX_FILE_BYTES = 64_000_000
"""For `products.csv` and `stock.csv`."""
MAX_STOCK_ROWS = 1_000_000
MAX_PLAN_ROWS = 2_000_000
MAX_FORECAST_ROWS = 5_000_000
MAX_EVENT_NAMES = 1_000
MAX_LIFT = 1_000
MAX_WIDE_COLUMNS = 16_384
"""The columns of an export that has one for each date or product. A spreadsheet holds no more."""
MAX_PRODUCTS = 100_000
MAX_PRODUCT_PERIODS = 50_000_000
"""Products times periods, products times the dates in `sales.csv`, and all that the plans cover."""
MAX_DAYS = 36_525
"""The days from the first sale to the last, and the longest shelf life."""
FIRST_YEAR, LAST_YEAR = 1900, 2500
MAX_LEAD_DAYS = 365
MAX_LEAD_SPREAD = 52
MAX_ORDER_EVERY = 365
MAX_UNITS = 1e9
MAX_PRICE = 1e9
"""The limit of every sum of money that is for one unit."""
MAX_MONEY = 1e15
MIN_PACK = 0.001
MAX_NAME = 500
"""The characters in an id or any other label."""
