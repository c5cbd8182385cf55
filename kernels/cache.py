"""A disk cache for compiled kernels.

Numba's own misses edits to a callee in another file, and raises where nothing is writable. This one is
keyed on every source file in kernels/, and does without the disk when it must.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import compiler, serialize
from numba.core.runtime import rtsys

_KERNELS = Path(__file__).parent


class KernelCache:
    """Stands in for a dispatcher's `numba.core.caching.Cache`. It has no index, so processes cannot race."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.cache_path = str(_folders()[0])

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would refresh the whole context, and spend half a second importing what only compiling needs.
        rtsys.initialize(context)
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                return compiler.CompileResult._rebuild(context, *pickle.loads((folder / name).read_bytes()))
        announce_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            return
        name = self._file_name(signature, result.codegen)
        for folder in _folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                draft = folder / f"{uuid.uuid4().hex}.tmp"
                draft.write_bytes(serialize.dumps(result._reduce()))
                draft.replace(folder / name)
                for outdated in folder.glob(f"{name.rpartition('-')[0]}-*"):
                    if outdated.name != name:
                        outdated.unlink(missing_ok=True)
                return

    def flush(self) -> None:
        """Numba calls this before recompiling; an entry for changed sources has another name anyway."""

    def _file_name(self, signature: Any, codegen: Any) -> str:
        setting = (signature, codegen.magic_tuple(), numba.__version__, numba.config.BOUNDSCHECK)
        target = _digest(repr((setting, sys.version_info[:2], str(_KERNELS))).encode())
        return f"{self._name}-{target}-{_sources()}.nbc"


def _folders() -> list[Path]:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if chosen:
        return [Path(chosen) / "fashionsim"]
    return [_KERNELS / "__pycache__", platformdirs.user_cache_path("fashionsim")]


@functools.cache
def _sources() -> str:
    return _digest(b"".join(file.read_bytes() for file in sorted(_KERNELS.rglob("*.py"))))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@functools.cache
def announce_compiling() -> None:
    print(
        "fashionsim: compiling kernels for this machine; later runs reuse them", file=sys.stderr, flush=True
    )
