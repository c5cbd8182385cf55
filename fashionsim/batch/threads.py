"""One thread pool for all batches.

The kernels are serial and release the GIL. Numba's `parallel=True` would abort the process after a fork
(OpenMP) or when two threads call in (workqueue), and RL code does both.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fashionsim.kernels.episodes import work_queue

MAX_THREADS = 1024
_MAX_GRAIN = 64


def _new_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="fashionsim")  # started as needed


def _forget_parents_threads() -> None:
    global _pool
    _pool = _new_pool()


_pool = _new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_threads)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(kernel: Callable[..., int], envs: int, scratches: Sequence[Any], *args: Any) -> int:
    """Run `kernel` over all envs, on one thread for each scratch, and return the worst verdict."""
    if len(scratches) == 1:
        return kernel(work_queue(envs, envs), scratches[0], *args)
    queue = work_queue(envs, max(1, min(_MAX_GRAIN, envs // (8 * len(scratches)))))
    helpers = [_pool.submit(kernel, queue, scratch, *args) for scratch in scratches[1:]]
    try:
        worst = kernel(queue, scratches[0], *args)
    finally:
        # A helper that has not woken yet would find the queue empty.
        verdicts = [helper.result() for helper in helpers if not helper.cancel()]
    return max([worst, *verdicts])
