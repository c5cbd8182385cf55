"""The transfers of `orders.csv`, and what each location's stock count includes of them.

A transfer is a line that is received as it is placed, and its supplier is the product that sends it. Either
location may be counted again before the other, so `counted` is the part that the receiver's count includes,
and `listed` the part that the sender's does.
"""

from fashionsim.history.orders import OrderLine

TRANSFER_PREFIX = "MOVE-"


def is_transfer(line: OrderLine) -> bool:
    return line.order.upper().startswith(TRANSFER_PREFIX)


def sent_beyond_count(line: OrderLine, count_day: int) -> float:
    """The sent units that the sender's newest count, of that day, still has."""
    return max(line.received - line.listed, 0.0) if (line.counted_on or line.placed) >= count_day else 0.0
