"""Gymnasium ids, registered as soon as both packages are imported, in either order.

Importing Gymnasium takes many times as long as importing this package, and its plugin entry points are
gone since 1.0. So if it is not loaded yet, a finder waits for it and then removes itself.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def register_with_gymnasium() -> None:
    if sys.modules.get("gymnasium") is not None:
        _register()
    elif _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _register() -> None:
    from gymnasium.envs.registration import register, registry

    from fashionsim.core import engines
    from fashionsim.core.versions import BundledName, versioned_name

    def add(engine: engines.Engine) -> None:
        for task, version in engine.bundled.items() if engine.numeric else ():
            if (name := f"fashionsim/{versioned_name(task, version)}") not in registry:
                register(
                    name,
                    entry_point="fashionsim.adapters.gym:GymEnv",
                    vector_entry_point="fashionsim.adapters.gym:make_vec",
                    kwargs={"task": BundledName(task)},
                )

    engines.on_each(add)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "gymnasium":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                loader: Any = spec.loader and _Loader(spec.loader)
                spec.loader = loader
                return spec
        return None


class _Loader:
    """Gymnasium's own loader, with the ids registered after it has run."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        # A new list, since another thread may be importing from the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not _FINDER]
        _register()


_FINDER = _Finder()
