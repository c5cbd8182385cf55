"""The history's flat action: one entry for the whole shop's safety stock, and then one for each product's."""

from fashionsim.kernels.history.arrays import LAYOUT, Action, PublicParams
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.runtime.arithmetic import least, most
from fashionsim.kernels.runtime.flat_action import build_decoder
from fashionsim.kernels.runtime.jit import Features, Floats, stage

PLAIN_LOOPS = False  # these are scalar, and gain from being vectorised
_SAFETY, _SAFETY_SLOPE = 1.0, 4.0
_split = LAYOUT.split


@stage
def decode_history(
    params: PublicParams, row: Features, flat: Features, action: Action, workspace: Floats
) -> None:
    """Order up to the pace over the lead time and one cycle, plus safety stock.

    That is one standard deviation, and four more for each unit of the shop's entry and the product's.
    An order of less than half a unit, or half a smaller pack, is dropped.
    """
    obs = _split(params, row)
    for product in range(len(params.cost)):
        periods, pace = float(params.lead_time[product] + params.order_every), float(obs.pace[product])
        deviation = (most(float(obs.spread[product]) ** 2, pace) * periods) ** 0.5
        level = pace * periods + deviation * (_SAFETY + _SAFETY_SLOPE * float(flat[0] + flat[1 + product]))
        short = level - float(obs.stock[product] + obs.on_order[product] - obs.waiting[product])
        wanted = (obs.periods_to_order_day == 0) & (short >= 0.5 * least(params.pack[product], 1.0))
        action.order_quantity[product] = least(short, MAX_ORDER) if wanted else 0.0


decode = build_decoder("history", decode_history)
