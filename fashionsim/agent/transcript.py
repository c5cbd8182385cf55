"""Transcripts: one episode as JSON Lines, with a header, a line for each step, and the result."""

import codecs
import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from fashionsim.core.errors import InputError
from fashionsim.core.validation import explain, is_invalid_json
from fashionsim.core.versions import as_bundled, bundled_version, current_name
from fashionsim.io.files import MB, read_bytes
from fashionsim.io.saving import Log, appending

FORMAT_VERSION = 1
MAX_BYTES = 200 * MB
START_AFRESH = "to start afresh, delete it or choose another --transcripts folder"


class Header(BaseModel):
    """A transcript's first line, which says who played which episode."""

    type: Literal["episode"] = "episode"
    format_version: int = FORMAT_VERSION
    task: str
    task_version: str
    seed: int
    settings: dict[str, Any]
    """The task's overrides."""
    player: str
    player_settings: dict[str, Any]
    instructions: str
    """The system message. A resumed episode keeps its own, even if a later release words it otherwise."""
    source: str
    """The task's name or path as it was given. A resume need not match it, since files move."""

    def renamed(self) -> "Header":
        """The header with a bundled task's current name and version, in case it has been renamed since."""
        name = current_name(self.source, self.task_version)
        if name == self.source or self.task != self.source:
            return self.model_copy(update={"source": as_bundled(self.source)})
        version = bundled_version(name)
        return self.model_copy(update={"task": name, "source": as_bundled(name), "task_version": version})

    def differences(self, wanted: "Header") -> list[str]:
        def flat(header: Header) -> dict[str, Any]:
            fields = header.model_dump(exclude={"source", "instructions", "settings", "player_settings"})
            return fields | header.settings | header.player_settings

        was, now = flat(self), flat(wanted)
        return [
            f"{name} was {was.get(name)!r:.80} and is now {now.get(name)!r:.80}"
            for name in was | now
            if was.get(name) != now.get(name)
        ]


class Attempt(BaseModel):
    """One reply of the model within a step."""

    reply: str
    error: str | None = None
    blocked: bool = False
    prompt_tokens: int = 0
    reply_tokens: int = 0
    past_sales: list[str] = []
    """The products whose sales it asked for, in place of acting."""


class Step(BaseModel):
    """One step: what the player saw, its replies, the action that was played and the reward."""

    type: Literal["step"] = "step"
    step: int
    observation: str
    notes: list[str] = []
    blocked_notes: int = 0
    attempts: list[Attempt] = []
    action: dict[str, Any]
    forced_pass: bool = False
    shortened_to: int | None = None
    """The prompt's budget in tokens, once the model has refused a longer one."""
    kept_steps: int | None = None
    """How many earlier steps the model was shown, if its prompt could not hold the whole episode."""
    own_notes: str | None = None
    """The model's notes, if it rewrote them. `notes` are the playbook's."""
    reward: float | None
    done: bool


class Ending(BaseModel):
    """The last line of a finished episode's transcript."""

    type: Literal["result"] = "result"
    figures: dict[str, float]


Record = Header | Step | Ending
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])


@dataclass
class Transcript:
    """A transcript as it was read from its file, which may be unfinished."""

    path: Path
    header: Header
    steps: list[Step] = field(default_factory=list)
    ending: Ending | None = None
    intact_bytes: int = 0
    """The length of the part of the file that holds whole lines."""


def read(path: str | os.PathLike[str]) -> Transcript:
    return _parse(Path(path), read_bytes(path, MAX_BYTES))


def _parse(path: Path, content: bytes) -> Transcript:
    first, *lines = content.splitlines(keepends=True) or [b""]
    transcript = Transcript(path, _header(path, first), intact_bytes=len(first))
    for number, line in enumerate(lines, 2):
        if line.strip():
            try:
                record = _RECORD.validate_json(line)
            except ValidationError as error:
                if is_invalid_json(error) and number > len(lines):
                    break  # A crash cut off the last line, which loses only that step.
                raise InputError(f"{path}, line {number}: is damaged ({explain(error, 1)})") from None
            if isinstance(record, Step) and record.step == len(transcript.steps) and not transcript.ending:
                transcript.steps.append(record)
            elif isinstance(record, Ending) and not transcript.ending:
                transcript.ending = record
            else:
                raise InputError(f"{path}, line {number}: is out of order; a transcript holds one episode")
        transcript.intact_bytes += len(line)
    return transcript


def _header(path: Path, line: bytes) -> Header:
    try:
        fields = json.loads(line.removeprefix(codecs.BOM_UTF8))
        version = fields["format_version"]
        if version == FORMAT_VERSION:
            return Header.model_validate(fields).renamed()
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path}: is not a fashionsim transcript in UTF-8") from None
    raise InputError(f"{path}: has format version {version!r}, and this fashionsim reads {FORMAT_VERSION}")


class TranscriptWriter:
    """Appends records to a transcript's file. `transcript` is what an earlier run left there."""

    def __init__(self, log: Log, transcript: Transcript) -> None:
        self._log, self.transcript = log, transcript

    def add(self, record: Record) -> None:
        self._log.add(_line(record))


def read_resumable(path: Path, header: Header) -> Transcript | None:
    """The transcript to resume, if there is one. Raises `InputError` if the file is another run's."""
    content = read_bytes(path, MAX_BYTES) if path.exists() else b""
    if _line(header).startswith(content.rstrip(b"\0")):
        return None
    transcript = _parse(path, content)
    if differences := transcript.header.differences(header):
        raise InputError(f"{path} cannot be resumed: {'; '.join(differences)}; {START_AFRESH}")
    return transcript


@contextlib.contextmanager
def recording(path: Path, header: Header) -> Iterator[TranscriptWriter]:
    with appending(path) as log:
        transcript = read_resumable(path, header) or Transcript(path, header)
        log.keep_lines(transcript.intact_bytes)
        writer = TranscriptWriter(log, transcript)
        if not transcript.intact_bytes:
            writer.add(header)
        yield writer


def _line(record: Record) -> bytes:
    unused = {
        name for name in ("shortened_to", "kept_steps", "own_notes") if getattr(record, name, None) is None
    }
    return json.dumps(record.model_dump(exclude=unused)).encode() + b"\n"
