"""The history's registration."""

from pathlib import Path

from fashionsim.engines import Claim, Engine, register
from fashionsim.history.folder import is_history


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
        commentator="fashionsim.history.commentary:HistoryCommentator",
        action="fashionsim.history.models:HistoryAction",
        settings="fashionsim.history.settings:Settings",
        levers="fashionsim.history.levers:HistoryLevers",
    )
)
