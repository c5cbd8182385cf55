"""Checks of users' input, and the one renderer that puts pydantic's validation errors into plain words.

`cause_of` words a single finding. `explain` joins the findings on one line, `mistakes_in` attaches them
to the fields of an action, and `validate` lists them for a settings file.
"""

import contextlib
import functools
import numbers
import operator
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar, cast, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from fashionsim.core.errors import MAX_LISTED, InputError, Problems, did_you_mean, quoted

MAX_SEED = 2**63 - 1
MAX_MISTAKES = 100
_MAX_MESSAGE_CHARS = 300
_MAX_FINDINGS = 200_000
"""Pydantic lists all of its findings or none, at a kilobyte each."""

ModelT = TypeVar("ModelT", bound=BaseModel)
Finding = Mapping[str, Any]
"""One entry of `ValidationError.errors()`."""
Place = list[str | int]
"""The keys and indices that lead to a value in an action."""


def whole_number(name: str, value: object, most: int = 2**31 - 1, least: int = 1) -> int:
    """`value` as an `int` within the bounds. NumPy's integers are accepted, and booleans are not."""
    with contextlib.suppress(TypeError):
        number = operator.index(cast(SupportsIndex, value))
        if not isinstance(value, bool) and least <= number <= most:
            return number
    raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def checked_seed(seed: object, name: str = "seed") -> int:
    return whole_number(name, seed, MAX_SEED, least=0)


def is_number(value: object) -> bool:
    """Whether it is a real number. Python counts booleans as numbers, and this does not."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def checked_flag(name: str, value: Any, default: bool = False) -> bool:
    """`value` as a `bool`. NumPy's booleans, 0 and 1 are accepted, and None means `default`.

    Anything else is refused, since Python would take the text "False" for true.
    """
    if value is None or value is True or value is False:
        return default if value is None else value
    plain = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(plain, numbers.Real) and plain in (0, 1):
        return bool(plain)
    raise InputError(f"{name} must be True or False, not {value!r:.60}")


@functools.cache
def memory_limit() -> float:
    """The machine's memory in bytes, or its container's if that is less; infinite if neither is known."""
    limit = float("inf")
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with contextlib.suppress(ValueError, OSError):
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return limit


def require_memory(size: float, what: str) -> None:
    """Refuse work that would not fit in memory, before any of it is allocated."""
    if size > memory_limit():
        raise InputError(
            f"{what} would need {size / 2**30:,.1f} GiB of memory, "
            f"and this machine has {memory_limit() / 2**30:,.1f} GiB"
        )


class Flag:
    """A boolean attribute that is checked when set. It has no `__get__`, so reading it costs nothing more."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, holder: object, value: object) -> None:
        vars(holder)[self._name] = checked_flag(self._name, value)

    if TYPE_CHECKING:

        def __get__(self, holder: object, owner: type) -> bool: ...


def _refuse_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {value}")
    return value


NotAFlag = BeforeValidator(_refuse_flag)
"""Annotates a number, for which pydantic would otherwise read `true` as 1."""


def only_format(known: int) -> AfterValidator:
    """Annotates a file's `format_version`, to refuse any other."""

    def check(version: int) -> int:
        if version != known:
            raise ValueError(f"this release reads format {known}, not {version}: upgrade fashionsim")
        return version

    return AfterValidator(check)


class Request(BaseModel):
    """Part of an action. A misspelt field is an error, and so are NaN and infinity."""

    # A model can be edited after it is made, and the kernels trust what a typed action holds.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, revalidate_instances="always")


_CAUSES = {
    "missing": "needs a value",
    "extra_forbidden": "is not a field here",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "must be a number"),
    "finite_number": "must be a finite number",
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    "int_parsing_size": "is too large",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "string_type": "must be text",
    "string_too_short": "cannot be blank",
    "string_too_long": "can have at most {max_length} characters",
    "too_long": "can have at most {max_length} entries",
    **dict.fromkeys(("list_type", "tuple_type"), "must be a list, in [ ]"),
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "must be an object, in {{ }}"),
    **dict.fromkeys(("literal_error", "enum"), "must be {expected}"),
    "union_tag_not_found": "needs the field {discriminator}, which says what kind of action it is",
    "union_tag_invalid": "has no kind called '{tag}': {discriminator} is one of {expected_tags}",
    "value_error": "{error}",
}


def cause_of(finding: Finding) -> str:
    """What is wrong with one value, in words that can follow its name: `must be at least 0`."""
    if finding["type"] not in _CAUSES:
        message = str(finding["msg"]).removeprefix("Input ")
        return (message[:1].lower() + message[1:])[:_MAX_MESSAGE_CHARS]
    terms = {name: _without_exponent(value) for name, value in finding.get("ctx", {}).items()}
    return _CAUSES[finding["type"]].format_map(terms)[:_MAX_MESSAGE_CHARS]


def _without_exponent(value: object) -> object:
    return f"{value:,.12f}".rstrip("0").rstrip(".") if isinstance(value, int | float) else value


