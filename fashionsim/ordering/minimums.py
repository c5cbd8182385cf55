"""From what a policy asks for to what can be ordered: the minimums, and then the budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.data import Flags, label_key
from fashionsim.history.scenario import Floats, Ints
from fashionsim.ordering.budget import WantedOrder, afford, expected_gain
from fashionsim.ordering.projection import YEAR_DAYS, Projection, grouped

_MOST_TRIALS = 8
"""Of how many of the short orders to top up. Each trial shares out the budget again."""
_BISECTIONS = 24


@dataclass
class Decision:
    """The units to order by product, and what became of the policy's on the way."""

    asked: Floats
    """By the policy, before packs and minimums."""
    stock: Floats
    """After any transfers."""
    quantity: Floats
    held: Floats
    """What a minimum would make of the order, where that would take over a year to sell."""
    cut: Floats
    remarks: dict[int, str] = field(default_factory=dict)
    """Which minimum raised or held a product's order."""
    dropped: dict[int, str] = field(default_factory=dict)
    """Which minimum of a product's order the budget could not reach."""


class _Minimum(NamedTuple):
    members: Ints
    weights: Floats
    """What a unit of each member counts for: 1 towards a style's units, and its cost towards a supplier's."""
    least: float
    owner: str
    styles: Sequence["_Minimum"] = ()
    """For a supplier, the minimums of its styles."""

    @property
    def title(self) -> str:
        return f"the {self.owner}'s minimum of {self.amount(self.least)}"

    def amount(self, value: float) -> str:
        return f"{value:,.2f}" if self.owner == "supplier" else f"{value:,.10g}"

    def share(self, units: Floats) -> float:
        """Of the minimum, for the members' units."""
        return round(float(units @ self.weights) / self.least, 9)

    def is_short(self, quantity: Floats) -> bool:
        return 0 < self.share(quantity[self.members]) < 1


class _TopUp(NamedTuple):
    minimum: _Minimum
    units: Floats
    """By member."""


class _Cut(NamedTuple):
    """The units that a budget keeps, between those that it must and those that it may."""

    fixed: Floats
    most: Floats
    kept: Floats


