"""The thread pool that all batches share, and the lock that lets one caller use a batch at a time."""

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

# -- The threads that all batches share.
#
# The kernels are serial and release the GIL. Numba's `parallel=True` would abort the process after a fork
# (OpenMP) or when two threads call in (workqueue), and RL code does both. An executor's threads sleep between
# calls, and waking them twice a step cost a sixth of the step at 1,024 envs; these stay awake briefly.


MAX_THREADS = 1024

_opening_board = functools.lru_cache(maxsize=64)(work_queues)


class _Hand:
    """One thread of a crew."""

    def __init__(self, board: Ints, row: int) -> None:
        self.queue = board, row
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


class _Crew:
    """The calling thread and its workers. It runs one kernel at a time."""

    def __init__(self, threads: int) -> None:
        self._board = work_queues(threads, threads)
        # Compiled now: a worker that was compiling could be holding Numba's lock when the process forks.
        spin_for_job(self._board, 0)
        spin_until_idle(self._board, 0)
        self._workers = [_Hand(self._board, row) for row in range(1, threads)]

    def run(
        self, kernel: Callable[..., int], envs: int, scratches: Sequence[object], args: tuple[object, ...]
    ) -> int:
        self._board[...] = _opening_board(envs, len(scratches))
        for worker, scratch in zip(self._workers, scratches[1:], strict=True):
            worker.jobs.put((kernel, scratch, args))
        try:
            worst = kernel((self._board, 0), scratches[0], *args)
        finally:
            results = [worker.finish() for worker in self._workers]
        for status in results:
            if isinstance(status, BaseException):
                raise status
            worst = max(worst, status)
        return worst


_idle_crews: defaultdict[int, list[_Crew]] = defaultdict(list)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_crews.clear)  # a child has none of its parent's threads


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_for(kernel: Callable[..., int], envs: int, scratches: Sequence[object], *args: object) -> int:
    """Run `kernel` over all envs, on one thread for each scratch, and return the worst status."""
    if len(scratches) == 1:
        return kernel((_opening_board(envs, 1).copy(), 0), scratches[0], *args)
    idle = _idle_crews[len(scratches)]
    try:
        crew = idle.pop()
    except IndexError:
        crew = _Crew(len(scratches))
    try:
        worst = crew.run(kernel, envs, scratches, args)
    except Exception:
        idle.append(crew)
        raise
    # After an interrupt a worker may still be at work, so that crew is never used again.
    idle.append(crew)
    return worst


# -- Threads take turns at a batch: its kernels release the GIL and check no index, so a race would crash.
#
# A turn is never held while a policy in Python decides, since that may wait on threads that read the batch.


Lock = AbstractContextManager[bool]
Method = TypeVar("Method", bound=Callable[..., object])


class _Locked(Protocol):
    lock: Lock


_holders: weakref.WeakSet[_Locked] = weakref.WeakSet()


def add_lock(holder: _Locked) -> None:
    holder.lock = threading.RLock()
    _holders.add(holder)


def locked(method: Method) -> Method:
    """The method waits for `self.lock`."""

    @functools.wraps(method)
    def waiting(self: _Locked, /, *args: object, **keywords: object) -> object:
        with self.lock:
            return method(self, *args, **keywords)

    return cast(Method, waiting)


def _free_all() -> None:
    """The threads that held turns are not in a forked child, and would never give them up."""
    for holder in list(_holders):
        add_lock(holder)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_all)
