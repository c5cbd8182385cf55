"""Reading a user's TOML file, within limits on its size and nesting."""

import itertools
import re
import tomllib
from typing import Any

from fashionsim.core.errors import InputError
from fashionsim.io.files import MB, read_text
from fashionsim.io.saving import FilePath

MAX_TOML_BYTES = 1 * MB
MAX_NESTING = 8
"""Of the parts of a key, and of brackets. The parser's memory grows with the square of a key's parts."""
MAX_TABLES = 100_000
"""With lists, counted by opening brackets and the dots of keys. The parser takes a kilobyte for each."""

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
