"""From what a policy asks for to what can be ordered: transfers, minimums and the budget, in that order."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.data import Flags, label_key
from fashionsim.history.scenario import Floats, Ints
from fashionsim.ordering.budget import WantedOrder, afford
from fashionsim.ordering.projection import YEAR_DAYS, Projection

_KEPT_SHARE, _KEPT_DEVIATIONS = 1.25, 2.0
"""A location keeps this share of its demand until its next delivery, and so many Poisson deviations more."""
_NEARLY = 0.5
"""An order that has reached this share of its minimum is topped up even at the expense of other orders."""
_BISECTIONS = 24


class Move(NamedTuple):
    """A transfer between two locations' products."""

    source: int
    destination: int
    units: float


@dataclass
class Decision:
    """The units to order by product, and what became of the policy's on the way."""

    asked: Floats
    """By the policy, less what is moved in, and before packs and minimums."""
    stock: Floats
    """After the moves."""
    moves: list[Move]
    quantity: Floats
    held: Floats
    """What a minimum would make of the order, where that would take over a year to sell."""
    cut: Floats
    remarks: dict[int, str] = field(default_factory=dict)
    """Which minimum raised, held or dropped a product's order."""


class _Minimum(NamedTuple):
    members: Ints
    weights: Floats
    """What a unit of each member counts for: 1 towards a style's units, and its cost towards a supplier's."""
    least: float
    title: str
    styles: Sequence["_Minimum"] = ()
    """For a supplier, the minimums of its styles."""

    def share(self, quantity: Floats) -> float:
        return round(float(quantity[self.members] @ self.weights) / self.least, 9)


def decide(
    projection: Projection,
    asked: Floats,
    rounded: Callable[[Floats], Floats],
    budgeted: tuple[float, WantedOrder] | None,
) -> Decision:
    """`rounded` raises units to each product's minimum and to whole packs."""
    asked = asked * projection.morning.counted * (rounded(asked) > 0)
    moves, stock, asked = _transfer(projection, asked)
    decision = Decision(asked, stock, moves, rounded(asked), np.zeros(len(asked)), np.zeros(len(asked)))
    minimums = _Minimums(projection, decision, rounded(np.full(len(asked), 1e-9)))
    minimums.hold_products()
    minimums.meet_styles()
    if budgeted:
        minimums.fit(*budgeted)
    return decision


def grouped(keys: Iterable[Hashable]) -> list[Ints]:
    """The indices that share each key, leaving out those whose key is empty."""
    groups = defaultdict[Hashable, list[int]](list)
    for at, key in enumerate(keys):
        groups[key].append(at)
    return [np.array(members) for key, members in groups.items() if key]


def _transfer(projection: Projection, asked: Floats) -> tuple[list[Move], Floats, Floats]:
    """One item at several locations is several products with one name. Returns the moves, stock and order."""
    products, morning = projection.scenario.products, projection.morning
    stock, moves = morning.stock.copy(), list[Move]()
    if len(set(products.location)) < 2:
        return moves, stock, asked
    own = projection.demand(projection.next_lands)
    spare = np.floor(stock - _KEPT_SHARE * own - _KEPT_DEVIATIONS * np.sqrt(own)) * (
        morning.counted & (asked == 0)
    )
    # What is moved sells from today, so the sales that would be lost before a delivery come first.
    early = projection.demand(projection.lands) - stock - projection.due_between(-1, projection.lands)
    early = np.maximum(early, 0).round() * np.isnan(products.backorder_cost)
    needed = np.ceil(asked + early - 1e-9) * (asked > 0)
    for members in grouped(zip(products.name, products.size, products.colour, strict=True)):
        for destination in sorted(members[needed[members] > 0], key=lambda at: -early[at]):
            for source in sorted(members[spare[members] > 0], key=lambda at: -spare[at]):
                units = min(spare[source], needed[destination])
                if units > 0 and products.location[source] != products.location[destination]:
                    moves.append(Move(int(source), int(destination), float(units)))
                    spare[source] -= units
                    needed[destination] -= units
                    stock[[source, destination]] += -units, units
    return moves, stock, np.maximum(asked - np.maximum(stock - morning.stock - early, 0), 0)


