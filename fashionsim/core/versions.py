"""Task versions: `NAME-vN` is version N of a task, and a bare name is its newest version.

An engine lists the newest version under the bare name, and each older one under `NAME-vN`.
"""

import re

from fashionsim.core import engines
from fashionsim.core.errors import InputError

_VERSIONED = re.compile(r"(.+)-(v[0-9]{1,9})")
_RETIRED = {"supermarket-v1": "supermarket-unreliable", "drugstore-v1": "drugstore-unreliable"}
"""Stored transcripts and snapshots hold these names, so no later task may take one."""


class BundledName(str):
    """A name that is known to mean a bundled task, whatever the working folder holds under that name."""

    __slots__ = ()


def as_bundled(name: str) -> str:
    """Mark a stored name, if it is that of a bundled task or of a variation of one."""
    base = name.partition("~")[0]
    return BundledName(name) if listed_name(base) == base else name


def bare_name(name: str) -> str:
    return found[1] if (found := _VERSIONED.fullmatch(name)) else name


def versioned_name(name: str, version: str) -> str:
    return name if _VERSIONED.fullmatch(name) else f"{name}-{version}"


def listed_name(name: str) -> BundledName | None:
    """The name under which an engine lists the task that `name` means, if one does."""

    def among(engine: engines.Engine) -> str | None:
        spellings = ((task, versioned_name(task, version)) for task, version in engine.bundled.items())
        return next((task for task, versioned in spellings if name in (task, versioned)), None)

    engine = engines.find(lambda engine: among(engine) is not None)
    return BundledName(among(engine)) if engine else None


def bundled_version(name: str) -> str:
    """The version of a listed task, or of a shop that is varied from one."""
    base = name.partition("~")[0]
    return next(engine.bundled[base] for engine in engines.known() if base in engine.bundled)


def refuse_unknown_version(name: str) -> None:
    """Raise `InputError` if an unlisted name is retired, or is a version that does not exist."""
    base, mark, variation = name.partition("~")
    for old in (base, base.removesuffix("-v0")):  # Gymnasium's ids once added -v0 to every name
        if old in _RETIRED:
            raise InputError(
                f"the task {base} is now called {_RETIRED[old]}: ask for {_RETIRED[old]}{mark}{variation}"
            )
    bare = bare_name(bare_name(base))
    if bare != base and (engine := engines.find(lambda engine: bare in engine.bundled)):
        known = (versioned_name(*task) for task in engine.bundled.items() if bare_name(task[0]) == bare)
        raise InputError(f"there is no task {base}: the versions of {bare} are {', '.join(sorted(known))}")


def current_name(name: str, version: str) -> str:
    """Today's name for the task that a stored file records by its name and version at the time."""
    base, mark, variation = name.partition("~")
    return (_RETIRED.get(base) or listed_name(versioned_name(base, version)) or base) + mark + variation


def former_names(name: str, version: str) -> list[str]:
    """The other names under which a file may have stored the task that is listed as `name`."""
    base, mark, variation = name.partition("~")
    retired = (old for old, new in _RETIRED.items() if new == base)
    names = {bare_name(base), versioned_name(base, version), *retired} - {base}
    return [each + mark + variation for each in sorted(names)]
