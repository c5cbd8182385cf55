"""A varied history, as a folder that loads to the same figures."""

import datetime
import math
from pathlib import Path
from typing import Any

import tomli_w

from fashionsim.errors import InputError
from fashionsim.history.cells import NO_DAY
from fashionsim.history.files import LEFT_OUT, Listing, read_products
from fashionsim.history.folder import TABLES
from fashionsim.history.scenario import Scenario
from fashionsim.saving import copy_file, write_text
from fashionsim.tables import Problems
from fashionsim.tables.folders import SETTINGS_FILE, list_folder, only_file, table_files
from fashionsim.tables.writing import write_table
from fashionsim.transactions import read_folder


def write_history(scenario: Scenario, folder: Path) -> None:
    """Its sales and counts are copied from the shop that it was varied from."""
    home = scenario.varied_from
    if home is None:
        raise InputError("this task is only in memory, and has no files to copy")
    read_folder(home, lambda: _write_from(home, scenario, folder))


def _write_from(home: Path, scenario: Scenario, folder: Path) -> None:
    entries, products, problems = list_folder(home), scenario.products, Problems()
    catalog = read_products(only_file(home, "products", entries, TABLES), problems, [])
    problems.raise_any()
    if tuple(listing.product for listing in catalog.stocked) != products.ids:
        raise InputError(f"{home} has other products than when {scenario.name} was made from it")
    for name in (*table_files("sales", entries), *table_files("stock", entries)):
        copy_file(home / name, folder / Path(name).name)

    terms = zip(products.cost, products.holding_cost, products.lead_time * scenario.period_days, strict=True)
    listings = [
        listing._replace(cost=float(cost), holding_cost=float(holding), lead_time=float(lead))
        for listing, (cost, holding, lead) in zip(catalog.stocked, terms, strict=True)
    ]
    unstocked = (product for product, place in catalog.places.items() if place == LEFT_OUT)
    rows = [*map(_cells, listings), *({"product": product, "stocked": False} for product in unstocked)]
    used = set().union(*rows)
    columns = [name for name in Listing._fields if name in used]
    write_table(folder / "products.csv", columns, ([*map(row.get, columns)] for row in rows), exact=True)

    # Left to itself, the test's length would follow the new lead times.
    keys = scenario.settings.model_dump(exclude_unset=True, exclude_none=True)
    keys["test_from"] = scenario.settings.test_from or scenario.date_of(scenario.test_start)
    write_text(folder / SETTINGS_FILE, tomli_w.dumps(keys))


def _cells(listing: Listing) -> dict[str, Any]:
    """Those that say more than a blank would."""
    cells = {
        name: value
        for name, value in listing._asdict().items()
        if value != Listing._field_defaults.get(name) and not (isinstance(value, float) and math.isnan(value))
    }
    if listing.launched != NO_DAY:
        cells["launched"] = datetime.date.fromordinal(listing.launched)
    return cells
