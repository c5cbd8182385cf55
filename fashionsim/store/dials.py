"""The store's units and dials."""

from collections.abc import Sequence

import numpy as np

from fashionsim.batch import Batch
from fashionsim.batch.dials import Dials, first_columns, units_by_column
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.store import dials as kernels
from fashionsim.kernels.store.arrays import Known, Params, Seen, State
from fashionsim.kernels.store.shoppers import ceiling_margin, footfall
from fashionsim.store import limits
from fashionsim.store.scenario import Scenario

HIGHEST_MARGIN = 0.95
_TYPICAL_SCORE = 0.25
"""As a share of the demand score, at a margin worth having."""


def dials_of(sim: Batch[Params, Known, State, Seen], scenarios: Sequence[Scenario]) -> Dials:
    known = sim.params
    margin = np.minimum(ceiling_margin(known.demand_score, known.margin_weight[:, None]), HIGHEST_MARGIN)
    span = margin / (1 - margin)
    walk_away_rows = known.walk_away_score / np.maximum(_TYPICAL_SCORE * known.demand_score.mean(axis=1), 1)
    return Dials(
        units=_units(sim, scenarios, span, walk_away_rows),
        names=(
            *kernels.SHOP_DIALS,
            *(f"{dial}[{product}]" for dial in ("stock", "price") for product in sim.products),
            *(f"upgrade[{upgrade.action_id}]" for upgrade in scenarios[0].upgrades),
            *(f"campaign[{topic}]" for topic in scenarios[0].topics),
        ),
        decode=kernels.decode,
        tables=_shops(sim, scenarios, span, walk_away_rows),
    )


def largest_campaigns(scenarios: Sequence[Scenario]) -> Floats:
    socials = (each.settings.social for each in scenarios)
    return np.array(
        [min(2 * each.campaign_half_budget, limits.MAX_BUDGET) if each else 0 for each in socials]
    )


def _units(
    sim: Batch[Params, Known, State, Seen],
    scenarios: Sequence[Scenario],
    span: Floats,
    walk_away_rows: Floats,
) -> Floats:
    known = sim.params
    rows, capacity, satisfaction, expense, worth = np.array(
        [
            (
                max(len(each.stock), 1),
                each.store.order_processing_capacity,
                each.store.customer_satisfaction,
                each.store.current_daily_expense_inr,
                each.store.bank_balance_inr + sum(row.stock_value_inr for row in each.stock),
            )
            for each in scenarios
        ]
    ).T
    daily_sales = footfall(capacity, satisfaction) / (rows + walk_away_rows)
    stock = 2 * daily_sales * (known.mean_eta.max(axis=2).mean(axis=1) + known.commit_days)
    return units_by_column(
        sim,
        quantity=stock,
        in_transit=stock,
        sold=2 * daily_sales * known.commit_days,
        buying_price=known.reference_cost,
        selling_price=known.reference_cost * (1 + span),
        day=known.horizon_days,
        bank=worth,
        cumulative_profit=worth,
        satisfaction=100,
        capacity=capacity,
        daily_expense=expense,
        recurring_cost=np.maximum(expense, known.upgrade_recurring_cost.sum(axis=1)),
        posts=2 * known.posts_per_day,
    )


def _shops(
    sim: Batch[Params, Known, State, Seen],
    scenarios: Sequence[Scenario],
    span: Floats,
    walk_away_rows: Floats,
) -> kernels.Shop:
    known, terms = sim.params, np.zeros(len(sim.tasks), kernels.TERMS)
    terms["horizon_days"], terms["commit_days"] = known.horizon_days, known.commit_days
    terms["market_rules"], terms["walk_away_rows"] = known.market_rules, walk_away_rows
    # Under the classic rules, stock left at the end keeps its value.
    terms["closing_days"] = np.where(known.market_rules, 0, known.commit_days)
    terms["largest_campaign"] = largest_campaigns(scenarios)
    terms["largest_order"], terms["highest_price"] = limits.MAX_QUANTITY, limits.MAX_PRICE
    terms["lowest_price"] = 2 * limits.MIN_PRICE  # still legal when rounded to float32

    sellers = np.stack([known.cheapest_seller, known.fastest_seller], axis=1)
    chosen = np.arange(len(sellers))[:, None, None], np.arange(len(sim.products)), np.maximum(sellers, 0)
    return kernels.Shop(
        at=first_columns(sim, kernels.POSITIONS),
        terms=terms,
        seller=chosen[2].astype(np.int8, order="C"),
        offer=known.offer_price[chosen].astype(np.float32, order="C"),
        eta=np.where(sellers >= 0, known.mean_eta[chosen], np.inf).astype(np.float32, order="C"),
        reference_cost=known.reference_cost.astype(np.float32, order="C"),
        span=span.astype(np.float32, order="C"),
        upgrade_bill=known.upgrade_cost + known.commit_days[:, None] * known.upgrade_recurring_cost,
    )
