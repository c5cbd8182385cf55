"""A shop's history, one typed episode at a time, and its commentary."""

from collections.abc import Hashable, Iterator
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
from fashionsim.core.errors import InvalidAction, did_you_mean
from fashionsim.core.loading import TaskSource
from fashionsim.core.wording import counted, listed
from fashionsim.history.batch import HistoryBatch
from fashionsim.history.loader import load_scenario, scenario_folder, scenario_stamp
from fashionsim.history.models import HistoryAction, HistoryObservation
from fashionsim.kernels.history.arrays import LOST, SOLD, WASTED
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.history.rules import whole_packs
from fashionsim.kernels.runtime.jit import Floats

_MOST_NAMED = 10
_NEGLIGIBLE = 1e-6


class HistoryEnvironment(SingleEnvironment[HistoryBatch, HistoryAction, HistoryObservation]):
    """What `make` gives for a history. It sees edits to the task's files at its next `reset`."""

    action_type = HistoryAction
    observation_type = HistoryObservation

    def __init__(self, task: Any = "supermarket", **settings: Any) -> None:
        self._source = TaskSource.open(task, settings, scenario_folder, _stamp, _build)
        sim, self._places = self._source.load()
        super().__init__(sim.clone())

    def pass_action(self) -> HistoryAction:
        return HistoryAction()

    def example_action(self) -> HistoryAction:
        """A pack of the first product."""
        order = self.sim.empty_action()
        order.order_quantity[0, 0] = self.sim.params.pack[0, 0]
        return self.typed_action(order)

    def opening_worth(self) -> float:
        """The opening stock and open orders, at cost."""
        obs = self.sim.split(self.sim.current_obs()[0])
        return float((obs.stock + obs.on_order) @ self.sim.params.cost[0])

    def typed_action(self, action: BatchAction) -> HistoryAction:
        """The orders in whole packs, which a model can read and afford to write."""
        self._require_episode()
        self.sim.check(action)
        units = np.minimum(self.sim.ordered(action)[0], MAX_ORDER)
        return HistoryAction(orders={self.sim.products[at]: units[at] for at in np.flatnonzero(units)})

    def _refresh(self) -> None:
        if source := self._source.changed():
            sim, self._places = source.load()
            self._source, self.sim, self.task = source, sim.clone(), sim.tasks[0]

    def _apply(self, action: HistoryAction) -> HistoryObservation:
        if unknown := [product for product in action.orders if product not in self._places]:
            hint = self._hint(unknown[0])
            raise InvalidAction(f"unknown product {listed(unknown, _MOST_NAMED)}{hint}")
        dense = self.sim.empty_action()
        dense.order_quantity[0, [self._places[product] for product in action.orders]] = list(
            action.orders.values()
        )
        self.sim.step(dense)
        observation: HistoryObservation = self.sim.observe(0)
        return observation

    def _hint(self, product: str) -> str:
        names = self.sim.scenarios[0].products.name
        if product in names:
            return f" (that is the name of {self.sim.products[names.index(product)]!r})"
        return did_you_mean(product, self.sim.products[:1000])


def _stamp(source: Any, **settings: Any) -> Hashable:
    return scenario_stamp(source)


def _build(source: Any, **settings: Any) -> tuple[HistoryBatch, dict[str, int]]:
    sim = HistoryBatch([load_scenario(source, **settings)], **SINGLE)
    return sim, {product: place for place, product in enumerate(sim.products)}


