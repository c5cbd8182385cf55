"""`new --sales`: a new folder from a shop's exports."""

import datetime
import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import tomlkit

from fashionsim.core.errors import InputError
from fashionsim.core.wording import counted
from fashionsim.history import limits
from fashionsim.history.engine import is_history
from fashionsim.history.scenario import FORMAT_VERSION, Settings
from fashionsim.history.tables import next_morning
from fashionsim.importing import products
from fashionsim.importing.catalog import Catalog
from fashionsim.importing.counts import (
    STOCK_HEADER,
    Count,
    counts_of,
    describe_counts,
    exported_incoming,
    units_by_key,
)
from fashionsim.importing.demand import SALES_HEADER, Context, Demand, date_of, report_silent_days
from fashionsim.importing.exports import Export, open_exports
from fashionsim.importing.layout import DATED_EXPORTS
from fashionsim.importing.ledger import MIN_WEEKS, open_ledger
from fashionsim.importing.manifest import Manifest
from fashionsim.importing.publishing import changing_shop
from fashionsim.importing.request import Findings, Request
from fashionsim.importing.silence import mark_silences
from fashionsim.io.files import SETTINGS_FILE
from fashionsim.io.saving import write_text
from fashionsim.io.table_writing import write_blocks, write_table
from fashionsim.io.transactions import recover

_MONTH = 30
_HINTS = {
    "lead_time": "days from an order to its delivery",
    "holding_rate": "what a year in stock costs, as a share of the cost",
}


def create_shop(folder: Path, request: Request) -> Findings:
    """Raises `InputError`, and then has written nothing."""
    recover(folder)
    if is_history(folder):
        raise InputError(f"{folder} already exists: choose a new path, or add to it with `fashionsim update`")
    if not request.sales:
        raise InputError("give the shop's sales with --sales FILE")
    findings, manifest = Findings(), Manifest(margin=request.margin)
    with changing_shop(
        folder, findings, new=True, finish=partial(mark_silences, folder, manifest, findings)
    ) as drafts:
        _draft(drafts, request, manifest, findings)
    return findings


def open_files(request: Request, manifest: Manifest) -> tuple[list[Export], list[Export]]:
    """The sales and product files. A code page is remembered, since a short file's is easily misjudged."""
    sales, catalogs = open_exports(replace(request, encoding=request.encoding or manifest.encoding))
    used = [export.source.code_page for export in chain(sales, catalogs) if export.source.code_page]
    manifest.encoding = request.encoding or (used[0] if len(set(used)) == 1 else manifest.encoding)
    return sales, catalogs


def morning_after(days: Sequence[int], weeks: Sequence[int], period_days: int) -> datetime.date:
    """The day after the last sale, or after the last week of weekly totals."""
    return max(next_morning(days, period_days), date_of(max(weeks, default=0) + 7))


