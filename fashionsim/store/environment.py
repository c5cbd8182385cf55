"""The store as a typed environment, which is a batch of one, and the commentary on its steps."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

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
from fashionsim.core.errors import InvalidAction
from fashionsim.core.loading import TaskSource
from fashionsim.core.tasks import DEFAULT_TASK, Task
from fashionsim.core.wording import counted
from fashionsim.kernels.store.demand import appeal_of, footfall
from fashionsim.store.batch import StoreBatch
from fashionsim.store.loader import load_scenario, scenario_folder, scenario_stamp
from fashionsim.store.models import StoreAction, StoreObservation, StoreSummary
from fashionsim.store.scenario import SELLERS, Seller
from fashionsim.store.view import is_unmodified


class StoreEnvironment(SingleEnvironment[StoreBatch, StoreAction, StoreObservation]):
    """The environment that `make` returns for a store task. It reloads edited files at its next `reset`."""

    action_type = StoreAction
    observation_type = StoreObservation

    def __init__(self, task: Task = DEFAULT_TASK, **settings: object) -> None:
        self._source = TaskSource.open(task, settings, scenario_folder, scenario_stamp, _build_batch)
        super().__init__(self._source.load().clone())

    def pass_action(self) -> StoreAction:
        return StoreAction()

    def example_action(self) -> StoreAction:
        self._require_episode()
        return StoreAction(**self.sim.view(0).example(self.sim.state_of_env(0)))

    def opening_worth(self) -> float:
        return float(self.sim.kernel_params.terms["opening_net_worth"][0])

    def typed_action(self, action: BatchAction) -> StoreAction:
        return self.parse_action(self.sim.legal_part(action))

    def _refresh(self) -> None:
        if source := self._source.changed():
            self.sim = source.load().clone()
            self._source, self.task = source, self.sim.tasks[0]

    def _play(self, action: Any) -> StoreObservation:
        """Skip validating an action a second time, unless it was edited or a subclass is in use."""
        if type(self) is StoreEnvironment and is_unmodified(action) and self.sim.step_if_legal(action):
            return self.sim.observe_single()
        return super()._play(action)

    def _apply(self, action: StoreAction) -> StoreObservation:
        if not self.sim.step_if_legal(action):
            raise InvalidAction(self.sim.why_illegal(action))
        return self.sim.observe_single()


def _build_batch(task: object, /, **settings: object) -> StoreBatch:
    return StoreBatch([load_scenario(task, **settings)], **SINGLE)


class StoreCommentator(Commentator[StoreEnvironment, StoreAction, StoreObservation]):
    """Explains in words where each step's profit went, and what an action would cost."""

    def __init__(self, env: StoreEnvironment, opening: StoreObservation) -> None:
        super().__init__(env, opening)
        self._settings = env.sim.scenarios[0].settings
        self._skus = {name: sku for sku, name in enumerate(env.sim.products)}
        self._upgrades = {row.action_id: row for row in opening.marketing_actions}
        delays = env.sim.kernel_params.eta_offsets[0].reshape(len(SELLERS), -1)
        self._longest_delay = dict(zip(SELLERS, delays.max(axis=1).tolist(), strict=True))

    def goal(self) -> str:
        return (
            f"Make as much profit as you can by the end of day {self._settings.horizon_days}, "
            "and never let the bank close a step below zero."
        )

    def account(self, before: StoreObservation, action: StoreAction, after: StoreObservation) -> Account:
        metrics = after.metadata["commit_metrics"]
        lines = {
            "Revenue": metrics["revenue_inr"],
            "Cost of goods sold": -metrics["cost_of_goods_inr"],
            "Running costs": -metrics["expenses_inr"],
            "Upgrades": -sum(self._upgrades[each].cost_inr for each in action.action_ids),
            "Campaigns": -sum(each.budget for each in action.campaigns),
        }
        if after.done:
            traded = after.store.cumulative_profit_inr - before.store.cumulative_profit_inr
            lines["Closing write-down"] = traded - sum(lines.values())
            lines["Bankruptcy charge"] = -float(self.env.sim.state_of_env(0).ledger["bankruptcy_charge"])
        lines = nonzero_lines(lines)
        news = [
            *self._shop_news(before.store, action, after.store),
            *self._campaign_news(before, action, after),
            *_delivery_news(before, action, after),
            *_shelf_news(before, after),
        ]
        return Account(lines=lines, news=news, verdict=list(self._verdict(lines, after)))

    def details(self, now: StoreObservation) -> dict[str, Any]:
        """Return extra figures for the web page. `appeal` follows the order of `now.stock`."""
        appeal = self.env.sim.state_of_env(0).appeal
        return {
            "appeal": appeal[[self._skus[row.product_name] for row in now.stock]].round(2).tolist(),
            "shoppers": _shoppers(now.store),
            "written_down": now.done and self._settings.rules == "market",
        }

    def quote(self, action: StoreAction, now: StoreObservation) -> Quote:
        self.env.clone().step(action)  # raises if an entry is illegal
        days_left = self._days_left(now.store)
        orders, campaigns = (
            self._order_entries(action, now, days_left),
            self._campaign_entries(action, days_left),
        )
        entries = [*orders, *self._other_entries(action), *campaigns]
        names = [each.product for each in action.orders] + [each.topic for each in action.campaigns]
        notes = zip(names, (entry.note for entry in orders + campaigns), strict=True)
        cost, store = sum(entry.cost for entry in entries), now.store
        left = store.bank_balance_inr - cost
        due = store.commit_window_days * (
            _daily_costs(store) + sum(self._upgrades[each].recurring_cost_inr for each in action.action_ids)
        )
        warning = late_warning(notes, days_left, "day")
        if cost and left < due:
            days = counted(store.commit_window_days, "day")
            short = f"is {_rupees(-left)} more than the bank holds" if left < 0 else f"leaves {_rupees(left)}"
            warning = (
                f"This costs {_rupees(cost)}, which {short}. With running costs, the shop goes bankrupt "
                f"unless it takes {_rupees(due - left)} in the next {days}. {warning}"
            )
        return Quote(entries=entries, cost=cost, left=left, warning=warning.strip() or None)

    def _days_left(self, store: StoreSummary) -> int:
        """Count the days left, today included. The last step is played whole, even past the horizon."""
        window = store.commit_window_days
        return window * math.ceil((store.episode_horizon_days - store.day + 1) / window)

    def _order_entries(self, action: StoreAction, now: StoreObservation, days_left: int) -> list[Entry]:
        entries, market = [], {row.product_name: row for row in now.market}
        for at, order in enumerate(action.orders):
            seller = cast(Seller, order.seller)  # The trial step has refused any other name.
            price, days = market[order.product].offers[seller]
            at_worst = days + self._longest_delay[seller]
            note = late_note(days_left, max(days, 1), at_worst) if order.quantity else ""
            entries.append(Entry(at=["orders", at, "quantity"], cost=order.quantity * price, note=note))
        return entries

    def _campaign_entries(self, action: StoreAction, days_left: int) -> list[Entry]:
        """A campaign raises the next day's posts, and shoppers follow those after the lag."""
        social = self._settings.social
        note = "Reaches shoppers too late" if social and 1 + social.lag_days >= days_left else ""
        return [
            Entry(at=["campaigns", at, "budget"], cost=each.budget, note=note if each.budget else "")
            for at, each in enumerate(action.campaigns)
        ]

    def _other_entries(self, action: StoreAction) -> Iterator[Entry]:
        for at, update in enumerate(action.prices or ()):
            appeal = self._appeal_at(self._skus[update.product], update.price)
            note = f"Appeal {appeal:.0f}" if appeal else "Nobody buys at this price"
            yield Entry(at=["prices", at, "price"], note=note)
        for at, action_id in enumerate(action.action_ids):
            yield Entry(at=["action_ids", at], cost=self._upgrades[action_id].cost_inr)

    def _appeal_at(self, sku: int, price: float) -> float:
        sim = self.env.sim
        public_params, terms = sim.params, sim.kernel_params.terms[0]
        basis = public_params.reference_cost[0] if terms["market_rules"] else sim.state_of_env(0).cost
        demand = public_params.demand_score[0, sku]
        return float(appeal_of(demand, basis[sku], price, terms["margin_weight"], terms["margin_floor"]))

    def _shop_news(self, before: StoreSummary, action: StoreAction, after: StoreSummary) -> Iterator[News]:
        bought = [self._upgrades[each].description.rstrip(".") for each in action.action_ids]
        yield from headed("Bought", bought)
        was, now = _shop_figures(before), _shop_figures(after)
        if moved := [f"{name} {was[name]} → {now[name]}" for name in was if was[name] != now[name]]:
            causes = ["upgrade" + "s" * (len(bought) > 1)] * bool(bought)
            causes += ["new prices"] * bool(action.prices and self._settings.rules == "classic")
            yield News(text=f"After the {' and '.join(causes) or 'step'}: {', '.join(moved)}.")

    def _campaign_news(
        self, before: StoreObservation, action: StoreAction, after: StoreObservation
    ) -> Iterator[News]:
        if not (action.campaigns and self._settings.social):
            return
        days, lag = self._settings.commit_days, self._settings.social.lag_days
        was, now = (
            {feed.topic: statistics.fmean(feed.daily_posts[-days:]) for feed in obs.social or ()}
            for obs in (before, after)
        )
        changes = [
            f"{each.topic} {was[each.topic]:,.0f} → {now[each.topic]:,.0f} for {_rupees(each.budget)}"
            for each in action.campaigns
        ]
        then = f"Shoppers follow the posts {counted(lag, 'day')} later."
        yield from headed("Posts a day after the campaign", changes, then=then)

    def _verdict(self, lines: dict[str, float], after: StoreObservation) -> Iterator[str]:
        if after.metadata["done_reason"] == "bankrupt":
            yield f"The bank closed at {_rupees(after.store.bank_balance_inr)}, so the shop is bankrupt."
        if charge := lines.get("Bankruptcy charge"):
            days = counted(self._settings.horizon_days - after.store.day + 1, "day")
            yield (
                f"The profit includes a bankruptcy charge of {_rupees(-charge)}: the running costs of "
                f"the {days} left, so that quitting never pays."
            )
        if write_down := lines.get("Closing write-down"):
            yield (
                f"The profit includes a closing write-down of {_rupees(-write_down)}: unsold stock and open "
                f"orders fetch {self._settings.salvage_fraction:.0%} of their cost."
            )


