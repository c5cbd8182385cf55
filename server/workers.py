"""Keeping slow work off the event loop, without making quick work pay for a thread."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

QUICK_SECONDS = 0.003
"""Work below this CPU time may run on the event loop. Wall time would count waits for the GIL or a core."""
BLOCKED_SECONDS = 0.1
"""Work that takes this long by the clock is waiting for something, however little it computes."""
COOLDOWN_FACTOR = 10
"""After slow work, that kind of work runs in threads for this many times as long.

Otherwise slow and quick work could alternate, and the slow would block the loop each time.
"""
MAX_COOLDOWN_SECONDS = 1.0
THREADS_PER_POOL = 2
LARGE_BYTES = 2**16
MAX_HOLD_SECONDS = 1.0
"""The longest that a large request holds up the next one, as when it waits for the compiler."""


class Workers:
    """A thread pool for each key, so that a queue behind the compiler or a slow policy blocks no other."""

    def __init__(self) -> None:
        self._pools: dict[Hashable, ThreadPoolExecutor] = {}
        self._quick: dict[Hashable, bool] = {}
        self._cooldown_until: dict[Hashable, float] = {}
        self._large_request_lock = asyncio.Lock()
        self._yield_until = -math.inf
        self.base_task_of: Callable[[str], str] = lambda name: name
        """Maps a task to the one whose thread pools it shares, since a task has any number of variations."""

    def _resolve(self, pool_key: Hashable) -> Hashable:
        """Resolve a pool's key, which is a task's name or a tuple that starts with one."""
        if isinstance(pool_key, tuple):
            return self._resolve(pool_key[0]), *pool_key[1:]
        return self.base_task_of(pool_key) if isinstance(pool_key, str) else pool_key

    async def in_thread(self, pool_key: Hashable, work: Callable[[], T]) -> T:
        pool_key = self._resolve(pool_key)
        if pool_key not in self._pools:
            self._pools[pool_key] = ThreadPoolExecutor(THREADS_PER_POOL, thread_name_prefix="fashionsim")
        return await asyncio.get_running_loop().run_in_executor(self._pools[pool_key], work)

    async def inline_if_quick(self, pool_key: Hashable, kind: str, work: Callable[[], T]) -> T:
        """Run on the event loop if this kind of work has been quick, and else in a thread.

        The first run is always in a thread, since it may compile.
        """
        key = self._resolve(pool_key), kind

        def timed() -> T:
            started, cpu_before, finished = time.perf_counter(), time.thread_time(), False
            try:
                outcome, finished = work(), True
                return outcome
            finally:
                now, cpu = time.perf_counter(), time.thread_time() - cpu_before
                if cpu >= QUICK_SECONDS or now - started >= BLOCKED_SECONDS:
                    self._quick[key] = False
                    until = now + min(COOLDOWN_FACTOR * cpu, MAX_COOLDOWN_SECONDS)
                    self._cooldown_until[key] = max(until, self._cooldown_until.get(key, until))
                elif finished and now > self._cooldown_until.get(
                    key, -math.inf
                ):  # A refusal compiles nothing.
                    self._quick[key] = True

        return timed() if self._quick.get(key) else await self.in_thread(pool_key, timed)

    async def throttle_large(self, size: int, answer: Callable[[], Awaitable[T]]) -> T:
        """Answer large requests one at a time, since each takes many times its size in memory once parsed."""
        if size < LARGE_BYTES:
            return await answer()
        async with self._large_request_lock:
            await self._yield_to_small()
            started, request = time.perf_counter(), asyncio.ensure_future(answer())
            await asyncio.wait([request], timeout=MAX_HOLD_SECONDS)
            now = time.perf_counter()
            self._yield_until = now + (now - started)
        return await request

    async def _yield_to_small(self) -> None:
        """Let small requests that piled up behind the last large one through, for as long as it took."""
        while (before := time.perf_counter()) < self._yield_until:
            await asyncio.sleep(QUICK_SECONDS)
            if time.perf_counter() - before < 2 * QUICK_SECONDS:  # The loop is on time again.
                return

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].shutdown(wait=False, cancel_futures=True)
