"""From dials to orders. The first dial is the whole shop's, and then each product has its own."""

from fashionsim.kernels.history.arrays import LAYOUT, Action, PublicParams
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.runtime.arithmetic import least, most
from fashionsim.kernels.runtime.flat_action import build_decoder
from fashionsim.kernels.runtime.jit import Features, Floats, stage

PLAIN_LOOPS = False  # these are scalar, and gain from being vectorised
_SAFETY, _SAFETY_A_TURN = 1.0, 4.0
_split = LAYOUT.split


@stage
def decode_history(shop: PublicParams, obs: Features, dials: Features, action: Action, room: Floats) -> None:
    """Order up to the pace over the lead time and one cycle, and the standard deviations that are dialled."""
    seen = _split(shop, obs)
    for product in range(len(shop.cost)):
        periods, pace = float(shop.lead_time[product] + shop.order_every), float(seen.pace[product])
        spread = (most(float(seen.spread[product]) ** 2, pace) * periods) ** 0.5
        level = pace * periods + spread * (_SAFETY + _SAFETY_A_TURN * float(dials[0] + dials[1 + product]))
        short = level - float(seen.stock[product] + seen.on_order[product] - seen.waiting[product])
        wanted = (seen.periods_to_order_day == 0) & (short >= 0.5 * least(shop.pack[product], 1.0))
        action.order_quantity[product] = least(short, MAX_ORDER) if wanted else 0.0


decode = build_decoder("history", decode_history)
