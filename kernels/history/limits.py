"""The limit on an action. This module loads no Numba, since the typed models share it."""

MAX_ORDER = 1e9
