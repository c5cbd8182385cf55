"""What the importer last wrote, so that `update` can tell it from what the user has changed since."""

import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fashionsim.core.errors import InputError
from fashionsim.history import limits
from fashionsim.io.cells import DateOrder
from fashionsim.io.files import read_text
from fashionsim.io.saving import write_text

MANIFEST_FILE = "imported.json"


class Habit(BaseModel):
    """How one kind of export was read."""

    columns: dict[str, str] = {}
    date_order: DateOrder | None = None


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    habits: dict[str, Habit] = {}
    margin: float | None = None
    last_date: datetime.date | None = None
    last_units: dict[str, float] = {}
    last_tickets: list[int] = []
    """Digests of the last date's orders. An export made during a day has only some of them."""
    days: list[int] = []
    """Those that have been imported, as `date.toordinal()`."""
    products: list[str] = []
    assumed_costs: dict[str, float] = {}
    assumed_prices: dict[str, float] = {}
    counts: dict[str, float] = {}
    """The units of the rows of `stock.csv` that came from the latest exports, by `Count.key`."""

    def write(self, folder: Path) -> None:
        write_text(folder / MANIFEST_FILE, self.model_dump_json() + "\n")


def read_manifest(folder: Path) -> Manifest:
    """A folder made by hand has none."""
    path = folder / MANIFEST_FILE
    try:
        return (
            Manifest.model_validate_json(read_text(path, limits.MAX_FILE_BYTES))
            if path.exists()
            else Manifest()
        )
    except ValidationError:
        raise InputError(f"{path}: is damaged, or from a later release: delete it, and try again") from None
