"""Writing down what the demand model makes of products' silences, so that a backtest knows it too.

A product that has ended, or is archived, gets an `ends` that is marked as assumed. Days on which one was out
of stock get rows in `sales.csv` with `in_stock` false. `update` judges anew, and withdraws only the
importer's marks.
"""

import datetime
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashionsim.core.errors import Problems
from fashionsim.core.wording import counted
from fashionsim.forecasting.data import NEVER, Flags, Ints
from fashionsim.forecasting.factors import judge_silence
from fashionsim.history.scenario import Scenario
from fashionsim.history.tables import PRODUCT_COLUMNS, SALES_COLUMNS, label_cell
from fashionsim.importing.manifest import Manifest
from fashionsim.importing.publishing import draft_table, open_table
from fashionsim.importing.request import Findings, some_products
from fashionsim.io.table_writing import Cells, amend_table


def mark_silences(folder: Path, manifest: Manifest, findings: Findings, shop: Scenario, drafts: Path) -> bool:
    """Amend the drafts of `shop`, and write the manifest. Returns whether `sales.csv` has changed."""
    data, ids = shop.shop_data(), shop.products.ids
    first, step = data.first_date.toordinal(), data.period_days
    marked = np.zeros(data.sales.shape, np.bool_)
    for at, product in enumerate(ids):
        for start, end in manifest.out_of_stock.get(product, ()):
            marked[max(start - first, 0) // step : max((end - first) // step + 1, 0), at] = True
    sold = data.sales > 0
    last_sale = np.where(sold.any(axis=0), data.periods - 1 - sold[::-1].argmax(axis=0), data.periods - 1)
    written = manifest.written.setdefault("ends", {})
    is_open = np.array([(int(written.get(product, 0)) - first) // step for product in ids]) == data.ends
    is_open = (is_open & data.ends_assumed) | (data.ends == NEVER) & np.array(
        [product not in written for product in ids]
    )
    is_archived = is_open & np.isin(ids, manifest.archived)
    ends = np.where(is_archived, last_sale, np.where(is_open, NEVER, data.ends))
    in_stock = None if data.in_stock is None else data.in_stock | marked
    silence = judge_silence(
        replace(data, ends=ends, ends_assumed=data.ends_assumed & ~is_open, in_stock=in_stock)
    )
    ends = np.where(is_open & ~is_archived & (silence.ended_on >= 0), silence.ended_on, ends)
    ends = np.where(is_open & (ends < data.launched), NEVER, ends)
    changed = {
        ids[at]: None if ends[at] == NEVER else first + int(ends[at] + 1) * step - 1
        for at in np.flatnonzero(ends != data.ends)
    }
    _write_ends(draft_table(folder, drafts, "products"), drafts, changed, manifest, findings)
    out = silence.out_of_stock & ~sold & (True if in_stock is None else in_stock)
    has_changed = bool((out != marked).any())
    if has_changed:
        _write_marks(
            draft_table(folder, drafts, "sales"), drafts, shop, out & ~marked, marked & ~out, findings
        )
        runs = {
            ids[at]: [*_runs(np.flatnonzero(out[:, at]), first, step)]
            for at in np.flatnonzero(out.any(axis=0))
        }
        manifest.out_of_stock = runs
    manifest.write(drafts)
    return has_changed


def _write_ends(
    path: Path, drafts: Path, ends: dict[str, int | None], manifest: Manifest, findings: Findings
) -> None:
    if not ends:
        return
    table, changes = open_table(path, PRODUCT_COLUMNS, Problems()), dict[int, Cells | None]()
    for row in table.rows():
        if (product := label_cell(row, "product")) not in ends:
            continue
        if day := ends[product]:
            changes[row.line] = {"ends": datetime.date.fromordinal(day), "ends_assumed": True}
            manifest.written["ends"][product] = day
        else:
            changes[row.line] = {"ends": None, "ends_assumed": None}
            del manifest.written["ends"][product]
    amend_table(table, drafts / path.name, changes, (), ())
    if ended := [product for product, day in ends.items() if day]:
        findings.assumed.append(
            f"{some_products(ended)} ended at their last sale, being archived or long silent, and are not"
            " ordered again: clear ends in products.csv for any that is still on sale"
        )
    findings.wrote.append(f"the assumed ends of {counted(len(ends), 'product')} in products.csv")


def _write_marks(
    path: Path, drafts: Path, shop: Scenario, added: Flags, withdrawn: Flags, findings: Findings
) -> None:
    table, ids, deleted = (
        open_table(path, SALES_COLUMNS, Problems()),
        shop.products.ids,
        dict[int, Cells | None](),
    )
    stale = {(shop.date_of(int(period)), ids[at]) for period, at in np.argwhere(withdrawn)}
    for rows in table if stale else ():
        for row in (rows.row(at) for at, units in enumerate(rows.column("units")) if not units.strip()):
            if (row.date("date"), label_cell(row, "product")) in stale:
                deleted[row.line] = None
    marks = ((shop.date_of(int(period)), ids[at], False) for period, at in np.argwhere(added))
    amend_table(table, drafts / path.name, deleted, ("date", "product", "in_stock"), marks)
    if added.any():
        findings.assumed.append(
            f"{some_products([ids[at] for at in np.flatnonzero(added.any(axis=0))])} sold nothing while out"
            " of stock, to judge by their other sizes or a count of 0: delete their rows with in_stock false"
            " in sales.csv if not"
        )
    findings.wrote.append(f"{counted(int(added.sum()), 'new mark')} of a stock-out in sales.csv")


def _runs(periods: Ints, first: int, step: int) -> Iterator[tuple[int, int]]:
    for run in np.split(periods, np.flatnonzero(np.diff(periods) > 1) + 1):
        yield first + int(run[0]) * step, first + int(run[-1]) * step
