"""Threads take turns at a batch: its kernels release the GIL and check no index, so a race would crash.

A turn is never held while a policy in Python decides, since that may wait on threads that read the batch.
"""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar, cast

Lock = AbstractContextManager[bool]
Method = TypeVar("Method", bound=Callable[..., object])


class _Locked(Protocol):
    lock: Lock


_holders: weakref.WeakSet[_Locked] = weakref.WeakSet()


def give_turn(holder: _Locked) -> None:
    holder.lock = threading.RLock()
    _holders.add(holder)


def in_turn(method: Method) -> Method:
    """The method waits for `self.lock`."""

    @functools.wraps(method)
    def waiting(self: _Locked, /, *args: object, **keywords: object) -> object:
        with self.lock:
            return method(self, *args, **keywords)

    return cast(Method, waiting)


def _free_all() -> None:
    """The threads that held turns are not in a forked child, and would never give them up."""
    for holder in list(_holders):
        give_turn(holder)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_all)
