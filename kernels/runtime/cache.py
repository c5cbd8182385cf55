"""A disk cache for compiled kernels, ours and anyone's, keyed on their `fingerprint`.

Numba's own cache looks at one file's date, and so runs stale code after an edit to a callee or a constant.
This one takes its place through parts of Numba that are not public. Where those have changed, or nothing is
writable, kernels are compiled in each process.
"""

import contextlib
import dis
import functools
import hashlib
import itertools
import os
import pickle
import secrets
import sys
import uuid
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core.typing import templates

_KERNELS = Path(__file__).parents[1]
_RUNTIME = Path(__file__).parent
_LIBRARIES = {"builtins", "cmath", "math", "numba", "numpy", "_operator", "operator", "random"}
_first_seen: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


class Opaque(Exception):
    """The function reads something whose changes could go unnoticed, so it must not be cached."""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def fingerprint(function: Any) -> str:
    """A digest of all that compiling bakes in: the function's code, its callees', and the values they read.

    Raises `Opaque` if it cannot be sure of that.
    """
    return digest(_runtime_sources(), _Walk().value(function, frozenset()))


def overloads() -> dict[int, list[Any]]:
    """By a function's `id`, Numba's type for each compiled form that has been registered for it."""
    found: dict[int, list[Any]] = {}
    for function, kind in templates.builtin_registry.globals:
        found.setdefault(id(function), []).append(kind)
    return found


class _Walk:
    def __init__(self) -> None:
        self._overloads = overloads()
        self._done: dict[Any, str] = {}

    def value(self, value: Any, names: frozenset[str]) -> object:
        """`names` are those that the code which reads it mentions: of a module, only they matter."""
        if value is None or isinstance(value, bool | int | float | complex | str | bytes | np.dtype):
            return type(value).__name__, repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return repr(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [self.value(each, names) for each in value]
        if isinstance(value, ModuleType):
            return self._module(value, names)
        if hasattr(value, "py_func"):
            options = (
                sorted(value.targetoptions.items()),
                value.locals,
                value._can_compile or value.signatures,
            )
            return repr(options), self.value(value.py_func, names)
        if _from_a_library(value):
            return value.__module__, value.__name__
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type) and issubclass(value, tuple):
            return (
                value.__module__,
                value.__qualname__,
                vars(value).get("_fields"),
                value.__new__.__defaults__,
            )
        raise Opaque

    def _module(self, module: ModuleType, names: frozenset[str]) -> object:
        if module.__name__.partition(".")[0] in _LIBRARIES:
            return module.__name__
        held = vars(module)
        return [(name, self.value(held[name], names - {name})) for name in sorted(names & held.keys())]

    def _function(self, function: FunctionType) -> str:
        if function not in self._done:
            self._done[function] = function.__qualname__  # what a recursive call sees
            self._done[function] = found = digest(*self._parts(function))
            # A callee that was compiled before a global changed still holds the old value.
            if _first_seen.setdefault(function, found) != found:
                raise Opaque
        return self._done[function]

    def _parts(self, function: FunctionType) -> Iterator[object]:
        code = function.__code__
        names = frozenset(name for each in _blocks(code) for name in each.co_names)
        yield function.__qualname__, _source(code.co_filename)
        yield [self.value(cell.cell_contents, names) for cell in function.__closure__ or ()]
        # The runtime's primitives are compiled from other code than their Python form.
        if Path(code.co_filename).parent == _RUNTIME:
            return
        if not all(map(_compiles_as_written, self._overloads.get(id(function), ()))):
            raise Opaque
        for block in _blocks(code):
            constants = [each for each in block.co_consts if not isinstance(each, CodeType)]
            yield block.co_code, block.co_names, block.co_varnames, constants
        yield self.value(function.__defaults__, names)
        for name in sorted(_globals_read(code) & function.__globals__.keys()):
            yield name, self.value(function.__globals__[name], names)


def _globals_read(code: CodeType) -> set[str]:
    """`co_names` will not do, since an attribute may share its name with a global."""
    steps = (step for block in _blocks(code) for step in dis.get_instructions(block))
    return {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}


