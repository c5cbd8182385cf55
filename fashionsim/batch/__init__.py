"""What the batch engines have in common: threads, resets, snapshots, forks and rollouts."""