def check_size(days: Sequence[int], product_count: int, period_days: int) -> None:
    """Refuse, before anything is written, what the folder's reader would."""
    span, dates = days[-1] - days[0] + 1, f"from {date_of(days[0])} to {date_of(days[-1])}"
    if span > limits.MAX_DAYS:
        raise InputError(f"the sales run {dates}, more than the limit of {limits.MAX_DAYS:,} days")
    if span < period_days and len(days) > 1:
        raise InputError(f"the sales run {dates}, less than one week: leave out --period week")
    if max(span // period_days, len(days)) * product_count > limits.MAX_PRODUCT_PERIODS:
        raise InputError(
            f"{product_count:,} products {dates} pass the limit of {limits.MAX_PRODUCT_PERIODS:,}"
            " product-periods: export a shorter history"
        )


def _draft(drafts: Path, request: Request, manifest: Manifest, findings: Findings) -> None:
    sales, catalogs = open_files(request, manifest)
    catalog = Catalog(request, catalogs, manifest, findings)
    with open_ledger() as ledger:
        demand = Demand(request, sales, ledger, manifest, Context(catalog.names), findings)
        if not demand.trading_days:
            raise InputError(
                f"{request.sales[0]}: has no sales that are demand. If a column was misread, name it with"
                " --column ROLE=HEADING",
                *findings.read,
                *findings.left_out,
            )
        settings, days = _settings(request, demand, findings), demand.days
        entries = catalog.join(demand.labels, days[-1], demand.currency)
        stocked = sorted({*demand.sellers, *entries} - demand.kits.keys())
        catalog.check_likes(entries, stocked, ())
        check_size(days, len(stocked), settings.period_days)
        write_blocks(drafts / "sales.csv", SALES_HEADER, demand.blocks(days))
        demand.report_bulk(days)
        manifest.last_date, manifest.last_tickets = date_of(days[-1]), demand.tickets(days[-1])
        manifest.last_units = {each: units for each, (units, _) in demand.sums(days[-1:]).items()}
    report_silent_days(demand.trading_days, demand.weeks, findings)
    manifest.first_day, manifest.weeks, manifest.tax_share = days[0], demand.weeks, demand.tax_share
    manifest.labels = {
        product: [label.identity for label in labels] for product, labels in demand.labels.items()
    }
    products.remember_entries(manifest, entries)
    rows = products.new_rows(stocked, demand.sellers, entries, (), manifest, findings)
    write_table(
        drafts / "products.csv", *products.table_of(rows + products.kit_rows(demand.kits), whole=True)
    )

    names = {str(row["product"]): str(row["name"]) for row in rows}
    leads = {str(row["product"]): float(row.get("lead_time", settings.lead_time)) for row in rows}
    morning = morning_after(days, demand.weeks, settings.period_days)
    counts = counts_of(names, leads, entries, morning, request.counted, findings)
    on_shelf = {count.product for count in counts if not count.due}
    blanks = [Count(morning, each, name, None) for each, name in names.items() if each not in on_shelf]
    write_table(drafts / "stock.csv", STOCK_HEADER, sorted(counts + blanks, key=lambda each: each.product))
    manifest.counts = units_by_key(counts)
    manifest.incoming = {
        each: found for each, entry in entries.items() if (found := exported_incoming(entry))
    }
    order_every = _order_every(request, statistics.median(leads.values()), settings.period_days, findings)
    write_text(drafts / SETTINGS_FILE, _settings_text(settings, order_every))
    findings.wrote += [
        f"{counted(len(rows), 'product')} and {counted(days[-1] - days[0] + 1, 'day')} of sales, from"
        f" {date_of(days[0])} to {date_of(days[-1])}",
        describe_counts(len(on_shelf), len(blanks)),
    ]


def _settings(request: Request, demand: Demand, findings: Findings) -> Settings:
    days = demand.days
    is_monthly = len(days) >= MIN_WEEKS and 28 <= statistics.median(b - a for a, b in pairwise(days)) <= 31
    if is_monthly and any(len({date_of(day + shift).day for day in days}) == 1 for shift in (0, 1)):
        raise InputError(f"{request.sales[0]}: has monthly totals, too coarse to order by: {DATED_EXPORTS}")
    keys: dict[str, str | float] = {"period": request.period or ("week" if demand.weeks else "day")}
    if demand.weeks and not request.period:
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
    return Settings.model_validate({"format_version": FORMAT_VERSION} | keys)


def _order_every(request: Request, lead_days: float, period_days: int, findings: Findings) -> int:
    """In periods. Unless told, a shop orders weekly, or monthly if its usual lead time is over a month."""
    if request.order_every:
        return math.ceil(request.order_every / period_days)
    periods = (_MONTH if lead_days > _MONTH else 7) // period_days
    findings.assumed.append(
        f"an order every {periods * period_days} days: change that with --order-every DAYS, or in"
        " scenario.toml"
    )
    return periods


def _settings_text(settings: Settings, order_every: int) -> str:
    """A default stays in a comment, so that reports can tell that nobody chose it."""
    chosen = settings.model_dump(exclude_unset=True)
    chosen["order_every"] = tomlkit.item(order_every).comment("periods between your orders")
    defaults = (
        f"# {key} = {getattr(settings, key):g}  # {hint}\n"
        for key, hint in _HINTS.items()
        if key not in chosen
    )
    return (
        tomlkit.dumps(chosen)
        + "\n# The defaults. To change one, take away its first #.\n"
        + "".join(defaults)
    )
