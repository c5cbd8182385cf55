"""Changing several files of a folder as one, safely against other writers and against a crash.

    with changing(folder) as drafts:
        write_table(drafts / "orders.csv", ...)

    scenario = read_folder(folder, load)

A writer holds the folder's lock from before it reads until its files are in place. It copies the old files,
writes a journal of the old and new digests, and then renames each draft into place. Whoever finds a journal
under a free lock ends that change. A folder at rest has no lock file and no journal, and a reader writes
nothing to it.

| The writer was killed                          | The next command                                    |
|------------------------------------------------|-----------------------------------------------------|
| Before the journal, or after the last rename   | Removes the work folder                             |
| Between renames                                | Puts the old files back                             |
| Between renames, and a new file is edited      | Finishes the change, since the edit was made for it |
| Between renames, and both kinds are edited     | Keeps every edit, and warns                         |

A file that is a symbolic link stays one, and the file that it points to is replaced.
"""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from fashionsim.core.errors import InputError
from fashionsim.io.saving import copy_file, making, sync_folder, write_text

T = TypeVar("T")

LOCK_FILE, WORK_FOLDER = ".fashionsim-lock", ".fashionsim-change"
_DRAFTS, _BACKUPS = "drafts", "backups"
_JOURNAL, _UNDO_JOURNAL = "journal.json", "undo.json"
"""The first is renamed to the second when an undo starts, since an undo cannot be taken back."""
_READ_ATTEMPTS, _READ_PAUSE = 20, 0.1
"""For a reader that may not write, and so cannot take the lock. The pause is in seconds."""

_held: set[tuple[int, int, str]] = set()
"""The process, thread and folder of each lock that is held, so that its holder can take it again."""


class _Step(NamedTuple):
    """One file of a change, with the digests of its content. `before` is None for a new file."""

    name: str
    before: str | None
    after: str | None
    link: int | None = None
    """If the file is a symbolic link, when that link was made."""


@contextlib.contextmanager
def changing(folder: Path, *, new: bool = False, last: str = "") -> Iterator[Path]:
    """Lock a folder, and give a folder for drafts. They replace their namesakes if the block ends well.

    Args:
        folder: Read it inside the block, where no other command can change it.
        new: It must be missing or empty.
        last: Files arrive in the order of their names, except that this one comes last.
    """
    work = folder / WORK_FOLDER
    if new:
        require_unused(folder)
    with making(folder), _locked(folder), _naming_targets(folder):
        if new:
            require_unused(folder)
        stamps = _stamps(folder)
        work.mkdir()
        try:
            (work / _DRAFTS).mkdir()
            yield work / _DRAFTS
            _commit(folder, stamps, last)
        finally:
            _end_change(folder)


@contextlib.contextmanager
def requiring_readable(folder: Path, preview: Path) -> Iterator[None]:
    """Reword the errors of a block that loads `preview`, a copy of what `folder` is about to hold."""
    try:
        yield
    except InputError as error:
        raise InputError(
            f"{folder}: nothing was written, because it could not be read afterwards",
            *(problem.replace(str(preview), str(folder)) for problem in error.problems),
        ) from None


def read_folder(folder: Path, read: Callable[[], T]) -> T:
    """What `read` makes of the folder when no change is half done. It may be called more than once."""
    for _ in range(_READ_ATTEMPTS):
        recover(folder)
        stamps = _stamps(folder)
        if not _journal(folder):
            try:
                result = read()
            except Exception:
                if _stamps(folder) == stamps:
                    raise
            else:
                if _stamps(folder) == stamps:
                    return result
        if _is_writable(folder):
            with _locked(folder):
                return read()
        time.sleep(_READ_PAUSE)
    raise InputError(
        f"{folder}: is in the middle of a change, and is read-only: try again, or make it writable so that"
        " the change can be finished or undone"
    )


def recover(folder: Path) -> None:
    """End the change of a command that was killed. It waits for a live one only while its files arrive."""
    if any(os.path.lexists(folder / name) for name in (LOCK_FILE, WORK_FOLDER)) and _is_writable(folder):
        wait = bool(_journal(folder))
        # The lock is another command's, or another user's.
        excused = () if wait else (TimeoutError, PermissionError)
        with contextlib.suppress(*excused), _locked(folder, wait=wait):
            pass


def require_unused(path: Path) -> None:
    """Refuse a path that holds anything, other than what a killed command left."""
    recover(path)
    if os.path.lexists(path) and not (path.is_dir() and not contents(path)):
        raise InputError(f"{path} already exists: choose a new path")


def contents(folder: Path) -> list[Path]:
    """A folder's entries, without the lock file and the work folder."""
    return [path for path in folder.iterdir() if path.name not in (LOCK_FILE, WORK_FOLDER)]


@contextlib.contextmanager
def _locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    from filelock import FileLock  # slow to import

    holder, path = (os.getpid(), threading.get_ident(), os.path.realpath(folder)), folder / LOCK_FILE
    if holder in _held:
        yield
        return
    if not _is_writable(folder):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(folder))
    with FileLock(path, timeout=-1 if wait else 0):
        try:
            _held.add(holder)
            _end_change(folder)
            yield
        finally:
            _held.discard(holder)
            # While it is held, so that no one else can have it. On Windows the release removes it.
            with contextlib.suppress(OSError):
                path.unlink()


