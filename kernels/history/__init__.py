"""The kernels of a replayed sales history. Start with `rules.py`, and then `drivers.py`."""

PLAIN_LOOPS = True
