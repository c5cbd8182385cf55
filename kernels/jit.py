"""The two ways that a function here is compiled, and the array types that they take."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from fashionsim.kernels.cache import KernelCache

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Features = NDArray[np.float32]
Record = Any
"""One element of an array made with `record_type`; in a batch, the array."""

F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime (`_nrt`) nothing can allocate, and a slice costs no atomic reference count.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_INLINED = {**_OPTIONS, "forceinline": True}


def stage(function: F) -> F:
    """Compile `function` into the kernels that call it. Called from Python, it is plain Python."""
    return cast(F, register_jitable(**_INLINED)(function))


def compiled_as(function: Callable[..., Any]) -> Callable[[F], F]:
    """Give a Python primitive its compiled form: a function from argument types to an implementation."""
    return cast(Callable[[F], F], overload(function, jit_options=_INLINED, strict=False))


def kernel(function: F, engine: str | None, name: str | None = None) -> F:
    """An entry point that Python calls, serial and without the GIL.

    It is cached on disk against the shared sources and those in `kernels/<engine>/`. With no engine it
    calls code from elsewhere, and is not cached.
    """
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    if engine is not None and not numba.config.DISABLE_JIT:
        dispatcher._cache = KernelCache(f"{engine}.{name or function.__name__}", engine)
    return cast(F, dispatcher)


def record_type(**fields: Any) -> np.dtype[Any]:
    """A struct of scalars whose fields read as attributes, compiled or not."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))