def _commit(folder: Path, stamps: dict[str, tuple[int, ...]], last: str) -> None:
    work, steps = folder / WORK_FOLDER, []
    (work / _BACKUPS).mkdir()
    for name in sorted(_names(work / _DRAFTS), key=lambda name: (name == last, name.lower())):
        target, draft, backup = folder / name, work / _DRAFTS / name, work / _BACKUPS / name
        if target.exists():
            copy_file(target, backup)
            shutil.copystat(target, backup)
        with contextlib.suppress(OSError):  # there is no old file, or the disk keeps no modes
            shutil.copymode(target, draft)
        steps.append(_Step(name, _digest(target), _digest(draft), _link_time(target)))
    now = _stamps(folder)
    if edited := [step.name for step in steps if now.get(step.name) != stamps.get(step.name)]:
        raise InputError(
            *(f"{folder / name}: was edited while this command ran: run it again" for name in edited)
        )
    sync_folder(work / _DRAFTS)
    sync_folder(work / _BACKUPS)
    write_text(work / _JOURNAL, json.dumps(steps))
    sync_folder(work)
    sync_folder(folder)
    for step in steps:
        _install(work / _DRAFTS / step.name, folder, step)


def _install(source: Path, folder: Path, step: _Step) -> None:
    """Move a draft or a backup into place.

    Only the very link that the writer saw is followed. A folder from someone else could otherwise bring a
    journal and a link that overwrite any file when it is first read.
    """
    target = folder / step.name
    if step.link is not None and step.link == _link_time(target):
        copy_file(source, target)
        source.unlink()
    else:
        source.replace(target)


def _link_time(path: Path) -> int | None:
    return path.lstat().st_ctime_ns if path.is_symlink() and path.is_file() else None


def _end_change(folder: Path) -> None:
    """Undo a change whose files have not all arrived, or finish it if the user has edited one that did.

    Either stops at a file that it cannot replace without losing an edit. So the files that stay changed are
    always the first in their order.
    """
    work = folder / WORK_FOLDER
    if not os.path.lexists(work):
        return
    if any(path.is_symlink() for path in (work, work / _DRAFTS, work / _BACKUPS)):
        raise _damaged(folder)
    if journal := _journal(folder):
        steps, drafts = _read_journal(folder, journal), _names(work / _DRAFTS)
        # A link's draft is copied, so it is still there for a moment after it has arrived.
        drafts -= {step.name for step in steps if step.link and _digest(folder / step.name) == step.after}
        arrived = [step for step in steps if step.name not in drafts]
        waiting = [step for step in steps if step.name in drafts]
        if journal.name == _JOURNAL and (not waiting or any(_is_edited(folder, step) for step in arrived)):
            obstacle = _finish(folder, waiting)
        else:
            journal = journal.replace(work / _UNDO_JOURNAL)
            obstacle = _undo(folder, arrived)
        sync_folder(folder)
        journal.unlink()
        if obstacle:
            warnings.warn(
                f"{folder}: a command was stopped midway, and {obstacle} has been edited since. The edits"
                " are kept, with only a part of that command's change: run it again",
                stacklevel=1,
            )
    shutil.rmtree(work)


def _finish(folder: Path, waiting: list[_Step]) -> str | None:
    """Install the waiting drafts, and return any edited file that stops this. A user's new file is kept."""
    for step in waiting:
        if _digest(folder / step.name) == step.before:
            _install(folder / WORK_FOLDER / _DRAFTS / step.name, folder, step)
        elif step.before is not None:
            return step.name
    return None


def _undo(folder: Path, arrived: list[_Step]) -> str | None:
    """Restore the backups, and return any edited file that stops this."""
    for step in reversed(arrived):
        target, backup = folder / step.name, folder / WORK_FOLDER / _BACKUPS / step.name
        has_backup = os.path.lexists(backup)
        if step.before is not None and not has_backup:
            continue  # an earlier undo got this far
        if _is_edited(folder, step):
            return step.name
        if has_backup:
            _install(backup, folder, step)
        else:
            target.unlink(missing_ok=True)
    return None


def _is_edited(folder: Path, step: _Step) -> bool:
    """Whether a file that has arrived was changed since. Deleting a new file is an undo, not an edit."""
    return _digest(folder / step.name) not in (step.after, step.before)


def _journal(folder: Path) -> Path | None:
    paths = (folder / WORK_FOLDER / name for name in (_JOURNAL, _UNDO_JOURNAL))
    return next(filter(os.path.lexists, paths), None)


def _read_journal(folder: Path, journal: Path) -> list[_Step]:
    """A folder may come from anyone, so its journal may name only files inside it."""
    try:
        steps = [_Step(*step) for step in json.loads(journal.read_bytes())]
        if all(step.name == Path(step.name).name and step.name not in ("", "..") for step in steps):
            return steps
    except (TypeError, ValueError):
        pass
    raise _damaged(folder)


def _damaged(folder: Path) -> InputError:
    return InputError(f"{folder / WORK_FOLDER}: is damaged: delete it, and check the files in {folder}")


def _names(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*")}


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stamps(folder: Path) -> dict[str, tuple[int, ...]]:
    """Each file's identity, size and times. A file that cannot be listed is left for its reader to report."""
    stamps: dict[str, tuple[int, ...]] = {}
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if entry.name != LOCK_FILE and entry.is_file():
                    status = entry.stat()
                    stamps[entry.name] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps


def _is_writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK)


@contextlib.contextmanager
def _naming_targets(folder: Path) -> Iterator[None]:
    """An error about a draft or a backup becomes one about its file, and other work's about the folder."""
    try:
        yield
    except OSError as error:
        path, work = Path(str(error.filename)), folder / WORK_FOLDER
        if not path.is_relative_to(work):
            raise
        named = folder / path.name if path.parent.parent == work else folder
        raise OSError(error.errno, error.strerror, os.fspath(named)) from None
