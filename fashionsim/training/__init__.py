"""Training an engine's network by evolution strategies."""
