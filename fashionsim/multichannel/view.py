"""One env's arrays, read out as typed observations and JSON."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fashionsim.kernels.multichannel import arrays, rules
from fashionsim.kernels.multichannel.arrays import BUDGET, LUXURY, Params, State
from fashionsim.kernels.multichannel.rules import profit_so_far
from fashionsim.kernels.runtime.drivers import ENDINGS, RUNNING
from fashionsim.multichannel.grader import grade
from fashionsim.multichannel.models import SEGMENTS, OpenOrder, RetailObservation
from fashionsim.multichannel.scenario import DISRUPTION_KINDS, USUAL_PROMOTION_SCALE, Scenario

_EVERY = slice(None)
_MOST_REASONS = 20


@dataclass
class Episode:
    task: Scenario
    shop: Params
    store: State

    def __post_init__(self) -> None:
        self._names = self.task.product_names
        self._day = int(self.store.clock.step)

    def observation(self) -> RetailObservation:
        task, shop, store, day = self.task, self.shop, self.store, self._day
        named, counted, ledger = self._named, self._counted, store.ledger
        return RetailObservation(
            day=day,
            cash=ledger.cash,
            inventory=counted(store.inventory),
            recent_demand_luxury=named(rules.recent_mean(store.recent_demand, _EVERY, LUXURY, day)),
            recent_demand_budget=named(rules.recent_mean(store.recent_demand, _EVERY, BUDGET, day)),
            average_demand=named(rules.average_demand(store, _EVERY, day)),
            recent_stockouts=named(store.stockout_days),
            prices_luxury=named(store.price[:, LUXURY]),
            prices_budget=named(store.price[:, BUDGET]),
            reserved_luxury=counted(store.reserved[:, LUXURY]),
            reserved_budget=counted(store.reserved[:, BUDGET]),
            goodwill=named(store.goodwill),
            pending_orders=[
                OpenOrder(product=self._names[product], quantity=quantity, days_since_order=day - placed)
                for quantity, product, placed, _, _ in self._orders()
            ],
            disruption_active=bool(ledger.disruption_count),
            disruption_severity=rules.worst_severity(store.disruptions, ledger.disruption_count),
            market_confidence=rules.market_confidence(day, task.horizon),
            unit_costs=named(shop.unit_cost),
            holding_costs=named(shop.holding_cost),
            price_bounds={product.name: product.bounds for product in task.products},
            max_inventory=counted(shop.max_inventory),
            lead_times=named(shop.lead_mean),
            horizon=task.horizon,
            reliability=task.reliability,
            order_fee=task.order_fee,
            stockout_penalty=task.stockout_penalty,
            cash_floor=task.cash_floor if math.isfinite(task.cash_floor) else None,
            reward_kind=task.reward,
            bundle=task.bundle,
            reward=store.clock.reward if day else None,
            done=bool(store.clock.ending != RUNNING),
            metadata=self._metadata(),
        )

    def summary(self) -> dict[str, Any]:
        """The grader's inputs so far, and where the units and the money went."""
        store, ledger, terms = self.store, self.store.ledger, self.shop.terms
        return {
            "profit": profit_so_far(self.shop, store),
            "baseline_profit": float(terms.baseline_profit),
            "total_sales": int(ledger.sold),
            "total_demand": int(ledger.sold + ledger.lost),
            "total_holding_cost": float(ledger.holding_cost),
            "max_possible_holding_cost": float(terms.max_holding_cost),
            "total_revenue": float(ledger.revenue),
            "total_purchases": float(ledger.purchases),
            "total_promotions": float(ledger.promotions),
            "invalid_actions": int(ledger.invalid_actions),
            "units_sold": self._counted(store.sold.sum(axis=1)),
            "units_lost": self._counted(store.lost.sum(axis=1)),
            "units_sold_by_segment": dict(zip(SEGMENTS, map(int, store.sold.sum(axis=0)), strict=True)),
            "units_lost_by_segment": dict(zip(SEGMENTS, map(int, store.lost.sum(axis=0)), strict=True)),
            **self._goods(),
        }

    def hidden(self) -> dict[str, Any]:
        """The observation, with what it leaves out."""
        shop, store, names = self.shop, self.store, self._names
        events = store.disruptions[: store.ledger.disruption_count].tolist()
        return self.observation().model_dump(mode="json", exclude={"reward", "done", "metadata"}) | {
            "base_demand_luxury": self._named(shop.base_demand[:, LUXURY]),
            "base_demand_budget": self._named(shop.base_demand[:, BUDGET]),
            "elasticity": self._named(shop.elasticity),
            "pending_orders": [
                {
                    "product": names[product],
                    "quantity": units,
                    "order_day": placed,
                    "due_day": due,
                    "comes": comes,
                }
                for units, product, placed, due, comes in self._orders()
            ],
            "disruptions": [
                {
                    "kind": DISRUPTION_KINDS[kind],
                    "product": names[product],
                    "severity": severity,
                    "last_day": last,
                }
                for severity, product, last, kind in events
            ],
        }

    def _goods(self) -> dict[str, float]:
        if not self.task.stock_at_cost:
            return {}
        opening = float(self.shop.opening_stock @ self.shop.unit_cost)
        now = float((self.store.inventory + self.store.pending) @ self.shop.unit_cost)
        return {"opening_stock_value": opening, "stock_value": now}

    def _metadata(self) -> dict[str, Any]:
        clock = self.store.clock
        metadata: dict[str, Any] = {"task_name": self.task.name, "step": self._day, **self._goods()}
        if (self.shop.promotion_scale != USUAL_PROMOTION_SCALE).any():
            metadata["promotion_scales"] = self._named(self.shop.promotion_scale)
        if self._day:
            metadata["valid_action"] = not clock.ignored
        if clock.ignored:
            metadata["reason"] = self._reason()
        if clock.ending != RUNNING:
            summary = self.summary()
            metadata |= {"ending": ENDINGS[clock.ending], "summary": summary, "grader": grade(summary)}
        return metadata

    def _reason(self) -> str:
        refused, ignored = self.store.refused, int(self.store.clock.ignored)
        if not refused.any():
            return f"this task allows one action a day, not {ignored}"
        reasons = [
            self._why(kind, product)
            for product in np.flatnonzero(refused)[:_MOST_REASONS]
            for kind in range(arrays.OVER_STORAGE)
            if refused[product] >> kind & 1
        ]
        return "; ".join(reasons) + (f"; and {ignored - len(reasons)} more" if ignored > len(reasons) else "")

    def _why(self, kind: int, index: int) -> str:
        product = self.task.products[index]
        if kind == arrays.ORDER and self.store.refused[index] >> arrays.OVER_STORAGE:
            return (
                f"the order of {product.name} would take stock plus pending "
                f"past max_inventory, {product.max_inventory}"
            )
        if kind == arrays.ORDER:
            return f"the order of {product.name} costs more than the cash"
        if kind == arrays.ALLOCATE:
            return f"the allocation of {product.name} exceeds the stock"
        if kind == arrays.PROMOTE:
            return f"the promotion of {product.name} costs more than the cash"
        low, high = product.bounds
        return (
            f"the {SEGMENTS[kind]} price of {product.name} is outside the bounds, {low:.10g} to {high:.10g}"
        )

    def _orders(self) -> Any:
        return self.store.orders[: self.store.ledger.order_count].tolist()

    def _named(self, values: Any) -> dict[str, Any]:
        return dict(zip(self._names, values.tolist(), strict=True))

    def _counted(self, values: Any) -> dict[str, Any]:
        return self._named(values.astype(np.int64))
