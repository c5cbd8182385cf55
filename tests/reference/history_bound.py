"""The ceiling on a product's profit, as the linear program that defines it."""

import numpy as np
from scipy.optimize import linprog


def deliveries(episode, line):
    """(period, units), with None for units that the buyer is free to choose."""
    lead, spread = line.product.lead, episode.settings["lead_spread"]
    arrivals = {
        period + max(0, lead + slip)
        for period in range(episode.start, episode.end)
        if episode.history.is_order_day(period)
        for slip in range(-spread, spread + 1)
    }
    given = [(lot.arrived, lot.units) for lot in line.lots] + [(o.settled, o.units) for o in line.orders]
    return given + [(period, None) for period in sorted(arrivals)]


def cost_of_not_selling(episode, product, arrival):
    settings, cleared = episode.settings, max(product.ends, arrival)
    if cleared < min(episode.end, arrival + product.life - 1):
        return (1 - settings["clearance_value"]) * product.cost + product.holding * (cleared - arrival)
    if arrival + product.life <= episode.end:
        return product.cost + product.holding * (product.life - 1)
    worth = settings["clearance_value" if product.ended < episode.end else "salvage_fraction"]
    return (1 - worth) * product.cost + product.holding * max(0, episode.end - arrival)


def bound(episode, line):
    """For a line of an episode that has not begun.

    A variable is the units of a delivery that sell in a period, or that never sell. Their sum is the order.
    """
    product, periods = line.product, range(episode.start, episode.end)
    demand = [product.demand[period] if period >= product.launched else 0.0 for period in periods]
    lots = deliveries(episode, line)
    waits = product.backorder is not None

    def cost_of_not_serving(period):
        return product.shortage + (product.backorder * (episode.end - period) if waits else 0)

    # (delivery, period of sale, what a unit adds to the profit of having nothing and serving no one)
    variables = [(-1, episode.end, 0.0)]  # an idle one, for a product that can get no delivery at all
    for lot, (arrival, _) in enumerate(lots):
        variables.append((lot, episode.end, -cost_of_not_selling(episode, product, arrival)))
        for period in periods:
            if arrival <= period < arrival + product.life and period <= max(product.ends, arrival):
                margin = product.prices[period] - product.cost - product.holding * (period - arrival)
                variables.append((lot, period, margin + cost_of_not_serving(period)))
    source, sold_in, gain = map(np.array, zip(*variables, strict=True))

    given = [(-1, 0.0), *((lot, units) for lot, (_, units) in enumerate(lots) if units is not None)]
    best = linprog(
        -gain,
        A_ub=[sold_in <= period if waits else sold_in == period for period in periods],
        b_ub=np.cumsum(demand) if waits else demand,
        A_eq=[source == lot for lot, _ in given],
        b_eq=[units for _, units in given],
    )
    assert best.success, best.message
    return -best.fun - sum(units * cost_of_not_serving(t) for t, units in zip(periods, demand, strict=True))
