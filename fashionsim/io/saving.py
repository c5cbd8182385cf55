"""The one way to write a file: whole, or not at all. `transactions` does the same for several files.

A failure, such as a full disk, leaves what was there and raises an `OSError` that names the caller's path.
"""

import contextlib
import io
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TextIO

from fashionsim.core.errors import InputError

FilePath = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: FilePath, *, new: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well. With `new`, nothing may be there.

    A link is followed, and permissions stay. What no rename can replace is written in place: a pipe, a
    device, or a file in a folder that is read-only.
    """
    target = Path(os.path.realpath(path))
    if not new and Path(path).exists() and not (target.is_file() and os.access(target.parent, os.W_OK)):
        with _naming(path), Path(path).open("wb") as file:
            yield file
        return
    draft = _draft_in(target.parent)
    with _naming(path, draft, target), contextlib.ExitStack() as undo:
        with draft.open("xb") as file:
            undo.callback(draft.unlink, missing_ok=True)
            _copy_mode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())  # a network drive says only now that it is full
        if new:
            # A link comes with its content, so a kill leaves no empty file. Some disks have no links.
            with contextlib.suppress(OSError):
                target.hardlink_to(draft)
                return
            target.touch(exist_ok=False)
            undo.callback(target.unlink)
        draft.replace(target)
        undo.pop_all()


@contextlib.contextmanager
def replacing_text(path: FilePath, encoding: str = "utf-8", *, new: bool = False) -> Iterator[TextIO]:
    """`replacing`, for text. Line ends are written as they are given."""
    with replacing(path, new=new) as file:
        text = io.TextIOWrapper(file, encoding, errors="backslashreplace", newline="")
        yield text
        text.detach()


def write_text(path: FilePath, text: str, *, new: bool = False) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"), new=new)


def write_bytes(path: FilePath, content: bytes, *, new: bool = False) -> None:
    with replacing(path, new=new) as file:
        file.write(content)


def copy_file(source: FilePath, destination: FilePath) -> None:
    """Copy the content and not the mode, since an installed file may be read-only."""
    with Path(source).open("rb") as original, replacing(destination) as file:
        shutil.copyfileobj(original, file)


@contextlib.contextmanager
def making(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and take away those that are still empty if the block fails."""
    with contextlib.ExitStack() as undo:
        for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
            missing.mkdir(exist_ok=True)
            undo.callback(_remove_if_empty, missing)
        yield
        undo.pop_all()


def sync_folder(folder: Path) -> None:
    """Wait until the renames in a folder would outlast a power cut."""
    # Windows and some network drives cannot.
    with contextlib.suppress(OSError), contextlib.ExitStack() as closing:
        descriptor = os.open(folder, os.O_RDONLY)
        closing.callback(os.close, descriptor)
        os.fsync(descriptor)


class Log:
    """A file that grows by whole entries."""

    def __init__(self, file: io.FileIO, path: FilePath) -> None:
        self._file, self._path = file, path

    def add(self, entry: bytes) -> None:
        with _naming(self._path), contextlib.ExitStack() as undo:
            undo.callback(self._file.truncate, self._file.seek(0, os.SEEK_END))
            rest = memoryview(entry)
            while rest:
                rest = rest[self._file.write(rest) :]
            undo.pop_all()

    def sync(self) -> None:
        """Wait until the entries would outlast a power cut."""
        with _naming(self._path):
            os.fsync(self._file.fileno())

    def keep_lines(self, size: int) -> None:
        """Cut the file to `size` bytes, and end its last line if that is open."""
        with _naming(self._path):
            if self._file.seek(0, os.SEEK_END) > size:
                self._file.truncate(size)
            self._file.seek(max(size - 1, 0))
            if self._file.read(1) not in (b"", b"\n"):
                self.add(b"\n")


@contextlib.contextmanager
def appending(path: FilePath) -> Iterator[Log]:
    """Open a log, new or old, which no one else may be writing."""
    with io.FileIO(path, "a+") as file:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{path} is being written by another run") from None
            except OSError:
                pass  # Some network drives have no locks.
        yield Log(file, path)


def _draft_in(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.tmp"


def _copy_mode(old: Path, draft: Path) -> None:
    with contextlib.suppress(OSError):  # there is no old file, or the disk keeps no modes
        shutil.copymode(old, draft)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


@contextlib.contextmanager
def _naming(path: FilePath, *stand_ins: Path) -> Iterator[None]:
    """An error about a draft, or about no file, becomes one about `path`."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename) in map(str, stand_ins)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