def _compiles_as_written(kind: Any) -> bool:
    """This holds for `register_jitable`, whose overload is Numba's own. Any other may compile anything."""
    forms = getattr(kind, "templates", [None])
    return all(_from_a_library(getattr(form, "_overload_func", None)) for form in forms)


def _from_a_library(value: Any) -> bool:
    home = getattr(value, "__module__", None) or ""
    return home.partition(".")[0] in _LIBRARIES and isinstance(getattr(value, "__name__", None), str)


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


@functools.cache
def _source(file: str) -> str:
    """The whole file counts, since an extension of Numba beside a function may change how it compiles."""
    with contextlib.suppress(OSError):
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    return ""


@functools.cache
def _runtime_sources() -> str:
    files = [*sorted(_RUNTIME.glob("*.py")), _RUNTIME.with_name("luck.py")]
    return digest(*(_source(str(file)) for file in files))


def keep_on_disk(dispatcher: Any, name: str) -> None:
    with contextlib.suppress(Exception):
        _number_functions_apart()
        if hasattr(dispatcher._cache, "load_overload"):
            dispatcher._cache = KernelCache(dispatcher.py_func, name)


class KernelCache:
    """Stands in for `numba.core.caching.Cache`. It has no index, so processes cannot race."""

    def __init__(self, function: Any, name: str) -> None:
        self._function, self._name = function, name
        self.cache_path = str(_folders()[0])

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in _folders():
            # A missing or torn entry, or another Numba.
            with contextlib.suppress(Exception):
                from numba.core.compiler import CompileResult
                from numba.core.runtime import rtsys

                # Numba would refresh the whole context, and spend half a second on imports.
                rtsys.initialize(context)
                saved = (folder / self._file_name(signature, context.codegen())).read_bytes()
                return CompileResult._rebuild(context, *pickle.loads(saved))
        with contextlib.suppress(Opaque, AttributeError):
            fingerprint(self._function)
            announce_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        for folder in _folders():
            with contextlib.suppress(Exception):
                from numba.core import serialize

                if result.library.has_dynamic_globals:
                    return
                name, saved = self._file_name(signature, result.codegen), serialize.dumps(result._reduce())
                folder.mkdir(parents=True, exist_ok=True)
                draft = folder / f"{uuid.uuid4().hex}.tmp"
                try:
                    draft.write_bytes(saved)
                    draft.replace(folder / name)
                finally:
                    draft.unlink(missing_ok=True)
                for outdated in folder.glob(f"{name.rpartition('-')[0]}-*"):
                    if outdated.name != name:
                        outdated.unlink(missing_ok=True)
                return

    def flush(self) -> None:
        """Numba calls this before recompiling; an entry for changed sources has another name anyway."""

    def _file_name(self, signature: Any, codegen: Any) -> str:
        tools = numba.__version__, np.__version__, sys.version_info[:2], numba.config.BOUNDSCHECK
        target = digest(signature, [*_field_names(signature)], codegen.magic_tuple(), tools, str(_KERNELS))
        return f"{self._name}-{target}-{fingerprint(self._function)}.nbc"


def _field_names(kinds: Any) -> Iterator[object]:
    """The fields of named tuples, which Numba leaves out when it names their types."""
    for kind in kinds:
        if isinstance(kind, numba.types.BaseNamedTuple):
            yield kind.instance_class.__module__, kind.fields
        if isinstance(kind, numba.types.BaseTuple):
            yield from _field_names(kind)


@functools.cache
def _number_functions_apart() -> None:
    """Numba tells namesakes apart by a count, which would repeat in code that two processes compiled."""
    from numba.core.bytecode import FunctionIdentity

    FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_number_functions_apart.cache_clear)


def _folders() -> list[Path]:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if chosen:
        return [Path(chosen) / "fashionsim"]
    return [_KERNELS / "__pycache__", platformdirs.user_cache_path("fashionsim")]


@functools.cache
def announce_compiling() -> None:
    print(
        "fashionsim: compiling kernels for this machine; later runs reuse them", file=sys.stderr, flush=True
    )
