"""The retailer's compiled rules and policies. Start with `rules.py`, which calls the other files' stages."""
