"""A user's TOML file, and its settings checked against a pydantic model.

task = validate(TaskModel, read_toml(path), str(path))
"""

import itertools
import re
import tomllib
from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from fashionsim.core.errors import MAX_LISTED, InputError, Problems, did_you_mean, quoted
from fashionsim.io.files import MB, read_text
from fashionsim.io.saving import FilePath

MAX_TOML_BYTES = 1 * MB
MAX_NESTING = 8
"""Of the parts of a key, and of brackets. The parser's memory grows with the square of a key's parts."""
MAX_TABLES = 100_000
"""With lists, counted by opening brackets and the dots of keys. The parser takes a kilobyte for each."""
_MOST_FINDINGS = 200_000
"""Pydantic spells out all of them or none, at a kilobyte each."""

# Comments and strings. Each may run to the end unclosed, so that nothing is scanned twice.
_TEXT = re.compile(
    r"#.*"
    r'|"""(?:[^"\\]|\\[\s\S]?|"(?!""))*+"{0,5}'
    r"|'''(?:[^']|'(?!''))*+'{0,5}"
    r'|"(?:[^"\\\n]|\\.?)*+"?'
    r"|'[^'\n]*+'?"
)
_NESTING = re.compile(rf"[\[\]{{}}]|(?:\.[ \t]*+[\w-]++[ \t]*+){{{MAX_NESTING}}}")
_OPENING = re.compile(r"[\[{]|\.[ \t]*+[\w-]++[ \t]*+(?=[.=\]])")

Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: FilePath, max_bytes: int = MAX_TOML_BYTES) -> dict[str, Any]:
    """The file's keys, in any encoding that the table reader takes. Raises `InputError`."""
    return parse_toml(read_text(path, max_bytes), path)


def parse_toml(text: str, path: FilePath) -> dict[str, Any]:
    bare = _TEXT.sub(lambda found: "x" + "\n" * found[0].count("\n"), text)
    _refuse_deep_nesting(bare, path)
    if next(itertools.islice(_OPENING.finditer(bare), MAX_TABLES, None), None):
        raise InputError(f"{path}: has too many tables and lists: the limit is {MAX_TABLES:,}")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        hint = "; it has curly quotes, where TOML needs straight ones" if "“" in text else ""
        raise InputError(f"{path}: is not valid TOML: {error}{hint}") from None


def _refuse_deep_nesting(bare: str, path: FilePath) -> None:
    depth = 0
    for found in _NESTING.finditer(bare):
        depth += 1 if found[0] in "[{" else -1
        if depth > MAX_NESTING or found[0][0] == ".":
            line = bare.count("\n", 0, found.start()) + 1
            raise InputError(f"{path}, line {line}: is nested too deeply: the limit is {MAX_NESTING} levels")


def validate(
    model: type[Model], values: Mapping[str, Any], source: str, keywords: Mapping[str, Any] | None = None
) -> Model:
    """`values` as a `model`, or an `InputError` with a line for each finding, naming `source` and the key.

    A model with `extra="forbid"` gets unknown keys named, with the nearest known one. If the caller has
    merged `keywords` into `values`, findings about those are put down to the keyword, not to `source`.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        if (count := error.error_count()) > _MOST_FINDINGS:
            raise InputError(f"{source}: has {count:,} wrong or missing keys, too many to list") from None
        problems = Problems()
        findings = error.errors(include_url=False)
        for finding in findings[:MAX_LISTED]:
            place = finding["loc"]
            origin = "keyword" if _holds(keywords, place) else f"{source}, key" if place else source
            problems.add(f"{origin} {_dotted(place)}".rstrip() + f": {_cause(model, finding)}")
        problems.add(*[""] * (len(findings) - MAX_LISTED))  # only counted
    problems.raise_any()
    raise AssertionError("a validation error has at least one finding")


def _holds(values: object, place: tuple[int | str, ...]) -> bool:
    if not place or not isinstance(values, Mapping) or place[0] not in values:
        return False
    inner = values[place[0]]
    return len(place) == 1 or not isinstance(inner, Mapping) or _holds(inner, place[1:])


def _dotted(place: tuple[int | str, ...]) -> str:
    """`products[2].price`, counting entries from 1 as a reader of the file would."""
    parts = (
        f"[{part + 1}]" if isinstance(part, int) else f".{part if part.isprintable() else quoted(part)}"
        for part in place
    )
    return "".join(parts).removeprefix(".")[:200]


def _cause(model: type[BaseModel], finding: Mapping[str, Any]) -> str:
    kind, place = finding["type"], finding["loc"]
    if kind == "missing":
        return "is missing"
    if kind == "extra_forbidden":
        known = _keys_at(model, place[:-1])
        # A key written below a [table] heading falls into that table.
        if len(place) > 1 and place[-1] in model.model_fields:
            return "belongs at the top of the file, above every [table]"
        hint = did_you_mean(str(place[-1]), known) or (f" (known: {', '.join(known)})" if known else "")
        return f"is unknown{hint}"
    if kind == "value_error":
        return str(finding["msg"]).removeprefix("Value error, ")
    if kind in ("model_type", "dict_type"):
        return f"should be a table of keys, not {quoted(finding['input'])}"
    message = str(finding["msg"]).removeprefix("Input ")
    return f"{message[:1].lower()}{message[1:]}, not {quoted(finding['input'])}"


def _keys_at(model: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    for part in place:
        field = model.model_fields.get(part) if isinstance(part, str) else None
        if field and (inner := _model_in(field.annotation)):
            model = inner
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: object) -> type[BaseModel] | None:
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
