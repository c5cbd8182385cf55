"""Registers the store engine. It names its modules as strings, so that listing tasks imports none."""

from pathlib import Path

from fashionsim.core.engines import Claim, Engine, register


def _claim(path: Path) -> Claim:
    """Claim any folder weakly, so that the store's loader can say what is missing from it."""
    if not path.is_dir():
        return Claim.NO
    return Claim.SURELY if (path / "store_state.csv").exists() else Claim.PERHAPS


ENGINE = register(
    Engine(
        name="store",
        family="fashionsim.store.tasks",
        bundled={"kirana": "v0", "fashion": "v1", "fashion-v0": "v0", "grocer": "v0", "grocer-year": "v0"},
        claim=_claim,
        takes="a store's folder",
        file_names=("scenario.toml", "store_state.csv", "stock.csv", "market_offers.csv"),
        observation="fashionsim.store.models:StoreObservation",
        board="store.js",
        commentator="fashionsim.store.environment:StoreCommentator",
        action="fashionsim.store.models:StoreAction",
        settings="fashionsim.store.scenario:Settings",
        levers="fashionsim.store.batch:StoreLevers",
    )
)
