"""The record of one live run, which any number of watchers can follow."""

import asyncio
import collections
import contextlib
from typing import Any

from pydantic import BaseModel, Field

from fashionsim.server import schemas

BACKLOG_BYTES = 4 * 2**20
ALL_BACKLOGS_BYTES = 32 * 2**20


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


def written_tick(tick: int, step_count: int, action: Any, result: str) -> bytes:
    """As text, one rupee sign would double its size."""
    head = {"tick": tick, "step_count": step_count, "action": action}
    return schemas.with_member(head, "result", result).encode()


class Backlogs:
    """The room that a server's runs share for replaying. The run that ticked longest ago gives way first."""

    def __init__(self) -> None:
        self._held: dict[EventLog, int] = {}
        self._total = 0

    def note(self, ticker: "EventLog") -> None:
        self._total += ticker.backlog_bytes - self._held.pop(ticker, 0)
        self._held[ticker] = ticker.backlog_bytes
        while self._total > ALL_BACKLOGS_BYTES:
            oldest = next(iter(self._held))
            self._total -= self._held.pop(oldest)
            oldest.trim(0)


class EventLog:
    def __init__(self, task_name: str, mode: str, interval_ms: int, backlogs: Backlogs) -> None:
        self.status = LiveStatus(running=True, task_name=task_name, mode=mode, interval_ms=interval_ms)
        self.runner: asyncio.Task[None] | None = None
        self.backlog_bytes = 0
        self._backlog: collections.deque[tuple[int, bytes]] = collections.deque()
        """Each tick that is still kept, after its `step_count`."""
        self._backlogs = backlogs
        self._changed = asyncio.Event()

    @property
    def latest(self) -> bytes | None:
        return self._backlog[-1][1] if self._backlog else None

    def after(self, seen: int) -> tuple[int, bytes] | None:
        """The next tick that is still kept, and its number."""
        behind = min(self.status.tick - seen, len(self._backlog))
        return (self.status.tick - behind + 1, self._backlog[-behind][1]) if behind > 0 else None

    def between(self, seen: int, last: int) -> dict[int, bytes]:
        """The ticks still kept of the steps after `seen`, up to `last`."""
        return {step_count: written for step_count, written in self._backlog if seen < step_count <= last}

    def record(self, step_count: int, action: Any, result: str) -> None:
        self.status.tick += 1
        written = written_tick(self.status.tick, step_count, action, result)
        self._backlog.append((step_count, written))
        self.backlog_bytes += len(written)
        self.trim(BACKLOG_BYTES)
        self._backlogs.note(self)
        self._announce()

    def trim(self, room: int) -> None:
        """The latest tick always stays."""
        while self.backlog_bytes > room and len(self._backlog) > 1:
            self.backlog_bytes -= len(self._backlog.popleft()[1])

    def stop(self) -> None:
        self.status.running = False
        self._announce()

    async def wait(self, seconds: float) -> None:
        """Until the next tick or the stop, but no longer than `seconds`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    def _announce(self) -> None:
        self._changed.set()
        self._changed.clear()
