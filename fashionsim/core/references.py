"""Loading a user's own code from a `module:attribute` reference, and saying where in it an error arose."""

import contextlib
import importlib
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fashionsim.core.errors import InputError, InvalidAction, did_you_mean


@contextlib.contextmanager
def user_errors(name: str) -> Iterator[None]:
    """Turn any error under a user's policy into a one-line `InputError` that names their file and line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users_file(f.filename)]
        place = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
        raise InputError(f"policy {name!r} failed{place}: {describe_user_error(error)}") from error


def describe_user_error(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)[:400]})"
    kind = "" if isinstance(error, InputError | InvalidAction) else f"{type(error).__name__}: "
    return kind + _one_line(error)


def _one_line(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if type(error).__module__.startswith("numba."):  # Numba buries the cause in pages of text.
        causes = lines[max((at + 1 for at, line in enumerate(lines) if "Failed in " in line), default=0) :]
        places = [line.rstrip(":") for line in causes if line.startswith('File "')]
        lines = causes[:1] + places[:1]
    return " ".join(lines)[:400]


def is_users_file(file: str) -> bool:
    """Whether a source file is outside Python, the installed packages and fashionsim."""
    path = Path(file).resolve()
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    ours = any(
        path.is_relative_to(Path(folder).resolve())
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == "fashionsim"
        for folder in getattr(module, "__path__", ())
    )
    standard = file.startswith("<frozen") or path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return not (installed or ours or standard)


_REFERENCE = re.compile(r"(?:.+\.py|[^\W\d][\w.]*):[^\W\d]\w*")


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))


def load_reference(reference: str, what: str) -> Any:
    """Import `module:attribute` or `file.py:attribute`. `what` names its role in messages."""
    location, _, name = reference.rpartition(":")
    folder, file = Path.cwd(), None
    if location.endswith(".py"):
        if not Path(location).is_file():
            raise InputError(f"{what} {reference!r}: there is no file {location}")
        file = Path(location).resolve()
        folder, location = file.parent, file.stem
    # A console script does not look in the working folder, as `python -m` would.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        module = importlib.import_module(location)
    except (Exception, SystemExit) as error:
        raise InputError(f"{what} {reference!r} cannot be imported: {describe_user_error(error)}") from error
    if file and Path(getattr(module, "__file__", None) or "").resolve() != file:
        raise InputError(f"{what} {reference!r}: another module is called {location!r}; rename the file")
    if not hasattr(module, name):
        raise InputError(
            f"{what} {reference!r}: {module.__file__} has no {name!r}{did_you_mean(name, vars(module))}"
        )
    return getattr(module, name)
