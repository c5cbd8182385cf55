"""The record of one live run, which any number of watchers can follow."""

import asyncio
import collections
import contextlib
from typing import Any

from pydantic import BaseModel, Field

from fashionsim.server import wire

BACKLOG_BYTES = 4 * 2**20


class LiveStatus(BaseModel):
    running: bool = False
    task_name: str | None = None
    mode: str | None = None
    interval_ms: int | None = None
    tick: int = Field(default=0, description="Steps taken in this run.")
    done: bool = Field(default=False, description="Whether the run reached the end of its episode.")
    error: str | None = Field(default=None, description="Why the run broke off, if it did.")


class Ticker:
    def __init__(self, task_name: str, mode: str, interval_ms: int) -> None:
        self.status = LiveStatus(running=True, task_name=task_name, mode=mode, interval_ms=interval_ms)
        self.runner: asyncio.Task[None] | None = None
        self._backlog: collections.deque[tuple[int, str]] = collections.deque()
        self._backlog_bytes = 0
        self._changed = asyncio.Event()

    @property
    def latest(self) -> str | None:
        return self._backlog[-1][1] if self._backlog else None

    def since(self, tick: int) -> list[tuple[int, str]]:
        return [entry for entry in self._backlog if entry[0] > tick]

    def record(self, step_count: int, action: Any, result: str) -> None:
        self.status.tick += 1
        head = {"tick": self.status.tick, "step_count": step_count, "action": action}
        written = wire.with_member(head, "result", result)
        self._backlog.append((self.status.tick, written))
        self._backlog_bytes += len(written)
        while self._backlog_bytes > BACKLOG_BYTES and len(self._backlog) > 1:
            self._backlog_bytes -= len(self._backlog.popleft()[1])
        self._announce()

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
