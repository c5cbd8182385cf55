"""Finding a policy by name: a built-in policy, a play of the probe, or the user's `module:function`."""

import os
import pkgutil
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from fashionsim.core.errors import InputError, did_you_mean
from fashionsim.core.references import is_reference, load_reference

POLICY_SUFFIX = ".json"
PLAY_PREFIX = "probe:"
_PLAYER = "fashionsim.evaluation.probe.plays:PlayPolicy.named"
NUMBER = re.compile(r"[0-9]{1,6}(?:\.[0-9]{1,17})?")

PolicyFunction = Callable[..., Any]
"""Its arguments and result depend on whether a batch or a typed environment plays it."""
PolicyLike = str | os.PathLike[str] | PolicyFunction
"""A built-in name, a policy file, a `module:function`, or the function itself."""


@dataclass(frozen=True)
class PolicyFamily:
    """Built-in policies that take numbers after their name, as `cover:14` does."""

    make: Callable[..., PolicyFunction]
    numbers: tuple[str, ...]
    """The names that the manual gives its numbers."""

    def member(self, policy: str) -> PolicyFunction:
        name, *given = policy.split(":")
        if len(given) != len(self.numbers) or not all(map(NUMBER.fullmatch, given)):
            raise InputError(f"policy {policy!r} should be {self.usage(name)}, with numbers such as 7 or 2.5")
        return self.make(*map(float, given))

    def usage(self, name: str) -> str:
        return ":".join((name, *self.numbers))


BuiltInPolicy = str | PolicyFamily | PolicyFunction
"""A string is a `module:function`, which defers the import."""


def is_offered(policy: str, offered: Collection[str]) -> bool:
    """Whether `policy` is one of `offered`, or differs from one only in its numbers. It imports nothing."""

    def pattern(name: str) -> list[str]:
        return [
            "N" if at and NUMBER.fullmatch(part) else f"={part}" for at, part in enumerate(name.split(":"))
        ]

    return pattern(policy) in map(pattern, offered)


def is_policy_file(policy: object) -> bool:
    return isinstance(policy, os.PathLike) or (
        isinstance(policy, str) and policy.lower().endswith(POLICY_SUFFIX)
    )


def is_play(policy: object) -> bool:
    """Whether it names a play of the probe. A function in the user's own probe.py does not."""
    return isinstance(policy, str) and policy.startswith(PLAY_PREFIX) and not is_reference(policy)


def is_built_in(policy: object, built_in: Mapping[str, object]) -> bool:
    return isinstance(policy, str) and (policy in built_in or _family_of(policy, built_in) is not None)


def _family_of(policy: str, built_in: Mapping[str, object]) -> PolicyFamily | None:
    found = built_in.get(policy.partition(":")[0])
    return found if isinstance(found, PolicyFamily) else None


def find_policy(policy: object, built_in: Mapping[str, object]) -> PolicyFunction:
    """Resolve a built-in name, a play of `probe` or a `module:function`; a function is returned as it is.

    A value of `built_in` may itself be a `module:function`, to put off the import, or a `PolicyFamily`.
    A policy file is refused: only a batch can play one.
    """
    if is_policy_file(policy):
        raise InputError(
            f"{name_of(policy)} is named like a policy file, and this task has no network to play one"
        )
    found = policy
    if is_play(policy):
        found = pkgutil.resolve_name(_PLAYER)(policy)
    elif isinstance(policy, str):
        family = _family_of(policy, built_in)
        found = family.member(policy) if family else built_in.get(policy, policy)
    if isinstance(found, str):
        if ":" not in found or not found.rpartition(":")[2].isidentifier():
            names = [
                each.usage(name) if isinstance(each, PolicyFamily) else name
                for name, each in built_in.items()
            ]
            files = f"a policy file ({POLICY_SUFFIX}) or " * ("learned" in built_in)
            raise InputError(
                f"unknown policy {found!r}{did_you_mean(found, names)}: "
                f"choose {', '.join(names)}, or give {files}module:function"
            )
        found = load_reference(found, "policy")
    if not callable(found):
        raise InputError(f"policy {policy!r} is not a function")
    function: PolicyFunction = found
    return function


def name_of(policy: object) -> str:
    """The name that a policy has in tables and messages."""
    function = getattr(policy, "decide", policy)
    if isinstance(policy, str | os.PathLike):
        return str(os.fspath(policy))
    return getattr(function, "__name__", type(function).__name__)
