"""Registers the history engine, and says which files make a shop's folder. It is cheap to import."""

import os
from pathlib import Path

from fashionsim.core.engines import Claim, Engine, register
from fashionsim.core.errors import InputError
from fashionsim.io.files import list_folder, table_files

TABLES = ("sales", "products", "stock", "plans", "forecasts")


def is_history(folder: str | os.PathLike[str]) -> bool:
    try:
        entries = list_folder(Path(folder))
    except (InputError, ValueError):
        return False
    return bool(table_files("sales", entries)) and not table_files("store_state", entries)


def table_paths(folder: Path, entries: dict[str, str]) -> list[Path]:
    return [folder / name for stem in TABLES for name in table_files(stem, entries)]


def _claim(path: Path) -> Claim:
    return Claim.SURELY if path.is_dir() and is_history(path) else Claim.NO


ENGINE = register(
    Engine(
        name="history",
        family="fashionsim.history.tasks",
        bundled=dict.fromkeys(
            (
                "supermarket",
                "drugstore",
                "supermarket-unreliable",
                "drugstore-unreliable",
                "apparel",
                "zipkin",
            ),
            "v0",
        ),
        claim=_claim,
        takes="a shop's folder with its sales",
        file_names=("scenario.toml", "sales.csv", "products.csv", "stock.csv", "plans.csv", "forecasts.csv"),
        observation="fashionsim.history.models:HistoryObservation",
        board="history.js",
        commentator="fashionsim.history.environment:HistoryCommentator",
        action="fashionsim.history.models:HistoryAction",
        settings="fashionsim.history.scenario:Settings",
        levers="fashionsim.history.batch:HistoryLevers",
    )
)
