"""Finding a task's files in its folder, and reading one as bytes or text within a size limit."""

import io
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from fashionsim import data
from fashionsim.core.errors import InputError, did_you_mean
from fashionsim.io.saving import FilePath

MB = 1_000_000
SETTINGS_FILE = "scenario.toml"
SUFFIXES = (".csv", ".xlsx")
_BUNDLED = Path(data.__file__).parent
Opener = Callable[[], BinaryIO]

# A guess among all encodings misreads short Windows-1252 files.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp932", "gb18030", "cp949"),
)
# chardet reads some French lists as Russian, so cp1251 is offered only after a run of non-ASCII letters.
_CYRILLIC_WORD = re.compile(rb"[\xc0-\xff]{3}")
_SAMPLE_LINES, _CHUNK = 1_000, 8_192


def opener(path: FilePath, max_bytes: int) -> Opener:
    """A function that opens the file anew, even a pipe. Raises `InputError` if unreadable or too large."""
    try:
        with Path(path).open("rb") as file:
            status = os.fstat(file.fileno())
            piped = None if stat.S_ISREG(status.st_mode) else file.read(max_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder, not a file") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from None
    if max(status.st_size, len(piped or b"")) > max_bytes:
        raise InputError(f"{path}: is larger than the limit of {max_bytes / MB:,g} MB")
    return lambda: Path(path).open("rb") if piped is None else io.BytesIO(piped)


def read_bytes(path: FilePath, max_bytes: int) -> bytes:
    """The file's content. Raises `InputError` if it is missing, unreadable or too large."""
    with opener(path, max_bytes)() as file:
        return file.read()


def read_text(path: FilePath, max_bytes: int) -> str:
    """The file's text, in whichever encoding, with `\\n` ending its lines."""
    open_file = opener(path, max_bytes)
    with open_text(open_file, encoding_of(open_file, str(path)), str(path)) as file:
        return checked_text(file.read(), str(path)).lstrip("\ufeff")


def checked_text(text: str, name: str) -> str:
    """The text without an end-of-file mark. Raises `InputError` if it is binary data."""
    if "\0" in text:
        raise InputError(f"{name}: is not a text file")
    return text.removesuffix("\x1a")  # old DOS tools end a file with Ctrl-Z


def encoding_of(open_file: Opener, name: str) -> str:
    """The likeliest encoding. For a short file that is not Unicode, it is a guess."""
    import chardet  # slow to import

    # Encodings agree on plain ASCII, and a long file's only accent may be on its last row.
    with open_file() as file:
        sample = file.readline() + b"".join(islice(_non_ascii_lines(file), _SAMPLE_LINES))
        file.seek(len(sample))  # UTF-32 has no line of plain ASCII, and must not end in part of a letter
        sample += file.read(-len(sample) % 4) if 0 in sample else b""
    offered = (*_ENCODINGS, "cp1251") if _CYRILLIC_WORD.search(sample) else _ENCODINGS
    encoding = chardet.detect(
        sample, max_bytes=len(sample) + 1, include_encodings=offered, compat_names=False
    )["encoding"]
    if encoding is None:
        raise InputError(f"{name}: is not a text file")
    return encoding


def _non_ascii_lines(file: BinaryIO) -> Iterator[bytes]:
    """Plain ASCII is passed over a chunk at a time, which is quicker than by lines."""
    while chunk := file.read(_CHUNK) + file.readline():
        if not chunk.isascii() or 0 in chunk:
            yield from (line for line in io.BytesIO(chunk) if not line.isascii() or 0 in line)


@contextmanager
def open_text(open_file: Opener, encoding: str, name: str) -> Iterator[TextIO]:
    try:
        with io.TextIOWrapper(open_file(), encoding) as file:
            yield file
    except UnicodeDecodeError:
        # The text nearby is not shown, since it could be a customer's name.
        with io.TextIOWrapper(open_file(), encoding, "replace") as file:
            line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), 1)
        raise InputError(
            f"{name}: is damaged, or mixes encodings, on line {line}: it is not valid {encoding.upper()}"
        ) from None


def task_folder(task: object, bundled: Collection[str], kind: str) -> Path:
    """The folder of a task, where a bundled name wins over a path. `kind` names it in messages."""
    if isinstance(task, str) and task in bundled:
        return _BUNDLED / task
    if not isinstance(task, str | os.PathLike):
        raise InputError(f"a {kind} is a name, a folder or a loaded scenario, not {type(task).__name__}")
    if task == "" or not os.path.isdir(task):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        name = os.fspath(task)
        raise InputError(f"{name!r} is neither a bundled {kind} nor a folder{did_you_mean(name, bundled)}")
    return Path(task)


def is_bundled(folder: Path) -> bool:
    return folder.parent.samefile(_BUNDLED)


def list_folder(folder: Path) -> dict[str, str]:
    """The folder's entries by lower-case name, since Windows and macOS users may write `Stock.CSV`.

    Each is a path from the folder: its name, or the whole path of a file that a bundled task borrows.
    """
    try:
        own = {name.lower(): name for name in sorted(os.listdir(folder))}  # noqa: PTH208 (twice as fast)
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror})") from None
    return {file.name: str(file) for file in borrowed_files(folder)} | own


def borrowed_files(folder: Path) -> list[Path]:
    """The files of another bundled task, which stand in for any that this one lacks."""
    if folder.name not in data.BORROWS or not is_bundled(folder):
        return []
    return sorted((_BUNDLED / data.BORROWS[folder.name]).iterdir())


def table_files(stem: str, entries: dict[str, str]) -> list[str]:
    return [entries[stem + suffix] for suffix in SUFFIXES if stem + suffix in entries]


def only_file(folder: Path, stem: str, entries: dict[str, str], stems: Collection[str]) -> Path:
    """The one file that holds a table. `stems` are all the folder's tables, which are no misspelling."""
    names = table_files(stem, entries)
    if len(names) > 1:
        raise InputError(f"{folder}: has both {' and '.join(names)}: keep one")
    if not names:
        strays = [name for key, name in entries.items() if Path(key).stem not in (*stems, "scenario")]
        hint = did_you_mean(f"{stem}.csv", strays).replace("did you mean", "is it")
        raise InputError(f"{folder / stem}.csv: no such file{hint}")
    return folder / names[0]


def settings_path(folder: Path, entries: dict[str, str]) -> Path | None:
    if SETTINGS_FILE in entries:
        return folder / entries[SETTINGS_FILE]
    # Notepad adds .txt unasked, and the task would then quietly play by the default settings.
    if stray := entries.get(f"{SETTINGS_FILE}.txt"):
        raise InputError(f"{folder / stray}: rename it to {SETTINGS_FILE}")
    return None
