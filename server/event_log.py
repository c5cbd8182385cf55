"""The event log of a live run, which any number of clients can stream. Each step is one tick."""

import asyncio
import collections
import contextlib
from typing import Any

from pydantic import BaseModel, Field

from fashionsim.server import schemas

BACKLOG_BYTES = 4 * 2**20
"""How much of one run's most recent ticks is kept for clients that connect late or fall behind."""
ALL_BACKLOGS_BYTES = 32 * 2**20
"""The same limit, for all runs together."""


class LiveStatus(BaseModel):
    running: bool = False
    task_name: str | None = None
    mode: str | None = None
    interval_ms: int | None = None
    tick: int = Field(default=0, description="Steps taken in this run.")
    done: bool = Field(default=False, description="Whether the run reached the end of its episode.")
    error: str | None = Field(default=None, description="Why the run broke off, if it did.")


class Tick(BaseModel):
    tick: int = Field(description="Counts from 1 in each run.")
    step_count: int = Field(description="Steps in the episode, those before the run included.")
    action: dict[str, Any] | None
    result: schemas.StepResult | None


def serialize_tick(tick: int, step_count: int, action: schemas.Action, result: str) -> bytes:
    """Serialize a `Tick`. It is kept as bytes, since one rupee sign would double the size of a string."""
    head = {"tick": tick, "step_count": step_count, "action": action}
    return schemas.with_member(head, "result", result).encode()


class BacklogBudget:
    """The memory budget that all event logs share.

    The log that was written to longest ago is trimmed first.
    """

    def __init__(self) -> None:
        self._bytes_by_log: dict[EventLog, int] = {}
        self._total = 0

    def update(self, event_log: "EventLog") -> None:
        self._total += event_log.backlog_bytes - self._bytes_by_log.pop(event_log, 0)
        self._bytes_by_log[event_log] = event_log.backlog_bytes
        while self._total > ALL_BACKLOGS_BYTES:
            oldest = next(iter(self._bytes_by_log))
            self._total -= self._bytes_by_log.pop(oldest)
            oldest.trim(0)


class EventLog:
    """The status and the most recent ticks of one live run."""

    def __init__(self, task_name: str, mode: str, interval_ms: int, backlog_budget: BacklogBudget) -> None:
        self.status = LiveStatus(running=True, task_name=task_name, mode=mode, interval_ms=interval_ms)
        self.runner: asyncio.Task[None] | None = None
        self.backlog_bytes = 0
        self._backlog: collections.deque[tuple[int, bytes]] = collections.deque()
        """The `step_count` and the JSON of each tick that is still kept."""
        self._budget = backlog_budget
        self._changed = asyncio.Event()

    @property
    def latest(self) -> bytes | None:
        return self._backlog[-1][1] if self._backlog else None

    def after(self, seen: int) -> tuple[int, bytes] | None:
        """Return the number and the JSON of the first kept tick after tick number `seen`."""
        behind = min(self.status.tick - seen, len(self._backlog))
        return (self.status.tick - behind + 1, self._backlog[-behind][1]) if behind > 0 else None

    def between(self, seen: int, last: int) -> dict[int, bytes]:
        """Return the kept ticks of the steps after `seen` and up to `last`, by step count."""
        return {
            step_count: serialized for step_count, serialized in self._backlog if seen < step_count <= last
        }

    def record(self, step_count: int, action: schemas.Action, result: str) -> None:
        self.status.tick += 1
        serialized = serialize_tick(self.status.tick, step_count, action, result)
        self._backlog.append((step_count, serialized))
        self.backlog_bytes += len(serialized)
        self.trim(BACKLOG_BYTES)
        self._budget.update(self)
        self._notify()

    def trim(self, max_bytes: int) -> None:
        """Drop the oldest ticks until the rest fit in `max_bytes` bytes. The latest tick always stays."""
        while self.backlog_bytes > max_bytes and len(self._backlog) > 1:
            self.backlog_bytes -= len(self._backlog.popleft()[1])

    def stop(self) -> None:
        self.status.running = False
        self._notify()

    async def wait(self, seconds: float) -> None:
        """Wait for the next tick or for the run to stop, but no longer than `seconds`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed.clear()
