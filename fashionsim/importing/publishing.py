"""Putting finished files in a shop's folder: all or none, and only if the shop can then be read."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fashionsim.core.errors import InputError
from fashionsim.history.engine import table_paths
from fashionsim.history.loader import load_unsaved
from fashionsim.history.scenario import Scenario
from fashionsim.importing.counts import archive_counts, is_over_limits
from fashionsim.importing.ledger import Ledger, open_ledger
from fashionsim.importing.manifest import MANIFEST_FILE, read_manifest
from fashionsim.importing.request import Findings
from fashionsim.io.files import SETTINGS_FILE, list_folder, table_files
from fashionsim.io.saving import copy_file
from fashionsim.io.transactions import changing, requiring_readable


@contextmanager
def changing_shop(folder: Path, findings: Findings, *, new: bool = False) -> Iterator[Path]:
    """`changing`, for every command that writes to a shop. The result is loaded first, so every limit holds.

    The memo comes last, since `update` takes whatever it lists and the tables lack as removed by the user.
    """
    with changing(folder, new=new, last=MANIFEST_FILE) as drafts:
        yield drafts
        entries = _entries_after(folder, drafts)
        for name in table_files("stock", entries):
            if is_over_limits(Path(name)):
                without_stock = {key: path for key, path in entries.items() if path != name}
                shop = _load(folder, without_stock)
                opening = shop.date_of(shop.test_start)
                findings.wrote += archive_counts(Path(name), drafts, entries.keys(), opening)
        _load(folder, _entries_after(folder, drafts))


@contextmanager
def scratch_ledger() -> Iterator[Ledger]:
    with tempfile.TemporaryDirectory(prefix="fashionsim-") as scratch, open_ledger(Path(scratch)) as ledger:
        yield ledger


def _entries_after(folder: Path, drafts: Path) -> dict[str, str]:
    """As `list_folder` would give once the drafts are in place, with the path that each file has now."""
    return {key: str(home / name) for home in (folder, drafts) for key, name in list_folder(home).items()}


def _load(folder: Path, entries: dict[str, str]) -> Scenario:
    """From copies of the files, brought together in one place."""
    paths = table_paths(Path(), entries)
    paths += [Path(entries[name]) for name in (SETTINGS_FILE, MANIFEST_FILE) if name in entries]
    with tempfile.TemporaryDirectory(prefix="fashionsim-") as scratch:
        preview = Path(scratch)
        try:
            for path in paths:
                copy_file(path, preview / path.name)
        except OSError as error:
            if not Path(str(error.filename)).is_relative_to(preview):
                raise
            raise InputError(
                f"{preview.parent}: cannot hold the import's working files: {error.strerror}"
            ) from None
        with requiring_readable(folder, preview):
            read_manifest(preview)
            return load_unsaved(preview)
