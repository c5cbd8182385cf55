"""The JSON of requests, results and errors, and the limits on it, for HTTP, WebSocket and MCP alike."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import pydantic_core
from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from fashionsim.core.environment import Environment, Observation, action_adapter
from fashionsim.core.errors import InputError, InvalidAction, NoEpisode
from fashionsim.core.validation import MAX_SEED, explain

MAX_BODY = 2**20
MAX_BRACKETS = 2**17
"""The limit on opening brackets, each of which costs 60 bytes to parse.

No valid request has room for half as many.
"""
MAX_FIELDS = 1_000

Action = BaseModel | dict[str, Any]
"""An action as a policy returns it, or as a client sends it."""
Seed = Annotated[int, Field(strict=True, ge=0, le=MAX_SEED)]
Count = Annotated[int, Field(strict=True, ge=0, le=2**53)]
Name = Annotated[str, Field(max_length=255)]
HeldOut = Annotated[
    bool, Field(strict=True, description="For a shop's history, its test period and not a training episode.")
]

CHUNK_VALUES = 1_000
"""How many values of a long action are validated at a time."""
MAX_VALUES = 10_000
"""The limit on what must be validated whole: one entry, or all the fields whose entries are untyped."""

_Entries = list[Any] | dict[str, Any]


class ErrorCode(StrEnum):
    INVALID_JSON = "INVALID_JSON"
    UNKNOWN_TYPE = "UNKNOWN_TYPE"
    VALIDATION_ERROR = "VALIDATION_ERROR"
    EXECUTION_ERROR = "EXECUTION_ERROR"
    CAPACITY_REACHED = "CAPACITY_REACHED"
    SESSION_ERROR = "SESSION_ERROR"


class Problem(BaseModel):
    """The body of an HTTP error."""

    detail: str
    code: ErrorCode


class ApiError(HTTPException):
    """An error to report to the client, in the one form that HTTP, WebSocket and MCP share."""

    def __init__(self, status: int, code: ErrorCode, message: str) -> None:
        super().__init__(status, message)
        self.code = code


CLIENT_ERRORS = (ApiError, InvalidAction, InputError, ValidationError)


def api_error_for(error: Exception) -> ApiError:
    """Translate one of `CLIENT_ERRORS` into the error to report."""
    # Its frames hold the request, in cycles that would wait long for the garbage collector.
    error.__traceback__ = error.__context__ = None
    if isinstance(error, ApiError):
        return error
    if isinstance(error, NoEpisode):
        return ApiError(409, ErrorCode.EXECUTION_ERROR, str(error))
    message = explain(error) if isinstance(error, ValidationError) else str(error)
    return ApiError(422, ErrorCode.VALIDATION_ERROR, message)


def limit_fields(given: object) -> object:
    """Refuse an object with too many fields before validation, where each unknown one costs an error."""
    if isinstance(given, dict) and len(given) > MAX_FIELDS:
        raise ValueError(f"has over {MAX_FIELDS:,} fields")
    return given


class StrictRequest(BaseModel):
    """A request in which a misspelt field is an error."""

    model_config = ConfigDict(extra="forbid")
    _limit_fields = model_validator(mode="before")(limit_fields)


class ResetRequest(StrictRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"seed": 0}]})

    seed: Seed | None = Field(default=None, description="Left out, a new episode.")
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
        raise ApiError(
            413, ErrorCode.VALIDATION_ERROR, f"the request is over the limit of {MAX_BODY:,} bytes"
        )


def parse(text: str | bytes) -> Any:
    """Parse JSON, refusing what could not be written back, such as lone surrogates or endless nesting.

    NaN is let through, so that the model which rejects it can name the field.
    """
    check_size(len(text))
    if len(text) > MAX_BRACKETS:
        raw = text.encode() if isinstance(text, str) else text
        if raw.count(b"[") + raw.count(b"{") > MAX_BRACKETS:
            message = f"the request has over {MAX_BRACKETS:,} lists and objects"
            raise ApiError(422, ErrorCode.VALIDATION_ERROR, message)
    try:
        # Windows PowerShell starts its files with a byte order mark.
        return pydantic_core.from_json(
            text.removeprefix(b"\xef\xbb\xbf") if isinstance(text, bytes) else text
        )
    except ValueError as error:
        raise ApiError(422, ErrorCode.INVALID_JSON, f"the request is not valid JSON: {error}") from None


def dump(value: object) -> str:
    return pydantic_core.to_json(value, inf_nan_mode="null").decode()


def with_member(outer: Mapping[str, object], name: str, serialized: str) -> str:
    """Serialize `outer`, which must not be empty, with one more member that is JSON already.

    This way an observation is serialized only once.
    """
    return f'{dump(outer)[:-1]},"{name}":{serialized}}}'


class CachedTables(NamedTuple):
    """The fields of a written result that are as they were in the one before."""

    start: int
    members: dict[str, str]
    """The JSON of each field, with its leading comma.

    They are contiguous in the result, from offset `start`.
    """


class ResultWriter:
    """Serializes one session's observations as `StepResult`s.

    It caches the JSON of unchanged tables, such as the catalog, which is most of each result.
    """

    def __init__(self) -> None:
        self._tables: dict[str, tuple[list[object], str]] = {}

    def write(self, observation: Observation) -> tuple[str, CachedTables]:
        cached = {
            name: text
            for name, rows in vars(observation).items()
            if type(rows) is list and rows and (text := self._cached_json(observation, name, rows))
        }
        changing = observation.model_dump_json(exclude={"reward", "done", "metadata", *cached})[1:-1]
        # Older OpenEnv clients look for metadata inside the observation, so it is in both.
        metadata = f'"metadata":{dump(observation.metadata)}'
        head = dump({"reward": observation.reward, "done": observation.done})[:-1]
        head = f'{head},{metadata},"observation":{{{metadata}{changing and ","}{changing}'
        return "".join((head, *cached.values(), "}}")), CachedTables(len(head), cached)

    def _cached_json(self, observation: Observation, name: str, rows: list[object]) -> str:
        """Return the field as a JSON member if it holds the same frozen rows as last time, and else ""."""
        before, text = self._tables.get(name, ([], ""))
        if len(rows) != len(before) or not all(map(operator.is_, rows, before)):
            self._tables[name] = list(rows), ""
            return ""
        if not text and all(map(_is_frozen, rows)):
            text = f",{observation.model_dump_json(include={name})[1:-1]}"
            self._tables[name] = before, text
        return text


class TableOmitter:
    """Leaves out of each result on one socket the tables that the previous result had too."""

    def __init__(self) -> None:
        self._last: dict[str, str] = {}

    def omit_unchanged(self, result: str, tables: CachedTables) -> str:
        (start, members), last = tables, self._last
        self._last = members
        unchanged = [name for name, text in members.items() if last.get(name) is text]
        kept = "".join(text for name, text in members.items() if name not in unchanged)
        end = start + sum(map(len, members.values()))
        return f'{result[:start]}{kept}{result[end:-1]},"unchanged":{dump(unchanged)}}}'


def _is_frozen(row: object) -> bool:
    return isinstance(row, BaseModel) and row.model_config.get("frozen", False)


def is_long(action: dict[str, object]) -> bool:
    return _count(action, CHUNK_VALUES) > CHUNK_VALUES


def validate_in_chunks(env: Environment, action: dict[str, object]) -> None:
    """Refuse a long action that has an invalid entry, validating it in chunks.

    Pydantic finds every error in one call, which holds the GIL, so a flood of errors would stall the server
    even from a thread. Here the first invalid chunk ends the search, and an action that passes has few errors
    left to find.
    """
    if len(action) > MAX_FIELDS:
        raise InvalidAction(f"the action has over {MAX_FIELDS:,} fields")
    tables = {name: entries for name, entries in action.items() if isinstance(entries, list | dict)}
    # These go with each chunk, since one of them may say what kind of action it is.
    scalars = {name: value for name, value in action.items() if name not in tables}
    adapter, untyped = action_adapter(type(env)), 0
    for name, entries in tables.items():
        rows = list(entries.items()) if isinstance(entries, dict) else entries
        invalid = {"": object()} if isinstance(entries, dict) else [object()]
        if not _has_invalid_entry(adapter, scalars, name, invalid):
            untyped += _count(entries, MAX_VALUES)
            _check_count(untyped, name)
            continue
        for start, stop in _chunks(name, entries):
            if _has_invalid_entry(adapter, scalars, name, type(entries)(rows[start:stop])):
                # From the first entry on, so that the refusal numbers them rightly.
                env.parse_action(scalars | {name: type(entries)(rows[:stop])})


def _chunks(name: str, entries: _Entries) -> Iterator[tuple[int, int]]:
    start = values = 0
    for stop, entry in enumerate(_members(entries), 1):
        size = _count(entry, MAX_VALUES) if isinstance(entry, list | dict) else 0
        _check_count(size, name)
        values += 1 + size
        if values >= CHUNK_VALUES or stop == len(entries):
            yield start, stop
            start, values = stop, 0


def _has_invalid_entry(
    adapter: TypeAdapter[Any], scalars: dict[str, object], name: str, entries: _Entries
) -> bool:
    """Whether validation blames an entry.

    Other errors, such as a missing field, may be due to the chunking.
    """
    try:
        adapter.validate_python(scalars | {name: entries})
    except ValidationError as error:
        errors = error.errors(include_url=False, include_context=False, include_input=False)
        return any(name in each["loc"][:-1] for each in errors)
    return False


def _check_count(values: int, name: str) -> None:
    if values > MAX_VALUES:
        raise InvalidAction(
            f"{name[:60]}: over {MAX_VALUES:,} values in one entry, or in fields that have no schema "
            "(`/schema` gives the action's)"
        )


def _count(entries: _Entries, limit: int) -> int:
    """Count the values at every depth, stopping once past `limit`."""
    total, level = 0, [entries]
    while level and (total := total + sum(map(len, level))) <= limit:
        members = itertools.chain.from_iterable(map(_members, level))
        level = [member for member in members if type(member) in (list, dict)]
    return total


def _members(entries: _Entries) -> Iterable[Any]:
    return entries.values() if isinstance(entries, dict) else entries
