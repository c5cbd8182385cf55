"""The retailer as a typed environment, which is a batch of one, and the commentary on its days."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.single import SINGLE, SingleEnvironment
from fashionsim.commentary import (
    Account,
    Commentator,
    Entry,
    News,
    Quote,
    headed,
    late_note,
    late_warning,
    nonzero_lines,
    with_amounts,
)
from fashionsim.core.errors import InputError, InvalidAction, did_you_mean
from fashionsim.core.tasks import Task, engine_task, environment_of
from fashionsim.core.wording import counted
from fashionsim.kernels.multichannel import arrays
from fashionsim.kernels.multichannel.arrays import KEEP, ORDER, PROMOTE
from fashionsim.kernels.multichannel.demand import GOODWILL_RETENTION, MAX_LIFT
from fashionsim.kernels.multichannel.formulas import MIN_FILL_RATE
from fashionsim.kernels.runtime.jit import Flags
from fashionsim.multichannel import grader
from fashionsim.multichannel.batch import RetailBatch
from fashionsim.multichannel.engine import ENGINE
from fashionsim.multichannel.models import (
    SEGMENTS,
    AllocateAction,
    BundleAction,
    NoOpAction,
    OneAction,
    OpenOrder,
    OrderAction,
    PromoteAction,
    RetailAction,
    RetailObservation,
    RetailState,
    SetPriceAction,
)
from fashionsim.multichannel.scenario import MAX_UNITS, Scenario, load_scenario


class MultiChannelRetailEnv(SingleEnvironment[RetailBatch, RetailAction, RetailObservation]):
    """Plays a bundled task or a TOML file. Keywords override the task's settings."""

    action_type = RetailAction
    observation_type = RetailObservation
    state_type = RetailState

    def __init__(self, task: Task = "easy", **settings: object) -> None:
        if environment_of(task) != Scenario.environment:
            raise InputError(f"{task} is not a multi-channel task: use fashionsim.make")
        super().__init__(RetailBatch([load_scenario(engine_task(task), **settings)], **SINGLE))
        self._positions = {name: index for index, name in enumerate(self.sim.products)}

    def has_fixed_seed(self) -> bool:
        return self.task.name in ENGINE.bundled

    def pass_action(self) -> NoOpAction:
        return NoOpAction()

    def example_action(self) -> RetailAction:
        if self._episode_id is not None and not self._done:
            order = self.sim.empty_action()
            order.order_quantity[0, 0] = 5
            return self.typed_action(order)
        return NoOpAction()

    def opening_worth(self) -> float:
        task = self.sim.scenarios[0]
        return task.cash + sum(product.stock * product.cost for product in task.products)

    def typed_action(self, action: BatchAction) -> RetailAction:
        if self.sim.done[0]:
            return NoOpAction()
        trial = self.sim.fork([0])
        ignored = trial.step(action)[3]["ignored"][0]
        refused = trial.episode(0).state.refused
        if ignored and not refused.any():  # several actions, where the task allows one
            return NoOpAction()

        def allowed(kind: int, given: Flags) -> list[int]:
            return [int(index) for index in np.flatnonzero(given & ~(refused >> kind & 1).astype(bool))]

        names, price, reserve = self.sim.products, action.price[0], action.reserve[0]
        quantity, spend = action.order_quantity[0], action.promotion[0]
        kept = np.where(reserve == KEEP, self.sim.episode(0).state.reserved, reserve)
        actions: list[OneAction] = [
            *(
                SetPriceAction(product=names[index], segment=segment, new_price=price[index, side])
                for side, segment in enumerate(SEGMENTS)
                for index in allowed(side, price[:, side] > 0)
            ),
            *(
                OrderAction(product=names[index], quantity=quantity[index])
                for index in allowed(arrays.ORDER, quantity > 0)
            ),
            *(
                AllocateAction(product=names[index], luxury_units=kept[index, 0], budget_units=kept[index, 1])
                for index in allowed(arrays.ALLOCATE, (reserve != KEEP).any(axis=1))
            ),
            *(
                PromoteAction(product=names[index], budget_allocated=spend[index])
                for index in allowed(arrays.PROMOTE, spend > 0)
            ),
        ]
        return BundleAction(actions=actions) if len(actions) > 1 else actions[0] if actions else NoOpAction()

    def grade(self) -> dict[str, Any]:
        totals = super().grade()
        return totals | grader.grade(self.sim.episode(0).summary())

    def hidden_state(self) -> dict[str, Any]:
        if self._episode_id is None:
            return {}
        episode = self.sim.episode(0)
        return {"state": episode.hidden(), "episode_metrics": episode.summary()}

    def _apply(self, action: RetailAction) -> RetailObservation:
        if isinstance(action, BundleAction) and not self.sim.scenarios[0].bundle:
            raise InvalidAction(f"{self.task.name} allows one action a day: a bundle needs bundle = true")
        dense = self.sim.empty_action()
        for each in action.actions if isinstance(action, BundleAction) else [action]:
            if not isinstance(each, NoOpAction):
                self._write(each, self._position(each.product), dense)
        self.sim.step(dense)
        observation: RetailObservation = self.sim.observe(0)
        return observation

    def _position(self, product: str) -> int:
        if product not in self._positions:
            names = self.sim.products
            hint = (
                f"; the products are {', '.join(names)}" if len(names) <= 10 else did_you_mean(product, names)
            )
            raise InvalidAction(f"unknown product {product[:100]!r}{hint}")
        return self._positions[product]

    @staticmethod
    def _write(action: OneAction, product: int, dense: BatchAction) -> None:
        """Add one action to `dense`. A product's orders and promotions add up; otherwise the last wins."""
        match action:
            case SetPriceAction():
                dense.price[0, product, SEGMENTS.index(action.segment)] = action.new_price
            case OrderAction():
                total = int(dense.order_quantity[0, product]) + action.quantity
                dense.order_quantity[0, product] = min(total, MAX_UNITS + 1)  # still more than any storage
            case AllocateAction():
                dense.reserve[0, product] = action.luxury_units, action.budget_units
            case PromoteAction():
                dense.promotion[0, product] += action.budget_allocated


