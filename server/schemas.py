"""The JSON that comes in and goes out, whichever transport carries it, and the errors."""

import functools
import itertools
import operator
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import pydantic_core
from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from fashionsim.core.environment import MAX_SEED, Environment, Observation, explain
from fashionsim.core.errors import InputError, InvalidAction, NoEpisode

# -- Each way a request is turned down, in the one form that HTTP, WebSocket and MCP all report.


class Code(StrEnum):
    INVALID_JSON = "INVALID_JSON"
    UNKNOWN_TYPE = "UNKNOWN_TYPE"
    VALIDATION_ERROR = "VALIDATION_ERROR"
    EXECUTION_ERROR = "EXECUTION_ERROR"
    CAPACITY_REACHED = "CAPACITY_REACHED"
    SESSION_ERROR = "SESSION_ERROR"


class Problem(BaseModel):
    """The body of an HTTP error."""

    detail: str
    code: Code


class Refusal(HTTPException):
    def __init__(self, status: int, code: Code, message: str) -> None:
        super().__init__(status, message)
        self.code = code


CALLERS_MISTAKES = (Refusal, InvalidAction, InputError, ValidationError)


def refusal_for(mistake: Exception) -> Refusal:
    """Translate one of `CALLERS_MISTAKES`."""
    # Its frames hold the request, in cycles that would wait long for the garbage collector.
    mistake.__traceback__ = mistake.__context__ = None
    if isinstance(mistake, Refusal):
        return mistake
    if isinstance(mistake, NoEpisode):
        return Refusal(409, Code.EXECUTION_ERROR, str(mistake))
    message = explain(mistake) if isinstance(mistake, ValidationError) else str(mistake)
    return Refusal(422, Code.VALIDATION_ERROR, message)


# -- The JSON that comes in and goes out, whichever transport carries it.


MAX_BODY = 2**20
MAX_BRACKETS = 2**17
"""Opening ones. No request that makes sense has room for half as many, and each costs 60 bytes to parse."""
MAX_FIELDS = 1_000

Seed = Annotated[int, Field(strict=True, ge=0, le=MAX_SEED)]
Count = Annotated[int, Field(strict=True, ge=0, le=2**53)]
Name = Annotated[str, Field(max_length=255)]
HeldOut = Annotated[
    bool, Field(strict=True, description="For a shop's history, its test period and not a training episode.")
]


def few_fields(given: Any) -> Any:
    """Validates a model first, since each field that it does not know would cost an error."""
    if isinstance(given, dict) and len(given) > MAX_FIELDS:
        raise ValueError(f"has over {MAX_FIELDS:,} fields")
    return given


class Form(BaseModel):
    """A request in which a misspelt field is an error."""

    model_config = ConfigDict(extra="forbid")
    _counted = model_validator(mode="before")(few_fields)


class ResetRequest(Form):
    model_config = ConfigDict(json_schema_extra={"examples": [{"seed": 0}]})

    seed: Seed | None = Field(default=None, description="Left out, the next episode of the current seed.")
    episode_id: Name | None = Field(default=None, description="A label, which `/state` repeats.")
    task_name: Name | None = Field(default=None, description="Left out, the session keeps its task.")
    held_out: HeldOut = False


class TasksRequest(BaseModel):
    held_out: HeldOut = False


class StepRequest(BaseModel):
    # OpenEnv clients may add `timeout_s` and `request_id`, so other fields are let through.
    model_config = ConfigDict(json_schema_extra={"examples": [{"action": {}}]})

    action: dict[str, Any] = Field(description="`/schema` gives its shape and `/example` a valid one.")
    expected_step: Count | None = Field(
        default=None,
        description="The steps taken so far in the episode. With it, sending a step twice plays it once.",
    )


class StepResult(BaseModel):
    """The reply to a reset or a step."""

    observation: dict[str, Any]
    reward: float | None
    done: bool
    metadata: dict[str, Any]


def check_size(size: int) -> None:
    if size > MAX_BODY:
        raise Refusal(413, Code.VALIDATION_ERROR, f"the request is over the limit of {MAX_BODY:,} bytes")


def parse(text: str | bytes) -> Any:
    """Unlike `json.loads`, this refuses what could not be written back: lone surrogates, endless nesting.

    NaN is let through, so that the model which rejects it can name the field.
    """
    check_size(len(text))
    if len(text) > MAX_BRACKETS:
        raw = text.encode() if isinstance(text, str) else text
        if raw.count(b"[") + raw.count(b"{") > MAX_BRACKETS:
            message = f"the request has over {MAX_BRACKETS:,} lists and objects"
            raise Refusal(422, Code.VALIDATION_ERROR, message)
    try:
        # Windows PowerShell starts its files with a byte order mark.
        return pydantic_core.from_json(
            text.removeprefix(b"\xef\xbb\xbf") if isinstance(text, bytes) else text
        )
    except ValueError as error:
        raise Refusal(422, Code.INVALID_JSON, f"the request is not valid JSON: {error}") from None


def dump(value: Any) -> str:
    return pydantic_core.to_json(value, inf_nan_mode="null").decode()


def with_member(outer: Mapping[str, Any], name: str, written: str) -> str:
    """`outer`, not empty, with one more member that is JSON already: an observation is written only once."""
    return f'{dump(outer)[:-1]},"{name}":{written}}}'


class Tables(NamedTuple):
    """The fields of a written result that are as they were in the one before."""

    start: int
    members: dict[str, str]
    """Each as JSON, after its comma. They stand together, from `start`."""


