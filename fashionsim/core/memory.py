"""Refusing work that would not fit in memory, before any of it is allocated."""

import contextlib
import functools
import os
from pathlib import Path

from fashionsim.core.errors import InputError


@functools.cache
def memory_limit() -> float:
    """The machine's memory in bytes, or its container's if that is less; infinite if neither is known."""
    limit = float("inf")
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with contextlib.suppress(ValueError, OSError):
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return limit


def require_memory(size: float, what: str) -> None:
    if size > memory_limit():
        raise InputError(
            f"{what} would need {size / 2**30:,.1f} GiB of memory, "
            f"and this machine has {memory_limit() / 2**30:,.1f} GiB"
        )
