"""The retailer's episode in words: where each day's money went, and why the grader scored it so."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fashionsim.commentary import (
    Account,
    Commentator,
    Entry,
    News,
    Quote,
    counted,
    headed,
    late_note,
    late_warning,
    with_amounts,
    worth_a_line,
)
from fashionsim.kernels.multichannel.arrays import ORDER, PROMOTE
from fashionsim.kernels.multichannel.customers import GOODWILL_KEPT, MOST_LIFT
from fashionsim.kernels.multichannel.score import LOW_FILL
from fashionsim.multichannel.environment import MultiChannelRetailEnv
from fashionsim.multichannel.models import (
    BundleAction,
    OneAction,
    OrderAction,
    PromoteAction,
    RetailAction,
    RetailObservation,
)


class RetailCommentator(Commentator[MultiChannelRetailEnv, RetailAction, RetailObservation]):
    def __init__(self, env: MultiChannelRetailEnv, opening: RetailObservation) -> None:
        super().__init__(env, opening)
        self._places = {name: place for place, name in enumerate(env.sim.products)}
        self._books = env.sim.episode(0).summary()

    def goal(self) -> str:
        return (
            f"Make as much profit as you can in {counted(self.opening.horizon, 'day')}, and meet at least "
            f"{LOW_FILL:.0%} of demand, or the grader halves your score."
        )

    def account(self, before: RetailObservation, action: RetailAction, after: RetailObservation) -> Account:
        was, now = self._books, self.env.sim.episode(0).summary()
        self._books = now

        def added(name: str) -> float:
            return float(now.get(name, 0.0) - was.get(name, 0.0))

        def added_by_product(name: str) -> Counter[str]:
            return Counter(now[name]) - Counter(was[name])

        lines = {
            "Revenue": added("total_revenue"),
            "Orders": -added("total_purchases"),
            "Promotions": -added("total_promotions"),
            "Holding cost": -added("total_holding_cost"),
            "Change in stock at cost": added("stock_value"),
        }
        skipped = after.metadata.get("reason")
        news = [
            *headed("Skipped", [skipped] if skipped else [], "bad"),
            *self._promotion_news(before, action, after),
            *self._supply_news(before, action, after, added_by_product("units_sold")),
            *headed("Sales lost for want of stock", _amounts(added_by_product("units_lost")), "bad"),
        ]
        return Account(lines=worth_a_line(lines), news=news, verdict=list(self._verdict(after)))

    def quote(self, action: RetailAction, now: RetailObservation) -> Quote:
        # What the rules refuse depends on no luck, and nothing else of the trial is told.
        skipped = self.env.clone().step(action).metadata.get("reason")
        entries, charged, notes, days_left = [], set(), [], now.horizon - now.day
        for at, each in enumerate(_parts(action)):
            place: list[str | int] = ["actions", at] if isinstance(action, BundleAction) else []
            if isinstance(each, OrderAction) and each.quantity:
                fee = 0.0 if each.product in charged else now.order_fee
                charged.add(each.product)
                notes.append((each.product, late := self._late_note(each.product, days_left)))
                cost = each.quantity * now.unit_costs[each.product] + fee
                entries.append(Entry(at=[*place, "quantity"], cost=cost, note=late))
            elif isinstance(each, PromoteAction):
                entries.append(Entry(at=[*place, "budget_allocated"], cost=each.budget_allocated))
        cost = sum(entry.cost for entry in entries)
        warning = late_warning(notes, days_left, "day")
        if skipped:
            cause = skipped[0].upper() + skipped[1:]
            warning = f"{cause}. That would be skipped, and the day would pass. {warning}"
        return Quote(entries=entries, cost=cost, left=now.cash - cost, warning=warning.strip() or None)

    def _late_note(self, product: str, days_left: int) -> str:
        """A normal lead time has no upper bound, so two standard deviations stand for the worst."""
        params, place = self.env.sim.params, self._places[product]
        mean, deviation = float(params.lead_mean[0, place]), float(params.lead_spread[0, place])
        return late_note(days_left, round(mean), round(mean + 2 * deviation))

    def _carried_out(self, product: str, kind: int) -> bool:
        return not self.env.sim.episode(0).store.refused[self._places[product]] >> kind & 1

    def _promotion_news(
        self, before: RetailObservation, action: RetailAction, after: RetailObservation
    ) -> list[News]:
        def lift(product: str, goodwill: float) -> str:
            scale = self.env.sim.scenarios[0].products[self._places[product]].promotion_scale
            return f"+{MOST_LIFT * -math.expm1(-goodwill / scale):.0%}"

        promoted = dict.fromkeys(
            each.product
            for each in _parts(action)
            if isinstance(each, PromoteAction) and each.budget_allocated
        )
        changes = [
            f"{name} {lift(name, before.goodwill[name])} → {lift(name, after.goodwill[name] / GOODWILL_KEPT)}"
            for name in promoted
            if self._carried_out(name, PROMOTE)
        ]
        fading = f"Goodwill fades by {1 - GOODWILL_KEPT:.0%} a day."
        return headed("The promotion lifted demand", changes, "good", fading)

    def _supply_news(
        self, before: RetailObservation, action: RetailAction, after: RetailObservation, sold: Counter[str]
    ) -> Iterator[News]:
        """What is no longer on order has either reached the shelf or been lost."""
        orders = [each for each in _parts(action) if isinstance(each, OrderAction)]
        placed = [each for each in orders if self._carried_out(each.product, ORDER)]
        settled = _units([*before.pending_orders, *placed]) - _units(after.pending_orders)
        came = +Counter(
            {name: after.inventory[name] - before.inventory[name] + sold[name] for name in settled}
        )
        yield from headed("Delivered", _amounts(came), "good")
        yield from headed("Lost by the supplier", _amounts(settled - came), "bad", "There is no refund.")

    def _verdict(self, after: RetailObservation) -> Iterator[str]:
        if not after.done:
            return
        parts = after.metadata["grader"]
        if after.metadata["ending"] == "bankrupt":
            yield f"Cash closed at {after.cash:,.2f}, below the floor of {after.cash_floor:,.2f}."
        if (fill := parts["fill_rate_score"]) < LOW_FILL:
            met = math.floor(1000 * fill) / 10  # Rounded up, it could read as the threshold itself.
            yield (
                f"The score was halved, from {2 * parts['score']:.3f}: the shop met {met:g}% of demand, "
                f"and the grader asks for {LOW_FILL:.0%}."
            )
        if parts["profit_score"] == 1:
            baseline = self._books["baseline_profit"]
            yield f"The score counts profit only up to {baseline:,.2f}, so judge by the profit itself."


def _parts(action: RetailAction) -> list[OneAction]:
    return action.actions if isinstance(action, BundleAction) else [action]


def _amounts(units: Counter[str]) -> list[str]:
    return with_amounts(units.items())


def _units(orders: list[Any]) -> Counter[str]:
    units = Counter[str]()
    for order in orders:
        units[order.product] += order.quantity
    return units