def decide(
    projection: Projection,
    stock: Floats,
    asked: Floats,
    rounded: Callable[[Floats], Floats],
    budgeted: tuple[float, WantedOrder] | None,
) -> Decision:
    """`rounded` raises units to each product's minimum and to whole packs."""
    decision = Decision(asked, stock, rounded(asked), np.zeros(len(asked)), np.zeros(len(asked)))
    minimums = _Minimums(projection, decision, rounded(np.full(len(asked), 1e-9)))
    minimums.hold_products()
    minimums.meet_styles()
    if budgeted:
        minimums.hold_suppliers()
        minimums.fit(*budgeted)
    return decision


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
            _Minimum(members, np.ones(len(members)), least, "style")
            for members in styles
            if (least := float(products.style_minimum[members].max()))
        ]
        self._suppliers = []
        for members in grouped(products.supplier):
            name = products.supplier[members[0]]
            if (terms := scenario.settings.suppliers.get(name)) and terms.minimum_value:
                own = [style for style in self._styles if products.supplier[style.members[0]] == name]
                self._suppliers.append(
                    _Minimum(members, products.cost[members], terms.minimum_value, "supplier", own)
                )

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
        quantity = self._decision.quantity
        for style in (style for style in self._styles if style.is_short(quantity)):
            if (topped := self._topped_up(style, quantity)) is None:
                self._hold(style)
            else:
                self._remark(style.members[topped > quantity[style.members]], f"raised to {style.title}")
                quantity[style.members] = topped

    def hold_suppliers(self) -> None:
        """Before the budget is shared out, so that none of it goes to an order that cannot be sent."""
        quantity = self._decision.quantity
        for supplier in self._suppliers:
            if supplier.is_short(quantity) and self._topped_up(supplier, quantity) is None:
                self._hold(supplier)

    def _hold(self, minimum: _Minimum) -> None:
        """Leave an order to the buyer, with the minimum shared out as its members would sell."""
        decision, members = self._decision, minimum.members
        sells = self._lasting(minimum, decision.quantity, YEAR_DAYS)
        mix = np.cumsum(sells) * minimum.least / (sells @ minimum.weights)
        pack = self._products.pack[members]
        held = np.ceil(np.diff(np.ceil(mix.round(9)), prepend=0) / pack) * pack
        more = f"{sells @ minimum.weights:,.0f} more{' at cost' * (minimum.owner == 'supplier')}"
        when = "before it spoils" if (self._longest[members] < YEAR_DAYS).all() else "in a year"
        self._remark(
            members[held > 0],
            f"the {minimum.owner}'s minimum is {minimum.amount(minimum.least)}, and at most {more}"
            f" would sell {when}",
        )
        decision.held[members] = np.where(held > 0, held, decision.held[members])
        decision.quantity[members], self._can_add[members] = 0, False

    def fit(self, budget: float, order: WantedOrder) -> None:
        """Cut to the budget. An order that was dropped is tried again with the money that is left over."""
        decision, cost = self._decision, self._products.cost
        wanted = decision.quantity
        kept, dropped = self._cut(budget, order, np.zeros(len(cost)), wanted)
        for each in dropped:
            members, is_weighed = each.members, each.weights > 0
            cheapest = each.least * (cost[members][is_weighed] / each.weights[is_weighed]).min()
            if not kept[members].any() and cheapest <= budget - kept @ cost:
                most = kept.copy()
                most[members] = wanted[members]
                kept, _ = self._cut(budget, order, kept, most)
        for each in (each for each in dropped if not kept[each.members].any()):
            decision.dropped |= dict.fromkeys(each.members.tolist(), each.title)
        decision.quantity, decision.cut = kept, np.maximum(wanted - kept, 0)

    def _cut(
        self, budget: float, order: WantedOrder, fixed: Floats, most: Floats
    ) -> tuple[Floats, list[_Minimum]]:
        """The units from `fixed` up to `most` that the budget buys, and the orders that it drops.

        Of the orders that a cut leaves short, it fixes as many at their minimum as earn most, drops the
        others, and cuts the rest again.
        """
        pack, wanted = self._products.pack, self._decision.quantity

        def cut_to_fit(fixed: Floats, most: Floats) -> _Cut:
            packs = afford(order._replace(packs=np.round(most / pack)), budget, np.round(fixed / pack))
            return _Cut(fixed, most, packs * pack)

        def with_top_ups(cut: _Cut, short: Ints, top_ups: list[_TopUp]) -> _Cut:
            fixed, most = cut.fixed.copy(), cut.most.copy()
            fixed[short] = most[short] = 0
            for each, units in top_ups:
                fixed[each.members], most[each.members] = units, np.maximum(cut.most[each.members], units)
            return cut_to_fit(fixed, most)

        cut, dropped = cut_to_fit(fixed, most), list[_Minimum]()
        while short := self._short(cut.kept):
            members = np.concatenate([each.members for each in short])
            money = budget - cut.fixed @ order.cost + cut.fixed[members] @ order.cost[members]
            top_ups = self._top_ups(short, cut, order, money)
            counts = np.unique(np.linspace(0, len(top_ups), _MOST_TRIALS).round().astype(int))[::-1]
            trials = [with_top_ups(cut, members, top_ups[:count]) for count in counts]
            cut = max(trials, key=lambda trial: expected_gain(order, trial.kept).sum())
            for each in short:
                if cut.fixed[each.members].any():
                    is_raised = cut.fixed[each.members] > wanted[each.members]
                    self._remark(each.members[is_raised], f"raised to {each.title}")
                else:
                    dropped.append(each)
        return cut.kept, dropped

    def _short(self, quantity: Floats) -> list[_Minimum]:
        """The styles that are short of their minimum, or if there is none, the suppliers."""
        styles = [each for each in self._styles if each.is_short(quantity)]
        return styles or [each for each in self._suppliers if each.is_short(quantity)]

    def _top_ups(self, short: list[_Minimum], cut: _Cut, order: WantedOrder, money: float) -> list[_TopUp]:
        """Those that the money pays for together, starting with the one that earns most for its cost."""
        topped = np.zeros(len(cut.kept))
        for each in short:
            if (units := self._restored(each, cut.kept, cut.most)) is not None:
                topped[each.members] = units
        gains, bills = expected_gain(order, topped), topped * order.cost

        def return_on_cost(each: _Minimum) -> float:
            return float(gains[each.members].sum() / max(bills[each.members].sum(), 1e-9))

        top_ups = []
        for each in sorted(short, key=return_on_cost, reverse=True):
            if topped[each.members].any() and (bill := bills[each.members].sum()) <= money:
                top_ups.append(_TopUp(each, topped[each.members]))
                money -= bill
        return top_ups

    def _restored(self, minimum: _Minimum, kept: Floats, most: Floats) -> Floats | None:
        """A cut order, brought back to its minimum. It takes more than `most` only if that falls short."""
        whole = most[minimum.members]
        if minimum.share(whole) < 1:
            return self._topped_up(minimum, most)
        topped = self._topped_up(minimum, kept, whole)
        return whole if topped is None else topped

    def _topped_up(self, minimum: _Minimum, quantity: Floats, most: Floats | float = np.inf) -> Floats | None:
        """The members' units, raised by those that will sell soonest. None if a year's are too few."""

        def lasting(days: float) -> Floats:
            return np.minimum(self._lasting(minimum, quantity, days), most)

        low, high = 0.0, float(YEAR_DAYS)
        if minimum.share(lasting(high)) < 1:
            return None
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (low, middle) if minimum.share(lasting(middle)) >= 1 else (middle, high)
        units, more = lasting(low), lasting(high)
        for at in np.flatnonzero(more > units):  # these would sell at the same time
            units[at] = units[at] if minimum.share(units) >= 1 else more[at]
        return units

    def _lasting(self, minimum: _Minimum, quantity: Floats, days: float) -> Floats:
        """The members' units, raised to the whole packs that would sell within so many days of landing."""
        members, projection = minimum.members, self._projection
        pack, can_add = self._products.pack[members], self._can_add[members]
        for style in minimum.styles:
            if not quantity[style.members].any():  # a few units of it would be short of its own minimum
                can_add = can_add & ~np.isin(members, style.members)
        until = projection.lands[members] + np.minimum(days, self._longest[members])
        sells = projection.demand(until, members) - self._until_landing[members] - self._supply[members]
        units = np.round(sells / pack) * pack
        return np.asarray(
            np.maximum(quantity[members], units * (can_add & (units >= self._smallest[members])))
        )

    def _remark(self, products: Ints, remark: str) -> None:
        self._decision.remarks |= dict.fromkeys(products.tolist(), remark)
