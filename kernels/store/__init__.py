"""The store's compiled rules and policies. Start with `rules.py`, which calls the other files' stages."""

PLAIN_LOOPS = True