class ResultWriter:
    """Writes one session's observations as `StepResult`s. Its catalog, most of each, is written only once."""

    def __init__(self) -> None:
        self._tables: dict[str, tuple[list[Any], str]] = {}

    def write(self, observation: Observation) -> tuple[str, Tables]:
        known = {
            name: text
            for name, rows in vars(observation).items()
            if type(rows) is list and rows and (text := self._known(observation, name, rows))
        }
        changing = observation.model_dump_json(exclude={"reward", "done", "metadata", *known})[1:-1]
        # Older OpenEnv clients look for metadata inside the observation, so it is in both.
        metadata = f'"metadata":{dump(observation.metadata)}'
        head = dump({"reward": observation.reward, "done": observation.done})[:-1]
        head = f'{head},{metadata},"observation":{{{metadata}{changing and ","}{changing}'
        return "".join((head, *known.values(), "}}")), Tables(len(head), known)

    def _known(self, observation: Observation, name: str, rows: list[Any]) -> str:
        """The field as a JSON member, if it lists the very same frozen rows as it did last time."""
        before, text = self._tables.get(name, ([], ""))
        if len(rows) != len(before) or not all(map(operator.is_, rows, before)):
            self._tables[name] = list(rows), ""
            return ""
        if not text and all(map(_is_frozen, rows)):
            text = f",{observation.model_dump_json(include={name})[1:-1]}"
            self._tables[name] = before, text
        return text


class Abridger:
    """For one socket: leaves out of each result the tables that its last one had."""

    def __init__(self) -> None:
        self._last: dict[str, str] = {}

    def abridge(self, result: str, tables: Tables) -> str:
        (start, members), last = tables, self._last
        self._last = members
        unchanged = [name for name, text in members.items() if last.get(name) is text]
        kept = "".join(text for name, text in members.items() if name not in unchanged)
        end = start + sum(map(len, members.values()))
        return f'{result[:start]}{kept}{result[end:-1]},"unchanged":{dump(unchanged)}}}'


def _is_frozen(row: object) -> bool:
    return isinstance(row, BaseModel) and row.model_config.get("frozen", False)


# -- Counting an action before it is validated.
#
# Pydantic finds every error in one call, which holds the GIL, so no thread can keep a flood of them from
# stopping the server. So a long action is tried a piece at a time, and the first bad piece ends the search.


PIECE = 1_000
MAX_VALUES = 10_000
"""In what has to be validated whole: one entry, or the fields whose entries the action leaves untyped."""

_Entries = list[Any] | dict[str, Any]


def is_long(action: dict[str, Any]) -> bool:
    return _count(action, PIECE) > PIECE


def screen(env: Environment[Any, Any], action: dict[str, Any]) -> None:
    """Refuses a long action that has a bad entry. What passes has few errors left to find."""
    if len(action) > MAX_FIELDS:
        raise InvalidAction(f"the action has over {MAX_FIELDS:,} fields")
    tables = {name: entries for name, entries in action.items() if isinstance(entries, list | dict)}
    # These go with each piece, since one of them may say what kind of action it is.
    plain = {name: value for name, value in action.items() if name not in tables}
    adapter, untyped = _adapter(type(env)), 0
    for name, entries in tables.items():
        rows = list(entries.items()) if isinstance(entries, dict) else entries
        nonsense = {"": object()} if isinstance(entries, dict) else [object()]
        if not _faults_an_entry(adapter, plain, name, nonsense):
            untyped += _count(entries, MAX_VALUES)
            _check_count(untyped, name)
            continue
        for start, stop in _pieces(name, entries):
            if _faults_an_entry(adapter, plain, name, type(entries)(rows[start:stop])):
                # From the first entry on, so that the refusal numbers them rightly.
                env.parse_action(plain | {name: type(entries)(rows[:stop])})


def _pieces(name: str, entries: _Entries) -> Iterator[tuple[int, int]]:
    start = values = 0
    for stop, entry in enumerate(_members(entries), 1):
        size = _count(entry, MAX_VALUES) if isinstance(entry, list | dict) else 0
        _check_count(size, name)
        values += 1 + size
        if values >= PIECE or stop == len(entries):
            yield start, stop
            start, values = stop, 0


def _faults_an_entry(adapter: TypeAdapter[Any], plain: dict[str, Any], name: str, entries: _Entries) -> bool:
    """Other findings, such as a list too short or a field missing, may come of the cutting."""
    try:
        adapter.validate_python(plain | {name: entries})
    except ValidationError as error:
        findings = error.errors(include_url=False, include_context=False, include_input=False)
        return any(name in finding["loc"][:-1] for finding in findings)
    return False


def _check_count(values: int, name: str) -> None:
    if values > MAX_VALUES:
        raise InvalidAction(
            f"{name[:60]}: over {MAX_VALUES:,} values in one entry, or in fields that have no schema "
            "(`/schema` gives the action's)"
        )


def _count(entries: _Entries, most: int) -> int:
    """The values at every depth. It stops counting past `most`."""
    total, level = 0, [entries]
    while level and (total := total + sum(map(len, level))) <= most:
        members = itertools.chain.from_iterable(map(_members, level))
        level = [member for member in members if type(member) in (list, dict)]
    return total


def _members(entries: _Entries) -> Any:
    return entries.values() if isinstance(entries, dict) else entries


@functools.cache
def _adapter(environment: type[Environment[Any, Any]]) -> TypeAdapter[Any]:
    return TypeAdapter(environment.action_type)
