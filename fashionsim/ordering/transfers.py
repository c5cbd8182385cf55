"""Moving stock that one location can spare to another that needs it, before any is bought."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.data import label_key
from fashionsim.history.scenario import Floats, Ints
from fashionsim.ordering.projection import Projection, grouped

_KEPT_SHARE, _KEPT_DEVIATIONS = 1.25, 2.0
"""A location keeps this share of its demand until its next delivery, and so many Poisson deviations more."""
_MOST_ROUNDS = 4
"""Each round asks the policy again, which fits the demand model again."""


class Move(NamedTuple):
    """A transfer between two locations' products."""

    source: int
    destination: int
    units: float


class Transfers(NamedTuple):
    moves: list[Move]
    stock: Floats
    """After the moves."""
    asked: Floats
    """What the policy orders with that stock."""


def plan_transfers(projection: Projection, asked: Floats, ask: Callable[[Floats], Floats]) -> Transfers:
    """`ask` gives the policy's order for some stock, and `asked` is its order for this morning's.

    The last call of `ask`, if there is any, is for the stock that results.
    """
    products, morning = projection.scenario.products, projection.morning
    plan = Transfers([], morning.stock, asked)
    if len(set(products.location)) < 2:
        return plan
    own = projection.demand(projection.next_lands)
    spare = np.floor(morning.stock - _KEPT_SHARE * own - _KEPT_DEVIATIONS * np.sqrt(own)) * (asked == 0)
    # What is moved sells from today, so it also saves the sales that no order would be in time for.
    lost = projection.demand(projection.lands) - morning.stock - projection.due_between(-1, projection.lands)
    lost = np.maximum(lost, 0).round() * (np.isnan(products.backorder_cost) & morning.counted)
    needed = _whole(asked + lost)
    # One item at several locations is several products with one name.
    items = grouped(
        zip(products.name, map(label_key, products.style), products.size, products.colour, strict=True)
    )
    items = [members[np.argsort(-lost[members], kind="stable")] for members in items if len(members) > 1]
    for _ in range(_MOST_ROUNDS):
        moves = [move for members in items for move in _match(projection, members, spare, needed)]
        if moves == plan.moves:
            break
        moved = np.zeros(len(asked))
        for source, destination, units in moves:
            moved[[source, destination]] += -units, units
        plan = Transfers(moves, morning.stock + moved, ask(morning.stock + moved))
        # A location keeps what the policy would buy back for it, and takes what it would still buy.
        more = _whole(plan.asked)
        spare = np.where((moved < 0) & (more > 0), -moved - more, spare)
        needed = np.where(moved > 0, np.maximum(needed, moved + more), needed)
    return plan


def _match(projection: Projection, members: Ints, spare: Floats, needed: Floats) -> list[Move]:
    """One item's moves. Its locations are served in their order, each by those with most to spare."""
    location, moves = projection.scenario.products.location, []
    left = {int(at): float(spare[at]) for at in members if spare[at] > 0}
    for destination in members[needed[members] > 0].tolist():
        lacking = float(needed[destination])
        for source in sorted(left, key=lambda at: -left[at]):
            if (units := min(left[source], lacking)) > 0 and location[source] != location[destination]:
                moves.append(Move(source, destination, units))
                left[source], lacking = left[source] - units, lacking - units
    return moves


def _whole(units: Floats) -> Floats:
    return np.asarray(np.ceil(units - 1e-9))
