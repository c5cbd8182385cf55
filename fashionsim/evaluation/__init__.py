"""Playing policies on the same seeds, and saying how they differ."""
