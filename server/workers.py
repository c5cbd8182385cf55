"""Keeping slow work off the event loop, without making quick work pay for a thread."""

import asyncio
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

QUICK_SECONDS = 0.003
"""Of CPU time: a wait for the GIL or for a busy core says nothing about the work."""
BLOCKED_SECONDS = 0.1
"""Work that takes this long by the clock is waiting for something, however little it computes."""
THREADS_PER_LANE = 2


class Workers:
    """Each lane has its own threads, so a queue behind a compiler or a slow policy blocks no other."""

    def __init__(self) -> None:
        self._lanes: dict[Hashable, ThreadPoolExecutor] = {}
        self._quick: dict[Hashable, bool] = {}

    async def in_thread(self, lane: Hashable, work: Callable[[], T]) -> T:
        if lane not in self._lanes:
            self._lanes[lane] = ThreadPoolExecutor(THREADS_PER_LANE, thread_name_prefix="fashionsim")
        return await asyncio.get_running_loop().run_in_executor(self._lanes[lane], work)

    async def inline_if_quick(self, lane: Hashable, kind: str, work: Callable[[], T]) -> T:
        """No thread if the lane's last work of this kind was quick; always one for its first, to compile."""

        def timed() -> T:
            started, cpu_before = time.perf_counter(), time.thread_time()
            outcome = work()
            elapsed, cpu = time.perf_counter() - started, time.thread_time() - cpu_before
            self._quick[lane, kind] = cpu < QUICK_SECONDS and elapsed < BLOCKED_SECONDS
            return outcome

        return timed() if self._quick.get((lane, kind)) else await self.in_thread(lane, timed)

    def close(self) -> None:
        while self._lanes:
            self._lanes.popitem()[1].shutdown(wait=False, cancel_futures=True)
