"""What is compared: policies under their names, and training runs grouped under their method's."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fashionsim.errors import InputError
from fashionsim.evaluation.arenas import Arena
from fashionsim.evaluation.shops import told_apart
from fashionsim.plugins import PolicyLike, name_of


class Entry(NamedTuple):
    name: str
    runs: dict[str, PolicyLike]
    """Resolved policies by name. One that is no group has only itself."""
    is_group: bool

    def title(self, run: str) -> str:
        return f"{self.name} ({run})" if self.is_group else run


def entries(arena: Arena, policies: Mapping[str, Any] | Iterable[Any] | None) -> list[Entry]:
    """Find every policy before any plays, and report all that are wrong at once."""
    named, found = _named(arena, policies), dict[str, Entry]()
    problems = [] if named else ["give at least one policy"]
    for name, given in named:
        try:
            if name in found:
                raise InputError(f"policy {name!r} is listed twice")
            is_group = isinstance(policies, Mapping) and _is_group(given)
            found[name], runs = Entry(name, {}, is_group), _runs(name, given) if is_group else {name: given}
        except InputError as error:
            problems += error.problems
            continue
        for run, policy in runs.items():
            try:
                found[name].runs[run] = arena.resolve(policy)
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)
    return list(found.values())


def _named(arena: Arena, policies: Mapping[str, Any] | Iterable[Any] | None) -> list[tuple[str, Any]]:
    if policies is None:
        return [(name, name) for name in arena.usual_policies()]
    if isinstance(policies, Mapping):
        return [(str(name), policy) for name, policy in policies.items()]
    listed = policies if isinstance(policies, Iterable) and not isinstance(policies, str) else [policies]
    if any(map(_is_group, listed := list(listed))):
        raise InputError('a group of training runs needs a name: give a dict, such as {"mine": [a, b, c]}')
    return [(name_of(policy), policy) for policy in listed]


def _is_group(given: object) -> bool:
    return isinstance(given, list | tuple | Mapping) and not callable(given)


def _runs(method: str, given: Mapping[str, PolicyLike] | Iterable[PolicyLike]) -> dict[str, PolicyLike]:
    policies = list(given.values() if isinstance(given, Mapping) else given)
    names = [*map(str, given)] if isinstance(given, Mapping) else [*map(name_of, policies)]
    if not policies:
        raise InputError(f"group {method!r} has no policies")
    # A repeat would pass for a run that agrees with the others.
    keys = [id(policy) if callable(policy) else name_of(policy) for policy in policies]
    if len(set(keys)) < len(keys):
        repeat = next(at for at, key in enumerate(keys) if key in keys[:at])
        raise InputError(f"group {method!r} has {names[repeat]!r} twice")
    return dict(zip(told_apart(names, lambda: keys), policies, strict=True))
