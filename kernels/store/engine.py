"""The store's stages, put together for the shared loops."""

from fashionsim.kernels.episodes import Rules, build_drivers
from fashionsim.kernels.jit import Features, stage
from fashionsim.kernels.store.arrays import Inbox, State
from fashionsim.kernels.store.inbox import accept, clear, has_room
from fashionsim.kernels.store.observation import observe, split, tally
from fashionsim.kernels.store.step import advance, begin


@stage
def fetch_ahead(store: State, inbox: Inbox, row: Features) -> None:
    pass


RULES = Rules("store", begin, clear, accept, advance, observe, split, tally, has_room, fetch_ahead)
DRIVERS = build_drivers(RULES)
