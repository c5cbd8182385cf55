"""A new folder from a shop's exports."""

import statistics
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import tomli_w

from fashionsim.core.errors import InputError
from fashionsim.history import limits
from fashionsim.history.engine import is_history
from fashionsim.history.scenario import FORMAT_VERSION, Settings
from fashionsim.history.tables import next_morning, several
from fashionsim.importing import products as listings
from fashionsim.importing.counts import STOCK_HEADER, Count, counts_of
from fashionsim.importing.demand import SALES_HEADER, Demand, date_of, report_silent_days
from fashionsim.importing.layout import DATED_EXPORTS
from fashionsim.importing.manifest import Manifest
from fashionsim.importing.products import (
    assumed_costs,
    columns_of,
    known_cost,
    known_price,
    read_catalogs,
    usual_margin,
)
from fashionsim.importing.publishing import changing_shop, scratch_ledger
from fashionsim.importing.request import Findings, Request
from fashionsim.io.files import SETTINGS_FILE
from fashionsim.io.saving import write_text
from fashionsim.io.table_writing import write_table
from fashionsim.io.transactions import recover

_LEAST_DATES = 4
"""To tell weekly or monthly totals by."""


def create_shop(folder: Path, request: Request) -> Findings:
    """Raises `InputError`, and then has written nothing."""
    recover(folder)
    if is_history(folder):
        raise InputError(f"{folder} already exists: choose a new path, or add to it with `fashionsim update`")
    if not request.sales:
        raise InputError("give the shop's sales with --sales FILE")
    findings, memo = Findings(), Manifest(margin=request.margin)
    with changing_shop(folder, findings, new=True) as drafts, scratch_ledger() as ledger:
        demand = Demand(request, ledger, memo.habits, findings)
        if not demand.trading_days:
            raise InputError(f"{request.sales[0]}: has no sales that are demand", *findings.left_out)
        demand.refuse_strays()
        settings = _settings(request, demand, findings)
        check_size(demand.days, len(demand.sellers), settings.period_days)
        sellers = demand.sellers
        entries = read_catalogs(request, {each: seller.label for each, seller in sellers.items()}, findings)
        known = [
            (known_price(seller, entries.get(each)), known_cost(seller, entries.get(each)))
            for each, seller in sellers.items()
        ]
        margin = usual_margin(request.margin, known)
        rows, memo.assumed_prices = listings.listings(sellers, entries, margin, demand.trading_days, findings)
        demand.report_bulk(demand.days)
        report_silent_days(demand.trading_days, 7 if is_weekly(demand.days) else 1, findings)

        names = {str(row["product"]): str(row["name"]) for row in rows}
        leads = {each: entry.terms.get("lead_time", settings.lead_time) for each, entry in entries.items()}
        morning = next_morning(demand.days, settings.period_days)
        counts = counts_of(names, leads, entries, morning, findings)
        counted = {count.product for count in counts if not count.due}
        blanks = [Count(morning, each, name, None) for each, name in names.items() if each not in counted]

        columns = columns_of(rows)
        write_table(drafts / "sales.csv", SALES_HEADER, demand.rows(demand.days))
        write_table(drafts / "products.csv", columns, ([*map(row.get, columns)] for row in rows))
        write_table(
            drafts / "stock.csv", STOCK_HEADER, sorted(counts + blanks, key=lambda each: each.product)
        )
        write_text(drafts / SETTINGS_FILE, _toml(settings))
        memo.last_date, memo.last_tickets = date_of(demand.days[-1]), demand.tickets(demand.days[-1])
        memo.last_units = {each: units for each, (units, _) in demand.of_day(demand.days[-1]).items()}
        memo.days = demand.trading_days
        memo.products, memo.assumed_costs = list(sellers), assumed_costs(rows)
        memo.counts = {count.key: count.units or 0 for count in counts}
        memo.write(drafts)
    findings.wrote.append(
        f"{several(len(rows), 'product')} and {several(demand.days[-1] - demand.days[0] + 1, 'day')} of"
        f" sales, from {date_of(demand.days[0])} to {memo.last_date}"
    )
    findings.wrote.append(describe_counts(len(counted), len(blanks)))
    return findings


def describe_counts(counted: int, blank: int) -> str:
    if not counted:
        return (
            "stock.csv as a count sheet, since no file has counts: fill in its units before asking for advice"
        )
    rest = f", and {blank:,} more with blank units to fill in" if blank else ""
    return f"stock.csv with the counts of {several(counted, 'product')}{rest}"


def is_weekly(days: Sequence[int]) -> bool:
    return len(days) >= _LEAST_DATES and not any((day - days[0]) % 7 for day in days)


def check_size(days: Sequence[int], products: int, period_days: int) -> None:
    """Refuse what the folder's reader would."""
    span, dates = days[-1] - days[0] + 1, f"from {date_of(days[0])} to {date_of(days[-1])}"
    if span > limits.MAX_DAYS:
        raise InputError(f"the sales run {dates}, more than the limit of {limits.MAX_DAYS:,} days")
    if span < period_days and len(days) > 1:
        raise InputError(f"the sales run {dates}, less than one week: leave out --period week")
    if max(span // period_days, len(days)) * products > limits.MAX_PRODUCT_PERIODS:
        raise InputError(
            f"{products:,} products {dates} pass the limit of {limits.MAX_PRODUCT_PERIODS:,} product-periods:"
            " export a shorter history"
        )


def _settings(request: Request, demand: Demand, findings: Findings) -> Settings:
    days = demand.days
    if len(days) >= _LEAST_DATES and 28 <= statistics.median(b - a for a, b in pairwise(days)) <= 31:
        dates = [date_of(day) for day in days]
        if len({date.day for date in dates}) == 1 or all(date_of(day + 1).day == 1 for day in days):
            raise InputError(
                f"{request.sales[0]}: has monthly totals, too coarse to order by: {DATED_EXPORTS}"
            )
    keys: dict[str, Any] = {"period": request.period or ("week" if is_weekly(days) else "day")}
    if keys["period"] == "week" and not request.period:
        findings.assumed.append(
            "the dates are whole weeks apart, so a period is a week (--period changes that)"
        )
    if demand.currency:
        keys["currency"] = demand.currency
    if request.lead_time is None:
        findings.assumed.append(
            f"deliveries take {Settings().lead_time:g} days where a product gives no lead_time: change that"
            " with --lead-time DAYS, or in scenario.toml"
        )
    else:
        keys["lead_time"] = request.lead_time
    return Settings(format_version=FORMAT_VERSION, **keys)


def _toml(settings: Settings) -> str:
    """A default stays in a comment, so that reports can tell that nobody chose it."""
    chosen = settings.model_dump(exclude_unset=True)
    hints = {
        "lead_time": "days from an order to its delivery",
        "order_every": "periods between your orders",
        "holding_rate": "what a year in stock costs, as a share of the cost",
    }
    defaults = (
        f"# {key} = {getattr(settings, key):g}  # {hint}\n"
        for key, hint in hints.items()
        if key not in chosen
    )
    return (
        tomli_w.dumps(chosen)
        + "\n# The defaults. To change one, take away its first #.\n"
        + "".join(defaults)
    )
