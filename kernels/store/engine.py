"""The store's stages, put together for the shared loops."""

from fashionsim.kernels.episodes import Rules, build_drivers
from fashionsim.kernels.store.inbox import accept, clear, has_room
from fashionsim.kernels.store.observation import observe, split, tally
from fashionsim.kernels.store.step import advance, begin

RULES = Rules("store", begin, clear, accept, advance, observe, split, tally, has_room)
DRIVERS = build_drivers(RULES)
