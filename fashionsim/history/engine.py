"""The history's registration, and which files make a shop's folder. It is cheap to import."""

import hashlib
import os
from collections.abc import Hashable
from pathlib import Path

from fashionsim.core.engines import Claim, Engine, register
from fashionsim.core.errors import InputError
from fashionsim.io.files import MB, list_folder, table_files

# -- Which files make a shop's folder. Cheap to import, and reads no table.


TABLES = ("sales", "products", "stock")
_DIGESTED_BYTES = 1 * MB


def is_history(folder: str | os.PathLike[str]) -> bool:
    try:
        entries = list_folder(Path(folder))
    except (InputError, ValueError):
        return False
    return bool(table_files("sales", entries)) and not table_files("store_state", entries)


def table_paths(folder: Path, entries: dict[str, str]) -> list[Path]:
    return [folder / name for stem in TABLES for name in table_files(stem, entries)]


def file_stamp(path: Path) -> Hashable:
    """A small file goes by its content, since it can be rewritten within one tick of the clock."""
    try:
        status = path.stat()
        if status.st_size <= _DIGESTED_BYTES and path.is_file():
            return path.name, hashlib.sha256(path.read_bytes()).digest()
    except OSError:
        return path.name, None
    return path.name, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


# -- The history's registration.


def _claim(path: Path) -> Claim:
    return Claim.SURELY if path.is_dir() and is_history(path) else Claim.NO


ENGINE = register(
    Engine(
        name="history",
        family="fashionsim.history.tasks",
        bundled=dict.fromkeys(
            ("supermarket", "drugstore", "supermarket-unreliable", "drugstore-unreliable"), "v0"
        ),
        claim=_claim,
        takes="a shop's folder with its sales",
        file_names=("scenario.toml", "sales.csv", "products.csv", "stock.csv"),
        observation="fashionsim.history.models:HistoryObservation",
        board="history.js",
        commentator="fashionsim.history.environment:HistoryCommentator",
        action="fashionsim.history.models:HistoryAction",
        settings="fashionsim.history.scenario:Settings",
        levers="fashionsim.history.batch:HistoryLevers",
    )
)
