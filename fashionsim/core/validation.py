"""Checking users' input with pydantic, and saying in plain words what is wrong with it."""

import numbers
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from fashionsim.core.errors import InputError

# -- Keywords that are true or false. Python would take the text "False" for true.


def checked_flag(name: str, value: Any, default: bool = False) -> bool:
    """NumPy's booleans, 0 and 1 will do too, and None is `default`."""
    if value is None or value is True or value is False:
        return default if value is None else value
    plain = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(plain, numbers.Real) and plain in (0, 1):
        return bool(plain)
    raise InputError(f"{name} must be True or False, not {value!r:.60}")


class Flag:
    """An attribute that is checked when set. With no `__get__`, reading it costs nothing more."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, holder: object, value: Any) -> None:
        vars(holder)[self._name] = checked_flag(self._name, value)

    if TYPE_CHECKING:

        def __get__(self, holder: object, owner: type) -> bool: ...


# -- What the pydantic models for users' input have in common.


def _refuse_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {value}")
    return value


NotAFlag = BeforeValidator(_refuse_flag)
"""Annotates a number: pydantic would read `true` as 1."""


def only_format(known: int) -> AfterValidator:
    """Annotates a file's `format_version`."""

    def check(version: int) -> int:
        if version != known:
            raise ValueError(f"this release reads format {known}, not {version}: upgrade fashionsim")
        return version

    return AfterValidator(check)


class Request(BaseModel):
    """Part of an action. A misspelt field is an error, and so are NaN and infinity."""

    # A model can be edited after it is made, and the kernels trust what a typed action holds.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, revalidate_instances="always")


# -- What is wrong with an action, field by field and in plain words, for a person who typed it.


MOST_MISTAKES = 100
_LONGEST = 300

Place = list[str | int]
"""The keys and indices that lead to a value in an action."""

_WORDING = {
    "missing": "needs a value",
    "extra_forbidden": "is not a field here",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "must be a number"),
    "int_parsing_size": "is too large",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "string_type": "must be text",
    "string_too_short": "cannot be blank",
    "string_too_long": "can have at most {max_length} characters",
    "too_long": "can have at most {max_length} entries",
    "list_type": "must be a list, in [ ]",
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "must be an object, in {{ }}"),
    **dict.fromkeys(("literal_error", "enum"), "must be {expected}"),
    "union_tag_not_found": "needs the field {discriminator}, which says what kind of action it is",
    "union_tag_invalid": "has no kind called '{tag}': {discriminator} is one of {expected_tags}",
    "value_error": "{error}",
}


class Mistake(BaseModel):
    at: Place = Field(description="The keys and indices that lead to it. Empty for the action as a whole.")
    message: str


def mistakes_in(refusal: Exception, given: Any, within: Sequence[str] = ()) -> list[Mistake]:
    """What the validator behind `refusal` found, or else its words. `given` lies `within` the action."""
    cause = refusal.__context__
    if not isinstance(cause, ValidationError):
        return [Mistake(at=[], message=str(refusal))]
    mistakes = []
    for finding in cause.errors(include_url=False, include_input=False)[:MOST_MISTAKES]:
        at, words = [*within, *_place(finding["loc"], given)], _words(finding)[:_LONGEST]
        mistakes.append(Mistake(at=at, message=words if at else f"the action {words}"))
    return mistakes


def _place(path: Sequence[str | int], value: Any) -> Place:
    """A union puts the name of its branch in the path, and that is no part of the action."""
    place: Place = []
    for depth, key in enumerate(path, 1):
        if isinstance(value, list) and isinstance(key, int):
            value = value[key]
        elif isinstance(value, dict) and (key in value or depth == len(path)):
            value = value.get(key)
        else:
            continue
        place.append(key[:_LONGEST] if isinstance(key, str) else key)
    return place


def _words(finding: Mapping[str, Any]) -> str:
    if finding["type"] not in _WORDING:
        return str(finding["msg"])
    terms = {name: _legible(value) for name, value in finding.get("ctx", {}).items()}
    return _WORDING[finding["type"]].format_map(terms)


def _legible(value: object) -> object:
    return f"{value:,.12f}".rstrip("0").rstrip(".") if isinstance(value, int | float) else value