class RetailCommentator(Commentator[MultiChannelRetailEnv, RetailAction, RetailObservation]):
    """Explains in words where each day's money went, and how the grader scored the episode."""

    def __init__(self, env: MultiChannelRetailEnv, opening: RetailObservation) -> None:
        super().__init__(env, opening)
        self._indices = {name: place for place, name in enumerate(env.sim.products)}
        self._summary = env.sim.episode(0).summary()

    def goal(self) -> str:
        return (
            f"Make as much profit as you can in {counted(self.opening.horizon, 'day')}, and meet at least "
            f"{MIN_FILL_RATE:.0%} of demand, or the grader halves your score."
        )

    def account(self, before: RetailObservation, action: RetailAction, after: RetailObservation) -> Account:
        was, now = self._summary, self.env.sim.episode(0).summary()
        self._summary = now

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
        return Account(lines=nonzero_lines(lines), news=news, verdict=list(self._verdict(after)))

    def quote(self, action: RetailAction, now: RetailObservation) -> Quote:
        # Refusals depend on no random draw, and nothing else about the trial step is revealed.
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
        params, place = self.env.sim.params, self._indices[product]
        mean, deviation = float(params.lead_mean[0, place]), float(params.lead_spread[0, place])
        return late_note(days_left, round(mean), round(mean + 2 * deviation))

    def _carried_out(self, product: str, kind: int) -> bool:
        return not self.env.sim.episode(0).state.refused[self._indices[product]] >> kind & 1

    def _promotion_news(
        self, before: RetailObservation, action: RetailAction, after: RetailObservation
    ) -> list[News]:
        def lift(product: str, goodwill: float) -> str:
            scale = self.env.sim.scenarios[0].products[self._indices[product]].promotion_scale
            return f"+{MAX_LIFT * -math.expm1(-goodwill / scale):.0%}"

        promoted = dict.fromkeys(
            each.product
            for each in _parts(action)
            if isinstance(each, PromoteAction) and each.budget_allocated
        )
        changes = [
            f"{name} {lift(name, before.goodwill[name])} → "
            f"{lift(name, after.goodwill[name] / GOODWILL_RETENTION)}"
            for name in promoted
            if self._carried_out(name, PROMOTE)
        ]
        fading = f"Goodwill fades by {1 - GOODWILL_RETENTION:.0%} a day."
        return headed("The promotion lifted demand", changes, "good", fading)

    def _supply_news(
        self, before: RetailObservation, action: RetailAction, after: RetailObservation, sold: Counter[str]
    ) -> Iterator[News]:
        """Report the orders that are no longer pending, each of which either arrived or was lost."""
        orders = [each for each in _parts(action) if isinstance(each, OrderAction)]
        placed = [each for each in orders if self._carried_out(each.product, ORDER)]
        settled = _units([*before.pending_orders, *placed]) - _units(after.pending_orders)
        delivered = +Counter(
            {name: after.inventory[name] - before.inventory[name] + sold[name] for name in settled}
        )
        yield from headed("Delivered", _amounts(delivered), "good")
        yield from headed("Lost by the supplier", _amounts(settled - delivered), "bad", "There is no refund.")

    def _verdict(self, after: RetailObservation) -> Iterator[str]:
        if not after.done:
            return
        parts = after.metadata["grader"]
        if after.metadata["ending"] == "bankrupt":
            yield f"Cash closed at {after.cash:,.2f}, below the floor of {after.cash_floor:,.2f}."
        if (fill := parts["fill_rate_score"]) < MIN_FILL_RATE:
            met = math.floor(1000 * fill) / 10  # Rounded up, it could read as the threshold itself.
            yield (
                f"The score was halved, from {2 * parts['score']:.3f}: the shop met {met:g}% of demand, "
                f"and the grader asks for {MIN_FILL_RATE:.0%}."
            )
        if parts["profit_score"] == 1:
            baseline = self._summary["baseline_profit"]
            yield f"The score counts profit only up to {baseline:,.2f}, so judge by the profit itself."


def _parts(action: RetailAction) -> list[OneAction]:
    return action.actions if isinstance(action, BundleAction) else [action]


def _amounts(units: Counter[str]) -> list[str]:
    return with_amounts(units.items())


def _units(orders: Iterable[OpenOrder | OrderAction]) -> Counter[str]:
    units = Counter[str]()
    for order in orders:
        units[order.product] += order.quantity
    return units
