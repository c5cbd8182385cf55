"""Conversions from one env's arrays to the typed observation and to JSON summaries."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fashionsim.kernels.multichannel import arrays, rules
from fashionsim.kernels.multichannel.arrays import BUDGET, LUXURY, Params, State
from fashionsim.kernels.multichannel.rules import profit_so_far
from fashionsim.kernels.runtime.drivers import ENDINGS, RUNNING
from fashionsim.kernels.runtime.jit import Floats, Ints
from fashionsim.multichannel.grader import grade
from fashionsim.multichannel.models import SEGMENTS, OpenOrder, RetailObservation
from fashionsim.multichannel.scenario import DISRUPTION_KINDS, USUAL_PROMOTION_SCALE, Scenario

_ALL_PRODUCTS = slice(None)
_MAX_REASONS = 20


@dataclass
class EpisodeView:
    """One env's task, parameters and state."""

    task: Scenario
    params: Params
    state: State

    def __post_init__(self) -> None:
        self._names = self.task.product_names
        self._day = int(self.state.clock.step)

    def observation(self) -> RetailObservation:
        task, params, state, day = self.task, self.params, self.state, self._day
        by_product, units_by_product, ledger = self._by_product, self._units_by_product, state.ledger
        return RetailObservation(
            day=day,
            cash=ledger.cash,
            inventory=units_by_product(state.inventory),
            recent_demand_luxury=by_product(
                rules.recent_mean(state.recent_demand, _ALL_PRODUCTS, LUXURY, day)
            ),
            recent_demand_budget=by_product(
                rules.recent_mean(state.recent_demand, _ALL_PRODUCTS, BUDGET, day)
            ),
            average_demand=by_product(rules.average_demand(state, _ALL_PRODUCTS, day)),
            recent_stockouts=by_product(state.stockout_days),
            prices_luxury=by_product(state.price[:, LUXURY]),
            prices_budget=by_product(state.price[:, BUDGET]),
            reserved_luxury=units_by_product(state.reserved[:, LUXURY]),
            reserved_budget=units_by_product(state.reserved[:, BUDGET]),
            goodwill=by_product(state.goodwill),
            pending_orders=[
                OpenOrder(product=self._names[product], quantity=quantity, days_since_order=day - placed)
                for quantity, product, placed, _, _ in self._orders()
            ],
            disruption_active=bool(ledger.disruption_count),
            disruption_severity=rules.worst_severity(state.disruptions, ledger.disruption_count),
            market_confidence=rules.market_confidence(day, task.horizon),
            unit_costs=by_product(params.unit_cost),
            holding_costs=by_product(params.holding_cost),
            price_bounds={product.name: product.bounds for product in task.products},
            max_inventory=units_by_product(params.max_inventory),
            lead_times=by_product(params.lead_mean),
            horizon=task.horizon,
            reliability=task.reliability,
            order_fee=task.order_fee,
            stockout_penalty=task.stockout_penalty,
            cash_floor=task.cash_floor if math.isfinite(task.cash_floor) else None,
            reward_kind=task.reward,
            bundle=task.bundle,
            reward=state.clock.reward if day else None,
            done=bool(state.clock.ending != RUNNING),
            metadata=self._metadata(),
        )

    def summary(self) -> dict[str, Any]:
        """Return the grader's inputs so far, and where the units and the money went."""
        state, ledger, terms = self.state, self.state.ledger, self.params.terms
        return {
            "profit": profit_so_far(self.params, state),
            "baseline_profit": float(terms.baseline_profit),
            "total_sales": int(ledger.sold),
            "total_demand": int(ledger.sold + ledger.lost),
            "total_holding_cost": float(ledger.holding_cost),
            "max_possible_holding_cost": float(terms.max_holding_cost),
            "total_revenue": float(ledger.revenue),
            "total_purchases": float(ledger.purchases),
            "total_promotions": float(ledger.promotions),
            "invalid_actions": int(ledger.invalid_actions),
            "units_sold": self._units_by_product(state.sold.sum(axis=1)),
            "units_lost": self._units_by_product(state.lost.sum(axis=1)),
            "units_sold_by_segment": dict(zip(SEGMENTS, map(int, state.sold.sum(axis=0)), strict=True)),
            "units_lost_by_segment": dict(zip(SEGMENTS, map(int, state.lost.sum(axis=0)), strict=True)),
            **self._stock_values(),
        }

    def hidden(self) -> dict[str, Any]:
        """Return the observation together with the state that it hides."""
        params, state, names = self.params, self.state, self._names
        events = state.disruptions[: state.ledger.disruption_count].tolist()
        return self.observation().model_dump(mode="json", exclude={"reward", "done", "metadata"}) | {
            "base_demand_luxury": self._by_product(params.base_demand[:, LUXURY]),
            "base_demand_budget": self._by_product(params.base_demand[:, BUDGET]),
            "elasticity": self._by_product(params.elasticity),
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

    def _stock_values(self) -> dict[str, float]:
        if not self.task.stock_at_cost:
            return {}
        opening = float(self.params.opening_stock @ self.params.unit_cost)
        now = float((self.state.inventory + self.state.pending) @ self.params.unit_cost)
        return {"opening_stock_value": opening, "stock_value": now}

    def _metadata(self) -> dict[str, Any]:
        clock = self.state.clock
        metadata: dict[str, Any] = {"task_name": self.task.name, "step": self._day, **self._stock_values()}
        if (self.params.promotion_scale != USUAL_PROMOTION_SCALE).any():
            metadata["promotion_scales"] = self._by_product(self.params.promotion_scale)
        if self._day:
            metadata["valid_action"] = not clock.ignored
            sold = zip(self._names, self.state.sold.tolist(), strict=True)
            metadata["units_sold_so_far"] = {name: int(luxury + budget) for name, (luxury, budget) in sold}
        if clock.ignored:
            metadata["reason"] = self._reason()
        if clock.ending != RUNNING:
            summary = self.summary()
            metadata |= {"ending": ENDINGS[clock.ending], "summary": summary, "grader": grade(summary)}
        return metadata

    def _reason(self) -> str:
        refused, ignored = self.state.refused, int(self.state.clock.ignored)
        if not refused.any():
            return f"this task allows one action a day, not {ignored}"
        reasons = [
            self._explain_refusal(kind, product)
            for product in np.flatnonzero(refused)[:_MAX_REASONS]
            for kind in range(arrays.OVER_STORAGE)
            if refused[product] >> kind & 1
        ]
        return "; ".join(reasons) + (f"; and {ignored - len(reasons)} more" if ignored > len(reasons) else "")

    def _explain_refusal(self, kind: int, index: int) -> str:
        product = self.task.products[index]
        if kind == arrays.ORDER and self.state.refused[index] >> arrays.OVER_STORAGE:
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

    def _orders(self) -> list[tuple[int, int, int, int, bool]]:
        return list(self.state.orders[: self.state.ledger.order_count].tolist())

    def _by_product(self, values: Floats | Ints) -> dict[str, Any]:
        return dict(zip(self._names, values.tolist(), strict=True))

    def _units_by_product(self, values: Floats | Ints) -> dict[str, Any]:
        return self._by_product(values.astype(np.int64))
