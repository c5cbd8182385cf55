"""The ways that a function here is compiled, and the array types that they take."""

import contextlib
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin, register_jitable
from numpy.typing import DTypeLike, NDArray

from fashionsim.kernels.runtime.cache import keep_on_disk, overloads

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Features = NDArray[np.float32]
Record = Any
"""One element of an array made with `record_type`, or in a batch that array. Its fields are attributes."""

HAS_AVX512 = "+avx512f" in (
    get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
)
"""Its registers hold four times as much as those of AVX2. No result depends on it."""

F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime (`_nrt`) nothing can allocate, and a slice costs no atomic reference count.
_OPTIONS: dict[str, object] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
with contextlib.suppress(ImportError, AttributeError):  # it relies on parts of Numba that are not public
    from fashionsim.kernels.runtime.pipeline import PlainLoops

    _OPTIONS["pipeline_class"] = PlainLoops
_entry_points: dict[object, object] = {}


def stage(function: F) -> F:
    """Compile `function` into the kernels that call it. Called from Python, it is plain Python."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def view(function: F) -> F:
    """A stage that returns records or bare arrays, which Numba allows only if it is inlined as source."""
    return cast(F, register_jitable(inline="always", **_OPTIONS)(function))


def is_compilable(function: object) -> bool:
    """Whether a kernel can call it: a stage, or anything else that Numba has been told of."""
    return not isinstance(function, FunctionType) or id(function) in overloads()


def primitive(
    function: Callable[..., object], typing: Callable[..., Signature | None], *match: object
) -> Callable[[F], F]:
    """Give a Python function its compiled form, as the LLVM code that the decorated function emits.

    `typing` takes the argument types and returns a signature, or None if they do not apply.
    """

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, args: tuple[types.Type, ...], keywords: object) -> Signature | None:
            return typing(*args)

    infer_global(function, types.Function(Template))
    return cast(Callable[[F], F], lower_builtin(function, *(match or [types.VarArg(types.Any)])))


def kernel(function: F, engine: str, name: str | None = None) -> F:
    """An entry point that Python calls, serial and without the GIL. It is kept on disk under these names."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    keep_on_disk(dispatcher, f"{engine}.{name or function.__name__}")
    return cast(F, dispatcher)


def direct(compiled: F) -> F:
    """A kernel without the dispatch on argument types, which takes longer than stepping a few envs.

    Only for a kernel that is always called with the same types.
    """
    if compiled not in _entry_points:
        for version in getattr(compiled, "overloads", {}).values():
            _entry_points[compiled] = version.entry_point
    return cast(F, _entry_points.get(compiled, compiled))


def record_type(**fields: DTypeLike) -> np.dtype[Any]:
    """A struct of scalars whose fields read as attributes, compiled or not."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))
