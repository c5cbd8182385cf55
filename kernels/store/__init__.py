"""The store's rules. `step.py` reads like them; the other files hold its stages."""
