"""Finding a policy by name, be it built in or the user's own."""

import importlib
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fashionsim.errors import InputError, did_you_mean


def find_policy(policy: Any, built_in: Mapping[str, Any]) -> Callable[..., Any]:
    """Resolve a built-in name or a `module:function`; a function is returned as it is.

    A value of `built_in` may itself be a `module:function`, to put off the import.
    """
    found = built_in.get(policy, policy) if isinstance(policy, str) else policy
    if isinstance(found, str):
        if ":" not in found:
            raise InputError(
                f"unknown policy {found!r}{did_you_mean(found, built_in)}: "
                f"choose {', '.join(built_in)}, or give module:function"
            )
        found = _load(found)
    if not callable(found):
        raise InputError(f"policy {policy!r} is not a function")
    function: Callable[..., Any] = found
    return function


def _load(reference: str) -> Any:
    location, _, name = reference.rpartition(":")
    folder, file = Path.cwd(), None
    if location.endswith(".py"):
        if not Path(location).is_file():
            raise InputError(f"policy {reference!r}: there is no file {location}")
        file = Path(location).resolve()
        folder, location = file.parent, file.stem
    # A console script does not look in the working folder, as `python -m` would.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        module = importlib.import_module(location)
    except Exception as error:
        raise InputError(
            f"policy {reference!r} cannot be imported: {type(error).__name__}: {error}"
        ) from error
    if file and Path(getattr(module, "__file__", None) or "").resolve() != file:
        raise InputError(f"policy {reference!r}: another module is called {location!r}; rename the file")
    if not hasattr(module, name):
        raise InputError(
            f"policy {reference!r}: {module.__file__} has no {name!r}{did_you_mean(name, vars(module))}"
        )
    return getattr(module, name)
