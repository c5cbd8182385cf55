"""`imported.json`: what the importer read and wrote, so that `update` can tell it from the user's edits."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, model_validator

from fashionsim.core.errors import InputError
from fashionsim.history import limits
from fashionsim.importing.exports import Export
from fashionsim.importing.request import Request
from fashionsim.io.cells import DateOrder
from fashionsim.io.files import read_text
from fashionsim.io.saving import write_text

MANIFEST_FILE = "imported.json"
_MAX_BYTES = 4 * limits.MAX_FILE_BYTES
_REPEATABLE_ROLES = ("status", "type", "ignore")
_ALIKE = 0.7
"""Exports are of one kind if they share so much of the longer one's headings."""


class Remembered(BaseModel):
    """The flags with which one kind of export was read. They are those of `Request`."""

    columns: list[tuple[str, str]] = []
    date_order: DateOrder | None = None
    decimal_mark: Literal[".", ","] | None = None
    tax_included: bool | None = None
    keep: list[str] = []
    skip: list[str] = []
    unit_sizes: dict[str, float] = {}
    headings: list[str] = []
    """Its `Export.heading_digests`."""
    is_sales: bool = False


class Manifest(BaseModel):
    """Days are `date.toordinal()`, and the keys of the mappings are products unless they say otherwise."""

    format_version: Literal[2] = 2
    exports: dict[str, Remembered] = {}
    """By `Export.signature`."""
    encoding: str | None = None
    margin: float | None = None
    tax_share: float = 0
    """The share of the shop's listed prices that is tax."""
    last_date: datetime.date | None = None
    last_units: dict[str, float] = {}
    last_tickets: list[int] = []
    """Digests of the last date's orders. An export made during a day has only some of them."""
    first_day: int | None = None
    weeks: list[int] = []
    """The days whose rows are the totals of seven days."""
    labels: dict[str, list[tuple[str, str, str, str]]] = {}
    """Every product that has been imported, with each `Label.identity` that it has had, newest first."""
    written: dict[str, dict[str, int | float | str]] = {}
    """By column of `products.csv`, the cells as they were imported."""
    listed_prices: dict[str, float] = {}
    """The prices in the latest product files."""
    kits: dict[str, dict[str, float]] = {}
    """By SKU, each kit's parts with their quantities."""
    archived: list[str] = []
    out_of_stock: dict[str, list[tuple[int, int]]] = {}
    """The first and last days of each run that has been marked in `sales.csv`."""
    counts: dict[str, float] = {}
    """The units in `stock.csv` that came from the latest exports, by `Count.key`."""
    incoming: dict[str, list[tuple[int, float]]] = {}
    """The due days and units of the incoming stock in the latest exports. A day is 0 where none is given."""
    listed: dict[str, float] = {}
    """How many of the units that `stock.csv` has on order those exports list."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, keys: Any) -> Any:
        """Format 1 recorded only the costs and prices that were assumed, so others count as the user's."""
        if not isinstance(keys, dict) or keys.get("format_version", 2) != 1:
            return keys
        try:
            return keys | {
                "format_version": 2,
                "exports": {
                    signature: each | {"columns": list(each.get("columns", {}).items())}
                    for signature, each in keys.get("habits", {}).items()
                },
                "first_day": min(keys.get("days", []), default=None),
                "labels": {product: [] for product in keys.get("products", [])},
                "written": {"cost": keys.get("assumed_costs", {}), "price": keys.get("assumed_prices", {})},
            }
        except (AttributeError, TypeError) as error:
            raise ValueError(error) from None

    def write(self, folder: Path) -> None:
        write_text(folder / MANIFEST_FILE, self.model_dump_json() + "\n")


def read_manifest(folder: Path) -> Manifest:
    """An empty one for a folder that was made by hand."""
    path = folder / MANIFEST_FILE
    if not path.exists():
        return Manifest()
    try:
        return Manifest.model_validate_json(read_text(path, _MAX_BYTES))
    except ValidationError:
        raise InputError(f"{path}: is damaged, or from a later release: delete it, and try again") from None


def recall(
    export: Export, request: Request, remembered: dict[str, Remembered], *, is_sales: bool
) -> Remembered:
    """Add the request's flags to those remembered for these headings, and apply them to the export."""
    flags = remembered[export.signature] = flags_for(export, remembered, is_sales=is_sales) or Remembered()
    flags.headings, flags.is_sales = export.heading_digests, is_sales
    roles = {role for role, _ in export.given if role not in _REPEATABLE_ROLES}
    places = {at for _, at in export.chosen()}
    earlier = [
        (role, name)
        for role, name in flags.columns
        if role not in roles and export.place_of(name) not in places
    ]
    export.given = flags.columns = earlier + export.given
    export.decimal_mark = flags.decimal_mark = request.decimal_mark or flags.decimal_mark
    flags.tax_included = flags.tax_included if request.tax_included is None else request.tax_included
    flags.keep = [*dict.fromkeys([*(each for each in flags.keep if each not in request.skip), *request.keep])]
    flags.skip = [*dict.fromkeys([*(each for each in flags.skip if each not in request.keep), *request.skip])]
    flags.unit_sizes |= request.unit_sizes
    return flags


def flags_for(export: Export, remembered: Mapping[str, Remembered], *, is_sales: bool) -> Remembered | None:
    """The flags of this kind of export, if it has been read before.

    A till's new release may add, drop or move a column. The flags still hold then, except those by number.
    """
    if export.signature in remembered:
        return remembered[export.signature]
    ours = set(export.heading_digests)

    def likeness(flags: Remembered) -> float:
        return len(ours.intersection(flags.headings)) / max(len(ours), len(flags.headings), 1)

    newest_first = [each for each in remembered.values() if each.is_sales == is_sales][::-1]
    nearest = max(newest_first, key=likeness, default=Remembered())
    if likeness(nearest) < _ALIKE:
        return None
    columns = [
        (role, name)
        for role, name in nearest.columns
        if not name.isdecimal() and export.place_of(name) is not None
    ]
    return nearest.model_copy(update={"columns": columns}, deep=True)