def explain(
    error: ValidationError | Sequence[Finding], limit: int = 10, *, whole: str = "", verbatim: bool = False
) -> str:
    """The first findings on one line, each after the path of its field. The input is never quoted.

    Args:
        whole: The name to put before a finding about the input as a whole, such as `action`.
        verbatim: Keep pydantic's own words, for text that a stored transcript must match.
    """
    findings: Sequence[Finding] = (
        error.errors(include_url=False, include_input=False) if isinstance(error, ValidationError) else error
    )
    lines = []
    for finding in findings[:limit]:
        path = ".".join(str(part)[:60] for part in finding["loc"]) or whole
        cause = str(finding["msg"]).removeprefix("Value error, ") if verbatim else cause_of(finding)
        lines.append(f"{path}{': ' if path else ''}{cause[:_MAX_MESSAGE_CHARS]}")
    return "; ".join(lines) + (f"; and {len(findings) - limit} more" if len(findings) > limit else "")


def is_invalid_json(error: ValidationError) -> bool:
    """Whether the text was not JSON at all, as when a crash cut off a file's last line."""
    return error.errors(include_url=False, include_input=False)[0]["type"] == "json_invalid"


class Mistake(BaseModel):
    at: Place = Field(description="The keys and indices that lead to it. Empty for the action as a whole.")
    message: str


def mistakes_in(refusal: Exception, given: object, within: Sequence[str] = ()) -> list[Mistake]:
    """The findings of the validation error that caused `refusal`, or else its own message.

    `given` is the value that was validated, and `within` is its path in the action.
    """
    error = refusal.__context__
    if not isinstance(error, ValidationError):
        return [Mistake(at=[], message=str(refusal))]
    mistakes = []
    for finding in error.errors(include_url=False, include_input=False)[:MAX_MISTAKES]:
        at, cause = [*within, *_place_in(given, finding["loc"])], cause_of(finding)
        mistakes.append(Mistake(at=at, message=cause if at else f"the action {cause}"))
    return mistakes


def _place_in(value: object, path: Sequence[str | int]) -> Place:
    """The path without the names of union branches, which pydantic adds and the action does not have."""
    place: Place = []
    for depth, key in enumerate(path, 1):
        if isinstance(value, list) and isinstance(key, int):
            value = value[key]
        elif isinstance(value, dict) and (key in value or depth == len(path)):
            value = value.get(key)
        else:
            continue
        place.append(key[:_MAX_MESSAGE_CHARS] if isinstance(key, str) else key)
    return place


def validate(
    model: type[ModelT],
    values: Mapping[str, object],
    source: str,
    keywords: Mapping[str, object] | None = None,
) -> ModelT:
    """A settings file's `values` as a `model`, or an `InputError` with a line for each finding.

    Each line names `source` and the key, and an unknown key comes with the nearest known one. If the caller
    has merged `keywords` into `values`, findings about those name the keyword instead of `source`.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        if (count := error.error_count()) > _MAX_FINDINGS:
            raise InputError(f"{source}: has {count:,} wrong or missing keys, too many to list") from None
        problems = Problems()
        findings = error.errors(include_url=False)
        for finding in findings[:MAX_LISTED]:
            path = finding["loc"]
            origin = "keyword" if _has_path(keywords, path) else f"{source}, key" if path else source
            problems.add(f"{origin} {_dotted(path)}".rstrip() + f": {_cause_in_file(model, finding)}")
        problems.add(*[""] * (len(findings) - MAX_LISTED))  # only counted
    problems.raise_any()
    raise AssertionError("a validation error has at least one finding")


def _has_path(values: object, path: tuple[int | str, ...]) -> bool:
    if not path or not isinstance(values, Mapping) or path[0] not in values:
        return False
    inner = values[path[0]]
    return len(path) == 1 or not isinstance(inner, Mapping) or _has_path(inner, path[1:])


def _dotted(path: tuple[int | str, ...]) -> str:
    """The path as in `products[2].price`, counting entries from 1 as a reader of the file would."""
    parts = (
        f"[{part + 1}]" if isinstance(part, int) else f".{part if part.isprintable() else quoted(part)}"
        for part in path
    )
    return "".join(parts).removeprefix(".")[:200]


def _cause_in_file(model: type[BaseModel], finding: Finding) -> str:
    """`cause_of`, with the wrong value quoted, and with TOML's words for keys and tables."""
    kind, path = finding["type"], finding["loc"]
    if kind == "missing":
        return "is missing"
    if kind == "extra_forbidden":
        # A key written below a [table] heading falls into that table.
        if len(path) > 1 and path[-1] in model.model_fields:
            return "belongs at the top of the file, above every [table]"
        known = _keys_at(model, path[:-1])
        hint = did_you_mean(str(path[-1]), known) or (f" (known: {', '.join(known)})" if known else "")
        return f"is unknown{hint}"
    if kind == "value_error":
        return str(finding["ctx"]["error"])
    cause = "must be a table of keys" if kind in ("model_type", "dict_type") else cause_of(finding)
    return f"{cause}, not {quoted(finding['input'])}"


def _keys_at(model: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    for part in path:
        field = model.model_fields.get(part) if isinstance(part, str) else None
        if field and (inner := _model_in(field.annotation)):
            model = inner
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: object) -> type[BaseModel] | None:
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
