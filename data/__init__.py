"""The bundled tasks, as the same files a user would write."""

BORROWS = {
    "grocer": "kirana",
    "grocer-year": "kirana",
    "fashion-v0": "fashion",
    "supermarket-unreliable": "supermarket",
    "drugstore-unreliable": "drugstore",
}
"""A folder here has only what differs: its other files are the second's. `fashionsim new` copies them all."""
