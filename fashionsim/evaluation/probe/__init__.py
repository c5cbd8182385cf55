"""Searching a task for degenerate play that wins, before an agent finds it."""
