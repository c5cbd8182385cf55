"""What the batch engines have in common: threads, resets, snapshots, forks and rollouts."""

from fashionsim.batch.action import BatchAction
from fashionsim.batch.engine import Batch
from fashionsim.batch.policy import RowPolicy
from fashionsim.batch.seeds import Seeds
from fashionsim.batch.snapshot import Snapshot

__all__ = ["Batch", "BatchAction", "RowPolicy", "Seeds", "Snapshot"]
