"""The thread pool that all batches share, and the lock that lets one caller use a batch at a time.

The kernels are serial and release the GIL. Numba's `parallel=True` would abort the process after a fork
(OpenMP) or when two threads call in (workqueue), and RL code does both. An executor's threads sleep between
calls, and waking them twice a step costs a sixth of the step at 1,024 envs, so these stay awake briefly.
"""

import functools
import os
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from queue import Empty, SimpleQueue
from typing import Protocol, TypeVar, cast

from fashionsim.kernels.runtime.drivers import spin_for_job, spin_until_idle, work_queues
from fashionsim.kernels.runtime.jit import Ints

MAX_THREADS = 1024

_fresh_queues = functools.lru_cache(maxsize=64)(work_queues)


class _Worker:
    """One thread of a pool."""

    def __init__(self, queues: Ints, row: int) -> None:
        self.queue = queues, row
        self.jobs: SimpleQueue[tuple[Callable[..., int], object, tuple[object, ...]]] = SimpleQueue()
        self.results: SimpleQueue[int | BaseException] = SimpleQueue()
        threading.Thread(target=self._work, name=f"fashionsim-{row}", daemon=True).start()

    def _work(self) -> None:
        while True:
            self.results.put(self._attempt(*self.jobs.get()))
            spin_for_job(*self.queue)

    def _attempt(
        self, kernel: Callable[..., int], scratch: object, args: tuple[object, ...]
    ) -> int | BaseException:
        try:
            return kernel(self.queue, scratch, *args)
        except BaseException as error:
            return error

    def finish(self) -> int | BaseException:
        """Wait for the job, or take it back if the thread has not woken yet: no envs are left for it."""
        try:
            self.jobs.get_nowait()
        except Empty:
            spin_until_idle(*self.queue)
            return self.results.get()
        return 0


class _Pool:
    """The calling thread and its workers. It runs one kernel at a time."""

    def __init__(self, threads: int) -> None:
        self._queues = work_queues(threads, threads)
        # Compiled now: a worker that was compiling could be holding Numba's lock when the process forks.
        spin_for_job(self._queues, 0)
        spin_until_idle(self._queues, 0)
        self._workers = [_Worker(self._queues, row) for row in range(1, threads)]

    def run(
        self, kernel: Callable[..., int], envs: int, scratches: Sequence[object], args: tuple[object, ...]
    ) -> int:
        self._queues[...] = _fresh_queues(envs, len(scratches))
        for worker, scratch in zip(self._workers, scratches[1:], strict=True):
            worker.jobs.put((kernel, scratch, args))
        try:
            worst = kernel((self._queues, 0), scratches[0], *args)
        finally:
            results = [worker.finish() for worker in self._workers]
        for status in results:
            if isinstance(status, BaseException):
                raise status
            worst = max(worst, status)
        return worst


_idle_pools: defaultdict[int, list[_Pool]] = defaultdict(list)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_pools.clear)  # a child has none of its parent's threads


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_for(kernel: Callable[..., int], envs: int, scratches: Sequence[object], *args: object) -> int:
    """Run `kernel` over all envs, on one thread for each scratch, and return the worst status."""
    if len(scratches) == 1:
        return kernel((_fresh_queues(envs, 1).copy(), 0), scratches[0], *args)
    idle = _idle_pools[len(scratches)]
    try:
        pool = idle.pop()
    except IndexError:
        pool = _Pool(len(scratches))
    try:
        worst = pool.run(kernel, envs, scratches, args)
    except Exception:
        idle.append(pool)
        raise
    # After an interrupt a worker may still be at work, so that pool is never used again.
    idle.append(pool)
    return worst


Lock = AbstractContextManager[bool]
Method = TypeVar("Method", bound=Callable[..., object])


class _Locked(Protocol):
    lock: Lock


_holders: weakref.WeakSet[_Locked] = weakref.WeakSet()


def add_lock(holder: _Locked) -> None:
    holder.lock = threading.RLock()
    _holders.add(holder)


def locked(method: Method) -> Method:
    """Make the method hold `self.lock`. Kernels release the GIL and check no index, so a race would crash.

    The lock is never held while a policy in Python decides, since that may wait on threads that use it.
    """

    @functools.wraps(method)
    def waiting(self: _Locked, /, *args: object, **keywords: object) -> object:
        with self.lock:
            return method(self, *args, **keywords)

    return cast(Method, waiting)


def _replace_locks() -> None:
    """The threads that held locks do not exist in a forked child, and would never release them."""
    for holder in list(_holders):
        add_lock(holder)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_locks)
