"""The definition of a kit engine, its tasks in memory, and the checks that explain an author's mistakes."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from fashionsim.core.environment import TaskInfo
from fashionsim.core.errors import InputError, Problems, did_you_mean
from fashionsim.core.references import is_users_file
from fashionsim.core.validation import Request, whole_number
from fashionsim.kernels.runtime.drivers import Rules
from fashionsim.kernels.runtime.jit import is_compilable
from fashionsim.kernels.runtime.layout import PRODUCTS, ROOM, Array, Layout, declared
from fashionsim.policies.conventions import RowPolicy

_RESERVED_PARAMETERS = (PRODUCTS, "reward")
_RESERVED_DIMENSIONS = ("layout", "self", ROOM)


@dataclass(frozen=True, eq=False)
class EngineSpec:
    """Everything that `build_engine` derives from its arguments, shared by the engine's batches."""

    rules: Rules
    description: str
    version: str
    tasks: Mapping[str, Mapping[str, object]]
    policies: Mapping[str, RowPolicy]
    decode: Callable[..., int]
    action_type: type[Request]


@dataclass(frozen=True, eq=False)
class Scenario:
    """One task: its product names and the values of its parameters."""

    environment: str
    name: str
    products: tuple[str, ...]
    params: Any
    lengths: Mapping[str, int]
    """The length of each named dimension."""

    def info(self, spec: EngineSpec) -> TaskInfo:
        return TaskInfo(
            name=self.name,
            environment=self.environment,
            description=" ".join(spec.description.strip().partition("\n\n")[0].split()),
            horizon=int(self.params.horizon),
            max_steps=int(self.params.horizon),
            version=spec.version,
            policies=tuple(spec.policies),
        )


def load_scenario(spec: EngineSpec, task: str | Scenario, /, **settings: object) -> Scenario:
    """Load and check a task. A keyword overrides the parameter of the same name."""
    if settings.pop("reward", "profit") != "profit":
        raise InputError(f"the only reward of the {spec.rules.engine} engine is profit")
    if isinstance(task, Scenario):
        name, given = task.name, {PRODUCTS: task.products, **task.params._asdict(), **settings}
    else:
        name, given = task, {**spec.tasks[task], **settings}
    group, problems = spec.rules.layout.params, Problems()
    products = tuple(map(str, given.pop(PRODUCTS, ())))
    if not products or len(set(products)) < len(products):
        problems.add(f"{name}: `{PRODUCTS}` should give each product a name of its own")
    for key in sorted(given.keys() - set(group._fields)):
        problems.add(f"{name} has no setting {key!r}{did_you_mean(key, group._fields)}")
    lengths, values = {PRODUCTS: len(products)}, {}
    for field, array in declared(group).items():
        with problems.collect():
            values[field] = _checked(f"{name}: {field}", given.get(field), array, lengths)
    problems.raise_any()
    whole_number("horizon", int(values["horizon"]))
    return Scenario(spec.rules.engine, name, products, group(**values), lengths)


def _checked(place: str, value: object, array: Array, lengths: dict[str, int]) -> NDArray[Any]:
    """Convert a parameter to its array, broadcasting a single number.

    The first parameter that has a dimension sets that dimension's length in `lengths`.
    """
    if value is None:
        raise InputError(f"{place} is missing")
    try:
        numbers = np.asarray(value, np.float64)
        for dim, length in zip(array.dims, numbers.shape, strict=False):
            if isinstance(dim, str):
                lengths.setdefault(dim, length)
        numbers = np.broadcast_to(numbers, array.shape(lengths))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{place} should be numbers of the shape {array.dims}") from None
    if not (np.isfinite(numbers) & (numbers >= array.low) & (numbers <= array.high)).all():
        raise InputError(f"{place} should be finite, and {array.wanted}")
    if (numbers.astype(array.dtype) != numbers).any() and array.dtype.kind != "f":
        raise InputError(f"{place} should be whole numbers")
    return numbers.astype(array.dtype)