class _Minimums:
    """Amends a decision until every product's, style's and supplier's order is nothing or its minimum."""

    def __init__(self, projection: Projection, decision: Decision, smallest: Floats) -> None:
        self._projection, self._decision, self._smallest = projection, decision, smallest
        scenario = projection.scenario
        products = self._products = scenario.products
        self._supply = projection.left(decision.stock, projection.lands)
        self._supply += projection.due_between(projection.lands, projection.lands + YEAR_DAYS)
        self._until_landing = projection.demand(projection.lands)
        life = products.shelf_life * scenario.period_days
        self._longest = np.where(life > 0, np.minimum(life, YEAR_DAYS), YEAR_DAYS)
        self._can_add: Flags = (
            projection.morning.counted & ~projection.is_finished & (products.price > products.cost)
        )
        styles = grouped(
            (label_key(style) or name, supplier)
            for style, name, supplier in zip(products.style, products.name, products.supplier, strict=True)
        )
        self._styles = [
            _Minimum(members, np.ones(len(members)), least, f"the style's minimum of {least:,.10g}")
            for members in styles
            if (least := float(products.style_minimum[members].max()))
        ]
        self._suppliers = [
            _Minimum(
                members,
                products.cost[members],
                least,
                f"the supplier's minimum of {least:,.2f}",
                [
                    each
                    for each in self._styles
                    if products.supplier[each.members[0]] == products.supplier[members[0]]
                ],
            )
            for members in grouped(products.supplier)
            if (terms := scenario.settings.suppliers.get(products.supplier[members[0]]))
            and (least := terms.minimum_value)
        ]

    def hold_products(self) -> None:
        decision, minimum, projection = self._decision, self._products.minimum, self._projection
        year = projection.demand(projection.lands + YEAR_DAYS) - self._until_landing
        for at in np.flatnonzero(
            (decision.quantity > 0) & (decision.asked < minimum) & (minimum > np.maximum(year, 1))
        ):
            decision.held[at], decision.quantity[at], self._can_add[at] = decision.quantity[at], 0, False
            decision.remarks[int(at)] = (
                f"the minimum is {minimum[at]:,.10g}, and {year[at]:,.0f} would sell in a year"
            )

    def meet_styles(self) -> None:
        decision, projection = self._decision, self._projection
        year = projection.demand(projection.lands + YEAR_DAYS) - self._until_landing
        for style in self._styles:
            members = style.members
            if not 0 < style.share(decision.quantity) < 1:
                continue
            if (topped := self._topped_up(style, decision.quantity)) is not None:
                self._remark(members[topped > decision.quantity[members]], f"raised to {style.title}")
                decision.quantity[members] = topped
            else:
                sells = f"{year[members].sum():,.0f} would sell in a year"
                self._remark(
                    members,
                    f"the style's minimum is {style.least:,.10g}, and {sells}",
                )
                mix = np.cumsum(
                    year[members] * projection.morning.counted[members] + decision.quantity[members]
                )
                decision.held[members] = np.diff(np.round(style.least * mix / mix[-1]), prepend=0)
                decision.quantity[members], self._can_add[members] = 0, False

    def fit(self, budget: float, order: WantedOrder) -> None:
        """Cut to the budget. What that leaves short of a minimum is then fixed at it, or left out."""
        decision, cost, pack = self._decision, self._products.cost, self._products.pack
        wanted, fixed, most = decision.quantity, np.zeros(len(cost)), decision.quantity.copy()
        while True:
            kept = afford(order._replace(packs=np.round(most / pack)), budget, np.round(fixed / pack)) * pack
            short = [each for each in self._styles if 0 < each.share(kept) < 1]
            short = short or [each for each in self._suppliers if 0 < each.share(kept) < 1]
            if not short:
                break
            spare = budget - kept @ cost + sum(kept[each.members] @ cost[each.members] for each in short)
            for each in sorted(short, key=lambda each: -each.share(kept)):
                members, topped = each.members, self._topped_up(each, kept)
                if topped is None and each.share(most) >= 1:
                    topped = most[members]
                bill = np.inf if topped is None else topped @ cost[members]
                room = budget - fixed @ cost + fixed[members] @ cost[members]
                if topped is not None and bill <= room and (bill <= spare or each.share(kept) >= _NEARLY):
                    self._remark(members[topped > wanted[members]], f"raised to {each.title}")
                    fixed[members], most[members], spare = (
                        topped,
                        np.maximum(most[members], topped),
                        spare - bill,
                    )
                else:
                    cause = "would take over a year to sell" if topped is None else "is beyond the budget"
                    self._remark(members[wanted[members] > 0], f"{each.title} {cause}")
                    fixed[members], most[members], self._can_add[members] = 0, 0, False
        decision.quantity, decision.cut = kept, np.maximum(wanted - kept, 0)

    def _topped_up(self, minimum: _Minimum, quantity: Floats) -> Floats | None:
        """The members' units, raised by those that will sell soonest. None if a year's are too few."""
        members, projection = minimum.members, self._projection
        pack, base, can_add = self._products.pack[members], quantity[members], self._can_add[members]
        for style in minimum.styles:
            if not style.share(quantity):  # a few units of it would be short of its own minimum
                can_add = can_add & ~np.isin(members, style.members)

        def lasting(days: float) -> Floats:
            until = projection.lands[members] + np.minimum(days, self._longest[members])
            sells = projection.demand(until, members) - self._until_landing[members] - self._supply[members]
            units = np.round(sells / pack) * pack
            return np.asarray(np.maximum(base, units * (can_add & (units >= self._smallest[members]))))

        def is_enough(units: Floats) -> bool:
            return round(float(units @ minimum.weights) / minimum.least, 9) >= 1

        low, high = 0.0, float(YEAR_DAYS)
        if not is_enough(lasting(high)):
            return None
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (low, middle) if is_enough(lasting(middle)) else (middle, high)
        units, more = lasting(low), lasting(high)
        for at in np.flatnonzero(more > units):  # these would sell at the same time
            units[at] = units[at] if is_enough(units) else more[at]
        return units

    def _remark(self, products: Ints, remark: str) -> None:
        self._decision.remarks |= dict.fromkeys(products.tolist(), remark)