def _rupees(amount: float) -> str:
    """Format whole rupees, unless that would show a few paise as zero."""
    return f"{'−' * (amount < 0)}₹{abs(amount):,.{2 if 0 < abs(amount) < 1 else 0}f}"


def _shoppers(store: StoreSummary) -> float:
    return float(footfall(store.order_processing_capacity, store.customer_satisfaction))


def _daily_costs(store: StoreSummary) -> float:
    return store.current_daily_expense_inr + store.active_recurring_cost_inr


def _shop_figures(store: StoreSummary) -> dict[str, str]:
    return {
        "satisfaction": f"{store.customer_satisfaction:.0f}",
        "capacity": f"{store.order_processing_capacity:,.0f}",
        "shoppers a day": f"{_shoppers(store):,.0f}",
        "costs a day": _rupees(_daily_costs(store)),
    }


def _delivery_news(before: StoreObservation, action: StoreAction, after: StoreObservation) -> list[News]:
    """List what arrived. No seller loses an order, so that is whatever is no longer pending."""
    units = defaultdict[str, list[float]](list)
    for order in action.orders:
        units[order.product].append(order.quantity)
    for sign, obs in ((1, before), (-1, after)):
        for row in obs.pending_orders:
            units[row.product_name].append(sign * row.quantity)
    delivered = {name: math.fsum(amounts) for name, amounts in units.items()}
    return headed("Delivered", with_amounts(pair for pair in delivered.items() if pair[1] > 0), "good")


def _shelf_news(before: StoreObservation, after: StoreObservation) -> Iterator[News]:
    held = {row.product_name: row.quantity_on_hand for row in after.stock}
    sold_out = [name for name, sold in after.metadata["units_sold"].items() if sold and not held.get(name)]
    yield from headed("Sold out", sold_out, "bad")
    listed = {row.product_name for row in before.stock}
    opened = [row for row in after.stock if row.product_name not in listed]
    names = [f"{row.product_name} at {_rupees(row.selling_price_inr)}" for row in opened]
    yield from headed("New on the shelves", names, "good")