class HistoryCommentator(Commentator[HistoryEnvironment, HistoryAction, HistoryObservation]):
    """An episode in words: where each period's profit went, and what an order comes to.

    It names no lost sale, as a shop need not see them, and never reads the bound.
    """

    def __init__(self, env: HistoryEnvironment, opening: HistoryObservation) -> None:
        super().__init__(env, opening)
        self._products = env.sim.scenarios[0].products
        self._places = {product: place for place, product in enumerate(env.sim.products)}
        self._books = self._read_books()

    def figure(self) -> str:
        return "profit"

    def goal(self) -> str:
        terms = self.opening.terms
        return (
            f"Make as much profit as you can in {counted(terms.horizon, terms.period)}, by ordering enough "
            "to meet demand and no more than will sell."
        )

    def standing(self, now: HistoryObservation) -> float:
        return now.takings.profit

    def account(
        self, before: HistoryObservation, action: HistoryAction, after: HistoryObservation
    ) -> Account:
        was, self._books = self._books, self._read_books()
        added, products = self._books - was, self._products
        lines = {
            "Revenue": after.takings.revenue - before.takings.revenue,
            "Cost of goods sold": -float(added[SOLD] @ products.cost),
            "Thrown away": -float(added[WASTED] @ products.cost),
            "Holding cost": before.takings.holding_cost - after.takings.holding_cost,
            "Shortage costs": -float(added[LOST] @ products.shortage_cost),
        }
        rest = "Customers kept waiting"
        if after.done:
            rest = "Closing write-down" + " and waiting costs" * bool(np.nansum(products.backorder_cost))
        lines = nonzero_lines(
            lines | {rest: after.takings.profit - before.takings.profit - sum(lines.values())}
        )
        verdict = []
        if after.done and rest in lines:
            verdict.append(
                f"The profit includes {-lines[rest]:,.2f} for the {rest.lower()}: stock and open orders "
                f"fetch {after.terms.salvage_fraction:.0%} of their cost."
            )
        return Account(lines=lines, news=list(self._news(before, action, after, added)), verdict=verdict)

    def quote(self, action: HistoryAction, now: HistoryObservation) -> Quote:
        if not action.orders.keys() <= self._places.keys():
            self.env.clone().step(action)  # It refuses, and names them.
        if now.periods_to_order_day and any(action.orders.values()):
            wait = counted(now.periods_to_order_day, now.terms.period)
            return Quote(warning=f"The next orders go out in {wait}. Sent now, these would be ignored.")
        sent, entries, notes = self._sent(action), [], []
        periods_left = now.terms.horizon - now.step
        for product in action.orders:
            row, units = now.catalog[place := self._places[product]], float(sent[place])
            packs = f"{counted(round(units / row.pack), 'pack')} of {row.pack:g}"
            note = counted(units, "unit") if row.pack == 1 else packs
            at_worst = row.lead_time + now.terms.lead_spread
            if units and (late := late_note(periods_left, row.lead_time, at_worst)):
                notes.append((row.name, late))
                note += f" · {late}"
            entries.append(Entry(at=["orders", product], cost=units * row.cost, note=note))
        warning = late_warning(notes, periods_left, now.terms.period) or None
        return Quote(entries=entries, cost=sum(entry.cost for entry in entries), warning=warning)

    def _read_books(self) -> Floats:
        return np.array(self.env.sim.sizes.from_tiles(self.env.sim.state.books)[0])

    def _sent(self, action: HistoryAction) -> Floats:
        wanted = np.zeros(len(self._places))
        wanted[[self._places[product] for product in action.orders]] = list(action.orders.values())
        return np.asarray(whole_packs(self.env.sim.terms, wanted, 0.0)[0])

    def _news(
        self, before: HistoryObservation, action: HistoryAction, after: HistoryObservation, added: Floats
    ) -> Iterator[News]:
        """What is no longer in stock or on order was sold, thrown away, or lost by the supplier."""
        was, now = (np.array([(row.stock, row.on_order) for row in obs.shelves]).T for obs in (before, after))
        ordered = self._sent(action) if action.orders and not before.periods_to_order_day else 0.0
        had = was.sum(axis=0) + ordered
        missing = had - now.sum(axis=0) - added[SOLD] - added[WASTED]
        if ignored := after.metadata["ignored"]:
            yield News(
                text=f"It was no order day, so {counted(ignored, 'order')} did not go out.", tone="bad"
            )
        came = now[0] - was[0] + added[SOLD] + added[WASTED]
        yield from headed(
            "Delivered", self._amounts(np.where(came > _NEGLIGIBLE * (1 + had), came, 0.0)), "good"
        )
        lost = self._amounts(np.where(missing > _NEGLIGIBLE * (1 + had), missing, 0.0))
        yield from headed("Lost by the supplier", lost, "bad", "A lost order costs nothing.")
        ran_out = np.flatnonzero((now[0] == 0) & (added[SOLD] > 0) & (added[WASTED] == 0))
        yield from headed("Sold out", [self._products.name[place] for place in ran_out], "bad")
        yield from headed("Thrown away", self._amounts(added[WASTED]), "bad")

    def _amounts(self, units: Floats) -> list[str]:
        return with_amounts(
            (self._products.name[at], units[at]) for at in np.flatnonzero(units > _NEGLIGIBLE)
        )
