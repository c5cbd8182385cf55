"""Policies: the calling conventions, lookup by name, policy files and the planner."""