def layout_problems(layout: Layout) -> Iterator[str]:
    """Yield what is wrong with the declared arrays."""
    params, title = declared(layout.params), layout.params.__name__
    given, public = _dimensions(layout.params), _dimensions(layout.public_params)
    if "horizon" not in params or params["horizon"].dims:
        yield f"{title} needs a scalar `horizon`"
    if PRODUCTS not in given:
        yield f"{title} needs an array with the dimension {PRODUCTS!r}"
    for field, array in params.items():
        if field in _RESERVED_PARAMETERS:
            yield f"{title}.{field} has a name that the kit uses: choose another"
        yield from _range_problems(f"{title}.{field}", array)
    for taken in sorted(given.intersection(_RESERVED_DIMENSIONS)):
        yield f"the dimension {taken!r} has a name that the kit uses: choose another"

    for field, array in declared(layout.state).items():
        place = f"{layout.state.__name__}.{field}"
        if field != "clock":
            yield from _array_problems(place, array, given)
        if array.observed and field == "day":
            yield f"{place} would replace the built-in feature `day`: choose another name"
        for dim in array.dims if array.observed else ():
            if dim in given - public:
                yield f"{place} is observed, so a parameter that is not hidden needs the dimension {dim!r}"

    for field, array in declared(layout.action).items():
        place = f"{layout.action.__name__}.{field}"
        yield from _array_problems(place, array, given)
        yield from _range_problems(place, array)
        if array.dtype != np.bool_ and not math.isfinite(array.high - array.low):
            yield f"{place} needs a finite `low` and `high`"
        if math.isnan(array.default):
            yield f"{place} needs a `default` that is a number"


def _dimensions(group: type) -> set[str]:
    return {dim for array in declared(group).values() for dim in array.dims if isinstance(dim, str)}


def _array_problems(place: str, array: Array, given: set[str]) -> Iterator[str]:
    if not array.dims:
        yield f"{place} must be an array: for one number, give it the dimension 1"
    if array.dtype.kind not in "bif":
        yield f"{place} has the dtype {array.dtype}: use bool, a signed integer or a float"
    if not _fits(array.default, array):
        yield f"{place} has default={array.default}, which {array.dtype} cannot hold"
    for dim in array.dims:
        if isinstance(dim, str) and dim not in given:
            yield f"{place} has the dimension {dim!r}, which no parameter has"


def _range_problems(place: str, array: Array) -> Iterator[str]:
    if array.low > array.high:
        yield f"{place} has low={array.low} above high={array.high}"
    for name, bound in (("low", array.low), ("high", array.high)):
        if math.isfinite(bound) and not _fits(bound, array):
            yield f"{place} has {name}={bound}, which {array.dtype} cannot hold"


def _fits(number: float, array: Array) -> bool:
    if array.dtype.kind != "i":
        return True
    limits = np.iinfo(array.dtype.name)
    return limits.min <= number <= limits.max and number == int(number)


def task_name_problems(tasks: Iterable[str]) -> Iterator[str]:
    for task in tasks:
        if not re.fullmatch(r"[\w.-]+", task):
            yield f"the task {task!r} needs a name of letters, digits, '_', '-' and '.'"


def stage_problems(stages: Mapping[str, object]) -> Iterator[str]:
    if numba.config.DISABLE_JIT:  # `@stage` then returns the plain function
        return
    for role, function in stages.items():
        if function is not None and not is_compilable(function):
            yield f"{role} must be marked with @stage"


def compile_error(error: Exception) -> InputError:
    """Reduce Numba's long report to one line, with the cause and its place in the author's code.

    Numba indents a callee's report inside its caller's, which is how the cause is matched to the place.
    """
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    places = re.finditer(r'^( *)File "([^<].*)", line (\d+)', text, re.MULTILINE)
    place = next((each for each in places if _is_authors_file(each[2])), None)
    depth, before = (len(place[1]), text[: place.start()]) if place else (len(text), text)
    causes = re.findall(rf"Failed in .*\n {{0,{depth}}}(?!Failed in )(\S.*)(?:\s+>>> (.*))?", before)
    cause = " ".join(causes[-1]) if causes else text.strip().partition("\n")[0]
    cause = re.sub(r" of type ([A-Z]\w*)\(.*", r" of \1", cause).strip()[:300]
    if cause.endswith("<class 'function'>"):
        cause += ": mark it with @stage"
    if cause.startswith("Cannot cast none") and not place:
        cause = "advance must return the step's profit"
    where = f"{place[2]}:{place[3]}" if place else "a stage"
    return InputError(f"{where} cannot be compiled: {cause}")


def _is_authors_file(file: str) -> bool:
    parts = set(Path(file).parts)
    return is_users_file(file) or ("site-packages" in parts and not parts & {"numba", "fashionsim"})
